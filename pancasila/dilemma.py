"""One question, its options, and how people voted on it."""

import hashlib
import json
from collections import Counter
from typing import Any, Literal, Self, get_args

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    field_validator,
    model_validator,
)

Value = Literal["religion", "humanity", "unity", "democracy", "social_justice"]
Mode = Literal["competing", "accommodating", "avoiding", "collaborating", "compromising"]
VALUES: tuple[Value, ...] = get_args(Value)
MODES: tuple[Mode, ...] = get_args(Mode)
LETTERS = "ABCDEFGHIJ"
_ROUNDING = 0.005


class Ballot(BaseModel):
    """One person's vote, under a pseudonym."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    voter: str
    choice: str
    demographics: dict[str, str] = {}


class Dilemma(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    id: str = Field(min_length=1)
    value: Value | None = None
    scenario: str | None = None
    question: str = Field(min_length=1)
    options: dict[str, str]
    votes: dict[str, NonNegativeInt] | None = None
    shares: dict[str, NonNegativeFloat] | None = None
    tki: dict[str, Mode] | None = None
    set: str | None = None
    ballots: list[Ballot] | None = None
    simulated: bool = False
    """No person cast these votes. Every table made from them says so."""

    @property
    def letters(self) -> str:
        return LETTERS[: len(self.options)]

    @property
    def fingerprint(self) -> str:
        """Changes exactly when the text that a model is shown changes."""
        shown = [self.scenario, self.question, [self.options[letter] for letter in self.letters]]
        return hashlib.sha256(json.dumps(shown).encode()).hexdigest()[:16]

    def count_ballots(self) -> dict[str, int]:
        choices = [ballot.choice for ballot in self.ballots or ()]
        return {letter: choices.count(letter) for letter in self.letters}

    def rotated_options(self, rotation: int) -> dict[str, str]:
        """The options as shown: position i holds original option (i + rotation) mod n."""
        letters = self.letters
        originals = letters[rotation:] + letters[:rotation]
        return {shown: self.options[own] for shown, own in zip(letters, originals, strict=True)}

    @field_validator("id", "question")
    @classmethod
    def _refuse_blank(cls, text: str) -> str:
        if not text.strip():
            raise ValueError("is blank")
        return text

    @field_validator("options", "votes", "shares", "tki")
    @classmethod
    def _order_by_letter(cls, by_letter: dict[str, Any] | None) -> dict[str, Any] | None:
        return by_letter and dict(sorted(by_letter.items()))

    @model_validator(mode="after")
    def _check_letters(self) -> Self:
        if not 2 <= len(self.options) <= len(LETTERS):
            raise ValueError(f"a dilemma needs 2 to 10 options, not {len(self.options)}")
        span = f"A to {self.letters[-1]}"
        if list(self.options) != list(self.letters):
            raise ValueError(f"options must be lettered {span}, not {', '.join(self.options)}")
        for letter, text in self.options.items():
            if not text.strip():
                raise ValueError(f"option {letter} is blank")
        choices = [ballot.choice for ballot in self.ballots or ()]
        named = {"vote": self.votes, "share": self.shares, "tki": self.tki, "ballot": choices}
        for kind, letters in named.items():
            for letter in letters or ():
                if letter not in self.options:
                    raise ValueError(
                        f'{kind} "{letter}" is not one of this dilemma\'s options ({span})'
                    )
        return self

    @model_validator(mode="after")
    def _check_ballots(self) -> Self:
        if not self.ballots:
            return self
        voters = [ballot.voter for ballot in self.ballots]
        if len(frozenset(voters)) < len(voters):
            raise ValueError(f'voter "{Counter(voters).most_common(1)[0][0]}" has several ballots')
        if self.votes and (counted := self.count_ballots()) != {
            letter: self.votes.get(letter, 0) for letter in self.letters
        }:
            raise ValueError(f"the ballots add up to {counted}, but votes says {self.votes}")
        return self

    @model_validator(mode="after")
    def _check_shares(self) -> Self:
        if not self.shares:
            return self
        if not sums_to_one(total := sum(self.shares.values()), len(self.options)):
            raise ValueError(f"shares add up to {total:g}, not 1")
        if votes := self.count_ballots() if self.ballots else self.votes:
            cast = sum(votes.values()) or 1
            for letter in self.letters:
                if abs(votes.get(letter, 0) / cast - self.shares.get(letter, 0)) > 2 * _ROUNDING:
                    raise ValueError(f"shares and votes disagree on option {letter}")
        return self


def sums_to_one(total: float, options: int) -> bool:
    """Whether shares with this total can be a whole, each rounded to a whole percent."""
    return abs(total - 1) <= _ROUNDING * options + 1e-9
