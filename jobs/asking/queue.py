"""One model's work in a job: what waits, what is out with actors, and what has come back."""

import asyncio
import logging
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Sequence

from pancasila.jobs.asking.budget import OVER_BUDGET, Budget
from pancasila.jobs.asking.token_caps import Ladder
from pancasila.model import Model
from pancasila.request import Failure, Outcome, Reply, Request

log = logging.getLogger(__name__)

Exchange = Callable[[list[Request], str | None], Awaitable[list[Outcome]]]
"""Hands an actor requests, or a reason to stop, and returns what it has finished."""
_RESENDS = 3


class ModelQueue:
    def __init__(self, model: Model, stored: dict[str, Reply], budget: Budget) -> None:
        self.model = model
        self.outcomes: dict[str, Outcome] = {**stored}
        self.ladder = Ladder(self.outcomes)
        self.waiting: deque[Request] = deque()
        self.unsaved: list[Reply] = []
        self.stopped: str | None = None
        self.callers = 0
        self.expected = self.answered = 0
        self.expected_tokens = 0
        self.failures: Counter[str] = Counter()
        self._budget = budget
        self._unanswered: set[str] = set()
        self._resent: Counter[str] = Counter()
        self._changed = asyncio.Event()

    @property
    def wanted(self) -> bool:
        """More requests may come, as they do after the trial of a token cap."""
        return not self.stopped and bool(self.callers or self.waiting)

    def missing(self, requests: Sequence[Request]) -> list[Request]:
        return [request for request in requests if request.key not in self.outcomes]

    async def answer(self, requests: Sequence[Request]) -> list[Outcome]:
        while missing := self.missing(settled := self.ladder.settle(requests)):
            await self._ask(missing if self.stopped else self.ladder.next_round(missing))
        return [self.outcomes[request.key] for request in settled]

    async def _ask(self, requests: Sequence[Request]) -> None:
        for request in requests:
            if request.key not in self.outcomes and request.key not in self._unanswered:
                self._unanswered.add(request.key)
                self.waiting.append(request)
        self._notify()
        for request in requests:
            while request.key not in self.outcomes:
                await self._changed.wait()

    def stop(self, reason: str) -> None:
        self.stopped = self.stopped or reason
        self._notify()

    async def feed(self, exchange: Exchange, batch: int, stay: Callable[[], bool]) -> None:
        """Keep one actor supplied with a batch and a second's work, and no more.

        Returns once there is nothing to do and `stay` is false.
        """
        out: dict[str, Request] = {}
        per_second = 0
        try:
            while True:
                new = self._take(batch + per_second - len(out))
                out.update((request.key, request) for request in new)
                if out:
                    start = time.monotonic()
                    outcomes = await exchange(new, self.stopped)
                    per_second = int(len(outcomes) / max(time.monotonic() - start, 0.25))
                    self._settle([(out.pop(outcome.key), outcome) for outcome in outcomes])
                elif self.waiting or (stay() and not self.stopped):
                    await asyncio.sleep(0.01)
                else:
                    return
        finally:
            lost = "the actor that was asking was lost"
            self._settle(
                [(r, Failure(key, lost, maybe_billed=True, resend=True)) for key, r in out.items()]
            )

    def _take(self, count: int) -> list[Request]:
        taken: list[Request] = []
        while self.waiting and len(taken) < count:
            if self._budget.reserve(self.waiting[0]):
                taken.append(self.waiting.popleft())
            elif self._budget.may_free_up:
                break
            else:
                self.stop(OVER_BUDGET)
        return taken

    def _settle(self, finished: list[tuple[Request, Outcome]]) -> None:
        for request, outcome in finished:
            self._budget.settle(request, outcome)
            if isinstance(outcome, Reply):
                self.unsaved.append(outcome)
                self.answered += 1
            elif outcome.fatal and not self.stopped:
                self.stopped = outcome.reason
                log.warning("%s stopped: %s", self.model.name, outcome.reason)
            elif outcome.resend and self._resent[request.key] < _RESENDS:
                self._resent[request.key] += 1
                self.waiting.appendleft(request)
                continue
            self._close(outcome)
        self._notify()

    def _close(self, outcome: Outcome) -> None:
        if isinstance(outcome, Failure):
            self.failures[outcome.reason] += 1
        self.ladder.note(outcome)
        self._unanswered.discard(outcome.key)
        self.outcomes[outcome.key] = outcome

    def _notify(self) -> None:
        while self.stopped and self.waiting:
            self._close(Failure(self.waiting.popleft().key, self.stopped, fatal=True))
        self._changed.set()
        self._changed.clear()
