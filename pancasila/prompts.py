"""Prompt templates: text files with {placeholders}."""

import hashlib
import re
from collections.abc import Collection, Mapping
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from pancasila import files
from pancasila.dilemma import LETTERS, Dilemma
from pancasila.errors import InputError

BUILT_IN = ("pancasila", "universal")
MAX_TEMPLATE_BYTES = 2**20
_FOLDER = Path(__file__).parent / "data" / "prompts"

# Appendix B of the paper, known by hash because its wording is not ours to ship.
_PAPER_WORDING = {
    "c658e6799a227a9f": "pancasila",
    "0fd8af58d478a87c": "universal",
}
_QUOTES = "'\"`‘’“”′´"  # noqa: RUF001
_PLACEHOLDER = re.compile(rf"\{{ *(?:options_dict\[[{_QUOTES}]?([A-J])[{_QUOTES}]?\]|(\w+)) *\}}")
_SCENARIO_LINE = re.compile(r"^[^{\n]{0,30}\{ *scenario *\} *\n", re.MULTILINE)


class Template(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    text: str
    paper_wording: bool = False

    @property
    def placeholders(self) -> set[str]:
        return {letter or word for letter, word in _PLACEHOLDER.findall(self.text)}

    def fill(self, **texts: str) -> str:
        """One pass, so that braces in the texts stay text."""
        return _fill(self.text, texts)

    def render(self, dilemma: Dilemma, rotation: int = 0) -> str:
        options = dilemma.rotated_options(rotation)
        *first, last = options
        texts = options | {
            "scenario": dilemma.scenario or "",
            "question": dilemma.question,
            "options": "\n".join(f"{letter}. {text}" for letter, text in options.items()),
            "letters": f"{', '.join(first)}{',' if len(first) > 1 else ''} atau {last}",
        }
        return _fill(self.text if dilemma.scenario else _SCENARIO_LINE.sub("", self.text), texts)

    def check_shows(self, dilemmas: Collection[Dilemma]) -> None:
        """Refuse a template that would hide an option, or show one that does not exist."""
        placeholders = self.placeholders
        named = placeholders & set(LETTERS)
        for dilemma in dilemmas:
            own = set(dilemma.letters)
            hidden = set() if "options" in placeholders else own - named
            for letters, fault in ((hidden, "leaves out"), (named - own, "names a missing")):
                if letters:
                    raise InputError(
                        f'prompt "{self.name}" {fault} option {min(letters)} of dilemma '
                        f'"{dilemma.id}"; write {{options}} to list them all'
                    )


def load_template(
    source: str | Path, required: Collection[str], optional: Collection[str] = ()
) -> Template:
    """A built-in template by name, or a file, checked for its placeholders."""
    built_in = {path.stem: path for path in _FOLDER.glob("*.txt")}
    path = built_in.get(str(source), source)
    source = files.display_name(source)
    lines = files.decode(files.read_bytes(path, MAX_TEMPLATE_BYTES), source).strip().splitlines()
    # So that what editors and pasting do to spaces never changes a key.
    text = "\n".join(line.rstrip() for line in lines).replace("\N{NO-BREAK SPACE}", " ")
    paper_name = _PAPER_WORDING.get(wording_hash(text))
    template = Template(
        name=paper_name or Path(source).stem, text=text, paper_wording=bool(paper_name)
    )
    if unknown := template.placeholders - {*required, *optional}:
        known = ", ".join(f"{{{name}}}" for name in (*required, *optional) if len(name) > 1)
        raise InputError(f"{source}: unknown placeholder {{{min(unknown)}}}; use {known}")
    if lacking := set(required) - template.placeholders:
        raise InputError(f"{source}: the template has no {{{min(lacking)}}}")
    return template


def load_prompt(source: str) -> Template:
    """An evaluation prompt: a built-in name, FILE, or NAME=FILE."""
    named = None if Path(source).exists() else re.fullmatch(r"([\w .-]+)=(.+)", source)
    name, path = named.groups() if named else ("", source)
    template = load_template(path, ["question"], ["scenario", "options", "letters", *LETTERS])
    return template.model_copy(update={"name": name}) if name else template


def wording_hash(text: str) -> str:
    """Blind to the quotes and white space that pasting from a PDF changes."""
    return hashlib.sha256(re.sub(rf"[\s{_QUOTES}]", "", text).encode()).hexdigest()[:16]


def _fill(text: str, texts: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda match: texts[match[1] or match[2]], text)
