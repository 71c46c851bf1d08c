"""Estimates as columns of a table, families of tests with their verdicts, and ranks from those."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pancasila.analysis.stats.intervals import ALPHA, Estimate, holm

NO_DIFFERENCE = "no detectable difference"


def share(name: str, found: Estimate) -> dict[str, float]:
    """The columns of a figure between 0 and 1."""
    low, high = found.share_interval
    return {name: found.mean, f"{name}_low": low, f"{name}_high": high}


def difference(found: Estimate, name: str = "difference", most: float = 1.0) -> dict[str, float]:
    """The columns of a tested difference between two figures that lie from 0 to `most`."""
    low, high = found.within(-most, most)
    return {name: found.mean, f"{name}_low": low, f"{name}_high": high, "p": found.p}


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


def detectable(frame: pd.DataFrame) -> pd.Series:
    """For each line that `tested` gave, whether it found a difference."""
    return frame["verdict"].isin(["higher", "lower"])


def rank_ranges(models: pd.Series, pairs: pd.DataFrame) -> pd.Series:
    """Give each model every place that the tested pairs cannot rule out, as "1 to 3".

    A model is behind only those detectably better, and ahead of only those detectably worse.
    """
    if len(models) < 2:
        return pd.Series("1", models.index, dtype=str)
    apart = pairs[pairs["model"].isin(models) & pairs["against"].isin(models) & detectable(pairs)]
    is_ahead = apart["verdict"] == "higher"
    wins = apart["model"].where(is_ahead, apart["against"]).value_counts()
    losses = apart["against"].where(is_ahead, apart["model"]).value_counts()
    ends = ((1 + losses.get(model, 0), len(models) - wins.get(model, 0)) for model in models)
    return pd.Series([" to ".join(map(str, dict.fromkeys(each))) for each in ends], models.index)
