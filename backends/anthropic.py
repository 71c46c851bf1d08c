"""Anthropic's messages."""

import json
from collections.abc import Collection
from typing import Any

import anthropic
import httpx2

from pancasila.backends.client import (
    Completion,
    Listed,
    Setting,
    call_errors,
    makers_headers,
    model_params,
)
from pancasila.provider import Provider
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
        omitted: Any = dict.fromkeys(makers_headers(provider), anthropic.omit)
        self._sdk = anthropic.AsyncAnthropic(
            api_key=key,
            base_url=provider.base_url,
            max_retries=0,
            http_client=anthropic.DefaultAioHttpClient(),
            default_headers=omitted | {"Authorization": f"Bearer {key}"},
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
        with call_errors(anthropic):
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
        with call_errors(anthropic):
            return [Listed(model.id, model.created_at) async for model in self._sdk.models.list()]

    async def close(self) -> None:
        await self._sdk.close()
