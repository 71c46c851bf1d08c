"""The three batch APIs, behind one shape. They carry the bodies that live calls do."""

import json
from collections.abc import Collection, Iterable
from importlib import import_module
from typing import Any, NamedTuple, Protocol

from pancasila.backends.apis.client import CallError, Client, Json
from pancasila.models.provider import Provider

RESULTS_KEPT_DAYS = {"openai": 30, "anthropic": 29, "gemini": 42}
"""By API, how long after a batch's submission its results can surely be downloaded."""


class Ended(NamedTuple):
    results: dict[str, Json | CallError]
    """By key. A line that never ran is absent."""
    reason: str


class Sought(NamedTuple):
    """What is known of a submission whose id was never recorded."""

    tag: str
    keys: Collection[str]
    since: float
    known_ids: Collection[str]


class Undecided(Exception):
    """A batch that may be ours is still running."""


class BatchApi(Protocol):
    """A file here supplies a class named `Batches`. Each call may raise CallError."""

    most_lines: int
    most_bytes: int

    def line(self, key: str, body: Json) -> Json: ...

    async def upload(self, lines: list[Json]) -> Any:
        """Whatever `create` needs. It costs nothing, so it may be repeated."""
        ...

    async def create(self, tag: str, model_id: str, uploaded: Any) -> str: ...

    async def find(self, sought: Sought) -> str | None: ...

    async def ended(self, batch_id: str) -> Ended | None: ...

    async def cancel(self, batch_id: str) -> None: ...


def batch_api(provider: Provider, client: Client) -> BatchApi:
    api: BatchApi = import_module(f"{__name__}.{provider.api}").Batches(client.sdk)
    return api


def to_jsonl(lines: Iterable[Json]) -> bytes:
    return "".join(json.dumps(line) + "\n" for line in lines).encode()


def from_jsonl(content: bytes) -> list[Json]:
    return [json.loads(line) for line in content.splitlines() if line.strip()]
