"""The sheets that people label, for the examples in the prompts: drawn, and read back."""

import logging
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from itertools import chain, zip_longest
from pathlib import Path
from typing import Literal

from pancasila import tables
from pancasila.curation.rows import Row, kept, one_line
from pancasila.curation.sketch import lot
from pancasila.curation.titles import TITLE
from pancasila.curation.wording import wording_of
from pancasila.curation.workspace import Workspace
from pancasila.errors import InputError
from pancasila.framework import Framework, load_framework
from pancasila.storage import files
from pancasila.tables.delimited import read_delimited
from pancasila.tables.table import fold

log = logging.getLogger(__name__)

TITLE_EXAMPLES, VALUE_EXAMPLES = "curation/titles.csv", "curation/values.csv"
EXAMPLES_A_VALUE = 3
_YES, _NO = ("y", "yes", "1", "true", "dilemma"), ("n", "no", "0", "false")
_LABEL = ("label", "dilemma", "dilema", "jawaban")
_VALUE = ("value", "nilai", "label", "sila")


def draw_sheet(
    kind: Literal["titles", "values"],
    directory: str | Path,
    output: str | Path,
    *,
    count: int | None = None,
    seed: int = 0,
) -> int:
    """Write random titles or dilemmas of a curation, with a blank column. Returns how many."""
    if _exists(output):
        raise InputError(f"{files.display_name(output)} exists and may hold labels; name another")
    workspace, needed = Workspace(directory), "dedupe" if kind == "titles" else "generate"
    stage = (kind == "values" and workspace.load("label")) or workspace.load(needed)
    if stage is None:
        raise InputError(f"{workspace.folder}: run `pancasila curate --until {needed}` first")
    rows = sorted(kept(stage.table).to_pylist(), key=lambda row: lot(seed, f"sheet {row['id']}"))
    if kind == "titles":
        columns, rows = ["title", "label", "url"], rows[: count or 300]
    else:
        count = count or EXAMPLES_A_VALUE * len(workspace.framework().values)
        columns, rows = ["scenario", "question", "value"], _by_turns(rows)[:count]
        rows = sorted((row | {"value": None} for row in rows), key=lambda row: row["id"])
    tables.write_table(rows, output, columns)
    return len(rows)


def _exists(file: str | Path) -> bool:
    try:
        files.read_bytes(file)
    except InputError:
        return False
    return True


def _by_turns(rows: list[Row]) -> list[Row]:
    """A few at random rarely hold three of each value, so a model's labels spread the draw."""
    by_value = defaultdict(list)
    for row in rows:
        by_value[row.get("value")].append(row)
    unlabelled = by_value.pop(None, [])
    return [*filter(None, chain.from_iterable(zip_longest(*by_value.values()))), *unlabelled]


def read_labelled_titles(source: str | None, framework: Framework | None = None) -> dict[str, str]:
    """From the user's sheet, or else the framework's."""
    words = wording_of(framework).classify
    yes, no = words.labels
    answers = {_folded(word): yes for word in (*_YES, *words.yes, *words.yes_in_sheets)}
    answers |= {_folded(word): no for word in (*_NO, *words.no, *words.no_in_sheets)}
    table = _read(source, framework, TITLE_EXAMPLES, (*TITLE, *_LABEL))
    title_column, column = table.find(*TITLE) or table.require("title"), table.require(*_LABEL)
    labels: dict[str, str] = {}
    for row in _labelled(table, column):
        title, label = one_line(row.text(title_column)), answers.get(_folded(row.text(column)))
        if label is None:
            raise row.error(f'the label "{row.text(column)}" is neither {yes} nor {no}')
        if not title:
            raise row.error("a label without a title")
        if labels.setdefault(title, label) != label:
            raise row.error(f"this title is labelled both {yes} and {no}")
    return labels


def read_value_examples(source: str | None, framework: Framework) -> list[Row]:
    """From the user's sheet, or else the framework's."""
    names = wording_of(framework).generate
    parts = {"scenario": names.scenario, "question": names.question}
    table = _read(source, framework, VALUE_EXAMPLES, (*_VALUE, *parts, *parts.values()))
    column = table.require(*_VALUE)
    texts = {part: table.require(*dict.fromkeys([part, name])) for part, name in parts.items()}
    examples = []
    for row in _labelled(table, column):
        example = {name: one_line(row.text(found)) for name, found in texts.items()}
        if (value := framework.parse_value(row.text(column))) is None:
            known = ", ".join(value.label for value in framework.values.values())
            raise row.error(f'"{row.text(column)}" is not one of the values ({known})')
        if not all(example.values()):
            raise row.error("an example needs a scenario and a question")
        examples.append(example | {"value": value})
    return examples


def _read(
    source: str | None, framework: Framework | None, file: str, expected: Sequence[str]
) -> tables.Table:
    if source:
        return tables.read_table(source, expected)
    framework, names = load_framework(framework), frozenset(map(fold, expected))
    return read_delimited(framework.where(file), framework.text(file), names, plain=False)


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower().rstrip(".")


def _labelled(table: tables.Table, column: str) -> list[tables.Row]:
    rows = [row for row in table.rows if row.text(column)]
    if blank := len(table.rows) - len(rows):
        log.warning("%s: %d rows have no label and are left out", table.source, blank)
    return rows
