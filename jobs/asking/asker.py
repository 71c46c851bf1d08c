"""The Asker, through which a job asks its models. It alone stores replies and counts money.

`ask` looks each request up in the store, claims the rest so that no other command buys them, and
puts them into one `ModelQueue` a model. Workers take requests from the queues, and the `Saver`
stores their replies each second.

One event loop owns all the state here and in the queues. The public methods only hand work to it.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Iterable, Sequence
from typing import Any, Self

from pancasila.jobs.asking.batches import Batches, BatchMode
from pancasila.jobs.asking.budget import Budget
from pancasila.jobs.asking.claims import Claim, Claims
from pancasila.jobs.asking.kept_requests import kept_probe
from pancasila.jobs.asking.loop import LoopThread
from pancasila.jobs.asking.progress import ModelProgress, OnProgress, Progress, Tally
from pancasila.jobs.asking.queue import ModelQueue, Validity
from pancasila.jobs.asking.runnable import known_nodes, why_not_runnable
from pancasila.jobs.asking.saving import Saver
from pancasila.jobs.asking.stored import Stored, by_shelf, in_order
from pancasila.jobs.asking.workers import Workers
from pancasila.models.model import Model
from pancasila.request import Outcome, Reply, Request
from pancasila.signals import signals_as_ctrl_c
from pancasila.store import Store

log = logging.getLogger(__name__)

SAVE_EVERY_S = 1.0
_IN_FLIGHT_S, _ARRIVED_S, _UNLOADING_S = 5, 0.6, 60
_LONGEST_WAIT_S = 5


class Asker:
    """Answers from the store where it can, and starts workers only for what is missing."""

    def __init__(
        self,
        store: Store,
        budget: Budget,
        make_workers: Callable[[], Workers],
        progress: OnProgress | None = None,
        batch_mode: BatchMode | None = None,
    ) -> None:
        self._batch_mode = batch_mode or BatchMode()
        self._batches: dict[ModelQueue, Batches] = {}
        self._store, self._budget, self._progress = store, budget, progress
        self._make_workers = make_workers
        self._workers: Workers | None = None
        self._stored, self._saver, self._tally = Stored(store), Saver(store), Tally()
        self._claims = Claims(store)
        self._queues: dict[str, ModelQueue] = {}
        self._tasks: set[asyncio.Task[Any]] = set()
        self._saving: asyncio.Task[None] | None = None
        self._error: BaseException | None = None
        self._hurry = asyncio.Event()

    def __enter__(self) -> Self:
        self._loop = LoopThread()
        return self

    def __exit__(self, *_: object) -> None:
        with signals_as_ctrl_c():
            self._loop.finish(self._close(), on_interrupt=self._hurry.set)
        for line in self.summary():
            log.info(line)

    @property
    def spent(self) -> float:
        """The dollars spent so far, counting each call that may have been billed."""
        return self._budget.spent

    def summary(self) -> list[str]:
        """The lines that end a job's log: how many replies are new, reused and missing."""
        return self._tally.lines(self.spent)

    def as_stored(self, requests: Sequence[Request]) -> list[Request]:
        """The requests, each with the token cap at which the store has or would get its reply."""
        return self._loop.call(self._stored.as_stored, requests)

    def stored(self, requests: Sequence[Request]) -> list[Reply | None]:
        """The reply that each request already has. Asks nothing."""
        return self._loop.call(self._stored.replies, requests)

    def paid_for(self, requests: Sequence[Request]) -> list[bool]:
        """Whether each request has a reply, or is in an open batch. Asks nothing."""
        return self._loop.call(self._stored.paid_for, requests)

    def reserve_for(self, model: Model) -> None:
        """Set money aside for the open batches of a model that will be asked later."""
        self._loop.call(self._queue, model)

    def ask(self, requests: Sequence[Request], valid: Validity | None = None) -> list[Outcome]:
        """Return an outcome for each request, in order. Its key differs where a cap was raised.

        `valid` serves only the count of invalid replies in the progress.
        """
        with signals_as_ctrl_c():
            return self._loop.run(self._ask(requests, valid if self._progress else None))

    async def _ask(self, requests: Sequence[Request], valid: Validity | None) -> list[Outcome]:
        """Ask what no other command is asking, and wait for the replies to the rest."""
        work = {self._queue(own[0].model): own for own in by_shelf(requests).values()}
        started = time.monotonic()
        while unanswered := {q: found for q in work if (found := _next_to_ask(q, work[q]))}:
            if claimed := await self._claim(unanswered):
                await self._answer_claimed(work, claimed, valid)
            else:
                if self._workers:
                    self._workers.free_idle_engines()
                await asyncio.sleep(min(0.1 + (time.monotonic() - started) / 20, _LONGEST_WAIT_S))
                for queue in unanswered:
                    queue.known.catch_up()
        if self._error:
            raise self._error
        answers = {}
        for queue, own in work.items():
            known = queue.known
            answers[queue.model.shelf] = [known.outcomes[r.key] for r in known.with_token_caps(own)]
            self._tally.add(own, answers[queue.model.shelf], known.reused)
        return in_order(requests, answers)

    def _queue(self, model: Model) -> ModelQueue:
        """The model's queue. Making one also takes over the model's open batches."""
        if model.shelf not in self._queues:
            queue = ModelQueue(model, self._stored.known(model.shelf), self._budget)
            self._queues[model.shelf] = queue
            if model.can.call_api:
                queue.silence.answered_before = kept_probe(self._store, model)
                tools = self._store, self._saver, self._budget
                self._batches[queue] = Batches(queue, *tools, self._batch_mode)
        return self._queues[model.shelf]

    async def _claim(
        self, unanswered: dict[ModelQueue, dict[str, Request]]
    ) -> dict[ModelQueue, Claim]:
        """Claim what no other command is asking, and return the queues that have work now."""
        for queue in unanswered:
            self._stop_unless_runnable(queue)
        wanted = {queue.model.shelf: own for queue, own in unanswered.items() if not queue.stopped}
        claims, claimed = await self._claims.take(wanted), {}
        for queue, own in unanswered.items():
            claim = claims.get(queue.model.shelf, Claim(None, set()))
            if queue in self._batches and not queue.stopped:
                self._batches[queue].catch_up()
                self._batches[queue].leave_to_others([own[key] for key in claim.left_to_others])
            if claim.file:  # after the ledger: a batch's replies are stored before it is closed
                queue.known.catch_up()
            if claim.file or not claim.left_to_others:
                claimed[queue] = claim
        return claimed

    def _stop_unless_runnable(self, queue: ModelQueue) -> None:
        nodes = known_nodes() if queue.model.can.load_weights else None
        reason = why_not_runnable(queue.model, nodes, self._budget.is_capped)
        if reason and not queue.stopped:
            log.warning("%s cannot run: %s", queue.model.name, reason)
            queue.stop(reason)

    async def _answer_claimed(
        self,
        work: dict[ModelQueue, list[Request]],
        claimed: dict[ModelQueue, Claim],
        valid: Validity | None,
    ) -> None:
        """Start workers where they are needed, and answer every claimed queue side by side."""
        own = {q: [r for r in work[q] if r.key not in claimed[q].left_to_others] for q in claimed}
        for queue in claimed:
            queue.callers, queue.valid = queue.callers + 1, valid
        self._start_workers([queue for queue in claimed if self._needs_worker(queue, own[queue])])
        await asyncio.gather(*(self._spawn(self._answer(q, own[q], claimed[q])) for q in claimed))

    def _needs_worker(self, queue: ModelQueue, requests: list[Request]) -> bool:
        """Tell the queue and the budget what is coming, and say whether any of it will be asked."""
        capped = queue.known.with_token_caps(requests)
        if not (pending := queue.known.unanswered(capped)):
            return False
        queue.expect(capped, pending)
        if queue in self._batches and not queue.stopped:
            self._batches[queue].note_polling()
            if any(queue.model.prices or ()):
                self._budget.sharing.add(queue.model.shelf)
        return not queue.stopped

    def _start_workers(self, queues: list[ModelQueue]) -> None:
        if not queues:
            return
        if not self._workers:
            self._workers, self._saving = (
                self._make_workers(),
                asyncio.create_task(self._save_regularly()),
            )
        self._spawn(self._workers.serve(queues))

    async def _answer(self, queue: ModelQueue, requests: list[Request], claim: Claim) -> None:
        """Ask in rounds until each request has an outcome, then store them and end the claim."""
        known, batches = queue.known, self._batches.get(queue)
        try:
            while pending := known.unanswered(capped := known.with_token_caps(requests)):
                if queue.silence.unproven:  # the first dilemmas may be ones that it is silent on
                    pending.reverse()
                if queue.stopped:
                    await queue.ask(pending)
                elif not (batches and await batches.advance(capped, pending)):
                    await queue.ask(known.caps.next_round(pending))
        finally:
            queue.callers -= 1
            self._budget.polling.discard(queue.model.shelf)
            if not queue.callers:
                self._budget.sharing.discard(queue.model.shelf)
        await self._save([queue])
        await self._claims.release(claim)

    def _spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Run this in the background. If it raises, all asking stops."""

        def finished(task: asyncio.Task[Any]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self._fail(error)

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(finished)
        return task

    def _fail(self, error: BaseException) -> None:
        """Stop every queue. `ask` raises the first such error once they have ended."""
        self._error = self._error or error
        for queue in self._queues.values():
            queue.stop(str(error))

    async def _save_regularly(self) -> None:
        while True:
            await asyncio.gather(asyncio.shield(self._save()), asyncio.sleep(SAVE_EVERY_S))

    async def _save(self, queues: Iterable[ModelQueue] | None = None) -> None:
        try:
            await self._saver.save(queues or self._queues.values())
        except OSError as error:  # paying for replies that cannot be kept would be waste
            self._fail(error)
        self._report_progress()

    def _report_progress(self) -> None:
        batched = {queue: batches.lines for queue, batches in self._batches.items()}
        models = [
            ModelProgress(
                q.model.name,
                q.expected,
                q.answered,
                q.invalid,
                q.failed,
                q.wanted,
                batched.get(q, 0),
            )
            for q in self._queues.values()
            if q.expected
        ]
        try:
            if self._progress and models:
                self._progress(Progress(models, self.spent))
        except Exception as error:  # a broken display must not end the saving
            self._progress = None
            log.warning("Progress is no longer shown: %r", error)

    async def _close(self) -> None:
        """Stop asking, wait a little for the calls in flight, and save all that has arrived."""
        interrupted = any(queue.callers for queue in self._queues.values())
        for queue in self._queues.values():
            queue.stop("interrupted")
        try:
            if self._workers and self._saving:
                await self._wind_down(self._workers, self._saving, interrupted)
        finally:
            await self._claims.close()

    async def _wind_down(
        self, workers: Workers, saving: asyncio.Task[None], interrupted: bool
    ) -> None:
        """Give the calls in flight time to end, save their replies, and close the workers."""
        finished = asyncio.gather(*self._tasks, return_exceptions=True)
        either: list[asyncio.Future[Any]] = [finished, asyncio.ensure_future(self._hurry.wait())]
        patience = _IN_FLIGHT_S if interrupted else _UNLOADING_S
        await asyncio.wait(either, timeout=patience, return_when=asyncio.FIRST_COMPLETED)
        await asyncio.wait([finished], timeout=_ARRIVED_S)
        saving.cancel()
        await self._save()
        for task in self._tasks:
            task.cancel()
        await finished
        await self._save()
        for batches in self._batches.values():
            await batches.close()
        await workers.close()
        if not (self._error or self._hurry.is_set()):
            await self._saver.merge()


def _next_to_ask(queue: ModelQueue, requests: list[Request]) -> dict[str, Request]:
    """What has to be asked next for each request that has no outcome, by that request's key."""
    pairs = zip(requests, queue.known.with_token_caps(requests), strict=True)
    return {first.key: capped for first, capped in pairs if capped.key not in queue.known.outcomes}
