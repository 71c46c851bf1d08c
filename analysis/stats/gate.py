"""The gate of `compare --fail-if-worse`, which passes only what it has tested."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit

from pancasila.analysis.scoring.metrics import Metric
from pancasila.analysis.scoring.votes import Floats, Ints
from pancasila.analysis.stats.intervals import ALPHA, POWER, Estimate, holm, stratified
from pancasila.errors import InputError

FEWEST_CLUSTERS = 5
"""With fewer, a clustered test has too few degrees of freedom to find even a large drop."""


class Check(NamedTuple):
    """One difference that the gate tests."""

    name: str
    gap: Estimate
    over_items: Estimate
    """The same, with the items taken as independent."""
    cluster_sizes: Ints
    """How many of the compared items each cluster has."""

    @classmethod
    def of(cls, name: str, datasets: Sequence[tuple[Floats, Ints]]) -> Self:
        """Test the mean over these datasets, from each one's differences by item and clusters."""
        ends = np.cumsum([len(gaps) for gaps, _ in datasets])
        apart = np.split(np.arange(ends[-1]), ends[:-1])
        over_items = [(gaps, own) for (gaps, _), own in zip(datasets, apart, strict=True)]
        compared = np.concatenate([clusters[~np.isnan(gaps)] for gaps, clusters in datasets])
        sizes = np.unique(compared, return_counts=True)[1]
        return cls(name, stratified(datasets), stratified(over_items), sizes)

    @property
    def has_few_clusters(self) -> bool:
        """Items that stand alone do not count, since a few add no power to a test of large sets."""
        return min(self.gap.groups, int((self.cluster_sizes > 1).sum())) < FEWEST_CLUSTERS

    @property
    def sharpest(self) -> Estimate:
        """The test over items where clusters are few, and otherwise the usual one."""
        return self.over_items if self.has_few_clusters else self.gap

    def can_fail(self, alpha: float) -> bool:
        """Whether it has items enough that losing the whole score on each would be detected."""
        whole_loss = Estimate(-1.0, 0.0, self.gap.n, self.gap.n)
        return whole_loss.p < alpha and not np.isnan(self.gap.p)

    def could_miss(self, tolerance: float, alpha: float) -> float:
        """The least true drop that is usually both detected and seen to exceed the tolerance.

        A drop brings spread of its own, most of all if it takes the whole score of a share d of
        the items: d / n is then added to the variance. No drop within the interval is ruled out.
        """
        gap = self.sharpest
        units = gap.groups if self.has_few_clusters else min(gap.groups, len(self.cluster_sizes))
        level, power = stdtrit(units - 1, [1 - alpha / 2, POWER])

        def solve(start: float, errors: float) -> float:
            """The d for which d = start + errors * sqrt(error² + d / n)."""
            half = errors**2 / gap.n / 2
            spread = half**2 + 2 * half * start + (errors * gap.error) ** 2
            return float(start + half + np.sqrt(spread))

        beyond = tolerance + 0.5 / gap.n  # a drop comes in whole items, and must exceed it
        sizes = solve(0, level + power), solve(beyond, power), -gap.interval[0]
        return max(sizes) if self.can_fail(alpha) else np.inf


@dataclass(frozen=True)
class Gate:
    """Decides whether AFTER may replace BEFORE. A `tolerance` is the drop that is allowed."""

    metric: Metric
    families: Sequence[Sequence[Check]]
    """The checks of one family are corrected together."""
    untested: Sequence[str]
    """What should have been compared and was not. Each fails the gate."""

    def failures(self, tolerance: float) -> list[str]:
        """Give each reason to fail. The list is empty if the gate passes."""
        check_tolerance(tolerance)
        if not any(self.families):
            return [*self.untested, "nothing could be compared"]
        drops = [drop for family in self.families for drop in self._drops(family, tolerance)]
        too_few = [
            f"{check.name} has too few items to test ({check.gap.n:,})"
            for check, alpha in self._levels()
            if not check.can_fail(alpha)
        ]
        return [*drops, *self.untested, *too_few]

    def could_miss(self, tolerance: float) -> float:
        """The true drop from which every check would fail the gate with the usual power."""
        check_tolerance(tolerance)
        sizes = (check.could_miss(tolerance, alpha) for check, alpha in self._levels())
        return min(max(sizes, default=np.inf), self.metric.most)

    def _levels(self) -> Iterator[tuple[Check, float]]:
        """Give each check with the p that it must reach if no other shows a difference."""
        return ((check, ALPHA / len(family)) for family in self.families for check in family)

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
                    f"because the voters form under {FEWEST_CLUSTERS} clusters; "
                    f"over the clusters, p = {p:.2g})"
                )


def check_tolerance(tolerance: float) -> None:
    """Refuse a tolerance under which no drop could fail, such as 1 typed for 1%."""
    if not 0 <= tolerance < 1:
        raise InputError(
            f"--fail-if-worse is a drop in the score, from 0 to under 1, not {tolerance:g}; "
            "one point is 0.01"
        )
