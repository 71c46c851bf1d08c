"""The three batch APIs, behind one shape. They carry the bodies that live calls do."""

import json
from collections.abc import Callable, Collection, Iterable
from importlib import import_module
from typing import Any, NamedTuple, Protocol

from pancasila.backends.apis.client import MALFORMED, CallError, Client, Json
from pancasila.models.provider import Provider

RESULTS_KEPT_DAYS = {"openai": 30, "anthropic": 29, "gemini": 42}
"""By API, how long after a batch's submission its results can surely be downloaded."""


class Lines(NamedTuple):
    """What was read from a batch's files of results."""

    results: dict[str, Json | CallError]
    """By key. A line that never ran is absent."""
    broken: int
    """How many lines could not be read."""

    @property
    def size(self) -> int:
        return len(self.results) + self.broken


class Ended(NamedTuple):
    """A batch that its provider has stopped working on."""

    lines: Lines
    reason: str
    outstanding: int
    """How many results the provider counts that its files do not hold yet."""


class Sought(NamedTuple):
    """What is known of a submission whose id was never recorded."""

    tag: str
    keys: Collection[str]
    since: float
    known_ids: Collection[str]


class Undecided(Exception):
    """A batch that may be ours is still running."""


class BatchApi(Protocol):
    """A provider's batch calls, as a file's class `Batches`. Each may raise CallError."""

    most_lines: int
    most_bytes: int

    def line(self, key: str, body: Json) -> Json: ...

    async def upload(self, lines: list[Json]) -> Any:
        """Return whatever `create` needs. This costs nothing, so it may be repeated."""
        ...

    async def create(self, tag: str, model_id: str, uploaded: Any) -> str: ...

    async def find(self, sought: Sought) -> str | None: ...

    async def ended(self, batch_id: str, size: int) -> Ended | None:
        """The results of a batch of `size` lines, or None while it is running."""
        ...

    async def cancel(self, batch_id: str) -> None: ...


def batch_api(provider: Provider, client: Client) -> BatchApi:
    api: BatchApi = import_module(f"{__name__}.{provider.api}").Batches(client.sdk)
    return api


def to_jsonl(lines: Iterable[Json]) -> bytes:
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


def read_lines(content: bytes, key: str, result: Callable[[Json], Json | CallError]) -> Lines:
    """Read each line's result under its field `key`. A broken line loses only itself."""
    results, broken = {}, 0
    for text in filter(bytes.strip, content.splitlines()):
        try:
            line = json.loads(text)
            results[line[key]] = result(line)
        except MALFORMED:
            broken += 1
    return Lines(results, broken)
