"""A job's Asker in an actor on the driver's node, for Ray Data stages to call."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from pancasila.jobs.hosts import open_asker
from pancasila.request import Outcome, Request
from pancasila.store import Store

log = logging.getLogger(__name__)

_BATCHES_AT_ONCE = 64


class _AskerActor:
    def __init__(self, store: Store, budget: float | None) -> None:
        self._asker = open_asker(store, budget, keep_loaded=True).__enter__()

    def ask(self, requests: Sequence[Request]) -> list[Outcome]:
        return self._asker.ask(requests)

    def close(self) -> list[str]:
        self._asker.__exit__()
        return self._asker.summary()


@dataclass(frozen=True)
class HostedAsk:
    actor: Any

    def __call__(self, requests: Sequence[Request]) -> list[Outcome]:
        import ray

        outcomes: list[Outcome] = ray.get(self.actor.ask.remote(requests))
        return outcomes


@contextmanager
def hosted_ask(store: Store, budget: float | None = None) -> Iterator[HostedAsk]:
    """Start an Asker in an actor, and yield a function that calls it. Needs a `ray_session`."""
    import ray

    from pancasila.jobs.on_ray.nodes import on_node

    actor: Any = (
        ray.remote(_AskerActor)
        .options(max_concurrency=_BATCHES_AT_ONCE, **on_node())
        .remote(store, budget)
    )
    try:
        yield HostedAsk(actor)
    finally:
        try:
            for line in ray.get(actor.close.remote()):
                log.info(line)
        finally:
            ray.kill(actor)
