"""A backend over an inference engine, which blocks and so gets a thread of its own."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Protocol

from pancasila.model import Model
from pancasila.request import Failure, Outcome, Request


class Engine(Protocol):
    """An engine's file supplies a class named `Engine`, made from (model, weights, gpus)."""

    def step(self, new: Sequence[Request]) -> list[Outcome]:
        """Take these on, do a little work, and return whatever is finished."""
        ...


class EngineBackend:
    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._engine: Engine
        self._new: list[Request] = []
        self._open: dict[str, asyncio.Future[Outcome]] = {}
        self._stepping: asyncio.Task[None] | None = None

    async def load(self, model: Model, weights: str, gpus: int) -> None:
        def build() -> Engine:
            module = import_module(f"pancasila.backends.{model.provider.api}")
            engine: Engine = module.Engine(model, weights, gpus)
            return engine

        self._engine = await asyncio.wrap_future(self._thread.submit(build))

    async def answer(self, requests: Sequence[Request]) -> AsyncIterator[Outcome]:
        futures: dict[str, asyncio.Future[Outcome]] = {r.key: asyncio.Future() for r in requests}
        self._open |= futures
        self._new += requests
        if self._stepping is None or self._stepping.done():
            self._stepping = asyncio.create_task(self._step_until_idle())
        for outcome in asyncio.as_completed(futures.values()):
            yield await outcome

    def stop(self, reason: str) -> None:
        while self._open:
            key, future = self._open.popitem()
            future.set_result(Failure(key, reason, fatal=True))

    async def _step_until_idle(self) -> None:
        """New requests join the running batch, so the engine never drains between handouts."""
        while self._open:
            new, self._new = self._new, []
            try:
                outcomes = await asyncio.wrap_future(self._thread.submit(self._engine.step, new))
            except Exception as error:  # an engine's state is unknown after any error
                self.stop(f"the engine failed: {type(error).__name__}: {error}")
                return
            for outcome in outcomes:
                if future := self._open.pop(outcome.key, None):
                    future.set_result(outcome)
