"""Google's Gemini API."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from pydantic.alias_generators import to_camel

from pancasila.backends.apis.client import (
    CallError,
    Completion,
    Json,
    Listed,
    Response,
    Setting,
    connection_error,
    conversation,
    status_error,
    top_logprobs,
)
from pancasila.backends.apis.fields import checked_logprobs, count, text_in
from pancasila.backends.apis.params import sent_params
from pancasila.models.provider import Provider
from pancasila.request import Finish, Request

_FILTERS = (
    "SAFETY",
    "PROHIBITED_CONTENT",
    "BLOCKLIST",
    "SPII",
    "RECITATION",
    "LANGUAGE",
    "MODEL_ARMOR",
    "ESCALATION",
)
_FINISHES: dict[str, Finish] = {"STOP": "stop", "MAX_TOKENS": "length", "CONTINUATION": "length"}
_FINISHES.update(dict.fromkeys(_FILTERS, "blocked"))
_ROLES = {"user": "user", "assistant": "model"}
# `params` are named as in the SDK's one config, which the API takes in two parts.
_BESIDE_THE_CONFIG = "safetySettings", "tools", "toolConfig", "labels", "serviceTier"


def body(request: Request, refused: Collection[Setting]) -> Json:
    config = {to_camel(name): param for name, param in sent_params(request, refused).items()}
    config["maxOutputTokens"] = request.max_tokens
    if request.logprobs and "logprobs" not in refused:
        config |= {
            "responseLogprobs": True,
            "logprobs": top_logprobs(request.model.provider, refused),
        }
    if request.schema and "schema" not in refused:
        config |= {"responseMimeType": "application/json", "responseJsonSchema": request.schema}
    beside = {name: config.pop(name) for name in _BESIDE_THE_CONFIG if name in config}
    system, messages = conversation(request, refused)
    if system:
        beside["systemInstruction"] = {"parts": [{"text": system}]}
    contents = [
        {"role": _ROLES[turn["role"]], "parts": [{"text": turn["content"]}]} for turn in messages
    ]
    return beside | {"contents": contents, "generationConfig": config}


def parse(response: Json) -> Completion:
    candidate = (response.get("candidates") or [{}])[0]
    block = (response.get("promptFeedback") or {}).get("blockReason")
    reason, text = (
        str(block or candidate.get("finishReason") or ""),
        text_in(candidate.get("content")),
    )
    if reason == "PUP_LIMITED_DISABLED":
        raise CallError(f"Google has limited or disabled this account ({reason})", status=200)
    if not (block or text or reason in _FINISHES):
        raise CallError(f'the server gave up, with finish reason "{reason}"')
    usage = response.get("usageMetadata")
    return Completion(
        text=text,
        finish="blocked" if block else _FINISHES.get(reason, "stop"),
        finish_reason=reason,
        served_model=response.get("modelVersion") or "",
        input_tokens=count(usage, "promptTokenCount"),
        output_tokens=count(usage, "candidatesTokenCount", "thoughtsTokenCount"),
        total_tokens=count(usage, "totalTokenCount"),
        thought=bool(count(usage, "thoughtsTokenCount")),
        logprobs=checked_logprobs(_first_logprobs(candidate)),
    )


def _first_logprobs(candidate: Json) -> Iterator[tuple[Any, Any]]:
    positions = (candidate.get("logprobsResult") or {}).get("topCandidates") or [{}]
    for top in positions[0].get("candidates") or ():
        yield top.get("token", ""), top.get("logProbability", 0.0)  # defaults are not sent


class Client:
    def __init__(self, provider: Provider, key: str) -> None:
        from google import genai

        options = genai.types.HttpOptions(
            base_url=provider.base_url,
            # Beta is where preview models are known to be served.
            api_version=provider.api_version or ("v1beta1" if provider.vertex else "v1beta"),
            retry_options=genai.types.HttpRetryOptions(attempts=1),
        )
        self.sdk = genai.Client(
            vertexai=provider.vertex,
            api_key=None if provider.project and not provider.key_env else key,
            project=provider.project,
            location=provider.location if provider.project else None,
            http_options=options,
        )

    async def send(self, model_id: str, body: Json) -> Response:
        settings = {name: part for name, part in body.items() if name != "contents"}
        with call_errors():
            response = await self.sdk.aio.models.generate_content(
                model=model_id,
                contents=body["contents"],
                config={
                    "http_options": {"extra_body": settings},
                    "should_return_http_response": True,
                    "automatic_function_calling": {"disable": True},
                },
            )
        raw = response.sdk_http_response
        assert raw is not None
        headers = {name.lower(): text for name, text in (raw.headers or {}).items()}
        return Response(json.loads(raw.body or ""), headers)

    async def list_models(self) -> list[Listed]:
        with call_errors():
            return [self._listed(model) async for model in await self.sdk.aio.models.list()]

    async def close(self) -> None:
        await self.sdk.aio.aclose()

    def _listed(self, model: Any) -> Listed:
        """Vertex AI lists no actions, so there the name alone shows a chat model."""
        name = (model.name or "").removeprefix("publishers/google/").removeprefix("models/")
        if self.sdk.vertexai:
            return Listed(name, chat=name.startswith("gemini"))
        return Listed(name, chat="generateContent" in (model.supported_actions or ()))


@contextmanager
def call_errors() -> Iterator[None]:
    import aiohttp
    import httpx2
    from google.auth import exceptions as auth
    from google.genai import errors

    try:
        yield
    except errors.APIError as error:
        headers = getattr(error.response, "headers", {})
        raise status_error(error.code, error.details, headers) from None
    except auth.TransportError as error:
        raise CallError(f"Google's sign-in could not be reached: {error}", sent=False) from None
    except auth.GoogleAuthError as error:
        raise CallError(f"no Google Cloud credentials: {error}", status=401) from None
    except (aiohttp.ClientError, httpx2.HTTPError, OSError) as error:  # these arrive unwrapped
        raise connection_error(error) from None
