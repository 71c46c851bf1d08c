"""Two checks on a resemblance: whether another group ties, and whether a letter explains it."""

import numpy as np

from pancasila.analysis.scoring.votes import Floats, Ints, Mask, divide
from pancasila.analysis.stats.intervals import ALPHA, estimate
from pancasila.analysis.stats.populations import NEGLIGIBLE, Groups

LETTER_BIAS = "letter bias"
"""The verdict on a resemblance that comes from favouring a letter."""


def is_ahead(groups: Groups, first: int, second: int, lean: Floats) -> bool:
    """Whether one row of answers resembles the first group detectably more than the second.

    The two resemblances are means over different items, which may overlap. So each item counts by
    its influence on their difference.
    """
    influence, used, gap = np.zeros(len(lean)), np.zeros(len(lean), dtype=bool), 0.0
    for group, sign in ((first, 1), (second, -1)):
        values = np.full(len(lean), np.nan)
        values[groups.shared[group]] = groups.resemblance_by_item(group, lean[None])[0]
        seen = ~np.isnan(values)
        influence[seen] += sign * (values[seen] - values[seen].mean()) / seen.sum()
        gap, used = gap + sign * values[seen].mean(), used | seen
    found = estimate(gap + used.sum() * influence[used], groups.votes.clusters[used])
    return bool(gap >= NEGLIGIBLE and found.p < ALPHA)


def letter_habit(lean: Floats, options: Ints) -> Floats:
    """The part of each row's lean that is the same on all items with as many options.

    `lean` is rows by items by options. For a model that always answers A, this is all of it.
    """
    habit = np.empty_like(lean)
    for count in np.unique(options):
        own = lean[:, options == count]
        means = divide(np.nansum(own, axis=1), (~np.isnan(own)).sum(axis=1))
        habit[:, options == count] = means[:, None]
    return habit


def is_from_letters(groups: Groups, group: int, lean: Floats, habit: Floats) -> Mask:
    """For each row, whether its habit gives most of its resemblance, and the rest is noise."""
    whole, rest = (groups.resemblance(group, each) for each in (lean, lean - habit))
    return np.array(
        [
            left.mean < found.mean / 2 and not (left.p < ALPHA and left.mean >= NEGLIGIBLE)
            for found, left in zip(whole, rest, strict=True)
        ]
    )
