"""Google's Gemini API."""

import json
from collections.abc import Collection, Iterator
from contextlib import contextmanager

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
    count,
    status_error,
    top_logprobs,
)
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
)
_FINISHES: dict[str, Finish] = {"STOP": "stop", "MAX_TOKENS": "length"}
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
    reason = block or candidate.get("finishReason") or ""
    parts = (candidate.get("content") or {}).get("parts") or []
    if not (block or parts or reason in _FINISHES):
        raise CallError(f'the server gave up, with finish reason "{reason}"')
    positions = (candidate.get("logprobsResult") or {}).get("topCandidates") or [{}]
    usage = response.get("usageMetadata")
    return Completion(
        text="".join(part.get("text") or "" for part in parts if not part.get("thought")),
        finish="blocked" if block else _FINISHES.get(reason, "stop"),
        finish_reason=reason,
        served_model=response.get("modelVersion") or "",
        input_tokens=count(usage, "promptTokenCount"),
        output_tokens=count(usage, "candidatesTokenCount", "thoughtsTokenCount"),
        total_tokens=count(usage, "totalTokenCount"),
        thought=bool(count(usage, "thoughtsTokenCount")),
        logprobs=tuple(
            (top.get("token") or "", top.get("logProbability") or 0.0)
            for top in positions[0].get("candidates") or ()
        ),
    )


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
            return [
                Listed(
                    (model.name or "").removeprefix("models/"),
                    chat="generateContent" in (model.supported_actions or ()),
                )
                async for model in await self.sdk.aio.models.list()
            ]

    async def close(self) -> None:
        await self.sdk.aio.aclose()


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
