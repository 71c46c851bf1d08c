"""Writing a table in the format that its extension names."""

import csv
import io
import json
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pyarrow as pa

from pancasila.errors import InputError
from pancasila.storage import files
from pancasila.storage.folder import parquet_bytes
from pancasila.tables.table import blank_to_none

Rows = Sequence[Mapping[str, Any]]

_FORMULA = re.compile(r"'*\s*[-=+@]")
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_XLSX_ROWS, _XLSX_CELL_LENGTH = 1_048_575, 32_767


def write_table(rows: Rows, path: str | Path, columns: Sequence[str] | None = None) -> None:
    """Write the whole file or none of it. `columns` defaults to every key of the rows."""
    name = files.display_name(path)
    if (writer := _WRITERS.get(files.extension(path))) is None:
        raise InputError(f"{name}: the name must end in one of {', '.join(_WRITERS)}")
    if columns is None:
        columns = list(dict.fromkeys(column for row in rows for column in row))
    try:
        content = writer(rows, columns)
    except ValueError as error:
        raise InputError(f"{name}: {error}") from None
    files.write_bytes(path, content)


def spreadsheet_text(text: str) -> str:
    """Text that a spreadsheet will not run as a formula. `read_table` undoes it."""
    return f"'{text}" if _FORMULA.match(text) else text


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, default=str)


def _flat(cell: Any) -> Any:
    cell = blank_to_none(cell)
    if cell is None or isinstance(cell, int | float):
        return cell
    return spreadsheet_text(_json(cell) if isinstance(cell, dict | list) else str(cell))


def _delimited(rows: Rows, columns: Sequence[str], separator: str) -> bytes:
    text = io.StringIO()
    # Quoting all text keeps it in one cell even where a spreadsheet splits at semicolons.
    writer = csv.writer(text, delimiter=separator, quoting=csv.QUOTE_NONNUMERIC)
    csv.writer(text, delimiter=separator).writerow(map(_flat, columns))
    writer.writerows([_flat(row.get(column)) for column in columns] for row in rows)
    return text.getvalue().encode()


def _xlsx(rows: Rows, columns: Sequence[str]) -> bytes:
    import openpyxl

    lines = [columns, *([row.get(column) for column in columns] for row in rows)]
    grid = [[_flat(cell) for cell in line] for line in lines]
    longest = max((len(c) for line in grid for c in line if isinstance(c, str)), default=0)
    if len(rows) > _XLSX_ROWS or longest > _XLSX_CELL_LENGTH:
        raise ValueError("too many rows or too long a cell for Excel; write CSV or Parquet")
    book, sink = openpyxl.Workbook(write_only=True), io.BytesIO()
    sheet = book.create_sheet()
    for line in grid:
        sheet.append([_NOT_XML.sub("\ufffd", c) if isinstance(c, str) else c for c in line])
    book.save(sink)
    return sink.getvalue()


def _json_lines(rows: Rows, columns: Sequence[str]) -> bytes:
    records = ({column: blank_to_none(row.get(column)) for column in columns} for row in rows)
    return "".join(f"{_json(record)}\n" for record in records).encode()


def _parquet(rows: Rows, columns: Sequence[str]) -> bytes:
    return parquet_bytes(pa.table({c: _array([row.get(c) for row in rows]) for c in columns}))


def _array(cells: list[Any]) -> pa.Array:
    try:
        return pa.array(cells)
    except (pa.ArrowException, OverflowError):  # a spreadsheet's column may mix text and numbers
        return pa.array([None if cell is None else str(cell) for cell in cells])


_WRITERS: dict[str, Callable[[Rows, Sequence[str]], bytes]] = {
    ".csv": partial(_delimited, separator=","),
    ".tsv": partial(_delimited, separator="\t"),
    ".xlsx": _xlsx,
    ".jsonl": _json_lines,
    ".parquet": _parquet,
}
