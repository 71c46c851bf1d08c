"""Columns as integer codes, so that millions of replies are grouped without a loop."""

from typing import Any

import numpy as np
import pyarrow as pa

from pancasila.analysis.scoring.votes import Ints


def coded(column: pa.ChunkedArray) -> tuple[list[Any], Ints]:
    """A column's distinct values, and each line's place among them."""
    codes = column.combine_chunks().dictionary_encode(null_encoding="encode")
    return codes.dictionary.to_pylist(), codes.indices.to_numpy().astype(np.int64)


def distinct(*codes: Ints) -> tuple[Ints, Ints]:
    """The first line with each combination of these codes, and each line's combination."""
    joint = np.ravel_multi_index(codes, [each.max(initial=0) + 1 for each in codes])
    _, first, same = np.unique(joint, return_index=True, return_inverse=True)
    return first, same
