"""What Ray says about the cluster's GPUs, now and after autoscaling."""

import asyncio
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
        self._requested: list[int] = []
        # Ray has no public way to ask for the node types; Ray Data reads them like this too.
        config = ray._private.state.state.get_cluster_config()
        groups = [g for g in (config.node_group_configs if config else ()) if g.max_count]
        self.addable = [_node(g.name, g.resources) for g in groups if g.resources.get("GPU")]
        """The kinds of GPU node that an autoscaler can add."""

    async def nodes(self) -> list[Node]:
        found = []
        for node in await asyncio.to_thread(ray.nodes):
            node_id, resources = node["NodeID"], node["Resources"]
            if node["Alive"] and resources.get("GPU"):
                if GPU_GIB not in resources:
                    resources = {GPU_GIB: await self._measure(node_id), **resources}
                found.append(_node(node_id, resources))
        return found

    def request(self, gpus: list[int]) -> None:
        """Ask an autoscaler for room for replicas of these sizes."""
        if self.addable and gpus != self._requested:
            request_resources(bundles=[{"GPU": count} for count in gpus])
            self._requested = gpus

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
