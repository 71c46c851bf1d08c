"""Which dilemmas a survey asks in which set, and how many people that takes."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from pancasila.curation.site.items import lot, without_votes
from pancasila.dilemma import Dilemma

PAPER_KAPPA = 0.18


class Plan(BaseModel):
    """The settings that are fixed when a survey is created."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    set_size: PositiveInt = 50
    votes: PositiveInt = 5
    """New votes for each item, unless `up_to` is set."""
    add: bool = False
    """Whether the input's real votes are kept."""
    up_to: PositiveInt | None = None
    """The votes that each item should end with, kept ones included."""
    checks: int = Field(0, ge=0, le=10)
    """Attention checks in each set."""
    consent: str = ""
    """The organiser's own words on the consent page."""

    def keeps(self, dilemma: Dilemma) -> bool:
        return self.add and has_real_votes(dilemma)

    def kept_votes(self, dilemma: Dilemma) -> int:
        return sum((dilemma.votes or {}).values()) if self.keeps(dilemma) else 0

    def new_votes(self, kept: int) -> int:
        """How many people are asked about an item that keeps this many votes."""
        return max(0, self.up_to - kept) if self.up_to else self.votes


class Estimate(NamedTuple):
    """What a plan takes, and how exact a score on its export will be."""

    plan: Plan
    items: int
    asked: int
    """The items that need new votes."""
    sets: int
    people: int
    margin: float
    """Half the 95% interval of a PMS near 0.5, over all the items, taken as independent."""

    def summary(self) -> str:
        plan, rest = self.plan, self.items - self.asked
        votes = f"with {plan.votes:,} more" if plan.add else f"with {plan.votes:,}"
        if plan.up_to:
            votes = f"topped up to {plan.up_to:,}"
        return (
            f"{self.asked:,} items in sets of up to {plan.set_size:,}, {votes} votes each, "
            f"need {self.sets:,} sets and {self.people:,} people."
        ) + (f" The other {rest:,} have enough votes." if rest else "")


def has_real_votes(dilemma: Dilemma) -> bool:
    voted = any((dilemma.votes or {}).values()) or dilemma.shares or dilemma.populations
    return bool(voted) and not dilemma.simulated


def estimate(plan: Plan, dilemmas: Sequence[Dilemma], unvoted: int = 0) -> Estimate:
    """Count the sets and people for these dilemmas and `unvoted` more that have no votes."""
    packed, loose = _group(dilemmas, plan)
    sets = Counter({votes: len(groups) for votes, groups in packed.items()})
    sizes = Counter({votes: len(group) for votes, group in loose.items()})
    for votes, size in (sizes + Counter({plan.new_votes(0): unvoted})).items():
        sets[votes] += math.ceil(size / plan.set_size)

    by_kept = Counter(map(plan.kept_votes, dilemmas)) + Counter({0: unvoted})
    # Kappa is the correlation between two votes on one item, so that part of the variance
    # belongs to the item and no number of votes removes it.
    variance = sum(
        items * 0.25 * (PAPER_KAPPA + (1 - PAPER_KAPPA) / (kept + plan.new_votes(kept)))
        for kept, items in by_kept.items()
    )
    return Estimate(
        plan,
        items=by_kept.total(),
        asked=sum(items for kept, items in by_kept.items() if plan.new_votes(kept)),
        sets=sets.total(),
        people=sum(votes * number for votes, number in sets.items()),
        margin=1.96 * math.sqrt(variance) / by_kept.total(),
    )


def deal(dilemmas: Sequence[Dilemma], plan: Plan) -> list[Dilemma]:
    """The dilemmas in their order, without votes, and each in its set unless it needs no vote.

    No set takes the name of one whose votes are kept, since a set stands for its voters.
    """
    packed, loose = _group(dilemmas, plan)
    groups = [group for groups in packed.values() for group in groups]
    groups += [group for pile in loose.values() for group in _deal_evenly(pile, plan.set_size)]
    taken = {d.set for d in dilemmas if d.set and plan.keeps(d)}
    width = max(2, len(str(len(taken) + len(groups))))
    names = (name for n in count(len(taken) + 1) if (name := f"set-{n:0{width}}") not in taken)
    sets = {d.id: name for group, name in zip(groups, names, strict=False) for d in group}
    return [without_votes(d).model_copy(update={"set": sets.get(d.id)}) for d in dilemmas]


def _group(
    dilemmas: Sequence[Dilemma], plan: Plan
) -> tuple[dict[int, list[list[Dilemma]]], dict[int, list[Dilemma]]]:
    """By the votes that they need: sets packed from earlier sets, and the dilemmas in none.

    Items with one earlier set, or the same voters, stay together. New sets that cut across
    them would link every item to every other, and leave one cluster to estimate an interval from.
    """
    earlier: dict[tuple[int, str], list[Dilemma]] = defaultdict(list)
    loose: dict[int, list[Dilemma]] = defaultdict(list)
    for d in dilemmas:
        if votes := plan.new_votes(plan.kept_votes(d)):
            name = plan.keeps(d) and (d.set or " ".join(sorted(b.voter for b in d.ballots or ())))
            (earlier[votes, name] if name else loose[votes]).append(d)
    packed: dict[int, list[list[Dilemma]]] = defaultdict(list)
    for votes, name in sorted(earlier, key=lambda key: (-len(earlier[key]), lot(*key))):
        sets, whole = packed[votes], earlier[votes, name]
        if sets and len(sets[-1]) + len(whole) <= plan.set_size:
            sets[-1] += whole
        else:
            sets += _deal_evenly(whole, plan.set_size)
    return packed, loose


def _deal_evenly(dilemmas: Sequence[Dilemma], set_size: int) -> list[list[Dilemma]]:
    """Deal like cards, value by value: sets differ by at most one in size and in each value."""
    sets = math.ceil(len(dilemmas) / set_size)
    deck = sorted(dilemmas, key=lambda d: (d.value or "", lot(d.id)))
    return [deck[first::sets] for first in range(sets)]
