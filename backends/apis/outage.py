"""A model's failures since its last answer: how slowly to probe it, and when to give up."""

import time

from pancasila.backends.apis.client import CallError

GIVE_UP_AFTER_S = 600
GIVE_UP_UNPROVEN_AFTER_S = 120
"""Where the model has never answered, or where only a request or two are failing."""
GIVE_UP_UNREACHED_AFTER_S = 30
"""Where no connection was ever made, the address is probably wrong."""
PROBE_GAP_S = 0.25, 5.0
_IDLE_S = 30
_REQUESTS_THAT_SHOW_AN_OUTAGE = 3
_UNAVAILABLE = 503, 529


class Outage:
    """Tells a service that is down from a single request that fails."""

    def __init__(self) -> None:
        self.answers = 0
        self._failing: set[str] = set()
        self._first = self._last = 0.0
        self._reached = False

    def note_answer(self) -> None:
        self.answers += 1
        self._failing.clear()

    def note_failure(self, key: str, error: CallError) -> None:
        self._last = time.monotonic()
        self._first = self._first if self._failing else self._last
        self._failing.add(key)
        self._reached |= error.sent

    def forget_if_stale(self) -> None:
        """Forget old failures when work reaches an idle backend, since idle time is no outage."""
        if time.monotonic() - self._last > _IDLE_S:
            self._failing.clear()

    @property
    def is_on(self) -> bool:
        return len(self._failing) >= _REQUESTS_THAT_SHOW_AN_OUTAGE

    @property
    def seconds(self) -> float:
        return self._last - self._first if self._failing else 0

    @property
    def probe_gap_s(self) -> float:
        least, most = PROBE_GAP_S
        return min(max(self.seconds / 5, least), most) if self.is_on else 0

    def explains(self, error: CallError) -> bool:
        """Whether this failure is the service's, as far as can be told, and not the request's."""
        return self.is_on or not self.answers or not error.sent or error.status in _UNAVAILABLE

    def is_hopeless(self, throttled: bool) -> bool:
        """Whether to give up. Even a 429 that never clears may be a quota in unknown words."""
        if throttled or (self.answers and self.is_on):
            return self.seconds > GIVE_UP_AFTER_S
        reached = self.answers or self._reached
        return self.seconds > (GIVE_UP_UNPROVEN_AFTER_S if reached else GIVE_UP_UNREACHED_AFTER_S)
