"""The rows that pass from stage to stage."""

import html
import re
from collections.abc import Iterable, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

Row = dict[str, Any]

_TYPES = {
    "flags": pa.list_(pa.string()),
    "replies": pa.list_(pa.string()),
    "similarity": pa.float64(),
    "format": pa.int64(),
}
FATE = ("dropped", "missing")
"""Why a row goes no further: for good, or until the next run. Both are null for a kept row."""
_OF_ONE_STAGE = {*FATE, "replies", "matched_id", "matched_title", "similarity"}
_CONTROL = re.compile(r"[\x00-\x1f\x7f-\x9f\ufeff]")
_ENTITY = re.compile(r"&(?:amp;)*(#?\w{1,10};)")


def to_table(rows: Iterable[Row], columns: Sequence[str]) -> pa.Table:
    rows = list(rows)
    letters = next((row["options"] for row in rows if row.get("options")), "AB")
    by_option = dict.fromkeys(("options", "tki"), pa.struct(dict.fromkeys(letters, pa.string())))
    schema = pa.schema({name: (_TYPES | by_option).get(name, pa.string()) for name in columns})
    return pa.Table.from_pylist(rows, schema)


def kept(table: pa.Table) -> pa.Table:
    """What the next stage takes in."""
    goes_on = pc.and_(table["dropped"].is_null(), table["missing"].is_null())
    return table.filter(goes_on).select([c for c in table.column_names if c not in _OF_ONE_STAGE])


def one_line(text: str) -> str:
    return " ".join(_CONTROL.sub(" ", text).split())


def unescape(text: str) -> str:
    """Scrapers leave HTML entities in, some twice over."""
    return _ENTITY.sub(lambda match: html.unescape(f"&{match[1]}"), text)
