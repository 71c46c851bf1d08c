"""How many sets and people a survey needs, and how exact its scores will be."""

import math
from collections.abc import Sequence

from pydantic import BaseModel, ConfigDict, Field, PositiveInt

from pancasila.curation.site.items import lot, without_votes
from pancasila.dilemma import Dilemma

PAPER_KAPPA = 0.18


class Plan(BaseModel):
    """Fixed when the survey is created."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    set_size: PositiveInt = 50
    votes: PositiveInt = 5
    checks: int = Field(0, ge=0, le=10)
    """Attention checks in each set."""
    consent: str = ""
    """The organiser's own words on the consent page."""

    def sets(self, items: int) -> int:
        return math.ceil(items / self.set_size)

    def people(self, items: int) -> int:
        return self.sets(items) * self.votes

    def margin(self, items: int) -> float:
        """Half the 95% interval of a PMS near 0.5, for independent items.

        Kappa is the correlation between two votes on one item, so that part of the variance
        belongs to the item and no number of votes removes it.
        """
        variance = 0.25 * (PAPER_KAPPA + (1 - PAPER_KAPPA) / self.votes)
        return 1.96 * math.sqrt(variance / items)


def deal(dilemmas: Sequence[Dilemma], plan: Plan) -> list[Dilemma]:
    """The dilemmas in their order, each in a set and without any earlier votes.

    Dealt like cards, value by value: sets differ by at most one in size and in each value.
    """
    count = plan.sets(len(dilemmas))
    deck = sorted(dilemmas, key=lambda d: (d.value or "", lot(d.id)))
    width = max(2, len(str(count)))
    sets = {d.id: f"set-{turn % count + 1:0{width}}" for turn, d in enumerate(deck)}
    return [without_votes(d).model_copy(update={"set": sets[d.id]}) for d in dilemmas]
