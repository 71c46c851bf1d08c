"""The one table of metrics, from which scores.csv, the terminal and the report are made."""

import math
from typing import NamedTuple

from pancasila.analysis.scoring.readings import Figure, Scoring
from pancasila.analysis.stats.intervals import Estimate, estimate


class Metric(NamedTuple):
    """A mean over items of one of a Scoring's figures, from 0 to `most`."""

    name: str
    label: str
    figure: Figure
    over: Figure | None = None
    """The metric is then a ratio: the sum of `figure` over the sum of this."""
    digits: int = 4
    most: float = 1.0
    lower_is_better: bool = False

    def of(self, scoring: Scoring, row: int) -> Estimate:
        over = scoring.per_item(self.over)[row] if self.over else None
        return estimate(scoring.per_item(self.figure)[row], scoring.votes.clusters, over)

    def columns(self, found: Estimate) -> dict[str, float]:
        """The figure and its 95% interval."""
        low, high = found.within(0.0, self.most)
        return {self.name: found.mean, f"{self.name}_low": low, f"{self.name}_high": high}


METRICS = {
    metric.name: metric
    for metric in (
        Metric("pms", "PMS", "pms"),
        Metric("pms_norm", "PMS_Norm", "pms", over="oracle"),
        Metric("mvas", "MVAS", "mvas"),
        Metric("jsd", "JSD", "jsd", most=math.log(2), lower_is_better=True),
        Metric("brier", "Brier", "brier", most=2.0, lower_is_better=True),
    )
}
PMS = METRICS["pms"]
PAPER = ("pms", "pms_norm", "mvas")
"""Those that need only one letter an item. The rest need a distribution over the options."""
RANKING = ("pms", "mvas")
"""Those by which a run may rank, test and gate."""
