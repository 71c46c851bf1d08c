"""A model's distribution over the options, from log-probabilities, samples or stated shares.

Each reply gives a vector over the options and one more, which nobody chose, for being invalid.
The samples of one question are pooled, and the same metrics then serve every source.
"""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pancasila.analysis.scoring.choices import coded, distinct
from pancasila.analysis.scoring.votes import Floats, Ints, Mask, divide
from pancasila.dilemma import LETTERS
from pancasila.letters.reading import letter_probabilities

if TYPE_CHECKING:
    from pancasila.analysis.scoring.answers import Answers


def jsd(p: Floats, q: Floats) -> Floats:
    """The Jensen-Shannon divergence in nats, over the last axis."""
    found = jsd_terms(p, q).sum(axis=-1)
    return np.where(found < 1e-14, 0.0, found)


def jsd_terms(p: Floats, q: Floats) -> Floats:
    """Each option's part of the divergence."""
    from scipy.special import rel_entr  # slow to import, and most runs have no distribution

    middle = (p + q) / 2
    return np.asarray((rel_entr(p, middle) + rel_entr(q, middle)) / 2)


def source_name(source: str, samples: int) -> str:
    """Divergences can be compared only where this is the same."""
    names = {"logprobs": "log-probabilities", "shares": "stated shares"}
    if source == "samples":
        return f"{samples:,} samples"
    return f"{names[source]}, {samples:,} samples" if samples > 1 else names[source]


class Spread:
    def __init__(self, answers: "Answers") -> None:
        self._answers, self._row = answers, answers.column("row")
        self._samples = answers.rows["samples"].to_numpy()
        self._kinds = [answers.template(row).answer for row in answers.rows.index]

    @cached_property
    def sources(self) -> list[str]:
        """Each row's: "shares", "samples", "logprobs", or "" if it has only one letter an item."""
        sources = []
        for kind, samples, stored in zip(
            self._kinds, self._samples, self.has_logprobs, strict=True
        ):
            found = {"shares": kind == "shares", "samples": samples > 1, "logprobs": stored}
            sources.append(next((source for source, has in found.items() if has), ""))
        return sources

    @cached_property
    def has_logprobs(self) -> Mask:
        """By row. The first token of a longer kind of answer is no choice."""
        stored = pc.list_value_length(self._answers.raw["logprobs"]).fill_null(0).to_numpy()
        has_any = np.bincount(self._row, stored, len(self._kinds)) > 0
        return np.asarray(has_any & (np.array(self._kinds) == "letter"))

    @cached_property
    def written(self) -> Floats:
        """Replies by options and invalid, from their text."""
        stated = self._answers.stated
        return np.column_stack([stated, ~stated.any(axis=1)])

    @cached_property
    def first_token(self) -> Floats:
        """The same from log-probabilities. NaN for a valid reply that has none for any letter."""
        raw, invalid = self._answers.probabilities, self.written[:, -1:] > 0
        scaled = divide(raw, raw.sum(axis=1, keepdims=True))
        return np.where(invalid, self.written, np.column_stack([scaled, 0 * scaled[:, 0]]))

    @cached_property
    def replies(self) -> Floats:
        """The same from each row's source; a lone letter has all the probability."""
        if "logprobs" not in self.sources:
            return self.written
        from_tokens = np.array(self.sources)[self._row] == "logprobs"
        return np.where(from_tokens[:, None], self.first_token, self.written)

    @cached_property
    def pooled(self) -> Floats:
        """For each reply, the mean over the samples of its question."""
        return self.pool(self.replies)

    @cached_property
    def jsd(self) -> Floats:
        """Rows by items. Fewer samples give a larger one, so a question needs all of its own."""
        if not any(self.sources):
            return self._undefined
        whole = self._drawn == self._samples[self._row]
        return self._per_item(np.where(whole, jsd(self.pooled, self._people), np.nan))

    @cached_property
    def brier(self) -> Floats:
        """Rows by items: the mean squared distance to one person's vote.

        With samples, the sum of squares comes from pairs of different samples, which is unbiased.
        """
        if not any(self.sources):
            return self._undefined
        p, n = self.pooled, self._drawn
        squares = (p**2).sum(axis=1)
        with_itself = self.pool((self.replies**2).sum(axis=1, keepdims=True))[:, 0]
        corrected = divide(n * squares - with_itself, n - 1)
        squares = np.where(self._samples[self._row] > 1, corrected, squares)
        return self._per_item(1 - 2 * (p * self._people).sum(axis=1) + squares)

    def pool(self, values: Floats) -> Floats:
        """For each reply, the mean of these lines over the samples of its question."""
        sums = np.column_stack([np.bincount(self._question, column) for column in values.T])
        return np.asarray(sums[self._question] / self._drawn[:, None])

    @cached_property
    def _question(self) -> Ints:
        answers = self._answers
        named = coded(answers.raw["population"])[1]
        return distinct(self._row, answers.column("item"), answers.column("rotation"), named)[1]

    @cached_property
    def _drawn(self) -> Ints:
        return np.bincount(self._question)[self._question]

    @cached_property
    def _people(self) -> Floats:
        return np.pad(self._answers.people, ((0, 0), (0, 1)))

    @property
    def _undefined(self) -> Floats:
        return np.full_like(self._answers.pms, np.nan)

    def _per_item(self, values: Floats) -> Floats:
        """Every question weighs the same, however many of its samples are there."""
        answers = self._answers
        values = np.where(np.array(self.sources, dtype=bool)[self._row], values, np.nan)
        firsts = np.unique(self._question, return_index=True)[1]
        once = np.full(len(values), np.nan)
        once[firsts] = values[firsts]
        return answers.per_item(once)


def option_probabilities(logprobs: pa.ChunkedArray, width: int) -> Floats:
    """Replies by positions as shown, not normalised. NaN for a reply with none stored."""
    lists = logprobs.combine_chunks()
    entries, reply = lists.flatten(), pc.list_parent_indices(lists).to_numpy()
    tokens = entries.field("token").dictionary_encode()
    positions = [_position(token, width) for token in tokens.dictionary.to_pylist()]
    position = np.array(positions, dtype=np.int64)[tokens.indices.to_numpy()]
    weight = np.nan_to_num(np.exp(np.minimum(entries.field("logprob").to_numpy(), 0)))
    found = np.full((len(lists), width + 1), np.nan)
    found[reply] = 0
    np.add.at(found, (reply, position), weight)
    return found[:, :width]


def _position(token: str, width: int) -> int:
    """Past the last letter for a token that is none."""
    named = letter_probabilities([(token, 0.0)], LETTERS[:width])
    return next((LETTERS.index(letter) for letter, p in named.items() if p), width)
