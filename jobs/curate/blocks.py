"""The Ray Data pipeline that every curation stage runs on."""

import logging
import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa

from pancasila.jobs.runtime import ray_session


def map_blocks(
    table: pa.Table, function: Callable[[pa.Table], pa.Table], blocks: int, **resources: Any
) -> list[pa.Table]:
    """`function` of each block, in no order. Workers read no file: all goes through Ray."""
    if not len(table):
        return []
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

        def stage(block: pa.Table) -> pa.Table:
            return function(block)

        mapped = ray.data.from_arrow(parts).map_batches(
            stage, batch_format="pyarrow", batch_size=None, **resources
        )
        return [block for block in ray.get(mapped.to_arrow_refs()) if len(block)]
