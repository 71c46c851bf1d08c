"""The fitted ceiling: what a model that knew each item's true favourite would score.

A few votes overstate the favourite's share. So take each item's true shares to be drawn from one
Dirichlet, fit it to all the counts, and give the mean largest share under it.
"""

import numpy as np
from scipy.special import digamma, gammainc, gammainccinv, gammaln

from pancasila.analysis.scoring.votes import Floats, Ints, Votes
from pancasila.analysis.stats.intervals import UNDEFINED, Estimate

MODEL_ERROR = 0.013
"""About the most that the fit misses by, on average, against 95 held-out ChaosNLI votes an item."""
_JACKKNIFE_GROUPS = 20


def fitted_ceiling(votes: Votes) -> Estimate:
    """Fit the ceiling, with a jackknife error that leaves out whole clusters."""
    votes = votes[~np.isnan(votes.agreement)]
    if len(votes) < 2:
        return UNDEFINED
    clusters = np.unique(votes.clusters, return_inverse=True)[1]
    group = (clusters if clusters.any() else np.arange(len(votes))) % _JACKKNIFE_GROUPS
    groups = int(group.max()) + 1
    without = [
        ceiling(votes.effective[group != g], votes.options[group != g]) for g in range(groups)
    ]
    error = float(np.sqrt((groups - 1) * np.var(without)))
    return Estimate(ceiling(votes.effective, votes.options), error, groups, len(votes))


def band(fitted: Estimate) -> tuple[float, float]:
    """The 95% interval, widened by the error of assuming one Dirichlet."""
    low, high = fitted.interval
    return float(np.maximum(low - MODEL_ERROR, 0)), float(np.minimum(high + MODEL_ERROR, 1))


def ceiling(counts: Floats, options: Ints) -> float:
    """Items with each number of options get a Dirichlet of their own."""
    sizes, items = np.unique(options, return_counts=True)
    largest = [mean_largest_share(fit_dirichlet(counts[options == n, :n])) for n in sizes]
    return float(np.average(largest, weights=items))


def fit_dirichlet(counts: Floats) -> Floats:
    """The maximum-likelihood Dirichlet-multinomial."""
    from scipy.optimize import minimize  # slow to import, and scores alone need no ceiling

    totals, total_weights = _distinct(counts.sum(axis=1))
    columns = [_distinct(column) for column in counts.T]
    option = np.repeat(np.arange(len(columns)), [len(seen) for seen, _ in columns])
    cells, weights = map(np.concatenate, zip(*columns, strict=True))

    def loss(log_alpha: Floats) -> tuple[float, Floats]:
        alpha = np.exp(log_alpha)
        own, total = alpha[option], alpha.sum()
        fit = weights @ (gammaln(cells + own) - gammaln(own))
        fit -= total_weights @ (gammaln(totals + total) - gammaln(total))
        rise = np.bincount(option, weights * (digamma(cells + own) - digamma(own)))
        fall = total_weights @ (digamma(totals + total) - digamma(total))
        return -fit, (fall - rise) * alpha

    start = np.zeros(counts.shape[1])
    # L-BFGS-B would wake BLAS threads, which stall on a busy machine.
    best = minimize(loss, start, jac=True, method="TNC", bounds=[(-12, 9)] * len(start))
    return np.asarray(np.exp(best.x))


def mean_largest_share(alpha: Floats) -> float:
    """A Dirichlet is Gammas over their sum, and is independent of that sum.

    So this is the mean largest Gamma, the integral of its tail, over the mean of the sum.
    """
    x = np.geomspace(1e-7, gammainccinv(alpha.max(), 1e-12), 400)
    x = np.union1d(x, np.linspace(0, x[-1], 400))
    tail = 1 - gammainc(alpha[:, None], x).prod(axis=0)
    return min(1.0, float(np.trapezoid(tail, x) / alpha.sum()))


def _distinct(values: Floats) -> tuple[Floats, Floats]:
    """The values that occur, and the share of items that have each."""
    seen, times = np.unique(values, return_counts=True)
    return seen, times / len(values)
