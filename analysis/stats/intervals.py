"""Means over items, with 95% intervals and tests that allow for shared voters."""

from typing import NamedTuple

import numpy as np

from pancasila.analysis.scoring.votes import Floats, Ints, Mask, Votes
from pancasila.analysis.stats.student import quantile, two_sided_p

ALPHA = 0.05
POWER = 0.8
_TINY = 1e-12


class Estimate(NamedTuple):
    mean: float
    error: float
    groups: int
    """The independent units behind it: clusters, or else items."""
    n: int

    @property
    def margin(self) -> float:
        return quantile(self.groups - 1, 1 - ALPHA / 2) * self.error

    @property
    def interval(self) -> tuple[float, float]:
        margin = self.margin
        return self.mean - margin, self.mean + margin

    @property
    def share_interval(self) -> tuple[float, float]:
        """For a figure that lies between 0 and 1."""
        low, high = np.clip(self.interval, 0, 1)
        return float(low), float(high)

    @property
    def detectable(self) -> float:
        """The smallest true mean that the test would find with the usual power."""
        if self.error < _TINY:  # no spread to judge it by
            return np.nan
        return self.margin + quantile(self.groups - 1, POWER) * self.error

    @property
    def p(self) -> float:
        """Two-sided, against a mean of zero."""
        if self.error < _TINY:  # all units agree, where t is undefined: use the sign test
            return 1.0 if abs(self.mean) < _TINY else 0.5 ** (self.groups - 1)
        return two_sided_p(self.groups - 1, self.mean / self.error)


UNDEFINED = Estimate(np.nan, np.nan, 0, 0)


def estimate(values: Floats, clusters: Ints, over: Floats | None = None) -> Estimate:
    """The mean of the values that are not NaN, or else their sum over the sum of `over`."""
    seen = ~np.isnan(values)
    values = values[seen]
    weights = np.ones(len(values)) if over is None else over[seen]
    if not (total := weights.sum()):
        return UNDEFINED
    mean = values.sum() / total
    error, groups = _robust_error((values - mean * weights) / total, clusters[seen])
    return Estimate(float(mean), error, groups, len(values))


def contrast(values: Floats, inside: Mask, clusters: Ints) -> Estimate:
    """The mean of the items inside, less the mean of the rest."""
    seen = ~np.isnan(values)
    values, inside, clusters = values[seen], inside[seen], clusters[seen]
    n, n_inside = len(values), int(inside.sum())
    if min(n_inside, n - n_inside) < 2:
        return UNDEFINED
    if min(len(np.unique(clusters[side])) for side in (inside, ~inside)) < 2:
        clusters = np.arange(n)  # a side within one cluster would seem to have no error
    within, outside = values[inside].mean(), values[~inside].mean()
    influence = np.where(inside, (values - within) / n_inside, (outside - values) / (n - n_inside))
    error, groups = _robust_error(influence, clusters)
    return Estimate(float(within - outside), error * np.sqrt((n - 1) / (n - 2)), groups, n_inside)


def holm(p_values: Floats | list[float]) -> Floats:
    """Corrected for the number of tests. A test that could not be made (NaN) does not count."""
    p = np.asarray(p_values, dtype=float)
    tests = np.count_nonzero(~np.isnan(p))
    order = np.argsort(p)[:tests]
    corrected = np.full(len(p), np.nan)
    corrected[order] = np.minimum(1, np.maximum.accumulate(p[order] * np.arange(tests, 0, -1)))
    return corrected


def method(items: Votes | Ints) -> str:
    """How the intervals of a dataset, or of items in these clusters, are made, in words."""
    clusters = items.clusters[items.scored] if isinstance(items, Votes) else items
    groups = len(np.unique(clusters))
    if groups == len(clusters):
        return "Intervals treat items as independent: the dataset names no shared sets or voters."
    if groups == 1:
        return "Intervals treat items as independent, because all share one set of voters."
    return (
        f"Intervals are cluster-robust over {groups:,} sets of items that share voters, "
        f"with t on {groups - 1:,} degree{'s' * (groups > 2)} of freedom."
    )


def _robust_error(influence: Floats, clusters: Ints) -> tuple[float, int]:
    """The sandwich error, and its number of clusters.

    Items stand in where the clusters show no spread, as a single one never can.
    """
    sums = np.bincount(clusters, influence).astype(float)[np.bincount(clusters) > 0]
    if len(sums) < 2 or np.abs(sums).max() < _TINY:
        sums = influence
    groups = len(sums)
    return float(np.sqrt((sums**2).sum() * groups / (groups - 1))) if groups > 1 else np.nan, groups
