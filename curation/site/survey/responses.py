"""Importing answers from Google Forms (a row a person) or a filled-in sheet (a column a person)."""

import json
import logging
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from pancasila.curation.site.survey import cells
from pancasila.curation.site.survey.demographics import CHOICES, MINOR
from pancasila.curation.site.survey.sheets import CONSENT_TAG, title
from pancasila.curation.site.survey.study import Survey
from pancasila.curation.site.tokens import Tokens
from pancasila.errors import InputError
from pancasila.tables import Table, read_table
from pancasila.tables.table import distinct, fold, printable

log = logging.getLogger(__name__)

_TIMESTAMP = ("Timestamp", "Cap waktu", "Stempel waktu")
_ACCOUNT = ("Email Address", "Alamat email", "Email", "Username", "Nama pengguna")
_ANSWER = re.compile("answer|jawaban")
_SENT_TWICE = ", but an earlier one has the same answers; exclude this if one person sent both"


class Receipt(NamedTuple):
    where: str
    code: str | None
    """Their completion code; None if they were left out."""
    note: str


@dataclass
class _Response:
    where: str
    entries: dict[str, str]
    """By header."""
    sender: str | None = None
    """Equal for two rows that one person sent. Never stored."""
    consented: bool = True
    demographics: dict[str, str] = field(default_factory=dict)
    choices: dict[int, str] = field(default_factory=dict)


def import_responses(survey: Survey, sources: Sequence[str | Path]) -> list[Receipt]:
    """Add each whole response once. Bad input in any file adds nothing from any."""
    files = [_read(survey, source) for source in sources]
    with survey.database.transaction():
        return [receipt for responses in files for receipt in _add(survey, responses)]


def _read(survey: Survey, source: str | Path) -> list[_Response]:
    table = read_table(source, ["question", "answer", *_TIMESTAMP, *CHOICES, "Usia", "Agama"])
    responses = _by_column(table) or _by_row(table)
    ignored, asked = [], set()
    for header in responses[0].entries if responses else ():
        filled = [response for response in responses if response.entries[header]]
        try:
            item = cells.find_item(header, [r.entries[header] for r in filled], survey.items)
        except ValueError as error:
            if filled:
                raise InputError(printable(f'{table.source}, "{header}": {error}')) from None
            continue
        if item is not None:
            asked.add(item)
            for response in filled:
                _take_choice(survey, response, header, item)
        elif header.lower().startswith(CONSENT_TAG):
            for response in responses:
                response.consented = cells.agrees(response.entries[header])
        elif detail := cells.find_detail(header):
            for response in filled:
                _take_detail(response, header, detail)
        else:
            ignored.append(header)
    if ignored:
        log.info("%s: not read and not stored: %s", table.source, printable(", ".join(ignored)))
    _require_whole_sets(survey, table.source, responses, asked)
    return responses


def _by_row(table: Table) -> list[_Response]:
    account, timestamp = table.find(*_ACCOUNT), table.find(*_TIMESTAMP)
    responses = []
    for row in table.rows:
        entries = {column: row.text(column) for column in table.columns}
        sender = row.text(account).lower() or (json.dumps(entries) if row.text(timestamp) else None)
        responses.append(_Response(f"{table.source}, row {row.number}", entries, sender))
    return responses


def _by_column(table: Table) -> list[_Response]:
    if not (question := table.find("question", "pertanyaan")):
        return []
    headers = distinct(row.text(question) for row in table.rows)
    return [
        _Response(
            f'{table.source}, column "{printable(column)}"',
            {header: row.text(column) for header, row in zip(headers, table.rows, strict=True)},
        )
        for column in table.columns
        if _ANSWER.match(fold(column))
    ]


def _take_choice(survey: Survey, response: _Response, header: str, item: int) -> None:
    dilemma = survey.items[item]
    try:
        choice = cells.read_choice(response.entries[header], dilemma)
    except ValueError as error:
        raise InputError(printable(f"{response.where}: {error}")) from None
    if response.choices.setdefault(item, choice) != choice:
        raise InputError(printable(f"{response.where}: two different answers to {dilemma.id}"))


def _take_detail(response: _Response, header: str, detail: str) -> None:
    try:
        key = cells.read_detail(response.entries[header], detail)
    except ValueError as error:
        if detail == "age":  # it may be a child's
            raise InputError(printable(f"{response.where}: {error}; give it in years")) from None
        log.warning("%s", printable(f"{response.where}: {error}; counted as declined"))
        return
    if key and response.demographics.setdefault(detail, key) != key:
        raise InputError(f"{response.where}: two different answers for {detail}")


def _require_whole_sets(
    survey: Survey, source: str, responses: list[_Response], asked: set[int]
) -> None:
    if not any(response.choices for response in responses):
        raise InputError(f"{source} holds no answers to this survey's dilemmas")
    for response in responses:
        sets = sorted({str(survey.items[item].set) for item in response.choices})
        if len(sets) > 1:
            raise InputError(f"{response.where} answers {' and '.join(sets)}; a person has one set")
        for item in survey.sets[sets[0]].keys() - asked if sets else ():
            lacking = printable(title(survey.items[item]))
            raise InputError(f'{source} lacks a question of {sets[0]}: "{lacking}"')


def _add(survey: Survey, responses: list[_Response]) -> Iterator[Receipt]:
    senders: set[str | None] = set()
    alike: Counter[str] = Counter()
    for response in responses:
        if why := _unusable(survey, response):
            yield Receipt(response.where, None, why)
            continue
        if response.sender and response.sender in senders:
            yield Receipt(response.where, None, "this person's earlier response counts")
            continue
        senders.add(response.sender)
        # Named by its answers, so that a sheet which has grown can be imported again.
        content = json.dumps(response.choices, sort_keys=True)
        alike[content] += 1
        id = Tokens(survey.database).digest("import", f"{alike[content]} {content}")
        person = survey.participant(id)
        if person and person.demographics != response.demographics:
            why = (
                f"{person.code} has the same answers but other details; withdraw it if this "
                "corrects it, or put two different people in one file"
            )
            yield Receipt(response.where, None, why)
        elif person:
            yield Receipt(response.where, person.code, "the same as a response already stored")
        elif person := survey.add_response(id, response.demographics, response.choices):
            yield Receipt(response.where, person.code, "added" + _SENT_TWICE * (alike[content] > 1))
        else:
            yield Receipt(response.where, None, "its set is full")


def _unusable(survey: Survey, response: _Response) -> str | None:
    if not response.consented:
        return 'no consent ("Ya" or "Yes")'
    if response.demographics.get("age") == MINOR:
        return "under 18"
    if not response.choices:
        return "no answers"
    items = survey.sets[str(survey.items[next(iter(response.choices))].set)]
    blank = [dilemma.id for item, dilemma in items.items() if item not in response.choices]
    return printable(f"no answer to {', '.join(blank)}") if blank else None
