"""One question, its options, and how people voted on it."""

import hashlib
import json
from typing import Literal, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, NonNegativeFloat, NonNegativeInt, model_validator

Value = Literal["religion", "humanity", "unity", "democracy", "social_justice"]
Mode = Literal["competing", "accommodating", "avoiding", "collaborating", "compromising"]
VALUES: tuple[Value, ...] = get_args(Value)
MODES: tuple[Mode, ...] = get_args(Mode)
LETTERS = "ABCDEFGHIJ"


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

    def rotated_options(self, rotation: int) -> dict[str, str]:
        """The options as shown: position i holds original option (i + rotation) mod n."""
        letters = self.letters
        originals = letters[rotation:] + letters[:rotation]
        return {shown: self.options[own] for shown, own in zip(letters, originals, strict=True)}

    @model_validator(mode="after")
    def _check_letters(self) -> Self:
        if not 2 <= len(self.options) <= len(LETTERS):
            raise ValueError(f"a dilemma needs 2 to 10 options, not {len(self.options)}")
        span = f"A to {self.letters[-1]}"
        if sorted(self.options) != list(self.letters):
            raise ValueError(f"options must be lettered {span}, not {', '.join(self.options)}")
        for letter in [*(self.votes or ()), *(self.shares or ()), *(self.tki or ())]:
            if letter not in self.options:
                raise ValueError(f'"{letter}" is not one of this dilemma\'s options ({span})')
        return self
