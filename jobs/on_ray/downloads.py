"""Fetching weights on the nodes that need them, once each, ahead of time where possible."""

import asyncio
import contextlib
from collections.abc import Iterable

import ray

from pancasila.backends.weights import download, hub
from pancasila.jobs.on_ray.nodes import on_node
from pancasila.models.model import Model, WeightsId


class Downloads:
    def __init__(self) -> None:
        self._fetches: dict[tuple[WeightsId, str], asyncio.Future[download.Weights]] = {}

    def nodes_with(self, model: Model) -> list[str]:
        return [node for weights_id, node in self._fetches if weights_id == model.weights_id]

    def start(self, model: Model, node: str) -> None:
        if not hub.is_local(model) and (model.weights_id, node) not in self._fetches:
            task = ray.remote(download.fetch).options(**on_node(node)).remote(model)
            self._fetches[model.weights_id, node] = fetch = asyncio.wrap_future(task.future())
            fetch.add_done_callback(lambda done: done.cancelled() or done.exception())  # see `path`

    async def path(self, model: Model, node: str) -> str:
        if hub.is_local(model):
            return model.id
        if early := self._fetches.get((model.weights_id, node)):
            with contextlib.suppress(ray.exceptions.RayError):
                return (await asyncio.shield(early)).path
            if self._fetches.get((model.weights_id, node)) is early:
                del self._fetches[model.weights_id, node]  # the disk may have had no room until now
        self.start(model, node)
        return (await asyncio.shield(self._fetches[model.weights_id, node])).path

    async def remove_all_but(self, needed: Iterable[Model]) -> None:
        """Delete the weights that this job downloaded, except those that these models need."""
        kept = {each.weights_id for model in needed for each in (model, model.without_adapter)}
        for (weights_id, node), fetch in list(self._fetches.items()):
            if weights_id not in kept and (fetch.done() or not kept):
                del self._fetches[weights_id, node]
                with contextlib.suppress(ray.exceptions.RayError):
                    if (await fetch).downloaded:
                        await (
                            ray.remote(download.remove).options(**on_node(node)).remote(weights_id)
                        )
