"""Which of one model's requests go live, which into a batch, and which are in one already."""

import asyncio
import contextlib
import logging
import random
import re
import time
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from pancasila.backends.apis.client import CallError
from pancasila.backends.apis.faults import Fault, classify, retry_after
from pancasila.backends.apis.replies import refused_in
from pancasila.backends.batches import Ended
from pancasila.jobs.asking.batch_calls import BatchCalls, NeverArrived
from pancasila.jobs.asking.batch_ledger import Intent, Ledger, Line
from pancasila.jobs.asking.budget import Budget
from pancasila.jobs.asking.queue import ModelQueue
from pancasila.jobs.asking.saving import Saver
from pancasila.jobs.asking.silence import has_text, is_silent
from pancasila.models.provider import BATCH_PRICE
from pancasila.request import (
    ASKED_ELSEWHERE,
    IN_BATCH,
    NO_ROOM,
    OVER_BUDGET,
    Failure,
    Outcome,
    Reply,
    Request,
)
from pancasila.store import Store

log = logging.getLogger(__name__)

_LONGEST_POLL_S = 60
_SUBMISSIONS, _HALVINGS, _CHECKS = 3, 8, 20
_NO_BATCH_API, _TOO_LARGE = (404, 405, 501), (413, 429)
_NO_SUCH_MODEL = "model_not_found"  # OpenAI's answer for a model that it serves only live
EMPTY_BATCH = (
    "every reply in its batch was empty; without --batch, a probe tells whose fault that is"
)


class BatchMode(NamedTuple):
    submit: bool = False
    """Whether to send new batches. Open ones are collected either way."""
    wait: bool = True
    """Whether to stay until the batches have ended."""


class Batches:
    """Submits, waits for and collects one API model's batches."""

    def __init__(
        self, queue: ModelQueue, store: Store, saver: Saver, budget: Budget, mode: BatchMode
    ) -> None:
        self._queue, self._saver, self._budget = queue, saver, budget
        self._model, self._ledger, self._wait = queue.model, Ledger(store), mode.wait
        self._submits = mode.submit and queue.model.provider.batch
        self._open: dict[str, Intent] = {}
        self._ours: set[str] = set()
        self._stuck: dict[str, str] = {}
        self._errors: Counter[str] = Counter()
        self._queue_is_full = False
        self._turn, self._started = asyncio.Lock(), time.monotonic()
        self.catch_up()

    @property
    def lines(self) -> int:
        return sum(len(intent.lines) for intent in self._open.values())

    @cached_property
    def _calls(self) -> BatchCalls:
        return BatchCalls(self._model, self._ledger)

    def catch_up(self) -> None:
        """Take over the batches that other commands have left, and close those they collected."""
        self._adopt()
        known = self._queue.known
        for intent in list(self._open.values()):
            known.catch_up()
            known.look_up(intent.requests)
            if all(key in known.reused for key in intent.lines):
                with contextlib.suppress(OSError):  # the store may be read-only
                    self._close(intent)

    def leave_to_others(self, requests: Sequence[Request]) -> None:
        """Under `--no-wait`, do not wait either for another command that waits for a batch."""
        if self._wait or not self._open:
            return
        for request in self._queue.known.unanswered(requests):
            is_sent = any(request.key in intent.lines for intent in self._open.values())
            reason = IN_BATCH if is_sent else ASKED_ELSEWHERE
            self._queue.accept(request, Failure(request.key, reason))

    async def advance(self, requests: Sequence[Request], pending: list[Request]) -> bool:
        """Take one step towards an outcome for each of `pending`. False if batches play no part."""
        if not (self._submits or self._open):
            return False
        async with self._turn:
            changed = await self._collect() or self._queue.stopped
            self.note_polling()
            if not changed and len(self._queue.known.unanswered(pending)) == len(pending):
                await self._send_or_wait(requests, pending)
        return True

    def note_polling(self) -> None:
        """Tell the budget whether others may wait for the money that these batches hold."""
        polling = self._budget.polling
        (polling.add if self._is_polling else polling.discard)(self._model.shelf)

    @property
    def _is_polling(self) -> bool:
        return self._wait and bool(self._open.keys() - self._stuck.keys())

    async def _send_or_wait(self, requests: Sequence[Request], pending: list[Request]) -> None:
        """Ask a few live, submit a batch or wait for one; or else leave the rest for later."""
        queue = self._queue
        batch_of = {key: tag for tag, intent in self._open.items() for key in intent.lines}
        unsent = [request for request in pending if request.key not in batch_of]
        running = {batch_of.get(request.key) for request in pending} - {None, *self._stuck}
        outcomes = ((request, queue.known.outcomes.get(request.key)) for request in requests)
        tried = {_settings(r): reply for r, reply in outcomes if isinstance(reply, Reply)}
        live = self._live(unsent, tried)
        may_submit = unsent and not live
        if live := list(self._budget.affordable(live, 1)) if self._is_polling else live:
            await queue.ask(live)
            await self._saver.save([queue])
        elif may_submit and await self._submit(unsent, tried):
            self.note_polling()
        elif self._wait and (running or (unsent and self._budget.may_free_up)):
            await queue.pause(min(0.5 + (time.monotonic() - self._started) / 10, _LONGEST_POLL_S))
        else:
            why_unsent = NO_ROOM if self._queue_is_full else OVER_BUDGET
            for request in pending:
                tag = batch_of.get(request.key)
                reason = self._stuck.get(tag, IN_BATCH) if tag else why_unsent
                queue.accept(request, Failure(request.key, reason))
            counts = len(pending) - len(unsent), len(unsent)
            log.info("%s: %d requests are in batches, and %d unsent", self._model.name, *counts)
            if deadlines := [intent.collect_by for intent in self._open.values()]:
                deadline = f"{min(deadlines):%Y-%m-%d}"
                log.info("Collect them before %s, when the provider may delete them", deadline)

    async def close(self) -> None:
        if "_calls" in vars(self):
            await self._calls.close()

    def _live(self, unsent: list[Request], tried: dict[object, Reply]) -> list[Request]:
        """The requests to ask live now: a refused setting or a small cap would cost a batch."""
        caps = self._queue.known.caps
        if not self._submits:
            return caps.next_round(unsent)
        trials = [request for request in caps.next_round(unsent) if caps.needs_trial(request)]
        return trials or list(
            {_settings(r): r for r in unsent if _settings(r) not in tried}.values()
        )

    def _adopt(self) -> None:
        """Treat each open batch in the ledger as this command's, and hold its cost."""
        for intent in self._ledger.open(self._model.shelf):
            if intent.tag not in self._open:
                self._open[intent.tag] = intent
                self._hold(intent, intent.requests)

    def _hold(self, intent: Intent, uncounted: Sequence[Request]) -> None:
        self._budget.hold(intent.tag, BATCH_PRICE * sum(map(self._budget.at_most, uncounted)))

    def _close(self, intent: Intent) -> None:
        self._hold(intent, [])
        self._open.pop(intent.tag, None)
        self._ledger.close(intent)

    async def _submit(self, unsent: list[Request], tried: dict[object, Reply]) -> bool:
        """Submit one batch. False if it has to wait for money, or for room at the provider."""
        if self._queue_is_full and self._open:
            return False
        affordable = self._budget.affordable(unsent, BATCH_PRICE)
        lines = ((r, Line.of(r, refused_in(tried[_settings(r)]))) for r in affordable)
        if not (intent := Intent(model=self._model, lines=self._calls.fill_one_batch(lines))).lines:
            return False
        if not self._record_unless_taken(intent):
            await asyncio.sleep(random.random())
            self._adopt()
            return True
        try:
            await self._calls.submit(intent)
        except CallError as error:
            self._close(intent)
            return await self._after_refusal(error, unsent, len(intent.lines))
        self._started = time.monotonic()
        log.info("%s: submitted a batch of %d requests", self._model.name, len(intent.lines))
        return True

    def _record_unless_taken(self, intent: Intent) -> bool:
        """Record the intent, then check that no other batch or reply has any of its lines."""
        self._ledger.add(intent)
        others = [each for each in self._ledger.open(self._model.shelf) if each is not intent]
        self._queue.known.catch_up()
        self._queue.known.look_up(intent.requests)
        taken = self._queue.known.outcomes.keys() | {key for each in others for key in each.lines}
        if taken.isdisjoint(intent.lines):
            self._ours.add(intent.tag)
            self._adopt()
        else:
            self._ledger.close(intent)
        return intent.tag in self._ours

    async def _after_refusal(self, error: CallError, unsent: list[Request], size: int) -> bool:
        """Answer a refused submission: ask live, wait, halve the batch or give up."""
        reason, fault = self._calls.describe(error), classify(error, self._model.provider)
        if error.status in _NO_BATCH_API:
            self._ask_live_instead(reason)
        elif fault is Fault.THROTTLED and self._open:
            self._queue_is_full = True
        elif error.status in _TOO_LARGE and fault is not Fault.FATAL:
            self._halve(size, reason)
            await self._queue.pause(retry_after(error) or 0.2 * self._errors["room"])
        elif fault in (Fault.FATAL, Fault.REJECTED) or self._failed_often("submit", _SUBMISSIONS):
            self._give_up(unsent, f"its batch was refused: {reason}")
        else:
            await self._queue.pause(2 ** self._errors["submit"])
        return True

    def _ask_live_instead(self, reason: str) -> None:
        if self._submits:
            log.warning(
                "%s takes no batches (%s), so is asked at list price", self._model.name, reason
            )
        self._submits = False

    def _halve(self, size: int, reason: str) -> None:
        """Send smaller batches, since one of this size found no room in the account's queue."""
        self._calls.most_lines = max(1, size // 2)
        if size == 1 or self._failed_often("room", _HALVINGS):
            self._queue.stop(f"the account's batch queue has no room ({reason})")

    async def _collect(self) -> bool:
        """Store the replies of the batches that have ended, and say whether any was closed."""
        before = len(self._open)
        for intent in [each for each in self._open.values() if each.tag not in self._stuck]:
            try:
                ended = await self._calls.ended(intent)
            except NeverArrived:
                self._close(intent)
                if self._failed_often("submit", _SUBMISSIONS):
                    self._give_up(intent.requests, "its batches never reach the provider")
            except CallError as error:
                self._cannot_check(intent, error)
            else:
                if ended:
                    await self._store_replies(intent, ended)
                else:
                    del self._errors[intent.tag]
        return len(self._open) < before

    def _cannot_check(self, intent: Intent, error: CallError) -> None:
        lasting = classify(error, self._model.provider) in (Fault.FATAL, Fault.REJECTED)
        if lasting or not self._wait or self._failed_often(intent.tag, _CHECKS):
            self._stuck[intent.tag] = reason = (
                f"batch {intent.tag[:8]} cannot be checked ({self._calls.describe(error)}), so it "
                "stays reserved and is not sent again; `runs cancel --abandon` gives it up. Its "
                f"results may be deleted after {intent.collect_by:%Y-%m-%d}"
            )
            log.warning("%s: %s", self._model.name, reason)

    async def _store_replies(self, intent: Intent, ended: Ended) -> None:
        """Store what the batch holds, and close it unless some of its results are yet to come."""
        queue, lines = self._queue, zip(intent.requests, intent.lines.values(), strict=True)
        outcomes = [self._calls.outcome(request, line, ended) for request, line in lines]
        is_empty = any(map(is_silent, outcomes)) and not any(map(has_text, outcomes))
        ask_again = not ended.outstanding and self._asks_again(intent, ended, outcomes)
        queue.known.catch_up()
        queue.known.look_up(intent.requests)
        uncounted = []
        for request, outcome in zip(intent.requests, outcomes, strict=True):
            if isinstance(queue.known.outcomes.get(request.key), Reply):
                continue
            is_unproven = is_empty and is_silent(outcome)
            if ended.outstanding and (is_unproven or isinstance(outcome, Failure)):
                uncounted.append(request)
                continue
            self._budget.count(request, outcome, BATCH_PRICE)
            if is_unproven:
                queue.accept(request, Failure(request.key, EMPTY_BATCH))
            elif isinstance(outcome, Reply) or not ask_again:
                queue.accept(request, outcome)
        self._hold(intent, uncounted)
        await self._saver.save([queue])
        if ended.outstanding and uncounted:
            late = f"it has ended, but {ended.outstanding:,} of its results have not come"
            self._cannot_check(intent, CallError(late))
            return
        self._close(intent)
        if is_empty and not queue.stopped:
            log.warning("%s stopped: %s", self._model.name, EMPTY_BATCH)
            queue.stop(EMPTY_BATCH)

    def _asks_again(self, intent: Intent, ended: Ended, outcomes: list[Outcome]) -> bool:
        """Whether this command asks for the failed lines, or leaves them missing for the next."""
        if "token_limit_exceeded" in ended.reason:
            self._queue_is_full = True
            if len(self._open) == 1:
                self._halve(len(outcomes), ended.reason)
            else:
                self._calls.most_lines = len(outcomes)
            return True
        if _lacks_the_model(ended):
            self._ask_live_instead(_NO_SUCH_MODEL)
            return True
        del self._errors["room"]
        reasons = [outcome.reason for outcome in outcomes if isinstance(outcome, Failure)]
        if intent.tag in self._ours or not reasons:
            return False
        log.warning("%s: %d failed %s", self._model.name, len(reasons), reasons[0])
        return len(reasons) < len(outcomes) or bool(re.search("cancel|expire", reasons[0]))

    def _failed_often(self, what: str, times: int) -> bool:
        self._errors[what] += 1
        return self._errors[what] >= times

    def _give_up(self, requests: list[Request], reason: str) -> None:
        for request in self._queue.known.unanswered(requests):
            self._queue.accept(request, Failure(request.key, reason))


def _lacks_the_model(ended: Ended) -> bool:
    """Whether the batch failed, as a whole or in every line, because its model takes none."""
    bodies = [getattr(result, "body", None) for result in ended.lines.results.values()]
    codes = {str(body.get("code")) if isinstance(body, dict) else "" for body in bodies}
    return _NO_SUCH_MODEL in ended.reason or codes == {_NO_SUCH_MODEL}


def _settings(request: Request) -> object:
    """What a server may refuse in a request. Requests that agree in this are refused alike."""
    sent = request.logprobs, request.schema, request.turns
    return request.max_tokens, request.temperature, *map(bool, sent)
