"""Workers only answer; the Asker stores and counts. Each runs the same here as in a Ray actor."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Protocol

from pancasila.backends.apis.api import ApiBackend
from pancasila.backends.apis.client import Client, without_key
from pancasila.backends.apis.connect import open_client
from pancasila.backends.apis.limits import Limit, concurrency
from pancasila.backends.protocol import Backend
from pancasila.jobs.asking.queue import ModelQueue
from pancasila.jobs.asking.silence import is_silent
from pancasila.models.model import Model
from pancasila.request import Failure, Outcome, Request

_POLL_S = 0.25
_DRIVER_GONE_S = 1.0
_BATCH_FOR_A_FUNCTION, _BATCH_FOR_A_NETWORK = 128, 1_024  # a GPU needs two full batches waiting


class Workers(Protocol):
    """The place where a job's workers run, which is this process or Ray."""

    async def serve(self, queues: Sequence[ModelQueue]) -> None:
        """Feed these to workers until they are done. Some may be in service already."""
        ...

    def free_idle_engines(self) -> None:
        """Keep no more engines loaded for later questions: another command may need the GPUs."""
        ...

    async def close(self) -> None: ...


class Worker:
    """Gathers one backend's stream of outcomes, because a Ray call for each would cost too much."""

    def __init__(self, backend: Backend, key: str | None = None) -> None:
        self._backend, self._key = backend, key
        self._finished: list[Outcome] = []
        self._streams: set[asyncio.Task[None]] = set()
        self._urgent = asyncio.Event()

    async def exchange(self, requests: list[Request], stop: str | None = None) -> list[Outcome]:
        """Start these requests, wait a moment, and return every outcome that has come since."""
        if requests:
            self._streams.add(stream := asyncio.create_task(self._gather(requests)))
            stream.add_done_callback(self._streams.discard)
        if stop:
            await asyncio.sleep(0)  # until the backend has the new requests
            self._backend.stop(stop)
        timer = asyncio.get_running_loop().call_later(_POLL_S, self._urgent.set)
        await self._urgent.wait()
        timer.cancel()
        self._urgent.clear()
        finished, self._finished = self._finished, []
        return finished

    async def _gather(self, requests: list[Request]) -> None:
        unanswered = {request.key for request in requests}
        try:
            async for outcome in self._backend.answer(requests):
                unanswered.remove(outcome.key)
                self._finished.append(outcome)
                if is_silent(outcome):  # the probe must leave while an outage lasts
                    self._urgent.set()
        except Exception as error:  # or the job would wait for these for ever
            reason = without_key(f"{type(error).__name__}: {error}", self._key)
            self._finished += [
                Failure(key, reason, fatal=True, maybe_billed=True) for key in unanswered
            ]
        if len(self._streams) == 1:
            self._urgent.set()


class ApiWorker:
    """Asks several API models on one event loop, with their providers' clients and limits."""

    def __init__(self) -> None:
        self._providers: dict[str, tuple[Client, Limit]] = {}
        self._models: dict[str, tuple[ApiBackend, Worker]] = {}
        self._opening = asyncio.Lock()
        self._pauses: dict[str, asyncio.TimerHandle] = {}

    async def open(self, model: Model, key: str | None, share: float = 1) -> None:
        """Make the model's backend. `share` is this process's part of its provider's limits."""
        provider = model.provider
        async with self._opening:
            if (name := provider.model_dump_json()) not in self._providers:
                # An SDK takes seconds to import, while other models' replies wait to be saved.
                client = await asyncio.to_thread(open_client, provider, key)
                self._providers[name] = client, Limit(provider, provider.concurrency, share)
        if model.shelf not in self._models:
            client, limit = self._providers[name]
            backend = ApiBackend(model, client, limit, key=key)
            self._models[model.shelf] = backend, Worker(backend, key)
        # Wait out the SDKs already in line: beside a stream of calls, an import takes ten times
        # as long, because it queues for the interpreter after every file.
        async with self._opening:
            pass

    async def exchange(
        self, shelf: str, requests: list[Request], stop: str | None
    ) -> list[Outcome]:
        """Start these requests to one model, and return the outcomes that have come since."""
        backend, worker = self._models[shelf]
        # An actor outlives a killed driver by seconds, and must not go on spending.
        if pause := self._pauses.get(shelf):
            pause.cancel()
        backend.may_send.set()
        outcomes = await worker.exchange(requests, stop)
        self._pauses[shelf] = asyncio.get_running_loop().call_later(
            _DRIVER_GONE_S, backend.may_send.clear
        )
        return outcomes

    async def close(self) -> None:
        for client, _ in self._providers.values():
            await client.close()


async def feed_api(queue: ModelQueue, exchange: Callable[..., Awaitable[list[Outcome]]]) -> None:
    """Hand an API model's requests to an ApiWorker's `exchange`, here or in an actor."""
    own = partial(exchange, queue.model.shelf)
    await queue.feed(own, 2 * concurrency(queue.model), stay=lambda: queue.wanted)


async def feed_in_memory(queue: ModelQueue) -> None:
    """Answer a queue with the caller's own network or function, in this process."""
    from pancasila.backends.engines import memory

    backend = await memory.open_backend(queue.model)
    batch = _BATCH_FOR_A_FUNCTION if callable(queue.model.held) else _BATCH_FOR_A_NETWORK
    try:
        await queue.feed(Worker(backend).exchange, batch, stay=lambda: queue.wanted)
    finally:
        await backend.close()
