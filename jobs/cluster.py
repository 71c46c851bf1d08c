"""What Ray says about the cluster's GPUs, now and after autoscaling."""

import asyncio
import sys
from collections import Counter
from collections.abc import Mapping
from typing import Any

import ray
from ray.autoscaler.sdk import request_resources
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from pancasila.jobs.hardware import Node, gpu_sizes_gib

GPU_GIB = "gpu_gib"
"""A custom resource by which a node states the memory of each of its GPUs."""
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
        # Ray has no public way to ask for the node types; Ray Data reads them like this too.
        config = ray._private.state.state.get_cluster_config()
        groups = [
            g for g in (config.node_group_configs if config else ()) if g.resources.get("GPU")
        ]
        self._resources = {group.name: dict(group.resources) for group in groups}
        self.addable = {
            _node(group.name, group.resources): group.max_count
            if group.max_count > 0
            else sys.maxsize
            for group in groups
            if group.max_count
        }
        """The kinds of GPU node that an autoscaler can add, and how many of each."""

    async def nodes(self) -> list[Node]:
        found = []
        for node in await asyncio.to_thread(ray.nodes):
            node_id, resources = node["NodeID"], node["Resources"]
            if node["Alive"] and resources.get("GPU"):
                if GPU_GIB not in resources:
                    resources = {GPU_GIB: await self._measure(node_id), **resources}
                found.append(_node(node_id, resources))
        return found

    async def gpus_in_use(self, nodes: list[Node]) -> Counter[str]:
        """By any job."""
        free = await asyncio.to_thread(ray._private.state.available_resources_per_node)
        return Counter({n.id: n.gpus - int(free.get(n.id, {}).get("GPU", 0)) for n in nodes})

    def request(self, nodes: list[Node]) -> None:
        """Ask the autoscaler for these kinds of node."""
        if nodes != self._requested:
            kinds = [self._resources[node.id] for node in nodes]
            request_resources(
                bundles=[{n: kind[n] for n in ("GPU", GPU_GIB) if n in kind} for kind in kinds]
            )
            self._requested = nodes

    async def _measure(self, node_id: str) -> float:
        if node_id not in self._measured:
            try:
                sizes = await ray.remote(gpu_sizes_gib).options(**on_node(node_id)).remote()
            except ray.exceptions.RayError:
                return _ASSUMED_GIB
            self._measured[node_id] = min(sizes, default=_ASSUMED_GIB)
        return self._measured[node_id]


def _node(node_id: str, resources: Mapping[str, float]) -> Node:
    return Node(node_id, int(resources["GPU"]), resources.get(GPU_GIB, _ASSUMED_GIB))
