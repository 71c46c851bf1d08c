"""A dataset's statistics, agreement and yardsticks."""

from pathlib import Path
from typing import Any

from pancasila.analysis.scoring.votes import Votes
from pancasila.analysis.stats.describe import describe
from pancasila.dataset import read_dataset
from pancasila.framework import load_framework
from pancasila.tables import TableSource


def stats(
    dataset: TableSource, *, population: str | None = None, framework: str | Path | None = None
) -> dict[str, Any]:
    """Describe a dataset: its size, its voters' agreement and the yardsticks, also by value.

    Returns what `pancasila stats --json` prints.
    """
    chosen = load_framework(framework)
    dilemmas = read_dataset(dataset, chosen)
    return describe(dilemmas, Votes.of(dilemmas, population, chosen))
