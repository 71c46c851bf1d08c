"""The one difference between two rows of scores, for the report, its ranks and `compare`."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from pancasila.analysis.scoring.distributions import source_name
from pancasila.analysis.scoring.metrics import PAPER, Metric
from pancasila.analysis.scoring.readings import Figure, Scoring
from pancasila.analysis.scoring.votes import Floats, Ints, Mask, divide
from pancasila.analysis.stats.intervals import Estimate, estimate
from pancasila.dilemma import Dilemma
from pancasila.prompts import Template


@dataclass(frozen=True, eq=False)
class Row:
    """A model under a prompt. Keep it for the next pair: it sums its replies only once."""

    scoring: Scoring
    number: int
    _totals: dict[Figure, tuple[Floats, Floats]] = field(default_factory=dict, init=False)

    @property
    def model(self) -> str:
        return str(self.scoring.readings.rows["model"].iloc[self.number])

    @cached_property
    def template(self) -> Template:
        return self.scoring.readings.template(self.number)

    @cached_property
    def names_groups(self) -> bool:
        """Whether each reply is scored against the group that its question names."""
        return self.template.names_population

    @property
    def source(self) -> str:
        """Where its distribution over the options comes from; empty if it has none."""
        spread = self.scoring.readings.spread
        kind = spread.sources[self.number]
        return source_name(kind, spread.samples[self.number]) if kind else ""

    @cached_property
    def lines(self) -> Ints:
        """The places of its replies among all."""
        return np.flatnonzero(self.scoring.readings.column("row") == self.number)

    @cached_property
    def judges(self) -> Floats:
        """Items by options: the mean of the shares that judge its replies."""
        return np.asarray(self.scoring.readings.per_option(self.scoring.people)[self.number])

    @property
    def answers(self) -> Floats:
        """Orders by items: its commonest answer, as `Readings.by_order` codes it."""
        return np.asarray(self.scoring.readings.by_order[self.number].T)

    def totals(self, figure: Figure) -> tuple[Floats, Floats]:
        """Orders by items: the sum of this figure over its replies, and their number."""
        if figure not in self._totals:
            readings, items = self.scoring.readings, len(self.scoring.votes)
            values = getattr(self.scoring, figure)[self.lines]
            order, item = (readings.column(name)[self.lines] for name in ("rotation", "item"))
            cell, size = order * items + item, (order.max(initial=0) + 1) * items
            sums, counts = (
                np.bincount(cell, each, size).astype(float).reshape(-1, items)
                for each in (np.nan_to_num(values), ~np.isnan(values))
            )
            self._totals[figure] = sums, counts
        return self._totals[figure]


@dataclass(frozen=True)
class Pair:
    """Two rows on the items, and the orders of the options, that both answered.

    Both are judged by the same votes. Every array has a line for each item of `after`'s dataset,
    which is NaN where the two cannot be compared. A difference is after less before.
    """

    before: Row
    after: Row

    @classmethod
    def across(cls, before: Row, after: Row) -> Self:
        """Pair rows of two runs. Items are matched by their text, and judged by `after`'s votes."""
        old, votes = before.scoring, after.scoring.votes
        places = matching_items(before, after)
        if not _has_clusters(votes.clusters) and _has_clusters(old.votes.clusters):
            clusters = np.arange(len(votes)) + len(old.votes)  # only the older version names them
            clusters[places[places >= 0]] = old.votes.clusters[places >= 0]
            votes = replace(votes, clusters=clusters)
            after = Row(after.scoring.readings.against(votes), after.number)
        moved = old.readings.on(after.scoring.readings.dilemmas, places)
        return cls(Row(moved.against(votes), before.number), after)

    @property
    def clusters(self) -> Ints:
        return self.after.scoring.votes.clusters

    def values(self, figure: Figure) -> tuple[Floats, Floats]:
        """Each side's figure for each item: its mean over the orders that both have."""
        (was, was_of), (now, now_of) = self.before.totals(figure), self.after.totals(figure)
        orders = min(len(was), len(now))
        both = (was_of[:orders] * now_of[:orders] > 0) & self.judged_alike
        before, after = (
            divide((sums[:orders] * both).sum(axis=0), (counts[:orders] * both).sum(axis=0))
            for sums, counts in ((was, was_of), (now, now_of))
        )
        return before, after

    def gaps(self, figure: Figure) -> Floats:
        """The difference in a figure on each item."""
        before, after = self.values(figure)
        return after - before

    def gap(self, metric: Metric, items: Mask | None = None) -> Estimate:
        """The difference in a metric, over these items or over all."""
        gaps = self.gaps(metric.figure)
        over = self.values(metric.over)[1] if metric.over else None
        found = estimate(
            gaps if items is None else np.where(items, gaps, np.nan), self.clusters, over
        )
        return found._replace(exact=never_differ(gaps))

    def why_not(self, metric: Metric) -> str | None:
        """Why the two sides' figures for a metric do not measure the same thing, if they do not."""
        if metric.name not in PAPER:
            sources = self.before.source, self.after.source
            if not all(sources) or (metric.name == "jsd" and sources[0] != sources[1]):
                return " against ".join(source or "one letter an item" for source in sources)
        mixed = self.before.names_groups != self.after.names_groups
        if mixed and metric.name not in ("pms", "brier"):
            return "only one side is scored group by group"
        return None

    @cached_property
    def judged_alike(self) -> Mask:
        """For each item, whether the same shares judge both. A named group's may differ."""
        if not (self.before.names_groups or self.after.names_groups):
            return np.ones(len(self.clusters), dtype=bool)
        return np.asarray(~(np.abs(self.before.judges - self.after.judges) > 1e-9).any(axis=1))

    @cached_property
    def answers(self) -> tuple[Floats, Floats]:
        """Each side's answers as orders by items; NaN unless both have one. It needs no votes."""
        was, now = self.before.answers, self.after.answers
        orders = min(len(was), len(now))
        return was[:orders] + 0 * now[:orders], now[:orders] + 0 * was[:orders]

    @property
    def shared_replies(self) -> tuple[Ints, Ints]:
        """The places of each side's replies to the items and orders that the other answered too."""
        sides, items = (self.before, self.after), len(self.clusters)
        was, now = (
            (column("rotation") * items + column("item"))[side.lines]
            for side in sides
            for column in [side.scoring.readings.column]
        )
        return self.before.lines[np.isin(was, now)], self.after.lines[np.isin(now, was)]

    @property
    def answered(self) -> Mask:
        """For each item, whether both answered it in some one order of the options."""
        return np.asarray((~np.isnan(self.answers[0])).any(axis=0))

    @cached_property
    def changed(self) -> Mask:
        """For each item, whether the answer differs in any order that both have."""
        return np.asarray((np.abs(self.answers[0] - self.answers[1]) > 0).any(axis=0))

    @property
    def both_valid(self) -> Mask:
        """For each item, whether every reply that is compared chooses an option."""
        return np.asarray(np.add(*self.values("invalid")) == 0)

    def from_invalid(self, metric: Metric) -> Floats:
        """Each item's change in the share of valid replies, times what a valid one earns there."""
        invalid = self.values("invalid")
        earned = divide(np.array(self.values(metric.figure)), 1 - np.array(invalid))
        sides = np.maximum((~np.isnan(earned)).sum(axis=0), 1)
        return np.asarray((invalid[0] - invalid[1]) * np.nansum(earned, axis=0) / sides)


def never_differ(gaps: Floats) -> bool:
    """Whether two rows score alike on every item that they share."""
    return not (np.abs(gaps) > 1e-12).any()


def matching_items(before: Row, after: Row) -> Ints:
    """For each item of `before`, the place of the one with its text in `after`, or -1."""
    first, second = before.scoring.readings.dilemmas, after.scoring.readings.dilemmas
    language = (
        before.template.language if before.template.language == after.template.language else None
    )
    return places_by_text(first, second, language)


def places_by_text(
    first: Sequence[Dilemma], second: Sequence[Dilemma], language: str | None = None
) -> Ints:
    """For each of the first dilemmas, the place of the one with its text among the second, or -1.

    Ids decide only among items with one text.
    """
    if first is second:
        return np.arange(len(first))
    waiting: dict[str, dict[str, int]] = {}
    for place, text in enumerate(_texts(second, language)):
        waiting.setdefault(text, {})[second[place].id] = place
    alike = [waiting.get(text, {}) for text in _texts(first, language)]
    by_id = [own.pop(d.id, -1) for d, own in zip(first, alike, strict=True)]
    places = (
        own.pop(next(iter(own))) if place < 0 and own else place
        for place, own in zip(by_id, alike, strict=True)
    )
    return np.fromiter(places, np.int64)


def _texts(dilemmas: Sequence[Dilemma], language: str | None) -> list[str]:
    return [((language and d.in_language(language)) or d).fingerprint for d in dilemmas]


def _has_clusters(clusters: Ints) -> bool:
    return len(np.unique(clusters)) < len(clusters)
