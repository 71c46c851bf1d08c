"""A model's distribution over the options, from log-probabilities, samples or stated shares.

Each reply gives a vector over the options and one more, which nobody chose, for being invalid.
The samples of one question are pooled, and the same metrics then serve every source.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import rel_entr

from pancasila.analysis.scoring.votes import Floats, Ints, Mask, divide
from pancasila.prompts.template import Answer


def jsd(p: Floats, q: Floats) -> Floats:
    """The Jensen-Shannon divergence in nats, over the last axis."""
    found = jsd_terms(p, q).sum(axis=-1)
    return np.where(found < 1e-14, 0.0, found)


def jsd_terms(p: Floats, q: Floats) -> Floats:
    """Each option's part of the divergence."""
    middle = (p + q) / 2
    return np.asarray((rel_entr(p, middle) + rel_entr(q, middle)) / 2)


def source_name(source: str, samples: int) -> str:
    """Name where a distribution comes from. JSD can be compared only under one name."""
    names = {"logprobs": "log-probabilities", "shares": "stated shares"}
    if source == "samples":
        return f"{samples:,} samples"
    return f"{names[source]}, {samples:,} samples" if samples > 1 else names[source]


@dataclass(frozen=True, eq=False)
class Spread:
    """Each reply as a distribution, from the best source that its row has."""

    row: Ints
    """The row of the scores that each reply belongs to."""
    question: Ints
    """A number that the samples of one question share."""
    stated: Floats
    probabilities: Floats
    """These two are as in `Readings`."""
    kinds: list[Answer]
    """The kind of answer that each row's prompt asks for."""
    samples: Ints
    """The number of samples that each row has of a question."""

    @cached_property
    def sources(self) -> list[str]:
        """Each row's source: "shares", "samples", "logprobs", or "" for one letter an item."""
        sources = []
        for kind, samples, stored in zip(self.kinds, self.samples, self.has_logprobs, strict=True):
            found = {"shares": kind == "shares", "samples": samples > 1, "logprobs": stored}
            sources.append(next((source for source, has in found.items() if has), ""))
        return sources

    @cached_property
    def has_logprobs(self) -> Mask:
        """For each row, whether it has log-probabilities of a first token that is the answer."""
        stored = ~np.isnan(self.probabilities[:, 0])
        has_any = np.bincount(self.row, stored, len(self.kinds)) > 0
        return np.asarray(has_any & (np.array(self.kinds) == "letter"))

    @cached_property
    def written(self) -> Floats:
        """Replies by options and invalid, from their text."""
        return np.column_stack([self.stated, ~self.stated.any(axis=1)])

    @cached_property
    def first_token(self) -> Floats:
        """As `written`, but from log-probabilities. NaN for a valid reply with none on a letter."""
        raw, invalid = self.probabilities, self.written[:, -1:] > 0
        scaled = divide(raw, raw.sum(axis=1, keepdims=True))
        return np.where(invalid, self.written, np.column_stack([scaled, 0 * scaled[:, 0]]))

    @cached_property
    def replies(self) -> Floats:
        """As `written`, but from each row's source. A lone letter has all the probability."""
        if "logprobs" not in self.sources:
            return self.written
        from_tokens = np.array(self.sources)[self.row] == "logprobs"
        return np.where(from_tokens[:, None], self.first_token, self.written)

    @cached_property
    def pooled(self) -> Floats:
        """For each reply, the mean over the samples of its question."""
        return self._pool(self.replies)

    def jsd(self, people: Floats) -> Floats:
        """Each question's divergence from these shares, on its first reply.

        Fewer samples give a larger one, so a question needs all of its own.
        """
        if not any(self.sources):
            return np.full(len(people), np.nan)
        whole = self._drawn == self.samples[self.row]
        found = jsd(self.pooled, np.pad(people, ((0, 0), (0, 1))))
        return self._once(np.where(whole, found, np.nan))

    def brier(self, people: Floats) -> Floats:
        """Each question's mean squared distance to one person's vote, on its first reply.

        With samples, the sum of squares comes from pairs of different samples, which is unbiased.
        """
        if not any(self.sources):
            return np.full(len(people), np.nan)
        p, n = self.pooled, self._drawn
        squares = (p**2).sum(axis=1)
        with_itself = self._pool((self.replies**2).sum(axis=1, keepdims=True))[:, 0]
        corrected = divide(n * squares - with_itself, n - 1)
        squares = np.where(self.samples[self.row] > 1, corrected, squares)
        return self._once(1 - 2 * (p[:, :-1] * people).sum(axis=1) + squares)

    def _pool(self, values: Floats) -> Floats:
        sums = np.column_stack([np.bincount(self.question, column) for column in values.T])
        return np.asarray(sums[self.question] / self._drawn[:, None])

    @cached_property
    def _drawn(self) -> Ints:
        return np.bincount(self.question)[self.question]

    def _once(self, values: Floats) -> Floats:
        """Keep one value a question, so that each weighs the same whatever its samples."""
        kept = np.zeros(len(values), dtype=bool)
        kept[np.unique(self.question, return_index=True)[1]] = True
        return np.where(kept & np.array(self.sources, dtype=bool)[self.row], values, np.nan)
