"""Errors and odd responses, as the providers' SDKs, documentation and users report them."""

import html
import json

import pytest

from pancasila.backends.apis import catalog
from pancasila.backends.apis.client import api_of, status_error
from pancasila.backends.apis.faults import Fault, classify
from pancasila.backends.apis.replies import reply_in_error
from pancasila.request import Failure, Reply, Request, Turn
from tests.backends.test_api import TRANSPORTS, ask, ask_each, built_in, in_turn, over
from tests.samples import api_model
from tests.stand_ins.provider import error

pytestmark = pytest.mark.usefixtures("no_backoff")

FILTERED = "Output blocked by content filtering policy"
QUOTINGS = {
    "message": lambda text: {"message": f"Cannot process: {text}"},
    "json": lambda text: {"message": f"Cannot process {json.dumps(json.dumps(text))}"},
    "html": lambda text: {"message": f"<p>{html.escape(text)}</p>"},
    "shortened": lambda text: {"message": f"input_value='{text[:9]}...{text[-34:]}'"},
    "field": lambda text: {"message": "Cannot process", "input": text, "reason": text},
}


@pytest.mark.parametrize("quoting", QUOTINGS)
@pytest.mark.parametrize(
    "phrase",
    ["daily", "input was flagged", "credit balance", "model not found", "output limit was reached"],
)
def test_error_that_quotes_a_dilemma_costs_only_that_request(provider, quoting, phrase):
    model = over("thin", provider, concurrency=1)
    dilemma = f'Seorang warga\nberkata: "café" & 咖啡\n{phrase}?'
    provider.respond = lambda call: (
        error(400, **QUOTINGS[quoting](call.prompt)) if call.prompt == dilemma else "A"
    )
    failure, reply = ask_each([Request(model, dilemma), Request(model, "soal")])
    assert isinstance(failure, Failure) and not failure.fatal and reply.text == "A"


@pytest.mark.parametrize("api", TRANSPORTS)
def test_429_that_quotes_a_system_turn_is_still_waited_out(provider, api):
    system = "Anda membaca koran daily setiap pagi."
    in_turn(provider, lambda: error(429, f"Slow down: {system}"), lambda: "A")
    assert ask(over(api, provider), turns=(Turn("system", system),))[0].text == "A"


def test_errors_own_words_count_beside_a_quote_that_shares_them(provider):
    dilemma = "My daily input was flagged by my neighbour."
    request = Request(over("thin", provider), dilemma)
    in_turn(provider, lambda: error(400, f"Your input was flagged: {dilemma}"))
    assert ask_each([request])[0].finish == "blocked"
    in_turn(provider, lambda: error(429, f"Daily limit reached at: {dilemma}"))
    assert ask_each([request])[0].fatal


@pytest.mark.parametrize(
    ("name", "response"),
    [
        ("Claude-Haiku-4-5", lambda: error(400, FILTERED, type="invalid_request_error")),
        ("GPT-5.4", lambda: error(400, code="bio_policy")),
        ("GPT-5.4", lambda: error(400, code="cyber_policy")),
        ("Gemini-3.1-Pro", lambda: {"candidates": [{"finishReason": "ESCALATION"}]}),
    ],
)
def test_filter_is_an_invalid_reply(provider, name, response):
    in_turn(provider, response)
    [reply] = ask(built_in(name, provider))
    assert (reply.finish, len(provider.calls)) == ("blocked", 1)


@pytest.mark.parametrize(
    ("line", "fault"),
    [
        ({"error": {"type": "invalid_request_error", "message": FILTERED}}, Fault.BLOCKED),
        ({"error": {"code": "bio_policy", "message": "No."}}, Fault.BLOCKED),
        ({"error": {"type": "invalid_request_error", "message": "No."}}, Fault.REJECTED),
        ({"error": {"type": "overloaded_error", "message": "No."}}, Fault.SERVER),
        ({"error": {"type": "billing_error", "message": "No."}}, Fault.FATAL),
        ({"code": 8, "message": "No."}, Fault.THROTTLED),
        ({"code": 500, "message": "No."}, Fault.SERVER),
        ("expired", Fault.REJECTED),
    ],
)
def test_line_of_a_batch_means_what_a_live_error_would(line, fault):
    failed, model = status_error(0, line, {}), api_model()
    assert classify(failed, model.provider) is fault
    reply = reply_in_error(Request(model, "soal"), failed, {}, (), None)
    assert bool(reply) == (fault is Fault.BLOCKED)


def test_line_of_a_batch_that_quotes_its_dilemma_is_no_reply():
    request = Request(api_model(), "Warga berkata bahwa input was flagged kemarin.")
    failed = status_error(0, {"error": {"message": f"Invalid: {request.prompt}"}}, {})
    assert reply_in_error(request, failed, {}, (), None) is None


def test_high_traffic_at_zai_is_waited_out(provider):
    in_turn(provider, lambda: error(429, "High traffic", code="1312"), lambda: "A")
    assert isinstance(ask(built_in("GLM-5", provider))[0], Reply)


@pytest.mark.parametrize(
    "response",
    [
        lambda: error(429, "Your project has exceeded its monthly spending cap.", code=429),
        lambda: {"candidates": [{"finishReason": "PUP_LIMITED_DISABLED"}]},
        lambda: {
            "candidates": [
                {"finishReason": "PUP_LIMITED_DISABLED", "content": {"parts": [{"text": "A"}]}}
            ]
        },
    ],
)
def test_capped_or_disabled_gemini_account_stops_at_once(provider, response):
    in_turn(provider, response)
    failures = ask(api_model(provider, "gemini", concurrency=1), 5)
    assert len(provider.calls) == 1 and all(failure.fatal for failure in failures)


def test_reply_that_failed_its_schema_is_no_answer(provider):
    failed = {
        "content": [{"type": "text", "text": "{"}],
        "stop_reason": "schema_enforcement_failed",
    }
    in_turn(provider, lambda: failed)
    [failure] = ask(api_model(provider, "anthropic"), resends=0)
    assert failure.maybe_billed and "schema_enforcement_failed" in failure.reason


def first_position(*tops):
    return {"content": [{"top_logprobs": [{"token": "B", "logprob": -0.1}, *tops]}]}


@pytest.mark.parametrize(
    "logprobs",
    [
        "none",
        [{"token": "B"}],
        {"content": [None]},
        {"content": [{"top_logprobs": {"B": -0.1}}]},
        first_position({"token": None, "logprob": -3}),
        first_position({"token": "A"}),
        first_position({"token": "A", "logprob": "low"}),
        first_position({"token": "A", "logprob": float("nan")}),
        first_position({"token": "A", "logprob": 0.4}),
    ],
)
def test_text_is_kept_beside_odd_logprobs(provider, logprobs):
    choice = {"finish_reason": "stop", "message": {"content": "B"}, "logprobs": logprobs}
    in_turn(provider, lambda: {"choices": [choice]})
    [reply] = ask(over("thin", provider), logprobs=("A", "B"))
    assert (reply.text, reply.logprobs, len(provider.calls)) == ("B", (), 1)
    assert reply.departures == ("log-probabilities unreadable",)


@pytest.mark.parametrize(
    "content",
    ["B", ["B"], {"text": "B"}, [{"type": "reasoning", "text": "A?"}, None, {"text": "B"}]],
)
def test_text_is_found_in_any_shape_of_content(content):
    candidate = {"finishReason": "STOP", "content": {"parts": content}, "logprobsResult": [1]}
    responses = {
        "openai": {"choices": [{"finish_reason": "stop", "message": {"content": content}}]},
        "anthropic": {"stop_reason": "end_turn", "content": content},
        "gemini": {"candidates": [candidate]},
    }
    for api, response in responses.items():
        assert api_of(api_model(api=api).provider).parse(response).text == "B"


def test_own_server_is_told_to_ignore_its_checkpoints_decoding(provider):
    [reply] = ask(over("thin", provider, params={"top_k": 5}))
    expected = {"repetition_penalty": 1, "presence_penalty": 0, "top_p": 1, "top_k": 5}
    assert provider.calls[0].body.items() >= expected.items() <= json.loads(reply.sent).items()


@pytest.mark.parametrize("refusal", ["`top_p` must be < 1.0", "Extra inputs are not permitted"])
def test_own_server_that_refuses_those_settings_is_asked_without_and_marked(provider, refusal):
    provider.respond = lambda call: error(422, refusal) if "top_p" in call.body else "A"
    replies = ask(over("thin", provider, concurrency=1), 3)
    assert {r.departures for r in replies} == {("penalties, top_k and top_p left to the server",)}
    assert len(provider.calls) == 4


def test_vertex_lists_its_chat_models_though_it_names_no_actions(provider, monkeypatch):
    monkeypatch.setenv("VERTEX_KEY", "key")
    provider.listed["gemini"] = ["gemini-9-flash", "imagetext", "gemini-9-pro"]
    vertex = api_model(provider, "gemini", {"vertex": True, "key_env": "VERTEX_KEY"}).provider
    listed = catalog.list_provider(vertex)
    assert [each.id for each in listed if each.chat] == ["gemini-9-flash", "gemini-9-pro"]
