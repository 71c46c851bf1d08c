"""What machines there are, and how many of their GPUs a model needs."""

import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import dataclass, replace

import psutil

from pancasila.errors import InputError
from pancasila.models.model import Model

GIB = 2**30
ADDABLE = "PANCASILA_GPU_NODES"
LARGEST_ON_CPU_B = 2


@dataclass(frozen=True)
class Node:
    id: str
    gpus: int
    gpu_gib: float = 0
    """The memory of each GPU."""
    has_bfloat16: bool = True


def this_machine() -> Node:
    """The GPUs that CUDA_VISIBLE_DEVICES leaves, each taken to be as weak as the weakest."""
    rows = _nvidia_smi("--query-gpu=index,uuid,memory.total,compute_cap", "--format=csv,nounits")
    listing = _nvidia_smi("-L") if "MIG-" in os.environ.get("CUDA_VISIBLE_DEVICES", "") else ""
    gpus: dict[tuple[str, str], tuple[float, bool]] = {}
    for index, uuid, mib, capability in re.findall(r"^(\d+), (.+), (.+), (.+)$", rows, re.M):
        # A GPU that shares the machine's memory, such as a DGX Spark's, states none.
        gib = int(mib) / 1024 if mib.isdigit() else psutil.virtual_memory().total / GIB
        gpus[index, uuid] = gib, not re.fullmatch(r"[1-7]\.\d+", capability)
    seen = list(gpus.values())
    for gb, uuid in re.findall(r"MIG \S*?(\d+)gb.*UUID: (MIG-[^)]+)", listing):
        gpus[uuid, uuid] = int(gb) * 1e9 / GIB, True
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is not None:
        seen = []
        for name in map(str.strip, visible.split(",")):
            named = [gpu for (i, uuid), gpu in gpus.items() if name == i or uuid.startswith(name)]
            if not (name and named):  # CUDA reads no further
                break
            seen.append(named[0])
    sizes = [gib for gib, _ in seen]
    return Node("local", len(seen), min(sizes, default=0), all(has for _, has in seen))


def addable_nodes() -> dict[Node, int]:
    """The kinds of GPU node that an autoscaler can add, and how many. Ray does not tell a job."""
    kinds = {}
    for kind in filter(None, map(str.strip, os.environ.get(ADDABLE, "").split(","))):
        if not (found := re.fullmatch(r"(\d+) +of +([1-9]\d*) *x *(\d+)", kind, re.I)):
            raise InputError(f'{ADDABLE}: write "{kind}" as NODES of GPUSxGIB, such as "4 of 2x79"')
        kinds[Node(kind, int(found[2]), int(found[3]))] = int(found[1])
    return kinds


def _nvidia_smi(*flags: str) -> str:
    if not shutil.which("nvidia-smi"):
        return ""
    return subprocess.run(["nvidia-smi", *flags], capture_output=True, text=True).stdout


def billions(model: Model) -> float:
    return model.params_b or (model.weight_bytes or 0) / 2e9


def needed_gib(model: Model) -> float:
    """The memory that a model needs: its weights, a fifth more, and the runtime's own."""
    size = billions(model) * 1e9 * (4 if model.dtype == "float32" else 2)
    if model.quantised and model.weight_bytes:
        size = model.weight_bytes
    return size / GIB * 1.2 + 2


def gpus_needed(model: Model, node: Node) -> int | None:
    """How many of the node's GPUs the model needs, or None if it cannot fit.

    It is a power of two, since attention heads must divide evenly.
    """
    if model.provider.api == "vllm" and model.dtype == "bfloat16" and not node.has_bfloat16:
        return None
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
    if any(gpus_needed(model, replace(node, has_bfloat16=True)) for node in nodes):
        return 'its GPUs have no bfloat16; set dtype = "float16" in a roster ("float32" for Gemma)'
    if model.gpus:
        return f"it needs {model.gpus} GPUs on one node; the most is {max(n.gpus for n in nodes)}"
    largest = max(nodes, key=lambda node: node.gpus * node.gpu_gib)
    return f"{need} GPU memory; the largest node has {largest.gpus} x {largest.gpu_gib:.0f} GiB"


def guess_load_s(model: Model) -> float:
    return 30 + 2 * billions(model)


def guess_tokens_per_s(model: Model, gpus: int) -> float:
    """Guess an engine's speed, at 200 TFLOP/s a GPU or 60 GFLOP/s a core."""
    operations_per_s = gpus * 200e12 or (os.cpu_count() or 1) * 60e9
    return operations_per_s / (2e9 * max(billions(model), 0.1))


def pays_to_compile(model: Model, gpus: int, input_tokens: int, decode_steps: float) -> bool:
    """Whether vLLM's compiling and graph capture save more than they take.

    They are reported to take 25 s for 8 billion parameters and 145 s for 70. What they save is
    a guess: a tenth of the time on prompts, and 20 ms of kernel launches at each step of a batch.
    """
    saved_s = 0.1 * input_tokens / guess_tokens_per_s(model, gpus) + 0.02 * decode_steps
    return saved_s > 10 + 2 * billions(model)
