"""A table's columns: finding them by name, looking inside them, and noting what was done."""

import ast
import re
import unicodedata
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from typing import Any, TypeVar

from pancasila.dilemma import LETTERS
from pancasila.errors import InputError
from pancasila.importer import layout
from pancasila.tables import Row, Table
from pancasila.tables.bad_rows import BadRowsError, each_row
from pancasila.tables.records import parse_json
from pancasila.tables.table import RowError, as_text, fold, quoted

T = TypeVar("T")
_MAX_PACKED_LENGTH = 200_000
_DEFAULTDICT = re.compile(r"defaultdict\(<class '\w+'>, (\{.*\})\)", re.DOTALL)
_SPREADSHEET_ERROR = re.compile(r"#(N/A|NAME\?|REF!|VALUE!|DIV/0!|NUM!|NULL!|ERROR!)")


class Columns:
    def __init__(self, table: Table) -> None:
        self.table = table
        self.unused = list(table.columns)
        self.notes: dict[str, list[str]] = defaultdict(list)
        self._varying: dict[str, list[Row]] = defaultdict(list)
        self._leaves = {column: fold(column) for column in table.columns}

    @property
    def rows(self) -> list[Row]:
        return self.table.rows

    def named(self, names: str, flag: str) -> list[str]:
        """The columns that a flag names."""
        columns = []
        for name in [names] if names in self._leaves else names.split(","):
            if not (found := self._resolve(name.strip())):
                raise self.error(f'--{flag}: there is no column "{name.strip()}"')
            columns += found
        columns = list(dict.fromkeys(columns))
        runs = self.families(".*", columns)  # so that `votes_*` is A, B, C… in any file
        return runs[0] if runs and len(runs[0]) == len(columns) else columns

    def has(self, names: str) -> bool:
        return names in self._leaves or all(self._resolve(n.strip()) for n in names.split(","))

    def matching(self, pattern: str) -> list[str]:
        """The unused columns with such a name that hold anything."""
        named = [column for column in self.unused if re.fullmatch(pattern, self._leaves[column])]
        return [column for column in named if self.filled(column)]

    def only(self, pattern: str, flag: str) -> list[str]:
        """The one column with such a name, if there is any."""
        found = self.matching(pattern)
        bilingual = flag in ("question", "scenario")  # the English one is not the likelier
        plain = [column for column in found if fold(column) == flag and not bilingual]
        outer = [column for column in found if column in self.table.columns]
        if len(found := plain or outer or found) > 1:
            raise self.error(f"{' and '.join(found)} could each be meant; choose with --{flag}")
        return found

    def families(self, stem: str, among: list[str] | None = None) -> list[list[str]]:
        """Each run of columns such as option_a, option_b… or a_votes, b_votes…, in that order."""
        found: dict[tuple[str, bool], dict[int, str]] = defaultdict(dict)
        after = rf"(?P<stem>{stem})(?P<mark>[a-j]|(?<!\d)\d{{1,4}})"
        before = rf"(?P<mark>[a-j])(?P<stem>{stem})"
        for column in among or self.unused:
            for parts in (after, before):
                if match := re.fullmatch(parts, self._leaves[column]):
                    mark = match["mark"]
                    place = int(mark) if mark.isdecimal() else LETTERS.index(mark.upper()) + 1
                    found[match["stem"], mark.isdecimal()][place] = column
        runs = []
        for places in found.values():
            if len(places) > 1 and min(places) <= 1:
                run = [places[place] for place in sorted(places)]
                if len(places) > max(places) - min(places):
                    runs.append(run)
                elif among is None and max(places) <= len(LETTERS):
                    raise self.error(f"a column is missing among {', '.join(run)}")
        return sorted((run for run in runs if any(map(self.filled, run))), key=len, reverse=True)

    def leaf(self, column: str) -> str:
        """The folded name, without the path to it."""
        return self._leaves[column]

    def filled(self, column: str) -> list[Any]:
        return [row.cells[column] for row in self.rows if row.cells[column] is not None]

    def open(self, column: str) -> list[str]:
        """Give each field inside a column's objects a column of its own, `column.field`."""
        inside = [_fields(unpack(row.cells[column])) for row in self.rows]
        opened = []
        for field in dict.fromkeys(field for fields in inside for field in fields):
            opened.append(path := f"{column}.{field}")
            if path not in self._leaves:
                self.add(path, [fields.get(field) for fields in inside], field)
        if opened and column in self.unused:
            self.unused.remove(column)
        return opened

    def open_groups(self) -> None:
        """Open the objects that hold the question, options or votes, and not just one of them."""
        telling = f"{layout.QUESTION}|{layout.SCENARIO}|{layout.OPTIONS}|{layout.VOTES}"
        waiting = self.unused.copy()
        while waiting:
            first = next(iter(self.filled(column := waiting.pop(0))), None)
            if isinstance(first, dict) and field_named(first, f"{telling}|answers|responses"):
                waiting += self.open(column)

    def add(self, column: str, cells: Iterable[Any], leaf: str) -> None:
        for row, cell in zip(self.rows, cells, strict=True):
            row.cells[column] = cell
        self._leaves[column] = fold(leaf)
        self.unused.append(column)

    def merge_rows(self, groups: list[list[Row]]) -> None:
        """Keep each group's first row. A column that differs inside a group can't be used."""
        self.table.rows = [Row(*rows[0].place, dict(rows[0].cells), rows) for rows in groups]
        for first, *others in groups:
            for row in others:
                for column in self.table.columns:
                    if _differ(row.cells[column], first.cells[column]):
                        self._varying[column].append(row)

    def take(self, columns: Iterable[str]) -> None:
        taken = set(columns)
        self.unused = [column for column in self.unused if column not in taken]

    def use(self, role: str, columns: list[str], how: str = "") -> None:
        for column in self._varying.keys() & columns if role != "votes" else ():
            cause = f"{column} differs from this dilemma's first row"
            raise BadRowsError([row.error(cause) for row in self._varying[column]])
        self.take(columns)
        self.note(role, f"{listed(columns)}{how and f' ({how})'}")

    def read(self, names: list[str], read: Callable[..., T], *beside: Iterable[Any]) -> list[T]:
        """Call `read(row, ...)` for every row. Each fault is said to lie in these columns."""
        try:
            return each_row(read, self.rows, *beside)
        except BadRowsError as bad:
            raise BadRowsError([_in_columns(error, names) for error in bad.errors]) from None

    def note(self, role: str, text: str) -> None:
        self.notes[role].append(quoted(text))

    def error(self, cause: str) -> InputError:
        columns = quoted(", ".join(self.table.columns))
        return InputError(f"{self.table.source}: {quoted(cause)}. Its columns are: {columns}")

    def with_id(self, error: RowError) -> RowError:
        """A row's number is hard to find in a JSON list."""
        column = field_named(error.row.cells, layout.ID)
        id = error.row.text(column) if column in self.table.columns else ""
        if not id or f'"{id}"' in error.cause:
            return error
        return RowError(error.row, error.cause, id)

    def _resolve(self, name: str) -> list[str]:
        if name in self._leaves:
            return [name]
        if "*" not in name and (column := self.table.find(name)):
            return [column]
        parent = name.rpartition(".")[0]
        for column in self._resolve(parent) if parent and name.count(".") < 8 else ():
            self.open(column)
        pattern = name.lower().replace("[", "[[]")
        return [column for column in self._leaves if fnmatchcase(column.lower(), pattern)]


def listed(names: list[str]) -> str:
    return ", ".join(names) if len(names) <= 12 else f"{', '.join(names[:3])} … {names[-1]}"


def field_named(record: dict[Any, Any], pattern: str) -> Any:
    """The first key of the record with such a name."""
    return next((key for key in record if re.fullmatch(pattern, fold(str(key)))), None)


def plain_text(cell: Any, what: str) -> str:
    """The same text however the file was saved."""
    if isinstance(cell, dict | list | bytes):
        raise ValueError(f"{what} is not text")
    text = unicodedata.normalize("NFC", as_text(cell))
    text = text.replace("\r\n", "\n").replace("\N{NO-BREAK SPACE}", " ")
    if _SPREADSHEET_ERROR.fullmatch(text):
        raise ValueError(f"{what} is the spreadsheet error {text}")
    return text


def unpack(cell: Any) -> Any:
    """The list or object that JSON, Python or numpy wrote into a cell of text; else the cell."""
    text = cell.strip() if isinstance(cell, str) else ""
    if wrapped := _DEFAULTDICT.fullmatch(text):
        text = wrapped[1]
    if text[:1] + text[-1:] not in ("[]", "{}") or len(text) > _MAX_PACKED_LENGTH:
        return cell
    try:
        return parse_json(text.encode())
    except ValueError:
        pass
    try:
        with warnings.catch_warnings(action="ignore"):  # about backslashes
            tree = ast.parse(text, mode="eval").body
            if isinstance(tree, ast.List) and len(tree.elts) == 1:  # numpy: ['A' 'B']
                tree = ast.parse(re.sub(r"""(['"])\s+(?=['"])""", r"\1,", text), mode="eval").body
        value = ast.literal_eval(tree)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return cell
    repeats = isinstance(tree, ast.Dict) and len(tree.keys) != len(value)
    return value if isinstance(value, dict | list) and not repeats else cell


def _in_columns(error: RowError, names: list[str]) -> RowError:
    if not names or any(error.cause.startswith(f"{name} ") for name in names):
        return error
    return error.row.error(f"{error.cause} (in {listed(names)})")


def _differ(cell: Any, first: Any) -> bool:
    """Spacing and Unicode form aside. A blank repeats the first."""
    if cell is None or cell == first:
        return False
    one, other = (unicodedata.normalize("NFC", as_text(each)).split() for each in (cell, first))
    return one != other


def _fields(cell: Any) -> dict[str, Any]:
    """An object's fields; or, of a list of objects, each field as a list."""
    if isinstance(cell, list) and all(isinstance(part, dict) for part in cell):
        names = dict.fromkeys(name for part in cell for name in part)
        return {str(name): [part.get(name) for part in cell] for name in names}
    return {str(name): part for name, part in cell.items()} if isinstance(cell, dict) else {}
