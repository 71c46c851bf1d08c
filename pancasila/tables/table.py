"""A table in memory, whose rows know where they came from."""

import gc
import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from pancasila.errors import InputError
from pancasila.text import printable

MAX_ROWS = 5_000_000
MAX_CELLS = 50_000_000
_MAX_MESSAGE = 600


class Formatted(float):
    """A number that a spreadsheet shows as other text, such as 0.5 for "50%"."""

    number_format = ""


@dataclass(slots=True)
class Row:
    source: str
    number: int
    """As the user sees it: a spreadsheet's row, a line of JSON Lines, a place in a list."""
    cells: dict[str, Any]
    """One for each column of the table; a blank one is None."""
    merged: "Sequence[Row]" = ()
    """The rows that it stands for, if it was made of several."""

    @property
    def place(self) -> tuple[str, int]:
        return self.source, self.number

    def holding(self, cells: dict[str, Any] | None = None) -> "Row":
        """At the same place, with other cells or a copy of its own."""
        return Row(*self.place, dict(self.cells) if cells is None else cells, self.merged)

    def text(self, column: str | None) -> str:
        return "" if column is None else as_text(self.cells.get(column))

    def error(self, cause: str) -> "RowError":
        return RowError(self, cause)


class RowError(InputError):
    def __init__(self, row: Row, cause: str, id: str = "") -> None:
        super().__init__(row, cause, id)
        self.row, self.cause, self.id = row, cause, id

    def __str__(self) -> str:
        cause = f'{self.cause} (id "{self.id}")' if self.id else self.cause
        return f"{self.row.source}, row {self.row.number}: {quoted(cause)}"


@dataclass
class Table:
    source: str
    columns: list[str]
    rows: list[Row]
    unread: list[RowError] = field(default_factory=list)
    """The rows that could not be taken apart."""

    def find(self, *aliases: str) -> str | None:
        """The column of the first alias that has one, ignoring case, spaces and punctuation."""
        for alias in aliases:
            if alias in self.columns:
                return alias
            for column in self.columns:
                if fold(column) == fold(alias) != "":
                    return column
        return None

    def require(self, *aliases: str) -> str:
        if (column := self.find(*aliases)) is None:
            wanted = " or ".join(f'"{alias}"' for alias in aliases)
            found = quoted(", ".join(self.columns))
            raise InputError(f"{self.source} has no column {wanted}; its columns are: {found}")
        return column


def fold(name: str) -> str:
    """A name without its case, spaces and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", name).casefold()))


def as_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():  # a spreadsheet's 7 arrives as 7.0
        cell = int(cell)
    return "" if cell is None else str(cell).strip()


def blank_to_none(cell: Any) -> Any:
    if isinstance(cell, str):
        return None if not cell or cell.isspace() else cell
    return None if cell != cell else cell  # NaN is pandas' blank


def quoted(text: str) -> str:
    """Users' text, fit for a message."""
    return printable(text, limit=_MAX_MESSAGE)


def distinct(names: Iterable[str]) -> list[str]:
    """The names, with " (2)", " (3)"… after those that repeat."""
    repeats: dict[str, int] = {}
    for name in names:
        candidate = name
        while candidate in repeats:
            repeats[name] += 1
            candidate = f"{name} ({repeats[name]})"
        repeats[candidate] = 1
    return list(repeats)


def count_known(names: Iterable[Any], expected: frozenset[str]) -> int:
    """How many of the expected (folded) column names are among these."""
    return len(expected & {fold(n) for n in names if isinstance(n, str) and len(n) < 200})


@contextmanager
def collector_paused() -> Iterator[None]:
    """Rows hold no cycles, and searching them for some takes as long as reading them."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


def check_shape(source: str, rows: int, columns: int) -> None:
    if rows > MAX_ROWS or rows * columns > MAX_CELLS:
        raise InputError(f"{source} is past the limit of {MAX_ROWS:,} rows or {MAX_CELLS:,} cells")
