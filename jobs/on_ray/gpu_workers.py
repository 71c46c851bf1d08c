"""Running open models as replicas on whatever GPUs exist, or one at a time on the CPU."""

import asyncio
import contextlib
import logging
import time
from collections import Counter

import ray

from pancasila.jobs.asking import hardware
from pancasila.jobs.asking.cluster import on_cluster
from pancasila.jobs.asking.queue import ModelQueue
from pancasila.jobs.asking.runnable import why_engine_refuses
from pancasila.jobs.on_ray.downloads import Downloads
from pancasila.jobs.on_ray.nodes import Cluster, driver_node
from pancasila.jobs.on_ray.placement import Demand, Placement, longest_first, nodes_wanted, place
from pancasila.jobs.on_ray.replica import EngineState, Replica

log = logging.getLogger(__name__)

AUTOSCALER_WAIT_S = 20 * 60
_TICK_S, _TICK_ON_CPU_S = 0.2, 2.0  # there, each look at the cluster takes a core from the engine
_LOSSES = 3
_MEASURE_S = 2


class GpuWorkers:
    def __init__(self, keep_loaded: bool, remove_weights: bool) -> None:
        self.keep_loaded, self._remove_weights = keep_loaded, remove_weights
        self._cluster, self._downloads = Cluster(), Downloads()
        self._states: dict[str, EngineState] = {}
        self._nodes: list[hardware.Node] = []
        self._changed = asyncio.Event()

    async def serve(self, queues: list[ModelQueue]) -> None:
        """Take these queues on. The first call also schedules, until all the work is done."""
        scheduling = bool(self._states)
        for queue in queues:
            model = queue.model
            state = self._states.setdefault(model.engine_id, EngineState(model.without_adapter))
            if queue not in state.queues:
                state.queues.append(queue)
        self._changed.set()
        if scheduling:
            return
        try:
            async with asyncio.TaskGroup() as replicas:
                while self._states:
                    await self._tick(replicas)
        finally:
            self._cluster.request([])

    async def _tick(self, replicas: asyncio.TaskGroup) -> None:
        start = time.monotonic()
        self._changed.clear()
        self._nodes = await self._cluster.nodes()
        for state, placement in self._decide(await self._cluster.gpus_in_use(self._nodes)):
            state.placements.append(placement)
            replicas.create_task(self._run(state, placement))
        waiting = longest_first([self._demand(state) for state in self._unplaced()])
        self._prefetch(waiting)
        on_gpus = [demand.model for demand in waiting if demand.model.gpus != 0]
        self._cluster.request(nodes_wanted(on_gpus, self._cluster.addable))
        on_cpu = not self._nodes and any(state.placements for state in self._states.values())
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._changed.wait(), _TICK_ON_CPU_S if on_cpu else _TICK_S)
        busy = {key: s for key, s in self._states.items() if s.placements or s.wanted}
        if self._remove_weights:
            await self._downloads.remove_all_but(q.model for s in busy.values() for q in s.queues)
        for engine_id, state in list(self._states.items()):
            state.served_s += state.serving * (time.monotonic() - start)
            # One that ended during the removal stays for a tick, or its weights would be left.
            if engine_id not in busy and not state.placements and not state.wanted:
                del self._states[engine_id]

    def _decide(self, in_use: Counter[str]) -> list[tuple[EngineState, Placement]]:
        possible = [*self._nodes, *self._cluster.addable] or [hardware.Node("", 0)]
        on_cpu, on_gpu = [], []
        for state in [state for state in self._states.values() if state.wanted]:
            if reason := self._why_not_runnable(state, possible):
                _refuse(state.wanted, reason)
            elif hardware.runs_on_cpu(state.base, possible):
                on_cpu.append(state.queues[0].model)
            else:
                on_gpu.append(self._demand(state))
        running = [p for state in self._states.values() for p in state.placements]
        ours = Counter(p.node for p in running for _ in range(p.gpus))  # Ray may not know yet
        placements = place(on_gpu, self._nodes, ours | in_use)
        if on_cpu and all(placement.gpus for placement in running):
            placements.append(Placement(on_cpu[0], driver_node(), 0))
        return [(self._states[placement.model.engine_id], placement) for placement in placements]

    def _why_not_runnable(self, state: EngineState, possible: list[hardware.Node]) -> str | None:
        model = state.base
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
        return None if state.placements else why_engine_refuses(model, possible)

    def _demand(self, state: EngineState) -> Demand:
        model, answered = state.queues[0].model, sum(queue.answered for queue in state.queues)
        measured = state.served_s > _MEASURE_S and answered > 10
        if measured:
            work_s = sum(len(queue.waiting) for queue in state.queues) * state.served_s / answered
        else:
            tokens = sum(queue.expected_tokens for queue in state.queues)
            work_s = tokens / hardware.guess_tokens_per_s(model, 1)
        load_s = state.load_s or hardware.guess_load_s(model)
        replicas, weights_on = len(state.placements), self._downloads.nodes_with(state.base)
        return Demand(model, work_s, load_s, replicas, measured and state.may_grow, weights_on)

    def _unplaced(self) -> list[EngineState]:
        return [state for state in self._states.values() if state.wanted and not state.placements]

    def _prefetch(self, waiting: list[Demand]) -> None:
        """Each node with a model running downloads the weights of one that waits."""
        running = [p for state in self._states.values() if state.serving for p in state.placements]
        for node_id in {p.node for p in running} - {n for d in waiting for n in d.weights_on}:
            node = next((node for node in self._nodes if node.id == node_id), None)
            for base in (demand.model.without_adapter for demand in waiting):
                fits = node is None or hardware.gpus_needed(base, node)
                if fits and not self._downloads.nodes_with(base):
                    self._downloads.start(base, node_id)
                    break

    async def _run(self, state: EngineState, placement: Placement) -> None:
        replica, failure = Replica(state, placement, self._downloads, self.keep_loaded), None
        try:
            failure = await replica.run(lambda: self.keep_loaded and not self._unplaced())
        except ray.exceptions.RayTaskError as error:
            failure = str(error.cause)
        except ray.exceptions.RayError as error:
            state.losses += 1
            log.warning("%s lost a replica (%s)", placement.model.name, type(error).__name__)
            if state.losses > _LOSSES:
                failure = "its process kept dying, perhaps for lack of memory"
            await asyncio.sleep(1)  # until Ray has marked a lost node dead
        if failure and len(state.placements) > 1:
            state.may_grow = False
        elif failure:
            _refuse(replica.at_fault, failure)
        state.placements.remove(placement)
        self._changed.set()


def _refuse(queues: list[ModelQueue], reason: str) -> None:
    for queue in queues:
        log.warning("%s cannot run: %s", queue.model.name, reason)
        queue.stop(reason)
