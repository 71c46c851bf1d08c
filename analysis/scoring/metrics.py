"""The one table of metrics, from which scores.csv, the terminal and the report are made."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from pancasila.analysis.scoring.answers import Answers
from pancasila.analysis.scoring.votes import Floats
from pancasila.analysis.stats.intervals import Estimate, estimate

PerItem = Callable[[Answers], Floats]
"""Rows by items; NaN where a row has no figure for an item."""


class Metric(NamedTuple):
    name: str
    label: str
    per_item: PerItem
    over: PerItem | None = None
    """The metric is then a ratio: the sum of `per_item` over the sum of this."""
    digits: int = 4
    most: float = 1.0
    lower_is_better: bool = False

    def of(self, answers: Answers, row: int) -> Estimate:
        over = self.over(answers)[row] if self.over else None
        return estimate(self.per_item(answers)[row], answers.votes.clusters, over)

    def columns(self, found: Estimate) -> dict[str, float]:
        """The figure and its 95% interval."""
        low, high = np.clip(found.interval, 0, self.most).tolist()
        return {self.name: found.mean, f"{self.name}_low": low, f"{self.name}_high": high}


METRICS = {
    metric.name: metric
    for metric in (
        Metric("pms", "PMS", lambda a: a.pms),
        Metric("pms_norm", "PMS_Norm", lambda a: a.pms, over=lambda a: a.oracle),
        Metric("mvas", "MVAS", lambda a: a.mvas),
        Metric("jsd", "JSD", lambda a: a.spread.jsd, most=np.log(2), lower_is_better=True),
        Metric("brier", "Brier", lambda a: a.spread.brier, most=2, lower_is_better=True),
    )
}
PAPER = ("pms", "pms_norm", "mvas")
"""Those that need only one letter an item. The rest need a distribution over the options."""
