"""What a job tells of its asking: to a callback as it goes, and to the log at its end."""

import time
from collections import Counter, defaultdict
from collections.abc import Callable, Container, Sequence
from typing import NamedTuple

from pancasila.request import Failure, Outcome, Request

_UNITS = (("days", 86_400), ("h", 3_600), ("min", 60))


class ModelProgress(NamedTuple):
    name: str
    expected: int
    """Requests that the store lacked."""
    answered: int
    invalid: int
    failed: int
    active: bool
    """Whether it is neither finished nor stopped."""
    in_batches: int = 0


class Progress(NamedTuple):
    models: list[ModelProgress]
    spent_usd: float


OnProgress = Callable[[Progress], None]


class Tally:
    """Counts new, reused and missing replies, for the lines that end a job's log."""

    def __init__(self) -> None:
        self._new = 0
        self._reused: list[float] = []
        self._unpriced = False
        self._missing: dict[str, Counter[str]] = defaultdict(Counter)

    def add(
        self, requests: Sequence[Request], outcomes: Sequence[Outcome], reused: Container[str]
    ) -> None:
        """Count these outcomes. `reused` has the keys whose replies came from the store."""
        for request, outcome in zip(requests, outcomes, strict=True):
            if isinstance(outcome, Failure):
                self._missing[request.model.name][outcome.reason] += 1
            elif outcome.key in reused:
                self._reused.append(outcome.created)
            else:
                self._new += 1
                self._unpriced = self._unpriced or request.model.prices is None

    def lines(self, spent: float) -> list[str]:
        if not (self._new or self._reused or self._missing):
            return []
        line = f"Replies: {self._new:,} new, {len(self._reused):,} reused"
        if self._reused:
            ages = dict.fromkeys(map(_ago, (max(self._reused), min(self._reused))))
            line += f" (stored {' to '.join(ages)} ago)"
        if spent:
            line += f"; spent about ${spent:,.4f}"
        if self._unpriced:
            line += "; models with no known price are not counted"
        return [line] + [
            f"{name}: {reasons.total():,} missing; {reasons.most_common(1)[0][0]}"
            for name, reasons in self._missing.items()
        ]


def _ago(moment: float) -> str:
    seconds = time.time() - moment
    unit, size = next((each for each in _UNITS if seconds >= 2 * each[1]), ("s", 1))
    return f"{seconds / size:.0f} {unit}"
