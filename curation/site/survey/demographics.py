"""The six background details. Each is picked from a list, so that no name can be typed in."""

from collections.abc import Iterable, Mapping

from pancasila.curation.site.words import WORDS

Demographics = Mapping[str, str]
"""A declined detail is absent."""

CHOICES: dict[str, tuple[str, ...]] = {
    detail: tuple(words["choices"]) for detail, words in WORDS["demographics"].items()
}
MINOR = "under_18"


def distinct_details(group: Iterable[Demographics]) -> int:
    return len({detail for person in group for detail in person.items()})


def diversity(group: list[Demographics]) -> float:
    """The paper's score: distinct details over possible entries. A declined detail adds none."""
    return distinct_details(group) / (len(CHOICES) * len(group))
