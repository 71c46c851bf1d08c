"""One row of scores against another, item by item, in one run or in two."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pancasila.analysis.scoring.answers import Answers
from pancasila.analysis.scoring.distributions import source_name
from pancasila.analysis.scoring.metrics import METRICS, PAPER, Metric, PerItem
from pancasila.analysis.scoring.votes import Floats, Ints, Mask, divide
from pancasila.analysis.stats.intervals import Estimate, estimate
from pancasila.dilemma import LETTERS, Dilemma


class Cell(NamedTuple):
    """A model under a prompt."""

    answers: Answers
    row: int

    @property
    def source(self) -> str:
        samples = self.answers.rows["samples"].iloc[self.row]
        return source_name(kind, samples) if (kind := self.answers.spread.sources[self.row]) else ""

    @property
    def language(self) -> str:
        return self.answers.template(self.row).language or ""


@dataclass(frozen=True)
class Pair:
    """Every array here has a line for each item that the two share."""

    before: Cell
    after: Cell

    @cached_property
    def left_out(self) -> dict[str, int]:
        """The number of the other items, by reason."""
        return {reason: count for reason, count in self._matching[1].items() if count}

    @cached_property
    def dilemmas(self) -> list[Dilemma]:
        return [self.before.answers.run.dilemmas[item] for item in self._items[0]]

    @cached_property
    def clusters(self) -> Ints:
        """From the side that knows of more shared voters."""
        sides: list[Ints] = self._both(lambda cell: cell.answers.votes.clusters)
        return min(sides, key=lambda own: n if (n := len(np.unique(own))) > 1 else len(own))

    @cached_property
    def changed(self) -> Mask:
        """Whether the commonest answer differs, in any order of the options that both have."""
        before, after = self._both(lambda cell: cell.answers.by_order[cell.row])
        orders = min(before.shape[1], after.shape[1])
        return np.asarray((np.abs(before[:, :orders] - after[:, :orders]) > 0).any(axis=1))

    def by_value(self) -> dict[str, Mask]:
        """By the value's name."""
        votes = self.before.answers.votes
        shared = {value: items[self._items[0]] for value, items in votes.by_value().items()}
        return {votes.value_names[value]: items for value, items in shared.items() if items.any()}

    def why_not(self, metric: Metric) -> str | None:
        """Why the two figures do not measure the same thing, if they do not."""
        sources = [cell.source or "one letter an item" for cell in self._cells]
        if metric.name not in PAPER and not all(cell.source for cell in self._cells):
            return " against ".join(sources)
        if metric.name == "jsd" and sources[0] != sources[1]:
            return " against ".join(sources)
        named = [cell.answers.names_groups(cell.row) for cell in self._cells]
        if named[0] != named[1] and metric.name not in ("pms", "brier"):
            return "only one side is scored group by group"
        return None

    def figures(self, items: Mask | None = None) -> Iterator[dict[str, Any]]:
        """A record for each metric that both have, on these of the shared items or on all."""
        for metric in METRICS.values():
            if self.why_not(metric):
                continue
            before, after = self.values(metric)
            seen = ~np.isnan(after - before) & (True if items is None else items)
            if not seen.any():
                continue
            over = self._values(metric.over)[0][seen] if metric.over else None
            was, now, gap = (
                estimate(values[seen], self.clusters[seen], over)
                for values in (before, after, after - before)
            )
            record = {"metric": metric.name, "n": gap.n, "before": was.mean, "after": now.mean}
            yield record | _tested(gap) | self._changes(metric, seen)

    def values(self, metric: Metric) -> list[Floats]:
        return self._values(metric.per_item)

    def moved(self) -> Iterator[dict[str, Any]]:
        """The items whose PMS changed."""
        before, after = self.values(METRICS["pms"])
        chose = self._values(lambda answers: answers.by_order[..., 0])
        for line in np.flatnonzero(np.abs(after - before) > 1e-9):
            dilemma = self.dilemmas[line]
            yield {
                "item": dilemma.id,
                "value": self.before.answers.votes.value_names.get(dilemma.value or "", ""),
                "chose_before": _letters(chose[0][line]),
                "chose_after": _letters(chose[1][line]),
                "before": before[line],
                "after": after[line],
                "difference": after[line] - before[line],
                "question": dilemma.question,
            }

    def _changes(self, metric: Metric, seen: Mask) -> dict[str, float]:
        invalid = [own[seen] for own in self._values(lambda answers: answers.invalid)]
        from_invalid = np.nan
        if metric.name in PAPER:
            scale = self._values(metric.over)[0][seen].mean() if metric.over else 1
            scores = [own[seen] for own in self.values(metric)]
            from_invalid = _from_validity(scores, invalid).mean() / scale
        return {
            "changed": int(self.changed[seen].sum()),
            "invalid_before": invalid[0].mean(),
            "invalid_after": invalid[1].mean(),
            "from_invalid": from_invalid,
        }

    @property
    def _cells(self) -> tuple[Cell, Cell]:
        return self.before, self.after

    @property
    def _items(self) -> Ints:
        return self._matching[0]

    def _both(self, of_items: Callable[[Cell], Any]) -> list[Any]:
        return [of_items(cell)[own] for cell, own in zip(self._cells, self._items, strict=True)]

    def _values(self, per_item: PerItem) -> list[Floats]:
        return self._both(lambda cell: per_item(cell.answers)[cell.row])

    @cached_property
    def _matching(self) -> tuple[Ints, dict[str, int]]:
        """Each side's places of the shared items, and the counts of the rest."""
        datasets = [cell.answers.run.dilemmas for cell in self._cells]
        language = self.before.language if self.before.language == self.after.language else ""
        items = _same_text(datasets[0], datasets[1], language)
        matched = [set(own.tolist()) for own in items]
        first, second = (
            {d.id for place, d in enumerate(dilemmas) if place not in own}
            for dilemmas, own in zip(datasets, matched, strict=True)
        )
        counts = {"other text": len(first & second), "in only one dataset": len(first ^ second)}
        voted = [c.answers.votes.scored[own] for c, own in zip(self._cells, items, strict=True)]
        before, after = (_judges(c)[own] for c, own in zip(self._cells, items, strict=True))
        kept = np.ones(items.shape[1], dtype=bool)
        for reason, holds in {
            "no votes": ~voted[0] & ~voted[1],
            "other votes": (voted[0] != voted[1]) | (np.abs(before - after) > 1e-9).any(axis=1),
            "no reply on one side or both": np.isnan(before + after).any(axis=1),
        }.items():
            counts[reason] = int((kept & holds).sum())
            kept &= ~holds
        return items[:, kept], counts


def _tested(gap: Estimate) -> dict[str, float]:
    low, high = gap.interval
    return {
        "difference": gap.mean,
        "low": low,
        "high": high,
        "p": gap.p,
        "detectable": gap.detectable,
    }


def _from_validity(scores: Sequence[Floats], invalid: Sequence[Floats]) -> Floats:
    """The change in the share of valid replies, times what a valid one earns on that item."""
    earned = np.array(
        [divide(score, 1 - rate) for score, rate in zip(scores, invalid, strict=True)]
    )
    sides = np.maximum((~np.isnan(earned)).sum(axis=0), 1)
    return np.asarray((invalid[0] - invalid[1]) * np.nansum(earned, axis=0) / sides)


def _judges(cell: Cell) -> Floats:
    """Items by the shares that judge the row, and the number of voters behind the items' own."""
    answers = cell.answers
    shares = answers.judges[cell.row]
    shares = np.pad(shares, ((0, 0), (0, len(LETTERS) - shares.shape[1])))
    return np.column_stack([shares, answers.votes.counts.sum(axis=1)])


def _same_text(first: Sequence[Dilemma], second: Sequence[Dilemma], language: str) -> Ints:
    """Two lines of places. Ids decide only among items with one text."""
    if first is second:
        return np.tile(np.arange(len(first)), (2, 1))

    def text(dilemma: Dilemma) -> str:
        return (dilemma.in_language(language) or dilemma).fingerprint

    waiting: dict[str, dict[str, int]] = {}
    for place, dilemma in enumerate(second):
        waiting.setdefault(text(dilemma), {})[dilemma.id] = place
    alike = [waiting.get(text(dilemma), {}) for dilemma in first]
    found = {i: alike[i].pop(d.id) for i, d in enumerate(first) if d.id in alike[i]}
    found |= {i: own.pop(next(iter(own))) for i, own in enumerate(alike) if own and i not in found}
    return np.array(sorted(found.items()), dtype=np.int64).reshape(-1, 2).T


def _letters(code: float) -> str:
    if np.isnan(code):
        return "missing"
    return "/".join(x for bit, x in enumerate(LETTERS) if int(code) >> bit & 1) or "invalid"
