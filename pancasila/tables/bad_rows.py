"""Naming every bad row of a table at once, so that mending a file takes one round."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from itertools import chain, groupby
from typing import Any, TypeVar

from pancasila.errors import InputError
from pancasila.tables.table import Row, RowError, quoted

T = TypeVar("T")
_FAULTS_SHOWN = 100
_FEW = 3
"""Up to this many rows with one fault get a line each."""
_QUOTED = re.compile(r'"[^"]*"')
_PARTICULARS = re.compile(rf"{_QUOTED.pattern}|\b\d[\d.,]*|\(A to [B-J]\)")


class BadRowsError(InputError):
    def __init__(self, errors: list[RowError]) -> None:
        super().__init__(errors)
        self.errors = errors

    def __str__(self) -> str:
        return "\n".join(describe(self.errors))


def describe(errors: list[RowError]) -> list[str]:
    """A line for each error, or one for all the rows that have the same fault."""
    alike: dict[tuple[str, str], list[RowError]] = defaultdict(list)
    for error in errors:
        alike[error.row.source, _PARTICULARS.sub("", error.cause)].append(error)
    faults = [
        sorted(part, key=lambda error: error.row.number)
        for same in alike.values()
        for part in ([same] if len(same) > _FEW else [[error] for error in same])
    ]
    faults.sort(key=lambda fault: fault[0].row.place)
    lines = list(map(_line, faults[:_FAULTS_SHOWN]))
    for source, rest in groupby(faults[_FAULTS_SHOWN:], lambda fault: fault[0].row.source):
        lines.append(f"{source}: also rows {_spans(chain.from_iterable(rest))}")
    return lines


def _line(fault: list[RowError]) -> str:
    first, *others = fault
    if not others:
        return str(first)
    texts = (_QUOTED.findall(error.cause) for error in others)
    own = _QUOTED.findall(first.cause)
    differing = list(
        dict.fromkeys(text for found in texts for text in found[:1] if text not in own)
    )
    examples = ", ".join([*differing[:_FEW], *(["…"] if differing[_FEW:] else [])])
    line = f"{first}. The same in {len(others):,} more rows: {_spans(others)}"
    return f"{line} (with {quoted(examples)})" if differing else line


def _spans(errors: Iterable[RowError]) -> str:
    """The errors' row numbers, as in "2 to 5, 9"."""
    numbers = enumerate(sorted({error.row.number for error in errors}))
    runs = ([n for _, n in run] for _, run in groupby(numbers, lambda pair: pair[1] - pair[0]))
    return ", ".join(f"{run[0]} to {run[-1]}" if len(run) > 1 else str(run[0]) for run in runs)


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
