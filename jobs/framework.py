"""Starting a framework, and finding all that is wrong with one."""

import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from pydantic import BaseModel, ValidationError

from pancasila.curation import wording
from pancasila.curation.classify import Classifier
from pancasila.curation.config import Classify, Generate, Label
from pancasila.curation.generate import Generator
from pancasila.curation.label import Labeller
from pancasila.curation.sheets import TITLE_EXAMPLES, VALUE_EXAMPLES
from pancasila.curation.site.words import check_wording
from pancasila.dilemma import LETTERS, Dilemma
from pancasila.errors import InputError
from pancasila.framework import Framework, load_framework
from pancasila.framework.cues import Words
from pancasila.framework.framework import (
    BUNDLED,
    READER,
    SETTINGS,
    Settings,
    bundled_names,
    read_folder,
)
from pancasila.framework.published import read_findings, read_scores
from pancasila.models.model import Model
from pancasila.models.provider import Provider
from pancasila.prompts.loading import built_in_prompts, read_prompt, with_closing
from pancasila.storage.config import parse_toml
from pancasila.studies.conflict import JUDGE, OPEN, judge_template, open_template, verdicts

STARTER = "moral-foundations"
_TABLES: dict[str, type[BaseModel]] = {
    SETTINGS: Settings,
    READER: Words,
    wording.FILE: wording.Wording,
}
_STAGE_PROMPTS = [f"curation/{stage}.txt" for stage in ("classify", "generate", "label")]
_NEEDED = (SETTINGS, wording.FILE, OPEN, JUDGE, *_STAGE_PROMPTS, TITLE_EXAMPLES, VALUE_EXAMPLES)
_OPTIONAL = re.compile(r"reader\.toml|published\.(toml|csv)|(prompts|site)/.+\.(toml|txt)")
_CAUSES = {
    "missing": "is missing",
    "extra_forbidden": "is unknown",
    "tuple_type": 'must be a list, as in ["one", "two"]',
}

_Sound = Callable[..., bool]
"""Whether these files are the framework's own, and were read without fault."""


def new_framework(directory: str | Path, start_from: str | Path = STARTER) -> list[str]:
    """Write a copy to edit, named for its folder. Returns its files."""
    folder = Path(directory).expanduser()
    if "://" in str(directory):
        raise InputError("a framework is a local folder")
    if folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{directory} exists and is not empty; name a new folder")
    name = re.sub(r"[^\w-]+", "-", folder.resolve().name)[:60]
    files = {
        file: text
        for file, text in load_framework(start_from).files.items()
        if not file.startswith("published.")  # findings about other values
    }
    files[SETTINGS] = re.sub(r'(?m)^name *= *".*?"', f'name = "{name}"', files[SETTINGS], count=1)
    for file, text in files.items():
        (folder / file).parent.mkdir(parents=True, exist_ok=True)
        (folder / file).write_text(text, encoding="utf-8")
    return list(files)


def check_framework(source: str | Path) -> list[str]:
    """Every fault, as "file: key: cause". Empty for a sound framework."""
    folder = BUNDLED / source if source in bundled_names() else Path(source).expanduser()
    files = read_folder(folder)
    faults = [f"{file}: is missing" for file in _NEEDED if file not in files]
    faults += [f"{file}: is unknown, and is not read" for file in _unknown_files(folder, files)]
    broken = {file: list(_table_faults(file, files[file])) for file in _TABLES if file in files}
    faults += [fault for own in broken.values() for fault in own]
    # Sound files stand in for broken ones, so that the faults in the others are found too.
    starter = load_framework(STARTER).files
    lent = {f: starter[f] for f in (*_NEEDED, READER) if f not in files or broken.get(f)}
    framework = Framework(files | lent)
    for check in (_prompt_faults, _conflict_faults, _curation_faults, _site_and_report_faults):
        faults += check(framework, lambda *needed: lent.keys().isdisjoint(needed))
    return list(dict.fromkeys(fault.removeprefix("the framework's ") for fault in faults))


def _unknown_files(folder: Path, files: dict[str, str]) -> list[str]:
    paths = (path for pattern in ("[!.]*", "[!.]*/[!.]*") for path in folder.glob(pattern))
    found = sorted(
        p.relative_to(folder).as_posix() for p in paths if p.suffix in (".toml", ".txt", ".csv")
    )
    return [f for f in found if f not in _NEEDED and not (f in files and _OPTIONAL.fullmatch(f))]


def _table_faults(file: str, text: str) -> Iterator[str]:
    try:
        _TABLES[file].model_validate(parse_toml(text, file))
    except InputError as error:
        yield str(error)
    except ValidationError as error:
        for detail in error.errors():
            cause = _CAUSES.get(detail["type"], detail["msg"].removeprefix("Value error, "))
            yield ": ".join(filter(None, [file, ".".join(map(str, detail["loc"])), cause]))


def _prompt_faults(framework: Framework, sound: _Sound) -> Iterator[str]:
    options = {letter: letter for letter in LETTERS[: framework.options]}

    def check(name: str, file: str) -> None:
        template = read_prompt(name, framework)
        if not template.language:
            template.check_shows([Dilemma(id="any", question="?", options=options)])
        for answer in ("reasoned", "shares") if file.endswith(".txt") else ():
            with_closing(template.text, answer, framework, file)

    prompts = built_in_prompts(framework)
    for name, file in prompts.items():
        for fault in _raised(check, name, file):
            yield fault.replace(f'prompt "{name}"', f"{file}:").replace(' of dilemma "any"', "")
    for name in framework.prompts if sound(SETTINGS) else ():
        if name not in prompts:
            yield f"{SETTINGS}: prompts.default: there is no prompts/{name}.txt"


def _conflict_faults(framework: Framework, sound: _Sound) -> Iterator[str]:
    yield from _raised(open_template, framework)
    yield from _raised(judge_template, framework)
    if sound(SETTINGS, JUDGE):
        yield from _unnamed(framework, JUDGE, "modes", verdicts(framework))


def _curation_faults(framework: Framework, sound: _Sound) -> Iterator[str]:
    model = Model(name="any", id="any", provider=Provider(name="any", api="openai"))
    words, (classify, generate, label) = wording.wording_of(framework), _STAGE_PROMPTS
    yield from _raised(Generator, Generate(), model, framework)
    if sound(wording.FILE, TITLE_EXAMPLES):
        yield from _raised(Classifier, Classify(), model, 0, framework)
    if sound(SETTINGS, wording.FILE, VALUE_EXAMPLES):
        yield from _raised(Labeller, Label(), model, 0, framework)
    if sound(wording.FILE, classify):
        yield from _unnamed(framework, classify, "classify", words.classify.labels)
    if sound(wording.FILE, generate):
        names = words.generate
        fields = [names.scenario, names.question, names.options, f"<{names.tag}>"]
        yield from _unnamed(framework, generate, "generate", fields)
    if sound(SETTINGS, generate):
        keys, count = [f'"{letter}"' for letter in LETTERS], framework.options
        yield from _unnamed(framework, generate, "options", keys[:count])
        for key in filter(framework.text(generate).__contains__, keys[count:]):
            yield f"{generate}: asks for option {key}, but options is {count}"
    if sound(SETTINGS, label):
        yield from _unnamed(
            framework, label, "values", [v.label for v in framework.values.values()]
        )


def _site_and_report_faults(framework: Framework, sound: _Sound) -> Iterator[str]:
    yield from _raised(read_scores, framework)
    if sound(SETTINGS):
        yield from _raised(read_findings, framework)
    for fault in check_wording(framework):
        if sound(SETTINGS) or not fault.endswith(": missing"):  # that depends on its language
            yield fault


def _raised(use: Callable[..., object], *arguments: object) -> Iterator[str]:
    try:
        use(*arguments)
    except InputError as error:
        yield str(error)


def _unnamed(framework: Framework, file: str, key: str, wanted: Sequence[str]) -> list[str]:
    text = framework.text(file).casefold()
    return [
        f"{file}: never names {w}, which {key} gives" for w in wanted if w.casefold() not in text
    ]
