"""OpenAI's chat completions, and every server that speaks them."""

import json
from collections.abc import Collection
from datetime import UTC, datetime
from typing import Any

import httpx2
import openai

from pancasila.backends.client import (
    CallError,
    Completion,
    Listed,
    Setting,
    call_errors,
    makers_headers,
    model_params,
)
from pancasila.provider import Provider
from pancasila.request import Finish, Request

_FINISHES: dict[str, Finish] = {
    "length": "length",
    "content_filter": "blocked",
    "sensitive": "blocked",
}
_SERVER_FAILED = {"insufficient_system_resource", "aborted", "abort", "network_error", "error"}
# They only describe this machine, and handling them is a tenth of the work of a call.
_PLATFORM_HEADERS = [
    f"X-Stainless-{name}"
    for name in ("Lang", "Package-Version", "OS", "Arch", "Runtime", "Runtime-Version", "Async")
]
_OTHER_CAP_FIELD = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}


class Client:
    def __init__(self, provider: Provider, key: str) -> None:
        self._provider = provider
        # Whole, or the SDK would join and parse it twice for each call.
        self._url = f"{str(provider.base_url).rstrip('/')}/chat/completions"
        omitted: Any = dict.fromkeys(_PLATFORM_HEADERS + makers_headers(provider), openai.omit)
        self._sdk = openai.AsyncOpenAI(
            api_key=key,
            base_url=provider.base_url,
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=10),  # the backend times the whole call
            http_client=openai.DefaultAioHttpClient(),
            default_headers=omitted | {"Authorization": f"Bearer {key}"},
        )

    def settings(self, request: Request, refused: Collection[Setting]) -> dict[str, Any]:
        provider, settings = self._provider, model_params(request, refused)
        cap_field = provider.cap_field
        settings[_OTHER_CAP_FIELD[cap_field] if "cap_field" in refused else cap_field] = (
            request.max_tokens
        )
        if request.logprobs and "logprobs" not in refused:
            settings |= {"logprobs": True, "top_logprobs": provider.top_logprobs}
        if request.schema and "schema" not in refused:
            if provider.json_mode == "schema":
                schema = {"name": "reply", "schema": request.schema, "strict": True}
                settings["response_format"] = {"type": "json_schema", "json_schema": schema}
            elif provider.json_mode == "object":
                settings["response_format"] = {"type": "json_object"}
        return settings

    async def complete(self, request: Request, settings: dict[str, Any]) -> Completion:
        messages = [{"role": "user", "content": request.prompt}]
        with call_errors(openai):
            # `create` would spend longer building typed objects than on the call itself.
            response = await self._sdk.post(
                self._url,
                cast_to=httpx2.Response,
                body={"model": request.model.id, "messages": messages, **settings},
                options={"security": {"bearer_auth": True}},
            )
        return _completion(json.loads(response.content))

    async def list_models(self) -> list[Listed]:
        with call_errors(openai):
            return [
                Listed(
                    model.id, datetime.fromtimestamp(model.created, UTC) if model.created else None
                )
                async for model in self._sdk.models.list()
            ]

    async def close(self) -> None:
        await self._sdk.close()


def _completion(body: dict[str, Any]) -> Completion:
    choice = body["choices"][0]
    message, reason = choice["message"], choice.get("finish_reason") or ""
    if reason in _SERVER_FAILED or not (reason or message.get("content") or message.get("refusal")):
        raise CallError(f'the server gave up, with finish reason "{reason}"')
    text = message.get("content") or message.get("refusal") or ""
    if isinstance(text, list):  # some compatible servers send parts
        text = "".join(part.get("text", "") for part in text)
    usage = body.get("usage") or {}
    thinking_tokens = (usage.get("completion_tokens_details") or {}).get("reasoning_tokens")
    positions = (choice.get("logprobs") or {}).get("content") or [{}]
    return Completion(
        text=text,
        finish="blocked" if message.get("refusal") else _FINISHES.get(reason, "stop"),
        finish_reason=reason,
        served_model=body.get("model") or "",
        input_tokens=usage.get("prompt_tokens"),
        output_tokens=usage.get("completion_tokens"),
        thought=bool(
            thinking_tokens or message.get("reasoning_content") or message.get("reasoning")
        ),
        logprobs=tuple(
            (top["token"], top["logprob"])
            for top in positions[0].get("top_logprobs") or ()
            if top["logprob"] is not None
        ),
    )
