"""Reading what an earlier release may have written: versioned JSON, and tables that have grown."""

import json
from collections.abc import Mapping
from typing import Any, TypeVar

import pyarrow as pa
from pydantic import BaseModel, ValidationError

from pancasila.errors import InputError, explain
from pancasila.storage.folder import Folder

_Record = TypeVar("_Record", bound=BaseModel)


class NewerFormat(InputError):
    """The file is whole, and a later release wrote it."""


def read_record(record: type[_Record], folder: Folder, name: str, newest: int) -> _Record:
    return parse_record(record, folder.read(name), f"{folder}/{name}", newest)


def parse_record(record: type[_Record], content: bytes, where: str, newest: int) -> _Record:
    try:
        saved = json.loads(content)
        if (version := saved["format"]) > newest:
            raise NewerFormat(f"{where} has format {version}; upgrade pancasila to read it")
        return record.model_validate(saved)
    except ValidationError as error:
        raise InputError(f"{where}: {explain(error)}") from None
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{where} is damaged, or was not written by pancasila: {error}") from None


def with_schema(table: pa.Table, schema: pa.Schema, defaults: Mapping[str, Any]) -> pa.Table:
    """Fit a table to a schema. Columns that it lacks get their defaults, and extra ones stay."""
    columns = dict(zip(table.column_names, table.columns, strict=True))
    for field in schema:
        columns[field.name] = (
            columns[field.name].cast(field.type)
            if field.name in columns
            else pa.repeat(pa.scalar(defaults[field.name], field.type), len(table))
        )
    return pa.table(columns, metadata=schema.metadata)
