"""Finding the responses in a file: a row a person (Forms, Qualtrics) or a column a person."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from pancasila.curation.site.survey import cells
from pancasila.curation.site.survey.study import Survey
from pancasila.tables import Table, read_table
from pancasila.tables.table import distinct, fold


@dataclass
class Response:
    source: str
    place: str
    """Its row or column."""
    entries: dict[str, str]
    """By header."""
    sender: str | None = None
    """Equal for two rows that one person sent. Never stored."""
    consented: bool = True
    demographics: dict[str, str] = field(default_factory=dict)
    choices: dict[int, str] = field(default_factory=dict)

    @property
    def where(self) -> str:
        return f"{self.source}, {self.place}"


def read_responses(survey: Survey, source: str | Path) -> tuple[str, list[Response]]:
    """The file's name as shown, and its responses."""
    wording = survey.wording
    keys = [f"responses.{name}" for name in ("question", "answer", "timestamp")]
    keys += [f"demographics.{detail}.name" for detail in wording.details]
    table = read_table(source, [*wording.every(*keys), *wording.details])
    return table.source, _by_column(survey, table) or _by_row(survey, table)


def _by_row(survey: Survey, table: Table) -> list[Response]:
    account = table.find(*survey.wording.every("responses.account"))
    timestamp = table.find(*survey.wording.every("responses.timestamp"))
    headers, start = _headers(survey, table)
    responses = []
    for row in table.rows[start:]:
        entries = dict(zip(headers, map(row.text, table.columns), strict=True))
        sender = json.dumps(entries) if row.text(timestamp) else None
        if not cells.is_skipped(row.text(account)):
            sender = row.text(account).lower()
        responses.append(Response(table.source, f"row {row.number}", entries, sender))
    return responses


def _headers(survey: Survey, table: Table) -> tuple[list[str], int]:
    """And how many rows are more header: Qualtrics has names, then titles, then import ids."""
    head = [list(map(row.text, table.columns)) for row in table.rows[:2]]
    are_ids = [any(cell.startswith('{"ImportId"') for cell in row) for row in head]
    if not head or are_ids[0]:
        return table.columns, len(head[:1])
    titled = any("[" in cell and _is_title(survey, cell) for cell in head[0])
    if not (titled or any(are_ids)):
        return table.columns, 0
    headers = (
        name if not title or cells.find_tagged(name, survey.items) else title
        for name, title in zip(table.columns, head[0], strict=True)
    )
    return distinct(headers), 1 + any(are_ids)


def _is_title(survey: Survey, cell: str) -> bool:
    item = cells.find_tagged(cell, survey.items)
    return item is not None and survey.items[item].question in cell


def _by_column(survey: Survey, table: Table) -> list[Response]:
    if not (question := table.find(*survey.wording.every("responses.question"))):
        return []
    headers = distinct(row.text(question) for row in table.rows)
    return [
        Response(
            table.source,
            f'column "{column}"',
            {header: row.text(column) for header, row in zip(headers, table.rows, strict=True)},
        )
        for column in table.columns
        if fold(column).startswith(tuple(map(fold, survey.wording.every("responses.answer"))))
    ]
