"""Why a model cannot be asked here, found before anything is spent."""

from collections.abc import Sequence
from importlib.util import find_spec

from pancasila.jobs.asking.cluster import on_cluster
from pancasila.jobs.asking.hardware import Node, this_machine, why_it_cannot_fit
from pancasila.model import Model


def known_nodes() -> list[Node] | None:
    """None on a cluster, where the scheduler checks the fit once Ray is connected."""
    return None if on_cluster() else [this_machine()]


def why_not_runnable(
    model: Model, nodes: Sequence[Node] | None, budgeted: bool = False
) -> str | None:
    provider = model.provider
    if model.can.call_api:
        if provider.key_env and not provider.key():
            return f"no API key; set {' or '.join(provider.key_env)}"
        if budgeted and model.prices is None:
            return "no known price, which a budget needs; set usd_per_mtok_in and _out in a roster"
        return None
    if model.obstacle or nodes is None:
        return model.obstacle
    if reason := why_it_cannot_fit(model, nodes):
        return reason
    needed = ("vllm",) if provider.api == "vllm" else ("torch", "transformers", "accelerate")
    if absent := [package for package in needed if not find_spec(package)]:
        return f"{absent[0]} is not installed; install pancasila with its [{provider.api}] extra"
    return None
