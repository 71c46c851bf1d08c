"""A framework: one people's values, and every word that is asked or shown, as a folder of data."""

import re
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from pancasila.errors import InputError, explain
from pancasila.framework.cues import Phrase, Phrases, Words
from pancasila.framework.values import Value, ValueNames
from pancasila.storage import files
from pancasila.storage.config import MAX_BYTES, parse_toml
from pancasila.storage.folder import Folder
from pancasila.storage.records import read_record

FORMAT = 1
DEFAULT = "pancasila"
BUNDLED = Path(__file__).parents[1] / "data" / "frameworks"
SETTINGS, READER, COPY = "framework.toml", "reader.toml", "framework.json"
_TOP_FILES = (SETTINGS, READER, "curation.toml", "published.toml", "published.csv")
_FOLDERS = ("prompts", "conflict", "curation", "site")
_MAX_FILES = 200

_Table = TypeVar("_Table", bound=BaseModel)
Spellings = Annotated[Phrases, Field(min_length=1)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class PromptWords(Section):
    default: Spellings
    or_word: Phrase = Field(alias="or")
    answer: Phrase
    reasoned: str = Field(min_length=1)
    shares: str = Field(min_length=1)
    published: dict[str, str] = {}
    """The name of each published prompt, by the hash of its wording."""


class Modes(Section):
    """The first spelling of each is the one that the judge's prompt asks for."""

    competing: Spellings
    accommodating: Spellings
    avoiding: Spellings
    collaborating: Spellings
    compromising: Spellings
    unclear: Spellings


class Settings(Section):
    format: int = FORMAT
    name: str = Field(pattern=r"^[\w-]{1,60}$")
    title: Phrase
    people: Phrase
    language: str = Field(pattern=r"^[a-z]{2,3}(-[A-Za-z0-9]{2,8})*$")
    options: int = Field(ge=2, le=10)
    value_words: Phrases = ()
    values: dict[Phrase, Value] = Field(min_length=1, max_length=100)
    prompts: PromptWords
    modes: Modes

    @model_validator(mode="before")
    @classmethod
    def _refuse_newer(cls, settings: dict[str, Any]) -> dict[str, Any]:
        if isinstance(version := settings.get("format"), int) and version > FORMAT:
            raise ValueError(f"it has format {version}; upgrade pancasila to read it")
        return settings

    @model_validator(mode="after")
    def _tell_values_apart(self) -> Self:
        owners: dict[str, str] = {}
        for key, spellings in ValueNames(self.values, ()).spellings.items():
            for name in sorted(spellings):
                if owners.setdefault(name, key) != key:
                    raise ValueError(f'values: "{name}" names both {owners[name]} and {key}')
        return self


class Framework:
    def __init__(self, files: Mapping[str, str], origin: str = "") -> None:
        self.files, self._origin = dict(files), origin
        """Each file's text, by its path in the folder."""
        self.settings = settings = self.table(SETTINGS, Settings)
        reader = self.table(READER, Words) if READER in self.files else Words()
        self.reader = reader.model_copy(  # what the prompts ask for is always understood
            update={
                "answer": (*reader.answer, settings.prompts.answer),
                "or_": (*reader.or_, settings.prompts.or_word),
            }
        )
        self.name, self.title, self.people = settings.name, settings.title, settings.people
        self.language, self.options = settings.language, settings.options
        self.values, self.prompts = settings.values, settings.prompts.default

    @classmethod
    def from_files(cls, files: Mapping[str, str]) -> "Framework":
        """From the copy that a run, a curation or a database keeps."""
        return cls(files)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Framework) and self.files == other.files

    def __hash__(self) -> int:
        return hash(self.name)

    def __repr__(self) -> str:
        return f"Framework({self.name!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        return Framework, (self.files, self._origin)

    def where(self, file: str) -> str:
        """A file's name for messages."""
        return f"{self._origin}/{file}" if self._origin else f"the framework's {file}"

    def text(self, file: str) -> str:
        if file not in self.files:
            raise InputError(f"{self.where(file)}: no such file")
        return self.files[file]

    def toml(self, file: str) -> dict[str, Any]:
        return parse_toml(self.text(file), self.where(file))

    def table(self, file: str, kind: type[_Table]) -> _Table:
        try:
            return kind.model_validate(self.toml(file))
        except ValidationError as error:
            raise InputError(f"{self.where(file)}: {explain(error)}") from None

    def value_name(self, value: str, language: str = "en") -> str:
        """A text that is not one of the values comes back as it is."""
        if value not in self.values:
            return value
        names = self.values[value].names
        return names.get(language) or names.get("en") or next(iter(names.values()))

    def parse_value(self, text: str) -> str | None:
        """The value that the whole text names, by any of its names or aliases."""
        return self._value_names.parse(text)

    def read_values(self, texts: Iterable[str]) -> dict[str, str]:
        """Each text's value: this framework's if all of them name one, or else the text itself."""
        return self._value_names.read(texts)

    @cached_property
    def _value_names(self) -> ValueNames:
        return ValueNames(self.values, self.settings.value_words)


class _Copy(BaseModel):
    format: int = FORMAT
    files: dict[str, str]


def load_framework(source: str | Path | Framework | None = None) -> Framework:
    """A bundled framework by name, or a folder. None is the default one."""
    if source is None:
        return _bundled(DEFAULT)
    if isinstance(source, Framework):
        return source
    if isinstance(source, str) and source in bundled_names():
        return _bundled(source)
    return Framework(read_folder(source), str(source).rstrip("/"))


def bundled_names() -> list[str]:
    return sorted(path.parent.name for path in BUNDLED.glob(f"*/{SETTINGS}"))


def read_folder(location: str | Path) -> dict[str, str]:
    """Only a framework's own files, so that it can share its folder with others."""
    folder = Path(location).expanduser()
    if not (folder / SETTINGS).is_file():
        raise InputError(
            f"{files.display_name(location)} is neither a local folder with a {SETTINGS} nor a "
            f"bundled framework ({', '.join(bundled_names())}); `pancasila framework new DIR` "
            "writes one"
        )
    paths = [folder / name for name in _TOP_FILES]
    paths += sorted(path for name in _FOLDERS for path in (folder / name).glob("[!.~]*"))
    paths = [p for p in paths if p.suffix in (".toml", ".txt", ".csv") and p.is_file()]
    if len(paths) > _MAX_FILES:
        raise InputError(f"{location} has more than {_MAX_FILES} files")
    return {
        path.relative_to(folder).as_posix(): re.sub(
            r"\r\n?", "\n", files.decode(files.read_bytes(path, MAX_BYTES), str(path))
        )
        for path in paths
    }


def save_framework(folder: Folder, framework: Framework) -> None:
    folder.write(COPY, _Copy(files=framework.files).model_dump_json(indent=2).encode())


def saved_framework(folder: Folder) -> Framework | None:
    if not folder.exists(COPY):
        return None
    return Framework(read_record(_Copy, folder, COPY, FORMAT).files)


def framework_beside(file: str | Path) -> Framework | None:
    """The copy in this file's folder, as `curate` leaves beside its candidates."""
    path, mark, query = str(file).partition("?") if "://" in str(file) else (str(file), "", "")
    if path.lower().startswith(("http://", "https://", "hf://")):  # a file there has no folder
        return None
    parent = path.rpartition("/")[0] if "://" in path else str(Path(path).parent)
    return saved_framework(Folder(parent + mark + query))


@cache
def _bundled(name: str) -> Framework:
    return Framework(read_folder(BUNDLED / name), name)
