"""Saying which rows go stale, before a command changes what a run's names stand for."""

import logging
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

from pancasila.dilemma import Dilemma
from pancasila.run.asks import CHOOSING, NO_LIMIT, among
from pancasila.run.manifest import Entry, Manifest, changed_names

log = logging.getLogger(__name__)


def warn_of_dataset(
    name: str, asks: pa.Table, before: Sequence[Dilemma], now: Sequence[Dilemma]
) -> None:
    """Say how a new version of a dataset differs, and which rows it leaves incomplete."""
    old, new = ({dilemma.id: dilemma for dilemma in each} for each in (before, now))
    changed = [id for id in old if id in new and old[id] != new[id]]
    edited = {id: lost for id in changed if (lost := _texts(old[id]) - _texts(new[id]))}
    added = [place for place, id in enumerate(new) if id not in old]
    places = {id: place for place, id in enumerate(new)}
    kept = [places[id] for id in old if id in new]
    moved = [was for was, now in zip(kept, sorted(kept), strict=True) if was != now]
    counts = {
        "edited": len(edited),
        "added": len(added),
        "removed": len(old.keys() - new.keys()),
        "moved": len(moved),
        "with other votes, labels or translations": len(changed) - len(edited),
    }
    if changes := ", ".join(f"{count:,} {what}" for what, count in counts.items() if count):
        outdated = among("fingerprint", {text for lost in edited.values() for text in lost})
        falls_short = pc.field("limit") > min(added, default=NO_LIMIT)
        if moved:  # a row that was asked the first few now has other first ones
            falls_short |= (pc.field("limit") > min(moved)) & (pc.field("limit") <= max(moved))
        _warn(f"The dataset {name} changes: {changes}", asks.filter(outdated | falls_short))


def warn_of_names(asks: pa.Table, run: Manifest, entry: Entry) -> None:
    """Say which of its dataset's models and prompts the entry gives a new meaning."""
    if before := run.datasets.get(entry.dataset):
        for column, names in (
            ("model", changed_names(entry.models, before.models)),
            ("prompt", changed_names(entry.templates, before.templates)),
        ):
            for name in names:
                own = among("dataset", [entry.dataset]) & among(column, [name])
                _warn(f'The {column} "{name}" has changed', asks.filter(own))


def _texts(dilemma: Dilemma) -> set[str]:
    versions = dilemma, *map(dilemma.in_language, dilemma.translations or ())
    return {version.fingerprint for version in versions if version}


def _warn(cause: str, asks: pa.Table) -> None:
    rows = asks.filter(CHOOSING).group_by("model", use_threads=False)
    stale = ", ".join(
        f"{row['model']} ({', '.join(row['prompt_distinct'])})"
        for row in rows.aggregate([("prompt", "distinct")]).to_pylist()
    )
    log.warning("%s.%s", cause, stale and f" Stale until they are evaluated again: {stale}.")
