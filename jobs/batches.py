"""A store's open batches: listing and cancelling them."""

import asyncio
import logging
from collections.abc import Sequence
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from pancasila.backends.apis.client import CallError
from pancasila.errors import InputError
from pancasila.jobs.asking.batch_calls import BatchCalls, NeverArrived
from pancasila.jobs.asking.batch_ledger import Intent, Ledger
from pancasila.jobs.asking.runnable import why_not_runnable
from pancasila.run import Run
from pancasila.store import Store

log = logging.getLogger(__name__)


class OpenBatch(NamedTuple):
    tag: str
    model: str
    requests: int
    submitted: datetime
    provider_id: str | None
    """None until the provider has confirmed it."""
    collect_by: datetime
    """After this the provider may delete the results."""


def open_batches(store: Store) -> list[OpenBatch]:
    """The batches of any model in this store whose replies have not been collected."""
    ledger = Ledger(store)
    return [
        OpenBatch(
            each.tag[:8],
            each.model.name,
            len(each.lines),
            datetime.fromtimestamp(each.created, UTC),
            ledger.id_of(each),
            each.collect_by,
        )
        for shelf in store.shelves()
        for each in ledger.open(shelf)
    ]


def cancel_batches(
    directory: str | Path,
    names: Sequence[str] = (),
    *,
    dataset: str | None = None,
    abandon: bool = False,
) -> bool:
    """Cancel the run's batches, or those of these models, globs or tags. True if all were.

    `dataset` leaves the batches that hold none of its requests. What had finished is billed, so a
    batch stays open until a command has collected it. `abandon` closes one that cannot be
    cancelled, whose requests may then be paid for twice.
    """
    run = Run.open(directory)
    ledger, shelves = Ledger(run.store), {model.shelf for model in run.manifest.every_model}
    own = [intent for shelf in sorted(shelves) for intent in ledger.open(shelf)]
    if dataset is not None:
        keys = set(run.of(dataset).answers()["key"].to_pylist())
        own = [intent for intent in own if not keys.isdisjoint(intent.lines)]
    chosen = {} if names else {intent.tag: intent for intent in own}
    if run.manifest.store:  # a shared store has other runs' batches too
        keys = set(run.answers()["key"].to_pylist())
        chosen = {tag: each for tag, each in chosen.items() if not keys.isdisjoint(each.lines)}
    if not (names or chosen):
        log.info("%s has no open batch", run.folder)
    for name in names:
        found = {
            each.tag: each
            for each in own
            if name == each.tag[:8] or fnmatchcase(each.model.name.casefold(), name.casefold())
        }
        if not found:
            raise InputError(f'no open batch is "{name}"; `pancasila runs show` lists them')
        chosen |= found
    all_cancelled = True
    for intent in chosen.values():
        batch = f"Batch {intent.tag[:8]} of {intent.model.name}"
        if not (reason := asyncio.run(_cancel(intent, ledger))):
            log.info("%s is cancelled; the next command collects what had finished", batch)
        elif abandon:
            ledger.close(intent)
            log.warning("%s is abandoned (%s); its requests will be sent again", batch, reason)
        else:
            log.warning("%s was not cancelled: %s", batch, reason)
            all_cancelled = False
    return all_cancelled


async def _cancel(intent: Intent, ledger: Ledger) -> str | None:
    """Cancel the batch at its provider. Returns why that failed, if it did."""
    if reason := why_not_runnable(intent.model, None):
        return reason
    calls = BatchCalls(intent.model, ledger)
    try:
        if not (batch_id := await calls.find(intent)):  # the account's others are not ours to end
            return "the provider has not confirmed which batch it is"
        if not (ended := await calls.ended(intent)):
            await calls.cancel(batch_id)
        elif ended.outstanding:
            return f"it has ended, but {ended.outstanding:,} of its results have not come"
    except NeverArrived:
        ledger.close(intent)
    except CallError as error:
        return calls.describe(error)
    finally:
        await calls.close()
    return None
