"""Everything the site says, in Indonesian and English."""

import tomllib
from functools import reduce
from importlib.resources import files
from typing import Any, Literal, get_args

Language = Literal["id", "en"]
LANGUAGES: tuple[Language, ...] = get_args(Language)

WORDS: dict[str, Any] = {
    file.name.removesuffix(".toml"): tomllib.loads(file.read_text(encoding="utf-8"))
    for file in (files(__package__) / "wording").iterdir()
}


def say(language: Language, key: str, **fields: object) -> str:
    """`key` is a dotted path: the file in wording/, then the entry in it."""
    pair: Any = reduce(dict.__getitem__, key.split("."), WORDS)
    return str(pair[LANGUAGES.index(language)].format(**fields))


def write_number(language: Language, number: float | None, spec: str = ",") -> str:
    if number is None:
        return say(language, "site.undefined")
    text = format(number, spec)
    return text.translate(str.maketrans(",.", ".,")) if language == "id" else text


class Refused(Exception):
    """A visitor's request cannot be met. `key` names the words that say why."""

    def __init__(self, key: str, status: int = 422) -> None:
        super().__init__(key)
        self.key, self.status = key, status
