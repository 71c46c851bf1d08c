"""Limits learned from headers and from 429s, on a simulated clock."""

import asyncio
from functools import partial

import pytest

from pancasila.backends.apis import limits
from pancasila.backends.apis.api import ApiBackend
from pancasila.backends.apis.client import CallError, Response
from pancasila.backends.apis.learned import as_expected, recall
from pancasila.backends.apis.limit_headers import stated_limits
from pancasila.backends.apis.limits import Limit
from pancasila.request import Reply, Request
from tests.backends.clock import run_simulated
from tests.backends.test_api import ask, built_in, in_turn
from tests.backends.test_limits import busiest
from tests.samples import api_model
from tests.stand_ins.account import Bucket, Window, limit_headers
from tests.stand_ins.provider import Say, error

RPM = 1200
METERS = {"minute": Window, "bucket": Bucket, "second": partial(Window, seconds=1)}
ANSWER = {
    "choices": [{"finish_reason": "stop", "message": {"content": "A"}}],
    "usage": {"prompt_tokens": 92, "completion_tokens": 1},
}


class Account:
    """A transport behind one limit."""

    def __init__(self, meter, headers=None, unit="requests", cost=1, latency_s=0.3):
        self.meter, self.unit, self.cost, self.latency_s = meter, unit, cost, latency_s
        self.headers = headers or (lambda: limit_headers("openai", unit, meter))
        self.admitted, self.refused = [], 0

    async def send(self, model_id, body):
        if not self.meter.admit(now := limits.time.monotonic(), self.cost):
            self.refused += 1
            await asyncio.sleep(0.05)
            raise CallError("slow down", 429)
        self.admitted.append(now)
        headers = self.headers()
        await asyncio.sleep(self.latency_s)
        return Response(ANSWER, headers)

    def serve(self, model, calls, jobs=1, beside=None):
        """The seconds that the jobs took. Each keeps a few hundred requests out."""

        async def job():
            backend = ApiBackend(model, self, Limit(model.provider, None))
            requests = (Request(model, str(n)) for n in range(calls // jobs))

            async def feed():
                for request in requests:
                    assert [type(o) async for o in backend.answer([request])] == [Reply]

            await asyncio.gather(*(feed() for _ in range(300)))

        async def everything():
            await asyncio.gather(*(job() for _ in range(jobs)), *([beside()] if beside else []))

        run_simulated(everything())
        return self.admitted[-1]


def hosted(headers, **fields):
    return api_model(provider={"first_rpm": RPM / 10, "limit_headers": headers}, **fields)


@pytest.mark.parametrize("meter", METERS)
def test_limit_in_the_headers_is_reached_at_once_and_kept(meter):
    account = Account(METERS[meter](RPM))
    assert account.serve(hosted(True), 3 * RPM) < 1.05 * 180
    assert account.refused < 0.005 * 3 * RPM


@pytest.mark.parametrize(("api", "unit"), [("openai", "tokens"), ("anthropic", "input-tokens")])
def test_token_limit_in_the_headers_is_kept(api, unit):
    cost = 100 if unit == "tokens" else 92
    meter = Window(RPM * cost)
    account = Account(meter, lambda: limit_headers(api, unit, meter), cost=cost)
    assert account.serve(hosted(True), 2 * RPM) < 1.05 * 120 and not account.refused


@pytest.mark.parametrize("meter", METERS)
@pytest.mark.parametrize(("headers", "jobs"), [(False, 1), (False, 2), (True, 2)])
def test_hidden_or_shared_limit_is_found_and_no_reply_lost(meter, headers, jobs):
    account = Account(METERS[meter](RPM))
    assert account.serve(hosted(headers), 3 * RPM, jobs) < 1.25 * 180
    assert account.refused < 0.12 * 3 * RPM


@pytest.mark.parametrize("meter", ["minute", "bucket"])
def test_room_is_left_for_a_job_that_never_slows(meter):
    account, turned_away = Account(METERS[meter](RPM)), []

    async def other_job():
        for _ in range(int(0.4 * RPM * 3)):
            turned_away.append(not account.meter.admit(limits.time.monotonic()))
            await asyncio.sleep(60 / (0.4 * RPM))

    assert account.serve(hosted(True), int(0.6 * RPM * 3), beside=other_job) < 1.25 * 180
    assert sum(turned_away) < 0.01 * len(turned_away)


@pytest.mark.parametrize("headers", [True, False])
def test_users_own_limit_is_a_ceiling_and_a_start(headers):
    account = Account(Window(RPM))
    assert account.serve(hosted(headers, rpm=300), 600) < 1.02 * 120
    assert busiest(account.admitted, 60) <= 300


def test_slow_model_gets_the_calls_in_flight_that_its_limit_needs():
    assert Account(Window(RPM), latency_s=5).serve(hosted(True), 2 * RPM) < 1.15 * 120
    account = Account(Window(RPM), latency_s=5)
    account.serve(hosted(True, concurrency=10), 100)
    assert busiest(account.admitted, 4.9) == 10


def test_days_limit_is_never_taken_for_a_minutes():
    def daily():
        used = len(account.admitted)
        facts = {
            "limit": 14_400,
            "remaining": 14_400 - used,
            "reset": f"{used // 10}m{used % 10 * 6}s",
        }
        return {f"x-ratelimit-{name}-requests": str(fact) for name, fact in facts.items()}

    account = Account(Window(RPM), daily)
    account.serve(model := hosted(True), 2 * RPM)
    assert recall(model) <= RPM and account.refused < 0.05 * 2 * RPM


def test_headers_of_an_unmarked_provider_are_not_believed():
    account = Account(Window(RPM), lambda: {"x-ratelimit-limit-requests": "6"})
    assert account.serve(hosted(False), 100) < 20


@pytest.mark.parametrize("limit", ["-1", "0", "", "many", "1e999"])
def test_junk_limit_is_no_limit(limit):
    assert not stated_limits({"x-ratelimit-limit-requests": limit})


@pytest.mark.parametrize("headers", [True, False])
def test_learned_limit_is_remembered_for_estimates(headers):
    model = hosted(headers)
    assert as_expected(model).provider.rpm == RPM / 10
    Account(METERS["second"](RPM)).serve(model, 2 * RPM)
    assert as_expected(model).rpm == pytest.approx(RPM, rel=0.2)
    assert as_expected(model).provider.rpm is None and as_expected(model.but(rpm=50)).rpm == 50
    assert as_expected(model).identity == model.identity and not recall(model.but(id="other"))


def test_short_run_does_not_lower_the_guess_and_a_broken_cache_is_ignored(tmp_path, monkeypatch):
    Account(Window(RPM)).serve(hosted(False), 10)
    assert recall(hosted(False)) is None
    (file := tmp_path / "file").write_text("")
    monkeypatch.setenv("PANCASILA_CACHE", str(file))
    Account(Window(RPM)).serve(hosted(True), 10)
    assert recall(hosted(True)) is None


@pytest.mark.parametrize("name", ["GPT-4o", "Claude-Haiku-4-5"])
def test_sdks_hand_over_the_headers(provider, name):
    provider.respond = lambda call: Say(
        "A", headers=limit_headers(call.api, "requests", Bucket(9000))
    )
    ask(model := built_in(name, provider))
    assert recall(model) == 9000


@pytest.mark.parametrize(
    ("message", "fatal"),
    [
        ("Rate limit reached on requests per day (RPD)", True),
        ("Rate limit exceeded: free-models-per-day", True),
        ("Request too large for gpt-4o on tokens per min (TPM)", False),
    ],
)
def test_429_that_no_short_wait_cures_is_not_retried(provider, message, fatal):
    in_turn(provider, lambda: error(429, message))
    [failure] = ask(api_model(provider))
    assert failure.fatal == fatal and len(provider.calls) == 1
