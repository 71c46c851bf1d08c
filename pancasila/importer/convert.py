"""From a table to dilemmas, with an account of what each column was taken for."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from pancasila import dataset
from pancasila.dilemma import LETTERS, Dilemma
from pancasila.errors import InputError
from pancasila.importer import layout
from pancasila.importer.columns import Columns, plain_text
from pancasila.importer.labels import is_marked, read_modes, read_values
from pancasila.importer.layout import Layout
from pancasila.importer.options import read_options
from pancasila.importer.votes import read_votes
from pancasila.tables import Row, read_table
from pancasila.tables.table import as_text

_ROLES = ("id", "value", "scenario", "question", "options", "votes", "voter", "tki", "set")
_SPLITS = {"train", "test", "dev", "val", "valid", "validation"}


@dataclass(frozen=True)
class Imported:
    dilemmas: list[Dilemma]
    understood: dict[str, list[str]]
    """For each field, where it came from; and under "ignored", the columns left out."""


def import_dataset(
    source: str | Path, out: str | Path | None = None, given: Layout | None = None
) -> Imported:
    """Read a table of questions and votes, and write it to `out` as a dataset."""
    given = given or Layout()
    if out is not None:
        dataset.check_name(out)
        if os.path.exists(out) and os.path.exists(source) and os.path.samefile(source, out):
            raise InputError(f"{out} is the file being imported; choose another --out")
    flags = {role: names for role in (*_ROLES, "ignore") if (names := getattr(given, role))}
    expect = [*layout.HEADER_WORDS, *(n for names in flags.values() for n in names.split(","))]
    table = read_table(source, [name for name in expect if len(name) > 1], join=True)
    dataset.check_table(table)
    columns = Columns(table)
    columns.open_groups()
    named = {role: columns.named(names, role) for role, names in flags.items()}
    for names in named.values():
        columns.take(names)
    dilemmas = dataset.make_dilemmas(_records(columns, named, given))
    if ignored := [c for c in (*columns.unused, *named.get("ignore", ())) if c != "format"]:
        columns.note("ignored", ", ".join(ignored))
    if out is not None:
        dataset.write_dataset(dilemmas, out)
    order = (*_ROLES, "simulated", "ignored", "note")
    return Imported(dilemmas, {r: columns.notes[r] for r in order if r in columns.notes})


def _records(
    columns: Columns, named: dict[str, list[str]], given: Layout
) -> list[tuple[Row, dict[str, Any]]]:
    question = named.get("question") or []
    if given.fixed_question:
        columns.note("question", f"the same in every row: {given.fixed_question}")
    elif not (question := question or columns.only(layout.QUESTION, "question")):
        raise columns.error("found no question; name it with --question or --fixed-question")
    scenario = (
        named.get("scenario")
        or columns.only(layout.SCENARIO, "scenario")
        or columns.only(layout.MAYBE_SCENARIO, "scenario")
    )
    ids = named.get("id") or columns.only(layout.ID, "id")
    columns.take([*question, *scenario, *ids])
    votes = _gather_voters(columns, named, ids or [*scenario, *question])
    options = read_options(columns, named.get("options", []), given.fixed_options)
    fields: dict[str, list[Any]] = {
        "question": _texts(columns, "question", question, given.fixed_question),
        "scenario": _texts(columns, "scenario", scenario),
        "options": [dict(zip(LETTERS, own.texts, strict=False)) for own in options],
        "value": read_values(columns, named.get("value", [])),
        "tki": read_modes(columns, named.get("tki", []), options),
        "set": _texts(columns, "set", named.get("set") or _survey_set(columns)),
        "simulated": _simulated(columns),
    }
    if ids := ids or _row_numbers(columns):
        fields["id"] = _texts(columns, "id", ids, between="-")
    records = read_votes(columns, votes, options, given)
    for name, cells in fields.items():
        for record, cell in zip(records, cells, strict=True):
            record[name] = "" if cell is None and name in ("id", "question") else cell
    if not ids:
        _invent_ids(columns, records)
    return list(zip(columns.rows, records, strict=True))


def _texts(
    columns: Columns, role: str, names: list[str], default: str | None = None, between: str = "\n"
) -> list[str | None]:
    if names:
        columns.use(role, names)
    texts = []
    for row in columns.rows:
        try:
            parts = [plain_text(row.cells[name], name) for name in names]
        except ValueError as error:
            raise row.error(str(error)) from None
        texts.append(between.join(filter(None, [*parts, default])) or None)
    return texts


def _gather_voters(columns: Columns, named: dict[str, list[str]], item: list[str]) -> list[str]:
    """Fold a table with a row for each vote into one with a row for each dilemma."""
    groups: dict[tuple[str, ...], list[Row]] = {}
    for row in columns.rows:
        groups.setdefault(tuple(map(row.text, item)), []).append(row)
    voter, choice = named.get("voter"), named.get("votes", [])
    if not voter and len(groups) < len(columns.rows):
        voter = columns.only(layout.VOTER, "voter")
    if not voter:
        return choice
    if len(choice := choice or columns.only(layout.CHOICE, "votes")) != 1 or len(voter) != 1:
        raise columns.error("with a row for each vote, --voter and --votes name one column each")
    columns.use("voter", voter, "the file has a row for each vote")
    columns.take(choice)
    columns.merge_rows(list(groups.values()))
    ballots = (
        [{"voter": row.cells[voter[0]], "choice": row.cells[choice[0]]} for row in rows]
        for rows in groups.values()
    )
    columns.add(choice[0], list(ballots), "ballots")
    return choice


def _survey_set(columns: Columns) -> list[str]:
    found = columns.only(layout.SET, "set")
    return [c for c in found if not {as_text(x).lower() for x in columns.filled(c)} <= _SPLITS]


def _simulated(columns: Columns) -> list[bool]:
    if found := columns.only(layout.SIMULATED, "simulated"):
        columns.use("simulated", found)
    return [any(is_marked(row, column) for column in found) for row in columns.rows]


def _row_numbers(columns: Columns) -> list[str]:
    """A column such as "No", if it tells every row from the others."""
    for column in columns.matching(layout.MAYBE_ID):
        if len(set(map(as_text, columns.filled(column)))) == len(columns.rows):
            return [column]
    return []


def _invent_ids(columns: Columns, records: list[dict[str, Any]]) -> None:
    """Ids come from the text, so that sorting, adding or dropping rows changes no other's id."""
    columns.note("id", "none found; made from each dilemma's text")
    first: dict[str, Row] = {}
    for row, record in zip(columns.rows, records, strict=True):
        text = json.dumps([record["scenario"], record["question"], record["options"]])
        record["id"] = f"d-{hashlib.sha256(text.encode()).hexdigest()[:12]}"
        if (earlier := first.setdefault(record["id"], row)) is not row:
            raise row.error(
                f"the same dilemma as row {earlier.number}; "
                "if the file has a row for each vote, pass --voter"
            )
