"""A job's Asker, and where its workers run: in this process, or on Ray."""

import asyncio
import logging
import os
import time
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

from pancasila.backends.weights import download
from pancasila.errors import InputError
from pancasila.jobs.asking.asker import Asker
from pancasila.jobs.asking.batches import BatchMode
from pancasila.jobs.asking.budget import Budget
from pancasila.jobs.asking.cluster import connected, on_cluster
from pancasila.jobs.asking.progress import OnProgress
from pancasila.jobs.asking.queue import ModelQueue
from pancasila.jobs.asking.workers import ApiWorker, feed_api, feed_in_memory
from pancasila.jobs.on_ray import session
from pancasila.store import Store

if TYPE_CHECKING:
    from pancasila.jobs.on_ray.api_workers import ApiWorkers
    from pancasila.jobs.on_ray.gpu_workers import GpuWorkers

log = logging.getLogger(__name__)

WORTH_STARTING_RAY_S = 25
"""Of work left for a full core."""
_MEASURE_S, _FULL_CORE = 2, 0.8
_FULL_IN_A_ROW = 3


def open_asker(
    store: Store,
    budget: float | None = None,
    *,
    progress: OnProgress | None = None,
    keep_loaded: bool = False,
    remove_weights: bool = False,
    batch: bool = False,
    wait: bool = True,
) -> Asker:
    """Use it in a `with`. `keep_loaded` suits a job that asks a model more than once."""
    money = Budget(budget)
    hosts = partial(Hosts, not money.is_capped, keep_loaded, remove_weights)
    return Asker(store, money, hosts, progress, BatchMode(batch, wait))


class Hosts:
    """Ray is used if it is there already, for an open model, or once one core cannot keep up."""

    def __init__(self, retry_lost: bool, keep_loaded: bool, remove_weights: bool) -> None:
        self._retry_lost, self._keep_loaded = retry_lost, keep_loaded
        self._remove_weights = remove_weights
        self._local = ApiWorker(retry_lost)
        self._ray: asyncio.Task[tuple[ApiWorkers, GpuWorkers]] | None = None
        self._session = ExitStack()
        self._in_service: set[ModelQueue] = set()

    async def serve(self, queues: Sequence[ModelQueue]) -> None:
        engines = [queue for queue in queues if queue.model.can.load_weights]
        self._check_disk(engines)
        new = [queue for queue in queues if queue not in self._in_service and queue not in engines]
        self._in_service.update(new)
        apis = [queue for queue in new if queue.model.can.call_api]
        on_ray = asyncio.Event()
        if engines or connected() or on_cluster():
            on_ray.set()
        moving = asyncio.create_task(self._move_once_outgrown(apis, on_ray))
        try:
            await asyncio.gather(
                *(self._serve_api(queue, apis, on_ray) for queue in apis),
                self._serve_engines(engines),
                self._serve_in_memory([queue for queue in new if queue not in apis]),
            )
        finally:
            moving.cancel()

    async def close(self) -> None:
        await self._local.close()
        if self._ray:
            await asyncio.wait([self._ray])
            if not self._ray.exception():
                self._ray.result()[0].close()
        await asyncio.to_thread(self._session.close)

    async def _serve_api(
        self, queue: ModelQueue, beside: list[ModelQueue], on_ray: asyncio.Event
    ) -> None:
        try:
            if not on_ray.is_set():
                await self._local.open(queue.model, queue.model.provider.key())
                await feed_api(queue, self._local.exchange, leave=on_ray.is_set)
            if queue.wanted:
                api_workers, _ = await self._on_ray()
                api_workers.plan(beside)
                await api_workers.serve(queue)
        finally:
            self._in_service.discard(queue)

    async def _serve_engines(self, queues: list[ModelQueue]) -> None:
        if queues:
            _, gpu_workers = await self._on_ray()
            await gpu_workers.serve(queues)

    async def _serve_in_memory(self, queues: list[ModelQueue]) -> None:
        """One after another: they may be one object, or share a device."""
        for queue in queues:
            await feed_in_memory(queue)
            self._in_service.discard(queue)

    async def _move_once_outgrown(self, queues: list[ModelQueue], on_ray: asyncio.Event) -> None:
        """The calls go on here until Ray has started and its actors are ready for them."""
        if on_ray.is_set() or len(queues) < 2 or (os.cpu_count() or 1) < 2:
            return
        await self._outgrown(queues)
        try:
            api_workers, _ = await self._on_ray()
            api_workers.plan(queues)
            await asyncio.gather(*map(api_workers.open, queues))
        except Exception as error:  # one core is slower, but it works
            log.warning("Ray did not start, so the calls stay on one core: %s", error)
        else:
            on_ray.set()

    async def _outgrown(self, queues: list[ModelQueue]) -> None:
        """Returns once more cores would repay Ray's start. They cannot beat a rate limit.

        One busy spell shows nothing: an SDK's first calls are slow.
        """
        full = 0
        while full < _FULL_IN_A_ROW:
            before = {queue: queue.answered for queue in queues}
            cpu_s, start = time.process_time(), time.monotonic()
            await asyncio.sleep(_MEASURE_S)
            seconds, cpu_s = time.monotonic() - start, time.process_time() - cpu_s
            unheld = [q for q in queues if not self._local.held_since(q.model.shelf, start)]
            per_second = sum(queue.answered - before[queue] for queue in unheld) / seconds
            pays = sum(len(q.waiting) for q in unheld) > WORTH_STARTING_RAY_S * per_second > 0
            is_full = any(before.values()) and cpu_s > _FULL_CORE * seconds
            full = full + 1 if is_full and pays else 0

    async def _on_ray(self) -> "tuple[ApiWorkers, GpuWorkers]":
        self._ray = self._ray or asyncio.create_task(self._start_ray())
        return await asyncio.shield(self._ray)

    async def _start_ray(self) -> "tuple[ApiWorkers, GpuWorkers]":
        await asyncio.to_thread(self._session.enter_context, session.ray_session())
        from pancasila.jobs.on_ray.api_workers import ApiWorkers
        from pancasila.jobs.on_ray.gpu_workers import GpuWorkers

        return ApiWorkers(self._retry_lost), GpuWorkers(self._keep_loaded, self._remove_weights)

    def _check_disk(self, engines: list[ModelQueue]) -> None:
        if not engines or on_cluster() or self._remove_weights:
            return
        size = sum(
            {
                q.model.without_adapter.weights_id: download.download_bytes(q.model)
                for q in engines
            }.values()
        )
        if size > (free := download.free_bytes()):
            raise InputError(
                f"the weights need {size / 1e9:.0f} GB and {free / 1e9:.0f} GB is free; "
                "set HF_HOME to a larger disk, or pass --remove-weights to delete each download "
                "once it is done"
            )
