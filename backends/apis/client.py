"""What the three APIs share. Each has a file with a `body`, a `parse` and a `Client`."""

import json
import os
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from datetime import datetime
from importlib import import_module
from types import ModuleType
from typing import Any, Literal, NamedTuple, Protocol, cast

from pydantic_core import from_json

from pancasila.backends.apis.fields import Logprobs
from pancasila.models.provider import Provider
from pancasila.request import Finish, Request

Json = dict[str, Any]
Setting = Literal[
    "cap_field",
    "top_logprobs",
    "logprobs",
    "schema",
    "seed",
    "thinking",
    "system",
    "temperature",
    "decoding",
]
"""What a request can do without, when a model refuses it."""
FEW_LOGPROBS = 5
MALFORMED = ValueError, LookupError, TypeError, AttributeError
"""What `parse` raises, beside CallError, for a response of the wrong shape."""


class Completion(NamedTuple):
    """A response in one shape. `make_reply` decides which of its counts to believe."""

    text: str
    finish: Finish
    finish_reason: str
    served_model: str = ""
    input_tokens: int = 0
    output_tokens: int = 0
    total_tokens: int = 0
    thought: bool = False
    logprobs: Logprobs | None = ()
    """None where the response had some that cannot be read."""


class Response(NamedTuple):
    json: Json
    headers: Mapping[str, str]
    """Found by their names in lower case."""


@dataclass(frozen=True)
class Listed:
    id: str
    created: datetime | None = None
    chat: bool = True


@dataclass
class CallError(Exception):
    """A call that brought no completion.

    `status` is None where no usable response came, and 0 for a line of a batch that has none.
    """

    message: str
    status: int | None = None
    body: object = None
    headers: dict[str, str] = field(default_factory=dict)
    sent: bool = True

    def __str__(self) -> str:
        return f"HTTP {self.status}: {self.message}" if self.status else self.message


class Client(Protocol):
    @property
    def sdk(self) -> Any: ...

    async def send(self, model_id: str, body: Json) -> Response:
        """One attempt, with the SDK's own retries off. Raises CallError."""
        ...

    async def list_models(self) -> list[Listed]: ...

    async def close(self) -> None: ...


class Api(Protocol):
    """An API's file. It imports its SDK only when a Client is made."""

    def body(self, request: Request, refused: Collection[Setting]) -> Json: ...

    def parse(self, response: Json) -> Completion: ...

    def Client(self, provider: Provider, key: str) -> Client: ...


def api_of(provider: Provider) -> Api:
    return cast(Api, import_module(f"pancasila.backends.apis.{provider.api}"))


def conversation(request: Request, refused: Collection[Setting]) -> tuple[str, list[Json]]:
    """The system text and the other turns. A refused system turn opens the first user turn."""
    messages = request.messages
    if not request.turns:
        return "", messages
    system = "\n\n".join(turn["content"] for turn in messages if turn["role"] == "system")
    first, *rest = (turn for turn in messages if turn["role"] != "system")
    if system and "system" in refused:
        return "", [first | {"content": f"{system}\n\n{first['content']}"}, *rest]
    return system, [first, *rest]


def top_logprobs(provider: Provider, refused: Collection[Setting]) -> int:
    return min(provider.top_logprobs, FEW_LOGPROBS if "top_logprobs" in refused else 1000)


def parse_json(content: bytes) -> Any:
    """Parse a response's body, in a third of the time that `json` takes."""
    try:
        return from_json(content)
    except ValueError:  # `json` also takes a byte order mark, and half a character
        return json.loads(content)


def status_error(status: int, body: Any, headers: Mapping[str, str]) -> CallError:
    """The error in a response's body. The APIs put it under `error`; proxies put it anywhere."""
    error = body.get("error", body) if isinstance(body, dict) else body
    message = error.get("message", error) if isinstance(error, dict) else error
    metadata = error.get("metadata") if isinstance(error, dict) else None
    if isinstance(metadata, dict) and (raw := metadata.get("raw")):  # a router's upstream error
        with suppress(ValueError, TypeError):
            raw = json.loads(raw)
        message = f"{message}: {status_error(status, raw, {}).message}"
        error = error | {"metadata": metadata | {"raw": raw}}
    return CallError(str(message), status, error, {n.lower(): v for n, v in headers.items()})


def connection_error(error: BaseException) -> CallError:
    """A transport's error as a CallError. Where no connection was made, nothing was billed."""
    import aiohttp

    causes = [error]
    while cause := causes[-1].__cause__:
        causes.append(cause)
    unsent = aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError
    sent = not any(isinstance(cause, unsent) for cause in causes)
    return CallError(f"connection error: {str(causes[-1]) or type(causes[-1]).__name__}", sent=sent)


@contextmanager
def call_errors(sdk: ModuleType) -> Iterator[None]:
    """Turns the errors of the openai or anthropic SDK into CallErrors."""
    try:
        yield
    except sdk.APIStatusError as error:
        raise status_error(error.status_code, error.body, error.response.headers) from None
    except sdk.APIError as error:
        raise connection_error(error) from None


def makers_headers(provider: Provider) -> list[str]:
    """Headers that an SDK takes from the environment, which no other provider may be sent."""
    if provider.name == provider.api:
        return []
    lines = os.environ.get(f"{provider.api.upper()}_CUSTOM_HEADERS", "").splitlines()
    names = {line.partition(":")[0].strip() for line in lines}
    return [*names - {""}, "OpenAI-Organization", "OpenAI-Project"]


def without_key(text: str, key: str | None) -> str:
    """An error's text as one short line, without the API key that servers echo."""
    return whole_characters(" ".join((text.replace(key, "[key]") if key else text).split())[:300])


def whole_characters(text: str) -> str:
    """The text with "?" for each half of a character, which JSON can hold and no file can."""
    return text if text.isascii() else text.encode(errors="replace").decode()
