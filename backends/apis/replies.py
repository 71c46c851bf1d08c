"""A completion as the Reply that is stored, from a live call or from a batch."""

import json
from collections.abc import Collection
from functools import lru_cache, partial

from pydantic_core import to_json

from pancasila.backends.apis.client import (
    FEW_LOGPROBS,
    CallError,
    Completion,
    Json,
    Setting,
    api_of,
    whole_characters,
    without_key,
)
from pancasila.backends.apis.faults import Fault, classify
from pancasila.backends.apis.params import departures_in
from pancasila.backends.apis.quotes import without_quotes
from pancasila.models.model import canonical_json
from pancasila.request import SERVER_CHOSE_DECODING, Finish, Reply, Request

_DEPARTURES: dict[Setting, str] = {
    "cap_field": "token cap sent under its other name",
    "temperature": "temperature refused",
    "top_logprobs": f"only {FEW_LOGPROBS} log-probabilities",
    "logprobs": "log-probabilities refused",
    "schema": "JSON schema refused",
    "seed": "seed refused",
    "system": "system turn sent as part of the first user turn",
    "thinking": "thinking switch refused",
    "decoding": SERVER_CHOSE_DECODING,
}
_ANSWERS: dict[Fault, Finish] = {Fault.BLOCKED: "blocked", Fault.CAP_TOO_SMALL: "length"}
_SHORTEST_SECRET = 6  # a shorter key is a placeholder, which an answer may hold by chance
_NOT_SETTINGS = "model", "messages", "contents", "system", "systemInstruction"


def make_reply(
    request: Request,
    completion: Completion,
    body: Json,
    refused: Collection[Setting],
    key: str | None,
) -> Reply:
    """The reply to store, with its departures from the protocol and without the API key."""

    def storable(text: str) -> str:
        if key and len(key) >= _SHORTEST_SECRET:
            text = text.replace(key, "[key]")
        return whole_characters(text)

    input_tokens, output_tokens = _billed_tokens(request, completion)
    departures = _departures_by_refusal(request, body, refused) if refused else []
    if request.model.temperature == "default" and request.temperature is not None:
        departures.append("temperature not sent: the model's is fixed")
    if request.logprobs and completion.logprobs is None:
        departures.append("log-probabilities unreadable")
    if completion.thought:
        departures.append("thought before answering")
    if ((output_tokens if input_tokens else completion.output_tokens) or 0) > request.max_tokens:
        departures.append("token cap not enforced")
    return Reply(
        key=request.key,
        text=storable(completion.text),
        finish=completion.finish,
        finish_reason=storable(completion.finish_reason),
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        served_model=storable(str(completion.served_model)),
        sent=_canonical(to_json({n: part for n, part in body.items() if n not in _NOT_SETTINGS})),
        departures=(*request.departures, *departures_in(request.model), *departures),
        logprobs=tuple((storable(token), p) for token, p in completion.logprobs or ()),
    )


def reply_in_error(
    request: Request, error: CallError, body: Json, refused: Collection[Setting], key: str | None
) -> Reply | None:
    """The reply that an error amounts to: a filter's block, or a cap used up by thinking."""
    error = without_quotes(error, request)
    if finish := _ANSWERS.get(classify(error, request.model.provider)):
        completion = Completion("", finish, without_key(str(error), key))
        return make_reply(request, completion, body, refused, key)
    return None


def refused_in(reply: Reply) -> frozenset[Setting]:
    """What the model had refused when it gave this reply."""
    return frozenset(s for s, words in _DEPARTURES.items() if words in reply.departures)


def _departures_by_refusal(request: Request, body: Json, refused: Collection[Setting]) -> list[str]:
    """A departure for each refused setting that this request would otherwise have been sent."""
    body_without = partial(api_of(request.model.provider).body, request)
    return [
        words
        for setting, words in _DEPARTURES.items()
        if setting in refused and body_without({*refused} - {setting}) != body
    ]


@lru_cache(maxsize=256)
def _canonical(settings: bytes) -> str:
    """The settings as canonical JSON, which is slow to write and the same for most calls."""
    return canonical_json(json.loads(settings))


def _billed_tokens(request: Request, completion: Completion) -> tuple[int | None, int | None]:
    """The input and output tokens, each None where its count cannot be true.

    Some servers count thinking only in the total.
    """
    given = completion.input_tokens
    output = max(
        completion.output_tokens,
        completion.total_tokens - (given or request.estimated_input_tokens),
    )
    said_nothing = given and not (completion.text or completion.finish == "length")
    return given or None, output if output or said_nothing else None
