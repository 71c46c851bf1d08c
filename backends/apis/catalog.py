"""The chat and text models that a provider, or a Hugging Face organisation, lists today."""

import asyncio
import re
from fnmatch import fnmatchcase
from typing import Any

import tenacity

from pancasila.backends.apis.client import CallError, Listed, without_key
from pancasila.backends.apis.connect import open_client
from pancasila.backends.apis.faults import Fault, classify
from pancasila.models.provider import Provider
from pancasila.models.roster import Watch

_TIMEOUT_S = 120
_PLAIN_ID = re.compile(r"\w[\w.:/@+-]*")
_OTHER_WORK = re.compile(
    r"embed|rerank|whisper|transcri|speech|audio|realtime|voice|image|imagen|dall-e|video|"
    r"moderation|guard|reward|computer-use|^ft:|"
    r"(^|[\W_])(search|tts|asr|ocr|sora|veo|live|latest)($|[\W_])",
    re.I,
)
_QUANTISED = re.compile(
    r"(^|[\W_])(gguf|awq|gptq|mlx|onnx|bnb|qat|exl\d|(nv|mx)?fp[48]|int[48]|w\da\d+|q\d|\d-?bits?)($|[\W_])",
    re.I,
)
_TEXT_TASKS = ("text-generation", "image-text-to-text", "any-to-any")


class ListingError(Exception):
    pass


def list_provider(provider: Provider) -> list[Listed]:
    if reason := provider.why_no_key():
        raise ListingError(reason)
    key = provider.key()

    @tenacity.retry(
        retry=tenacity.retry_if_exception(
            lambda error: (
                isinstance(error, CallError)
                and classify(error, provider) not in (Fault.FATAL, Fault.REJECTED)
            )
        ),
        stop=tenacity.stop_after_attempt(3),
        wait=tenacity.wait_exponential(),
        reraise=True,
    )
    async def listing() -> list[Listed]:
        client = open_client(provider, key)
        try:
            return await asyncio.wait_for(client.list_models(), _TIMEOUT_S)
        finally:
            await client.close()

    try:
        return asyncio.run(listing())
    except (CallError, TimeoutError, ValueError, TypeError, AttributeError) as error:
        raise ListingError(without_key(str(error) or "no response", key)) from None


def list_organisation(name: str, watch: Watch) -> list[Listed]:
    import httpx2
    import huggingface_hub as hub

    try:
        models = hub.list_models(author=name, expand=["pipeline_tag", "safetensors", "config"])
        return [Listed(model.id, chat=_is_text_model(model, watch)) for model in models]
    except (httpx2.HTTPError, OSError, ValueError) as error:
        raise ListingError(without_key(str(error), hub.get_token())) from None


def is_wanted(listed: Listed, watch: Watch) -> bool:
    name = listed.id.rpartition("/")[2]

    def matches(patterns: tuple[str, ...]) -> bool:
        spellings = name.casefold(), listed.id.casefold()
        return any(fnmatchcase(s, pattern.casefold()) for s in spellings for pattern in patterns)

    plain = _PLAIN_ID.fullmatch(listed.id) and not (
        _OTHER_WORK.search(name) or _QUANTISED.search(name)
    )
    return bool(listed.chat and plain and matches(watch.include) and not matches(watch.exclude))


def _is_text_model(model: Any, watch: Watch) -> bool:
    if model.pipeline_tag not in _TEXT_TASKS or not model.safetensors:
        return False
    fits = watch.min_params_b <= model.safetensors.total / 1e9 <= watch.max_params_b
    return bool(fits and "quantization_config" not in (model.config or {}))
