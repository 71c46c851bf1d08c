"""Spreading calls evenly under limits on requests, tokens and concurrency."""

import asyncio
import math
import time
from functools import cached_property

from pancasila.backends.apis.allowance import HEADROOM, Allowance
from pancasila.models.model import Model
from pancasila.models.provider import Served

MOST_IN_FLIGHT = 256
_CATCH_UP_S = 0.2
_LOOK_AGAIN_S = 0.1


def concurrency(model: Model) -> int:
    """How many calls a model has in flight at first. See `may_widen`."""
    return model.concurrency or model.provider.concurrency or 32


def may_widen(model: Model) -> bool:
    """Whether the model gets as many calls in flight as its rate needs, as a hosted one does."""
    provider = model.provider
    hosted = provider.first_rpm or provider.limit_headers
    return bool(hosted and not (model.concurrency or provider.concurrency))


def least_seconds(limits: Served, requests: int, tokens: int) -> float:
    """The time that this much work takes at a provider's or a model's stated limits."""
    return 60 * max(requests / (limits.rpm or math.inf), tokens / (limits.tpm or math.inf))


class Pace:
    """Admits a cost at a steady rate, by keeping the time from which the next is allowed."""

    def __init__(self, per_minute: float | None, share: float = 1.0) -> None:
        self.per_second = per_minute * share * HEADROOM / 60 if per_minute else math.inf
        self.free_at = time.monotonic()

    def charge(self, cost: float, now: float) -> None:
        self.free_at = max(self.free_at, now - _CATCH_UP_S) + cost / self.per_second


class Limit:
    """The user's limits for a provider or a model. `share` is the part for this process."""

    def __init__(self, served: Served, concurrency: int | None, share: float = 1.0) -> None:
        self.requests, self.tokens = Pace(served.rpm, share), Pace(served.tpm, share)
        self.queue = asyncio.Lock()
        self.slots = asyncio.Semaphore(max(1, int((concurrency or 1_000_000) * share)))
        self.binds = bool(served.rpm or served.tpm or concurrency)
        self.share, self.models = share, 0

    def delay_s(self) -> float:
        return max(self.requests.free_at, self.tokens.free_at) - time.monotonic()


class Throttle:
    """Holds a model's calls to what its account, its own limit and its provider's allow."""

    def __init__(self, model: Model, provider: Limit) -> None:
        self.gap_s = 0.0
        """The least time between two calls, which an outage widens."""
        self._model, self._own, self._provider = model, Limit(model, concurrency(model)), provider
        self._allowed = Pace(None)
        limits = self._own, provider
        self._by_request = [each.requests for each in limits if each.requests.per_second < math.inf]
        self._by_token = [each.tokens for each in limits if each.tokens.per_second < math.inf]
        self._spare_slots = MOST_IN_FLIGHT - concurrency(model) if may_widen(model) else 0
        self._last_start = self._paused_until = -math.inf
        provider.models += 1

    @cached_property
    def allowance(self) -> Allowance:
        """What the account allows. It is made late, once all who share the guess are known."""
        model, shared = self._model, self._provider
        guess = None if model.rpm or model.provider.rpm else model.provider.first_rpm
        return Allowance(Pace(guess, shared.share / shared.models).per_second)

    async def acquire(self, tokens: int) -> float:
        """Take a place for one call, and say when it started. Release it afterwards."""
        own, provider = self._own, self._provider
        await own.slots.acquire()
        try:
            if provider.binds or own.queue.locked() or self._delay_s() > 0:
                await self._wait()
        except asyncio.CancelledError:
            own.slots.release()
            raise
        return self.charge(tokens)

    def release(self) -> None:
        self._own.slots.release()
        if self._provider.binds:
            self._provider.slots.release()

    def charge(self, tokens: int) -> float:
        """Count a call that starts now. Alone, this lets it pass those that wait."""
        now = self._last_start = time.monotonic()
        self.allowance.note_start(held=self._allowed.free_at > now - _CATCH_UP_S)
        self._allowed.per_second = self.allowance.per_second
        self._allowed.charge(1, now)
        for pace in self._by_request:
            pace.charge(1, now)
        for pace in self._by_token:
            pace.charge(tokens, now)
        return now

    def note_answer(self, started: float, miscounted_tokens: int) -> None:
        """Learn from an answered call. Call this before `release`."""
        self.gap_s = 0
        self.allowance.note_answer(started)
        if self._spare_slots and self._own.slots.locked():
            self._spare_slots -= 1
            self._own.slots.release()
        for pace in self._by_token:
            pace.free_at += miscounted_tokens / pace.per_second

    def pause(self, seconds: float) -> None:
        self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def _delay_s(self) -> float:
        gap_s = max(self.gap_s, self.allowance.gap_s)
        free_at = max(self._allowed.free_at, self._paused_until, self._last_start + gap_s)
        return max(free_at - time.monotonic(), self._own.delay_s())

    async def _wait(self) -> None:
        """Wait for the model's limits, then the provider's, so a slow model holds up no other."""
        provider = self._provider
        async with self._own.queue:
            while (delay_s := self._delay_s()) > 0:
                await _sleep(min(delay_s, _LOOK_AGAIN_S))  # an answer may end a gap
            if provider.binds:
                async with provider.queue:
                    while (delay_s := provider.delay_s()) > 0:
                        await _sleep(delay_s)
                    await provider.slots.acquire()


async def _sleep(seconds: float) -> None:
    await asyncio.sleep(max(seconds, 0.002))  # uvloop would spin on less
