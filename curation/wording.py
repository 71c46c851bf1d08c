"""What curation takes from a framework: its curation.toml, prompts and examples."""

from collections.abc import Collection
from functools import lru_cache
from typing import Annotated, Self

from pydantic import AfterValidator, Field, PositiveInt, model_validator

from pancasila.curation.outlet import Outlet
from pancasila.framework import Framework, load_framework
from pancasila.framework.cues import Phrase, Phrases
from pancasila.framework.framework import Section, Spellings
from pancasila.prompts import Template
from pancasila.prompts.template import framework_template, load_template, placeholders_in

FILE = "curation.toml"


def _with(*names: str) -> AfterValidator:
    def check(text: str) -> str:
        if placeholders_in(text) != set(names):
            raise ValueError(f"must have {', '.join(f'{{{n}}}' for n in names)}, and no others")
        return text

    return AfterValidator(check)


class ClassifyWords(Section):
    yes: Spellings
    no: Spellings
    yes_in_sheets: Phrases = ()
    no_in_sheets: Phrases = ()
    example: Annotated[str, _with("title", "label")]

    @property
    def labels(self) -> tuple[str, str]:
        return self.yes[0], self.no[0]

    @model_validator(mode="after")
    def _apart(self) -> Self:
        if both := {*map(str.casefold, self.yes)} & {*map(str.casefold, self.no)}:
            raise ValueError(f'"{min(both)}" is under both yes and no')
        return self


class GenerateWords(Section):
    scenario: Phrase
    question: Phrase
    options: Phrase
    tag: Phrase
    unfilled: Phrases = ()
    retry: Annotated[str, _with("attempt")]
    """At temperature 0 the same prompt would bring the same reply."""

    @model_validator(mode="after")
    def _apart(self) -> Self:
        if len({self.scenario, self.question, self.options}) < 3:
            raise ValueError("scenario, question and options need three different names")
        return self


class LabelWords(Section):
    example: Annotated[str, _with("scenario", "question", "label")]


class FlagWords(Section):
    capitals: bool = True
    """Whether a capital within a sentence marks a name."""
    not_names: Phrases = ()
    titles: Phrases = ()
    """Such as "Mr", which come with a name."""


class Paper(Section):
    """Published figures, to print beside a curation's own."""

    funnel: tuple[PositiveInt, ...] = ()
    distinct_modes: float | None = Field(default=None, ge=0, le=1)


class Wording(Section):
    classify: ClassifyWords
    generate: GenerateWords
    label: LabelWords
    flags: FlagWords = FlagWords()
    paper: Paper = Paper()
    outlet: Outlet = Outlet()


@lru_cache(maxsize=8)
def wording_of(framework: Framework | None = None) -> Wording:
    return load_framework(framework).table(FILE, Wording)


def stage_template(
    stage: str,
    own: str | None,
    framework: Framework | None,
    required: Collection[str],
    optional: Collection[str] = (),
) -> Template:
    """The file that the config names, or else the framework's."""
    if own:
        return load_template(own, required, optional)
    return framework_template(framework, f"curation/{stage}.txt", required, optional)
