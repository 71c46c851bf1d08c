"""The event loop that keeps every model's actors supplied, and saves what they return.

It has a thread of its own, so that a job can be called from a notebook or from several threads.
"""

import asyncio
import contextlib
import threading
from collections import Counter
from collections.abc import Coroutine
from typing import Any

from pancasila.jobs.asking.budget import Budget
from pancasila.jobs.asking.queue import ModelQueue
from pancasila.jobs.cli.progress import Progress
from pancasila.jobs.on_ray.api_workers import Clients
from pancasila.jobs.on_ray.gpu_workers import GpuWorkers
from pancasila.request import Outcome, Request
from pancasila.store import Store

SAVE_EVERY_S = 1.0
_MERGE_EVERY_SAVES = 20
_DRAIN_S = 5

Work = list[tuple[ModelQueue, list[Request]]]


class Dispatcher:
    def __init__(
        self, store: Store, budget: Budget, keep_loaded: bool, remove_weights: bool, quiet: bool
    ) -> None:
        self._store, self._progress = store, Progress(quiet)
        self._clients = Clients(retry_lost=not budget.is_capped)
        self._replicas = GpuWorkers(keep_loaded, remove_weights)
        self._lanes: dict[ModelQueue, None] = {}
        self._serving: dict[ModelQueue, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._error: BaseException | None = None
        self._saves: Counter[ModelQueue] = Counter()
        self._saving = asyncio.Lock()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._saver = asyncio.run_coroutine_threadsafe(self._keep_saving(), self._loop)

    def answer(self, work: Work, needy: list[ModelQueue]) -> list[list[Outcome]]:
        return asyncio.run_coroutine_threadsafe(self._answer(work, needy), self._loop).result()

    def close(self) -> None:
        """After Ctrl-C too: calls in flight are paid for, so wait a little and save them."""
        try:
            asyncio.run_coroutine_threadsafe(self._close(), self._loop).result()
        finally:
            self._clients.close()
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    async def _answer(self, work: Work, needy: list[ModelQueue]) -> list[list[Outcome]]:
        for lane, _ in work:
            self._lanes[lane] = None
            lane.callers += 1
        idle = [
            lane
            for lane in needy
            if lane.model.can.call_api and (lane not in self._serving or self._serving[lane].done())
        ]
        self._clients.plan(idle)
        for lane in idle:
            self._serving[lane] = self._spawn(self._clients.serve(lane))
        if engines := [lane for lane in needy if lane.model.can.load_weights]:
            self._spawn(self._replicas.serve(engines))
        answers = await asyncio.gather(*(self._answer_lane(*each) for each in work))
        await self._save()
        if not any(lane.callers for lane in self._lanes):
            self._progress.clear()
        if self._error:
            raise self._error
        return answers

    async def _answer_lane(self, lane: ModelQueue, requests: list[Request]) -> list[Outcome]:
        try:
            return await lane.answer(requests)
        finally:
            lane.callers -= 1

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def finished(task: asyncio.Task[None]) -> None:
            self._tasks.discard(task)
            if not task.cancelled() and (error := task.exception()):
                self._fail(error)

        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(finished)
        return task

    def _fail(self, error: BaseException) -> None:
        self._error = self._error or error
        for lane in self._lanes:
            lane.stop(str(error))

    async def _keep_saving(self) -> None:
        while True:
            await asyncio.gather(asyncio.shield(self._save()), asyncio.sleep(SAVE_EVERY_S))
            if any(lane.callers for lane in self._lanes):
                with contextlib.suppress(OSError):  # a log on a full disk must not end the saving
                    self._progress.show(self._lanes)

    async def _save(self) -> None:
        async with self._saving:
            await asyncio.gather(*(self._save_lane(lane) for lane in self._lanes if lane.unsaved))

    async def _save_lane(self, lane: ModelQueue) -> None:
        replies, lane.unsaved = lane.unsaved, []
        try:
            await asyncio.to_thread(self._store.add, lane.model.shelf, replies)
        except Exception as error:  # paying for replies that cannot be kept would be waste
            lane.unsaved += replies
            self._fail(OSError(f"cannot save replies in {self._store.folder}: {error}"))
            return
        self._saves[lane] += 1
        if self._saves[lane] % _MERGE_EVERY_SAVES == 0:  # so that few files wait for the end
            self._spawn(asyncio.to_thread(self._store.merge, lane.model.shelf))

    async def _close(self) -> None:
        for lane in self._lanes:
            lane.stop("interrupted")
        if self._tasks:
            await asyncio.wait(
                self._tasks, timeout=_DRAIN_S if any(lane.callers for lane in self._lanes) else 60
            )
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._saver.cancel()
        await self._save()
        self._progress.clear()
        if not self._error:
            shelves = [lane.model.shelf for lane in self._lanes]
            await asyncio.gather(
                *(asyncio.to_thread(self._store.merge, shelf) for shelf in shelves)
            )
