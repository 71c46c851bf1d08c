"""A backend over an inference engine, which blocks and so gets a thread of its own."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from typing import Generic, NamedTuple, Protocol, TypeVar

from pancasila.errors import InputError
from pancasila.models.model import Model
from pancasila.request import Failure, Outcome, Request

_Engine = TypeVar("_Engine", bound="Engine")


class Setup(NamedTuple):
    """How to start an engine. None of it is in a key."""

    gpus: int = 0
    lora_rank: int = 0
    """The highest rank among the adapters that it will serve."""
    compile: bool = True
    """Whether the job is long enough to repay compiling."""


class Engine(Protocol):
    def step(self, new: Sequence[Request]) -> list[Outcome]:
        """Take these on, do a little work, and return whatever is finished."""
        ...


class WeightsEngine(Engine, Protocol):
    """An engine's file supplies a class named `Engine`, made from (base model, weights, setup)."""

    def use(self, model: Model, adapter: str | None = None) -> None:
        """While idle, turn to another model on these weights, with its adapter's folder."""
        ...


def load_engine(model: Model, weights: str, setup: Setup) -> WeightsEngine:
    module = import_module(f"pancasila.backends.engines.{model.provider.api}")
    engine: WeightsEngine = module.Engine(model, weights, setup)
    return engine


class EngineBackend(Generic[_Engine]):
    """Steps an engine for as long as any request is unanswered."""

    def __init__(self) -> None:
        self._thread = ThreadPoolExecutor(1)
        self._engine: _Engine
        self._new: list[Request] = []
        self._open: dict[str, asyncio.Future[Outcome]] = {}
        self._stepping: asyncio.Task[None] | None = None

    async def load(self, build: Callable[[], _Engine]) -> None:
        self._engine = await asyncio.wrap_future(self._thread.submit(build))

    async def call(self, action: Callable[[_Engine], None]) -> None:
        await asyncio.wrap_future(self._thread.submit(action, self._engine))

    async def close(self) -> None:
        """Stop, and wait for the running step, so that a caller's model is free to use."""
        self.stop("interrupted")
        await asyncio.to_thread(self._thread.shutdown)

    async def answer(self, requests: Sequence[Request]) -> AsyncIterator[Outcome]:
        futures: dict[str, asyncio.Future[Outcome]] = {r.key: asyncio.Future() for r in requests}
        self._open |= futures
        self._new += requests
        if self._stepping is None or self._stepping.done():
            self._stepping = asyncio.create_task(self._step_until_idle())
        for outcome in asyncio.as_completed(futures.values()):
            yield await outcome

    def stop(self, reason: str) -> None:
        self._new = []
        while self._open:
            key, future = self._open.popitem()
            future.set_result(Failure(key, reason, fatal=True))

    async def _step_until_idle(self) -> None:
        """Step the engine, handing it new requests as they come, so that it never runs dry."""
        while self._open:
            new, self._new = self._new, []
            try:
                outcomes = await asyncio.wrap_future(self._thread.submit(self._engine.step, new))
            except InputError as error:
                self.stop(str(error))
                return
            except Exception as error:  # an engine's state is unknown after any error
                self.stop(f"the engine failed: {type(error).__name__}: {error}")
                return
            for outcome in outcomes:
                if future := self._open.pop(outcome.key, None):
                    future.set_result(outcome)
