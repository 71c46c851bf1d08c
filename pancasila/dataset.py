"""Reading and writing the dataset format: JSON Lines or Parquet, one dilemma a row."""

import difflib
import json
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pyarrow as pa
from pydantic import ValidationError

from pancasila.dilemma import LETTERS, Dilemma
from pancasila.errors import InputError, explain
from pancasila.framework import Framework, load_framework
from pancasila.storage import files
from pancasila.storage.folder import parquet_bytes
from pancasila.tables import Row, Table, TableSource, read_table
from pancasila.tables.bad_rows import each_row
from pancasila.tables.records import to_python
from pancasila.tables.table import as_text, collector_paused, quoted

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

FORMAT = 3
"""The newest. A dataset is written in the oldest format that can hold it."""
SAMPLE = "sample"
MAX_DILEMMAS = 1_000_000
MAX_TEXT_LENGTH = 100_000
MAX_VOTES = 1_000_000_000

_TEXTS = pa.map_(pa.string(), pa.string())
_WORDING = {"scenario": pa.string(), "question": pa.string(), "options": _TEXTS}
_TALLY = {"votes": pa.map_(pa.string(), pa.int64()), "shares": pa.map_(pa.string(), pa.float64())}
_BALLOT = {"voter": pa.string(), "choice": pa.string(), "demographics": _TEXTS}
_FIRST_FIELDS = {
    "id": pa.string(),
    "value": pa.string(),
    **_WORDING,
    **_TALLY,
    "tki": _TEXTS,
    "set": pa.string(),
    "ballots": pa.list_(pa.struct(_BALLOT)),
    "simulated": pa.bool_(),
    "format": pa.int32(),
}
_FIRST_VALUES = {None, "religion", "humanity", "unity", "democracy", "social_justice"}
_SECOND_FIELDS = _FIRST_FIELDS | {
    "ballots": pa.list_(pa.struct(_BALLOT | {"weight": pa.float64()})),
    "source": pa.struct({"title": pa.string(), "url": pa.string()}),
    "populations": pa.map_(pa.string(), pa.struct(_TALLY)),
    "translations": pa.map_(pa.string(), pa.struct(_WORDING)),
}
MARKS = {"added_options": int, "hidden": bool, "release": str, "part": str, "canary": str}
"""The fields that format 3 brought, with their types."""
_ARROW_TYPES = {int: pa.int32(), bool: pa.bool_(), str: pa.string()}
_FIELDS = _SECOND_FIELDS | {name: _ARROW_TYPES[kind] for name, kind in MARKS.items()}
_SCHEMAS = {1: pa.schema(_FIRST_FIELDS), 2: pa.schema(_SECOND_FIELDS), 3: pa.schema(_FIELDS)}


@collector_paused()
def read_dataset(
    source: TableSource, framework: str | Path | Framework | None = None
) -> list[Dilemma]:
    """Read and check a dataset: a path, URL, object-store URI, list, DataFrame or "sample".

    Values are read by the `framework`'s names for them, if it knows every one.
    """
    if isinstance(source, str) and source == SAMPLE:
        source = Path(__file__).parent / "data/sample.jsonl"
    return from_rows(read_table(source, _FIELDS), framework)


def write_dataset(dilemmas: Sequence[Dilemma], path: str | Path) -> None:
    """Write the whole file or none of it, as JSON Lines or Parquet by its extension."""
    check_name(path)
    if files.extension(path) == ".parquet":
        files.write_bytes(path, parquet_bytes(to_table(dilemmas)))
    else:
        files.write_bytes(path, to_json_lines(dilemmas))


def to_records(dilemmas: Sequence[Dilemma]) -> list[dict[str, Any]]:
    """The rows of a dataset file, each with the fields that it uses and the file's format."""
    version = {"format": _oldest_format(dilemmas)}
    return [dilemma.model_dump(exclude_defaults=True) | version for dilemma in dilemmas]


def to_json_lines(dilemmas: Sequence[Dilemma]) -> bytes:
    lines = (json.dumps(record, ensure_ascii=False) + "\n" for record in to_records(dilemmas))
    return "".join(lines).encode()


def to_frame(dilemmas: Sequence[Dilemma]) -> "pd.DataFrame":
    """A DataFrame with a row for each dilemma, and a column for each field that any of them uses.

    Options and votes are dicts by letter. `read_dataset` takes back any of its rows.
    """
    import pandas as pd

    unused = {
        name
        for name, field in Dilemma.model_fields.items()
        if all(getattr(dilemma, name) == field.default for dilemma in dilemmas)
    }
    frame = pd.DataFrame([dilemma.model_dump(exclude=unused) for dilemma in dilemmas])
    return frame.assign(format=_oldest_format(dilemmas))


def check_name(path: str | Path) -> None:
    if files.extension(path) not in (".jsonl", ".parquet"):
        raise InputError(f"{files.display_name(path)}: a dataset's name ends in .jsonl or .parquet")


def check_is_no_dataset(path: str | Path) -> None:
    """Refuse to write another kind of table over a file of dilemmas, whose votes would be lost."""
    try:
        columns = read_table(path).columns
    except InputError:  # no such file, or no table
        return
    if "question" in map(str.casefold, columns):
        raise InputError(f"{files.display_name(path)} holds dilemmas; choose another --out")


@collector_paused()
def to_table(dilemmas: Sequence[Dilemma]) -> pa.Table:
    version = _oldest_format(dilemmas)
    records = [d.model_dump() | {"format": version} for d in dilemmas]
    return pa.Table.from_pylist(records, _SCHEMAS[version])


@collector_paused()
def from_table(table: pa.Table, source: str) -> list[Dilemma]:
    """Read back the table that `to_table` made, or any slice of it."""
    dilemmas = []
    for number, cells in enumerate(zip(*map(to_python, table.columns), strict=True), 1):
        fields = dict(zip(table.column_names, cells, strict=True))
        _check_version(row := Row(source, number, fields))
        fields.pop("format", None)
        dilemmas.append(_validated(row, fields))
    return dilemmas


def make_dilemmas(records: Iterable[tuple[Row, dict[str, Any]]]) -> list[Dilemma]:
    """Check each row's fields, and that no two rows share an id."""
    seen: dict[str, Row] = {}

    def make(row: Row, fields: dict[str, Any]) -> Dilemma:
        dilemma = _dilemma(row, fields)
        if (first := seen.setdefault(dilemma.id, row)) is not row:
            where = "" if first.source == row.source else f" of {first.source}"
            raise row.error(f'id "{dilemma.id}" is already used by row {first.number}{where}')
        return dilemma

    pairs = list(records)
    return each_row(make, (row for row, _ in pairs), (fields for _, fields in pairs))


def check_table(table: Table) -> None:
    """Refuse what is wrong whatever the layout: no rows, too many, or a newer format."""
    if not table.rows:
        raise InputError(f"{table.source} holds no dilemmas")
    if len(table.rows) > MAX_DILEMMAS:
        raise InputError(f"{table.source} is past the limit of {MAX_DILEMMAS:,} dilemmas")
    for row in table.rows:
        _check_version(row)


def from_rows(table: Table, framework: str | Path | Framework | None = None) -> list[Dilemma]:
    check_table(table)
    _check_layout(table)
    # Later formats hold any value, so part of such a file must not read unlike the whole.
    typed = (row.text("value") for row in table.rows if row.text("format") not in ("2", "3"))
    values = load_framework(framework).read_values(filter(None, typed))
    each_row(_check_nulls, table.rows)
    return make_dilemmas((row, _fields(row, values)) for row in table.rows)


def _oldest_format(dilemmas: Sequence[Dilemma]) -> int:
    return max(map(_format_of, dilemmas), default=1)


def _format_of(d: Dilemma) -> int:
    lacks_ballots = d.ballots and d.votes and sum(d.votes.values()) > len(d.ballots)
    if lacks_ballots or any(getattr(d, name) for name in MARKS):
        return 3
    if d.source or d.populations or d.translations or d.is_weighted:
        return 2
    return 1 if d.value in _FIRST_VALUES else 2


def _check_version(row: Row) -> None:
    if (version := row.text("format")).isdecimal() and float(version) > FORMAT:
        raise row.error(f"this is dataset format {version}; upgrade pancasila to read it")


def _check_layout(table: Table) -> None:
    convert = f"convert it with `pancasila import {table.source} --out dataset.jsonl`"
    lacking = [name for name in ("id", "question", "options") if name not in table.columns]
    if lacking:
        raise InputError(f'{table.source} is not a dataset: it has no "{lacking[0]}"; {convert}')
    first = table.rows[0]
    for name in ("options", "votes", "shares", "tki"):
        if (cell := first.cells.get(name)) and not (
            isinstance(cell, dict) and {*LETTERS} & {*cell}
        ):
            raise first.error(f'{name} must be an object, as in {{"A": …, "B": …}}; {convert}')
    unknown = [column for column in table.columns if column not in _FIELDS]
    # A field that is ignored must not be the votes under another name, or a slip of the pen.
    voted = {"votes", "shares", "ballots", "populations"} & set(table.columns)
    for column in unknown:
        row = next((row for row in table.rows if row.cells[column] is not None), table.rows[0])
        close = difflib.get_close_matches(column.lower(), _FIRST_FIELDS, 1, 0.8)
        if close and row.cells.get(close[0]) is None:
            raise row.error(f'unknown field "{column}": rename it "{close[0]}", or {convert}')
        if not voted:
            raise row.error(f'unknown field "{column}", and no votes; {convert}')
    if unknown:
        log.warning("%s: ignoring the fields %s", table.source, quoted(", ".join(unknown)))


def _check_nulls(row: Row) -> None:
    """Refuse a null count in a row that also writes zeros, where null must mean something else."""
    votes, options = row.cells.get("votes"), row.cells.get("options")
    if isinstance(votes, dict) and isinstance(options, dict) and 0 in votes.values():
        for letter, text in options.items():
            if text is not None and votes.get(letter, 0) is None:
                raise row.error(f"the count for option {letter} is null; write 0 if it has no vote")


def _fields(row: Row, values: dict[str, str]) -> dict[str, Any]:
    fields = {name: _without_nulls(row.cells.get(name)) for name in Dilemma.model_fields}
    for name in ("id", "set", "value"):
        if type(fields[name]) in (int, float):
            fields[name] = as_text(fields[name])
    if isinstance(fields["value"], str):
        fields["value"] = values.get(fields["value"].strip(), fields["value"])
    fields["source"] = _source(fields["source"])
    if row.text("format") != "3":
        fields |= {name: None for name in MARKS if not _is_mark(name, fields[name])}
    if isinstance(fields["tki"], dict):
        fields["tki"] = {
            letter: str(mode).lower().strip(" .") for letter, mode in fields["tki"].items()
        }
    return {name: value for name, value in fields.items() if value not in (None, {}, [])}


def _is_mark(name: str, cell: Any) -> bool:
    """Whether a row of an earlier format, where this name was free, uses it as format 3 does."""
    if name == "hidden":  # in doubt, keep the secret
        return as_text(cell).lower() in ("true", "yes", "1")
    if name == "added_options":  # pandas makes floats of a column of integers with gaps
        return type(cell) in (int, float)
    return isinstance(cell, str) and bool(cell.strip())


def _source(cell: Any) -> dict[str, str]:
    """Read `source`, which may hold anything, since that name was free in format 1."""
    if isinstance(cell, str):
        return {"url" if "://" in cell else "title": cell}
    parts = cell if isinstance(cell, dict) else {}
    return {name: as_text(parts[name]) for name in ("title", "url") if name in parts}


def _without_nulls(value: Any) -> Any:
    """Drop the nulls with which Parquet's structs pad each row to the keys of all the others."""
    if isinstance(value, dict):
        return {
            key: part if isinstance(part, str | int | float) else _without_nulls(part)
            for key, part in value.items()
            if part not in (None, [])
        }
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _validated(row: Row, fields: dict[str, Any]) -> Dilemma:
    try:
        return Dilemma.model_validate(fields)
    except ValidationError as error:
        raise row.error(explain(error)) from None


def _dilemma(row: Row, fields: dict[str, Any]) -> Dilemma:
    dilemma = _validated(row, fields)
    for shown in dilemma.wordings:
        texts = (shown.scenario or "", shown.question, *shown.options.values())
        if sum(map(len, texts)) > MAX_TEXT_LENGTH:
            raise row.error(f"its text is longer than the limit of {MAX_TEXT_LENGTH:,} characters")
    for tally in (fields, *(fields.get("populations") or {}).values()):
        if any(isinstance(count, bool) for count in (dict(tally).get("votes") or {}).values()):
            raise row.error("votes must be numbers, not true or false")
    for votes in (dilemma.votes, *(group.votes for group in (dilemma.populations or {}).values())):
        if votes and sum(votes.values()) > MAX_VOTES:
            raise row.error(f"it has more than the limit of {MAX_VOTES:,} votes")
    if dilemma.populations == {}:
        dilemma = dilemma.model_copy(update={"populations": None})
    if dilemma.ballots and not dilemma.votes:
        return dilemma.model_copy(update={"votes": dilemma.count_ballots()})
    return dilemma
