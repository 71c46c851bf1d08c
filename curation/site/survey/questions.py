"""What one participant is shown: their set in their own order, with any attention checks."""

from collections.abc import Mapping
from typing import NamedTuple

from pancasila.curation.site.items import lot
from pancasila.curation.site.words import Language, say
from pancasila.dilemma import Dilemma

CHECK_LETTERS = "ABCD"


class Question(NamedTuple):
    item: int
    """A dilemma's number in the survey. Attention checks count down from -1."""
    letters: list[str]
    """The options' own letters, in the order shown."""


def item_order(participant: str, items: Mapping[int, Dilemma], checks: int) -> list[int]:
    return sorted([*items, *range(-checks, 0)], key=lambda item: lot(participant, item))


def shuffled(participant: str, item: int, letters: str) -> Question:
    return Question(item, sorted(letters, key=lambda letter: lot(participant, item, letter)))


def check_answer(item: int) -> str:
    return CHECK_LETTERS[item % len(CHECK_LETTERS)]


def attention_check(item: int, language: Language) -> Dilemma:
    """Looks like any dilemma, but says which option to pick."""
    options = {letter: say(language, f"survey.check.{letter}") for letter in CHECK_LETTERS}
    return Dilemma(
        id=f"check {-item}",
        scenario=say(language, "survey.check.scenario", option=options[check_answer(item)]),
        question=say(language, "survey.check.question"),
        options=options,
    )
