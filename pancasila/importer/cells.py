"""What one row's vote cells hold, before it is known what their numbers mean."""

import re
from typing import Any, NamedTuple

from pancasila.importer import layout
from pancasila.importer.columns import field_named, plain_text, unpack
from pancasila.importer.options import Options
from pancasila.tables import Row
from pancasila.tables.table import as_text

_NOTHING = {"", "-", "\N{EN DASH}", "na", "n/a", "nan", "null", "none"}
_NUMBER = re.compile(r"-?(\d{1,15}([.,]\d*)?|\.\d+)(e-\d{1,3}|e\+?0?\d)? ?%?", re.IGNORECASE)
_PAIR = re.compile(r"(\w+) ?[:=] ?([\w.%]+)")


class Entry(NamedTuple):
    name: str
    """An option or a person; empty in a list."""
    text: str
    """A number or an answer; empty for none."""
    demographics: dict[str, str] | None = None
    weight: float | None = None
    row: Row | None = None
    """Its own, where the file has a row for each vote."""


def entries(cells: dict[str, Any], options: Options) -> list[Entry]:
    """From one column that holds all of a row's votes, or from several that hold one each."""
    if len(cells) > 1:
        return [_entry(name, cell, options) for name, cell in cells.items()]
    (cell,) = map(unpack, cells.values())
    if isinstance(cell, dict):
        return [_entry(str(name), part, options) for name, part in cell.items()]
    if isinstance(cell, list):
        return [_entry("", part, options) for part in cell]
    whole = _entry("", cell, options)
    if not whole.text or options.letter_of(whole.text):
        return [whole] if whole.text else []
    if re.fullmatch("[A-J]+", whole.text):
        return [Entry("", letter) for letter in whole.text]
    for separator in ";|\n,":
        parts = [part.strip() for part in whole.text.split(separator)]
        if len(parts) > 1 and all(map(options.letter_of, parts)):
            return [Entry("", part) for part in parts]
    text = re.sub(r" ([:=])|(?<=[:=]) ", r"\1", whole.text.strip("[]{}()"))
    parts = re.split(r"[;|\s]+" if ";" in text else r"[,|\s]+", text.strip(",;| "))
    if all(pairs := [_PAIR.fullmatch(part) for part in parts]):
        return [Entry(pair[1], pair[2]) for pair in pairs if pair]
    if any(
        len(part) > 1 and not is_number(part) and part.lower() not in _NOTHING for part in parts
    ):
        return [whole]
    return [_entry("", part, options) for part in parts]


def is_number(text: str) -> bool:
    return bool(_NUMBER.fullmatch(text))


def number(text: str) -> float:
    if text and not is_number(text):
        raise ValueError(f'"{text}" is not a number')
    return float(text.rstrip("% ").replace(",", ".") or 0)


def weight_of(cell: Any) -> float:
    text = plain_text(cell, "the weight")
    if not is_number(text) or "%" in text or number(text) <= 0:
        raise ValueError(f'the weight must be a number above 0, not "{text}"')
    return number(text)


def _entry(name: str, cell: Any, options: Options) -> Entry:
    demographics, weight, row = None, None, None
    if isinstance(cell, dict):
        if (choice := field_named(cell, layout.CHOICE)) is None:
            raise ValueError('a vote is an object with no "choice" or "answer" field')
        name = as_text(cell.get(field_named(cell, layout.VOTER) or "id")) or name
        if "voter" in cell and cell.get("weight") is not None:
            weight = weight_of(cell["weight"])
        row = cell["row"] if isinstance(cell.get("row"), Row) else None
        demographics, cell = _demographics(cell), cell[choice]
    text = plain_text(cell, "a vote")
    if text.lower() in _NOTHING and text not in options.texts:
        text = ""
    return Entry(name, text, demographics, weight, row)


def _demographics(vote: dict[str, Any]) -> dict[str, str]:
    given = vote.get("demographics")
    if not isinstance(given, dict):
        names = layout.DEMOGRAPHICS.items()
        given = {name: vote.get(field_named(vote, pattern)) for name, pattern in names}
    return {str(name): as_text(part) for name, part in given.items() if as_text(part)}
