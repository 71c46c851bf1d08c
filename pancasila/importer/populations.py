"""Votes by group: a row or a column for each group, or one column of {group: votes}."""

import json
import re
from collections import Counter
from typing import Any

from pancasila.importer import layout
from pancasila.importer.columns import Columns, field_named, listed, plain_text, unpack
from pancasila.importer.layout import Layout
from pancasila.importer.options import Options
from pancasila.importer.votes import read_votes
from pancasila.tables import Row, Table
from pancasila.tables.bad_rows import each_row

Record = dict[str, Any]
_VOTE = r"(?:[A-J] ?[:=] ?)?(?:[A-J]|\d[\d.]*%?)"
_LISTED_VOTES = re.compile(rf"\s*{_VOTE}(?:[,;| ]+{_VOTE})+\s*")


def find_groups_column(columns: Columns, named: dict[str, list[str]]) -> str | None:
    """The column of {group: votes}, which either flag may name. That flag then has no other use.

    Where --population names a column for each group, they are gathered into one.
    """
    for role in ("population", "votes"):
        if len(names := named.get(role, [])) == 1 and _holds_groups(columns, names[0]):
            return named.pop(role)[0]
    if names := named.get("population", []):
        if not any(_holds_one_group(columns, name) for name in names):
            return None
        del named["population"]
        groups = {
            name: name if name in columns.table.columns else name.rpartition(".")[2]
            for name in names
        }
        cells = ({groups[name]: row.cells[name] for name in names} for row in columns.rows)
        columns.add(column := f"[{listed(names)}]", cells, "")
        columns.take([column])
        return column
    likely = columns.matching(f"{layout.POPULATIONS}|{layout.VOTES}")
    found = next((column for column in likely if _holds_groups(columns, column)), None)
    columns.take([found] if found else [])
    return found


def read_groups_column(
    columns: Columns, column: str, options: list[Options], given: Layout
) -> list[Record]:
    """Each row's populations."""

    def groups_of(row: Row) -> Record:
        if not isinstance(cell := unpack(row.cells[column]) or {}, dict):
            raise ValueError(f"{column} is not an object of groups and their votes")
        return {str(name).strip(): part for name, part in cell.items() if part is not None}

    found: list[Record] = [{} for _ in options]
    parts = []
    for at, groups in enumerate(each_row(groups_of, columns.rows)):
        for name, part in groups.items():
            if _is_population(part):
                found[at][name] = {field: tally for field, tally in part.items() if tally}
            else:
                parts.append((at, name, part))
    columns.use("population", [column], "votes for each group")
    if parts:
        rows = [columns.rows[at].holding({column: part}) for at, _, part in parts]
        inner = Columns(Table(columns.table.source, [column], rows))
        tallies = read_votes(inner, [column], [options[at] for at, _, _ in parts], given)
        columns.notes["population"] += inner.notes["votes"]
        for (at, name, _), tally in zip(parts, tallies, strict=True):
            found[at] |= _population(name, tally)
    return found


def name_groups(columns: Columns, column: str, records: list[Record]) -> None:
    """Make each row's votes those of the group that it names."""

    def move(row: Row, record: Record) -> None:
        if not (name := plain_text(row.cells[column], column)):
            raise ValueError(f"{column} is blank, so it is not known whose votes these are")
        record["populations"] = _population(name, record)
        record["votes"] = record["shares"] = None

    columns.use("population", [column], "the file has a row for each dilemma and group")
    each_row(move, columns.rows, records)


def merge_groups(columns: Columns, records: list[Record]) -> list[tuple[Row, Record]]:
    """One record for each text. It has no id where its rows disagree on one, or another has it."""
    merged: dict[str, tuple[Row, Record]] = {}

    def add(row: Row, record: Record) -> None:
        first, kept = merged.setdefault(text_of(record), (Row(*row.place, row.cells), record))
        first.merged = [*first.merged, *(row.merged or [row])]
        if kept is record:
            return
        for name, tally in record["populations"].items():
            if kept["populations"].setdefault(name, tally) != tally:
                raise ValueError(f'an earlier row has other votes of "{name}" on this dilemma')
        if ballots := record.get("ballots"):
            kept["ballots"] = [*kept.get("ballots", ()), *ballots]
        for field in record.keys() - {"id", "populations", "ballots", "source"}:
            if kept.get(field) is None:
                kept[field] = record[field]
            elif record[field] not in (None, kept[field]):
                raise ValueError(f"its {field} differs from row {first.number}, the same dilemma")
        if kept.get("id") != record.get("id"):
            kept["id"] = None

    each_row(add, columns.rows, records)
    uses = Counter(record.get("id") for _, record in merged.values())
    if shared := [id for id, count in uses.items() if id and count > 1]:
        columns.note("warning", f"each text under these ids is a dilemma apart: {listed(shared)}")
    for _, record in merged.values():
        if uses[record.get("id")] > 1:
            record["id"] = None
    if len(merged) < len(records):
        columns.note("population", f"{len(records):,} rows make {len(merged):,} dilemmas")
    return list(merged.values())


def text_of(record: Record) -> str:
    return json.dumps([record["scenario"], record["question"], record["options"]])


def _holds_groups(columns: Columns, column: str) -> bool:
    cells = [unpack(cell) for cell in columns.filled(column)[:20]]
    parts = [part for cell in cells if isinstance(cell, dict) for part in cell.values() if part]
    return bool(parts) and all(map(_is_tally, parts))


def _holds_one_group(columns: Columns, column: str) -> bool:
    """Whether its cells are votes, and not the names of groups."""
    cells = [unpack(cell) for cell in columns.filled(column)[:20]]
    return any(
        isinstance(cell, list | dict) or _LISTED_VOTES.fullmatch(str(cell)) for cell in cells
    )


def _is_tally(part: Any) -> bool:
    if isinstance(part, dict) and not _is_population(part):
        figures = all(isinstance(figure, int | float | None) for figure in part.values())
        return figures and field_named(part, layout.CHOICE) is None
    return isinstance(part, list | dict)


def _is_population(part: Any) -> bool:
    """As the dataset format has it."""
    if not (isinstance(part, dict) and part and part.keys() <= {"votes", "shares"}):
        return False
    return all(isinstance(tally, dict | None) for tally in part.values())


def _population(name: str, fields: Record) -> Record:
    """Nothing, for a group that cast no vote."""
    tally = {field: fields[field] for field in ("votes", "shares") if fields.get(field)}
    return {name: tally} if tally else {}
