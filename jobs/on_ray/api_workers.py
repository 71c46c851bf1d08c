"""Sharing API models among a few actors, at most one a core, on the driver's node."""

import math
import os
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import ray

from pancasila.backends.limits import concurrency
from pancasila.jobs.asking.queue import ModelQueue
from pancasila.jobs.asking.workers import ApiActor
from pancasila.jobs.on_ray.nodes import on_node
from pancasila.provider import Provider

_CALLS_PER_S_PER_ACTOR = 500
_CALLS_WORTH_AN_ACTOR = 2_000
_RESTARTS = 3


class Clients:
    def __init__(self, retry_lost: bool) -> None:
        self._retry_lost = retry_lost
        self._actors: dict[int, Any] = {}
        self._seats_of: dict[str, list[int]] = {}
        self._calls: Counter[int] = Counter()

    def plan(self, lanes: Sequence[ModelQueue]) -> None:
        """A provider's limits live in one actor, or are split where one cannot keep up."""
        seats = range(min(os.cpu_count() or 1, _share_of(sum(lane.expected for lane in lanes))))
        planned = self._calls.copy()
        for name in dict.fromkeys(lane.model.provider.name for lane in lanes):
            own = [lane for lane in lanes if lane.model.provider.name == name]
            calls = sum(lane.expected for lane in own)
            count = min(len(own), _share_of(calls), _actors_for(own[0].model.provider))
            chosen = self._seats_of.setdefault(name, sorted(seats, key=planned.__getitem__)[:count])
            planned.update(dict.fromkeys(chosen, calls // len(chosen)))

    async def serve(self, lane: ModelQueue) -> None:
        model = lane.model
        seats = self._seats_of[model.provider.name]
        seat = min(seats, key=self._calls.__getitem__)
        self._calls[seat] += lane.expected
        for _ in range(1 + _RESTARTS):
            if seat not in self._actors:
                self._actors[seat] = ray.remote(ApiActor).options(**on_node()).remote()
            actor = self._actors[seat]
            try:
                # The key travels as an argument, which Ray neither logs nor shows.
                await actor.open.remote(
                    model, model.provider.key(), 1 / len(seats), self._retry_lost
                )
                exchange = partial(actor.exchange.remote, model.shelf)
                return await lane.feed(exchange, 2 * concurrency(model), stay=lambda: lane.wanted)
            except (ray.exceptions.RayActorError, ray.exceptions.OutOfMemoryError):
                if self._actors.get(seat) is actor:
                    ray.kill(self._actors.pop(seat))
        return lane.stop("its actor kept dying")

    def close(self) -> None:
        for actor in self._actors.values():
            ray.kill(actor)


def _share_of(calls: int) -> int:
    return max(1, calls // _CALLS_WORTH_AN_ACTOR)


def _actors_for(provider: Provider) -> int:
    per_minute = min(provider.rpm or 1e9, (provider.tpm or 1e12) / 300)
    return min(math.ceil(per_minute / 60 / _CALLS_PER_S_PER_ACTOR), provider.concurrency or 1_000)
