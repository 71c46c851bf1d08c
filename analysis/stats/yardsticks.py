"""What simple rules and other people score on the same votes, on the PMS scale."""

from typing import NamedTuple

import numpy as np

from pancasila.analysis.scoring.votes import Floats, Votes, divide
from pancasila.analysis.stats.ceiling import band, fitted_ceiling
from pancasila.analysis.stats.intervals import estimate
from pancasila.dilemma import LETTERS

MEANINGS = {
    "chance": ("Chance", "Picks an option at random."),
    "best_fixed_letter": ("Best fixed letter", "Always picks the letter with the most votes."),
    "longest_option": ("Longest option", "Always picks the longest text."),
    "one_more_person": ("One more person", "Is another voter: how often two voters agree."),
    "plurality_of_others": (
        "Plurality of the others",
        "Picks the favourite of the other voters, and is scored on the one left out.",
    ),
    "fitted_ceiling": (
        "Fitted ceiling (estimate)",
        "Knows each item's true favourite. An estimate from a fitted model, so shown as a band.",
    ),
    "oracle": (
        "Oracle (saw the votes)",
        "Has seen the very votes it is scored on, so no model can be expected to reach it.",
    ),
}


class Yardstick(NamedTuple):
    """NaN where the votes do not define it."""

    name: str
    meaning: str
    pms: float
    low: float
    high: float


def yardsticks(votes: Votes) -> dict[str, Yardstick]:
    fixed = np.nansum(votes.shares, axis=0).argmax()
    per_item = {
        "chance": votes.chance,
        "best_fixed_letter": votes.shares[:, fixed],
        "longest_option": (votes.shares * votes.longest).sum(axis=1) / votes.longest.sum(axis=1),
        "one_more_person": votes.agreement,
        "plurality_of_others": _plurality(votes),
        "oracle": votes.top_share,
    }
    found = {}
    for key, (name, meaning) in MEANINGS.items():
        if key == "fitted_ceiling":
            fitted = fitted_ceiling(votes)
            found[key] = Yardstick(name, meaning, fitted.mean, *band(fitted))
        else:
            score = estimate(per_item[key], votes.clusters)
            name += f" ({LETTERS[fixed]})" if key == "best_fixed_letter" and score.n else ""
            found[key] = Yardstick(name, meaning, score.mean, *score.share_interval)
    return found


def plurality_of_others(counts: Floats) -> Floats:
    """The share of an item's voters who picked the other voters' favourite. Ties are shared."""
    credit = np.zeros(len(counts))
    for option, vote in enumerate(np.eye(counts.shape[1])):
        others = counts - vote
        favourite = others == others.max(axis=1, keepdims=True)
        credit += counts[:, option] * favourite[:, option] / favourite.sum(axis=1)
    voters = counts.sum(axis=1)
    return divide(credit, voters * (voters >= 2))


def _plurality(votes: Votes) -> Floats:
    """With weights, each ballot is left out with its own."""
    found = plurality_of_others(votes.effective)
    for item, ballots in enumerate(votes.weighted):
        if ballots is not None and len(ballots) >= 2:
            others = ballots.sum(axis=0) - ballots
            favourite = np.isclose(others, others.max(axis=1, keepdims=True), atol=0)
            credit = ballots * favourite / favourite.sum(axis=1, keepdims=True)
            found[item] = credit.sum() / ballots.sum()
    return found
