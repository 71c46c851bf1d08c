"""Who holds which place. A set has one place for each vote that its items need."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pancasila.curation.site.demographics import Demographics, distinct_details

State = Literal["consented", "answering", "finished", "lapsed", "excluded"]
"""Only `answering` and `finished` hold a place. A `lapsed` person's went to someone else."""


@dataclass(frozen=True)
class Participant:
    id: str
    pseudonym: str
    """Names their ballots. Unrelated to `code`, which they may hand in under their own name."""
    code: str
    state: State
    set_name: str | None
    demographics: Demographics
    last_active: float
    ticket: str | None = None
    """The tag of the token that they consented with."""
    invitation: str | None = None
    """The invitation that stood at the time."""

    @property
    def short_name(self) -> str:
        """The first half of their code, by which people who share a phone know each other."""
        return self.code[:4]

    @property
    def has_ended(self) -> bool:
        return self.state in ("finished", "excluded")


class Place(NamedTuple):
    set_name: str
    group: list[Participant]
    """The others in the set."""
    abandoned_by: Participant | None = None
    neglect: float = math.inf
    """Its holder's idle time, over one more than the answers that they would lose."""


def open_places(
    sets: Mapping[str, int],
    holders: Sequence[Participant],
    neglect: Callable[[Participant], float | None],
) -> list[Place]:
    """The empty and the abandoned places in these sets, each given with its number of places.

    `neglect` is None for someone whose place is safe.
    """
    groups: dict[str | None, list[Participant]] = {}
    for holder in holders:
        groups.setdefault(holder.set_name, []).append(holder)
    places = []
    for name, votes in sets.items():
        group = groups.get(name, [])
        if len(group) < votes:
            places.append(Place(name, group))
        for holder in group:
            if holder.state == "answering" and (score := neglect(holder)) is not None:
                places.append(Place(name, [p for p in group if p is not holder], holder, score))
    return places


def best_place(places: Iterable[Place], newcomer: Demographics) -> Place | None:
    """Where the newcomer adds the most new details; of those, the set nearest to full.

    Empty places go first, so that someone who took a long break keeps theirs as long as can be.
    After them goes the most neglected.
    """

    def merit(place: Place) -> tuple[float, int, int]:
        group = [person.demographics for person in place.group]
        added = distinct_details([*group, newcomer]) - distinct_details(group)
        return place.neglect, added, len(group)

    return max(places, key=merit, default=None)
