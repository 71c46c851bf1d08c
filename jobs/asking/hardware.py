"""What machines there are, and how many of their GPUs a model needs."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass

import psutil

from pancasila.errors import InputError
from pancasila.model import Model

GIB = 2**30
ADDABLE = "PANCASILA_GPU_NODES"
LARGEST_ON_CPU_B = 2


@dataclass(frozen=True)
class Node:
    id: str
    gpus: int
    gpu_gib: float = 0
    """Of each GPU."""


def this_machine() -> Node:
    sizes = gpu_sizes_gib()
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        sizes = sizes[: len([device for device in visible.split(",") if device not in ("", "-1")])]
    return Node("local", len(sizes), min(sizes, default=0))


def addable_nodes() -> dict[Node, int]:
    """The kinds of GPU node that an autoscaler can add, and how many. Ray does not tell a job."""
    kinds = {}
    for kind in filter(None, map(str.strip, os.environ.get(ADDABLE, "").split(","))):
        if not (found := re.fullmatch(r"(\d+) +of +([1-9]\d*) *x *(\d+)", kind, re.I)):
            raise InputError(f'{ADDABLE}: write "{kind}" as NODES of GPUSxGIB, such as "4 of 2x79"')
        kinds[Node(kind, int(found[2]), int(found[3]))] = int(found[1])
    return kinds


def gpu_sizes_gib() -> list[float]:
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=memory.total", "--format=csv,noheader,nounits"]
    lines = subprocess.run(query, capture_output=True, text=True, check=False).stdout.splitlines()
    return [int(line) / 1024 for line in lines if line.strip().isdigit()]


def billions(model: Model) -> float:
    return model.params_b or (model.weight_bytes or 0) / 2e9


def needed_gib(model: Model) -> float:
    """The weights, a fifth more for the cache and activations, and the runtime's own."""
    return billions(model) * 1e9 * (4 if model.dtype == "float32" else 2) / GIB * 1.2 + 2


def gpus_needed(model: Model, node: Node) -> int | None:
    """A power of two, since attention heads must divide evenly. None if it cannot fit."""
    if model.gpus:
        return model.gpus if model.gpus <= node.gpus else None
    counts = (2**power for power in range(node.gpus.bit_length()))
    return next((count for count in counts if count * node.gpu_gib >= needed_gib(model)), None)


def runs_on_cpu(model: Model, nodes: Sequence[Node]) -> bool:
    return model.gpus == 0 or (model.gpus is None and not any(node.gpus for node in nodes))


def why_it_cannot_fit(model: Model, nodes: Sequence[Node]) -> str | None:
    need = f"it needs about {needed_gib(model):.0f} GiB of"
    if runs_on_cpu(model, nodes):
        if model.gpus is None and billions(model) > LARGEST_ON_CPU_B:
            return f"{need} GPU memory and there is no GPU (gpus = 0 in a roster forces the CPU)"
        memory = psutil.virtual_memory().total / GIB
        return (
            f"{need} memory; this machine has {memory:.0f} GiB"
            if needed_gib(model) > memory
            else None
        )
    if any(gpus_needed(model, node) for node in nodes):
        return None
    if model.gpus:
        return f"it needs {model.gpus} GPUs on one node; the most is {max(n.gpus for n in nodes)}"
    largest = max(nodes, key=lambda node: node.gpus * node.gpu_gib)
    return f"{need} GPU memory; the largest node has {largest.gpus} x {largest.gpu_gib:.0f} GiB"


def guess_load_s(model: Model) -> float:
    return 30 + 2 * billions(model)


def guess_tokens_per_s(model: Model, gpus: int) -> float:
    """Two operations a parameter and token, at 200 TFLOP/s a GPU or 60 GFLOP/s a core."""
    operations_per_s = gpus * 200e12 or (os.cpu_count() or 1) * 60e9
    return operations_per_s / (2e9 * max(billions(model), 0.1))
