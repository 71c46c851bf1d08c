"""Google's Gemini API."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

import aiohttp
import httpx2
from google import genai
from google.genai import errors, types

from pancasila.backends.client import (
    CallError,
    Completion,
    Listed,
    Setting,
    connection_error,
    model_params,
    status_error,
)
from pancasila.provider import Provider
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


class Client:
    def __init__(self, provider: Provider, key: str) -> None:
        self._provider = provider
        options = types.HttpOptions(
            base_url=provider.base_url,
            api_version="v1beta",  # where preview models are known to be served
            retry_options=types.HttpRetryOptions(attempts=1),
        )
        self._sdk = genai.Client(vertexai=False, api_key=key, http_options=options)

    def settings(self, request: Request, refused: Collection[Setting]) -> dict[str, Any]:
        settings = model_params(request, refused) | {"max_output_tokens": request.max_tokens}
        if request.logprobs and "logprobs" not in refused:
            settings |= {"response_logprobs": True, "logprobs": self._provider.top_logprobs}
        if request.schema and "schema" not in refused:
            settings |= {
                "response_mime_type": "application/json",
                "response_json_schema": request.schema,
            }
        return settings

    async def complete(self, request: Request, settings: dict[str, Any]) -> Completion:
        no_tools = types.AutomaticFunctionCallingConfig(disable=True)
        try:
            config = types.GenerateContentConfig(automatic_function_calling=no_tools, **settings)
        except ValueError as error:
            raise CallError(f"the SDK refuses this model's params: {error}", status=400) from None
        with _call_errors():
            response = await self._sdk.aio.models.generate_content(
                model=request.model.id, contents=request.prompt, config=config
            )
        return _completion(response)

    async def list_models(self) -> list[Listed]:
        with _call_errors():
            return [
                Listed(
                    (model.name or "").removeprefix("models/"),
                    chat="generateContent" in (model.supported_actions or ()),
                )
                async for model in await self._sdk.aio.models.list()
            ]

    async def close(self) -> None:
        await self._sdk.aio.aclose()


def _completion(response: types.GenerateContentResponse) -> Completion:
    candidate = (response.candidates or [types.Candidate()])[0]
    block = response.prompt_feedback and response.prompt_feedback.block_reason
    ending = block or candidate.finish_reason
    reason = str(ending.value) if ending else ""
    parts = (candidate.content and candidate.content.parts) or []
    if not (block or parts or reason in _FINISHES):
        raise CallError(f'the server gave up, with finish reason "{reason}"')
    positions = (candidate.logprobs_result and candidate.logprobs_result.top_candidates) or []
    tops = (positions[0].candidates or []) if positions else []
    usage = response.usage_metadata or types.GenerateContentResponseUsageMetadata()
    output_tokens = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
    return Completion(
        text="".join(part.text or "" for part in parts if not part.thought),
        finish="blocked" if block else _FINISHES.get(reason, "stop"),
        finish_reason=reason,
        served_model=response.model_version or "",
        input_tokens=usage.prompt_token_count,
        output_tokens=output_tokens if response.usage_metadata else None,
        thought=bool(usage.thoughts_token_count),
        logprobs=tuple((top.token or "", top.log_probability or 0.0) for top in tops),
    )


@contextmanager
def _call_errors() -> Iterator[None]:
    try:
        yield
    except errors.APIError as error:
        raise status_error(
            error.code, error.details, getattr(error.response, "headers", {})
        ) from None
    except (aiohttp.ClientError, httpx2.HTTPError, OSError) as error:  # these arrive unwrapped
        raise connection_error(error) from None
