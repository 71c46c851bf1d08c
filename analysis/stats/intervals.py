"""Means over items, with 95% intervals and tests that allow for shared voters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import stdtr, stdtrit

from pancasila.analysis.scoring.votes import Floats, Ints, Mask, Votes

ALPHA = 0.05
POWER = 0.8
_TINY = 1e-12


class Estimate(NamedTuple):
    """A mean over `n` items, with its standard error."""

    mean: float
    error: float
    groups: int
    """The independent units behind it: clusters, or else items."""
    n: int
    exact: bool = False
    """Whether a lack of spread is by design, as for chance, and so needs no allowance."""

    @property
    def margin(self) -> float:
        """Half the width of the 95% interval."""
        return float(stdtrit(self.groups - 1, 1 - ALPHA / 2)) * self.error

    @property
    def interval(self) -> tuple[float, float]:
        """The plain t interval. `within` is the one to show."""
        margin = self.margin
        return self.mean - margin, self.mean + margin

    def within(self, least: float, most: float) -> tuple[float, float]:
        """The interval of a figure that lies in this range.

        Items that all agree show no spread, but do not prove that there is none. The interval
        then allows for as many items at either end of the range as `n` could have missed.
        """
        low, high = self.interval
        if self.error < _TINY and not self.exact:
            unseen = 1 - (ALPHA / 2) ** (1 / self.n)
            low, high = (self.mean + unseen * (end - self.mean) for end in (least, most))
        # max and min keep their first argument if it is NaN.
        return max(low, min(least, self.mean)), min(high, max(most, self.mean))

    @property
    def share_interval(self) -> tuple[float, float]:
        """The interval of a figure that lies between 0 and 1."""
        return self.within(0.0, 1.0)

    def detectable(self, alpha: float = ALPHA) -> float:
        """The smallest true mean that a test at this level would find with the usual power."""
        if self.error < _TINY:  # no spread to judge it by
            return np.nan
        return float(stdtrit(self.groups - 1, [1 - alpha / 2, POWER]).sum()) * self.error

    @property
    def p(self) -> float:
        """The two-sided p-value against a mean of zero."""
        if self.error < _TINY:  # all units agree, where t is undefined: use the sign test
            return 1.0 if abs(self.mean) < _TINY else 0.5 ** (self.groups - 1)
        return float(2 * stdtr(self.groups - 1, -abs(self.mean) / self.error))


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


def stratified(strata: Sequence[tuple[Floats, Ints]]) -> Estimate:
    """The plain mean of several datasets' means, from each one's values and clusters.

    Their errors add. A cluster's number means the same in all, so voters whom two datasets share
    count once. The degrees of freedom are Satterthwaite's.
    """
    parts = [estimate(values, clusters) for values, clusters in strata]
    if not all(part.n for part in parts):
        return UNDEFINED
    mean, n = float(np.mean([part.mean for part in parts])), sum(part.n for part in parts)
    if any(part.groups < 2 for part in parts):
        return Estimate(mean, np.nan, 1, n)
    shared, apart = np.zeros(max(clusters.max() for _, clusters in strata) + 1), 0.0
    for part, (values, clusters) in zip(parts, strata, strict=True):
        seen = ~np.isnan(values)
        if part.groups == np.count_nonzero(np.bincount(clusters[seen])):
            influence = (values[seen] - part.mean) / part.n
            correction = np.sqrt(part.groups / (part.groups - 1))
            shared += correction * np.bincount(clusters[seen], influence, len(shared))
        else:  # its items stood in for its clusters
            apart += part.error**2
    error = float(np.sqrt(shared @ shared + apart)) / len(parts)
    if error < _TINY:
        return Estimate(mean, error, sum(part.groups for part in parts), n)
    freedom = sum(part.error**2 for part in parts) ** 2
    freedom /= sum(part.error**4 / (part.groups - 1) for part in parts)
    used = np.concatenate([clusters[~np.isnan(values)] for values, clusters in strata])
    units = n if apart else len(np.unique(used))
    return Estimate(mean, error, max(2, min(int(freedom + 1e-9) + 1, units)), n)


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
    """Correct p-values for the number of tests. One that was not made (NaN) does not count."""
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
