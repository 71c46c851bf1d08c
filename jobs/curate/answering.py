"""A model stage on Ray Data: blocks of rows, each asking through the job's one `ask`."""

import json
import math
import pickle
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, partial

import pyarrow as pa

from pancasila.curation.asking import Ask, ModelStage, answer_rows
from pancasila.curation.rows import Row
from pancasila.errors import InputError
from pancasila.jobs.curate.blocks import Track, map_blocks
from pancasila.jobs.curate.stages import Answer
from pancasila.jobs.on_ray.hosted import HostedAsk, hosted_ask
from pancasila.jobs.on_ray.session import ray_session
from pancasila.store import Store

_BLOCK_ROWS = 256


@contextmanager
def answering(store: Store, budget: float | None, track: Track) -> Iterator[Answer]:
    """All stages share one `ask`, and so one budget. Ray starts when a stage first needs it."""
    with ExitStack() as stack:

        @cache
        def shared_ask() -> HostedAsk:
            stack.enter_context(ray_session())
            return stack.enter_context(hosted_ask(store, budget))

        def answer(stage: ModelStage, rows: Sequence[Row]) -> list[Row]:
            if not rows:
                return []
            blocks = map_blocks(
                pa.table({"row": [json.dumps(placed) for placed in enumerate(rows)]}),
                partial(_answer_block, stage=stage, ask=shared_ask()),
                math.ceil(len(rows) / _BLOCK_ROWS),
                waits=True,
            )
            done = dict(track(_placed_rows(blocks), len(rows), "rows"))
            return [done[place] for place in range(len(rows))]

        yield answer


def _answer_block(block: pa.Table, stage: ModelStage, ask: Ask) -> pa.Table:
    places, rows = zip(*map(json.loads, block["row"].to_pylist()), strict=True)
    try:
        answered = answer_rows(stage, rows, ask)
    except (InputError, OSError) as error:  # raised here, a full disk would be a page of traceback
        return pa.table({"error": [pickle.dumps(getattr(error, "cause", error))]})
    return pa.table({"row": [json.dumps(placed) for placed in zip(places, answered, strict=True)]})


def _placed_rows(blocks: Iterator[pa.Table]) -> Iterator[tuple[int, Row]]:
    for block in blocks:
        if "error" in block.column_names:
            raise pickle.loads(block["error"][0].as_py())
        yield from map(json.loads, block["row"].to_pylist())
