"""What the model stages share: a row becomes requests, and their replies become columns."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice
from typing import Protocol

from pancasila.curation.rows import Row, one_line
from pancasila.request import Failure, Outcome, Reply, Request

Ask = Callable[[Sequence[Request]], Sequence[Outcome]]


class Unusable(Exception):
    """The model answered, but not as asked."""


class ModelStage(Protocol):
    @property
    def columns(self) -> tuple[str, ...]: ...

    @property
    def tries(self) -> int: ...

    def requests(self, row: Row, attempt: int = 1) -> list[Request]: ...

    def read(self, row: Row, texts: Sequence[str]) -> Row:
        """The stage's columns, or `Unusable`."""

    def give_up(self, row: Row, cause: str) -> Row: ...


def answer_rows(stage: ModelStage, rows: Sequence[Row], ask: Ask) -> list[Row]:
    """Each row with the stage's columns and its replies' keys. A failed call drops nothing."""
    rows = [row | {"replies": []} for row in rows]
    waiting = [row for row in rows if not row.get("dropped") and not row.get("missing")]
    for attempt in range(1, stage.tries + 1):
        if not waiting:
            break
        requests = [stage.requests(row, attempt) for row in waiting]
        outcomes = iter(ask([request for each in requests for request in each]))
        waiting = [
            row
            for row, each in zip(waiting, requests, strict=True)
            if not _settle(stage, row, list(islice(outcomes, len(each))), attempt == stage.tries)
        ]
    return rows


def _settle(stage: ModelStage, row: Row, outcomes: Sequence[Outcome], last: bool) -> bool:
    if failures := [outcome for outcome in outcomes if isinstance(outcome, Failure)]:
        row["missing"] = one_line(failures[0].reason) or "no reply"
        return True
    replies = [outcome for outcome in outcomes if isinstance(outcome, Reply)]
    row["replies"] += [reply.key for reply in replies]
    if any(reply.finish == "blocked" for reply in replies):
        row |= stage.give_up(row, "refused by a content filter")
        return True
    try:
        row |= stage.read(row, [reply.text for reply in replies])
    except Unusable as error:
        if not last:
            return False
        cut_off = any(reply.finish == "length" for reply in replies)
        row |= stage.give_up(row, f"unusable reply: {'cut off; ' * cut_off}{error}")
    return True


def among(request: Request, choices: Sequence[str], forced: bool) -> Request:
    """Only an engine can be held to a list of replies."""
    return replace(
        request, choices=tuple(choices) if forced and request.model.can.force_choices else ()
    )


def quoted(text: str) -> str:
    return f'"{one_line(text)[:40]}"'
