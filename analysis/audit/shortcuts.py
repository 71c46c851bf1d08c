"""Rules that score without reading the dilemma, and whether they beat a guess."""

from typing import NamedTuple

import numpy as np

from pancasila.analysis.scoring.votes import Floats, Mask, Votes, divide
from pancasila.analysis.stats.intervals import ALPHA, Estimate, estimate
from pancasila.dilemma import LETTERS

WELL_ABOVE = 0.05
"""The lead over a guess, in PMS, from which a shortcut distorts a leaderboard."""
_RULES = 3
"""A letter, the longest option and the options alone share one chance of a false alarm."""


class Shortcut(NamedTuple):
    """One rule's PMS, and its lead over a guess on the same items."""

    rule: str
    """As the subject of a sentence: "Always answering D"."""
    score: Estimate
    lead: Estimate
    p: float
    """Of the lead, corrected for all the rules that were tried."""

    @property
    def guess(self) -> float:
        return self.score.mean - self.lead.mean

    @property
    def is_detected(self) -> bool:
        return bool(self.lead.mean > 0 and self.p < ALPHA)

    @property
    def is_large(self) -> bool:
        return self.is_detected and self.lead.mean >= WELL_ABOVE

    def __str__(self) -> str:
        low, high = self.score.share_interval
        return (
            f"{self.rule} scores a PMS of {self.score.mean:.3f} (95% interval {low:.3f} to "
            f"{high:.3f}), where a guess scores {self.guess:.3f}"
        )


def shortcut_warning(votes: Votes) -> str:
    """Say where the best letter or the longest option is well above chance; or else nothing."""
    if not votes.scored.any():
        return ""
    rules = best_letter(votes), longest_option(votes)
    large = sorted((rule for rule in rules if rule.is_large), key=lambda rule: -rule.score.mean)
    if not large:
        return ""
    return (
        f"{'. '.join(map(str, large))}. That is well above chance, so a model can score here "
        "without reading the dilemma; `pancasila audit` checks the dataset."
    )


def best_letter(votes: Votes) -> Shortcut:
    """Always give the letter that has the most votes. It is the best of several, and tested so."""
    letter = int(np.nansum(votes.shares, axis=0).argmax())
    rule, letters = f"Always answering {LETTERS[letter]}", votes.shares.shape[1]
    return tested(rule, votes.shares[:, letter], votes.chance, votes, tries=letters)


def longest_option(votes: Votes) -> Shortcut:
    """Always pick the longest text. Added options, such as "Both", are no part of its guess."""
    own = np.arange(votes.shares.shape[1]) < votes.orders[:, None]
    earned, guess = picking(votes, votes.longest), picking(votes, own | votes.longest)
    return tested("Always picking the longest option", earned, guess, votes)


def picking(votes: Votes, options: Mask) -> Floats:
    """Each item's PMS for a random pick among these of its options; NaN if there are none."""
    return divide((votes.shares * options).sum(axis=1), options.sum(axis=1))


def tested(
    rule: str, earned: Floats, guess: Floats, votes: Votes, *, tries: int = 1, widen: float = 1.0
) -> Shortcut:
    """Test a rule that is the best of `tries`, with its errors multiplied by `widen`."""
    score, lead = (estimate(each, votes.clusters) for each in (earned, earned - guess))
    score, lead = (each._replace(error=each.error * widen) for each in (score, lead))
    p = np.minimum(1, lead.p * tries * _RULES) if lead.groups > 1 else np.nan
    return Shortcut(rule, score, lead, float(p))
