"""A dry run. Rows that nobody has asked about yet go on as stand-ins of a typical size."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from pancasila.curation.asking import ModelStage, answer_rows
from pancasila.curation.rows import Row, to_table
from pancasila.curation.workspace import StageOutput
from pancasila.dilemma import LETTERS
from pancasila.jobs.asking.stored import Stored
from pancasila.request import Failure, Outcome, Request
from pancasila.store import Store

DILEMMA_SHARE = 2075 / 9155
"""Of titles, in a year of one national outlet."""


class Price(NamedTuple):
    lines: list[str]
    """How many requests each stage would make."""
    requests: list[Request]
    store: Store


class Pricer:
    def __init__(self, store: Store, options: int) -> None:
        self._store, self._letters = store, LETTERS[:options]
        self._requests: list[Request] = []
        self._counts: list[str] = []
        self._unanswered = 0
        self._guessed = False

    def answer(self, stage: ModelStage, rows: Sequence[Row]) -> list[Row]:
        return answer_rows(stage, rows, self._look_up)

    def go_on(self, name: str, output: StageOutput, made_from: str) -> StageOutput:
        """In place of saving a stage's output."""
        if self._unanswered:
            self._counts.append(f"{name}: {'about ' * self._guessed}{self._unanswered:,} requests")
            self._unanswered = 0
        if name == "articles" and (lost := len(output.table["dropped"].drop_null())):
            self._counts.append(f"articles: {lost:,} titles have none, and cost nothing further")
        if not output.missing:
            return output
        rows = output.table.to_pylist()
        unknown = [row for row in rows if row["missing"]]
        if name == "classify":
            unknown = unknown[: math.ceil(len(unknown) * DILEMMA_SHARE)]
        self._guessed = True
        rows += [
            row | _stand_in(name, row["id"], self._letters) | {"missing": None} for row in unknown
        ]
        return replace(output, table=to_table(rows, output.table.column_names))

    def price(self) -> Price:
        guess = (
            f"Where replies are not stored yet, this assumes that {DILEMMA_SHARE:.0%} of titles "
            "are dilemmas, typical lengths, and no second try."
        )
        lines = (self._counts or ["Nothing to ask."]) + [guess] * self._guessed
        return Price(lines, self._requests, self._store)

    def _look_up(self, requests: Sequence[Request]) -> list[Outcome]:
        self._requests += requests
        stored = Stored(self._store).replies(requests)
        self._unanswered += stored.count(None)
        return [
            reply or Failure(request.key, "not asked")
            for request, reply in zip(requests, stored, strict=True)
        ]


def _stand_in(stage: str, id: str, letters: str) -> Row:
    """Typical lengths of an article and of a dilemma's parts."""
    if stage == "articles":
        return {"article": id.ljust(2500, "x")}
    if stage == "generate":
        return {
            "scenario": id.ljust(280, "x"),
            "question": id.ljust(170, "x"),
            "options": {letter: letter * 150 for letter in letters},
            "flags": [],
        }
    return {}
