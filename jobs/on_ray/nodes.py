"""What Ray says about the cluster's GPUs, now and after autoscaling."""

import asyncio
import time
from collections import Counter
from dataclasses import replace
from typing import Any

import ray
from ray.util.placement_group import PlacementGroup, placement_group, remove_placement_group
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from pancasila.jobs.asking.hardware import Node, addable_nodes, this_machine

GPU_GIB = "gpu_gib"
"""A custom resource by which a node states the memory of each GPU, in place of nvidia-smi."""
_ASSUMED_GIB = 80.0  # where nothing says; a model that then fails to load costs that model alone
_HANDOVER_S = 3


def driver_node() -> str:
    return str(ray.get_runtime_context().get_node_id())


def on_node(node_id: str | None = None) -> dict[str, Any]:
    """Options that pin a task or actor, and reserve no CPU, so that it never queues for one."""
    strategy = NodeAffinitySchedulingStrategy(node_id or driver_node(), soft=False)
    return {"num_cpus": 0, "scheduling_strategy": strategy}


class Cluster:
    def __init__(self) -> None:
        self._measured: dict[str, Node] = {}
        self._pending: list[tuple[Node, PlacementGroup]] = []
        self._asks_again_at = 0.0
        self.addable = addable_nodes()

    async def nodes(self) -> list[Node]:
        found = []
        for node in await asyncio.to_thread(ray.nodes):
            node_id, resources = node["NodeID"], node["Resources"]
            if node["Alive"] and resources.get("GPU"):
                seen = await self._measure(node_id)
                gib = resources.get(GPU_GIB) or seen.gpu_gib or _ASSUMED_GIB
                found.append(replace(seen, id=node_id, gpus=int(resources["GPU"]), gpu_gib=gib))
        return found

    async def gpus_in_use(self, nodes: list[Node]) -> Counter[str]:
        """Count each node's GPUs that this job or any other holds."""
        free = await asyncio.to_thread(ray._private.state.available_resources_per_node)
        return Counter({n.id: n.gpus - int(free.get(n.id, {}).get("GPU", 0)) for n in nodes})

    def request(self, nodes: list[Node]) -> None:
        """Show the autoscaler a pending placement group for each of these kinds of node.

        Unlike `request_resources`, which Ray Data overwrites, these are the job's own and end
        with it. Once one is met, all are withdrawn a while, so that replicas take its GPUs.
        """
        states = [ray.util.placement_group_table(group).get("state") for _, group in self._pending]
        if "CREATED" in states:
            self._asks_again_at = time.monotonic() + _HANDOVER_S
        unasked = Counter(nodes if time.monotonic() >= self._asks_again_at else ())
        pending, self._pending = self._pending, []
        for node, group in pending:
            if unasked[node]:
                unasked[node] -= 1
                self._pending.append((node, group))
            else:
                remove_placement_group(group)
        self._pending += [(n, placement_group([{"GPU": n.gpus}])) for n in unasked.elements()]

    async def _measure(self, node_id: str) -> Node:
        if node_id not in self._measured:
            try:
                task = ray.remote(this_machine).options(**on_node(node_id)).remote()
                self._measured[node_id] = await task
            except ray.exceptions.RayError:
                return Node(node_id, 0)
        return self._measured[node_id]
