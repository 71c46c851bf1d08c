"""The three real SDKs, over HTTP, against every answer and fault that providers give."""

import asyncio
import json
from email.utils import formatdate
from itertools import chain, repeat

import pytest
from aiohttp import web

from pancasila.backends.apis import outage
from pancasila.backends.apis.api import ATTEMPTS, FAILURES_IN_A_ROW, ApiBackend
from pancasila.backends.apis.client import CallError
from pancasila.backends.apis.connect import open_client
from pancasila.backends.apis.faults import retry_after
from pancasila.backends.apis.limits import Limit
from pancasila.jobs.asking.queue import RESENDS
from pancasila.models.roster import load_roster
from pancasila.request import Failure, Reply, Request
from tests.samples import api_model
from tests.stand_ins.provider import DROP, Provider, Say, error

APIS = ["openai", "anthropic", "gemini"]
TRANSPORTS = [*APIS, "thin"]
KEY = "sk-secret-123456"
pytestmark = pytest.mark.usefixtures("no_backoff")


def ask(model, count=1, key=KEY, resends=RESENDS, **settings):
    requests = [Request(model, f"soal {n}", **settings) for n in range(count)]
    return ask_each(requests, key, resends)


def ask_each(requests, key=KEY, resends=RESENDS):
    model = requests[0].model

    async def run():
        client = open_client(model.provider, key)
        backend = ApiBackend(model, client, Limit(model.provider, None), key=key)
        try:
            outcomes, due = [], requests
            for left in range(resends, -1, -1):  # as the job's queue does
                got = [outcome async for outcome in backend.answer(due)]
                lost = {o.key for o in got if left and isinstance(o, Failure) and o.resend}
                outcomes += [outcome for outcome in got if outcome.key not in lost]
                due = [request for request in due if request.key in lost]
            return outcomes
        finally:
            await client.close()

    return asyncio.run(run())


def over(transport, server, **fields):
    """A model behind one of the SDKs, or the thin transport."""
    thin = transport == "thin"
    return api_model(server, "openai" if thin else transport, {"self_hosted": thin}, **fields)


def in_turn(provider, *responses):
    """Each is called to make its response; the last repeats."""
    turns = chain(responses, repeat(responses[-1]))
    provider.respond = lambda call: next(turns)()


def built_in(name, server):
    """A roster model, with only its address changed."""
    model = load_roster().select([name])[0]
    address = {"base_url": server.base_url(model.provider.api), "first_rpm": None}
    return model.but(provider=model.provider.model_copy(update=address))


@pytest.mark.parametrize("api", TRANSPORTS)
def test_protocol_is_sent_and_the_raw_reply_kept(provider, api):
    provider.respond = lambda call: Say(" B.", output_tokens=2, served_model="m-2026")
    [reply] = ask(over(api, provider))
    [call] = provider.calls
    assert (call.prompt, call.cap) == ("soal 0", 8)
    assert (call.body | call.body.get("generationConfig", {}))["temperature"] == 0
    assert KEY in "".join(call.headers.values())
    assert (reply.text, reply.finish, reply.served_model) == (" B.", "stop", "m-2026")
    assert (reply.input_tokens, reply.output_tokens, reply.departures) == (1, 2, ())


@pytest.mark.parametrize(
    ("name", "sent"),
    [
        ("GPT-5.4", {"max_completion_tokens": 8, "temperature": 0, "reasoning_effort": "none"}),
        ("Kimi-K2.6", {"max_completion_tokens": 8, "thinking": {"type": "disabled"}}),
        ("Qwen-Plus", {"max_tokens": 8, "temperature": 0, "enable_thinking": False}),
        (
            "GLM-5",
            {
                "max_tokens": 8,
                "temperature": 0,
                "thinking": {"type": "disabled"},
                "do_sample": False,
            },
        ),
    ],
)
def test_roster_models_are_sent_what_their_provider_takes(provider, name, sent):
    [reply] = ask(built_in(name, provider))
    body = provider.calls[0].body
    assert {key: body[key] for key in body.keys() - {"model", "messages"}} == sent
    assert json.loads(reply.sent) == sent
    assert reply.departures == (() if "temperature" in sent else ("temperature default",))


def test_gemini_pro_thinks_as_little_as_it_can(provider):
    ask(built_in("Gemini-3.1-Pro", provider))
    assert list(provider.calls[0].body["generationConfig"]["thinkingConfig"].values()) == ["LOW"]


@pytest.mark.parametrize("api", TRANSPORTS)
@pytest.mark.parametrize("finish", ["length", "blocked"])
def test_empty_replies_are_answers_and_never_retried(provider, api, finish):
    provider.respond = lambda call: Say(None, finish, output_tokens=8)
    [reply] = ask(over(api, provider))
    assert (reply.text, reply.finish, reply.output_tokens, len(provider.calls)) == (
        "",
        finish,
        8,
        1,
    )


@pytest.mark.parametrize(
    ("name", "response"),
    [
        ("Gemini-3.1-Pro", lambda: {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}}),
        ("GPT-4o", lambda: {"choices": [{"finish_reason": "stop", "message": {"refusal": "No."}}]}),
        ("GLM-5", lambda: {"choices": [{"finish_reason": "sensitive", "message": {}}]}),
        ("GLM-5", lambda: error(400, code="1301")),
        ("Kimi-K2.6", lambda: error(400, type="content_filter")),
        ("Qwen-Plus", lambda: error(400, code="data_inspection_failed")),
        ("deepseek/deepseek-v4", lambda: error(400, "Content Exists Risk")),
    ],
)
def test_content_filter_is_an_invalid_reply(provider, name, response):
    in_turn(provider, response)
    [reply] = ask(built_in(name, provider))
    assert (reply.finish, len(provider.calls)) == ("blocked", 1)


async def hang():
    await asyncio.sleep(30)


PASSING_FAULTS = {
    "429": lambda: error(429, headers={"retry-after": "0"}),
    "500": lambda: error(500),
    "529": lambda: error(529),
    "html 502": lambda: web.Response(status=502, text="<html>Bad gateway</html>"),
    "hang": hang,
    "dropped": lambda: DROP,
    "empty body": lambda: web.Response(),
    "torn json": lambda: web.Response(text='{"choices": [', content_type="application/json"),
    "wrong shape": lambda: {"choices": [], "content": 3},
}


@pytest.mark.parametrize("api", TRANSPORTS)
@pytest.mark.parametrize("fault", PASSING_FAULTS)
def test_passing_fault_is_retried(provider, api, fault):
    in_turn(provider, PASSING_FAULTS[fault], lambda: "C")
    [reply] = ask(over(api, provider, timeout_s=1 if fault == "hang" else None))
    assert (reply.text, len(provider.calls)) == ("C", 2)


@pytest.mark.parametrize("api", TRANSPORTS)
@pytest.mark.parametrize("fault", ["html 502", "dropped"])
def test_no_sdk_retries_and_a_failed_call_is_never_an_answer(provider, api, fault):
    in_turn(provider, PASSING_FAULTS[fault])
    [failure] = ask(over(api, provider))
    assert isinstance(failure, Failure) and failure.maybe_billed and not failure.fatal
    assert len(provider.calls) == ATTEMPTS


@pytest.mark.parametrize("reason", ["insufficient_system_resource", "network_error"])
def test_200_that_says_the_server_failed_is_missing(provider, reason):
    provider.respond = lambda call: Say("A", reason)
    [failure] = ask(api_model(provider))
    assert reason in failure.reason


@pytest.mark.parametrize(
    ("name", "response"),
    [
        ("GPT-4o", lambda: error(429, code="insufficient_quota")),
        ("GPT-4o", lambda: error(429, type="project_spend_limit_exceeded")),
        ("GPT-4o", lambda: error(401, f"Incorrect API key provided: {KEY}")),
        ("GPT-4o", lambda: error(404, code="model_not_found")),
        ("GPT-4o", lambda: error(429, headers={"retry-after": "7200"})),
        ("Claude-Haiku-4-5", lambda: error(400, "Your credit balance is too low")),
        ("Claude-Haiku-4-5", lambda: error(429, error_code="enforced_spend_limit_reached")),
        ("Gemini-3.1-Pro", lambda: error(429, details=[{"quotaId": "RequestsPerDayPerModel"}])),
        ("Gemini-3.1-Pro", lambda: error(400, "API key not valid. Please pass a valid API key.")),
        ("GLM-5", lambda: error(429, code="1113")),
        ("Kimi-K2.6", lambda: error(429, type="exceeded_current_quota_error")),
        ("Qwen-Plus", lambda: error(400, code="Arrearage")),
        (
            "Qwen-Plus",
            lambda: error(429, "Free allocated quota exceeded.", code="insufficient_quota"),
        ),
        ("deepseek/deepseek-v4", lambda: error(402)),
    ],
)
def test_no_credit_bad_key_or_unknown_model_stops_at_once(provider, name, response):
    in_turn(provider, response)
    failures = ask(built_in(name, provider).but(concurrency=1), count=20)
    assert len(provider.calls) == 1
    assert len(failures) == 20 and all(f.fatal and KEY not in f.reason for f in failures)


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("Qwen-Plus", {"code": "insufficient_quota"}),
        ("GLM-5", {"code": "1302"}),
        (
            "Gemini-3.1-Pro",
            {"details": [{"quotaId": "RequestsPerMinute"}, {"retryDelay": "0.01s"}]},
        ),
    ],
)
def test_429_that_means_wait_is_retried(provider, name, fields):
    in_turn(provider, lambda: error(429, **fields), lambda: "A")
    assert isinstance(ask(built_in(name, provider))[0], Reply)


def test_retry_after_is_honoured(provider):
    in_turn(provider, lambda: error(503, headers={"retry-after-ms": "400"}), lambda: "A")
    ask(api_model(provider))
    assert provider.calls[1].time - provider.calls[0].time >= 0.4


@pytest.mark.parametrize(
    ("header", "body", "seconds"),
    [
        ("7", None, 7),
        ("soon", None, None),
        ("-3", None, None),
        ("nan", None, None),
        (formatdate(0, usegmt=True), None, 0),
        ("", {"details": [{"retryDelay": "1.5s"}]}, 1.5),
    ],
)
def test_retry_after_may_be_a_date_junk_or_in_the_body(header, body, seconds):
    assert retry_after(CallError("", 429, body, {"retry-after": header})) == seconds


def test_model_that_fails_every_call_is_given_up(provider):
    in_turn(provider, lambda: error(400, "unreadable request"))
    assert len(ask(api_model(provider, concurrency=1), count=100)) == 100
    assert len(provider.calls) == FAILURES_IN_A_ROW


@pytest.mark.parametrize(
    ("api", "field", "message", "departure"),
    [
        (
            "openai",
            "max_tokens",
            "Unsupported parameter: 'max_tokens'.",
            "token cap sent under its other name",
        ),
        ("openai", "temperature", "'temperature' does not support 0", "temperature refused"),
        ("openai", "logprobs", "logprobs are not supported", "log-probabilities refused"),
        ("openai", "response_format", "Invalid response_format", "JSON schema refused"),
        ("anthropic", "temperature", "temperature is deprecated", "temperature refused"),
        ("gemini", "responseLogprobs", "Logprobs is not enabled", "log-probabilities refused"),
    ],
)
def test_refused_setting_is_dropped_once_and_recorded(provider, api, field, message, departure):
    provider.respond = lambda call: (
        error(400, message) if f'"{field}"' in json.dumps(call.body) else "A"
    )
    replies = ask(over(api, provider, concurrency=1), 3, logprobs=("A",), schema={"type": "object"})
    assert len(provider.calls) == 4 and provider.calls[-1].cap == 8
    assert {reply.departures for reply in replies} == {(departure,)}


def test_anthropic_gets_its_old_version_only_with_a_temperature(provider):
    ask(api_model(provider, "anthropic"))
    ask(api_model(provider, "anthropic", temperature="default"))
    old, current = (call.headers["anthropic-version"] for call in provider.calls)
    assert old == "2023-06-01" < current


def test_400_for_an_exhausted_cap_is_a_cut_off_reply(provider):
    in_turn(provider, lambda: error(400, "max_tokens or model output limit was reached."))
    assert ask(api_model(provider))[0].cut_off_thinking


def test_server_that_ignores_the_cap_is_a_departure(provider):
    provider.respond = lambda call: Say("A, sebab", output_tokens=200)
    assert ask(api_model(provider))[0].departures == ("token cap not enforced",)


@pytest.mark.parametrize("api", ["openai", "gemini"])
def test_logprobs_are_kept_raw(provider, api):
    provider.respond = lambda call: Say("B", logprobs={"B": -0.5, " B": -2.0})
    [reply] = ask(over(api, provider), logprobs=("A", "B"))
    assert reply.logprobs == (("B", -0.5), (" B", -2.0))


@pytest.mark.parametrize("api", TRANSPORTS)
def test_provider_with_no_key_is_never_sent_another_providers(provider, api, monkeypatch):
    for name in ("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GOOGLE_API_KEY"):
        monkeypatch.setenv(name, KEY)
    monkeypatch.setenv("OPENAI_ORG_ID", KEY)
    monkeypatch.setenv(
        f"{api.replace('thin', 'openai').upper()}_CUSTOM_HEADERS",
        f"X-Gateway: {KEY}\nauthorization: {KEY}",
    )
    ask(over(api, provider), key=None)
    assert KEY not in "".join(provider.calls[0].headers.values())


@pytest.mark.parametrize("api", TRANSPORTS)
def test_refused_connection_cannot_have_been_billed(tmp_path, api, monkeypatch):
    monkeypatch.setattr(outage, "GIVE_UP_UNREACHED_AFTER_S", 0.05)
    with Provider(tmp_path) as closed:
        model = over(api, closed)
    [failure] = ask(model)
    assert "connection error" in failure.reason and not failure.maybe_billed


def test_429_that_never_clears_is_given_up(provider, monkeypatch):
    monkeypatch.setattr(outage, "GIVE_UP_AFTER_S", 0.2)
    in_turn(provider, lambda: error(429, headers={"retry-after-ms": "150"}))
    assert all(failure.fatal for failure in ask(api_model(provider), count=5))
    assert len(provider.calls) < 15


@pytest.mark.parametrize(
    ("fields", "thin"),
    [
        ({"base_url": "http://gpu-box:8000/v1"}, True),
        ({"base_url": "https://gpu-box/v1", "self_hosted": True}, True),
        ({"base_url": "https://openrouter.ai/api/v1"}, False),
    ],
)
def test_only_a_self_hosted_server_gets_the_thin_transport(fields, thin):
    assert api_model().provider.model_copy(update=fields).is_own_server == thin


def test_thin_transport_sends_what_the_sdk_does(provider):
    for model in (over("thin", provider), over("openai", provider), built_in("GPT-4o", provider)):
        ask(model, logprobs=("A",))
    thin, whole, hosted = provider.calls
    assert thin.path == whole.path and thin.body.items() > whole.body.items()
    assert ["OpenAI" in c.headers["user-agent"] for c in provider.calls] == [False, True, True]
    assert thin.headers["authorization"] == hosted.headers["authorization"]


def test_thin_transport_goes_through_the_users_proxy(provider, tmp_path, monkeypatch):
    with Provider(tmp_path) as closed:
        model = over("thin", closed)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", provider.url)
    assert ask(model)[0].text == "A"
