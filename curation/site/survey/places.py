"""Who holds which place. A set has one place for each vote that its items need."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from pancasila.curation.site.survey.demographics import Demographics, distinct_details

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


class Place(NamedTuple):
    set_name: str
    group: list[Participant]
    """The others in the set."""
    abandoned_by: Participant | None = None


def open_places(
    sets: Iterable[str], votes: int, holders: Sequence[Participant], active_since: float
) -> list[Place]:
    groups: dict[str | None, list[Participant]] = {}
    for holder in holders:
        groups.setdefault(holder.set_name, []).append(holder)
    places = []
    for name in sets:
        group = groups.get(name, [])
        if len(group) < votes:
            places.append(Place(name, group))
        for holder in group:
            if holder.state == "answering" and holder.last_active < active_since:
                places.append(Place(name, [p for p in group if p is not holder], holder))
    return places


def best_place(places: Iterable[Place], newcomer: Demographics) -> Place | None:
    """Where the newcomer adds the most new details; of those, the set nearest to full.

    Empty places go first, so that someone who took a long break keeps theirs as long as can be.
    """

    def merit(place: Place) -> tuple[bool, int, int]:
        group = [person.demographics for person in place.group]
        added = distinct_details([*group, newcomer]) - distinct_details(group)
        return place.abandoned_by is None, added, len(group)

    return max(places, key=merit, default=None)
