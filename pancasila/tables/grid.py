"""Rows of cells, from a CSV file or a sheet, to a table: finding the header among them."""

import logging
import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice, zip_longest
from statistics import median_low
from typing import Any

from pancasila.tables.table import (
    Row,
    RowError,
    Table,
    as_text,
    check_shape,
    count_known,
    distinct,
)

log = logging.getLogger(__name__)

HEAD_ROWS = 50
_QUOTE = "put quotes around text that holds the separator"
_GUARDED = re.compile(r"'+\s*[-=+@]")


def find_header(head: Sequence[Sequence[Any]], expected: frozenset[str]) -> int:
    """The row with the most expected names; failing that, the first as wide as a row of data."""
    filled = [sum(1 for cell in cells if as_text(cell)) for cells in head]
    usual = median_low([count for count in filled if count] or [0])
    return max(
        range(len(head)),
        key=lambda index: (count_known(head[index], expected), 2 * filled[index] > usual),
    )


def from_grid(
    source: str, grid: Iterable[Sequence[Any]], expected: frozenset[str], *, ragged: bool = False
) -> Table:
    """Cells past the header's end have shifted, which is an error, unless the grid is `ragged`."""
    lines = iter(grid)
    head = list(islice(lines, HEAD_ROWS)) or [[]]
    start = find_header(head, expected)
    if any(map(_cells, head[:start])):
        log.info("%s: the header is row %d; the rows above it are skipped", source, start + 1)
    names = list(map(as_text, _cells(head[start])))
    columns, rows, unread = _columns(names), list[Row](), list[RowError]()
    for number, line in enumerate(chain(head[start + 1 :], lines), start + 2):
        if not (cells := _cells(line)):
            continue
        if len(cells) > len(columns):
            if len(cells) > len(head[start]) and not ragged:
                cause = f"it has more cells than the header (row {start + 1}); {_QUOTE}"
                unread.append(Row(source, number, {}).error(cause))
                continue
            names += [""] * (len(cells) - len(names))
            columns = _columns(names)
        check_shape(source, len(rows), len(columns))
        rows.append(Row(source, number, dict(zip_longest(columns, cells))))
    if "" in names:  # a column without a name is kept only if it holds something
        named = zip(columns, names, strict=True)
        columns = [c for c, name in named if name or any(r.text(c) for r in rows)]
        for row in rows:
            row.cells = {column: row.cells.get(column) for column in columns}
    return Table(source, columns, rows, unread)


def _columns(names: list[str]) -> list[str]:
    return distinct(name or f"column {place}" for place, name in enumerate(names, 1))


def _cells(line: Sequence[Any]) -> list[Any]:
    """Up to the last that holds something."""
    cells = list(map(_clean, line))
    while cells and cells[-1] is None:
        cells.pop()
    return cells


def _clean(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    if not cell or cell.isspace():
        return None
    return cell[1:] if cell[0] == "'" and _GUARDED.match(cell) else cell  # see spreadsheet_text
