"""Everything the sites say. It comes from a framework's `site/` folder, a file a language."""

import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import Any

import regex

from pancasila.curation.site import demographics
from pancasila.dilemma import Dilemma
from pancasila.errors import InputError
from pancasila.framework import Framework, load_framework, scripts
from pancasila.framework.framework import BUNDLED, bundled_names

ENGLISH = "en"
_LANGUAGE_FILE = re.compile(r"site/([a-z]{2,3}(?:-[A-Za-z0-9]{2,8})*)\.toml")
_FIELD = re.compile(r"\{(\w+)\}")  # not str.format, which would let a text reach into its fields
_RIGHT_TO_LEFT = regex.compile(r"[\p{Bidi_Class=R}\p{Bidi_Class=AL}]")
_STARTS_LEFT_TO_RIGHT = regex.compile(r"[^\p{Bidi_Class=R}\p{Bidi_Class=AL}]*?\p{Bidi_Class=L}")
_RIGHT_TO_LEFT_MARK = "\u200f"
_ISOLATES = {"ltr": "\u2066{}\u2069", "rtl": "\u2067{}\u2069"}

Entries = dict[str, Any]
"""By dotted key: a text, or a list of words."""


class Wording:
    def __init__(self, framework: Framework) -> None:
        self.framework = framework
        self.details = demographics.read_details(framework)
        self._entries = _with_later_additions(framework)
        self._entries[ENGLISH] = _built_in() | self._entries.get(ENGLISH, {})
        self.default = framework.language if framework.language in self._entries else ENGLISH
        self.languages = {
            code: self._entries[code].get("language.name", code)
            for code in sorted(self._entries, key=lambda code: (code != self.default, code))
        }
        """Each one's own name, by its code."""

    def say(self, language: str, key: str, /, **fields: object) -> str:
        """The text of `key` in this language, or in English if that lacks it.

        Whatever runs against the direction around it, a text or a field, is isolated.
        """
        source = next(code for code in (language, ENGLISH, self.default) if self.has(code, key))
        own = self.direction(source)

        def fill(field: re.Match[str]) -> str:
            text = str(fields.get(field[1], field[0]))
            has_letters = any(map(str.isalpha, text))
            return _isolate(text, self.direction_of(text), own) if has_letters else text

        text = _FIELD.sub(fill, self._entries[source][key])
        if own == "rtl" and _STARTS_LEFT_TO_RIGHT.match(text):
            text = _RIGHT_TO_LEFT_MARK + text  # the style sheet goes by a paragraph's first letter
        return _isolate(text, own, self.direction(language))

    def has(self, language: str, key: str) -> bool:
        return key in self._entries[language]

    def every(self, *keys: str) -> list[str]:
        """These entries in all languages, for reading what people wrote."""
        found = [words.get(key, []) for words in self._entries.values() for key in keys]
        return [text for entry in found for text in ([entry] if isinstance(entry, str) else entry)]

    def number(self, language: str, number: float | None, spec: str = ",") -> str:
        if number is None:
            return self.say(language, "site.undefined")
        words = self._entries[ENGLISH] | self._entries[language]
        marks = {",": words["language.thousands"], ".": words["language.decimal"]}
        return write_number(number, spec).translate(str.maketrans(marks))

    def duration(self, language: str, seconds: float) -> str:
        minutes = max(0, int(seconds // 60))
        if minutes < 120:
            return self.say(language, "site.minutes", count=minutes)
        if minutes < 48 * 60:
            return self.say(language, "site.hours", count=minutes // 60)
        return self.say(language, "site.days", count=minutes // (24 * 60))

    def direction(self, language: str) -> str:
        return "rtl" if _RIGHT_TO_LEFT.search(self.languages[language]) else "ltr"

    def direction_of(self, *texts: str | Dilemma | None) -> str:
        """The direction of the language that these texts are in, whatever word they begin with."""
        text = " ".join(_whole_text(each) for each in texts if each)
        if not (right_to_left := len(_RIGHT_TO_LEFT.findall(text))):
            return "ltr"
        # Latin names and terms are common in right-to-left text, and the reverse is rare.
        least_share = 0.1 if self.direction(self.default) == "rtl" else 0.3
        return "rtl" if right_to_left >= least_share * sum(map(str.isalpha, text)) else "ltr"

    def language_of(self, texts: Iterable[str]) -> str:
        """The language whose wording shares most with these texts; failing that, the default."""
        counts = Counter(word for text in texts for word in scripts.words(text) if word.isalpha())

        def shared(code: str) -> int:
            said = " ".join(text for text in self._entries[code].values() if isinstance(text, str))
            return sum(counts[word] for word in set(scripts.words(said)) if len(word) > 1)

        best = max(self.languages, key=shared)
        return best if shared(best) > counts.total() / 10 else self.default


class Refused(Exception):
    """A visitor's request cannot be met. `key` names the words that say why."""

    def __init__(self, key: str, status: int = 422) -> None:
        super().__init__(key)
        self.key, self.status = key, status


def write_number(number: float | None, spec: str) -> str:
    """Format a number as `format` does, except that a share is 100% only when it is whole."""
    if number is None:
        return "undefined"
    if (percent := re.fullmatch(r"\.(\d)%", spec)) and number < 1:
        number = min(number, 1 - 0.01 / 10 ** int(percent[1]))
    return format(number, spec)


def check_wording(framework: Framework) -> list[str]:
    """What is wrong in a framework's `site/`, by file and key."""
    try:
        details, languages = demographics.read_details(framework), _by_language(framework)
    except InputError as error:
        return [str(error)]
    labels = demographics.label_keys(details)
    known = _built_in() | dict.fromkeys(labels, "") | demographics.list_keys(details)
    problems = [
        f"{file}: unknown file; name it by a language's code, as in site/ms.toml"
        for file in framework.files
        if file.startswith("site/") and file != demographics.FILE
        if not _LANGUAGE_FILE.fullmatch(file)
    ]
    for code, entries in languages.items():
        faults = {key: _fault(key, entry, known.get(key)) for key, entry in entries.items()}
        if code != ENGLISH and "language.name" not in entries:
            faults["language.name"] = "missing"
        problems += [f"site/{code}.toml: {key}: {why}" for key, why in faults.items() if why]
    labelled = languages.get(framework.language, {}) | languages.get(ENGLISH, {})
    missing = [key for key in labels if key not in labelled]
    return problems + [f"site/{framework.language}.toml: {key}: missing" for key in missing]


def bundled_original(copy: Framework) -> Framework | None:
    """The bundled framework that this is a copy of, though a release may have changed its words."""
    bundled = load_framework(copy.name) if copy.name in bundled_names() else None
    return bundled if bundled and bundled.settings == copy.settings else None


def _isolate(text: str, direction: str, around: str) -> str:
    return text if direction == around else _ISOLATES[direction].format(text)


def _whole_text(text: str | Dilemma) -> str:
    if isinstance(text, str):
        return text
    return " ".join([text.scenario or "", text.question, *text.options.values()])


def _fault(key: str, entry: object, model: object) -> str | None:
    if model is None:
        return "unknown key"
    if not isinstance(model, str):
        words = isinstance(entry, list) and all(isinstance(w, str) and w.strip() for w in entry)
        return None if words else "must be a list of words"
    if not isinstance(entry, str) or not (entry.strip() or key == "language.thousands"):
        return "must be text, and not blank"
    fields, offered = set(_FIELD.findall(entry)), set(_FIELD.findall(model))
    if fields - offered:
        return f"unknown field {{{min(fields - offered)}}}"
    # The consent page may say these in its own words.
    lacking = set() if key.startswith("survey.consent.") else offered - fields
    return f"lacks {{{min(lacking)}}}" if lacking else None


def _by_language(framework: Framework) -> dict[str, Entries]:
    named = filter(None, map(_LANGUAGE_FILE.fullmatch, framework.files))
    return {file[1]: dict(_flatten(framework.toml(file[0]))) for file in named}


def _with_later_additions(framework: Framework) -> dict[str, Entries]:
    """The wording by language. A copy of a bundled framework gets the entries that it has gained.

    Otherwise a database of an earlier release would show each new sentence in English.
    """
    languages = _by_language(framework)
    if not (original := bundled_original(framework)):
        return languages
    for code, bundled in _by_language(original).items():
        for key, entry in bundled.items():
            if code in languages and not key.startswith("demographics."):
                own = languages[code].setdefault(key, entry)
                if isinstance(own, list):
                    languages[code][key] = list(dict.fromkeys([*own, *entry]))
    return languages


@cache
def _built_in() -> Entries:
    """The English framework holds every entry, and so stands in for what others leave out."""
    english = tomllib.loads((BUNDLED / "moral-foundations/site/en.toml").read_text("utf-8"))
    return {key: entry for key, entry in _flatten(english) if not key.startswith("demographics.")}


def _flatten(table: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, entry in table.items():
        if isinstance(entry, dict):
            yield from _flatten(entry, f"{prefix}{key}.")
        else:
            yield prefix + key, entry
