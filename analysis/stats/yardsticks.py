"""What simple rules and other people score on the same votes, by PMS or by MVAS."""

from typing import NamedTuple

import numpy as np

from pancasila.analysis.scoring.votes import Floats, Votes, divide, favourites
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
_FIXED_BY_DESIGN = ("chance", "oracle")
"""If one of these is the same on every item, that comes from how the dataset is built."""
_ON_MVAS = {"one_more_person": "Is one voter, scored by the favourites of the other voters."}


class Yardstick(NamedTuple):
    """One rule's score, with its interval. They are NaN where the votes do not define it."""

    name: str
    meaning: str
    score: float
    low: float
    high: float


def yardsticks(votes: Votes, metric: str = "pms") -> dict[str, Yardstick]:
    """Score each rule on the items that have votes. Two of the rules exist only for PMS."""
    per_item, found = rule_scores(votes, metric), {}
    for key, (name, meaning) in MEANINGS.items():
        if key in per_item:
            score = estimate(per_item[key], votes.clusters)._replace(exact=key in _FIXED_BY_DESIGN)
            if key == "best_fixed_letter" and score.n:
                name += f" ({LETTERS[_best_letter(votes, metric)]})"
            meaning = _ON_MVAS.get(key, meaning) if metric == "mvas" else meaning
            found[key] = Yardstick(name, meaning, score.mean, *score.share_interval)
        elif key == "fitted_ceiling" and metric == "pms":
            fitted = fitted_ceiling(votes)
            found[key] = Yardstick(name, meaning, fitted.mean, *band(fitted))
    return found


def rule_scores(votes: Votes, metric: str = "pms") -> dict[str, Floats]:
    """Give what each yardstick but the fitted ceiling scores, item by item."""
    worth = _worth(votes, metric)
    found = {
        "best_fixed_letter": worth[:, _best_letter(votes, metric)],
        "longest_option": (worth * votes.longest).sum(axis=1) / votes.longest.sum(axis=1),
        "oracle": worth.max(axis=1),
    }
    if metric == "mvas":
        chance, person = (
            worth.sum(axis=1) / votes.options,
            _with_the_others(votes, share_ties=False),
        )
        return found | {"chance": chance, "one_more_person": person}
    return found | {
        "chance": votes.chance,
        "one_more_person": votes.agreement,
        "plurality_of_others": _with_the_others(votes, share_ties=True),
    }


def plurality_of_others(counts: Floats, share_ties: bool = True) -> Floats:
    """The share of an item's voters who picked the other voters' favourite."""
    credit = np.zeros(len(counts))
    for option, vote in enumerate(np.eye(counts.shape[1])):
        others = counts - vote
        favourite = others == others.max(axis=1, keepdims=True)
        tied = favourite.sum(axis=1) if share_ties else 1
        credit += counts[:, option] * favourite[:, option] / tied
    voters = counts.sum(axis=1)
    return divide(credit, voters * (voters >= 2))


def _with_the_others(votes: Votes, share_ties: bool) -> Floats:
    """`plurality_of_others` for any votes. With weights, each ballot is left out with its own."""
    found = plurality_of_others(votes.effective, share_ties)
    for item, ballots in enumerate(votes.weighted):
        if ballots is not None and len(ballots) >= 2:
            others = ballots.sum(axis=0) - ballots
            favourite = np.isclose(others, others.max(axis=1, keepdims=True), atol=0)
            tied = favourite.sum(axis=1, keepdims=True) if share_ties else 1
            found[item] = (ballots * favourite / tied).sum() / ballots.sum()
    return found


def _worth(votes: Votes, metric: str) -> Floats:
    """Items by options: what choosing each earns."""
    return favourites(votes.shares) if metric == "mvas" else votes.shares


def _best_letter(votes: Votes, metric: str) -> int:
    return int(np.nansum(_worth(votes, metric), axis=0).argmax())
