"""An evaluation prompt from its file: plain text, or TOML that also says how to ask it."""

import logging
import posixpath
import re
from pathlib import Path
from typing import Any, Self

from pydantic import Field, ValidationError, model_validator

from pancasila.dataset import read_dataset
from pancasila.dilemma import Dilemma
from pancasila.errors import InputError, explain
from pancasila.framework import Framework
from pancasila.framework.framework import SETTINGS, Section, load_framework
from pancasila.prompts.shots import people_shares, without_voters
from pancasila.prompts.template import SHOWN, Answer, Hidden, Template, checked_text, wording_hash
from pancasila.request import PROTOCOL_CAP
from pancasila.storage import files
from pancasila.storage.config import MAX_BYTES, parse_toml

log = logging.getLogger(__name__)

FORMAT = 1
MAX_SHOTS = 100
_CAPS: dict[Answer, int] = {"letter": PROTOCOL_CAP, "reasoned": 1024, "shares": 128}
_MAX_DEPTH = 10


class _PromptFile(Section):
    format: int = Field(default=FORMAT, le=FORMAT)
    extends: str | None = Field(default=None, min_length=1)
    template: str | None = None
    system: str = ""
    shots: str = ""
    answer: Answer = "letter"
    samples: int = Field(default=1, ge=1, le=1000, strict=True)
    temperature: float | None = Field(default=None, ge=0, le=2, strict=True)
    max_tokens: int | None = Field(default=None, ge=1, le=131_072, strict=True)
    language: str | None = Field(default=None, min_length=1)
    or_word: str | None = Field(default=None, alias="or")
    hide: list[Hidden] = Field(default_factory=list)

    @model_validator(mode="after")
    def _one_text(self) -> Self:
        if (self.extends is None) == (self.template is None):
            raise ValueError("give either extends or template")
        return self


def load_prompt(source: str | Path, framework: Framework | None = None) -> Template:
    """An evaluation prompt: one of the framework's by name, FILE, or NAME=FILE."""
    source = str(source)
    named = None if Path(source).exists() else re.fullmatch(r"([\w .-]+)=(.+)", source)
    name, path = named.groups() if named else ("", source)
    template = read_prompt(path, load_framework(framework))
    return template.model_copy(update={"name": name}) if name else template


def read_prompt(source: str, framework: Framework) -> Template:
    name, words = files.display_name(source), framework.settings.prompts
    settings, built_in = _settings(source, framework, _MAX_DEPTH)
    asked = _PromptFile.model_validate(settings)
    if asked.samples > 1 and not asked.temperature:
        raise InputError(
            f"{name}: {asked.samples} samples at temperature 0 would all be the same reply; "
            "set a temperature above 0"
        )
    text = settings["template"]
    published = words.published.get(wording_hash(text))
    if asked.answer != "letter" and built_in:
        text = with_closing(text, asked.answer, framework, name)
    elif asked.answer != "letter" and published:
        raise InputError(f"{name}: the published prompt asks for one letter; write a template")
    is_published = bool(published) and settings.keys() == {"template"}
    return Template(
        name=published if published and is_published else Path(name).stem,
        text=text,
        paper_wording=is_published,
        system=checked_text(asked.system, f"{name}, system", (), ["population"]),
        shots=_read_shots(asked.shots, asked.language) if asked.shots else (),
        answer=asked.answer,
        samples=asked.samples,
        temperature=asked.temperature,
        max_tokens=asked.max_tokens or _CAPS[asked.answer],
        language=asked.language,
        or_word=asked.or_word or words.or_word,
        answer_word=words.answer if asked.answer == "reasoned" else "",
        hide=tuple(sorted(set(asked.hide))),
    )


def built_in_prompts(framework: Framework) -> dict[str, str]:
    """The framework's prompt files, by name."""
    return {Path(file).stem: file for file in framework.files if file.startswith("prompts/")}


def _settings(source: str, framework: Framework, depth: int) -> tuple[dict[str, Any], bool]:
    """With those of what it extends filled in; and whether the text is the framework's own."""
    if own := built_in_prompts(framework).get(source):
        where, content = framework.where(own), framework.text(own)
    else:
        where, content = files.display_name(source), _read(source, framework)
    if files.extension(where) != ".toml":
        return {"template": checked_text(content, where, ["question"], SHOWN)}, bool(own)
    try:
        parsed = _PromptFile.model_validate(parse_toml(content, where))
    except ValidationError as error:
        raise InputError(f"{where}: {explain(error)}") from None
    settings = parsed.model_dump(by_alias=True, exclude_unset=True, exclude={"extends"})
    if own and (parsed.shots or parsed.extends not in (None, *built_in_prompts(framework))):
        raise InputError(f"{where}: a framework's prompt cannot name a file outside it")
    if parsed.shots:
        settings["shots"] = _beside(source, parsed.shots)
    if parsed.extends is None:
        text = checked_text(parsed.template or "", where, ["question"], SHOWN)
        return settings | {"template": text}, False
    if not depth:
        raise InputError(f"{where}: extends goes round in a circle")
    is_named = parsed.extends in built_in_prompts(framework)
    parent = parsed.extends if is_named else _beside(source, parsed.extends)
    inherited, built_in = _settings(parent, framework, depth - 1)
    return inherited | settings, built_in


def _read(source: str, framework: Framework) -> str:
    try:
        return files.decode(files.read_bytes(source, MAX_BYTES), files.display_name(source))
    except InputError as error:
        if files.extension(source):
            raise
        known = ", ".join(built_in_prompts(framework))
        raise InputError(f"{error}; the prompts of {framework.name} are {known}") from None


def _beside(source: str, name: str) -> str:
    if "://" in name:
        return name
    if "://" not in source:
        return str(Path(source).parent / Path(name).expanduser())
    path, mark, query = source.partition("?")
    return f"{posixpath.dirname(path)}/{name}{mark}{query}"


def with_closing(text: str, answer: Answer, framework: Framework, name: str) -> str:
    """A framework's prompt ends with a paragraph that asks for one letter."""
    closing = getattr(framework.settings.prompts, answer).strip()
    opening, _, last = text.rpartition("\n\n")
    if not opening or "{options}" in last or "{question}" in last:
        raise InputError(
            f"{name}: the prompt must end with its instruction, after a blank line, for a "
            f"{answer} answer to replace"
        )
    where = f"{framework.where(SETTINGS)}: prompts.{answer}"
    return f"{opening}\n\n{checked_text(closing, where, (), ['letters', 'population'])}"


def _read_shots(source: str, language: str | None) -> tuple[Dilemma, ...]:
    shots, name = read_dataset(source), files.display_name(source)
    if len(shots) > MAX_SHOTS:
        raise InputError(f"{name} has {len(shots):,} dilemmas; a prompt shows {MAX_SHOTS} at most")
    for shot in shots:
        if shot.hidden:
            raise InputError(f"{name} is hidden, and a shot shows its votes to every model")
        if not (shares := sorted(people_shares(shot).values())):
            raise InputError(f'{name}: "{shot.id}" has no votes, so it cannot be shown answered')
        if language and language not in (shot.translations or {}):
            raise InputError(f'{name}: "{shot.id}" is not translated into {language}')
        if shares[-1] == shares[-2]:
            log.warning('%s: "%s" is a tie; its first leading option is shown', name, shot.id)
    return tuple(map(without_voters, shots))
