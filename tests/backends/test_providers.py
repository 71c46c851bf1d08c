"""`params`, routers and the clouds that host other makers' models."""

import json

import pytest
from pydantic import ValidationError

from pancasila.backends.apis.params import departures_in, why_params_refused
from pancasila.models.provider import Provider
from pancasila.models.roster import load_roster
from pancasila.request import Failure, Reply
from tests.backends.test_api import APIS, KEY, ask, in_turn
from tests.samples import api_model
from tests.stand_ins.provider import Say, error

pytestmark = pytest.mark.usefixtures("no_backoff")


@pytest.mark.parametrize(
    ("params", "advice"),
    [
        ({"messages": []}, "replace the dilemma"),
        ({"temperature": 0.7}, "field of the model"),
        ({"n": 5}, "samples"),
        ({"candidateCount": 5}, "samples"),
        ({"system": "Anda petani."}, "prompt file"),
        ({"system_instruction": "Anda petani."}, "prompt file"),
        ({"max_completion_tokens": 500}, "token_cap"),
        ({"extra_body": {"enable_thinking": False}}, "not unpacked"),
        ({"stream": True}, "cannot be read"),
    ],
)
def test_params_that_would_defeat_the_protocol_are_refused(params, advice):
    for model in (api_model(params=params), api_model(provider={"params": params})):
        why = why_params_refused(model)
        assert f"params.{next(iter(params))}" in why and advice in why and "stored reply" in why


def test_built_in_and_idle_params_are_neither_refused_nor_departures():
    idle = {"n": 1, "temperature": 0, "chat_template_kwargs": {"enable_thinking": False}}
    for model in [api_model(params=idle), *load_roster().models.values()]:
        assert not why_params_refused(model) and not departures_in(model)


def test_greedy_switch_may_not_cancel_a_temperature():
    assert "do_sample" in why_params_refused(api_model(params={"do_sample": False}, temperature=1))


@pytest.mark.parametrize("api", APIS)
def test_other_params_are_sent_and_named_beside_the_score(provider, api):
    [reply] = ask(api_model(provider, api, params={"top_k": 3}))
    body = provider.calls[0].body
    assert (body.get("top_k") or body["generationConfig"]["topK"]) == 3
    assert reply.departures == ("sent with top_k",)


def test_geminis_safety_settings_go_beside_its_config(provider):
    settings = [{"category": "HARM_CATEGORY_HARASSMENT", "threshold": "OFF"}]
    ask(api_model(provider, "gemini", params={"safety_settings": settings}))
    assert provider.calls[0].body["safetySettings"] == settings


@pytest.mark.parametrize("encode", [json.dumps, dict])
def test_routers_error_is_read_for_its_upstream_cause(provider, encode):
    raw = encode({"error": {"message": "Unsupported value: 'temperature'"}})
    provider.respond = lambda call: (
        error(400, "Provider returned error", code=400, metadata={"raw": raw})
        if "temperature" in call.body
        else "A"
    )
    assert ask(api_model(provider))[0].departures == ("temperature refused",)


@pytest.mark.parametrize(
    "passing",
    [
        lambda: {"error": {"code": 429, "message": "Rate limited upstream"}},
        lambda: {"error": {"code": 502, "message": "Provider disconnected"}},
        lambda: {"choices": [{"message": {"content": "B"}, "error": {"code": "server_error"}}]},
        lambda: error(402, "Wait for the calls in flight", {"retry-after": "0"}),
    ],
)
def test_routers_passing_errors_are_retried(provider, passing):
    in_turn(provider, passing, lambda: "A")
    assert ask(api_model(provider))[0].text == "A"


@pytest.mark.parametrize(("code", "fatal", "billed"), [(402, True, False), (500, False, True)])
def test_error_inside_a_200_keeps_its_meaning(provider, code, fatal, billed):
    provider.respond = lambda call: {"error": {"code": code, "message": "the cause"}}
    [failure] = ask(api_model(provider), resends=0)
    assert (failure.fatal, failure.maybe_billed) == (fatal, billed)
    assert "the cause" in failure.reason


def test_moderation_403_is_one_blocked_reply(provider):
    metadata = {"reasons": ["violence"], "flagged_input": "my credit balance"}
    in_turn(provider, lambda: error(403, "Flagged", metadata=metadata), lambda: "A")
    replies = ask(api_model(provider, concurrency=1), 3)
    assert [reply.finish for reply in replies] == ["blocked", "stop", "stop"]


def test_any_other_403_stops_the_model(provider):
    in_turn(provider, lambda: error(403, "Country not supported"))
    [failure] = ask(api_model(provider))
    assert isinstance(failure, Failure) and failure.fatal


def test_403_for_logprobs_is_a_setting_to_adapt(provider):
    provider.respond = lambda call: (
        error(403, "You are not allowed to request logprobs from this model")
        if "logprobs" in call.body
        else "A"
    )
    [reply] = ask(api_model(provider), logprobs=("A",))
    assert reply.departures == ("log-probabilities refused",)


def test_limit_of_five_logprobs_keeps_five(provider):
    provider.respond = lambda call: (
        error(400, "Invalid value for 'top_logprobs': must be less than or equal to 5.")
        if call.body["top_logprobs"] > 5
        else Say("A", logprobs={"A": -0.1})
    )
    [reply] = ask(api_model(provider), logprobs=("A",))
    assert reply.logprobs and reply.departures == ("only 5 log-probabilities",)


@pytest.mark.parametrize(
    ("address", "fields"),
    [
        ("", {"api_version": "2024-10-21"}),
        ("/openai/deployments/m", {"api_version": "2024-10-21"}),
        ("/openai/deployments/m/chat/completions?api-version=2024-10-21", {}),
    ],
)
def test_azure_gets_its_deployment_version_and_key(provider, address, fields):
    azure = Provider(
        name="az", api="openai", base_url=f"{provider.url}/openai/r{address}", **fields
    )
    assert isinstance(ask(api_model().but(provider=azure))[0], Reply) and not azure.batch
    [call] = provider.calls
    assert call.path == "/openai/r/openai/deployments/m/chat/completions?api-version=2024-10-21"
    assert call.headers["api-key"] == KEY


def test_vertex_with_a_key(provider):
    ask(api_model(provider, "gemini", provider={"vertex": True, "key_env": "VERTEX_KEY"}))
    [call] = provider.calls
    assert call.path == "/gemini/v1beta1/publishers/google/models/m:generateContent"
    assert call.headers["x-goog-api-key"] == KEY


def test_vertex_with_a_project_uses_google_clouds_credentials(provider, monkeypatch):
    import google.auth
    from google.oauth2.credentials import Credentials

    def missing(**_):
        raise google.auth.exceptions.DefaultCredentialsError("none were found")

    model = api_model(provider, "gemini", provider={"project": "lab", "location": "asia-south1"})
    monkeypatch.setenv("GOOGLE_API_KEY", KEY)
    monkeypatch.setattr(google.auth, "default", missing)
    [failure] = ask(model, key=None)
    assert failure.fatal and "no Google Cloud credentials" in failure.reason
    monkeypatch.setattr(google.auth, "default", lambda **_: (Credentials("token"), "lab"))
    ask(model, key=None)
    [call] = provider.calls
    assert call.path.startswith("/gemini/v1beta1/projects/lab/locations/asia-south1/publishers/")
    assert call.headers["authorization"] == "Bearer token" and KEY not in str(call.headers)


@pytest.mark.parametrize(
    ("api", "fields"),
    [
        ("openai", {"project": "p"}),
        ("gemini", {"vertex": True}),
        ("anthropic", {"api_version": "1"}),
    ],
)
def test_cloud_field_that_would_be_ignored_is_refused(api, fields):
    with pytest.raises(ValidationError):
        api_model(api=api, provider=fields)
