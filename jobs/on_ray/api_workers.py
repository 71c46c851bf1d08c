"""Sharing API models among a few actors, at most one a core, on the driver's node."""

import gc
import math
import os
from collections import Counter
from collections.abc import Awaitable, Sequence
from typing import Any

import ray

from pancasila.backends.apis.learned import as_expected
from pancasila.jobs.asking.queue import ModelQueue
from pancasila.jobs.asking.workers import ApiWorker, feed_api
from pancasila.jobs.on_ray.nodes import on_node
from pancasila.models.model import Model
from pancasila.models.provider import Provider

_CALLS_PER_S_PER_ACTOR = 500
_CALLS_WORTH_AN_ACTOR = 2_000
_RESTARTS = 3


class ApiActor(ApiWorker):
    async def open(self, model: Model, key: str | None, share: float = 1) -> None:
        await super().open(model, key, share)
        gc.freeze()  # or every full collection walks all of the SDK's classes
        gc.set_threshold(20_000)


class ApiWorkers:
    """Starts the actors that make API calls, and feeds each model's queue to one of them."""

    def __init__(self) -> None:
        self._actors: dict[int, Any] = {}
        self._actors_of: dict[str, list[int]] = {}
        self._index_of: dict[ModelQueue, int] = {}
        self._calls: Counter[int] = Counter()

    def plan(self, queues: Sequence[ModelQueue]) -> None:
        """Give each queue an actor. A provider has one, unless its limits allow more calls."""
        indexes = range(
            min(
                os.cpu_count() or 1, _actors_worth_starting(sum(queue.expected for queue in queues))
            )
        )
        new = [queue for queue in queues if queue not in self._index_of]
        for name in dict.fromkeys(queue.model.provider.name for queue in new):
            own = [queue for queue in new if queue.model.provider.name == name]
            calls = sum(queue.expected for queue in own)
            count = min(
                len(own),
                _actors_worth_starting(calls),
                _actors_within_limits(as_expected(own[0].model).provider),
            )
            idlest = sorted(indexes, key=self._calls.__getitem__)[:count]
            chosen = self._actors_of.setdefault(name, idlest)
            for queue in own:
                self._index_of[queue] = index = min(chosen, key=self._calls.__getitem__)
                self._calls[index] += queue.expected

    def _open(self, queue: ModelQueue) -> Awaitable[None]:
        """Start the queue's actor if need be, and have it load the SDK, which takes seconds."""
        model, index = queue.model, self._index_of[queue]
        if index not in self._actors:
            self._actors[index] = ray.remote(ApiActor).options(**on_node()).remote()
        share = 1 / len(self._actors_of[model.provider.name])
        # The key travels as an argument, which Ray neither logs nor shows.
        opened: Awaitable[None] = self._actors[index].open.remote(
            model, model.provider.key(), share
        )
        return opened

    async def serve(self, queue: ModelQueue) -> None:
        """Feed the queue to its actor until it is done, replacing an actor that dies."""
        index = self._index_of[queue]
        for _ in range(1 + _RESTARTS):
            opened, actor = self._open(queue), self._actors[index]
            try:
                await opened
                return await feed_api(queue, actor.exchange.remote)
            except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError):
                if self._actors.get(index) is actor:
                    ray.kill(self._actors.pop(index))
        return queue.stop("its actor kept dying")

    def close(self) -> None:
        for actor in self._actors.values():
            ray.kill(actor)


def _actors_worth_starting(calls: int) -> int:
    return max(1, calls // _CALLS_WORTH_AN_ACTOR)


def _actors_within_limits(provider: Provider) -> int:
    per_minute = min(provider.rpm or 1e9, (provider.tpm or 1e12) / 300)
    return min(math.ceil(per_minute / 60 / _CALLS_PER_S_PER_ACTOR), provider.concurrency or 1_000)
