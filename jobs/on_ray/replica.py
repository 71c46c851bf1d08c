"""One loaded engine, from its download to its end, serving the models that share it in turn."""

import asyncio
import contextlib
import os
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import ray

from pancasila.backends.engines.engine import Setup
from pancasila.jobs.asking import hardware
from pancasila.jobs.asking.queue import ModelQueue
from pancasila.jobs.on_ray.downloads import Downloads
from pancasila.jobs.on_ray.engine_actor import EngineActor
from pancasila.jobs.on_ray.nodes import on_node
from pancasila.jobs.on_ray.placement import Placement
from pancasila.models.model import Model

_BATCH_ON_GPU, _BATCH_ON_CPU = 512, 128
_SEQUENCES_AT_ONCE = 256
_CHECK_S = 0.2


@dataclass
class EngineState:
    """The queues of the models that share an engine, and what its replicas have shown so far."""

    base: Model
    queues: list[ModelQueue] = field(default_factory=list)
    placements: list[Placement] = field(default_factory=list)
    serving: int = 0
    served_s: float = 0
    """The seconds that its replicas have served, added up."""
    load_s: float | None = None
    losses: int = 0
    may_grow: bool = True
    fitted_at: float = field(default_factory=time.monotonic)

    @property
    def wanted(self) -> list[ModelQueue]:
        return [queue for queue in self.queues if queue.wanted]


class Replica:
    def __init__(
        self, state: EngineState, placement: Placement, downloads: Downloads, keep_loaded: bool
    ) -> None:
        self._state, self._placement = state, placement
        self._downloads, self._keep_loaded = downloads, keep_loaded
        self._queues = [queue for queue in state.queues if not queue.stopped]
        self.at_fault = self._queues
        """The queues that a failure at this moment would be about."""

    async def run(self, may_idle: Callable[[], bool]) -> str | None:
        """Load the engine and serve its queues until none has work. Returns why it failed."""
        node, gpus = self._placement.node, self._placement.gpus
        actor: Any = ray.remote(EngineActor).options(num_gpus=gpus, **on_node(node)).remote()
        loading = asyncio.create_task(self._load(actor))
        try:
            while not loading.done() and (self._is_wanted() or self._keep_loaded):
                await asyncio.wait([loading], timeout=_CHECK_S)
            failure = None
            if not loading.cancel():
                failure = loading.result() or await self._serve(actor, may_idle)
            with contextlib.suppress(TimeoutError):  # it may still be queuing for its GPUs
                await asyncio.wait_for(actor.end_children.remote(), 35)
            return failure
        finally:
            loading.cancel()
            ray.kill(actor)

    async def _load(self, actor: Any) -> str | None:
        base, setup = self._state.base, self._setup()
        path = await self._downloads.path(base, self._placement.node)
        start, threads = time.monotonic(), os.environ.get("OMP_NUM_THREADS")
        failure: str | None = await actor.load.remote(base, path, setup, threads)
        self._state.load_s = time.monotonic() - start
        if failure and setup.lora_rank and base.provider.api == "vllm":  # the base may load alone
            self.at_fault = [queue for queue in self._queues if queue.model.adapter]
            return f"{failure}; if vLLM has no LoRA for this model, pass --engine transformers"
        return failure

    def _setup(self) -> Setup:
        gpus, queues = self._placement.gpus, self._queues
        rank = max((q.model.adapter.rank for q in queues if q.model.adapter), default=0)
        steps = sum(r.max_tokens for q in queues for r in q.waiting) / _SEQUENCES_AT_ONCE
        tokens = sum(queue.expected_tokens for queue in queues)
        pays = hardware.pays_to_compile(self._state.base, gpus, tokens, steps)
        return Setup(gpus, rank, compile=pays or self._keep_loaded)  # a stream has no known end

    async def _serve(self, actor: Any, may_idle: Callable[[], bool]) -> str | None:
        state, current = self._state, None
        batch = _BATCH_ON_GPU if self._placement.gpus else _BATCH_ON_CPU
        state.serving += 1
        try:
            while True:
                for queue in (queue for queue in self._queues if queue.waiting):
                    if queue is not current:
                        self.at_fault = [current := queue]
                        if failure := await self._use(actor, queue.model):
                            return failure
                    await queue.feed(actor.exchange.remote, batch, lambda: False)
                    if queue.stopped:  # the engine may be broken, or hold abandoned requests
                        return None
                unstopped = any(not queue.stopped for queue in self._queues)
                idles = may_idle() and unstopped and not state.wanted
                if state.serving > 1 or not (self._is_wanted() or idles):
                    return None
                await asyncio.sleep(0.01)
        finally:
            state.serving -= 1

    def _is_wanted(self) -> bool:
        """Whether any of its own queues has work. One that joins later gets a new replica."""
        return any(queue.wanted for queue in self._queues)

    async def _use(self, actor: Any, model: Model) -> str | None:
        adapter = await self._downloads.path(model, self._placement.node) if model.adapter else None
        failure: str | None = await actor.use.remote(model, adapter)
        return failure
