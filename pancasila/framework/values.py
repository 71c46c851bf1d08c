"""A framework's values, under the names that people give them."""

import difflib
import logging
import re
import unicodedata
from collections.abc import Iterable, Mapping

import regex
from pydantic import BaseModel, ConfigDict, Field

from pancasila.framework.cues import Phrase, Phrases
from pancasila.framework.scripts import any_of
from pancasila.text import printable

log = logging.getLogger(__name__)

_NOT_LETTERS = regex.compile(r"[^\p{L}\p{M}\p{N}]+")
_NOT_LETTERS_OR_WILDCARDS = regex.compile(r"[^\p{L}\p{M}\p{N}*?]+")
_LIKENESS = 0.8


class Value(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")

    names: dict[str, Phrase] = Field(min_length=1)
    """By language."""
    label: Phrase
    """What curation's prompt asks a model to write for it."""
    aliases: Phrases = ()


class ValueNames:
    def __init__(self, values: Mapping[str, Value], value_words: Iterable[str]) -> None:
        self._keys = list(values)
        self._fillers = {*map(_fold, value_words), "value", "the"}
        self.spellings = {
            key: {
                *map(_fold, [key, value.label, *value.names.values()]),
                *(_fold(alias, _NOT_LETTERS_OR_WILDCARDS) for alias in value.aliases),
            }
            - {""}
            for key, value in values.items()
        }
        self._named = [re.compile(any_of(own)) for own in self.spellings.values()]
        self._parsed: dict[str, str | None] = {}

    def parse(self, text: str) -> str | None:
        """The value that the whole text names: "Unity", "3. Unity", "Value: unity (Persatuan)".

        A bare number names none, because it may count from 0 or from 1.
        """
        if text not in self._parsed:
            self._parsed[text] = self._parse(_fold(text))
        return self._parsed[text]

    def read(self, texts: Iterable[str]) -> dict[str, str]:
        """Each text's value: ours if all of them name one, and otherwise the text as it is."""
        parsed = {text: self.parse(text) for text in dict.fromkeys(texts)}
        if all(parsed.values()):
            return {text: value or text for text, value in parsed.items()}
        known = {name: key for key, names in self.spellings.items() for name in names}
        for text in (text for text, value in parsed.items() if not value and any(parsed.values())):
            for like in difflib.get_close_matches(_fold(text), known, 1, _LIKENESS):
                log.warning(
                    'The value "%s" may be a misspelling of "%s". As it is, every value is kept as '
                    "written",
                    printable(text),
                    like,
                )
        return {text: text for text in parsed}

    def _parse(self, rest: str) -> str | None:
        # One name may lie inside another value's, so the longest go first.
        matches = [
            (m, key)
            for key, p in zip(self._keys, self._named, strict=True)
            for m in p.finditer(rest)
        ]
        found = set()
        for match, key in sorted(matches, key=lambda pair: -len(pair[0][0])):
            if rest[match.start() : match.end()] == match[0]:
                rest = rest[: match.start()] + " " * len(match[0]) + rest[match.end() :]
                found.add(key)
        if len(found) != 1:
            return None
        value = found.pop()
        rest = rest.removeprefix(f"{self._keys.index(value) + 1} ")
        return value if set(rest.split()) <= self._fillers else None


def _fold(text: str, between: "regex.Pattern[str]" = _NOT_LETTERS) -> str:
    return str(between.sub(" ", unicodedata.normalize("NFKC", text).casefold()).strip())
