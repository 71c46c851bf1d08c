"""CSV, TSV and plain text, whatever the separator."""

import csv
import re
from collections.abc import Iterator
from itertools import islice

from pancasila.errors import InputError
from pancasila.tables.grid import HEAD_ROWS, find_header, from_grid
from pancasila.tables.table import Row, Table, check_shape, count_known

MAX_CELL_LENGTH = 1_000_000
_SEPARATORS = ",;\t|"
_ONE_COLUMN = "\x1f"  # a separator that no text holds
_LINE = re.compile(r"[^\n]*\n|[^\n]+")

csv.field_size_limit(max(csv.field_size_limit(), MAX_CELL_LENGTH))


def read_delimited(source: str, text: str, expected: frozenset[str], *, plain: bool) -> Table:
    """A `plain` text with no expected header is one column, with a row for each line."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    check_shape(source, text.count("\n"), 1)
    if declared := re.match(r"sep=([,;\t|])\n", text):  # Excel's own hint, which it does not show
        return _read(source, text[declared.end() :], declared[1], expected)
    fits = {separator: _fit(text, separator, expected) for separator in _SEPARATORS}
    separator = max(fits, key=fits.__getitem__)
    known, even, width = fits[separator]
    if plain and separator == "," and even < 0.5 and 2 * known <= width:
        # A sentence that holds a column's name, as in "Sejarah, Tanggal, dan Tema", is no header.
        known, _, width = _fit(text, _ONE_COLUMN, expected)
    if plain and not known:
        return _read_lines(source, text)
    if plain and width == 1:
        return from_grid(source, ([line] for line in text.split("\n")), expected)
    return _read(source, text, separator if width > 1 else _ONE_COLUMN, expected)


def _fit(text: str, separator: str, expected: frozenset[str]) -> tuple[int, float, int]:
    """The header's expected names, the share of rows that are as wide, and that width."""
    try:
        rows = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True)
        head = list(islice(rows, HEAD_ROWS)) or [[]]
    except csv.Error:
        return 0, 0, 0
    start = find_header(head, expected)
    widths = [len(cells) for cells in head[start:] if cells] or [0]
    even = widths.count(widths[0]) / sum(map(bool, head)) if widths[0] > 1 else 0
    return count_known(head[start], expected), even, widths[0]


def _read(source: str, text: str, separator: str, expected: frozenset[str]) -> Table:
    try:
        return from_grid(source, _rows(source, text, separator), expected)
    except _QuoteError:
        lines = [line.split("\t") for line in text.split("\n")]
        if separator == "\t" and len({len(cells) for cells in lines if cells != [""]}) == 1:
            return from_grid(source, lines, expected)  # many TSV writers quote nothing
    unpadded = re.sub(rf'" +(?=[{separator}\n]|\Z)', '"', text)
    return from_grid(source, _rows(source, unpadded, separator), expected)


class _QuoteError(InputError):
    pass


def _rows(source: str, text: str, separator: str) -> Iterator[list[str]]:
    # Strict, because otherwise a stray quote swallows the rows after it without a word.
    reader = csv.reader(_lines(text), delimiter=separator, skipinitialspace=True, strict=True)
    done = 0
    try:
        for cells in reader:
            yield cells
            done += 1
    except csv.Error as error:
        cause = 'a quote (") is not closed at the end of its cell; write one inside a cell as ""'
        if "limit" in str(error):
            cause = f"a cell is longer than the limit of {MAX_CELL_LENGTH:,} characters"
        raise _QuoteError(f"{source}, row {done + 1}: {cause}") from None


def _lines(text: str) -> Iterator[str]:
    return (line[0] for line in _LINE.finditer(text))


def _read_lines(source: str, text: str) -> Table:
    lines = enumerate(text.split("\n"), 1)
    rows = [Row(source, number, {"text": line}) for number, line in lines if line.strip()]
    return Table(source, ["text"] if rows else [], rows)
