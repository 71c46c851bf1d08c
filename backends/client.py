"""What an API's file supplies: a class named `Client` that makes one call."""

import os
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from importlib import import_module
from types import ModuleType
from typing import Any, Literal, Protocol

import aiohttp
import pydantic

from pancasila.provider import Provider
from pancasila.request import Finish, Request

Setting = Literal["cap_field", "temperature", "logprobs", "schema", "thinking"]
"""What a request can do without, when a model refuses it."""


@pydantic.dataclasses.dataclass(slots=True)
class Completion:
    """Checked as it is made, so that a malformed response never reaches the store."""

    text: str
    finish: Finish
    finish_reason: str
    served_model: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    thought: bool = False
    logprobs: tuple[tuple[str, float], ...] = ()


@dataclass(frozen=True)
class Listed:
    id: str
    created: datetime | None = None
    chat: bool = True


@dataclass
class CallError(Exception):
    """A call that brought no completion. With no status, no usable response came."""

    message: str
    status: int | None = None
    body: object = None
    headers: dict[str, str] = field(default_factory=dict)
    sent: bool = True

    def __str__(self) -> str:
        return f"HTTP {self.status}: {self.message}" if self.status else self.message


class Client(Protocol):
    def settings(self, request: Request, refused: Collection[Setting]) -> dict[str, Any]:
        """All that is sent beside the model's id and the prompt."""
        ...

    async def complete(self, request: Request, settings: dict[str, Any]) -> Completion:
        """One attempt, with the SDK's own retries off. Raises CallError."""
        ...

    async def list_models(self) -> list[Listed]: ...

    async def close(self) -> None: ...


def open_client(provider: Provider, key: str | None) -> Client:
    # Given no key, an SDK would send the one in its maker's variable to this other provider.
    module = import_module(f"pancasila.backends.{provider.api}")
    client: Client = module.Client(provider, key or "none")
    return client


def model_params(request: Request, refused: Collection[Setting]) -> dict[str, Any]:
    """The temperature and the roster's `params`, less what this model has refused."""
    model = request.model
    params = model.all_params
    if "thinking" in refused:
        params = {n: p for n, p in params.items() if "think" not in n and "reasoning" not in n}
    if model.temperature != "default" and "temperature" not in refused:
        params["temperature"] = model.temperature
    return params


def status_error(status: int, body: Any, headers: Any) -> CallError:
    """All three APIs put their message at `error.message`; proxies put it anywhere."""
    error = body.get("error", body) if isinstance(body, dict) else body
    message = error.get("message", error) if isinstance(error, dict) else error
    return CallError(str(message), status, error, {n.lower(): v for n, v in headers.items()})


def connection_error(error: BaseException) -> CallError:
    """With no connection made, nothing can have been billed. The SDKs wrap aiohttp's error."""
    causes = [error]
    while cause := causes[-1].__cause__:
        causes.append(cause)
    unsent = aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError
    sent = not any(isinstance(cause, unsent) for cause in causes)
    return CallError(f"connection error: {str(causes[-1]) or type(causes[-1]).__name__}", sent=sent)


@contextmanager
def call_errors(sdk: ModuleType) -> Iterator[None]:
    """For openai and anthropic, whose errors have one shape."""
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
    """Servers echo a bad key in their error messages."""
    return " ".join((text.replace(key, "[key]") if key else text).split())[:300]
