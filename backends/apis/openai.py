"""OpenAI's chat completions, and every server that speaks them."""

import re
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from typing import Any
from urllib.parse import quote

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
    parse_json,
    status_error,
    top_logprobs,
)
from pancasila.backends.apis.fields import checked_logprobs, count, text_in
from pancasila.backends.apis.params import sent_params
from pancasila.models.provider import Provider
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
# `vllm serve` takes each of these from the checkpoint's generation config, unless it is sent.
_PLAIN_DECODING = {
    "repetition_penalty": 1.0,
    "presence_penalty": 0.0,
    "frequency_penalty": 0.0,
    "top_k": -1,
    "top_p": 1.0,
    "min_p": 0.0,
}
_OTHER_CAP_FIELD = {"max_tokens": "max_completion_tokens", "max_completion_tokens": "max_tokens"}


def body(request: Request, refused: Collection[Setting]) -> Json:
    """The JSON to send for a request, without the settings that the model has refused."""
    provider, settings = request.model.provider, sent_params(request, refused)
    cap = _OTHER_CAP_FIELD[provider.cap_field] if "cap_field" in refused else provider.cap_field
    settings[cap] = request.max_tokens
    if provider.is_own_server and "decoding" not in refused:
        settings = _PLAIN_DECODING | settings
    if request.logprobs and "logprobs" not in refused:
        settings |= {"logprobs": True, "top_logprobs": top_logprobs(provider, refused)}
    if request.schema and "schema" not in refused:
        if provider.json_mode == "schema":
            schema = {"name": "reply", "schema": request.schema, "strict": True}
            settings["response_format"] = {"type": "json_schema", "json_schema": schema}
        elif provider.json_mode == "object":
            settings["response_format"] = {"type": "json_object"}
    system, messages = conversation(request, refused)
    if system:
        messages.insert(0, {"role": "system", "content": system})
    return settings | {"model": request.model.id, "messages": messages}


def parse(response: Json) -> Completion:
    """Read a 200 response. Raises CallError if it holds an error in place of a reply."""
    choice = (response.get("choices") or [{}])[0]
    if error := response.get("error") or choice.get("error"):
        # A router has sent its 200 before the model fails. Only a 4xx is surely not billed.
        code = count(error, "code")
        raise status_error(code if 400 <= code < 500 else 200, error, {})
    message, reason = choice["message"], str(choice.get("finish_reason") or "")
    if reason in _SERVER_FAILED or not (reason or message.get("content") or message.get("refusal")):
        raise CallError(f'the server gave up, with finish reason "{reason}"')
    usage = response.get("usage")
    details = isinstance(usage, dict) and usage.get("completion_tokens_details")
    output, thinking = count(usage, "completion_tokens"), count(details, "reasoning_tokens")
    return Completion(
        text=text_in(message.get("content") or message.get("refusal") or ""),
        finish="blocked" if message.get("refusal") else _FINISHES.get(reason, "stop"),
        finish_reason=reason,
        served_model=response.get("model") or "",
        input_tokens=count(usage, "prompt_tokens"),
        output_tokens=output + thinking if thinking > output else output,
        total_tokens=count(usage, "total_tokens"),
        thought=bool(thinking or message.get("reasoning_content") or message.get("reasoning")),
        logprobs=checked_logprobs(_first_logprobs(choice)),
    )


def _first_logprobs(choice: Json) -> Iterator[tuple[Any, Any]]:
    positions = (choice.get("logprobs") or {}).get("content") or [{}]
    for top in positions[0].get("top_logprobs") or ():
        yield top["token"], top["logprob"]


def completions_url(provider: Provider, model_id: str) -> str:
    """The whole address of a call. Given a path, the SDK would join and parse it each time."""
    url = str(provider.base_url).rstrip("/")
    if provider.api_version and not re.search(r"/(deployments/[^/]+|v1|models)$", url):
        url = f"{url.removesuffix('/openai')}/openai/deployments/{quote(model_id, safe='')}"
    return f"{url}/chat/completions"


def key_headers(provider: Provider, key: str) -> dict[str, str]:
    azure = {"api-key": key} if provider.api_version else {}
    return {"Authorization": f"Bearer {key}", **azure}


class Client:
    def __init__(self, provider: Provider, key: str) -> None:
        import httpx2
        import openai

        self._package, self._raw = openai, httpx2.Response
        self._provider = provider
        omitted: Any = dict.fromkeys(_PLATFORM_HEADERS + makers_headers(provider), openai.omit)
        self.sdk = openai.AsyncOpenAI(
            api_key=key,
            base_url=provider.base_url,
            max_retries=0,
            timeout=httpx2.Timeout(None, connect=10),  # the backend times the whole call
            http_client=openai.DefaultAioHttpClient(),
            default_headers=omitted | key_headers(provider, key),
            default_query={"api-version": provider.api_version} if provider.api_version else None,
        )

    async def send(self, model_id: str, body: Json) -> Response:
        with call_errors(self._package):
            # `create` would spend longer building typed objects than on the call itself.
            response = await self.sdk.post(
                completions_url(self._provider, model_id),
                cast_to=self._raw,
                body=body,
                options={"security": {"bearer_auth": True}},
            )
        return Response(parse_json(response.content), response.headers)

    async def list_models(self) -> list[Listed]:
        with call_errors(self._package):
            return [
                Listed(
                    model.id, datetime.fromtimestamp(model.created, UTC) if model.created else None
                )
                async for model in self.sdk.models.list()
            ]

    async def close(self) -> None:
        await self.sdk.close()
