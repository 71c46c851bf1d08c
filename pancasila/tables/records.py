"""JSON, JSON Lines and Parquet: tables whose rows name their own cells."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import pyarrow as pa
from pydantic import BaseModel

from pancasila.errors import InputError
from pancasila.tables.table import Row, Table, blank_to_none, check_shape, count_known, distinct

MAX_DEPTH = 32
_TOO_DEEP = f"nested deeper than the limit of {MAX_DEPTH} levels"
_CONTENT = re.compile(r"[^\s\ufeff]")  # joined files keep their byte-order marks
_SURROGATE = re.compile(r"[\ud800-\udfff]")


def read_json(source: str, text: str, expected: frozenset[str], *, lines: bool) -> dict[str, Table]:
    """The tables in a JSON or JSON Lines text, each under its key ("" for the whole text)."""
    documents = list(_documents(source, text))
    if len(documents) != 1:
        return {"": _from_records(source, documents)}
    document = documents[0][1]
    if isinstance(document, list):
        return {"": _from_records(source, enumerate(document, 1))}
    if lines or not isinstance(document, dict) or isinstance(document, _RepeatedKey):
        return {"": _from_records(source, documents)}
    lists = {key: value for key, value in document.items() if _is_records(value)}
    inside = max((count_known(value[0], expected) for value in lists.values()), default=-1)
    if inside >= count_known(document, expected):
        return {k: _from_records(f"{source}#{k}", enumerate(v, 1)) for k, v in lists.items()}
    return {"": _from_records(source, _unfold(document, expected) or documents)}


def from_arrow(source: str, table: pa.Table) -> Table:
    columns = distinct(table.column_names)
    values = [map(blank_to_none, _to_python(column)) for column in table.columns]
    rows = [
        Row(source, number, dict(zip(columns, cells, strict=False)))
        for number, cells in enumerate(zip(*values, strict=True), 1)
    ]
    return Table(source, columns, rows)


def from_objects(source: str, rows: Any) -> Table:
    """A DataFrame, or any sequence of mappings or records."""
    if hasattr(rows, "iloc"):
        rows = rows.reset_index() if any(rows.index.names) else rows
        rows = rows.astype(object).where(rows.notna(), None).to_dict("records")
    elif isinstance(rows, pa.Table):
        return from_arrow(source, rows)
    elif isinstance(rows, Mapping | BaseModel) or not isinstance(rows, Iterable):
        raise InputError(f"{source} is not a path, a DataFrame or a list of rows")
    return _from_records(source, enumerate(map(_plain, rows), 1))


def _plain(value: Any) -> Any:
    """As JSON would hold it, so that the caller's objects are never changed."""
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_defaults=True)
    if isinstance(value, Mapping):
        return {str(key): _plain(part) for key, part in value.items()}
    if hasattr(value, "tolist"):  # numpy's arrays and numbers
        return _plain(value.tolist())
    if not isinstance(value, list | tuple):
        return value
    if value and all(isinstance(part, tuple) and len(part) == 2 for part in value):
        return _plain(dict(value))  # a Parquet map, as pandas reads it
    return list(map(_plain, value))


def _to_python(column: pa.ChunkedArray) -> Any:
    if pa.types.is_nested(column.type):
        return column.to_pylist(maps_as_pydicts="strict")
    return column.to_pylist()


class _RepeatedKey(dict[str, Any]):
    """Stands for an object that has a key twice, until the row that holds it is known."""


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = dict(pairs)
    if len(found) == len(pairs):
        return found
    return _RepeatedKey(Counter(key for key, _ in pairs).most_common(1))


def _documents(source: str, text: str) -> Iterator[tuple[int, Any]]:
    """Each top-level value, with the line that it starts on."""
    decoder = json.JSONDecoder(object_pairs_hook=_object)
    line, start, end = 1, 0, 0
    while content := _CONTENT.search(text, end):
        line += text.count("\n", start, content.start())
        start = content.start()
        check_shape(source, line if end else 0, 1)
        try:
            document, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            place = f"line {error.lineno}, column {error.colno}"
            row = f", row {line}" if end else ""
            cause = error.msg.removesuffix(" at")
            raise InputError(f"{source}{row}: not valid JSON: {cause} at {place}") from None
        except RecursionError:
            raise InputError(f"{source}, row {line}: {_TOO_DEEP}") from None
        except ValueError:
            raise InputError(f"{source}, row {line}: a number has too many digits") from None
        yield line, document


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _unfold(document: dict[str, Any], expected: frozenset[str]) -> list[tuple[int, Any]]:
    """The rows of {column: [cell]}, {column: {index: cell}} or {key: row}; else none."""
    parts = list(document.values())
    if any(isinstance(part, _RepeatedKey) for part in parts):
        return []
    rows: list[Any] = []
    if all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        rows = [dict(zip(document, cells, strict=True)) for cells in zip(*parts, strict=True)]
    elif all(isinstance(part, dict) for part in parts):
        if not count_known(document, expected):
            rows = [{"key": key} | part for key, part in document.items()]
        elif all(part.keys() == parts[0].keys() for part in parts):
            rows = [{name: part[index] for name, part in document.items()} for index in parts[0]]
    return list(enumerate(rows, 1))


def _from_records(source: str, records: Iterable[tuple[int, Any]]) -> Table:
    rows: list[Row] = []
    blank: dict[str, Any] = {}
    for number, record in records:
        row = Row(source, number, record)
        if not isinstance(record, dict):
            raise row.error("each row must be a JSON object, with a name for each field")
        _check(row, record, 1)
        blank |= dict.fromkeys(record)
        rows.append(row)
    check_shape(source, len(rows), len(blank))
    for row in rows:
        row.cells = blank | {name: blank_to_none(cell) for name, cell in row.cells.items()}
    return Table(source, list(blank), rows)


def _check(row: Row, value: dict[str, Any] | list[Any], depth: int) -> None:
    if isinstance(value, _RepeatedKey):
        raise row.error(f'the key "{next(iter(value))}" appears twice in one object')
    if depth > MAX_DEPTH:
        raise row.error(_TOO_DEEP)
    for part in (*value, *value.values()) if isinstance(value, dict) else value:
        if isinstance(part, str):
            if not part.isascii() and _SURROGATE.search(part):
                raise row.error("a \\u escape holds half of a character")
        elif isinstance(part, dict | list):
            _check(row, part, depth + 1)
