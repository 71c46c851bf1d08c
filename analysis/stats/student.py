"""Student's t, without importing scipy for the scores alone: that takes longer than they do."""

import math
from functools import cache

import numpy as np


@cache
def quantile(freedom: int, probability: float) -> float:
    """For a probability of a half or more. NaN without a degree of freedom.

    In the angle atan(t / √freedom), the central mass is a finite series and is concave, so
    Newton's method climbs to it from zero.
    """
    if freedom < 1:
        return math.nan
    powers = np.arange(freedom % 2, freedom - 1, 2)
    factors = np.cumprod(np.where(powers > 1, (powers - 1) / np.maximum(powers, 1), 1))
    peak = 2 * math.exp(math.lgamma((freedom + 1) / 2) - math.lgamma(freedom / 2)) / math.pi**0.5
    angle = 0.0
    for _ in range(20):
        mass = math.sin(angle) * float((factors * math.cos(angle) ** powers).sum())
        if freedom % 2:
            mass = (angle + mass) * 2 / math.pi
        angle += (2 * probability - 1 - mass) / (peak * math.cos(angle) ** (freedom - 1))
    return math.sqrt(freedom) * math.tan(angle)


def two_sided_p(freedom: int, t: float) -> float:
    from scipy.special import stdtr

    return float(2 * stdtr(freedom, -abs(t)))
