"""Pacing, on a simulated clock."""

import asyncio
import bisect

import pytest

from pancasila.backends.apis.limits import Limit, Throttle
from tests.backends.clock import run_simulated
from tests.samples import api_model


@pytest.fixture
def start_times():
    def run(models, calls, tokens=100, real_tokens=100):
        starts = [[] for _ in models]

        async def call(throttle, own):
            own.append(started := await throttle.acquire(tokens))
            await asyncio.sleep(0.3)
            throttle.note_answer(started, real_tokens - tokens)
            throttle.release()

        async def everything():
            shared = Limit(models[0].provider, models[0].provider.concurrency)
            throttles = [Throttle(model, shared) for model in models]
            await asyncio.gather(
                *(call(*pair) for pair in zip(throttles, starts, strict=True) for _ in range(calls))
            )

        run_simulated(everything())
        return starts

    return run


def busiest(times, window_s):
    times = sorted(times)
    return max(bisect.bisect_left(times, start + window_s) - at for at, start in enumerate(times))


def test_provider_and_model_limits_hold_together_and_waste_little(start_times):
    provider = {"rpm": 1200}
    slow, *others = start_times(
        [api_model(provider=provider, rpm=rpm) for rpm in (300, None, None)], 1000
    )
    everything = slow + others[0] + others[1]
    assert busiest(slow, 60) <= 300 and 1150 < busiest(everything, 60) <= 1200
    assert busiest(everything, 1) <= 2 * 1200 / 60
    assert slow[-1] < 1.02 * 200


def test_token_limit_follows_the_servers_count(start_times):
    [starts] = start_times([api_model(tpm=60_000)], 900, tokens=100, real_tokens=200)
    assert 290 < busiest(starts, 60) <= 303


def test_concurrency_is_shared_by_a_providers_models(start_times):
    first, second = start_times([api_model(provider={"concurrency": 4})] * 2, 20)
    assert busiest(first + second, 0.29) == 4
