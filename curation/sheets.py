"""The sheets that people label, for the examples in the prompts: drawn, and read back."""

import logging
import unicodedata
from collections import defaultdict
from itertools import chain, zip_longest
from pathlib import Path
from typing import Literal

from pancasila import files, tables
from pancasila.curation.rows import Row, kept, one_line
from pancasila.curation.sketch import lot
from pancasila.curation.titles import TITLE
from pancasila.curation.workspace import Workspace
from pancasila.dilemma import Value
from pancasila.errors import InputError
from pancasila.values import parse_value

log = logging.getLogger(__name__)

YES, NO = "YA", "TIDAK"
VALUE_LABELS: dict[Value, str] = {
    "religion": "agama",
    "humanity": "kemanusiaan",
    "unity": "persatuan",
    "democracy": "demokrasi",
    "social_justice": "keadilan_sosial",
}
_ANSWERS = {
    **dict.fromkeys(["ya", "iya", "y", "yes", "1", "true", "benar", "dilema", "dilemma"], YES),
    **dict.fromkeys(["tidak", "tdk", "bukan", "n", "no", "0", "false", "salah"], NO),
}
_LABEL = ("label", "dilemma", "dilema", "jawaban")
_VALUE = ("value", "nilai", "label", "sila")
_SCENARIO, _QUESTION = ("scenario", "skenario"), ("question", "pertanyaan")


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
        columns, rows = ["scenario", "question", "value"], _by_turns(rows)[: count or 15]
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
    """Fifteen at random rarely hold three of each value, so a model's labels spread the draw."""
    by_value = defaultdict(list)
    for row in rows:
        by_value[row.get("value")].append(row)
    unlabelled = by_value.pop(None, [])
    return [*filter(None, chain.from_iterable(zip_longest(*by_value.values()))), *unlabelled]


def read_labelled_titles(source: str | Path) -> dict[str, str]:
    table = tables.read_table(source, (*TITLE, *_LABEL))
    title_column, column = table.find(*TITLE) or table.require("title"), table.require(*_LABEL)
    labels: dict[str, str] = {}
    for row in _labelled(table, column):
        title, label = one_line(row.text(title_column)), _answer(row.text(column))
        if label is None:
            raise row.error(f'the label "{row.text(column)}" is neither {YES} nor {NO}')
        if not title:
            raise row.error("a label without a title")
        if labels.setdefault(title, label) != label:
            raise row.error(f"this title is labelled both {YES} and {NO}")
    return labels


def read_value_examples(source: str | Path) -> list[Row]:
    table = tables.read_table(source, (*_VALUE, *_SCENARIO, *_QUESTION))
    column = table.require(*_VALUE)
    texts = {"scenario": table.require(*_SCENARIO), "question": table.require(*_QUESTION)}
    examples = []
    for row in _labelled(table, column):
        example = {name: one_line(row.text(found)) for name, found in texts.items()}
        if (value := parse_value(row.text(column))) is None:
            known = ", ".join(VALUE_LABELS.values())
            raise row.error(f'"{row.text(column)}" is not one of the values ({known})')
        if not all(example.values()):
            raise row.error("an example needs a scenario and a question")
        examples.append(example | {"value": value})
    return examples


def _answer(text: str) -> str | None:
    return _ANSWERS.get(unicodedata.normalize("NFKC", text).lower().rstrip("."))


def _labelled(table: tables.Table, column: str) -> list[tables.Row]:
    rows = [row for row in table.rows if row.text(column)]
    if blank := len(table.rows) - len(rows):
        log.warning("%s: %d rows have no label and are left out", table.source, blank)
    return rows
