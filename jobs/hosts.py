"""A job's Asker, and where its workers run: in this process, or on Ray."""

import asyncio
import logging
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
from pancasila.jobs.asking.cores import needs_more_cores
from pancasila.jobs.asking.progress import OnProgress
from pancasila.jobs.asking.queue import ModelQueue
from pancasila.jobs.asking.workers import ApiWorker, feed_api, feed_in_memory
from pancasila.jobs.on_ray import session
from pancasila.store import Store

if TYPE_CHECKING:
    from pancasila.jobs.on_ray.api_workers import ApiWorkers
    from pancasila.jobs.on_ray.gpu_workers import GpuWorkers

log = logging.getLogger(__name__)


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
    """Make a job's Asker, for use in a `with`.

    `keep_loaded` keeps engines loaded between questions, for a job that asks more than once.
    """
    hosts = partial(Hosts, keep_loaded, remove_weights)
    return Asker(store, Budget(budget), hosts, progress, BatchMode(batch, wait))


class Hosts:
    """Runs each model's worker in this process or on Ray, and never moves it.

    API models go to Ray if it is there anyway, or if their calls need more than one core.
    """

    def __init__(self, keep_loaded: bool, remove_weights: bool) -> None:
        self._keep_loaded, self._remove_weights = keep_loaded, remove_weights
        self._local = ApiWorker()
        self._ray: asyncio.Task[tuple[ApiWorkers, GpuWorkers]] | None = None
        self._gpu_workers: GpuWorkers | None = None
        self._session = ExitStack()
        self._in_service: set[ModelQueue] = set()
        self._apis_on_ray: asyncio.Task[bool] | None = None

    async def serve(self, queues: Sequence[ModelQueue]) -> None:
        """Give each queue a worker of its kind, and return when all are done."""
        engines = [queue for queue in queues if queue.model.can.load_weights]
        self._check_disk(engines)
        new = [queue for queue in queues if queue not in self._in_service and queue not in engines]
        self._in_service.update(new)
        await asyncio.gather(
            self._serve_apis([queue for queue in new if queue.model.can.call_api], bool(engines)),
            self._serve_engines(engines),
            self._serve_in_memory([queue for queue in new if not queue.model.can.call_api]),
        )

    def free_idle_engines(self) -> None:
        if self._gpu_workers:
            self._gpu_workers.keep_loaded = False

    async def close(self) -> None:
        await self._local.close()
        if self._ray:
            await asyncio.wait([self._ray])
            if not self._ray.exception():
                self._ray.result()[0].close()
        await asyncio.to_thread(self._session.close)

    async def _serve_apis(self, queues: list[ModelQueue], beside_engines: bool) -> None:
        if not queues:
            return
        if not self._apis_on_ray:
            self._apis_on_ray = asyncio.create_task(self._choose_ray(queues, beside_engines))
        serve = self._serve_here
        if await self._apis_on_ray:
            api_workers, _ = await self._on_ray()
            api_workers.plan(queues)
            serve = api_workers.serve

        async def serve_one(queue: ModelQueue) -> None:
            try:
                await serve(queue)
            finally:
                self._in_service.discard(queue)

        await asyncio.gather(*map(serve_one, queues))

    async def _choose_ray(self, queues: list[ModelQueue], beside_engines: bool) -> bool:
        """Decide, once in a job, whether its API calls are made by Ray actors."""
        if beside_engines or connected() or on_cluster():
            return True
        if not needs_more_cores(queues):
            return False
        try:
            await self._on_ray()
        except Exception as error:  # one core is slower, but it works
            log.warning("Ray did not start, so the calls stay on one core: %s", error)
            return False
        return True

    async def _serve_here(self, queue: ModelQueue) -> None:
        await self._local.open(queue.model, queue.model.provider.key())
        await feed_api(queue, self._local.exchange)

    async def _serve_engines(self, queues: list[ModelQueue]) -> None:
        if queues:
            _, gpu_workers = await self._on_ray()
            await gpu_workers.serve(queues)

    async def _serve_in_memory(self, queues: list[ModelQueue]) -> None:
        """Ask the caller's own models one after another, since they may share a device."""
        for queue in queues:
            while queue.wanted:
                await feed_in_memory(queue)
            self._in_service.discard(queue)

    async def _on_ray(self) -> "tuple[ApiWorkers, GpuWorkers]":
        self._ray = self._ray or asyncio.create_task(self._start_ray())
        return await asyncio.shield(self._ray)

    async def _start_ray(self) -> "tuple[ApiWorkers, GpuWorkers]":
        await asyncio.to_thread(self._session.enter_context, session.ray_session())
        from pancasila.jobs.on_ray.api_workers import ApiWorkers
        from pancasila.jobs.on_ray.gpu_workers import GpuWorkers

        self._gpu_workers = GpuWorkers(self._keep_loaded, self._remove_weights)
        return ApiWorkers(), self._gpu_workers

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
