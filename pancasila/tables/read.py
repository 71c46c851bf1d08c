"""From a file of any kind to one table."""

import io
import logging
import os
import re
import warnings
import zipfile
import zlib
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import Any

from pancasila.errors import InputError
from pancasila.storage import files
from pancasila.tables.bad_rows import BadRowsError
from pancasila.tables.delimited import read_delimited
from pancasila.tables.grid import from_grid
from pancasila.tables.parquet import read_parquet
from pancasila.tables.records import from_objects, read_json
from pancasila.tables.table import (
    Formatted,
    Row,
    Table,
    collector_paused,
    count_known,
    distinct,
    fold,
    quoted,
)

log = logging.getLogger(__name__)

TableSource = str | Path | Iterable[Any]
"""Where a file is; or the rows themselves, as a DataFrame or a list of dicts or dilemmas."""

_ZIP = b"PK\x03\x04"
_PART = re.compile(r"(.+\.(?:xlsx|json))#(.+)", re.IGNORECASE)
_FROM_SPSS = "in SPSS, export it with File > Export > CSV Data, saving value labels"
_FROM_STATA = "in Stata, export it with `export delimited using FILE.csv`"
_NOT_TABLES = {
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Excel file; save it as .xlsx",
    rb"\x1f\x8b": "compressed; unpack it first",
    rb"\s*<(?i:!doctype html|html)": "a web page; give the address of the file itself",
    rb"version https://git-lfs": "a Git LFS pointer; run `git lfs pull` to get the file",
    rb"\$FL[23]@": f"an SPSS file; {_FROM_SPSS}",
    rb"<stata_dta>": f"a Stata file; {_FROM_STATA}",
}
_NOT_TABLES_BY_EXTENSION = {
    **dict.fromkeys((".sav", ".zsav", ".por"), f"an SPSS file; {_FROM_SPSS}"),
    ".dta": f"a Stata file; {_FROM_STATA}",
    **dict.fromkeys((".sas7bdat", ".xpt"), "a SAS file; export it with `proc export dbms=csv`"),
    **dict.fromkeys((".rds", ".rdata", ".rda"), "an R file; export it with `write.csv`"),
    **dict.fromkeys((".arrow", ".feather"), "an Arrow file; save it as Parquet"),
}
_SHOWS_OTHER_TEXT = re.compile(r'[%/$€£¥]|"\w|\\\w')


def source_name(source: TableSource) -> str:
    if isinstance(source, str | os.PathLike):
        return files.display_name(source)
    return f"the {type(source).__name__}"


def read_table(
    source: TableSource,
    expect: Collection[str] = (),
    *,
    join: bool = False,
    keep_unread: bool = False,
) -> Table:
    """Read a table from a path, URL or object-store URI, or from memory.

    `expect` holds column names that the header is likely to have. They find it under title rows,
    and choose among a workbook's sheets or a JSON object's lists. Where several fit alike,
    `FILE#NAME` names one, or `join` reads them all and adds the column `key` with their names.
    Rows that cannot be taken apart are an error, or with `keep_unread`, the table's `unread`.
    """
    if isinstance(source, str | os.PathLike):
        table = _read_file(str(source), expect, join)
    else:
        table = from_objects(source_name(source), source)
    if table.unread and not keep_unread:
        raise BadRowsError(table.unread)
    return table


def _read_file(location: str, expect: Collection[str], join: bool) -> Table:
    wanted = None
    if named := _PART.fullmatch(location):
        location, wanted = named.groups()
    name, expected = files.display_name(location), frozenset(map(fold, expect)) - {""}
    parts = _read_parts(name, files.read_bytes(location), expected)
    parts = {key: table for key, table in parts.items() if table.columns or table.unread}
    if not parts:
        raise InputError(f"{name} is empty")
    listed = quoted(", ".join(parts))
    if wanted is not None:
        if wanted not in parts:
            raise InputError(f'{name} has no table "{wanted}"; it has: {listed}')
        return parts[wanted]
    fits = {key: (count_known(t.columns, expected), bool(t.rows)) for key, t in parts.items()}
    most = max(fits.values())
    best = {key: parts[key] for key in parts if fits[key] == most}
    if len(best) > 1 and not join:
        example = quoted(f"{name}#{next(iter(best))}")
        raise InputError(f'{name} holds several tables ({listed}); name one, as in "{example}"')
    if len(parts) > 1:
        log.warning("%s holds %s; reading %s", name, listed, quoted(", ".join(best)))
    return join_tables(name, list(best.items())) if len(best) > 1 else best.popitem()[1]


@collector_paused()
def _read_parts(name: str, content: bytes, expected: frozenset[str]) -> dict[str, Table]:
    for _ in range(2):  # a zipped workbook is an archive in an archive
        if content.startswith(_ZIP):
            name, content = _only_member(name, content) or (name, content)
    extension = files.extension(name)
    if extension in _NOT_TABLES_BY_EXTENSION:
        raise InputError(f"{name} is {_NOT_TABLES_BY_EXTENSION[extension]}")
    for start, what in _NOT_TABLES.items():
        if re.match(start, content):
            raise InputError(f"{name} is {what}")
    if content.startswith(b"PAR1") or extension == ".parquet":
        return {"": read_parquet(name, content)}
    if content.startswith(_ZIP) or extension == ".xlsx":
        return _read_workbook(name, content, expected)
    text = files.decode(content, name)
    lines = extension in (".jsonl", ".ndjson")
    if lines or extension == ".json" or re.match(r'[\s\[]*\{\s*"', text):
        return read_json(name, text, expected, lines=lines)
    return {"": read_delimited(name, text, expected, plain=extension == ".txt")}


def _only_member(name: str, content: bytes) -> tuple[str, bytes] | None:
    """The one file in a ZIP archive, as Google Forms and Qualtrics export; None for a workbook."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(content))
        files.check_size(f"{name}, unpacked,", sum(e.file_size for e in archive.infolist()))
        if "[Content_Types].xml" in (names := archive.namelist()):
            return None
        names = [n for n in names if not re.search(r"/$|(^|/)(\.|__MACOSX)", n)]
        if len(names) == 1 and not names[0].lower().endswith(".zip"):
            return f"{name}/{quoted(names[0])}", archive.read(names[0])
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        kind = "XLSX" if files.extension(name) == ".xlsx" else "ZIP"
        raise InputError(f"{name} is not a readable {kind} file: {error}") from None
    if "mimetype" in names:
        raise InputError(f"{name} is an OpenDocument file; save it as .xlsx or CSV")
    raise InputError(f"{name} is a ZIP archive of {len(names)} files; unpack it, and name one")


def _read_workbook(name: str, content: bytes, expected: frozenset[str]) -> dict[str, Table]:
    import openpyxl

    parts = {}
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and other things we skip
            book = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
            for sheet in sheets:
                sheet.reset_dimensions()  # some programs declare a wrong size
                source = f"{name}#{quoted(sheet.title)}" if len(sheets) > 1 else name
                grid = (list(map(_value, cells)) for cells in sheet.rows)
                parts[sheet.title] = from_grid(source, grid, expected, ragged=True)
    except InputError:
        raise
    except Exception as error:  # openpyxl passes on whatever a damaged file makes it hit
        raise InputError(f"{name} is not a readable XLSX file: {error}") from None
    return parts


def _value(cell: Any) -> Any:
    if type(cell.value) in (int, float) and _SHOWS_OTHER_TEXT.search(cell.number_format):
        number = Formatted(cell.value)
        number.number_format = cell.number_format
        return number
    return cell.value


def join_tables(name: str, parts: Sequence[tuple[str, Table]]) -> Table:
    """One table of all the parts' rows, with each part's name in the column `key`."""
    columns = list(dict.fromkeys(column for _, table in parts for column in table.columns))
    columns = distinct([*columns, "key"])
    rows = [
        Row(row.source, row.number, dict.fromkeys(columns) | row.cells | {columns[-1]: key})
        for key, table in parts
        for row in table.rows
    ]
    return Table(name, columns, rows, [error for _, t in parts for error in t.unread])
