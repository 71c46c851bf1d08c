"""A job's Asker, and where its workers run: in this process, or on Ray."""

import asyncio
import math
import os
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING

from pancasila.backends import weights
from pancasila.errors import InputError
from pancasila.jobs.asking.asker import Asker
from pancasila.jobs.asking.batches import BatchMode
from pancasila.jobs.asking.budget import Budget
from pancasila.jobs.asking.cluster import connected, on_cluster
from pancasila.jobs.asking.progress import OnProgress
from pancasila.jobs.asking.queue import ModelQueue
from pancasila.jobs.asking.workers import LocalWorkers
from pancasila.jobs.on_ray import session
from pancasila.provider import Served
from pancasila.store import Store

if TYPE_CHECKING:
    from pancasila.jobs.on_ray.api_workers import ApiWorkers
    from pancasila.jobs.on_ray.gpu_workers import GpuWorkers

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
        self._local = LocalWorkers(retry_lost)
        self._ray: asyncio.Task[tuple[ApiWorkers, GpuWorkers]] | None = None
        self._session = ExitStack()
        self._in_service: set[ModelQueue] = set()

    async def serve(self, queues: Sequence[ModelQueue]) -> None:
        engines = [queue for queue in queues if queue.model.can.load_weights]
        self._check_disk(engines)
        new = [queue for queue in queues if queue not in self._in_service and queue not in engines]
        self._in_service.update(new)
        apis = [queue for queue in new if queue.model.can.call_api]
        on_ray = bool(engines) or connected() or on_cluster()
        watching = asyncio.create_task(asyncio.sleep(0) if on_ray else self._outgrow(apis))
        try:
            await asyncio.gather(
                *(self._serve_api(queue, apis, on_ray) for queue in apis),
                self._serve_engines(engines),
                self._serve_in_memory([queue for queue in new if queue not in apis]),
            )
        finally:
            watching.cancel()

    async def close(self) -> None:
        await self._local.close()
        if self._ray:
            await asyncio.wait([self._ray])
            if not self._ray.exception():
                self._ray.result()[0].close()
        await asyncio.to_thread(self._session.close)

    async def _serve_api(self, queue: ModelQueue, beside: list[ModelQueue], on_ray: bool) -> None:
        try:
            if not on_ray:
                await self._local.feed(queue, leave=self._ray_is_ready)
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
            await self._local.feed_in_memory(queue)
            self._in_service.discard(queue)

    async def _outgrow(self, queues: list[ModelQueue]) -> None:
        """Start Ray, while the calls go on, if more cores would repay its start.

        One busy spell shows nothing: an SDK's first calls are slow, and moving costs seconds.
        """
        full = 0
        while len(queues) > 1 and (os.cpu_count() or 1) > 1 and not self._ray:
            done, cpu_s, start = sum(q.answered for q in queues), time.process_time(), time.time()
            await asyncio.sleep(_MEASURE_S)
            seconds, cpu_s = time.time() - start, time.process_time() - cpu_s
            per_second = (sum(queue.answered for queue in queues) - done) / seconds
            left = sum(len(queue.waiting) for queue in queues)
            behind = per_second < _FULL_CORE * calls_allowed_per_s(queues)
            full = full + 1 if done and behind and cpu_s > _FULL_CORE * seconds else 0
            if full >= _FULL_IN_A_ROW and left > WORTH_STARTING_RAY_S * per_second:
                self._ray = asyncio.create_task(self._start_ray())

    def _ray_is_ready(self) -> bool:
        return bool(self._ray and self._ray.done() and not self._ray.exception())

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
                q.model.without_adapter.weights_id: weights.download_bytes(q.model) for q in engines
            }.values()
        )
        if size > (free := weights.free_bytes()):
            raise InputError(
                f"the weights need {size / 1e9:.0f} GB and {free / 1e9:.0f} GB is free; "
                "set HF_HOME to a larger disk, or pass --remove-weights to delete each download "
                "once it is done"
            )


def calls_allowed_per_s(queues: Sequence[ModelQueue]) -> float:
    """By the roster's limits. No number of cores goes faster."""

    def per_minute(served: Served, queue: ModelQueue) -> float:
        tokens = max(queue.expected_tokens, 1) / max(queue.expected, 1)
        return min(served.rpm or math.inf, (served.tpm or math.inf) / tokens)

    by_provider: defaultdict[str, float] = defaultdict(float)
    for queue in (queue for queue in queues if queue.waiting):
        provider = queue.model.provider
        together = by_provider[provider.name] + per_minute(queue.model, queue)
        by_provider[provider.name] = min(together, per_minute(provider, queue))
    return sum(by_provider.values()) / 60
