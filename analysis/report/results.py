"""What every section of the report starts from, and what it hands back."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from pancasila.analysis.scoring.metrics import METRICS
from pancasila.analysis.scoring.modes import Modes
from pancasila.analysis.scoring.readings import Readings
from pancasila.analysis.scoring.scores import ScoreTable, score_rows
from pancasila.analysis.scoring.value_groups import FEWEST_HIDDEN
from pancasila.analysis.scoring.votes import Floats, Votes, divide
from pancasila.analysis.stats.describe import describe
from pancasila.analysis.stats.populations import AnswersAs, Groups
from pancasila.analysis.stats.yardsticks import Yardstick, yardsticks
from pancasila.dilemma import is_hidden
from pancasila.framework.published import Findings, read_findings
from pancasila.run import Run

View = Literal[
    "plain", "leaderboard", "heat", "differences", "curve", "modes", "resemblance", "rules"
]

HAS_INVALID, IS_FORMAT = UNSHOWN = "(many invalid)", "(invalid replies may explain it)"
"""Columns for findings and charts alone. A table's `caveats` say the same in words."""


class Picker(NamedTuple):
    """Stands on the page in place of a long table: the reader picks a model."""

    question: str
    answers: dict[str, list[str]]
    """Sentences, by model."""
    frame: pd.DataFrame


@dataclass(frozen=True)
class Table:
    """One table of the report, perhaps with a chart.

    Columns `x_low` and `x_high` are the 95% interval of column `x`.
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
    beside_yardsticks: Sequence[bool] = ()
    """For each row, whether it has the yardsticks' items and votes. If empty, all do."""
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


@dataclass(frozen=True, eq=False)
class Results(ScoreTable):
    """One dataset of a run: its scores, and all else that its sections are made from."""

    run: Run
    """The view of the run that has only this dataset."""
    stored: pa.Table
    """Every study's asks and replies."""

    @classmethod
    def of(
        cls,
        run: Run,
        stored: pa.Table | None = None,
        population: str | None = None,
        metric: str | None = None,
    ) -> Self:
        """Read and score one dataset. The population and metric are by default the run's own."""
        stored = run.answers() if stored is None else stored
        votes = Votes.of(run.dilemmas, population or run.population, run.framework)
        scoring, chosen = Readings.of(run, stored).against(votes), METRICS[metric or run.metric]
        return cls(scoring, score_rows(run, scoring, chosen), chosen, None, run, stored)

    @property
    def score_columns(self) -> list[str]:
        """The columns of the metric and of its interval."""
        return [self.metric.name + end for end in ("", "_low", "_high")]

    @cached_property
    def is_hidden(self) -> bool:
        """Whether the votes are a secret, so that nothing may be shown item by item."""
        return is_hidden(self.run.dilemmas)

    @property
    def fewest_items(self) -> int:
        """The fewest on which a group's figure may be shown."""
        return FEWEST_HIDDEN if self.is_hidden else 1

    def may_show(self, items: int) -> bool:
        """False if a figure on so few items would give hidden votes away."""
        return not 0 < items < self.fewest_items

    @cached_property
    def description(self) -> dict[str, Any]:
        return describe(self.run.dilemmas, self.votes)

    @cached_property
    def value_marks(self) -> dict[str, dict[str, float | None]]:
        """For each value, the yardsticks' scores on its items, by the metric."""
        if self.metric.name == "pms":  # the description has fitted each ceiling already
            return {
                value: own["yardsticks"] for value, own in self.description["per_value"].items()
            }
        return {
            value: {k: y.score for k, y in yardsticks(self.votes[items], self.metric.name).items()}
            for value, items in self.votes.by_value().items()
        }

    @cached_property
    def modes(self) -> Modes:
        return Modes.of(self.run, self.stored)

    @cached_property
    def populations(self) -> Groups:
        return Groups.of_populations(self.run.dilemmas, self.votes)

    @cached_property
    def answers_as(self) -> dict[str, AnswersAs]:
        return AnswersAs.of(self.readings)

    @cached_property
    def has_framework_values(self) -> bool:
        """Whether the values are the framework's. If not, the report does not speak of it."""
        values = {dilemma.value for dilemma in self.run.dilemmas if dilemma.value}
        return bool(values) and values <= self.run.framework.values.keys()

    @cached_property
    def paper(self) -> Findings | None:
        return read_findings(self.run.framework) if self.has_framework_values else None

    def any_invalid(self, rows: Iterable[int]) -> bool:
        """Whether any of these rows has many invalid replies."""
        return any(self.has(row, "invalid") for row in rows)

    def value_name(self, value: str) -> str:
        return self.votes.value_names.get(value, value)


def mean_of_rows(rows: Floats) -> Floats:
    """Average over the rows that have a figure: a prompt may leave some items out."""
    return divide(np.nansum(rows, axis=0), (~np.isnan(rows)).sum(axis=0))


def framework_title(datasets: Iterable[Results]) -> str:
    """The title of the one framework whose values all these datasets have; or else nothing."""
    titles = {each.run.framework.title if each.has_framework_values else "" for each in datasets}
    return titles.pop() if len(titles) == 1 else ""
