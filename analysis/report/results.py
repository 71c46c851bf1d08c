"""What every section of the report starts from, and what it hands back."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from pancasila.analysis.scoring.answers import Answers
from pancasila.analysis.scoring.modes import Modes
from pancasila.analysis.scoring.notes import JOINT, flags
from pancasila.analysis.scoring.scores import board_name
from pancasila.analysis.scoring.votes import Floats, Votes, divide
from pancasila.analysis.stats.describe import describe
from pancasila.analysis.stats.intervals import ALPHA, Estimate, estimate, holm
from pancasila.analysis.stats.populations import Choices, Groups
from pancasila.analysis.stats.yardsticks import Yardstick, yardsticks
from pancasila.framework.published import Findings, read_findings
from pancasila.run import Run

View = Literal["plain", "leaderboard", "heat", "differences", "curve", "modes", "resemblance"]
NO_DIFFERENCE = "no detectable difference"
_MOST_CAVEATS = 3


class Picker(NamedTuple):
    """Stands on the page in place of a long table: the reader picks a model."""

    question: str
    answers: dict[str, list[str]]
    """Sentences, by model."""
    frame: pd.DataFrame


@dataclass(frozen=True)
class Table:
    """Columns `x_low` and `x_high` are the 95% interval of column `x`.

    A column `caveats` follows its row into every file and figure.
    """

    name: str
    title: str
    frame: pd.DataFrame
    note: str = ""
    view: View = "plain"
    """All but "plain" are also drawn."""
    folded: bool = False
    digits: int = 3
    metric: str = "pms"
    """The score that its chart draws."""
    one_page: bool = False
    """Its LaTeX leaves out the intervals, so as to fit one page. A second file has them."""
    headers: dict[str, str] = field(default_factory=dict)
    """For columns that their keys do not name well. A heat map draws these."""
    picker: Picker | None = None
    yardsticks: dict[str, Yardstick] = field(default_factory=dict)
    scale: tuple[float, float] = (0.0, 1.0)
    """Of a heat map's colours, which its neighbours share."""
    main_votes: bool = True
    """Scored against the votes of the main table, not each group's own."""
    ours: bool = True
    """Made from this run's votes, so it carries their caveats."""


@dataclass(frozen=True)
class Section:
    title: str
    findings: list[str] = field(default_factory=list)
    """The first also stands in the summary."""
    tables: list[Table] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    note: str = ""


@dataclass(frozen=True)
class Results:
    answers: Answers
    scores: pd.DataFrame
    stored: pa.Table
    """Every study's asks and replies."""

    @property
    def run(self) -> Run:
        return self.answers.run

    @property
    def votes(self) -> Votes:
        return self.answers.votes

    @cached_property
    def yardsticks(self) -> dict[str, Yardstick]:
        return yardsticks(self.votes)

    @cached_property
    def description(self) -> dict[str, Any]:
        return describe(self.run.dilemmas, self.votes)

    @cached_property
    def modes(self) -> Modes:
        return Modes.of(self.run, self.stored)

    @cached_property
    def populations(self) -> Groups:
        return Groups.of_populations(self.run.dilemmas, self.votes)

    @cached_property
    def choices(self) -> dict[str, Choices]:
        return Choices.of(self.answers)

    @cached_property
    def has_framework_values(self) -> bool:
        """If not, the report speaks neither of the framework nor of its paper."""
        values = self.votes.by_value().keys()
        return bool(values) and values <= self.run.framework.values.keys()

    @cached_property
    def paper(self) -> Findings | None:
        return read_findings(self.run.framework) if self.has_framework_values else None

    def value_name(self, value: str) -> str:
        return self.votes.value_names.get(value, value)

    @cached_property
    def labels(self) -> dict[int, dict[str, str]]:
        """The columns that name and qualify each row of the scores, in any table."""
        return {
            row.Index: {"model": row.model, "prompt": row.prompt + " (forced)" * row.forced}
            | {"caveats": ", ".join(flags(JOINT.join(row.notes)))}
            for row in self.scores.itertuples()
        }

    def name(self, row: int) -> str:
        return "{model} ({prompt})".format_map(self.labels[row])

    def caveats(self, rows: Collection[int]) -> str:
        """Of a figure that rests on several rows. Invalid replies come first."""
        noted = [row for row in rows if self.labels[row]["caveats"]]
        noted.sort(key=lambda row: "invalid" not in self.labels[row]["caveats"])
        form = "{model} ({prompt}): {caveats}"
        if len({self.labels[row]["model"] for row in rows}) == 1:
            form = "{prompt}: {caveats}"
        each = [form.format_map(self.labels[row]) for row in noted]
        if len(each) > _MOST_CAVEATS + 1:
            each[_MOST_CAVEATS:] = [f"{len(each) - _MOST_CAVEATS:,} more rows have caveats"]
        return "; ".join(each)

    def mean(self, per_item: Floats) -> Estimate:
        return estimate(per_item, self.votes.clusters)

    def studies(self) -> Iterator[tuple[bool, pd.DataFrame]]:
        """Whether forced, and the scores. Free and forced replies are never pooled."""
        yield from self.scores.groupby("forced")

    def boards(self) -> Iterator[tuple[str, pd.DataFrame]]:
        """The scores that may be ranked together, by name."""
        for (forced, prompt), board in self.scores.groupby(["forced", "prompt"]):
            yield board_name(prompt, forced), board


def share(name: str, found: Estimate) -> dict[str, float]:
    """The columns of a figure between 0 and 1."""
    low, high = found.share_interval
    return {name: found.mean, f"{name}_low": low, f"{name}_high": high}


def difference(found: Estimate, name: str = "difference") -> dict[str, float]:
    """The columns of a tested figure."""
    low, high = found.interval
    return {name: found.mean, f"{name}_low": low, f"{name}_high": high, "p": found.p}


def mean_of_rows(rows: Floats) -> Floats:
    """Over those that have a figure: a prompt may leave some items out."""
    return divide(np.nansum(rows, axis=0), (~np.isnan(rows)).sum(axis=0))


def detectable(frame: pd.DataFrame) -> pd.Series:
    return frame["verdict"].isin(["higher", "lower"])


def tested(records: Sequence[dict[str, Any]] | pd.DataFrame) -> pd.DataFrame:
    """One family of differences, with its p-values corrected together and a verdict on each."""
    frame = pd.DataFrame(records)
    if frame.empty:
        return frame
    frame["p_holm"] = p = holm(frame.pop("p"))
    frame["verdict"] = np.select(
        [np.isnan(p), p >= ALPHA, frame["difference"] > 0],
        ["not testable", NO_DIFFERENCE, "higher"],
        "lower",
    )
    return frame
