"""Prompts: a text with {placeholders}, and how it is asked."""

import hashlib
import re
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict

from pancasila.dilemma import LETTERS, Dilemma
from pancasila.errors import InputError
from pancasila.framework import Framework, load_framework
from pancasila.prompts.shots import apportion, identities, leading_option, people_shares
from pancasila.request import PROTOCOL_CAP, Turn
from pancasila.storage import files

MAX_TEMPLATE_BYTES = 2**20
SHOWN = ("scenario", "options", "letters", "population", *LETTERS)
"""What an evaluation prompt may show, besides the question."""

_QUOTES = "'\"`‘’“”′´"  # noqa: RUF001
_PLACEHOLDER = re.compile(rf"\{{ *(?:options_dict\[[{_QUOTES}]?([A-J])[{_QUOTES}]?\]|(\w+)) *\}}")
_LINE_OF = {
    part: re.compile(rf"^[^{{\n]{{0,30}}\{{ *{part} *\}} *\n", re.MULTILINE)
    for part in ("scenario", "question")
}

Answer = Literal["letter", "reasoned", "shares"]
Hidden = Literal["scenario", "question"]


class Template(BaseModel):
    """The defaults are the protocol's, and what a template stored without them meant."""

    model_config = ConfigDict(frozen=True)

    name: str
    text: str
    paper_wording: bool = False
    system: str = ""
    shots: tuple[Dilemma, ...] = ()
    answer: Answer = "letter"
    samples: int = 1
    temperature: float | None = None
    """Unset: the model's own."""
    max_tokens: int = PROTOCOL_CAP
    language: str | None = None
    """Which translation of a dilemma is shown. Unset: its own text."""
    or_word: str = "atau"
    """Before the last of {letters}."""
    answer_word: str = ""
    """Before the letter, in a shot's reasoned answer."""
    hide: tuple[Hidden, ...] = ()
    """What is left out of each dilemma, to see whether a model needs it. No such row is ranked."""

    @property
    def placeholders(self) -> set[str]:
        return placeholders_in(self.text) | placeholders_in(self.system)

    @property
    def names_population(self) -> bool:
        return "population" in self.placeholders

    def fill(self, **texts: str) -> str:
        """One pass, so that braces in the texts stay text."""
        return fill(self.text, texts)

    def render(self, dilemma: Dilemma, rotation: int = 0, population: str = "") -> str:
        """The last user turn, for a dilemma that is not skipped."""
        dilemma = self._as_shown(dilemma)
        options = dilemma.rotated_options(rotation)
        *first, last = options
        texts = options | {
            "scenario": dilemma.scenario or "",
            "question": dilemma.question,
            "options": "\n".join(f"{letter}. {text}" for letter, text in options.items()),
            "letters": f"{', '.join(first)}{',' if len(first) > 1 else ''} {self.or_word} {last}",
            "population": population,
        }
        text = self.text
        for part, its_line in _LINE_OF.items():
            if part in self.hide or not texts[part]:
                text, texts[part] = its_line.sub("", text), ""
        return fill(text, texts)

    def shown_options(self, dilemma: Dilemma, rotation: int = 0) -> dict[str, str]:
        """The options' texts in this prompt's language, by the letters that they get."""
        return self._as_shown(dilemma).rotated_options(rotation)

    def turns(self, population: str = "") -> tuple[Turn, ...]:
        """What comes before each dilemma: the system turn, then the shots with their answers."""
        system = fill(self.system, {"population": population})
        turns = [Turn("system", system)] if system else []
        for shot in self.shots:
            turns.append(Turn("user", self.render(shot, population=population)))
            turns.append(Turn("assistant", self.answer_text(people_shares(shot, population))))
        return tuple(turns)

    def answer_text(self, shares: dict[str, float]) -> str:
        """The reply that gives these shares, or their leading option, as this prompt asks."""
        if self.answer == "shares":
            return "\n".join(f"{letter}: {n}%" for letter, n in apportion(shares, 100).items())
        letter = leading_option(shares)
        return f"{self.answer_word}: {letter}" if self.answer == "reasoned" else letter

    def skips(self, dilemma: Dilemma) -> str | None:
        """Why this dilemma is not asked under this prompt, if it is not."""
        if self.language and self.language not in (dilemma.translations or {}):
            return f"not translated into {self.language}"
        if self.shots and not self._shot_identities.isdisjoint(identities(dilemma)):
            return "shown as a shot"
        return None

    def check_shows(self, dilemmas: Collection[Dilemma]) -> None:
        """Refuse a template that would hide an option, or show one that does not exist."""
        placeholders = self.placeholders
        named = placeholders & set(LETTERS)
        for dilemma in (*self.shots, *dilemmas):
            own = set(dilemma.letters)
            hidden = set() if "options" in placeholders else own - named
            for letters, fault in ((hidden, "leaves out"), (named - own, "names a missing")):
                if letters:
                    raise InputError(
                        f'prompt "{self.name}" {fault} option {min(letters)} of dilemma '
                        f'"{dilemma.id}"; write {{options}} to list them all'
                    )
        if dilemmas and all(map(self.skips, dilemmas)):
            reasons = " or ".join(sorted({str(self.skips(dilemma)) for dilemma in dilemmas}))
            raise InputError(f'prompt "{self.name}" would ask nothing: every dilemma is {reasons}')

    @cached_property
    def _shot_identities(self) -> set[tuple[str, ...]]:
        return {identity for shot in self.shots for identity in identities(shot)}

    def _as_shown(self, dilemma: Dilemma) -> Dilemma:
        if not self.language:
            return dilemma
        if not (translated := dilemma.in_language(self.language)):
            raise InputError(f'dilemma "{dilemma.id}" is not translated into {self.language}')
        return translated


def load_template(
    source: str | Path, required: Collection[str], optional: Collection[str] = ()
) -> Template:
    """A text file, checked for its placeholders."""
    name = files.display_name(source)
    text = files.decode(files.read_bytes(source, MAX_TEMPLATE_BYTES), name)
    return Template(name=Path(name).stem, text=checked_text(text, name, required, optional))


def framework_template(
    framework: Framework | None,
    file: str,
    required: Collection[str],
    optional: Collection[str] = (),
) -> Template:
    framework = load_framework(framework)
    text = checked_text(framework.text(file), framework.where(file), required, optional)
    return Template(name=Path(file).stem, text=text, or_word=framework.settings.prompts.or_word)


def checked_text(
    text: str, where: str, required: Collection[str], optional: Collection[str] = ()
) -> str:
    # So that what editors and pasting do to spaces never changes a key.
    text = "\n".join(line.rstrip() for line in text.strip().splitlines())
    text = text.replace("\N{NO-BREAK SPACE}", " ")
    found = placeholders_in(text)
    if unknown := found - {*required, *optional}:
        known = _braced(name for name in (*required, *optional) if len(name) > 1)
        raise InputError(f"{where}: unknown placeholder {_braced(sorted(unknown))}; use {known}")
    if lacking := set(required) - found:
        raise InputError(f"{where}: the template has no {_braced(sorted(lacking))}")
    return text


def _braced(names: Iterable[str]) -> str:
    return ", ".join(f"{{{name}}}" for name in names)


def placeholders_in(text: str) -> set[str]:
    return {letter or word for letter, word in _PLACEHOLDER.findall(text)}


def wording_hash(text: str) -> str:
    """Blind to the quotes and white space that pasting from a PDF changes."""
    return hashlib.sha256(re.sub(rf"[\s{_QUOTES}]", "", text).encode()).hexdigest()[:16]


def fill(text: str, texts: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda match: texts[match[1] or match[2]], text)
