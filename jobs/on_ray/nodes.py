"""What Ray says about the cluster's GPUs, now and after autoscaling."""

import asyncio
from collections import Counter
from typing import Any

import ray
from ray.autoscaler.sdk import request_resources
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from pancasila.jobs.asking.hardware import Node, addable_nodes, gpu_sizes_gib

GPU_GIB = "gpu_gib"
"""A custom resource by which a node states the memory of each GPU, in place of nvidia-smi."""
_ASSUMED_GIB = 80.0  # where nothing says; a model that then fails to load costs that model alone


def driver_node() -> str:
    return str(ray.get_runtime_context().get_node_id())


def on_node(node_id: str | None = None) -> dict[str, Any]:
    """Options that pin a task or actor, and reserve no CPU, so that it never queues for one."""
    strategy = NodeAffinitySchedulingStrategy(node_id or driver_node(), soft=False)
    return {"num_cpus": 0, "scheduling_strategy": strategy}


class Cluster:
    def __init__(self) -> None:
        self._measured: dict[str, float] = {}
        self._requested: list[Node] = []
        self.addable = addable_nodes()

    async def nodes(self) -> list[Node]:
        found = []
        for node in await asyncio.to_thread(ray.nodes):
            node_id, resources = node["NodeID"], node["Resources"]
            if node["Alive"] and resources.get("GPU"):
                gib = resources.get(GPU_GIB) or await self._measure(node_id)
                found.append(Node(node_id, int(resources["GPU"]), gib))
        return found

    async def gpus_in_use(self, nodes: list[Node]) -> Counter[str]:
        """By any job."""
        free = await asyncio.to_thread(ray._private.state.available_resources_per_node)
        return Counter({n.id: n.gpus - int(free.get(n.id, {}).get("GPU", 0)) for n in nodes})

    def request(self, nodes: list[Node]) -> None:
        """Ask the autoscaler for these kinds of node."""
        if nodes != self._requested:
            request_resources(bundles=[{"GPU": node.gpus} for node in nodes])
            self._requested = nodes

    async def _measure(self, node_id: str) -> float:
        if node_id not in self._measured:
            try:
                sizes = await ray.remote(gpu_sizes_gib).options(**on_node(node_id)).remote()
            except ray.exceptions.RayError:
                return _ASSUMED_GIB
            self._measured[node_id] = min(sizes, default=_ASSUMED_GIB)
        return self._measured[node_id]
