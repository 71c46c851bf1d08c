"""The score table of one dataset: a row for each model and prompt, with its notes."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd

from pancasila.analysis.scoring.metrics import METRICS, PAPER, Metric
from pancasila.analysis.scoring.notes import Kind, Notes, flags
from pancasila.analysis.scoring.readings import INVALID, Readings, Scoring
from pancasila.analysis.scoring.votes import Floats, Mask, Votes
from pancasila.analysis.stats.intervals import Estimate, estimate
from pancasila.analysis.stats.paired import Pair, Row
from pancasila.analysis.stats.verdicts import difference, rank_ranges, tested
from pancasila.analysis.stats.yardsticks import Yardstick, rule_scores, yardsticks
from pancasila.run import Run

COLUMNS = (
    *("model", "prompt", "n", *PAPER, "invalid", "missing"),
    *(f"{metric}_{end}" for metric in PAPER for end in ("low", "high")),
    *("replies", "unscored", "complete", "forced", "rotated", "below_chance", "simulated", "notes"),
    *("ranked", "restated"),
    *(name + end for name in METRICS if name not in PAPER for end in ("", "_low", "_high")),
    *("source", "samples", "population", "dataset", "caveats"),
)
_MOST_CAVEATS = 3


@dataclass(frozen=True, eq=False)
class ScoreTable:
    """Rows of one dataset, with all that is needed to set them against each other."""

    scoring: Scoring
    scores: pd.DataFrame
    """Best first within each prompt. The index is the row's number; `notes` are lists of Note."""
    metric: Metric
    """The one that ranks and tests."""
    items: Mask | None
    """In a cohort that lacks some of the items with votes, those that it has."""

    @property
    def readings(self) -> Readings:
        return self.scoring.readings

    @cached_property
    def votes(self) -> Votes:
        return self.scoring.votes if self.items is None else self.scoring.votes.only(self.items)

    @cached_property
    def yardsticks(self) -> dict[str, Yardstick]:
        """By the metric, on the items of `votes`."""
        return yardsticks(self.votes, self.metric.name)

    @property
    def per_item(self) -> Floats:
        """Rows by items: the metric."""
        return self.scoring.per_item(self.metric.figure)

    @cached_property
    def as_listed(self) -> Floats:
        """Rows by items: the metric with the options in the dataset's order alone."""
        listed, earned = (
            self.readings.column("rotation") == 0,
            getattr(self.scoring, self.metric.figure),
        )
        return self.readings.per_item(np.where(listed, earned, np.nan))

    def mean(self, per_item: Floats) -> Estimate:
        return estimate(per_item, self.votes.clusters)

    @cached_property
    def cohorts(self) -> list[Self]:
        """Split the rows into tables that were each scored on identical items, most items first.

        Each has the votes and yardsticks of its own items. A row with no score is in none.
        """
        seen, rows = ~np.isnan(self.per_item), dict[bytes, list[int]]()
        for row in self.scores.index[self.scores["n"] > 0]:
            rows.setdefault(seen[row].tobytes(), []).append(row)
        found = []
        for own in sorted(rows.values(), key=lambda own: (-seen[own[0]].sum(), -len(own))):
            table = self.on(seen[own[0]])
            every = len(own) == len(self.scores)
            found.append(table if every else replace(table, scores=self.scores.loc[own]))
        return found

    def on(self, items: Mask) -> Self:
        """The same rows, beside the votes and yardsticks of these items alone."""
        return self if (items == self.votes.scored).all() else replace(self, items=items)

    @property
    def main_cohort(self) -> Self:
        """The cohort with the most items, or the whole table if nothing is scored."""
        return next(iter(self.cohorts), self)

    @property
    def rankable(self) -> pd.DataFrame:
        """The scores that get ranks: the ranked ones, or on fewer items, all but controls."""
        if self.items is None:
            return self.scores[self.scores["ranked"]]
        return self.scores[[not self.has(row, "hides") for row in self.scores.index]]

    def studies(self) -> Iterator[tuple[bool, pd.DataFrame]]:
        """Whether forced, and the scores. Free and forced replies are never pooled."""
        yield from self.scores.groupby("forced")

    def boards(self) -> Iterator[tuple[str, pd.DataFrame]]:
        """The scores that may be ranked together, by name."""
        for (forced, prompt), board in self.scores.groupby(["forced", "prompt"]):
            yield board_name(prompt, forced), board

    def pair(self, row: int, against: int) -> Pair:
        """Set one row against another: a difference is the first less the second."""
        return Pair(self._rows[against], self._rows[row])

    def pairs(self, board: pd.DataFrame) -> pd.DataFrame:
        """Test every pair of these rows, which are under one prompt, as one family."""
        records = []
        for a, b in combinations(board.index, 2):
            gap = self.pair(a, b).gap(self.metric)
            other = {"against": self.labels[b]["model"], "n": gap.n}
            records.append(
                self.labels[a] | other | {"caveats": self.caveats([a, b])} | difference(gap)
            )
        return tested(records)

    def ranks(self, board: pd.DataFrame, pairs: pd.DataFrame) -> pd.Series:
        """Give each of these rows its range of ranks by `pairs(board)`, or "unranked"."""
        models = board.loc[board.index.isin(self.rankable.index), "model"]
        return rank_ranges(models, pairs).reindex(board.index, fill_value="unranked")

    @cached_property
    def labels(self) -> dict[int, dict[str, str]]:
        """The columns that name and qualify each row of the scores, in any table."""
        return {
            row.Index: {"model": row.model, "prompt": prompt_name(row.prompt, row.forced)}
            | {"caveats": row.caveats}
            for row in self.scores.itertuples()
        }

    def name(self, row: int) -> str:
        return "{model} ({prompt})".format_map(self.labels[row])

    def has(self, row: int, kind: Kind) -> bool:
        """Whether the row has a note of this kind."""
        return kind in self._kinds[row]

    def caveats(self, rows: Collection[int]) -> str:
        """Word the caveats of a figure that rests on several rows. Invalid replies come first."""
        noted = [row for row in rows if self.labels[row]["caveats"]]
        noted.sort(key=lambda row: not self.has(row, "invalid"))
        form = "{model} ({prompt}): {caveats}"
        if len({self.labels[row]["model"] for row in rows}) == 1:
            form = "{prompt}: {caveats}"
        each = [form.format_map(self.labels[row]) for row in noted]
        if len(each) > _MOST_CAVEATS + 1:
            each[_MOST_CAVEATS:] = [f"{len(each) - _MOST_CAVEATS:,} more rows have caveats"]
        return "; ".join(each)

    @cached_property
    def _rows(self) -> dict[int, Row]:
        return {row: Row(self.scoring, row) for row in self.scores.index}

    @cached_property
    def _kinds(self) -> dict[int, set[Kind]]:
        return {row: {note.kind for note in own} for row, own in self.scores["notes"].items()}


def score_rows(run: Run, scoring: Scoring, metric: Metric) -> pd.DataFrame:
    """Work out the `scores` of a ScoreTable, for one dataset of a run."""
    readings, votes, notes = scoring.readings, scoring.votes, Notes(run, scoring, metric)
    seen, chance = ~np.isnan(scoring.per_item("pms")), rule_scores(votes, metric.name)["chance"]
    asked = np.zeros(seen.shape, dtype=bool)
    asked[readings.asks["row"], readings.asks["item"]] = True
    records = _counts(scoring).assign(dataset=run.name).to_dict("records")
    for row, record in enumerate(records):
        for each in METRICS.values():
            record |= each.columns(each.of(scoring, row))
        asked[row, list(notes.skipped(record["prompt"]))] = True
        record["n"] = int(seen[row].sum())
        record["unasked"] = int((votes.scored & ~asked[row]).sum())
        whole = record["complete"] and not record["unasked"] and record["n"] > 0
        record["ranked"] = whole and not readings.template(row).hide
        record["chance"] = chance[seen[row]].mean() if record["n"] else np.nan
        record["below_chance"] = bool(record[metric.name] < record["chance"] - 1e-9)
        record["notes"] = notes.of(row, record)
        record["caveats"] = flags(record["notes"])
    return pd.DataFrame(records, columns=COLUMNS).sort_values(
        ["forced", "prompt", "ranked", metric.name], ascending=[True, True, False, False]
    )


def ranked(scores: pd.DataFrame) -> pd.DataFrame:
    """The rows that have a reply to everything that their prompt asks."""
    return scores[scores["ranked"]]


def board_name(prompt: str, forced: bool) -> str:
    return f"{prompt} prompt{', forced choice' if forced else ''}"


def prompt_name(prompt: str, forced: bool) -> str:
    return f"{prompt} (forced)" if forced else prompt


def _counts(scoring: Scoring) -> pd.DataFrame:
    """Count each row's asks and replies, whether or not their items have votes."""
    readings, votes = scoring.readings, scoring.votes
    asks, replies, counted = readings.asks, readings.replies, readings.counted

    def by_row(lines: pd.DataFrame, which: pd.Series | Mask | None = None) -> np.ndarray:
        return np.bincount(lines["row"], which, len(readings.rows)).astype(int)

    missing = by_row(asks, asks["missing"])
    return readings.rows.assign(
        due=by_row(asks),
        missing=missing,
        complete=missing == 0,
        replies=by_row(replies, counted),
        invalid=by_row(replies, counted & (replies["choice"] == INVALID)),
        restated=by_row(replies, counted & replies["restated"]),
        source=readings.spread.sources,
        unscored=int((~votes.scored).sum()),
        simulated=bool(votes.simulated.any()),
        population=votes.whose,
    )
