"""Outages, refusals that are not what they seem, and usage that cannot be believed."""

import asyncio
import json
import subprocess
import sys

import pytest

from pancasila.backends.apis import limits, outage
from pancasila.backends.apis.api import ATTEMPTS, ApiBackend
from pancasila.backends.apis.client import CallError, Response, api_of
from pancasila.backends.apis.limits import Limit
from pancasila.backends.apis.replies import refused_in
from pancasila.request import PROBE, Failure, Reply, Request
from tests.backends.clock import run_simulated
from tests.backends.test_api import APIS, ask, in_turn
from tests.samples import api_model
from tests.stand_ins.provider import Say, error

ANSWER = {"choices": [{"finish_reason": "stop", "message": {"content": "A"}}]}


class Flaky:
    """A transport on the simulated clock. `status(seconds, prompt)` is None for an answer."""

    def __init__(self, status):
        self.status, self.times = status, []
        self.model = api_model()

    async def send(self, model_id, body):
        self.times.append(now := limits.time.monotonic())
        await asyncio.sleep(0.3)
        if status := self.status(now, body["messages"][-1]["content"]):
            raise CallError("failed", status)
        return Response(ANSWER, {})

    def backend(self):
        return ApiBackend(self.model, self, Limit(self.model.provider, None))

    async def ask(self, count, backend=None):
        requests = [Request(self.model, str(n)) for n in range(count)]
        return [outcome async for outcome in (backend or self.backend()).answer(requests)]


@pytest.mark.parametrize(("count", "start", "seconds"), [(1, 0, 20), (500, 0, 20), (500, 1, 400)])
def test_outage_is_waited_out_with_few_calls(count, start, seconds):
    server = Flaky(lambda now, _: 503 if start <= now < start + seconds else None)
    outcomes = run_simulated(server.ask(count))
    assert len(outcomes) == count and all(isinstance(outcome, Reply) for outcome in outcomes)
    assert len(server.times) - count < 60 + seconds / 4
    assert server.times[-1] < start + seconds + 20


@pytest.mark.parametrize(
    ("start", "patience"), [(0, outage.GIVE_UP_UNPROVEN_AFTER_S), (1, outage.GIVE_UP_AFTER_S)]
)
def test_outage_that_never_ends_is_given_up_by_time(start, patience):
    server = Flaky(lambda now, _: 503 if now >= start else None)
    failures = [o for o in run_simulated(server.ask(500)) if isinstance(o, Failure)]
    assert failures and all(f.fatal and "HTTP 503" in f.reason for f in failures)
    assert patience < server.times[-1] < patience + 20


def test_one_request_that_always_fails_is_missing_and_the_model_goes_on():
    server = Flaky(lambda _, prompt: 500 if prompt == "40" else None)
    [failure] = [o for o in run_simulated(server.ask(100)) if isinstance(o, Failure)]
    assert not failure.fatal and len(server.times) == 99 + ATTEMPTS


@pytest.mark.parametrize("first", [400, 504])
def test_429_after_one_failed_call_and_idle_minutes_is_retried(first):
    server = Flaky(lambda now, _: first if now < 60 else 429 if now < 705 else None)

    async def steps():
        backend = server.backend()
        [failure] = await server.ask(1, backend)
        await asyncio.sleep(700 - limits.time.monotonic())
        return failure, *await server.ask(1, backend)

    failure, reply = run_simulated(steps())
    assert isinstance(failure, Failure) and isinstance(reply, Reply)


def test_400_that_only_mentions_temperature_changes_nothing(provider):
    def respond(call):
        too_long = error(400, f"Invalid request: too long: {json.dumps(call.body)}")
        return too_long if call.prompt == "soal 0" else "A"

    provider.respond = respond
    replies = [o for o in ask(api_model(provider, concurrency=1), 4) if isinstance(o, Reply)]
    assert len(replies) == 3
    for reply in replies:
        assert json.loads(reply.sent)["temperature"] == 0 and not reply.departures


def test_passing_400_is_not_taken_for_a_refusal(provider):
    in_turn(provider, lambda: error(400, "GPU temperature is too high"), lambda: "A")
    [reply] = ask(api_model(provider))
    assert json.loads(reply.sent)["temperature"] == 0 and not reply.departures


def test_temperature_that_was_accepted_is_never_dropped(provider):
    in_turn(provider, lambda: "A", lambda: error(400, "invalid temperature"), lambda: "A")
    ask(api_model(provider, concurrency=1), 3)
    assert all("temperature" in call.body for call in provider.calls)


def test_only_the_setting_that_cures_the_error_is_dropped(provider):
    provider.respond = lambda call: (
        error(400, f"Invalid: {json.dumps(call.body)}") if "temperature" in call.body else "A"
    )
    [reply] = ask(api_model(provider), logprobs=("A",))
    assert refused_in(reply) == {"temperature"} and provider.calls[-1].body["logprobs"]


def test_two_refusals_in_turn_are_both_cured(provider):
    def respond(call):
        refused = [name for name in ("temperature", "max_tokens") if name in call.body]
        return error(400, f"Unsupported parameter: {refused[0]}") if refused else "A"

    provider.respond = respond
    replies = ask(api_model(provider, concurrency=1), 3)
    assert {refused_in(reply) for reply in replies} == {frozenset({"temperature", "cap_field"})}


@pytest.mark.parametrize(
    ("usage", "counted"),
    [
        ({"prompt_tokens": 50, "completion_tokens": 1, "total_tokens": 951}, (50, 901)),
        (
            {
                "prompt_tokens": 50,
                "completion_tokens": 1,
                "completion_tokens_details": {"reasoning_tokens": 900},
            },
            (50, 901),
        ),
        ({"prompt_tokens": 0, "completion_tokens": 0, "total_tokens": 0}, (None, None)),
        ({"prompt_tokens": 50, "completion_tokens": 0}, (50, None)),
        ({"prompt_tokens": -50, "completion_tokens": 1e30}, (None, None)),
        ({"prompt_tokens": "50", "completion_tokens": 1.0}, (50, 1)),
        ({"total_tokens": 912}, (None, 900)),
        ("none", (None, None)),
    ],
)
def test_usage_is_counted_whole_or_not_believed(provider, usage, counted):
    provider.respond = lambda call: ANSWER | {"usage": usage}
    [reply] = ask(api_model(provider))
    assert (reply.input_tokens, reply.output_tokens) == counted and len(provider.calls) == 1


def test_tokens_left_out_of_the_main_counts_are_added():
    cached = {"input_tokens": 5, "cache_creation_input_tokens": 95, "output_tokens": 1}
    response = {"content": [], "stop_reason": "end_turn", "usage": cached}
    assert api_of(api_model(api="anthropic").provider).parse(response).input_tokens == 100


@pytest.mark.parametrize("api", APIS)
def test_504_may_have_been_billed_and_is_handed_back(provider, api):
    in_turn(provider, lambda: error(504))
    [failure] = ask(api_model(provider, api), resends=0)
    assert failure.maybe_billed and failure.resend and len(provider.calls) == 1


@pytest.mark.parametrize("api", APIS)
def test_half_a_character_anywhere_in_a_response_can_be_stored(provider, api):
    half = "\ud83d"
    in_turn(
        provider,
        lambda: Say(f"A{half}", served_model=f"m{half}", logprobs={half: -1.0}),
        lambda: error(400, f"bad {half}"),
    )
    reply, failure = ask(api_model(provider, api, concurrency=1), 2, logprobs=("A",))
    assert (reply.text, reply.served_model) == ("A?", "m?") and failure.reason.endswith("bad ?")
    assert all(token == "?" for token, _ in reply.logprobs)


def test_bodies_are_made_without_importing_an_sdk():
    code = (
        "import sys; from pancasila.backends.apis import anthropic, api, gemini, openai;"
        "sys.exit(bool({'openai', 'anthropic', 'google.genai', 'aiohttp'} & set(sys.modules)))"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_probe_leaves_ahead_of_the_calls_that_wait():
    server = Flaky(lambda now, prompt: None)
    model = server.model = api_model(rpm=6, concurrency=1)

    async def steps():
        requests = [Request(model, "0"), Request(model, "1"), Request(model, "2", sample=PROBE)]
        return [outcome async for outcome in server.backend().answer(requests)]

    run_simulated(steps())
    assert server.times[1] < 1 and server.times[2] > 19
