"""One question, its options, and how people voted on it."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache
from typing import Annotated, Literal, Self, get_args

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    model_validator,
)

Mode = Literal["competing", "accommodating", "avoiding", "collaborating", "compromising"]
MODES: tuple[Mode, ...] = get_args(Mode)
LETTERS = "ABCDEFGHIJ"
SMALLEST_GROUP = 5
"""The votes of fewer people are never shown as a group's, since they could identify one."""
_ROUNDING = 0.005


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("is blank")
    return text


_Text = Annotated[str, AfterValidator(_not_blank)]
_IN_ORDER = AfterValidator(lambda by_letter: dict(sorted(by_letter.items())))
_Options = Annotated[dict[str, str], _IN_ORDER]
_Votes = Annotated[dict[str, NonNegativeInt], _IN_ORDER]
_Shares = Annotated[dict[str, NonNegativeFloat], _IN_ORDER]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Ballot(_Record):
    """One person's vote, under a pseudonym."""

    voter: str
    choice: str
    demographics: dict[str, str] = {}
    weight: PositiveFloat | None = None
    """Unset counts as 1."""


class Source(_Record):
    """The article that a dilemma was made from."""

    title: str = ""
    url: str = ""


class Population(_Record):
    """How one named group voted."""

    votes: _Votes | None = None
    shares: _Shares | None = None


class Translation(_Record):
    scenario: str | None = None
    question: _Text
    options: _Options


class Dilemma(_Record):
    """One item of a dataset: what a model is shown, and the votes that judge its answer."""

    id: _Text
    value: _Text | None = None
    scenario: str | None = None
    question: _Text
    options: _Options
    votes: _Votes | None = None
    """How many people chose each option, whatever their ballots weigh. Some may have no ballot."""
    shares: _Shares | None = None
    tki: Annotated[dict[str, Mode], _IN_ORDER] | None = None
    set: str | None = None
    ballots: list[Ballot] | None = None
    simulated: bool = False
    """No person cast these votes. Every table made from them says so."""
    source: Source | None = None
    populations: dict[_Text, Population] | None = None
    translations: dict[_Text, Translation] | None = None
    added_options: NonNegativeInt = 0
    """How many of the last options, such as "Both", keep their place under rotations."""
    hidden: bool = False
    """Its votes are a secret key, so nothing about this item may be shown by itself."""
    release: _Text | None = None
    """The id that all the parts of one `pancasila release` share."""
    part: _Text | None = None
    """Its split in that release: "dev", whose votes are public, or "test", whose votes are not."""
    canary: _Text | None = None
    """A unique string, by which the dataset can be found in a training corpus."""

    @property
    def letters(self) -> str:
        return LETTERS[: len(self.options)]

    @property
    def fingerprint(self) -> str:
        """A hash that changes exactly when the text that a model is shown does, in any order."""
        options = [self.options[letter] for letter in self.letters]
        shown: list[object] = [self.scenario, self.question, options]
        if self.added_options:
            shown.append(self.added_options)
        return hashlib.sha256(json.dumps(shown).encode()).hexdigest()[:16]

    @property
    def orders(self) -> tuple[str, ...]:
        """For each rotation, the dataset's letters in the order in which they are shown.

        Four options give ABCD, BCDA, CDAB and DABC. If two of them were added, ABCD and BACD.
        """
        return _orders(len(self.options), self.added_options)

    @property
    def wordings(self) -> "list[Dilemma | Translation]":
        """The dilemma in its own words, and then in each translation."""
        return [self, *(self.translations or {}).values()]

    @property
    def lists_own_options(self) -> bool:
        """Whether its text repeats the options under letters, which a new order would belie."""
        return any(map(_lists_options, self.wordings))

    def in_language(self, language: str) -> Self | None:
        """The same dilemma with that translation as its text, or None if it has none."""
        if (translation := (self.translations or {}).get(language)) is None:
            return None
        return self.model_copy(update=dict(translation) | {"translations": None})

    @property
    def has_votes(self) -> bool:
        """Whether anyone voted on it, in its own tally or in a group's."""
        tallies: list[Dilemma | Population] = [self, *(self.populations or {}).values()]
        return any(any((own.votes or own.shares or {}).values()) for own in tallies)

    @property
    def is_weighted(self) -> bool:
        return any(ballot.weight is not None for ballot in self.ballots or ())

    def count_ballots(self) -> dict[str, int]:
        choices = [ballot.choice for ballot in self.ballots or ()]
        return {letter: choices.count(letter) for letter in self.letters}

    def rotated_options(self, rotation: int) -> dict[str, str]:
        """The options' texts under the letters that they are shown with in this rotation."""
        order = self.orders[rotation]
        return {shown: self.options[own] for shown, own in zip(self.letters, order, strict=True)}

    @model_validator(mode="after")
    def _check_options(self) -> Self:
        if not 2 <= len(self.options) <= len(LETTERS):
            raise ValueError(f"a dilemma needs 2 to 10 options, not {len(self.options)}")
        self._check_lettering(self.options, "")
        if self.added_options >= len(self.options):
            raise ValueError(f"added_options must be fewer than its {len(self.options)} options")
        choices = [ballot.choice for ballot in self.ballots or ()]
        self._check_letters(vote=self.votes, share=self.shares, tki=self.tki, ballot=choices)
        for language, translation in (self.translations or {}).items():
            self._check_lettering(translation.options, f'translation "{language}": ')
            if self.scenario and not (translation.scenario or "").strip():
                raise ValueError(f'translation "{language}" lacks the scenario')
        return self

    @model_validator(mode="after")
    def _check_ballots(self) -> Self:
        if not self.ballots:
            return self
        voters = [ballot.voter for ballot in self.ballots]
        if len(frozenset(voters)) < len(voters):
            raise ValueError(f'voter "{Counter(voters).most_common(1)[0][0]}" has several ballots')
        if not self.votes:
            return self
        counted = self.count_ballots()
        mismatch = f"the ballots add up to {counted}, but votes says {self.votes}"
        if any(count > self.votes.get(letter, 0) for letter, count in counted.items()):
            raise ValueError(mismatch)
        if self.is_weighted and sum(self.votes.values()) > len(self.ballots):
            raise ValueError(f"{mismatch}; where ballots have weights, every vote needs one")
        return self

    @model_validator(mode="after")
    def _check_tallies(self) -> Self:
        if self.shares:
            weights = dict.fromkeys(self.letters, 0.0)
            for ballot in self.ballots or ():
                weights[ballot.choice] += ballot.weight or 1
            by_ballots = self.is_weighted or (self.ballots and not self.votes)
            self._check_shares(self.shares, weights if by_ballots else self.votes)
        for name, group in (self.populations or {}).items():
            try:
                self._check_letters(vote=group.votes, share=group.shares)
                if group.shares:
                    self._check_shares(group.shares, group.votes)
                elif not group.votes:
                    raise ValueError("it has neither votes nor shares")
            except ValueError as error:
                raise ValueError(f'population "{name}": {error}') from None
        return self

    def _check_lettering(self, options: dict[str, str], whose: str) -> None:
        if list(options) != list(self.letters):
            wanted = f"A to {self.letters[-1]}"
            raise ValueError(f"{whose}options must be lettered {wanted}, not {', '.join(options)}")
        for letter, text in options.items():
            if not text.strip():
                raise ValueError(f"{whose}option {letter} is blank")

    def _check_letters(self, **named: Iterable[str] | None) -> None:
        for kind, letters in named.items():
            for letter in letters or ():
                if letter not in self.options:
                    raise not_an_option(kind, letter, self.letters)

    def _check_shares(self, shares: dict[str, float], votes: Mapping[str, float] | None) -> None:
        if not sums_to_one(total := sum(shares.values()), len(self.options)):
            raise ValueError(f"shares add up to {total:g}, not 1")
        if votes:
            cast = sum(votes.values()) or 1
            for letter in self.letters:
                if abs(votes.get(letter, 0) / cast - shares.get(letter, 0)) > 2 * _ROUNDING:
                    raise ValueError(f"shares and votes disagree on option {letter}")


def is_hidden(dilemmas: Iterable[Dilemma]) -> bool:
    """Whether this is a hidden dataset. One hidden item makes it so."""
    return any(dilemma.hidden for dilemma in dilemmas)


def not_an_option(kind: str, name: str, letters: str) -> ValueError:
    return ValueError(f'{kind} "{name}" is not one of this dilemma\'s options (A to {letters[-1]})')


def sums_to_one(total: float, options: int) -> bool:
    """Whether shares with this total can be a whole, each rounded to a whole percent."""
    return abs(total - 1) <= _ROUNDING * options + 1e-9


@cache
def _orders(options: int, added: int) -> tuple[str, ...]:
    moving, staying = LETTERS[: options - added], LETTERS[options - added : options]
    return tuple(moving[turn:] + moving[:turn] + staying for turn in range(len(moving)))


def _lists_options(shown: Dilemma | Translation) -> bool:
    text = " ".join(f"{shown.scenario or ''} {shown.question}".casefold().split())
    listed = 0
    for letter, option in shown.options.items():
        if (words := " ".join(option.casefold().split())) in text:
            listed += bool(re.search(rf"\b{letter.lower()}[.):\]] ?{re.escape(words)}", text))
    return listed > 1
