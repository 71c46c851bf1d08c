"""Spreading calls evenly under limits on requests, tokens and concurrency."""

import asyncio
import math
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from pancasila.model import Model
from pancasila.provider import Served

# A minute's calls plus one catch-up burst must stay under the limit.
_HEADROOM = 0.992
_CATCH_UP_S = 0.2
_SLOWDOWN = 0.7
_RECOVERY_PER_S = 1.05
_SLOWEST_PER_S = 0.05


def concurrency(model: Model) -> int:
    return model.concurrency or model.provider.concurrency or 32


class Pace:
    """Admits a cost at a steady rate, by keeping the time from which the next is allowed."""

    def __init__(self, per_minute: float | None, share: float = 1.0) -> None:
        self.per_second = per_minute * share * _HEADROOM / 60 if per_minute else math.inf
        self.free_at = time.monotonic()

    def charge(self, cost: float) -> None:
        self.free_at = max(self.free_at, time.monotonic() - _CATCH_UP_S) + cost / self.per_second


class Limit:
    """The limits of one provider or one model. `share` is the part that this process may use."""

    def __init__(self, served: Served, concurrency: int | None, share: float = 1.0) -> None:
        self.requests, self.tokens = Pace(served.rpm, share), Pace(served.tpm, share)
        self.queue = asyncio.Lock()
        self.slots = asyncio.Semaphore(max(1, int((concurrency or 1_000_000) * share)))

    async def wait(self) -> None:
        while (delay := max(self.requests.free_at, self.tokens.free_at) - time.monotonic()) > 0:
            await asyncio.sleep(max(delay, 0.002))  # uvloop would spin on less


class Throttle:
    """One model's way through its own limit and its provider's. It slows down on a 429."""

    def __init__(self, model: Model, provider: Limit) -> None:
        self._own, self._provider = Limit(model, concurrency(model)), provider
        self.gap_s = 0.0
        """The least time between two calls, which an outage widens."""
        self._allowed = self._own.requests.per_second
        self._starts: deque[float] = deque(maxlen=200)
        self._slowed_at, self._slowed_to = -math.inf, math.inf

    @asynccontextmanager
    async def turn(self, tokens: int, at_once: bool = False) -> AsyncIterator[None]:
        """Holds a place for one call. One sent `at_once` is charged to those that wait."""
        if at_once:
            self._charge(tokens)
            yield
            return
        own, provider = self._own, self._provider
        # Own limits first, so that a slow model never holds up its provider's queue.
        async with own.queue:
            await own.slots.acquire()
            try:
                await own.wait()
                async with provider.queue:
                    await provider.wait()
                    await provider.slots.acquire()
            except asyncio.CancelledError:
                own.slots.release()
                raise
            self._charge(tokens)
        try:
            yield
        finally:
            own.slots.release()
            provider.slots.release()

    def correct(self, extra_tokens: int) -> None:
        """Mend the estimate, once the server has counted."""
        for limit in (self._own, self._provider):
            limit.tokens.free_at += extra_tokens / limit.tokens.per_second

    def pause(self, seconds: float) -> None:
        pace = self._own.requests
        pace.free_at = max(pace.free_at, time.monotonic() + seconds)

    def slow_down(self, pause_s: float) -> None:
        now, pace = time.monotonic(), self._own.requests
        self.pause(pause_s)
        if now > self._slowed_at + 1:  # the calls in flight all report the same excess
            observed = len(self._starts) / max(now - self._starts[0], 1)
            pace.per_second = max(min(observed, pace.per_second) * _SLOWDOWN, _SLOWEST_PER_S)
            self._slowed_at, self._slowed_to = now + pause_s, pace.per_second

    def _charge(self, tokens: int) -> None:
        self._recover()
        for limit in (self._own, self._provider):
            limit.requests.charge(1)
            limit.tokens.charge(tokens)
        self._starts.append(time.monotonic())
        if self.gap_s:
            self.pause(self.gap_s)

    def _recover(self) -> None:
        calm_s = min(max(time.monotonic() - self._slowed_at, 0), 1000)
        self._own.requests.per_second = min(
            self._slowed_to * _RECOVERY_PER_S**calm_s, self._allowed
        )
