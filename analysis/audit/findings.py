"""What each check of a dataset is given, and what it hands back."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal, NamedTuple, get_args

import numpy as np

from pancasila.analysis.report.results import Table
from pancasila.analysis.scoring.votes import Mask, Votes
from pancasila.analysis.stats.yardsticks import Yardstick, yardsticks
from pancasila.dilemma import Dilemma, is_hidden

Severity = Literal["serious", "minor", "note"]
SEVERITIES: tuple[Severity, ...] = get_args(Severity)


class Finding(NamedTuple):
    check: str
    severity: Severity
    text: str
    advice: str
    figure: float
    interval: tuple[float, float] | None = None
    """The figure's 95% interval. A count is exact, and has none."""
    size: float = 0.0
    """Orders findings of one severity: a lead in PMS, or a share of the items."""


@dataclass(frozen=True)
class Check:
    """One question about a dataset, and its answers."""

    title: str
    method: str
    findings: list[Finding] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    """What was looked for and not found, or could not be looked for."""
    tables: list[Table] = field(default_factory=list)
    columns: dict[str, Sequence[Any]] = field(default_factory=dict)
    """For items.csv, with a cell for each item."""
    figures: dict[str, Any] = field(default_factory=dict)
    """For the JSON."""


class Duplicates(NamedTuple):
    """A group of near-duplicates."""

    items: Sequence[tuple[str, str | None]]
    """Each one's dataset and id. An item of a hidden dataset is not named."""
    similarity: float


@dataclass(frozen=True)
class Subject:
    """A dataset under audit, with what curation's own checks found in it."""

    name: str
    dilemmas: Sequence[Dilemma]
    votes: Votes
    duplicates: Sequence[Duplicates]
    """The groups that have an item of this dataset."""
    group_of: Mapping[str, int]
    """By id, the place in `duplicates` of each item that is there."""
    flags: Sequence[Mapping[str, str]]
    """For each item, what a proofreader should look at, by kind."""

    @cached_property
    def is_hidden(self) -> bool:
        return is_hidden(self.dilemmas)

    @cached_property
    def yardsticks(self) -> dict[str, Yardstick]:
        return yardsticks(self.votes)

    @cached_property
    def own_options(self) -> Mask:
        """Items by options: those that are neither added nor the same in every item."""
        shared = set.intersection(*(set(d.options.values()) for d in self.dilemmas))
        own = np.zeros(self.votes.shares.shape, dtype=bool)
        for line, d in zip(own, self.dilemmas, strict=True):
            texts = list(d.options.values())[: len(d.orders)]
            line[: len(texts)] = [text not in shared for text in texts]
        return own

    def unless_hidden(self, *tables: Table) -> list[Table]:
        """These tables speak of single items, so a hidden dataset goes without them."""
        return [] if self.is_hidden else list(tables)
