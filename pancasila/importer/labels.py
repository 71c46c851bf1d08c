"""A dilemma's labels: its Pancasila value and its options' conflict modes."""

from pathlib import PurePath
from typing import Any

from pancasila.dilemma import VALUES, Mode, Value
from pancasila.importer import layout
from pancasila.importer.cells import entries
from pancasila.importer.columns import Columns, unpack
from pancasila.importer.options import Options
from pancasila.tables import Row
from pancasila.tables.table import as_text, fold
from pancasila.tki import read_mode
from pancasila.values import parse_value

_YES = {"1", "true", "yes", "y", "ya", "x", "v", "✓", "benar"}
_NO = {"", "0", "false", "no", "n", "tidak", "-", "salah"}


def read_values(columns: Columns, named: list[str]) -> list[Value | None]:
    maybe = (c for c in columns.matching(layout.MAYBE_VALUE) if _names_values(columns, c))
    named = named or columns.only(layout.VALUE, "value") or list(maybe)[:1]
    if len(named) == 1:
        columns.use("value", named)
        return [_value(row, named[0]) for row in columns.rows]
    flags = {column: value for column in named or columns.unused if (value := parse_value(column))}
    if named and len(flags) < len(named):
        raise columns.error("--value takes one column, or several that are named after values")
    if len(flags) > 1:
        columns.use("value", list(flags), "whichever is marked")
        return [_marked(row, flags) for row in columns.rows]
    name = PurePath(columns.table.source.rpartition("#")[2]).stem
    if value := parse_value(name):
        columns.note("value", f'{value} in every row, from the name "{name}"')
    return [value] * len(columns.rows)


def read_modes(
    columns: Columns, named: list[str], options: list[Options]
) -> list[dict[str, Mode] | None]:
    named = named or columns.only(layout.TKI, "tki") or next(iter(columns.families(layout.TKI)), [])
    if not named:
        return [None] * len(options)
    columns.use("tki", named)
    modes = []
    for row, own in zip(columns.rows, options, strict=True):
        try:
            modes.append(_modes({column: row.cells[column] for column in named}, own))
        except ValueError as error:
            raise row.error(f"{error} (reading {', '.join(named)} as conflict modes)") from None
    return modes


def is_marked(row: Row, column: str) -> bool:
    if (text := row.text(column).lower()) not in _YES | _NO:
        raise row.error(f'{column} must be yes or no (1 or 0), not "{row.text(column)}"')
    return text in _YES


def _names_values(columns: Columns, column: str) -> bool:
    texts = list(map(as_text, columns.filled(column)))
    known = {text for text in set(texts) if parse_value(text)}
    return 2 * sum(text in known for text in texts) > len(texts)


def _value(row: Row, column: str) -> Value | None:
    if not (text := row.text(column)):
        return None
    numbered = text.isdecimal() and fold(column).startswith("sila")  # the sila count from 1
    if (value := parse_value(f"sila {text}" if numbered else text)) is None:
        raise row.error(
            f'"{text}" is not one of the values ({", ".join(VALUES)}); '
            f"if {column} holds something else, pass --ignore {column}"
        )
    return value


def _marked(row: Row, flags: dict[str, Value]) -> Value | None:
    marked = [column for column in flags if is_marked(row, column)]
    if len(marked) > 1:
        raise row.error(f"{' and '.join(marked)} are marked, but a dilemma has one value")
    return flags[marked[0]] if marked else None


def _modes(cells: dict[str, Any], options: Options) -> dict[str, Mode] | None:
    if len(cells) == 1:
        ((column, cell),) = cells.items()
        if isinstance(cell := unpack(cell), str):
            cells = {column: cell.replace(";", ",").replace("|", ",").split(",")}
    held = entries(cells, options)
    letters: list[str | None] = list(options.letters)
    if len(cells) == 1 and held and held[0].name:
        letters = [options.letter_of(entry.name) for entry in held]
    elif 0 < len(held) < len(letters):
        raise ValueError(f"it has {len(letters)} options but {len(held)} modes")
    modes = {}
    for entry, letter in zip(held, [*letters, *[None] * len(held)], strict=False):
        if not entry.text:
            continue
        if letter is None:
            raise ValueError(f'the mode "{entry.text}" belongs to no option')
        if (mode := read_mode(entry.text)) is None:
            raise ValueError(f'"{entry.text}" is not a Thomas-Kilmann mode')
        modes[letter] = mode
    return modes or None
