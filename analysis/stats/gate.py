"""The gate of `compare --fail-if-worse`, which passes only what it has tested."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from pancasila.analysis.scoring.metrics import Metric
from pancasila.analysis.stats.intervals import ALPHA, POWER, Estimate, holm

FEWEST_CLUSTERS = 5
"""With fewer, a clustered test has too few degrees of freedom to find even a large drop."""


class Check(NamedTuple):
    """One difference that the gate tests."""

    name: str
    gap: Estimate
    over_items: Estimate
    """The same, with the items taken as independent."""

    @property
    def has_few_clusters(self) -> bool:
        return self.gap.groups < min(FEWEST_CLUSTERS, self.gap.n)

    @property
    def sharpest(self) -> Estimate:
        """The test over items where clusters are few, and otherwise the usual one."""
        return self.over_items if self.has_few_clusters else self.gap


@dataclass(frozen=True)
class Gate:
    metric: Metric
    families: Sequence[Sequence[Check]]
    """The checks of one family are corrected together."""
    untested: Sequence[str]
    """What should have been compared and was not. Each fails the gate."""

    def failures(self, tolerance: float) -> list[str]:
        found = [drop for family in self.families for drop in self._drops(family, tolerance)]
        checks = [check for family in self.families for check in family]
        if all(np.isnan(check.gap.p) for check in checks):
            return [*self.untested, "nothing could be compared"]
        too_few = (f"{c.name} has too few items to test" for c in checks if np.isnan(c.gap.p))
        return [*found, *self.untested, *too_few]

    def could_miss(self, tolerance: float) -> float:
        """The true drop from which every check would fail the gate with the usual power."""
        sizes = [
            _findable(check.sharpest, tolerance, ALPHA / len(family))
            for family in self.families
            for check in family
        ]
        return min(max(sizes, default=np.inf), self.metric.most)

    def _drops(self, family: Sequence[Check], tolerance: float) -> Iterator[str]:
        usual = holm([check.gap.p for check in family])
        sharpest = holm([check.sharpest.p for check in family])
        for check, p, p_over_items in zip(family, usual, sharpest, strict=True):
            if not check.gap.mean < -tolerance - 1e-12:
                continue
            drop = f"{self.metric.label} drops by {-check.gap.mean:.4f} under {check.name}"
            if p < ALPHA:
                yield f"{drop} (p = {p:.2g})"
            elif check.has_few_clusters and p_over_items < ALPHA:
                yield (
                    f"{drop} (p = {p_over_items:.2g} by the test over items, which counts too "
                    f"because its voters form only {check.gap.groups} clusters, under "
                    f"{FEWEST_CLUSTERS}; over those clusters, p = {p:.2g})"
                )


def _findable(gap: Estimate, tolerance: float, alpha: float) -> float:
    """The least true drop that is usually both detected and seen to exceed the tolerance.

    Rows that barely differ show too little spread to judge by. But a drop that takes all the score
    of a share d of the items has an error near √(d / n), which sets a floor.
    """
    floor = float(ndtri([1 - alpha / 2, POWER]).sum()) ** 2 / gap.n
    beyond = tolerance + float(ndtri(POWER)) * np.nan_to_num(gap.error)
    return float(np.nanmax([floor, beyond, gap.detectable(alpha)]))
