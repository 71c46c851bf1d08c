"""How far voters agree. `counts` is items by options; an undefined figure is None.

Items may have unequal numbers of votes. Those with fewer than two say nothing of agreement.
"""

import numpy as np
from numpy.typing import ArrayLike, NDArray

_ONE = 1 + 1e-9  # weighted voters count as a fraction fewer than they are


def item_agreement(counts: ArrayLike) -> NDArray[np.float64]:
    """Each item's share of pairs of voters who chose alike; NaN where it has no pair."""
    c = np.asarray(counts, dtype=float)
    n = c.sum(axis=1)
    pairs = np.where(n > _ONE, n * (n - 1), np.nan)
    return np.asarray((c * (c - 1)).sum(axis=1) / pairs)


def pairwise_agreement(counts: ArrayLike) -> float | None:
    c = _with_pairs(counts)
    return float(item_agreement(c).mean()) if len(c) else None


def fleiss_kappa(counts: ArrayLike) -> float | None:
    """Every item weighs the same, however many votes it has."""
    c = _with_pairs(counts)
    if not _varied(c):
        return None
    shares = (c / c.sum(axis=1, keepdims=True)).mean(axis=0)
    expected = (shares**2).sum()
    return float((item_agreement(c).mean() - expected) / (1 - expected))


def krippendorff_alpha(counts: ArrayLike) -> float | None:
    """For nominal data. Every vote weighs the same."""
    c = _with_pairs(counts)
    if not _varied(c):
        return None
    observed = np.average(item_agreement(c), weights=c.sum(axis=1))
    expected = item_agreement(c.sum(axis=0, keepdims=True))[0]
    return float((observed - expected) / (1 - expected))


def _with_pairs(counts: ArrayLike) -> NDArray[np.float64]:
    c = np.atleast_2d(np.asarray(counts, dtype=float))
    return np.asarray(c[c.sum(axis=1) > _ONE])


def _varied(counts: NDArray[np.float64]) -> bool:
    """If everyone always chose one letter, chance alone explains all agreement."""
    return bool(np.count_nonzero(counts.sum(axis=0)) > 1)
