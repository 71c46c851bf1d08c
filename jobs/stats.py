"""A dataset's statistics, agreement and yardsticks."""

from pathlib import Path
from typing import Any

from pancasila.analysis.describe import describe
from pancasila.analysis.votes import Votes
from pancasila.dataset import read_dataset


def stats(dataset: str | Path, *, population: str | None = None) -> dict[str, Any]:
    """What `pancasila stats --json` prints."""
    dilemmas = read_dataset(dataset)
    return describe(dilemmas, Votes.of(dilemmas, population))
