"""The cells that a flag names: a column, or a path into the objects and lists that one holds."""

import re
from collections.abc import Sequence
from typing import Any

from pancasila.errors import InputError
from pancasila.importer.columns import unpack
from pancasila.tables import Row
from pancasila.tables.table import fold, quoted

_ABSENT = object()


def cells_at(rows: Sequence[Row], path: str, flag: str, absent: object = None) -> list[Any]:
    """Each row's cell at a path such as `choices.0.text` or `messages[-1].content`."""
    steps = re.findall(r"[^.\[\]]+", path)
    for way in ([path], steps):
        cells = [_follow(row.cells, way) for row in rows]
        if way and any(cell is not _ABSENT for cell in cells):
            return [absent if cell is _ABSENT else cell for cell in cells]
    columns = quoted(", ".join(rows[0].cells))
    raise InputError(
        f'{rows[0].source}: {flag}: there is no column or path "{quoted(path)}". '
        f"Its columns are: {columns}"
    )


def _follow(cell: Any, steps: Sequence[str]) -> Any:
    for step in steps:
        cell = unpack(cell)
        if isinstance(cell, dict):
            alike = (part for name, part in cell.items() if fold(str(name)) == fold(step))
            cell = cell[step] if step in cell else next(alike, _ABSENT)
        elif isinstance(cell, list) and re.fullmatch(r"-?[0-9]{1,9}", step):
            cell = cell[int(step)] if -len(cell) <= int(step) < len(cell) else _ABSENT
        else:
            return _ABSENT
    return cell
