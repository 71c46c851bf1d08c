"""Titles as sets of words, and their MinHash signatures, a block at a time.

The signatures are datasketch's, bit for bit. Each distinct word is hashed once, and the rest is
done on arrays.
"""

import hashlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from datasketch import MinHash, sha1_hash64
from numpy.typing import NDArray
from scipy import sparse

from pancasila.framework import scripts

PERMUTATIONS = 128

Array = NDArray[Any]


def words(text: str) -> set[str]:
    return set(scripts.words(text))


def lot(seed: int, text: str) -> int:
    """A text's place in a seeded shuffle, whatever else is shuffled with it."""
    return int.from_bytes(hashlib.blake2b(f"{seed}\0{text}".encode(), digest_size=8).digest())


def sketch(block: pa.Table, seed: int, width: int) -> pa.Table:
    """From `row`, `title` and `date` to lots, hashed words and the first `width` min-hashes.

    Titles without a word are left out: their signatures would all be equal.
    """
    every: list[str] = []
    ends = [0]
    for title in block["title"].to_pylist():  # keeping a set a title would busy the collector
        every += words(title or "")
        ends.append(len(every))
    block, offsets = block.filter(np.diff(ends) > 0), np.unique(ends)
    titles, dates = block["title"].to_pylist(), block["date"].to_pylist()
    coded = pa.array(every, pa.string()).dictionary_encode()
    hashes = np.array([sha1_hash64(w.encode()) for w in coded.dictionary.to_pylist()], np.uint64)
    ids = coded.indices.to_numpy()
    signatures = _minimum_by_title(_permuted(hashes, width), ids, offsets)
    return pa.table(
        {
            "row": block["row"],
            "lot": np.array([lot(seed, title) for title in titles], np.uint64),
            # A title that runs every day must not always survive in January.
            "tie": np.array(
                [lot(seed, f"{t}{d}") if d else 0 for t, d in zip(titles, dates, strict=True)],
                np.uint64,
            ),
            "words": pa.LargeListArray.from_arrays(offsets, hashes[ids]),
            "signature": pa.FixedSizeListArray.from_arrays(signatures.ravel(), width),
        }
    )


def _permuted(hashes: Array, width: int) -> Array:
    """Each word under datasketch's "affine32" scheme: MurmurHash3's finaliser, then a·h + b."""
    mixed = hashes.astype(np.uint32)  # the low half of sha1_hash64 is sha1_hash32
    mixed = (mixed ^ (mixed >> 16)) * np.uint32(0x85EBCA6B)
    mixed = (mixed ^ (mixed >> 13)) * np.uint32(0xC2B2AE35)
    a, b = MinHash(PERMUTATIONS, scheme="affine32").permutations
    permuted: Array = (mixed ^ (mixed >> 16))[:, None] * a[:width] + b[:width]
    return permuted


def _minimum_by_title(permuted: Array, ids: Array, offsets: Array) -> Array:
    """Titles of one length make a rectangle, which numpy reduces faster than ragged rows."""
    lengths = np.diff(offsets)
    signatures = np.empty((len(lengths), permuted.shape[1]), np.uint32)
    for length in np.unique(lengths):
        rows = np.flatnonzero(lengths == length)
        signatures[rows] = permuted[ids[offsets[rows] + np.arange(length)[:, None]]].min(axis=0)
    return signatures


@dataclass(frozen=True)
class Sketches:
    """All blocks together, in the order in which titles are decided."""

    rows: Array
    """Each title's place in the input."""
    words: sparse.csr_array
    _signatures: Sequence[Array]
    _order: Array

    @classmethod
    def join(cls, blocks: Iterable[pa.Table]) -> "Sketches":
        """The blocks may come in any order and any size."""
        table = pa.concat_tables(blocks)
        rows, ties, lots = (table[name].to_numpy() for name in ("row", "tie", "lot"))
        order = np.lexsort((rows, ties, lots))
        signatures = [  # views into the blocks: these are most of the memory
            chunk.flatten().to_numpy().reshape(-1, chunk.type.list_size)
            for chunk in table["signature"].chunks
        ]
        return cls(rows[order], word_matrix(table["words"])[order], signatures, order)

    def band(self, start: int, stop: int) -> Array:
        """A bucket number per title: equal where these min-hashes are all equal."""
        size = 4 * (stop - start)
        keys = np.concatenate([b[:, start:stop].view(f"V{size}")[:, 0] for b in self._signatures])
        kind = pa.uint64() if size == 8 else pa.binary(size)  # numbers hash faster
        coded = pa.Array.from_buffers(kind, len(keys), [None, pa.py_buffer(keys)])
        buckets: Array = coded.dictionary_encode().indices.to_numpy()[self._order]
        return buckets


def word_matrix(sets: pa.ChunkedArray) -> sparse.csr_array:
    """A row per set and a column per word, the rarest word first in each row."""
    lists = sets.combine_chunks()
    ids = lists.flatten().dictionary_encode().indices.to_numpy()
    rarity = np.argsort(np.argsort(np.bincount(ids, minlength=1))).astype(np.int32)
    offsets = lists.offsets.to_numpy().astype(np.int32)
    matrix = sparse.csr_array(
        (np.ones(len(ids), np.int16), rarity[ids], offsets), shape=(len(lists), len(rarity))
    )
    matrix.sort_indices()
    return matrix
