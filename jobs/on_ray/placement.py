"""Which model gets which GPUs next. Pure: no Ray and no clock."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from pancasila.jobs.asking.hardware import Node, gpus_needed
from pancasila.models.model import Model

_PAYS_FOR_LOAD = 1.5


@dataclass(frozen=True)
class Demand:
    model: Model
    work_s: float
    """The seconds that one replica would need for all that is left."""
    load_s: float
    replicas: int = 0
    """How many are running or loading."""
    measured: bool = False
    """Whether the times were measured, and not guessed."""
    weights_on: Collection[str] = ()


@dataclass(frozen=True)
class Placement:
    model: Model
    node: str
    gpus: int


def place(
    demands: Sequence[Demand], nodes: Sequence[Node], busy: Mapping[str, int]
) -> list[Placement]:
    """Place the longest models first, then more replicas where idle GPUs would repay a load.

    A replica gets all its GPUs on one node at once, or none, so placement cannot deadlock.
    """
    free = {node.id: node.gpus - busy.get(node.id, 0) for node in nodes}
    placements = []

    def start(demand: Demand) -> bool:
        fits = [(node, gpus) for node, gpus in _hosts(demand, nodes) if gpus <= free[node.id]]
        if fits:
            node, gpus = min(
                fits, key=lambda fit: (fit[1], fit[0].id not in demand.weights_on, free[fit[0].id])
            )
            free[node.id] -= gpus
            placements.append(Placement(demand.model, node.id, gpus))
        return bool(fits)

    for demand in longest_first([demand for demand in demands if not demand.replicas]):
        if not start(demand) and (hosts := _hosts(demand, nodes)):
            # Hold back what it already has, or shorter models would take each GPU that frees.
            nearest, _ = min(hosts, key=lambda host: host[1] - free[host[0].id])
            free[nearest.id] = 0
    running = [demand for demand in demands if demand.replicas and demand.measured]
    replicas = {demand.model.engine_id: demand.replicas for demand in running}
    while running:
        demand = max(running, key=lambda d: d.work_s / replicas[d.model.engine_id])
        pays = demand.work_s / replicas[demand.model.engine_id] > _PAYS_FOR_LOAD * demand.load_s
        if pays and start(demand):
            replicas[demand.model.engine_id] += 1
        else:
            running.remove(demand)
    return placements


def nodes_wanted(models: Sequence[Model], addable: Mapping[Node, int]) -> list[Node]:
    """The smallest nodes that hold these models, or as many of them as can be had."""
    wanted: list[Node] = []
    free: list[int] = []
    for model in models:
        needs = [gpus_needed(model, node) for node in wanted]
        at = next((at for at, gpus in enumerate(needs) if gpus and gpus <= free[at]), None)
        kinds = [
            (node, gpus)
            for node, most in addable.items()
            if wanted.count(node) < most and (gpus := gpus_needed(model, node))
        ]
        if at is not None:
            free[at] -= needs[at] or 0
        elif kinds:
            node, gpus = min(kinds, key=lambda kind: kind[0].gpus * kind[0].gpu_gib)
            wanted.append(node)
            free.append(node.gpus - gpus)
    return wanted


def longest_first(demands: Sequence[Demand]) -> list[Demand]:
    return sorted(demands, key=lambda demand: -(demand.work_s + demand.load_s))


def _hosts(demand: Demand, nodes: Sequence[Node]) -> list[tuple[Node, int]]:
    return [(node, gpus) for node in nodes if (gpus := gpus_needed(demand.model, node))]
