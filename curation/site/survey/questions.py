"""What one participant is shown: their set in their own order, with any attention checks."""

from collections.abc import Iterable, Mapping
from functools import partial
from statistics import mode
from typing import NamedTuple

from pancasila.curation.site.items import lot
from pancasila.curation.site.words import Wording
from pancasila.dilemma import Dilemma

CHECK_LETTERS = "ABCD"


class Question(NamedTuple):
    item: int
    """A dilemma's number in the survey. Attention checks count down from -1."""
    letters: list[str]
    """The options' own letters, in the order shown."""


def item_order(participant: str, items: Mapping[int, Dilemma], checks: int) -> list[int]:
    return sorted([*items, *range(-checks, 0)], key=lambda item: lot(participant, item))


def shuffled(participant: str, item: int, dilemma: Dilemma) -> Question:
    """The options in this person's order. Added ones, such as "Both", stay last."""
    own = len(dilemma.options) - dilemma.added_options
    moving = sorted(dilemma.letters[:own], key=lambda letter: lot(participant, item, letter))
    return Question(item, [*moving, *dilemma.letters[own:]])


def check_letters(dilemmas: Iterable[Dilemma]) -> str:
    """The letters of an attention check: as many as most dilemmas have, and at most four."""
    return CHECK_LETTERS[: mode(len(dilemma.options) for dilemma in dilemmas)]


def check_answer(item: int, letters: str = CHECK_LETTERS) -> str:
    return letters[item % len(letters)]


def attention_check(item: int, letters: str, wording: Wording, language: str) -> Dilemma:
    """Make an item that looks like any dilemma, but says which option to pick."""
    say = partial(wording.say, language)
    options = {letter: say(f"survey.check.{letter}") for letter in letters}
    return Dilemma(
        id=f"check{item}",
        scenario=say("survey.check.scenario", option=options[check_answer(item, letters)]),
        question=say("survey.check.question"),
        options=options,
    )
