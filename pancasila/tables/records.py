"""JSON, JSON Lines and Parquet: tables whose rows name their own cells."""

import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import jiter
import pyarrow as pa
from pydantic import BaseModel

from pancasila.errors import InputError
from pancasila.tables.table import (
    Row,
    RowError,
    Table,
    blank_to_none,
    check_shape,
    count_known,
    distinct,
)


def read_json(source: str, text: str, expected: frozenset[str], *, lines: bool) -> dict[str, Table]:
    """The tables in a JSON or JSON Lines text, each under its key ("" for the whole text)."""
    documents = read_documents(source, text)
    if len(documents) != 1:
        return {"": _from_records(source, documents)}
    document = documents[0][1]
    if isinstance(document, list):
        return {"": _from_records(source, enumerate(document, 1))}
    if lines or not isinstance(document, dict):
        return {"": _from_records(source, documents)}
    lists = {key: value for key, value in document.items() if _is_records(value)}
    inside = max((count_known(value[0], expected) for value in lists.values()), default=-1)
    if inside >= count_known(document, expected):
        return {k: _from_records(f"{source}#{k}", enumerate(v, 1)) for k, v in lists.items()}
    return {"": _from_records(source, _unfold(document, expected) or documents)}


def from_arrow(source: str, table: pa.Table) -> Table:
    columns = distinct(table.column_names)
    values = [map(blank_to_none, to_python(c)) for c in table.columns]
    rows = [
        Row(source, number, dict(zip(columns, cells, strict=False)))
        for number, cells in enumerate(zip(*values, strict=True), 1)
    ]
    return Table(source, columns, rows)


def to_python(column: pa.ChunkedArray) -> list[Any]:
    """With maps as dicts. pyarrow's own option for that takes three times as long."""
    convert, cells = _converter(column.type), column.to_pylist()
    return [cell if cell is None else convert(cell) for cell in cells] if convert else cells


def _converter(kind: pa.DataType) -> Callable[[Any], Any] | None:
    """None for a type that holds no map."""
    if pa.types.is_map(kind):
        inner = _converter(kind.item_type)
        return (
            (lambda pairs: {k: v and inner(v) for k, v in _dict(pairs).items()}) if inner else _dict
        )
    parts = {kind.field(n).name: _converter(kind.field(n).type) for n in range(kind.num_fields)}
    if not (own := [(name, convert) for name, convert in parts.items() if convert]):
        return None
    if pa.types.is_struct(kind):
        return lambda cell: (
            cell | {name: f(cell[name]) for name, f in own if cell[name] is not None}
        )
    return lambda cells: [cell and own[0][1](cell) for cell in cells]


def _dict(pairs: list[tuple[Any, Any]]) -> dict[Any, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a key appears twice in one map")
    return found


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


def read_documents(source: str, text: str) -> list[tuple[int, Any]]:
    """Each top-level value, or the error in it, with the line that it starts on."""
    try:
        return [(1, _parse(text))] if text.strip() else []
    except ValueError as error:
        if not str(error).startswith("trailing characters"):
            raise InputError(f"{source}: not valid JSON: {error}") from None
    check_shape(source, text.count("\n"), 1)
    indented = text.lstrip().startswith(("{\n", "{\r"))  # as jq writes them
    documents, line = [], 1
    for part in re.split(r"\n(?=\{)", text) if indented else text.split("\n"):
        try:
            if content := part.lstrip("\ufeff").strip():  # joined files keep their marks
                documents.append((line, _parse(content)))
        except ValueError as error:
            documents.append((line, error))
        line += part.count("\n") + 1
    return documents


def parse_json(content: bytes) -> Any:
    return jiter.from_json(content, catch_duplicate_keys=True)


def _parse(text: str) -> Any:
    value = parse_json(text.encode())
    return _parse(value) if _is_json(value) else value


def _is_json(value: Any) -> bool:
    """Whether it was saved as JSON twice over."""
    return isinstance(value, str) and value.lstrip().startswith(("{", "["))


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _is_split(document: dict[str, Any]) -> bool:
    """Whether it is like {"columns": [name], "data": [[cell]]}, as pandas may write it."""
    names, data = document.get("columns"), document.get("data")
    if not (isinstance(names, list) and isinstance(data, list)):
        return False
    are_names = all(isinstance(name, str) for name in names) and len(set(names)) == len(names)
    return are_names and all(isinstance(cells, list) and len(cells) == len(names) for cells in data)


def _unfold(document: dict[str, Any], expected: frozenset[str]) -> list[tuple[int, Any]]:
    """The rows of {column: [cell]}, {column: {index: cell}} or {key: row}; else none."""
    parts = list(document.values())
    rows: list[Any] = []
    if _is_split(document):
        rows = [dict(zip(document["columns"], cells, strict=True)) for cells in document["data"]]
    elif all(isinstance(part, list) and len(part) == len(parts[0]) for part in parts):
        rows = [dict(zip(document, cells, strict=True)) for cells in zip(*parts, strict=True)]
    elif all(isinstance(part, dict) for part in parts):
        if not count_known(document, expected):
            rows = [{"key": key} | part for key, part in document.items()]
        elif all(part.keys() == parts[0].keys() for part in parts):
            rows = [{name: part[index] for name, part in document.items()} for index in parts[0]]
    return list(enumerate(rows, 1))


def _from_records(source: str, records: Iterable[tuple[int, Any]]) -> Table:
    rows: list[Row] = []
    unread: list[RowError] = []
    blank: dict[str, Any] = {}
    for number, record in records:
        try:
            record = _parse(record) if _is_json(record) else record
        except ValueError as error:
            record = error
        row = Row(source, number, record)
        if isinstance(record, dict):
            blank |= dict.fromkeys(record)
            rows.append(row)
        elif isinstance(record, ValueError):
            unread.append(row.error(f"not valid JSON: {record}".replace(" line 1 ", " ")))
        else:
            unread.append(row.error("each row must be a JSON object, with a name for each field"))
    check_shape(source, len(rows), len(blank))
    for row in rows:
        row.cells = blank | {name: blank_to_none(cell) for name, cell in row.cells.items()}
    return Table(source, list(blank), rows, unread)
