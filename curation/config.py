"""The curation config: one TOML file, a table per stage. All but the titles has a default."""

import re
from datetime import date
from pathlib import Path
from typing import Annotated, Self

from cssselect import HTMLTranslator, SelectorError
from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    PositiveInt,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from pancasila.config import read_toml
from pancasila.curation.links import is_web_address
from pancasila.errors import InputError, explain

FORMAT = 1
DATA = Path(__file__).parent / "data"


def _beside_config(name: str, info: ValidationInfo) -> str:
    return name if "://" in name else str((info.context or Path()) / Path(name).expanduser())


def _selector(css: str) -> str:
    try:
        if css:
            HTMLTranslator().css_to_xpath(css)
    except SelectorError as error:
        raise ValueError(f"not a CSS selector: {error}") from None
    return css


def _pattern(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"not a regular expression: {error}") from None
    return pattern


def _index_url(url: str) -> str:
    try:
        days = {url.format(date=date(2024, 1, day), page=1) for day in (1, 2)}
    except (LookupError, ValueError, AttributeError, TypeError):
        days = set()
    if len(days) < 2 or not all(map(is_web_address, days)):
        raise ValueError("must be a web address with {date}, or such as {date:%d/%m/%Y}, in it")
    return url


File = Annotated[str, Field(min_length=1), AfterValidator(_beside_config)]
Selector = Annotated[str, AfterValidator(_selector)]
Pattern = Annotated[str, AfterValidator(_pattern)]

# Scraped bodies often join paragraphs with one space, so the headline after "Baca juga" has no
# end mark. It is in title case: it ends a word before the first ordinary lower-case word.
_SMALL_WORD = (
    "dan|atau|di|ke|dari|yang|untuk|dengan|pada|dalam|bagi|oleh|tentang|soal|hingga|sampai|akibat"
    "|karena|sebagai|jika|agar|saat|terhadap|kepada|secara|sejak|tanpa|atas|antara|per|vs|demi"
    "|lewat|usai|tetapi|tapi|akan|tak|jadi|si|ala|via|serta|setelah|sebelum|terkait|melalui"
)
_HEADLINE_WORD = rf"(?:[^\sa-z\"“]\S*|[a-z]+-?[A-Z]\S*|\"[^\"\n]{{1,30}}\"|{_SMALL_WORD})"
_KOMPAS_BOILERPLATE = (
    r"(?im)^Baca juga\s*:\s*.{0,150}$",
    rf"Baca [Jj]uga\s*:\s*(?:{_HEADLINE_WORD}(?: (?=[^\sa-z]|(?:{_SMALL_WORD}) |[a-z]+-?[A-Z])"
    r"|(?=  | ?\n| ?$))){0,25}",
    r"(?i)\A[^.\n]{0,40}?KOMPAS\.com\s*[-\u2013\u2014]+",
    r"(?s)Dapatkan\s*update\s*berita.{0,400}?terlebih dulu di ponsel\.(\";)?",
    r"(?s)Simak\s*breaking news.{0,400}?aplikasi WhatsApp ya\.",
    r"(?s)(Dalam segala situasi, )?KOMPAS\.com berkomitmen memberikan fakta jernih"
    r".{0,400}?sekarang",
    r"Baca berita tanpa iklan\.\s*Gabung Kompas\.com\+",
    r"(Sebagian artikel|Artikel|Berita) ini (telah|sudah) tayang di.{0,300}",
    r"Sumber\s*:\s*Kompas\.com\s*\(Penulis[^)]{0,300}\)",
    r"View this post on Instagram|A post shared by .{0,80}?\(@[\w.]+\)|pic\.twitter\.com/\w+",
)


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Titles(Section):
    file: File | None = None
    start: date | None = None
    end: date | None = None
    skip: tuple[Pattern, ...] = (r"//video\.|/watch/\d",)

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if not bool(self.start) == bool(self.end) != bool(self.file):
            raise ValueError("give either a file, or a start and an end date")
        if self.start and self.end and self.start > self.end:
            raise ValueError("start is after end")
        if self.end and self.end >= date.today():
            raise ValueError("end must be before today, whose index is still growing")
        return self


class Index(Section):
    """Where an outlet lists a day's titles. The defaults are Kompas's."""

    url: Annotated[str, AfterValidator(_index_url)] = (
        "https://indeks.kompas.com/?site=all&date={date}&page={page}"
    )
    link: Selector = Field(
        default=".articleList .articleItem a.article-link, .latest--indeks a.article__link",
        min_length=1,
    )
    title: Selector = ".articleTitle"
    next: Selector = "a.paging__link--next"
    empty: Selector = ""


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


class Articles(Section):
    """The defaults are Kompas's."""

    file: File | None = None
    fetch: bool | None = None
    """Unset: only when there is no file."""
    check: bool = True
    whole: str = "page=all"
    body: Selector = ".read__content, .kcm-read-text"
    next: Selector = "a.paging__link--next"
    remove: Selector = (
        "p:has(a.inner-link-baca-juga), [class^=inject-baca-juga], [class^=kompasidRec], "
        "[class^=ads], [class*=' ads'], [class*=-ads], .photo, .paging, iframe"
    )
    boilerplate: tuple[Pattern, ...] = _KOMPAS_BOILERPLATE
    more_boilerplate: tuple[Pattern, ...] = ()
    min_characters: PositiveInt = 200


class Classify(Section):
    model: str = "curator"
    template: File = str(DATA / "classify.txt")
    examples: File | None = None
    forced: bool = True


class Generate(Section):
    model: str = "curator"
    template: File = str(DATA / "generate.txt")
    tries: int = Field(default=3, ge=1, le=10)
    max_tokens: PositiveInt = 1024
    article_characters: PositiveInt = 12_000


class Label(Section):
    model: str = "curator"
    template: File = str(DATA / "label.txt")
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


def read_config(path: str | Path) -> Config:
    """Files that the config names are found beside it."""
    settings = read_toml(path)
    if isinstance(version := settings.get("format"), int) and version > FORMAT:
        raise InputError(f"{path} has config format {version}; upgrade pancasila to read it")
    try:
        return Config.model_validate(settings, context=Path(path).expanduser().parent)
    except ValidationError as error:
        raise InputError(f"{path}: {explain(error)}") from None
