"""What an even spread and other people score on JSD and Brier, item by item.

JSD is a sum over options, so its mean over random samples is exact from each option's count.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import betaln, gammaln, xlog1py, xlogy

from pancasila.analysis.scoring.distributions import jsd, jsd_terms
from pancasila.analysis.scoring.votes import Floats, Votes
from pancasila.analysis.stats.ceiling import fit_dirichlet


class Spreads(NamedTuple):
    name: str
    meaning: str
    jsd: Floats
    brier: Floats


def spread_yardsticks(votes: Votes, samples: int) -> dict[str, Spreads]:
    """For a model that is sampled this often; 1 means that its distribution is known exactly."""
    shares, sampled = votes.shares, samples > 1
    even = (np.arange(shares.shape[1]) < votes.options[:, None]) / votes.options[:, None]
    floor = 1 - (shares**2).sum(axis=1)
    found = {
        "even": Spreads(
            "Even spread",
            "Gives every option the same probability.",
            sampled_jsd(even, shares, samples) if sampled else jsd(even, shares),
            1 - votes.chance,
        )
    }
    if sampled:
        counted = ~np.isnan(votes.agreement)
        exact = sampled_jsd(shares, shares, samples)
        found["people"] = Spreads(
            f"{samples:,} more people",
            "As many new voters as samples. Where there are counts, JSD is an estimate from the "
            "fitted ceiling's model; shares are taken as exact.",
            np.where(counted, _new_voters_jsd(votes, samples), exact),
            np.where(counted, 1 - votes.agreement, floor),
        )
    found["oracle"] = Spreads(
        "Oracle (saw the votes)",
        "Its probabilities are the very shares that it is scored on.",
        exact if sampled else 0 * floor,
        floor,
    )
    return found


def sampled_jsd(source: Floats, shares: Floats, samples: int) -> Floats:
    """The mean divergence from `shares` of so many draws from `source`."""
    times, p = np.arange(samples + 1), np.clip(source, 0, 1)[..., None]
    return _mean_jsd(xlogy(times, p) + xlog1py(samples - times, -p), shares)


def _new_voters_jsd(votes: Votes, samples: int) -> Floats:
    """Given an item's votes, an option's count among new voters is beta-binomial."""
    times, found = np.arange(samples + 1), np.full(len(votes), np.nan)
    counted = ~np.isnan(votes.agreement)
    for options in np.unique(votes.options[counted]):
        items = counted & (votes.options == options)
        counts = votes.effective[items, :options]
        a = (counts + fit_dirichlet(counts))[..., None]
        b = a.sum(axis=1, keepdims=True) - a
        one_order = betaln(a + times, b + samples - times) - betaln(a, b)
        found[items] = _mean_jsd(one_order, votes.shares[items, :options])
    return found


def _mean_jsd(one_order: Floats, shares: Floats) -> Floats:
    """`one_order` is items by options by counts: the log-probability of one sequence of draws."""
    samples = one_order.shape[-1] - 1
    times = np.arange(samples + 1)
    orders = gammaln(samples + 1) - gammaln(times + 1) - gammaln(samples - times + 1)
    terms = jsd_terms(times / samples, shares[..., None])
    return np.asarray((np.exp(orders + one_order) * terms).sum(axis=(1, 2)))
