"""Finding the responses in a file: a row a person, as forms save them, or a column a person."""

import html
import json
import re
from dataclasses import dataclass, field
from pathlib import Path

from pancasila.curation.site.survey import cells
from pancasila.curation.site.survey.study import Survey
from pancasila.tables import Table, read_table
from pancasila.tables.table import distinct, fold

_UNNAMED = re.compile(r"column \d+")  # what read_table calls a column without a header
_ENTITY = re.compile(r"&#?\w+;")
_ONE_ANSWER = ("Response", "Open-Ended Response")
"""What SurveyMonkey's second header row says under a question that has one column."""


@dataclass
class Response:
    source: str
    place: str
    """Its row or column."""
    entries: dict[str, str]
    """By header."""
    sender: str | None = None
    """Equal for two rows that one person sent. Never stored."""
    refusal: str | None = None
    """Their answer to a consent question, if it is no known yes."""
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
    responses = _by_column(survey, table) or _by_row(survey, _without_subheadings(table))
    for response in responses:
        headers = distinct(map(_unescape, response.entries))
        response.entries = dict(
            zip(headers, map(_unescape, response.entries.values()), strict=True)
        )
    return table.source, responses


def _unescape(text: str) -> str:
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text).strip()


def _without_subheadings(table: Table) -> Table:
    """Drop SurveyMonkey's second header row, and join a question that has a column an option."""
    if not table.rows:
        return table
    second, *rows = table.rows
    id = table.find("Respondent ID")
    lacks_id = id and not second.text(id) and all(row.text(id) for row in rows)
    has_unnamed = any(map(_UNNAMED.fullmatch, table.columns))
    said = [text for text in map(second.text, table.columns) if text]
    headings = sum(text in _ONE_ANSWER for text in said)
    if not (2 * headings > len(said) or (lacks_id and (headings or has_unnamed))):
        return table
    parts: dict[str, list[str]] = {}
    for column in table.columns:
        question = next(reversed(parts), None)
        if question and _UNNAMED.fullmatch(column) and second.text(question) not in _ONE_ANSWER:
            parts[question].append(column)
        else:
            parts[column] = [column]
    joined = [
        row.holding({q: ", ".join(filter(None, map(row.text, own))) for q, own in parts.items()})
        for row in rows
    ]
    return Table(table.source, list(parts), joined)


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
    """The questions' titles, and how many more rows hold headers.

    Qualtrics writes names, then titles, then import ids.
    """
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
    return item is not None and cells.plain(survey.items[item].question) in cells.plain(cell)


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
