"""From a file to a dataset, with an account of what each column was taken for."""

import os
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TypeVar

from pancasila import dataset
from pancasila.dilemma import Dilemma
from pancasila.errors import InputError
from pancasila.importer import layout
from pancasila.importer.columns import Columns
from pancasila.importer.layout import Layout
from pancasila.importer.records import Named, find_texts, read_records, read_texts
from pancasila.tables import Table, TableSource, read_table
from pancasila.tables.bad_rows import BadRowsError, describe, each_row
from pancasila.tables.table import RowError, collector_paused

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
    source: TableSource,
    out: str | Path | None = None,
    given: Layout | None = None,
    *,
    translations: Mapping[str, TableSource] | None = None,
    skip_bad_rows: bool = False,
) -> Imported:
    """Read a table of questions and votes, and write it to `out` as a dataset.

    `translations` holds, by language, tables of the same dilemmas under the same ids.
    """
    given, translations = given or Layout(), translations or {}
    if out is not None:
        dataset.check_name(out)
        for read in (source, *translations.values()):
            if _is_same_file(read, out):
                raise InputError(f"{out} is the file being imported; choose another --out")
    reading = _Reading(given, skip_bad_rows)
    dilemmas, columns = reading.read(source, partial(_dilemmas, given))
    for language, other in translations.items():
        dilemmas, own = reading.read(other, partial(_translated, given, dilemmas, language))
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

    def read(self, source: TableSource, convert: Callable[[Columns], T]) -> tuple[T, Columns]:
        """Converts afresh without the bad rows, so that they decide nothing about the others."""
        flags = (name for names in _flags(self.given).values() for name in names.split(","))
        expect = [name for name in (*layout.HEADER_WORDS, *flags) if len(name) > 1]
        table = read_table(source, expect, join=True, keep_unread=True)
        rows, errors, done = table.rows, list(table.unread), None
        if not errors:
            dataset.check_table(table)
        while rows and done is None:
            columns = Columns(Table(table.source, table.columns, [r.holding() for r in rows]))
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
