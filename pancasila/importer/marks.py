"""The marks that a dataset keeps through an import: hidden, its release and its added options."""

from typing import Any

from pancasila.dataset import MARKS
from pancasila.importer.columns import Columns
from pancasila.importer.labels import is_marked
from pancasila.importer.options import Options
from pancasila.tables import Row
from pancasila.tables.bad_rows import each_row
from pancasila.tables.table import as_text

_YES_OR_NO = {"true", "false", "yes", "no", "1", "0"}


def find_marks(columns: Columns) -> list[str]:
    """Take the columns that hold marks. "release" and "part" count only beside our others."""
    found = [name for name in MARKS if name in columns.unused]
    if not {as_text(cell).lower() for cell in _cells(columns, "hidden")} <= _YES_OR_NO:
        found = [name for name in found if name != "hidden"]
    is_ours = "canary" in found or "3" in map(as_text, _cells(columns, "format"))
    if not is_ours:
        found = [name for name in found if name not in ("release", "part")]
    if found:
        columns.use("marks", found)
    return found


def read_marks(columns: Columns, marks: list[str], options: list[Options]) -> dict[str, list[Any]]:
    """Each row's marks, by field. Options that this import adds join those added before."""

    def added(row: Row, own: Options) -> int:
        before = row.text("added_options") if "added_options" in marks else ""
        if before and not before.isdecimal():
            raise ValueError(f'added_options must be a whole number, not "{before}"')
        return int(before or 0) + own.added

    found: dict[str, list[Any]] = {"added_options": each_row(added, columns.rows, options)}
    for name in marks:
        if MARKS[name] is bool:
            found[name] = [is_marked(row, name) for row in columns.rows]
        elif MARKS[name] is str:
            found[name] = [row.text(name) or None for row in columns.rows]
    return found


def _cells(columns: Columns, name: str) -> list[Any]:
    return list(columns.filled(name)) if name in columns.table.columns else []
