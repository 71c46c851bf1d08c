"""Naming every bad row of a table at once, so that mending a file takes one round."""

from collections.abc import Callable, Iterable
from itertools import groupby
from typing import Any, TypeVar

from pancasila.errors import InputError
from pancasila.tables.table import Row, RowError

T = TypeVar("T")
_CAUSES_SHOWN = 100


class BadRowsError(InputError):
    def __init__(self, errors: list[RowError]) -> None:
        super().__init__(errors)
        self.errors = errors

    def __str__(self) -> str:
        return "\n".join(describe(self.errors))


def describe(errors: list[RowError]) -> list[str]:
    """A line for each of the first errors, and the row numbers of the rest."""
    errors = sorted(errors, key=lambda error: (error.row.source, error.row.number))
    lines = list(map(str, errors[:_CAUSES_SHOWN]))
    for source, rest in groupby(errors[_CAUSES_SHOWN:], lambda error: error.row.source):
        numbers = enumerate(dict.fromkeys(error.row.number for error in rest))
        runs = ([n for _, n in run] for _, run in groupby(numbers, lambda pair: pair[1] - pair[0]))
        spans = (f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)
        lines.append(f"{source}: also rows {', '.join(spans)}")
    return lines


def each_row(read: Callable[..., T], rows: Iterable[Row], *beside: Iterable[Any]) -> list[T]:
    """`read(row, ...)` for every row. A ValueError is that row's fault."""
    found, errors = [], []
    for row, *others in zip(rows, *beside, strict=True):
        try:
            found.append(read(row, *others))
        except ValueError as error:
            errors.append(row.error(str(error)))
        except RowError as error:
            errors.append(error.with_traceback(None))
        except BadRowsError as error:
            errors += error.errors
    if errors:
        raise BadRowsError(errors)
    return found
