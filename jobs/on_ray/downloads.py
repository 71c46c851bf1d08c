"""Fetching weights on the nodes that need them, once each, ahead of time where possible."""

import asyncio
import contextlib

import ray

from pancasila.backends import hub, weights
from pancasila.jobs.on_ray.nodes import on_node
from pancasila.model import Model


class Downloads:
    def __init__(self) -> None:
        self._fetches: dict[tuple[str, str], asyncio.Future[weights.Weights]] = {}

    def nodes_with(self, model: Model) -> list[str]:
        return [node for shelf, node in self._fetches if shelf == model.shelf]

    def start(self, model: Model, node: str) -> None:
        if not hub.is_local(model) and (model.shelf, node) not in self._fetches:
            task = ray.remote(weights.fetch).options(**on_node(node)).remote(model)
            self._fetches[model.shelf, node] = fetch = asyncio.wrap_future(task.future())
            fetch.add_done_callback(
                lambda done: done.cancelled() or done.exception()
            )  # seen in `path`

    async def path(self, model: Model, node: str) -> str:
        if hub.is_local(model):
            return model.id
        if early := self._fetches.get((model.shelf, node)):
            with contextlib.suppress(ray.exceptions.RayError):
                return (await early).path
            del self._fetches[model.shelf, node]  # the disk may have had no room until now
        self.start(model, node)
        return (await self._fetches[model.shelf, node]).path

    async def remove(self, model: Model) -> None:
        """Only what this run downloaded. A lost node took its copy with it."""
        for node in self.nodes_with(model):
            with contextlib.suppress(ray.exceptions.RayError):
                if (await self._fetches.pop((model.shelf, node))).downloaded:
                    await ray.remote(weights.remove).options(**on_node(node)).remote(model)
