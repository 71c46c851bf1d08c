"""A dry run. Rows that nobody has asked about yet go on as stand-ins of a typical size."""

import math
from collections.abc import Sequence
from dataclasses import replace

from pancasila.curation.asking import ModelStage, answer_rows
from pancasila.curation.rows import OPTIONS, Row, to_table
from pancasila.curation.workspace import StageOutput
from pancasila.jobs.asking.stored import Stored
from pancasila.jobs.cli.estimate_table import print_estimate
from pancasila.jobs.cli.terminal import out
from pancasila.request import Failure, Outcome, Request
from pancasila.store import Store

DILEMMA_SHARE = 2075 / 9155
"""Of titles, in the paper."""


class Pricer:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._requests: list[Request] = []
        self._counts: list[str] = []
        self._counted = 0
        self._guessed = False

    def answer(self, stage: ModelStage, rows: Sequence[Row]) -> list[Row]:
        return answer_rows(stage, rows, self._look_up)

    def go_on(self, name: str, output: StageOutput, made_from: str) -> StageOutput:
        """In place of saving a stage's output."""
        if new := len(self._requests) - self._counted:
            self._counts.append(f"{name}: {'about ' * self._guessed}{new:,} requests")
            self._counted += new
        if name == "articles" and (lost := len(output.table["dropped"].drop_null())):
            self._counts.append(f"articles: {lost:,} titles have none, and cost nothing further")
        if not output.missing:
            return output
        rows = output.table.to_pylist()
        unknown = [row for row in rows if row["missing"]]
        if name == "classify":
            unknown = unknown[: math.ceil(len(unknown) * DILEMMA_SHARE)]
        self._guessed = True
        rows += [row | _stand_in(name, row["id"]) | {"missing": None} for row in unknown]
        return replace(output, table=to_table(rows, output.table.column_names))

    def print(self) -> None:
        out.print("\n".join(self._counts) or "Nothing to ask.")
        if self._guessed:
            out.print(
                f"Where replies are not stored yet, this assumes that {DILEMMA_SHARE:.0%} of "
                "titles are dilemmas, as in the paper, typical lengths, and no second try."
            )
        if self._requests:
            print_estimate(self._requests, self._store)

    def _look_up(self, requests: Sequence[Request]) -> list[Outcome]:
        self._requests += requests
        stored = Stored(self._store).replies(requests)
        return [
            reply or Failure(request.key, "not asked")
            for request, reply in zip(requests, stored, strict=True)
        ]


def _stand_in(stage: str, id: str) -> Row:
    """A Kompas article's median length; the paper's mean lengths for a dilemma's parts."""
    if stage == "articles":
        return {"article": id.ljust(2500, "x")}
    if stage == "generate":
        return {
            "scenario": id.ljust(280, "x"),
            "question": id.ljust(170, "x"),
            "options": {letter: letter * 150 for letter in OPTIONS},
            "flags": [],
        }
    return {}
