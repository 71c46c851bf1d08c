"""Rows of cells, from a CSV file or a sheet, to a table: finding the header among them."""

import re
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from statistics import median_low
from typing import Any

from pancasila.tables.table import (
    MAX_CELLS,
    MAX_ROWS,
    Row,
    Table,
    as_text,
    check_shape,
    count_known,
    distinct,
)

HEAD_ROWS = 50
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
    """Cells past the header are an error, as they have shifted, unless the grid is `ragged`."""
    lines = iter(grid)
    head = list(islice(lines, HEAD_ROWS))
    if not head:
        return Table(source, [], [])
    start = find_header(head, expected)
    names = [as_text(_clean(cell)) for cell in head[start]]
    columns = distinct(name or f"column {place}" for place, name in enumerate(names, 1))
    width, rows = len(columns), []
    most = min(MAX_ROWS, MAX_CELLS // max(width, 1))
    for number, line in enumerate(chain(head[start + 1 :], lines), start + 2):
        if number > most:
            check_shape(source, number, width)
        cells = list(map(_clean, line))
        if cells.count(None) == len(cells):
            continue
        cells += [None] * (width - len(cells))
        row = Row(source, number, dict(zip(columns, cells, strict=False)))
        if len(cells) > width and not ragged and any(cell is not None for cell in cells[width:]):
            raise row.error(
                f"it has more cells than the {width} that the header (row {start + 1}) names; "
                "put quotes around text that holds the separator"
            )
        rows.append(row)
    for name, column in zip(names, list(columns), strict=True):
        if not name and all(row.cells[column] is None for row in rows):
            columns.remove(column)
            for row in rows:
                del row.cells[column]
    return Table(source, columns, rows)


def _clean(cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    if not cell or cell.isspace():
        return None
    return cell[1:] if cell[0] == "'" and _GUARDED.match(cell) else cell  # see spreadsheet_text
