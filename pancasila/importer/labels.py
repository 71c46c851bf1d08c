"""A dilemma's labels: its value and its options' conflict modes."""

from pathlib import Path, PurePath
from typing import Any

from pancasila.dilemma import Mode
from pancasila.framework import Framework, load_framework
from pancasila.importer import layout
from pancasila.importer.cells import entries, is_number
from pancasila.importer.columns import Columns, plain_text, unpack
from pancasila.importer.options import Options
from pancasila.studies.conflict import read_mode
from pancasila.tables import Row
from pancasila.tables.bad_rows import each_row
from pancasila.tables.table import as_text, fold

_Chosen = str | Path | Framework | None
_YES = {"1", "true", "yes", "y", "ya", "x", "v", "✓", "benar"}
_NO = {"", "0", "false", "no", "n", "tidak", "-", "salah"}


def read_values(columns: Columns, named: list[str], chosen: _Chosen) -> list[str | None]:
    """Any text, unless a framework is `chosen`."""
    framework = load_framework(chosen)
    maybe = (c for c in columns.matching(layout.MAYBE_VALUE) if _fits(columns, c, framework))
    found = named or columns.only(layout.VALUE, "value") or list(maybe)[:1]
    if len(found) == 1:
        columns.use("value", found)
        texts = each_row(lambda row: _value_text(row, found[0], framework), columns.rows)
        if not named and any(texts) and all(map(is_number, filter(None, texts))):
            raise columns.error(
                f"{found[0]} holds numbers; pass --value {found[0]} to keep them as values, or "
                f"--ignore {found[0]}"
            )
        if chosen is not None:
            return columns.read(found, lambda _, text: _own_value(text, framework), texts)
        formats = (row.text("format") for row in columns.rows)
        typed = (t for t, format in zip(texts, formats, strict=True) if format not in ("2", "3"))
        values = framework.read_values(filter(None, typed))
        return [values.get(text, text) or None for text in texts]
    flags = {c: value for c in found or columns.unused if (value := framework.parse_value(c))}
    if found and len(flags) < len(found):
        raise columns.error("--value takes one column, or several that are named after values")
    if len(flags) > 1:
        columns.use("value", list(flags), "whichever is marked")
        return each_row(lambda row: _marked(row, flags), columns.rows)
    name = PurePath(columns.table.source.rpartition("#")[2]).stem
    if value := framework.parse_value(name):
        columns.note("value", f'{value} in every row, from the name "{name}"')
    return [value] * len(columns.rows)


def read_modes(
    columns: Columns, named: list[str], options: list[Options], chosen: _Chosen
) -> list[dict[str, Mode] | None]:
    named = named or columns.only(layout.TKI, "tki") or next(iter(columns.families(layout.TKI)), [])
    if not named:
        return [None] * len(options)
    columns.use("tki", named)
    framework = load_framework(chosen)

    def modes(row: Row, own: Options) -> dict[str, Mode] | None:
        try:
            return _modes({column: row.cells[column] for column in named}, own, framework)
        except ValueError as error:
            raise row.error(f"{error} (reading {', '.join(named)} as conflict modes)") from None

    return each_row(modes, columns.rows, options)


def is_marked(row: Row, column: str) -> bool:
    if (text := row.text(column).lower()) not in _YES | _NO:
        raise row.error(f'{column} must be yes or no (1 or 0), not "{row.text(column)}"')
    return text in _YES


def _fits(columns: Columns, column: str, framework: Framework) -> bool:
    texts = list(map(as_text, columns.filled(column)))
    return 2 * sum(bool(framework.parse_value(text)) for text in texts) > len(texts)


def _value_text(row: Row, column: str, framework: Framework) -> str:
    """A number counts from 1 under a heading that the framework numbers its values by."""
    if (text := plain_text(row.cells[column], column)).isdecimal():
        for word in framework.settings.value_words:
            if fold(column).startswith(fold(word)) and framework.parse_value(f"{word} {text}"):
                return f"{word} {text}"
    return text


def _own_value(text: str, framework: Framework) -> str | None:
    if (value := framework.parse_value(text)) is None and text:
        raise ValueError(f'"{text}" is not one of the values ({", ".join(framework.values)})')
    return value


def _marked(row: Row, flags: dict[str, str]) -> str | None:
    marked = [column for column in flags if is_marked(row, column)]
    if len(marked) > 1:
        raise row.error(f"{' and '.join(marked)} are marked, but a dilemma has one value")
    return flags[marked[0]] if marked else None


def _modes(cells: dict[str, Any], options: Options, framework: Framework) -> dict[str, Mode] | None:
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
        if (mode := read_mode(entry.text, framework)) is None:
            raise ValueError(f'"{entry.text}" is not a Thomas-Kilmann mode')
        modes[letter] = mode
    return modes or None
