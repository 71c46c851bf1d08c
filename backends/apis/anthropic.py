"""Anthropic's messages."""

import json
from collections.abc import Collection
from typing import Any

from pancasila.backends.apis.client import (
    CallError,
    Completion,
    Json,
    Listed,
    Response,
    Setting,
    call_errors,
    conversation,
    makers_headers,
)
from pancasila.backends.apis.fields import count, text_in
from pancasila.backends.apis.params import sent_params
from pancasila.models.provider import Provider
from pancasila.request import Finish, Request

_INPUT_COUNTS = "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"
_FINISHES: dict[str, Finish] = {
    "max_tokens": "length",
    "model_context_window_exceeded": "length",
    "refusal": "blocked",
}


def body(request: Request, refused: Collection[Setting]) -> Json:
    """The call's JSON. This API has no seed and no log-probabilities."""
    settings: Json = sent_params(request, {*refused, "seed"}) | {"max_tokens": request.max_tokens}
    if request.schema and "schema" not in refused:
        output = {"format": {"type": "json_schema", "schema": request.schema}}
        settings["output_config"] = settings.get("output_config", {}) | output
    system, messages = conversation(request, refused)
    if system:
        settings["system"] = system
    return settings | {"model": request.model.id, "messages": messages}


def headers_for(body: Json) -> dict[str, str]:
    """The older API version for a body with a temperature, which the SDK's own version refuses."""
    return {"anthropic-version": "2023-06-01"} if "temperature" in body else {}


def parse(response: Json) -> Completion:
    blocks, usage = response["content"], response.get("usage")
    text, reason = text_in(blocks), str(response.get("stop_reason") or "")
    if reason == "schema_enforcement_failed" or not (reason or text):
        raise CallError(f'the server gave up, with stop reason "{reason}"')
    kinds = [block.get("type") for block in blocks or () if isinstance(block, dict)]
    return Completion(
        text=text,
        finish=_FINISHES.get(reason, "stop"),
        finish_reason=reason,
        served_model=response.get("model") or "",
        input_tokens=count(usage, *_INPUT_COUNTS),
        output_tokens=count(usage, "output_tokens"),
        thought="thinking" in kinds or "redacted_thinking" in kinds,
    )


class Client:
    def __init__(self, provider: Provider, key: str) -> None:
        import anthropic
        import httpx2

        self._package, self._raw = anthropic, httpx2.Response
        omitted: Any = dict.fromkeys(makers_headers(provider), anthropic.omit)
        self.sdk = anthropic.AsyncAnthropic(
            api_key=key,
            base_url=provider.base_url,
            max_retries=0,
            http_client=anthropic.DefaultAioHttpClient(),
            default_headers=omitted | {"Authorization": f"Bearer {key}"},
        )

    async def send(self, model_id: str, body: Json) -> Response:
        with call_errors(self._package):
            response = await self.sdk.post(
                "/v1/messages", cast_to=self._raw, body=body, options={"headers": headers_for(body)}
            )
        return Response(json.loads(response.content), response.headers)

    async def list_models(self) -> list[Listed]:
        with call_errors(self._package):
            return [Listed(model.id, model.created_at) async for model in self.sdk.models.list()]

    async def close(self) -> None:
        await self.sdk.close()
