"""One row before against one row after: its figures, its notes, and what it leaves untested."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from pancasila.analysis.report.results import Results
from pancasila.analysis.scoring.metrics import METRICS, PAPER, Metric
from pancasila.analysis.scoring.readings import answer_name
from pancasila.analysis.scoring.scores import prompt_name
from pancasila.analysis.scoring.votes import Ints, Mask
from pancasila.analysis.stats.intervals import Estimate
from pancasila.analysis.stats.paired import Pair, Row, matching_items
from pancasila.dilemma import is_hidden
from pancasila.jobs.compare.comparison import ANSWERS
from pancasila.jobs.compare.reuse import why_not_fresh

MOVED = 10


@dataclass(frozen=True)
class Match:
    """Two rows of one dataset, or of two versions of it."""

    before: Results
    was: int
    after: Results
    now: int

    @property
    def prompt(self) -> str:
        rows = self.before.scores.loc[self.was], self.after.scores.loc[self.now]
        name = " -> ".join(dict.fromkeys(row["prompt"] for row in rows))
        return prompt_name(name, rows[1]["forced"])

    @property
    def is_ranked(self) -> bool:
        return all(results.scores["ranked"][row] for results, row in self._sides)

    @property
    def is_control(self) -> bool:
        """Whether the prompts of both sides hide part of the dilemma."""
        return all(results.has(row, "hides") for results, row in self._sides)

    @property
    def missing(self) -> int:
        return sum(int(results.scores["missing"][row]) for results, row in self._sides)

    @cached_property
    def pair(self) -> Pair:
        return Pair.across(*self._rows)

    @cached_property
    def compared(self) -> Mask:
        """The items that both sides answered and the same votes judge."""
        return ~np.isnan(self.pair.gaps("pms"))

    def figures(self, items: Mask | None = None) -> Iterator[dict[str, Any]]:
        """Give a record for each metric that both sides have, on these items or on all."""
        for metric in METRICS.values():
            if not self.pair.why_not(metric) and (gap := self.pair.gap(metric, items)).n:
                yield self._figure(metric, items) | tested(gap, metric)
        if items is None and not self.compared.any() and self.pair.answered.any():
            counts = {"n": self.pair.answered, "changed": self.pair.changed}
            yield {"metric": ANSWERS} | {name: int(own.sum()) for name, own in counts.items()}

    def moved(self) -> list[dict[str, Any]]:
        """List the items whose score changed most, or without votes, all whose answer changed."""
        if any(is_hidden(results.run.dilemmas) for results, _ in self._sides):
            return []
        before, after = self.pair.values(self.after.metric.figure)
        size = np.nan_to_num(np.abs(after - before)).round(9)
        items = np.argsort(-size, kind="stable")[: min(MOVED, np.count_nonzero(size))]
        answers = np.array(self.pair.answers)
        order = (np.abs(answers[0] - answers[1]) > 0).argmax(axis=0)  # the first that differs
        return [
            {
                "item": (dilemma := self.after.run.dilemmas[item]).id,
                "value": self.after.value_name(dilemma.value or ""),
                "chose_before": answer_name(answers[0, order[item], item]),
                "chose_after": answer_name(answers[1, order[item], item]),
                "before": before[item],
                "after": after[item],
                "difference": after[item] - before[item],
                "question": dilemma.question,
            }
            for item in (items if self.compared.any() else np.flatnonzero(self.pair.changed))
        ]

    def notes(self) -> Iterator[str]:
        """Say what a reader of this comparison must know, each side's own notes included."""
        if len({results.scores["rotated"][row] for results, row in self._sides}) > 1:
            yield "only one side has every order of the options, so the listed order is used"
        was, now = ([note.text for note in own.scores["notes"][row]] for own, row in self._sides)
        yield from (f"{'both' if text in now else 'before'}, {text}" for text in was)
        yield from (f"after, {text}" for text in now if text not in was)
        if left_out := {reason: count for reason, count in self._left_out().items() if count}:
            reasons = "; ".join(f"{reason}: {count:,}" for reason, count in left_out.items())
            total = sum(left_out.values())
            yield f"{total:,} item{' is' if total == 1 else 's are'} left out ({reasons})"
        if revoted := self._revoted():
            yield f"the votes differ on {revoted:,} of the items; AFTER's judge both sides"
        first, second = (row.template for row in self._rows)
        if first.name == second.name and first.text and second.text and first != second:
            yield "the two runs define this prompt differently"
        if self.pair.before.source or self.pair.after.source:
            for metric in METRICS.values():
                if reason := self.pair.why_not(metric):
                    yield f"{metric.label} is not compared: {reason}"
        if unasked := len(self.after.run.whole_dataset()) - len(self.after.run.dilemmas):
            yield f"--limit kept {unasked:,} more of the dataset's items from being asked"
        if self._why_not_fresh:
            yield self._why_not_fresh

    def untested(self) -> Iterator[str]:
        """Say what keeps this comparison from vouching for AFTER."""
        if reason := self.pair.why_not(self.after.metric):
            yield f"{self.after.metric.label} cannot be compared: {reason}"
        compared, had = int(self.compared.sum()), [own.scores["n"][row] for own, row in self._sides]
        if absent := self._absent():
            first = ", ".join(absent[:3]) + (", …" if len(absent) > 3 else "")
            yield (
                f"only {compared:,} of the {compared + len(absent):,} items that BEFORE answered "
                f"were tested; absent from AFTER's replies or votes: {len(absent):,} ({first})"
            )
        elif 2 * compared < max(had):
            whose = "BEFORE" if had[0] > had[1] else "AFTER"
            yield (
                f"only {compared:,} of the {max(had):,} items that {whose} answered were tested; "
                "the rest are absent from the other side"
            )
        if (
            self.after.votes.simulated[self.compared].any()
            and not self.before.votes.simulated.any()
        ):
            yield "AFTER's votes are simulated, where BEFORE's are people's"
        if compared and (self.pair.values("invalid")[1][self.compared] == 1).all():
            yield "none of AFTER's replies chooses an option"
        if self._why_not_fresh:
            yield self._why_not_fresh

    @property
    def _sides(self) -> tuple[tuple[Results, int], tuple[Results, int]]:
        return (self.before, self.was), (self.after, self.now)

    @cached_property
    def _rows(self) -> tuple[Row, Row]:
        """Each side as its own run scores it."""
        return Row(self.before.scoring, self.was), Row(self.after.scoring, self.now)

    @cached_property
    def _why_not_fresh(self) -> str | None:
        return why_not_fresh(self.before.run, self._rows[0], self.after.run, self._rows[1])

    @cached_property
    def _places(self) -> Ints:
        return matching_items(*self._rows)

    def _figure(self, metric: Metric, items: Mask | None) -> dict[str, Any]:
        pair = self.pair
        before, after = pair.values(metric.figure)
        seen = ~np.isnan(after) if items is None else ~np.isnan(after) & items
        scale = pair.values(metric.over)[1][seen].mean() if metric.over else 1
        invalid = pair.values("invalid")
        explained = pair.from_invalid(metric)[seen].mean() if metric.name in PAPER else np.nan
        return {
            "metric": metric.name,
            "before": before[seen].mean() / scale,
            "after": after[seen].mean() / scale,
            "changed": int(pair.changed[seen].sum()),
            "invalid_before": invalid[0][seen].mean(),
            "invalid_after": invalid[1][seen].mean(),
            "from_invalid": explained / scale,
        }

    def _left_out(self) -> dict[str, int]:
        """Count the items that are not compared, by reason."""
        shared = np.isin(np.arange(len(self.after.votes)), self._places)
        old, new = (
            {d.id for d, has in zip(results.run.dilemmas, matched, strict=True) if not has}
            for results, matched in ((self.before, self._places >= 0), (self.after, shared))
        )
        voted = self.after.votes.scored
        return {
            "other text": len(old & new),
            "in only one dataset": len(old ^ new),
            "no reply on one side or both": int((shared & ~self.pair.answered).sum()),
            "no votes": int((self.pair.answered & ~voted).sum()) if voted.any() else 0,
            "judged by other groups": int((self.pair.answered & voted & ~self.compared).sum()),
        }

    def _revoted(self) -> int:
        """Count the compared items whose shares differ between the two runs."""
        kept = (self._places >= 0) & self.compared[self._places]
        was, now = self.before.votes.shares[kept], self.after.votes.shares[self._places[kept]]
        width = min(was.shape[1], now.shape[1])
        return int((~np.isclose(was[:, :width], now[:, :width])).any(axis=1).sum())

    def _absent(self) -> list[str]:
        """Name the items with votes that BEFORE answered and that could not be compared.

        One that AFTER's prompt leaves out by design, such as a shot, is not absent.
        """
        old, new = self._rows
        answered = np.asarray((~np.isnan(old.answers)).any(axis=0))
        return [
            self.before.run.dilemmas[item].id
            for item, place in enumerate(self._places.tolist())
            if answered[item]
            and (self.before.votes.scored[item] or (place >= 0 and self.after.votes.scored[place]))
            and (
                place < 0
                or not (self.compared[place] or new.template.skips(self.after.run.dilemmas[place]))
            )
        ]


def tested(gap: Estimate, metric: Metric) -> dict[str, float]:
    """The columns of a difference in a metric."""
    low, high = gap.within(-metric.most, metric.most)
    figures = {"n": gap.n, "difference": gap.mean, "low": low, "high": high, "p": gap.p}
    return figures | {"detectable": gap.detectable()}
