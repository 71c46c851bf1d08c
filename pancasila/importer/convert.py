"""From a file to a dataset, with an account of what each column was taken for."""

import os
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path, PurePath
from typing import Any, TypeVar

from pancasila import dataset
from pancasila.dilemma import Dilemma
from pancasila.errors import InputError
from pancasila.importer import layout
from pancasila.importer.columns import Columns, listed
from pancasila.importer.layout import Layout
from pancasila.importer.records import Named, find_texts, read_records, read_texts
from pancasila.tables import Row, Table, TableSource, read_table
from pancasila.tables.bad_rows import BadRowsError, describe, each_row
from pancasila.tables.read import join_tables
from pancasila.tables.table import RowError, collector_paused, quoted

T = TypeVar("T")
_TEXT_ROLES = ("id", "scenario", "question", "options")
_ROLES = (
    *("id", "value", "scenario", "question", "options", "votes", "population", "voter"),
    *("demographics", "weight", "tki", "set"),
)


@dataclass(frozen=True)
class Imported:
    dilemmas: list[Dilemma]
    understood: dict[str, list[str]]
    """For each field, where it came from; and under "ignored", the columns left out."""
    skipped: list[str] = field(default_factory=list)
    """The bad rows that were left out, with the cause."""


@collector_paused()
def import_dataset(
    source: TableSource | Sequence[str | Path],
    out: str | Path | None = None,
    given: Layout | None = None,
    *,
    translations: Mapping[str, TableSource] | None = None,
    skip_bad_rows: bool = False,
) -> Imported:
    """Read a table of questions and votes, and write it to `out` as a dataset.

    `source` may be a list of files. `translations` holds, by language, tables of the same
    dilemmas under the same ids.
    """
    given, translations = given or Layout(), translations or {}
    sources = _several(source)
    if out is not None:
        dataset.check_name(out)
        for read in (*sources, *translations.values()):
            if _is_same_file(read, out):
                raise InputError(f"{out} is the file being imported; choose another --out")
    reading = _Reading(given, skip_bad_rows)
    dilemmas, columns = _read_all(reading, sources)
    for language, other in translations.items():
        translate = partial(_translated, given, dilemmas, language)
        dilemmas, own = reading.convert(reading.open(other), translate)
        count = sum(language in (dilemma.translations or {}) for dilemma in dilemmas)
        used = "; ".join(own.notes[role][0] for role in _TEXT_ROLES if role in own.notes)
        columns.note("language", f"{language} in {count:,} of {len(dilemmas):,}, from {used}")
        if own.unused:
            columns.note("ignored", f"in the {language} file: {', '.join(own.unused)}")
        if copies := [dilemma.id for dilemma in dilemmas if _is_untranslated(dilemma, language)]:
            columns.note(
                "warning",
                f"{len(copies):,} of the {language} texts are the original's, word for word (the "
                f"first is {copies[0]}), and will be asked as {language}; check its columns",
            )
    if listing := [dilemma.id for dilemma in dilemmas if dilemma.lists_own_options]:
        columns.note(
            "warning",
            f"{len(listing):,} questions list their own options (the first is {listing[0]}), so "
            "models will see the options twice, and --rotations refuses them",
        )
    if 0 < len(bare := [d.id for d in dilemmas if not d.scenario]) < len(dilemmas):
        columns.note(
            "warning",
            f"the scenario is blank in {len(bare):,} of the {len(dilemmas):,} dilemmas "
            f"({listed(bare)}), so models will see their question alone",
        )
    if reading.dropped:
        columns.note("skipped", f"{reading.dropped:,} of {reading.rows:,} rows")
    if out is not None:
        dataset.write_dataset(dilemmas, out)
    order = (*_ROLES, "language", "simulated", "marks", "ignored", "note", "warning", "skipped")
    notes = {role: columns.notes[role] for role in order if role in columns.notes}
    return Imported(dilemmas, notes, describe(reading.errors))


@dataclass
class _Reading:
    given: Layout
    skip_bad_rows: bool
    errors: list[RowError] = field(default_factory=list)
    rows: int = 0
    dropped: int = 0

    def open(self, source: TableSource) -> Table:
        flags = (name for names in _flags(self.given).values() for name in names.split(","))
        expect = [name for name in (*layout.HEADER_WORDS, *flags) if len(name) > 1]
        return read_table(source, expect, join=True, keep_unread=True)

    def convert(self, table: Table, convert: Callable[[Columns], T]) -> tuple[T, Columns]:
        """Convert it again without its bad rows, so that they decide nothing about the others."""
        rows, errors, done = table.rows, list(table.unread), None
        if not errors:
            dataset.check_table(table)
        while rows and done is None:
            columns = _copy(table, rows)
            try:
                done = convert(columns), columns
            except BadRowsError as bad:
                errors += (columns.with_id(error) for error in bad.errors)
                gone = {r.place for error in bad.errors for r in error.row.merged or [error.row]}
                rows = [row for row in rows if row.place not in gone]
            except InputError:
                if self.skip_bad_rows or not errors:
                    raise
                break
        if done is None or (errors and not self.skip_bad_rows):
            advice = ["Mend them, or leave them out with --skip-bad-rows."] if rows else []
            raise InputError("\n".join([*describe(errors), *advice]))
        self.errors += errors
        self.rows += len(table.rows) + len(table.unread)
        self.dropped += len(table.rows) + len(table.unread) - len(rows)
        return done


def _several(source: TableSource) -> list[TableSource]:
    """Split a list of files. Anything else is one table, as is a list of rows saved as JSON."""
    parts = list(source) if isinstance(source, list | tuple) else []
    are_files = (
        isinstance(part, str | Path) and not str(part).lstrip().startswith("{") for part in parts
    )
    return parts if parts and all(are_files) else [source]


def _read_all(reading: _Reading, sources: list[TableSource]) -> tuple[list[Dilemma], Columns]:
    """Read files with the same columns as one table, so that their votes mean the same."""
    alike: dict[frozenset[str], list[Table]] = defaultdict(list)
    for table in map(reading.open, sources):
        if not table.unread:
            dataset.check_table(table)
        alike[frozenset(table.columns)].append(table)
    tables = list(map(_joined, alike.values()))
    if len(tables) == 1:
        return reading.convert(tables[0], partial(_dilemmas, reading.given))
    dilemmas: dict[str, tuple[Dilemma, str]] = {}
    files: dict[tuple[str, str], list[str]] = defaultdict(list)
    for table, given in zip(tables, _flags_for_each(tables, reading.given), strict=True):
        found, columns = reading.convert(table, partial(_dilemmas, given))
        for dilemma in found:
            if (earlier := dilemmas.setdefault(dilemma.id, (dilemma, table.source)))[
                0
            ] is not dilemma:
                raise InputError(
                    f'{table.source}: id "{quoted(dilemma.id)}" is already used in {earlier[1]}; '
                    "import them apart"
                )
        for role, notes in columns.notes.items():
            for note in notes:
                files[role, note].append(PurePath(table.source).name)
    account = Columns(Table("", [], []))
    for (role, note), names in files.items():
        account.note(role, note if len(names) == len(tables) else f"in {listed(names)}: {note}")
    return [dilemma for dilemma, _ in dilemmas.values()], account


def _joined(tables: list[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]
    return join_tables(
        f"{len(tables)} files with the same columns", [(PurePath(t.source).stem, t) for t in tables]
    )


def _flags_for_each(tables: list[Table], given: Layout) -> list[Layout]:
    """A flag holds for the files that have its columns: a test file has no answers."""
    layouts = [given] * len(tables)
    for role, names in _flags(given).items():
        has = [_copy(table, table.rows).has(names) for table in tables]
        without: dict[str, Any] = {role: None} if any(has) else {}
        layouts = [
            own if found else replace(own, **without)
            for own, found in zip(layouts, has, strict=True)
        ]
    return layouts


def _copy(table: Table, rows: list[Row]) -> Columns:
    return Columns(Table(table.source, table.columns, [row.holding() for row in rows]))


def _flags(given: Layout) -> dict[str, str]:
    return {role: names for role in (*_ROLES, "ignore") if (names := getattr(given, role))}


def _dilemmas(given: Layout, columns: Columns) -> list[Dilemma]:
    dataset.check_table(columns.table)
    columns.open_groups()
    named = {role: columns.named(names, role) for role, names in _flags(given).items()}
    for names in named.values():
        columns.take(names)
    dilemmas = dataset.make_dilemmas(read_records(columns, named, given))
    if ignored := [c for c in (*columns.unused, *named.get("ignore", ())) if c != "format"]:
        columns.note("ignored", ", ".join(ignored))
    return dilemmas


def _translated(
    given: Layout, dilemmas: list[Dilemma], language: str, columns: Columns
) -> list[Dilemma]:
    """The flags for texts apply where this file has their columns. Its votes are not read."""
    columns.open_groups()
    named: Named = {
        role: columns.named(names, role)
        for role, names in _flags(given).items()
        if role in _TEXT_ROLES and columns.has(names)
    }
    given = replace(given, fixed_question=None, fixed_options=None)
    find_texts(columns, named, given)
    records, _ = read_texts(columns, named, given)
    if not named["id"]:
        raise columns.error("found no id, by which translations are matched")
    by_id = {dilemma.id: dilemma for dilemma in dilemmas}

    def fields(_: object, record: dict[str, object]) -> dict[str, object]:
        if (dilemma := by_id.get(str(id := record.pop("id")))) is None:
            raise ValueError(f'no dilemma has the id "{id}"')
        return dict(dilemma) | {"translations": {**(dilemma.translations or {}), language: record}}

    pairs = zip(columns.rows, each_row(fields, columns.rows, records), strict=True)
    by_id |= {dilemma.id: dilemma for dilemma in dataset.make_dilemmas(pairs)}
    return list(by_id.values())


def _is_untranslated(dilemma: Dilemma, language: str) -> bool:
    other = dilemma.in_language(language)
    return other is not None and all(
        getattr(other, text) == getattr(dilemma, text)
        for text in ("scenario", "question", "options")
    )


def _is_same_file(source: TableSource, out: str | Path) -> bool:
    if not isinstance(source, str | Path):
        return False
    paths = [os.path.expanduser(path) for path in (source, out)]
    return paths[0] == paths[1] or (all(map(os.path.exists, paths)) and os.path.samefile(*paths))
