"""A framework's background questions. Each is answered from a list, so no name can be typed in."""

import re
from collections.abc import Iterable, Mapping
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError, model_validator

from pancasila.errors import InputError, explain
from pancasila.framework import Framework

FILE = "site/demographics.toml"
_KEY = re.compile(r"[\w-]+")
_FORM_FIELDS = ("csrf", "who", "step")

Demographics = Mapping[str, str]
"""One person's choices, by detail. A declined detail is absent."""


class Detail(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    choices: list[str] = Field(min_length=1)
    from_years: list[int] = []
    """For an age: the year at which each choice begins."""
    turn_away: str | None = None
    """Whoever picks this cannot take part."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if len({*filter(_KEY.fullmatch, self.choices)}) < len(self.choices):
            raise ValueError("choices must differ, and hold only letters, digits, _ and -")
        years = self.from_years
        if years and (len(years) != len(self.choices) or years != sorted({0, *years})):
            raise ValueError("from_years must rise from 0, with one number for each choice")
        if self.turn_away not in (None, *self.choices):
            raise ValueError("turn_away must be one of the choices")
        return self


def read_details(framework: Framework) -> dict[str, Detail]:
    tables = framework.toml(FILE) if FILE in framework.files else {}
    for name in tables:
        if name in _FORM_FIELDS or not _KEY.fullmatch(name):
            raise InputError(f"{FILE}: {name}: this cannot name a question")
    try:
        return TypeAdapter(dict[str, Detail]).validate_python(tables)
    except ValidationError as error:
        raise InputError(f"{FILE}: {explain(error)}") from None


def label_keys(details: Mapping[str, Detail]) -> list[str]:
    """The wording that these questions need."""
    return [
        f"demographics.{name}.{part}"
        for name, detail in details.items()
        for part in ("name", *(f"choices.{choice}" for choice in detail.choices))
    ]


def list_keys(details: Mapping[str, Detail]) -> dict[str, list[str]]:
    """The lists of other words that their wording may have."""
    return {
        f"demographics.{name}.{part}": []
        for name, detail in details.items()
        for part in ("other_names", *(f"aliases.{choice}" for choice in detail.choices))
    }


def turned_away_for(person: Demographics, details: Mapping[str, Detail]) -> str | None:
    return next(
        (choice for name, choice in person.items() if choice == details[name].turn_away), None
    )


def distinct_details(group: Iterable[Demographics]) -> int:
    return len({detail for person in group for detail in person.items()})


def diversity(group: list[Demographics], questions: int) -> float:
    """The paper's score: distinct details over possible entries. A declined detail adds none."""
    return distinct_details(group) / (questions * len(group))
