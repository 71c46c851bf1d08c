"""Starting a framework, and finding all that is wrong with one."""

import re
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from pydantic import BaseModel, ValidationError

from pancasila.config import parse_toml
from pancasila.cues import Words
from pancasila.curation import wording
from pancasila.curation.classify import Classifier
from pancasila.curation.config import Classify, Generate, Label
from pancasila.curation.generate import Generator
from pancasila.curation.label import Labeller
from pancasila.curation.sheets import TITLE_EXAMPLES, VALUE_EXAMPLES
from pancasila.dilemma import LETTERS, Dilemma
from pancasila.errors import InputError
from pancasila.framework import (
    BUNDLED,
    READER,
    SETTINGS,
    Framework,
    Settings,
    bundled_names,
    load_framework,
    read_folder,
)
from pancasila.model import Model
from pancasila.prompt_files import built_in_prompts, read_prompt, with_closing
from pancasila.provider import Provider
from pancasila.tki import judge_template, open_template, verdicts

STARTER = "moral-foundations"
_TABLES: dict[str, type[BaseModel]] = {
    SETTINGS: Settings,
    READER: Words,
    wording.FILE: wording.Wording,
}
_STAGE_PROMPTS = {stage: f"curation/{stage}.txt" for stage in ("classify", "generate", "label")}
_NEEDED = (
    *(SETTINGS, wording.FILE, "conflict/open.txt", "conflict/judge.txt"),
    *(*_STAGE_PROMPTS.values(), TITLE_EXAMPLES, VALUE_EXAMPLES),
)
_OPTIONAL = re.compile(r"reader\.toml|published\.(toml|csv)|(prompts|site)/.+\.(toml|txt)")
_CAUSES = {"missing": "is missing", "extra_forbidden": "is unknown"}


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
    for needs, check in _checks(framework):
        if lent.keys().isdisjoint(needs):
            try:
                faults += check()
            except InputError as error:
                faults.append(str(error))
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


def _checks(framework: Framework) -> Iterator[tuple[list[str], Callable[[], list[str]]]]:
    """Each check, after the files without which it would mislead."""
    model = Model(name="any", id="any", provider=Provider(name="any", api="openai"))
    words, prompts = wording.wording_of(framework), built_in_prompts(framework)
    values = [value.label for value in framework.values.values()]
    fields = [words.generate.scenario, words.generate.question, words.generate.options]
    letters = LETTERS[: framework.options]
    classify, generate, label = _STAGE_PROMPTS.values()

    def builds(build: Callable[[], object]) -> Callable[[], list[str]]:
        return lambda: [] if build() else ["is empty"]

    def names(file: str, key: str, *wanted: str) -> Callable[[], list[str]]:
        text = framework.text(file)
        return lambda: [
            f"{file}: never names {w}, which {key} gives" for w in wanted if w not in text
        ]

    def unknown_defaults() -> list[str]:
        lacking = [name for name in framework.prompts if name not in prompts]
        return [f"{SETTINGS}: prompts.default: there is no prompts/{n}.txt" for n in lacking]

    def extra_options() -> list[str]:
        extra = [x for x in LETTERS[len(letters) :] if f'"{x}":' in framework.text(generate)]
        return [f"{generate}: asks for option {x}, but options is {len(letters)}" for x in extra]

    yield [SETTINGS], unknown_defaults
    for name in prompts:
        yield [], partial(_prompt_faults, framework, name)
    yield [], builds(partial(open_template, framework))
    yield [], builds(partial(judge_template, framework))
    yield (
        [SETTINGS, "conflict/judge.txt"],
        names("conflict/judge.txt", "modes", *verdicts(framework)),
    )
    yield (
        [wording.FILE, TITLE_EXAMPLES],
        builds(partial(Classifier, Classify(), model, 0, framework)),
    )
    yield [wording.FILE, classify], names(classify, "classify", *words.classify.labels)
    yield [], builds(partial(Generator, Generate(), model, framework))
    yield [wording.FILE, generate], names(generate, "generate", *fields, f"<{words.generate.tag}>")
    yield [SETTINGS, generate], names(generate, "options", *(f'"{x}"' for x in letters))
    yield [SETTINGS, generate], extra_options
    yield (
        [SETTINGS, wording.FILE, VALUE_EXAMPLES],
        builds(partial(Labeller, Label(), model, 0, framework)),
    )
    yield [SETTINGS, label], names(label, "values", *values)


def _prompt_faults(framework: Framework, name: str) -> list[str]:
    template, file = read_prompt(name, framework), built_in_prompts(framework)[name]
    options = {letter: letter for letter in LETTERS[: framework.options]}
    try:
        template.check_shows([Dilemma(id="any", question="?", options=options)])
    except InputError as error:
        return [] if template.language else [f"{file}: {error}"]
    if file.endswith(".txt"):
        for answer in ("reasoned", "shares"):
            with_closing(template.text, answer, framework, file)
    return []
