"""Running open models as replicas on whatever GPUs exist, or one at a time on the CPU."""

import asyncio
import contextlib
import logging
import os
import time
from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import ray

from pancasila.jobs.asking import hardware
from pancasila.jobs.asking.cluster import on_cluster
from pancasila.jobs.asking.queue import ModelQueue
from pancasila.jobs.on_ray.downloads import Downloads
from pancasila.jobs.on_ray.engine_actor import EngineActor
from pancasila.jobs.on_ray.nodes import Cluster, driver_node, on_node
from pancasila.jobs.on_ray.placement import Demand, Placement, longest_first, nodes_wanted, place

log = logging.getLogger(__name__)

AUTOSCALER_WAIT_S = 20 * 60
_TICK_S = 0.2
_LOSSES = 3
_MEASURE_S = 2
_BATCH_ON_GPU, _BATCH_ON_CPU = 512, 128


@dataclass
class _ModelState:
    """A queue, and what its replicas have shown so far."""

    queue: ModelQueue
    placements: list[Placement] = field(default_factory=list)
    serving: int = 0
    served_s: float = 0
    """Replica-seconds since loading."""
    load_s: float | None = None
    losses: int = 0
    may_grow: bool = True
    fitted_at: float = field(default_factory=time.monotonic)


class GpuWorkers:
    def __init__(self, keep_loaded: bool, remove_weights: bool) -> None:
        self._keep_loaded, self._remove_weights = keep_loaded, remove_weights
        self._cluster, self._downloads = Cluster(), Downloads()
        self._states: dict[str, _ModelState] = {}
        self._nodes: list[hardware.Node] = []

    async def serve(self, queues: list[ModelQueue]) -> None:
        """Take these queues on. The first call also schedules, until all the work is done."""
        scheduling = bool(self._states)
        for queue in queues:
            self._states.setdefault(queue.model.shelf, _ModelState(queue))
        if scheduling:
            return
        try:
            async with asyncio.TaskGroup() as replicas:
                while self._states:
                    start = time.monotonic()
                    self._nodes = await self._cluster.nodes()
                    for placement in self._decide(await self._cluster.gpus_in_use(self._nodes)):
                        state = self._states[placement.model.shelf]
                        state.placements.append(placement)
                        replicas.create_task(self._run(state, placement))
                    self._prefetch()
                    await asyncio.sleep(_TICK_S)
                    if self._remove_weights:
                        busy = [s for s in self._states.values() if s.placements or s.queue.wanted]
                        await self._downloads.remove_all_but(s.queue.model for s in busy)
                    for shelf, state in list(self._states.items()):
                        state.served_s += state.serving * (time.monotonic() - start)
                        if not state.placements and not state.queue.wanted:
                            del self._states[shelf]
        finally:
            self._cluster.request([])

    def _decide(self, in_use: Counter[str]) -> list[Placement]:
        possible = [*self._nodes, *self._cluster.addable] or [hardware.Node("", 0)]
        on_cpu, on_gpu = [], []
        for state in [state for state in self._states.values() if state.queue.wanted]:
            model = state.queue.model
            if reason := self._obstacle(state, possible):
                log.warning("%s cannot run: %s", model.name, reason)
                state.queue.stop(reason)
            elif hardware.runs_on_cpu(model, possible):
                on_cpu.append(model)
            else:
                on_gpu.append(self._demand(state))
        ordered = sorted(longest_first(on_gpu), key=lambda demand: not demand.replicas)
        self._cluster.request(
            nodes_wanted([d.model for d in ordered], self._cluster.addable, len(self._nodes))
        )
        running = [p for state in self._states.values() for p in state.placements]
        ours = Counter(p.node for p in running for _ in range(p.gpus))  # Ray may not know yet
        placements = place(on_gpu, self._nodes, ours | in_use)
        if on_cpu and all(placement.gpus for placement in running):
            placements.append(Placement(on_cpu[0], driver_node(), 0))
        return placements

    def _obstacle(self, state: _ModelState, possible: list[hardware.Node]) -> str | None:
        model = state.queue.model
        if reason := hardware.why_it_cannot_fit(model, possible):
            unaware = on_cluster() and not self._cluster.addable
            return reason + f"; if an autoscaler can add more, set {hardware.ADDABLE}" * unaware
        fits_now = any(hardware.gpus_needed(model, node) for node in self._nodes)
        # While others run, the cluster may be at its limit until their nodes are given back.
        others_run = any(other.placements for other in self._states.values())
        if fits_now or others_run or hardware.runs_on_cpu(model, possible):
            state.fitted_at = time.monotonic()
        elif time.monotonic() > state.fitted_at + AUTOSCALER_WAIT_S:
            return f"the autoscaler added no node that fits it in {AUTOSCALER_WAIT_S // 60} minutes"
        return None

    def _demand(self, state: _ModelState) -> Demand:
        queue, model = state.queue, state.queue.model
        measured = state.served_s > _MEASURE_S and queue.answered > 10
        if measured:
            work_s = len(queue.waiting) * state.served_s / queue.answered
        else:
            work_s = queue.expected_tokens / hardware.guess_tokens_per_s(model, 1)
        load_s = state.load_s or hardware.guess_load_s(model)
        replicas, weights_on = len(state.placements), self._downloads.nodes_with(model)
        return Demand(model, work_s, load_s, replicas, measured and state.may_grow, weights_on)

    def _unplaced(self) -> list[_ModelState]:
        return [t for t in self._states.values() if t.queue.wanted and not t.placements]

    def _prefetch(self) -> None:
        """Each node with a model running downloads the weights of one that waits."""
        waiting = longest_first([self._demand(state) for state in self._unplaced()])
        running = [p for t in self._states.values() if t.serving for p in t.placements]
        for node_id in {p.node for p in running} - {n for d in waiting for n in d.weights_on}:
            node = next((node for node in self._nodes if node.id == node_id), None)
            for demand in waiting:
                fits = node is None or hardware.gpus_needed(demand.model, node)
                if fits and not self._downloads.nodes_with(demand.model):
                    self._downloads.start(demand.model, node_id)
                    break

    async def _run(self, state: _ModelState, placement: Placement) -> None:
        queue, failure = state.queue, None
        try:
            failure = await self._replica(state, placement)
        except ray.exceptions.RayTaskError as error:
            failure = str(error.cause)
        except ray.exceptions.RayError as error:
            state.losses += 1
            log.warning("%s lost a replica (%s)", queue.model.name, type(error).__name__)
            if state.losses > _LOSSES:
                failure = "its process kept dying, perhaps for lack of memory"
            await asyncio.sleep(1)  # until Ray has marked a lost node dead
        if failure and len(state.placements) > 1:
            state.may_grow = False
        elif failure:
            log.warning("%s cannot run: %s", queue.model.name, failure)
            queue.stop(failure)
        state.placements.remove(placement)

    async def _replica(self, state: _ModelState, placement: Placement) -> str | None:
        queue, node, gpus = state.queue, placement.node, placement.gpus
        path = await self._downloads.path(queue.model, node)
        start = time.monotonic()
        actor: Any = ray.remote(EngineActor).options(num_gpus=gpus, **on_node(node)).remote()
        try:
            loading = asyncio.wrap_future(
                actor.load.remote(
                    queue.model, path, gpus, os.environ.get("OMP_NUM_THREADS")
                ).future()
            )
            while not loading.done() and (queue.wanted or self._keep_loaded):
                await asyncio.wait([loading], timeout=_TICK_S)
            failure: str | None = None if loading.cancel() else loading.result()
            if not failure and not loading.cancelled():
                state.load_s = time.monotonic() - start
                await self._feed(state, actor, gpus)
            with contextlib.suppress(TimeoutError):  # it may still be queuing for its GPUs
                await asyncio.wait_for(actor.end_children.remote(), 35)
            return failure
        finally:
            ray.kill(actor)

    async def _feed(self, state: _ModelState, actor: Any, gpus: int) -> None:
        def stay() -> bool:
            idle_is_fine = self._keep_loaded and not self._unplaced()
            return state.serving == 1 and (state.queue.wanted or idle_is_fine)

        state.serving += 1
        try:
            await state.queue.feed(
                actor.exchange.remote, _BATCH_ON_GPU if gpus else _BATCH_ON_CPU, stay
            )
        finally:
            state.serving -= 1
