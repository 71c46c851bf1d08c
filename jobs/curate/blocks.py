"""The Ray Data pipeline that every curation stage runs on."""

import logging
import math
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Protocol, TypeVar

import numpy as np
import pyarrow as pa

from pancasila.jobs.on_ray.session import ray_session

log = logging.getLogger(__name__)

T = TypeVar("T")
_WAITING_BLOCKS = 3
_LOG_EVERY_S = 30


def map_blocks(
    table: pa.Table, function: Callable[[pa.Table], pa.Table], blocks: int, *, waits: bool = False
) -> Iterator[pa.Table]:
    """`function` of each block, in no order. Workers read no file: all goes through Ray.

    A function that `waits` on a model reserves no CPU, since an engine may need every core.
    """
    if not len(table):
        return
    size = math.ceil(len(table) / blocks)
    # Taken, not sliced: a slice would carry the whole table's buffers along.
    parts = [
        table.take(np.arange(start, min(start + size, len(table))))
        for start in range(0, len(table), size)
    ]
    with ray_session():
        import ray.data

        logging.getLogger("ray.data").setLevel(logging.ERROR)
        context = ray.data.DataContext.get_current()
        context.enable_progress_bars = context.print_on_execution_start = False

        def stage(block: pa.Table) -> pa.Table:  # Ray Data wants a name, which a partial lacks
            return function(block)

        mapped = ray.data.from_arrow(parts).map_batches(
            stage,
            batch_format="pyarrow",
            batch_size=None,
            num_cpus=0 if waits else 1,
            compute=ray.data.TaskPoolStrategy(
                size=min(_WAITING_BLOCKS, len(parts)) if waits else None
            ),
        )
        yield from mapped.iter_batches(batch_format="pyarrow", batch_size=None)


class Track(Protocol):
    """Passes `count` items through, and shows how far they have come."""

    def __call__(self, items: Iterable[T], count: int, what: str) -> Iterator[T]: ...


def log_progress(items: Iterable[T], count: int, what: str) -> Iterator[T]:
    logged = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if time.monotonic() > logged + _LOG_EVERY_S:
            logged = time.monotonic()
            log.info("%d of %d %s", done, count, what)
