"""Deciding which titles to keep. In turn, each is kept unless it matches one already kept."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from datasketch import MinHashLSH
from scipy import sparse

from pancasila.curation.sketch import PERMUTATIONS, Array, Sketches
from pancasila.errors import InputError

KEPT = -1
NO_WORDS = -2
_BLOCK = 1024
_PAIRS_AT_ONCE = 200_000


@dataclass(frozen=True)
class Matches:
    """What became of each title."""

    threshold: float
    match: Array
    """The index of the kept title that it matched, or KEPT, or NO_WORDS."""
    similarity: Array
    """The true Jaccard similarity of the two; NaN without a match."""

    @property
    def kept(self) -> Array:
        return np.flatnonzero(self.match == KEPT)

    @property
    def matched(self) -> Array:
        return np.flatnonzero(self.match >= 0)

    @property
    def below_threshold(self) -> int:
        """How many were dropped though no title that they matched reaches the threshold."""
        return int(np.sum(self.similarity < self.threshold))

    def reasons(self, titles: pa.ChunkedArray) -> pa.Table:
        """A row per title, null for those kept: why it was dropped, and for which title."""
        unmatched = self.match < 0
        causes = np.where(self.match == NO_WORDS, "no words", "similar")
        return pa.table(
            {
                "dropped": pa.array(causes, pa.string(), mask=self.match == KEPT),
                "matched_title": titles.take(pa.array(self.match, mask=unmatched)),
                "similarity": pa.array(self.similarity, mask=unmatched),
            }
        )

    def placed(self, rows: Array, count: int) -> "Matches":
        """From the order of deciding back to the input's, which has `count` rows."""
        match, similarity = np.full(count, NO_WORDS), np.full(count, np.nan)
        match[rows] = np.where(self.match == KEPT, KEPT, rows[self.match])
        similarity[rows] = self.similarity
        return Matches(self.threshold, match, similarity)


def bands(threshold: float) -> list[tuple[int, int]]:
    """The ranges of min-hashes that datasketch compares at this threshold."""
    try:
        return list(MinHashLSH(threshold, PERMUTATIONS).hashranges)
    except ValueError:
        raise InputError(f"MinHash has no bands for {threshold:g}; use verify") from None


def match_by_minhash(sketches: Sketches, threshold: float) -> Matches:
    """datasketch's loop: query the index, and insert the title if nothing comes back."""
    ranges, count = bands(threshold), len(sketches.rows)
    buckets, total = np.empty((count, len(ranges)), np.int32), 0
    for number, (start, stop) in enumerate(ranges):
        band = sketches.band(start, stop)
        buckets[:, number] = band + total
        total += int(band.max(initial=0)) + 1
    owner = np.full(total, count, np.int32)  # kept titles share no bucket, so each has one owner
    matches = _all_kept(threshold, count)
    for start in range(0, count, 8 * _BLOCK):
        block = buckets[start : start + 8 * _BLOCK]
        for row in np.flatnonzero(owner[block].min(axis=1) == count):
            if owner[block[row]].min() == count:
                owner[block[row]] = start + row
        owners = np.sort(owner[block], axis=1)
        earlier = owners < np.arange(start, start + len(block))[:, None]
        earlier[:, 1:] &= owners[:, 1:] != owners[:, :-1]
        titles, kept = np.nonzero(earlier)[0] + start, owners[earlier]
        _record(matches, titles, kept, jaccard(sketches.words, titles, kept))
    return matches


class _Index:
    """Finds the pairs of sets whose true similarity reaches a threshold.

    Two such sets share a word among the rarest of each, so the inverted index (a sparse product)
    leaves out every set's commonest words, which are what would make it slow.
    """

    def __init__(self, words: sparse.csr_array, threshold: float) -> None:
        self._words, self._threshold = words, threshold
        self._sizes = sizes = np.diff(words.indptr)
        self._left_out = np.maximum(np.ceil(threshold * sizes - 1e-9).astype(np.int32) - 1, 0)
        place = np.arange(words.nnz) - np.repeat(words.indptr[:-1], sizes)
        self._rare = words.copy()
        self._rare.data[place >= np.repeat(sizes - self._left_out, sizes)] = 0
        self._rare.eliminate_zeros()

    def similar(self, these: Array, those: Array) -> tuple[Array, Array, Array]:
        """Each of `these` beside each earlier one of `those` that it matches, and how closely."""
        sizes, left_out, threshold = self._sizes, self._left_out, self._threshold
        shared = (self._rare[those] @ self._rare[these].T).tocoo()
        a, b = these[shared.col], those[shared.row]
        most = shared.data + np.maximum(left_out[a], left_out[b])
        possible = (most >= threshold * (sizes[a] + sizes[b] - most) - 1e-9) & (b < a)
        a, b = a[possible], b[possible]
        similarity = jaccard(self._words, a, b)
        true = similarity >= threshold
        return a[true], b[true], similarity[true]


def similar_pairs(words: sparse.csr_array, threshold: float) -> tuple[Array, Array, Array]:
    """Every pair of sets at or above the threshold: the later, the earlier and their similarity."""
    count, similar = words.shape[0], _Index(words, threshold).similar
    blocks = (np.arange(start, min(start + _BLOCK, count)) for start in range(0, count, _BLOCK))
    found = [similar(block, np.arange(block[-1] + 1)) for block in blocks]
    later, earlier, similarity = map(np.concatenate, zip(*found, strict=True))
    return later, earlier, similarity


def match_exactly(words: sparse.csr_array, threshold: float) -> Matches:
    """Drop a title exactly when its true similarity to a kept one reaches the threshold."""
    count, similar = words.shape[0], _Index(words, threshold).similar
    matches = _all_kept(threshold, count)
    for start in range(0, count, _BLOCK):
        block = np.arange(start, min(start + _BLOCK, count))
        _record(matches, *similar(block, np.flatnonzero(matches.match[:start] == KEPT)))
        rest = block[matches.match[block] == KEPT]
        a, b, similarity = similar(rest, rest)
        for pair in np.lexsort((b, -similarity, a)):
            if matches.match[a[pair]] == matches.match[b[pair]] == KEPT:
                matches.match[a[pair]], matches.similarity[a[pair]] = b[pair], similarity[pair]
    return matches


def jaccard(words: sparse.csr_array, these: Array, those: Array) -> Array:
    similarity = np.empty(len(these))
    for start in range(0, len(these), _PAIRS_AT_ONCE):
        part = slice(start, start + _PAIRS_AT_ONCE)
        a, b = words[these[part]], words[those[part]]
        shared = np.diff(a.multiply(b).indptr)
        similarity[part] = shared / (np.diff(a.indptr) + np.diff(b.indptr) - shared)
    return similarity


def _all_kept(threshold: float, count: int) -> Matches:
    return Matches(threshold, np.full(count, KEPT), np.full(count, np.nan))


def _record(matches: Matches, titles: Array, kept: Array, similarity: Array) -> None:
    """Of several matches, a title names the most similar."""
    order = np.lexsort((kept, -similarity, titles))
    best = order[np.diff(titles[order], prepend=-1) != 0]
    matches.match[titles[best]], matches.similarity[titles[best]] = kept[best], similarity[best]
