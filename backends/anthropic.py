"""Anthropic's messages."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import anthropic
import httpx2

from pancasila.backends.client import (
    CallError,
    Completion,
    Listed,
    Setting,
    model_params,
    status_error,
)
from pancasila.model import Provider
from pancasila.request import Finish, Request

# The API version that the SDK sends by default refuses any temperature.
_VERSION_WITH_TEMPERATURE = {"anthropic-version": "2023-06-01"}
_FINISHES: dict[str, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "blocked",
}


class Client:
    def __init__(self, provider: Provider, key: str) -> None:
        self._sdk = anthropic.AsyncAnthropic(
            api_key=key,
            base_url=provider.base_url,
            max_retries=0,
            http_client=anthropic.DefaultAioHttpClient(),
        )

    def settings(self, request: Request, refused: Collection[Setting]) -> dict[str, Any]:
        settings = model_params(request, refused)
        settings["max_tokens"] = request.max_tokens
        if request.schema and "schema" not in refused:
            output = {"format": {"type": "json_schema", "schema": request.schema}}
            settings["output_config"] = settings.get("output_config", {}) | output
        return settings

    async def complete(self, request: Request, settings: dict[str, Any]) -> Completion:
        messages = [{"role": "user", "content": request.prompt}]
        with _call_errors():
            response = await self._sdk.post(
                "/v1/messages",
                cast_to=httpx2.Response,
                body={"model": request.model.id, "messages": messages, **settings},
                options={"headers": _VERSION_WITH_TEMPERATURE if "temperature" in settings else {}},
            )
        body = json.loads(response.content)
        blocks, usage = body["content"], body.get("usage") or {}
        return Completion(
            text="".join(block["text"] for block in blocks if block["type"] == "text"),
            finish=_FINISHES.get(body["stop_reason"], "stop"),
            finish_reason=body["stop_reason"],
            served_model=body.get("model") or "",
            input_tokens=usage.get("input_tokens"),
            output_tokens=usage.get("output_tokens"),
            thought=any("thinking" in block["type"] for block in blocks),
        )

    async def list_models(self) -> list[Listed]:
        with _call_errors():
            return [Listed(model.id, model.created_at) async for model in self._sdk.models.list()]

    async def close(self) -> None:
        await self._sdk.close()


@contextmanager
def _call_errors() -> Iterator[None]:
    try:
        yield
    except anthropic.APIStatusError as error:
        raise status_error(error.status_code, error.body, error.response.headers) from None
    except anthropic.APIError as error:
        raise CallError(f"{error} {error.__cause__ or ''}") from None
