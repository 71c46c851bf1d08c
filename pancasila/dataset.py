"""Reading and writing the dataset format: JSON Lines or Parquet, one dilemma a row."""

import difflib
import json
import logging
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa
from pydantic import ValidationError

from pancasila import files
from pancasila.dilemma import LETTERS, Dilemma
from pancasila.errors import InputError, explain
from pancasila.folder import parquet_bytes
from pancasila.tables import Row, Table, read_table
from pancasila.tables.records import from_arrow
from pancasila.tables.table import as_text, collector_paused, printable
from pancasila.values import parse_value

log = logging.getLogger(__name__)

FORMAT = 1
SAMPLE = "sample"
MAX_DILEMMAS = 1_000_000
MAX_TEXT_LENGTH = 100_000
MAX_VOTES = 1_000_000_000

_TEXTS = pa.map_(pa.string(), pa.string())
_BALLOT = pa.struct({"voter": pa.string(), "choice": pa.string(), "demographics": _TEXTS})
_SCHEMA = pa.schema(
    {
        "id": pa.string(),
        "value": pa.string(),
        "scenario": pa.string(),
        "question": pa.string(),
        "options": _TEXTS,
        "votes": pa.map_(pa.string(), pa.int64()),
        "shares": pa.map_(pa.string(), pa.float64()),
        "tki": _TEXTS,
        "set": pa.string(),
        "ballots": pa.list_(_BALLOT),
        "simulated": pa.bool_(),
        "format": pa.int32(),
    }
)


@collector_paused()
def read_dataset(source: str | Path) -> list[Dilemma]:
    """Read and check a dataset from a path, URL or object-store URI; "sample" is bundled."""
    location = Path(__file__).parent / "data/sample.jsonl" if source == SAMPLE else source
    return from_rows(read_table(location, _SCHEMA.names))


def write_dataset(dilemmas: Sequence[Dilemma], path: str | Path) -> None:
    """Write the whole file or none of it, as JSON Lines or Parquet by its extension."""
    check_name(path)
    if files.extension(path) == ".parquet":
        files.write_bytes(path, parquet_bytes(to_table(dilemmas)))
    else:
        records = (d.model_dump(exclude_defaults=True) | {"format": FORMAT} for d in dilemmas)
        lines = (json.dumps(record, ensure_ascii=False) + "\n" for record in records)
        files.write_bytes(path, "".join(lines).encode())


def check_name(path: str | Path) -> None:
    if files.extension(path) not in (".jsonl", ".parquet"):
        raise InputError(f"{files.display_name(path)}: a dataset's name ends in .jsonl or .parquet")


def to_table(dilemmas: Sequence[Dilemma]) -> pa.Table:
    return pa.Table.from_pylist([d.model_dump() | {"format": FORMAT} for d in dilemmas], _SCHEMA)


@collector_paused()
def from_table(table: pa.Table, source: str) -> list[Dilemma]:
    return from_rows(from_arrow(source, table))


def make_dilemmas(records: Iterable[tuple[Row, dict[str, Any]]]) -> list[Dilemma]:
    """Check each row's fields, and that no two rows share an id."""
    dilemmas: list[Dilemma] = []
    seen: dict[str, Row] = {}
    for row, fields in records:
        dilemma = _dilemma(row, fields)
        if (first := seen.setdefault(dilemma.id, row)) is not row:
            where = "" if first.source == row.source else f" of {first.source}"
            raise row.error(f'id "{dilemma.id}" is already used by row {first.number}{where}')
        dilemmas.append(dilemma)
    return dilemmas


def check_table(table: Table) -> None:
    """Refuse what is wrong whatever the layout: no rows, too many, or a newer format."""
    if not table.rows:
        raise InputError(f"{table.source} holds no dilemmas")
    if len(table.rows) > MAX_DILEMMAS:
        raise InputError(f"{table.source} is past the limit of {MAX_DILEMMAS:,} dilemmas")
    for row in table.rows:
        version = row.text("format")
        if version.isdecimal() and version != str(FORMAT):
            raise row.error(f"this is dataset format {version}; upgrade pancasila to read it")


def from_rows(table: Table) -> list[Dilemma]:
    check_table(table)
    _check_layout(table)
    return make_dilemmas((row, _fields(row)) for row in table.rows)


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
    unknown = [column for column in table.columns if column not in _SCHEMA.names]
    # A field that is ignored must not be the votes under another name, or a slip of the pen.
    voted = {"votes", "shares", "ballots"} & set(table.columns)
    for column in unknown:
        row = next((row for row in table.rows if row.cells[column] is not None), table.rows[0])
        close = difflib.get_close_matches(column.lower(), _SCHEMA.names, 1, 0.8)
        if close and row.cells.get(close[0]) is None:
            raise row.error(f'unknown field "{column}": rename it "{close[0]}", or {convert}')
        if not voted:
            raise row.error(f'unknown field "{column}", and no votes; {convert}')
    if unknown:
        log.warning("%s: ignoring the fields %s", table.source, printable(", ".join(unknown)))


def _fields(row: Row) -> dict[str, Any]:
    fields = {name: _without_nulls(row.cells.get(name)) for name in Dilemma.model_fields}
    votes, options = row.cells.get("votes"), fields["options"]
    if isinstance(votes, dict) and isinstance(options, dict) and 0 in votes.values():
        for letter in options:  # a row that writes its zeros means something else by null
            if votes.get(letter, 0) is None:
                raise row.error(f"the count for option {letter} is null; write 0 if it has no vote")
    for name in ("id", "set"):
        if type(fields[name]) in (int, float):
            fields[name] = as_text(fields[name])
    if isinstance(fields["value"], str):
        fields["value"] = parse_value(fields["value"]) or fields["value"]
    if isinstance(fields["tki"], dict):
        fields["tki"] = {
            letter: str(mode).lower().strip(" .") for letter, mode in fields["tki"].items()
        }
    return {name: value for name, value in fields.items() if value not in (None, {}, [])}


def _without_nulls(value: Any) -> Any:
    """Parquet's structs pad each row with the keys of all the others."""
    if isinstance(value, dict):
        return {
            key: part if isinstance(part, str | int) else _without_nulls(part)
            for key, part in value.items()
            if part is not None
        }
    return list(map(_without_nulls, value)) if isinstance(value, list) else value


def _dilemma(row: Row, fields: dict[str, Any]) -> Dilemma:
    try:
        dilemma = Dilemma.model_validate(fields)
    except ValidationError as error:
        raise row.error(explain(error)) from None
    texts = (dilemma.scenario or "", dilemma.question, *dilemma.options.values())
    if sum(map(len, texts)) > MAX_TEXT_LENGTH:
        raise row.error(f"its text is longer than the limit of {MAX_TEXT_LENGTH:,} characters")
    if dilemma.votes and sum(dilemma.votes.values()) > MAX_VOTES:
        raise row.error(f"it has more than the limit of {MAX_VOTES:,} votes")
    if any(isinstance(count, bool) for count in fields.get("votes", {}).values()):
        raise row.error("votes must be numbers, not true or false")
    if dilemma.ballots and not dilemma.votes:
        return dilemma.model_copy(update={"votes": dilemma.count_ballots()})
    return dilemma
