"""Which columns hold the votes."""

import re
import shlex
from functools import partial
from typing import Any

from pancasila.importer import layout
from pancasila.importer.cells import entries, is_number
from pancasila.importer.columns import Columns, listed
from pancasila.importer.layout import Layout
from pancasila.importer.options import Options
from pancasila.importer.tally import Tally
from pancasila.tables import Row
from pancasila.tables.bad_rows import each_row
from pancasila.tables.table import fold

_MEANINGS = {  # the most informative first
    "ballots": "each named voter's answer, kept as ballots",
    "counts": "a count for each option",
    "answers": "each person's answer, counted",
    "shares": "a share for each option",
}


def read_votes(
    columns: Columns, named: list[str], options: list[Options], given: Layout
) -> list[dict[str, Any]]:
    """Each row's `votes`, `shares` and `ballots`."""
    tallies = [
        Tally(columns, names, options, given)
        for names in ([named] if named else _find(columns, options))
    ]
    if not tallies:
        return [{} for _ in columns.rows]
    readings = [(*tally.read(), tally) for tally in tallies]
    readings.sort(key=lambda reading: list(_MEANINGS).index(reading[0]))
    kind, fields, best = readings[0]
    columns.use("votes", best.names, _MEANINGS[kind])
    for remark in best.remarks:
        columns.note("votes", remark)
    for _, others, tally in readings[1:]:
        both = f"{listed(best.names)} and {listed(tally.names)}"
        each_row(partial(_fill_in, both), columns.rows, fields, others)
        columns.use("votes", tally.names, "the same votes")
    return fields


def _fill_in(both: str, row: Row, own: dict[str, Any], other: dict[str, Any]) -> None:
    if row.text("format") == "3" and "ballots" in own and "votes" in other:
        own["votes"] = other["votes"]  # there, votes may exceed the ballots
    if own and other and not _agree(own, other):
        raise row.error(
            f"{both} hold different votes; choose with --votes, "
            "or if each is a group's, name them all with --population"
        )
    if not own:
        own |= other


def _find(columns: Columns, options: list[Options]) -> list[list[str]]:
    found = [[column] for column in columns.matching(layout.VOTES)]
    runs = columns.families(layout.VOTES_FOR_OPTION)
    found += runs
    people: dict[str, list[str]] = {}
    for column in columns.matching(layout.SLOT_COLUMN):
        if not any(column in run for run in runs):
            people.setdefault(re.sub(r"\d+", "", fold(column)), []).append(column)
    found += [run for run in people.values() if len(run) > 1]
    found += [[column] for column in columns.matching(layout.MAYBE_VOTES) if [column] not in found]
    seen = {column for names in found for column in names}
    found = [names for names in found if len(names) > 1 or _holds_votes(columns, names[0], options)]
    others = [column for column in columns.unused if column not in seen]
    return found or [[column] for column in others if _holds_letters(columns, column, options)]


def _holds_letters(columns: Columns, column: str, options: list[Options]) -> bool:
    """Whether a column of any name holds votes: several letters a cell, with some repeated."""
    lettered: list[list[str]] = []
    spare = len(columns.filled(column)) // 2  # a few slips are bad rows, and hide no votes
    for row, own in zip(columns.rows, options, strict=True):
        if row.cells[column] is None:
            continue
        try:
            texts = [
                entry.text for entry in entries({column: row.cells[column]}, own) if entry.text
            ]
        except ValueError:
            texts = []
        if texts and {text.upper() for text in texts} <= {
            *own.letters,
            *map(str.upper, own.added_texts),
        }:
            lettered.append(texts)
        elif (spare := spare - 1) < 0:
            return False
    if any(len(set(texts)) < len(texts) for texts in lettered):
        return True
    if lettered:
        _note_key(columns, column)
    return False


def _note_key(columns: Columns, column: str) -> None:
    columns.note(
        "note",
        f"{column} looks like an answer key or a total, not votes; to score by it, "
        f"pass --votes {shlex.quote(column)}",
    )


def _holds_votes(columns: Columns, column: str, options: list[Options]) -> bool:
    """One answer a row is an answer key, a majority or a total, and several may be a key too."""
    sure = column in columns.matching(layout.VOTES)
    single = True
    for row, own in zip(columns.rows, options, strict=True):
        try:
            held = entries({column: row.cells[column]}, own)
        except ValueError:
            return sure  # reading it then names the row and the cause
        texts = [entry.text for entry in held]
        single &= len(held) <= 1 and not any(entry.name for entry in held)
        tallied = len(set(texts)) < len(texts) or any(e.name or is_number(e.text) for e in held)
        fits = any(is_number(text) or text in own.texts or len(text) == 1 for text in texts)
        fits |= {text.lower() for text in texts} <= {"true", "false"} and bool(
            own.letter_of("true")
        )
        one_hot = [text for text in texts if text != "0"] == ["1"]
        if not single and (sure or (len(held) > 1 and tallied and fits and not one_hot)):
            return True
    _note_key(columns, column)
    return False


def _agree(one: dict[str, Any], other: dict[str, Any]) -> bool:
    if "votes" in one and "votes" in other:
        return bool(one["votes"] == other["votes"])
    first, second = (fields.get("votes") or fields["shares"] for fields in (one, other))
    totals = sum(first.values()) or 1, sum(second.values()) or 1
    return all(abs(first[key] / totals[0] - second[key] / totals[1]) <= 0.02 for key in first)
