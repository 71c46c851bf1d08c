"""An event loop on simulated time, so that minutes of limits and outages take milliseconds."""

import asyncio
import selectors

import pytest

from pancasila.backends.apis import allowance, limits, outage


class Clock(selectors.SelectSelector):
    """Jumps to the next timer in place of waiting for it."""

    now = 0.0

    def monotonic(self):
        return self.now

    def select(self, timeout=None):
        self.now += timeout + 1e-7
        return []


def run_simulated(coroutine):
    loop = asyncio.SelectorEventLoop(clock := Clock())
    loop.time = clock.monotonic
    with pytest.MonkeyPatch.context() as patch:
        for module in (allowance, limits, outage):
            patch.setattr(module, "time", clock)
        try:
            return loop.run_until_complete(coroutine)
        finally:
            loop.close()
