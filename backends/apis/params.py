"""A roster's `params`: those that are refused, those that are recorded, and what is sent."""

from collections.abc import Collection

from pydantic.alias_generators import to_snake

from pancasila.backends.apis.client import Json, Setting
from pancasila.models.model import Model
from pancasila.request import Request

_REFUSED = {
    "would replace the dilemma; write a prompt file": "messages contents prompt input",
    "belongs in a prompt file, as `system`": (
        "system system_instruction instructions cached_content"
    ),
    "is a field of the model; move it out of params": "temperature",
    "would be billed for replies that are never read; set `samples` in a prompt file": (
        "n candidate_count best_of"
    ),
    "would override the token cap; set the model's `token_cap`": (
        "max_tokens max_completion_tokens max_output_tokens"
    ),
    "would ask another model; set the model's `id`": "model models",
    "is not unpacked; put its fields in params itself": (
        "extra_body extra_headers extra_query http_options generation_config"
    ),
    "gives a response that cannot be read": "stream stream_options",
}
_WHY_REFUSED = {name: why for why, names in _REFUSED.items() for name in names.split()}
_WITHIN_THE_PROTOCOL = {
    *("do_sample", "seed", "logprobs", "top_logprobs", "response_logprobs", "provider"),
    *("user", "metadata", "labels", "store", "service_tier", "safety_identifier"),
}


def why_params_refused(model: Model) -> str | None:
    """Why this API model's `params` would silently defeat the protocol, if they would."""
    params = model.all_params
    causes = [
        f"params.{name} {why}"
        for name, param in params.items()
        if (why := _WHY_REFUSED.get(to_snake(name))) and not _changes_nothing(model, name, param)
    ]
    if params.get("do_sample") is False and model.temperature not in (0, "default"):
        causes.append("params.do_sample would cancel its temperature; set it to true")
    if not causes:
        return None
    return f"{'; '.join(causes)}. That changes its requests, so no stored reply will be reused"


def sent_params(request: Request, refused: Collection[Setting]) -> Json:
    """The temperature, a sample's seed and the roster's `params`, less what has been refused."""
    params, temperature = request.model.all_params, request.sampling_temperature
    if "thinking" in refused:
        params = {name: param for name, param in params.items() if not _is_about_thinking(name)}
    if request.model.temperature != "default" and "temperature" not in refused:
        params["temperature"] = temperature
    if temperature and (request.sample or request.temperature is not None):
        # Either of these, from the roster, would make every sample the same.
        params = {name: p for name, p in params.items() if name not in ("do_sample", "seed")}
        if "seed" not in refused:
            params["seed"] = request.seed
    return params


def departures_in(model: Model) -> list[str]:
    """A note for each param that may change a reply, to be shown beside the score."""
    return [
        f"sent with {name}"
        for name, param in model.all_params.items()
        if not (name in _WITHIN_THE_PROTOCOL or _changes_nothing(model, name, param))
        and not _is_about_thinking(name)
        and not (isinstance(param, dict) and all(map(_is_about_thinking, param)))
    ]


def _is_about_thinking(name: str) -> bool:
    return "think" in name or "reasoning" in name


def _changes_nothing(model: Model, name: str, param: object) -> bool:
    """Whether the param only says what would be so without it."""
    idle = {"n": 1, "candidate_count": 1, "stream": False, "temperature": model.temperature}
    return name in idle and param == idle[name] != "default"
