"""Workers."""

import asyncio
import gc

from pancasila.backends.api import ApiBackend
from pancasila.backends.client import Client, open_client, without_key
from pancasila.backends.limits import Limit
from pancasila.backends.protocol import Backend
from pancasila.model import Model
from pancasila.request import Failure, Outcome, Request

_POLL_S = 0.5
_DRIVER_GONE_S = 1.0


class OutcomeBuffer:
    """Gathers a backend's stream of outcomes, because a Ray call for each would cost too much."""

    def __init__(self, backend: Backend, key: str | None = None) -> None:
        self._backend, self._key = backend, key
        self._finished: list[Outcome] = []
        self._streams: set[asyncio.Task[None]] = set()

    async def exchange(self, requests: list[Request]) -> list[Outcome]:
        if requests:
            self._streams.add(asyncio.create_task(self._gather(requests)))
        if self._streams:
            _, self._streams = await asyncio.wait(self._streams, timeout=_POLL_S)
        finished, self._finished = self._finished, []
        return finished

    async def _gather(self, requests: list[Request]) -> None:
        unanswered = {request.key for request in requests}
        try:
            async for outcome in self._backend.answer(requests):
                unanswered.remove(outcome.key)
                self._finished.append(outcome)
        except Exception as error:  # or the driver would wait for these for ever
            reason = without_key(f"{type(error).__name__}: {error}", self._key)
            self._finished += [
                Failure(key, reason, fatal=True, maybe_billed=True) for key in unanswered
            ]


class ApiActor:
    """Hosts any number of API models on one event loop."""

    def __init__(self) -> None:
        self._providers: dict[str, tuple[Client, Limit]] = {}
        self._models: dict[str, tuple[ApiBackend, OutcomeBuffer]] = {}
        self._pauses: dict[str, asyncio.TimerHandle] = {}

    async def open(self, model: Model, key: str | None, share: float, retry_lost: bool) -> None:
        provider = model.provider
        if (name := provider.model_dump_json()) not in self._providers:
            self._providers[name] = (
                open_client(provider, key),
                Limit(provider, provider.concurrency, share),
            )
            gc.freeze()  # or every full collection walks all of the SDK's classes
            gc.set_threshold(20_000)
        backend = ApiBackend(model, *self._providers[name], key=key, retry_lost=retry_lost)
        self._models.setdefault(model.shelf, (backend, OutcomeBuffer(backend, key)))

    async def exchange(
        self, shelf: str, requests: list[Request], stop: str | None
    ) -> list[Outcome]:
        backend, mailbox = self._models[shelf]
        if stop:
            backend.stop(stop)
        # An actor outlives a killed driver by seconds, and must not go on spending.
        if pause := self._pauses.get(shelf):
            pause.cancel()
        backend.may_send.set()
        outcomes = await mailbox.exchange(requests)
        self._pauses[shelf] = asyncio.get_running_loop().call_later(
            _DRIVER_GONE_S, backend.may_send.clear
        )
        return outcomes
