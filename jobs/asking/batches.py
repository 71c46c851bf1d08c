"""Which of one model's requests go live, which into a batch, and which are in one already."""

import asyncio
import logging
import random
import re
import time
from collections import Counter
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from pancasila.backends.apis.client import CallError
from pancasila.backends.apis.faults import Fault, classify
from pancasila.backends.apis.replies import refused_in
from pancasila.backends.batches import Ended
from pancasila.jobs.asking.batch_calls import BatchCalls, NeverArrived
from pancasila.jobs.asking.batch_ledger import Intent, Ledger, Line
from pancasila.jobs.asking.budget import Budget
from pancasila.jobs.asking.queue import ModelQueue
from pancasila.jobs.asking.saving import Saver
from pancasila.models.provider import BATCH_PRICE
from pancasila.request import IN_BATCH, NO_ROOM, OVER_BUDGET, Failure, Outcome, Reply, Request
from pancasila.store import Store

log = logging.getLogger(__name__)

_LONGEST_POLL_S = 60
_SUBMISSIONS, _HALVINGS, _CHECKS = 3, 8, 20
_NO_BATCH_API = 404, 405, 501


class BatchMode(NamedTuple):
    submit: bool = False
    """Open batches are collected either way."""
    wait: bool = True


class Batches:
    def __init__(
        self, queue: ModelQueue, store: Store, saver: Saver, budget: Budget, mode: BatchMode
    ) -> None:
        self._queue, self._store, self._saver, self._budget = queue, store, saver, budget
        self._model, self._ledger, self._wait = queue.model, Ledger(store), mode.wait
        self._submits = mode.submit and queue.model.provider.batch
        self._open: dict[str, Intent] = {}
        self._ours: set[str] = set()
        self._stuck: dict[str, str] = {}
        self._errors: Counter[str] = Counter()
        self._queue_is_full = False
        self._turn, self._started = asyncio.Lock(), time.monotonic()
        self._adopt()
        if (store.folder / "batches").names():
            # After the ledger, since another command stores a batch's replies before closing it.
            lines = [request for intent in self._open.values() for request in intent.requests]
            queue.known.reread(store.table(self._model.shelf), lines)
            for intent in list(self._open.values()):
                if not queue.known.lacking(intent.requests):
                    self._close(intent)

    @property
    def lines(self) -> int:
        return sum(len(intent.lines) for intent in self._open.values())

    @cached_property
    def _calls(self) -> BatchCalls:
        return BatchCalls(self._model, self._ledger)

    async def advance(self, requests: Sequence[Request], pending: list[Request]) -> bool:
        """Take one step towards an outcome for each of `pending`. False if batches play no part."""
        if not (self._submits or self._open):
            return False
        async with self._turn:
            changed = await self._collect() or self._queue.stopped
            self.note_polling()
            if not changed and len(self._queue.known.lacking(pending)) == len(pending):
                await self._send_or_wait(requests, pending)
        return True

    def note_polling(self) -> None:
        """Others may then wait for the money that these batches hold."""
        polling = self._budget.polling
        (polling.add if self._is_polling else polling.discard)(self._model.shelf)

    @property
    def _is_polling(self) -> bool:
        return self._wait and bool(self._open.keys() - self._stuck.keys())

    async def _send_or_wait(self, requests: Sequence[Request], pending: list[Request]) -> None:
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

    async def close(self) -> None:
        if "_calls" in vars(self):
            await self._calls.close()

    def _live(self, unsent: list[Request], tried: dict[object, Reply]) -> list[Request]:
        """A refused setting, or too small a cap, would cost a whole batch."""
        caps = self._queue.known.caps
        if not self._submits:
            return caps.next_round(unsent)
        trials = [request for request in caps.next_round(unsent) if caps.needs_trial(request)]
        return trials or list(
            {_settings(r): r for r in unsent if _settings(r) not in tried}.values()
        )

    def _adopt(self) -> None:
        for intent in self._ledger.open(self._model.shelf):
            if intent.tag not in self._open:
                self._open[intent.tag] = intent
                usd = BATCH_PRICE * sum(map(self._budget.at_most, intent.requests))
                self._budget.hold(intent.tag, usd)

    def _close(self, intent: Intent) -> None:
        self._ledger.close(intent)
        self._budget.hold(intent.tag, 0)
        self._open.pop(intent.tag, None)

    async def _submit(self, unsent: list[Request], tried: dict[object, Reply]) -> bool:
        """One batch. False if it has to wait for money, or for room at the provider."""
        if self._queue_is_full and self._open:
            return False
        affordable = self._budget.affordable(unsent, BATCH_PRICE)
        lines = ((r, Line.of(r, refused_in(tried[_settings(r)]))) for r in affordable)
        if not (intent := Intent(model=self._model, lines=self._calls.fitting(lines))).lines:
            return False
        if not self._claim(intent):
            await asyncio.sleep(random.random())
            self._adopt()
            return True
        try:
            await self._calls.submit(intent)
        except CallError as error:
            self._close(intent)
            return await self._after_refusal(error, unsent)
        self._started = time.monotonic()
        log.info("%s: submitted a batch of %d requests", self._model.name, len(intent.lines))
        return True

    def _claim(self, intent: Intent) -> bool:
        """Write first and look after, so that two commands never both go on."""
        self._ledger.add(intent)
        others = [each for each in self._ledger.open(self._model.shelf) if each is not intent]
        self._queue.known.reread(self._store.table(self._model.shelf), intent.requests)
        taken = self._queue.known.outcomes.keys() | {key for each in others for key in each.lines}
        if taken.isdisjoint(intent.lines):
            self._ours.add(intent.tag)
            self._adopt()
        else:
            self._ledger.close(intent)
        return intent.tag in self._ours

    async def _after_refusal(self, error: CallError, unsent: list[Request]) -> bool:
        reason, fault = self._calls.words(error), classify(error, self._model.provider)
        if error.status in _NO_BATCH_API:
            log.warning(
                "%s takes no batches (%s), so is asked at list price", self._model.name, reason
            )
            self._submits = False
        elif fault is Fault.THROTTLED and self._open:
            self._queue_is_full = True
        elif fault in (Fault.FATAL, Fault.REJECTED) or self._failed_often("submit", _SUBMISSIONS):
            self._give_up(unsent, f"its batch was refused: {reason}")
        else:
            await self._queue.pause(2 ** self._errors["submit"])
        return True

    async def _collect(self) -> bool:
        """Whether any batch has ended."""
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
                del self._errors[intent.tag]
                if ended:
                    await self._store_replies(intent, ended)
        return len(self._open) < before

    def _cannot_check(self, intent: Intent, error: CallError) -> None:
        lasting = classify(error, self._model.provider) in (Fault.FATAL, Fault.REJECTED)
        if lasting or not self._wait or self._failed_often(intent.tag, _CHECKS):
            self._stuck[intent.tag] = reason = (
                f"batch {intent.tag[:8]} cannot be checked ({self._calls.words(error)}), so it "
                "stays reserved and is not sent again; `runs cancel --abandon` gives it up"
            )
            log.warning("%s: %s", self._model.name, reason)

    async def _store_replies(self, intent: Intent, ended: Ended) -> None:
        lines = zip(intent.requests, intent.lines.values(), strict=True)
        outcomes = [self._calls.outcome(request, line, ended) for request, line in lines]
        ask_again = self._asks_again(intent, ended, outcomes)
        for request, outcome in zip(intent.requests, outcomes, strict=True):
            self._budget.count(request, outcome, BATCH_PRICE)
            known = self._queue.known.outcomes.get(request.key)
            if not isinstance(known, Reply) and (isinstance(outcome, Reply) or not ask_again):
                self._queue.accept(request, outcome)
        await self._saver.save([self._queue])
        self._close(intent)

    def _asks_again(self, intent: Intent, ended: Ended, outcomes: list[Outcome]) -> bool:
        """Whether this command asks for the failed lines, or leaves them missing for the next."""
        if "token_limit_exceeded" in ended.reason:
            self._queue_is_full, alone = True, len(self._open) == 1
            self._calls.most_lines = max(1, len(outcomes) // 2) if alone else len(outcomes)
            if alone and (len(outcomes) == 1 or self._failed_often("room", _HALVINGS)):
                self._queue.stop(f"the account's batch queue has no room ({ended.reason})")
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
        for request in self._queue.known.lacking(requests):
            self._queue.accept(request, Failure(request.key, reason))


def _settings(request: Request) -> object:
    """Requests that agree in these are refused alike."""
    sent = request.logprobs, request.schema, request.turns
    return request.max_tokens, request.temperature, *map(bool, sent)
