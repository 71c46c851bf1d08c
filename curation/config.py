"""The curation config: one TOML file, a table per stage. All but the titles has a default."""

from datetime import date
from pathlib import Path
from typing import Annotated, Self

from pydantic import (
    AfterValidator,
    Field,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from pancasila.curation.outlet import ArticleLayout, Index, TitleFilter
from pancasila.curation.wording import wording_of
from pancasila.errors import InputError, explain
from pancasila.framework import Framework
from pancasila.framework.framework import Section
from pancasila.storage.config import read_toml

FORMAT = 1


def _beside_config(name: str, info: ValidationInfo) -> str:
    return name if "://" in name else str((info.context or Path()) / Path(name).expanduser())


File = Annotated[str, Field(min_length=1), AfterValidator(_beside_config)]


class Titles(TitleFilter):
    file: File | None = None
    start: date | None = None
    end: date | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if not bool(self.start) == bool(self.end) != bool(self.file):
            raise ValueError("give either a file, or a start and an end date")
        if self.start and self.end and self.start > self.end:
            raise ValueError("start is after end")
        if self.end and self.end >= date.today():
            raise ValueError("end must be before today, whose index is still growing")
        return self


class Crawl(Section):
    contact: str = Field(default="", pattern=r"^[ -~]*$")
    requests_per_second: float = Field(default=1, gt=0)
    retries: int = Field(default=4, ge=0, le=10)
    timeout: float = Field(default=30, gt=0, le=600)


class Dedupe(Section):
    threshold: float | None = Field(default=None, gt=0, le=1)
    target: PositiveInt | None = None
    verify: bool = False

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if self.threshold and self.target:
            raise ValueError("give a threshold or a target, not both")
        return self


class Articles(ArticleLayout):
    file: File | None = None
    fetch: bool | None = None
    """Unset: only when there is no file."""
    check: bool = True


class Classify(Section):
    model: str = "curator"
    template: File | None = None
    examples: File | None = None
    forced: bool = True


class Generate(Section):
    model: str = "curator"
    template: File | None = None
    tries: int = Field(default=3, ge=1, le=10)
    max_tokens: PositiveInt = 1024
    article_characters: PositiveInt = 12_000


class Label(Section):
    model: str = "curator"
    template: File | None = None
    examples: File | None = None
    forced: bool = True
    zero_shot: bool = False


class Tki(Section):
    model: str = "judge"
    forced: bool = True


class Config(Section):
    format: int = FORMAT
    seed: int = 0
    titles: Titles
    index: Index = Index()
    crawl: Crawl = Crawl()
    dedupe: Dedupe = Dedupe()
    classify: Classify = Classify()
    articles: Articles = Articles()
    generate: Generate = Generate()
    label: Label = Label()
    tki: Tki = Tki()

    @model_validator(mode="after")
    def _has_an_index(self) -> Self:
        if self.titles.start and not (self.index.url and self.index.link):
            raise ValueError("the framework names no outlet: set url and link under [index]")
        return self


def read_config(path: str | Path, framework: Framework | None = None) -> Config:
    """Over the defaults of the framework's outlet. Files that it names are found beside it."""
    settings = read_toml(path)
    if isinstance(version := settings.get("format"), int) and version > FORMAT:
        raise InputError(f"{path} has config format {version}; upgrade pancasila to read it")
    for name, defaults in wording_of(framework).outlet.model_dump(exclude_unset=True).items():
        if isinstance(own := settings.get(name, {}), dict):
            settings[name] = defaults | own
    try:
        return Config.model_validate(settings, context=Path(path).expanduser().parent)
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from None
