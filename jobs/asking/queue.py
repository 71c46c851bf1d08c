"""One model's work in a job: what waits, what is out with workers, and what has come back."""

import asyncio
import contextlib
import logging
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Sequence

from pancasila.backends.apis.limits import may_widen
from pancasila.jobs.asking.budget import Budget
from pancasila.jobs.asking.silence import NEVER_SPOKE, OUTAGE, Silence
from pancasila.jobs.asking.stored import ModelOutcomes
from pancasila.models.model import Model
from pancasila.request import OVER_BUDGET, Failure, Outcome, Reply, Request

log = logging.getLogger(__name__)

Exchange = Callable[[list[Request], str | None], Awaitable[list[Outcome]]]
"""Hands a worker requests, or a reason to stop, and returns what it has finished."""
Validity = Callable[[Request, Reply], bool]
RESENDS = 5
"""How often a request is sent again after its answer was lost. Each call counts as spent."""
_IDLE_S = 0.1
_SLOW_CALL_S = 6  # to keep up its rate, a worker needs this long's calls in flight


class ModelQueue:
    """Holds one model's requests until a worker takes them, and judges what comes back."""

    def __init__(self, model: Model, known: ModelOutcomes, budget: Budget) -> None:
        self.model, self.known, self._budget = model, known, budget
        self.waiting: deque[Request] = deque()
        self.unsaved: list[Reply] = []
        self.stopped: str | None = None
        """Why nothing more is sent, once that is so."""
        self.callers = 0
        """How many calls of `Asker.ask` are waiting for this model."""
        self.valid: Validity | None = None
        self.expected = self.expected_tokens = self.answered = self.invalid = self.failed = 0
        self._unanswered: set[str] = set()
        self._resent: Counter[str] = Counter()
        self.silence = Silence()
        self._changed = asyncio.Event()

    @property
    def wanted(self) -> bool:
        """Whether it has requests, or may get more, as it does after the trial of a token cap."""
        return not self.stopped and bool(self.callers or self.waiting)

    def expect(self, requests: Sequence[Request], pending: Sequence[Request]) -> None:
        """Count what is pending, and learn from the replies that the other requests have."""
        self.expected += len(pending)
        self.expected_tokens += sum(request.estimated_input_tokens for request in pending)
        if self.model.can.call_api:
            for request in requests:
                if outcome := self.known.outcomes.get(request.key):
                    self._budget.learn(request, outcome)
                    self.silence.note(request, outcome)

    async def ask(self, requests: Sequence[Request]) -> None:
        """Queue those that have no outcome yet, and return once each has one."""
        for request in self.known.unanswered(requests):
            if request.key not in self._unanswered:
                self._unanswered.add(request.key)
                self.waiting.append(request)
        self._notify()
        for request in requests:
            while request.key not in self.known.outcomes:
                await self._changed.wait()

    async def pause(self, seconds: float) -> None:
        """Wait this long, or until anything changes in the queue."""
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._changed.wait(), seconds)

    def stop(self, reason: str) -> None:
        """Send nothing more. Each request that still waits fails with this reason."""
        self.stopped = self.stopped or reason
        self._notify()

    async def feed(self, exchange: Exchange, batch: int, stay: Callable[[], bool]) -> None:
        """Keep one worker supplied with a batch and a few seconds' work, and no more.

        Returns once there is nothing to do and `stay` is false.
        """
        out: dict[str, Request] = {}
        per_second = 0.0
        ahead_s = _SLOW_CALL_S if self.model.can.call_api and may_widen(self.model) else 1
        try:
            while True:
                new = self._take(batch + int(ahead_s * per_second) - len(out))
                out.update((request.key, request) for request in new)
                if out:
                    start = time.monotonic()
                    outcomes = await exchange(new, self.stopped)
                    lately = len(outcomes) / max(time.monotonic() - start, 0.1)
                    per_second += (lately - per_second) / 4
                    for outcome in outcomes:
                        self._receive(out.pop(outcome.key), outcome, out)
                    if not out:
                        self._give_up_unproven()
                    self._notify()
                elif self.waiting or (stay() and not self.stopped):
                    await self.pause(_IDLE_S)
                else:
                    return
        finally:
            for key, request in out.items():
                lost = Failure(key, "its worker was lost", maybe_billed=True, resend=True)
                self._receive(request, lost, {})
            self._notify()

    def accept(self, request: Request, outcome: Outcome) -> None:
        """Make this the request's outcome in this job. A reply then waits to be saved."""
        if isinstance(outcome, Reply):
            self.unsaved.append(outcome)
            self.answered += 1
            self.invalid += bool(self.valid and not self.valid(request, outcome))
        else:
            self.failed += not outcome.deferred
        self._unanswered.discard(request.key)
        self.known.outcomes[request.key] = outcome

    def _take(self, count: int) -> list[Request]:
        """Take the next requests that the budget covers, with a probe first if one is due."""
        taken: list[Request] = []
        if probe := self.silence.due_probe():
            if not self._reserve(probe):
                return []
            self.silence.note_probe_sent()
            taken.append(probe)
        while self.waiting and not self.silence.holds_back_calls:
            has_place = len(taken) < count or self._in_group(taken)
            request = self.waiting[0]
            if not (has_place and self._budget.has_room_for(request) and self._reserve(request)):
                break
            taken.append(self.waiting.popleft())
        return taken

    def _reserve(self, request: Request) -> bool:
        """Reserve the cost of a call. Stops the model if no money can come free for it."""
        if self._budget.reserve(request):
            return True
        self._budget.polling.discard(self.model.shelf)  # nobody polls while this waits
        if not self._budget.may_free_up:
            self.stop(OVER_BUDGET)
        return False

    def _in_group(self, taken: list[Request]) -> bool:
        """Whether the next request shares a prefix with the last, so needs the same cache."""
        group = self.waiting[0].group
        return bool(group and taken and taken[-1].group == group and not self.model.can.call_api)

    def _receive(self, request: Request, outcome: Outcome, out: dict[str, Request]) -> None:
        """Count a call's cost, then accept its outcome, hold it back or send it again."""
        self._budget.count(request, outcome)
        if isinstance(outcome, Failure) and outcome.fatal and not self.stopped:
            self.stopped = outcome.reason
            log.warning("%s stopped: %s", self.model.name, outcome.reason)
        elif self._budget.left < 0 and self._budget.at_most(request):
            self.stopped = self.stopped or OVER_BUDGET
        resend = isinstance(outcome, Failure) and outcome.resend and not request.is_probe
        if resend and self._resent[request.key] < RESENDS:
            self._resent[request.key] += 1
            self.waiting.appendleft(request)
        elif self.model.can.call_api:
            final, again = self.silence.receive(request, outcome, out)
            for each in again:
                self._ask_again(each)
            for answered in final:
                self.accept(*answered)
        else:
            self.accept(request, outcome)

    def _ask_again(self, request: Request) -> None:
        if self.known.outcomes.pop(request.key, None):
            self.failed -= 1
            self._unanswered.add(request.key)
        self.waiting.appendleft(request)

    def _give_up_unproven(self) -> None:
        """Count empty replies as missing where no call is left that could show the model works."""
        if self.waiting and not self.silence.holds_back_calls:
            return
        for request in self.silence.give_up_unproven():
            self.accept(request, Failure(request.key, NEVER_SPOKE))
        if self.silence.never_speaks and not self.stopped:
            self.stopped = NEVER_SPOKE
            log.warning("%s stopped: %s", self.model.name, NEVER_SPOKE)

    def _notify(self) -> None:
        """Wake whoever waits on the queue. If it has stopped, first fail what is unsent."""
        if self.silence.has_lasted_too_long:
            self.stopped = self.stopped or OUTAGE
        if self.stopped:
            while self.silence.held:  # unproven, so missing
                self.waiting.append(self.silence.held.pop()[0])
            while self.waiting:
                request = self.waiting.popleft()
                self.accept(request, Failure(request.key, self.stopped, fatal=True))
        self._changed.set()
        self._changed.clear()
