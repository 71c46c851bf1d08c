"""How fast the account lets one model be asked: read from headers, or found from 429s."""

import math
import time
from collections import deque
from collections.abc import Mapping

from pancasila.backends.apis.limit_headers import Stated, Unit, stated_limits

HEADROOM = 0.992
"""A minute's calls plus one catch-up burst must stay under the limit."""
_TOKEN_HEADROOM = 0.98  # a mean cost is known less exactly than a count
_LONGEST_MINUTE_S = 70
_SLOWEST_PER_S = 0.2
_RECENT_S = 2
_LONGEST_GAP_S = 4
_ROOM_FOR_OTHERS = 0.05


class Allowance:
    """A model's pace, `per_second`. It starts at a guess, and rises while it holds calls back."""

    def __init__(self, guess_per_second: float) -> None:
        self.gap_s = 0.0
        """The least time between calls while every one of them gets a 429."""
        self.was_throttled = False
        self.stated_rpm: float | None = None
        self._guess = self._found = guess_per_second
        self._stated = math.inf
        self._starts: deque[float] = deque()
        self._answers: deque[float] = deque()
        self._costs: dict[Unit, float] = {}
        self._not_a_minutes: set[str] = set()
        self._held = False
        self._began = self._throttled_at = self._cut_at = self._widened_at = -math.inf

    @property
    def per_second(self) -> float:
        return min(self._found, self._stated)

    @property
    def answered_rpm(self) -> float:
        """Answers over the last minute. A shorter spell is scaled up only once a 429 bounds it."""
        seconds = min(max(time.monotonic() - self._began, 1), 60) if self.was_throttled else 60
        return len(_last_minute(self._answers)) * 60 / seconds

    def note_start(self, held: bool) -> None:
        self._held = held
        _last_minute(self._starts).append(now := time.monotonic())
        if len(self._starts) == 1:
            self._began = now

    def note_answer(self, started: float) -> None:
        _last_minute(self._answers).append(now := time.monotonic())
        if started > self._widened_at:
            self.gap_s = 0
        if self._held and self._found <= self._stated:
            # A step for each answer is that much growth a second: it creeps just after a 429,
            # and more than doubles once there has been none for a while.
            self._found += min(0.02 + ((now - self._throttled_at) / 15) ** 2, 1)

    def note_429(self, started: float) -> None:
        now = self._throttled_at = time.monotonic()
        self.was_throttled = True
        if started > self._widened_at:  # the calls in flight all report the same excess
            self.gap_s = min(max(2 * self.gap_s, 1.2 / self.per_second, 0.005), _LONGEST_GAP_S)
            self._widened_at = now
        if now < self._cut_at + 1:
            return
        answers, self._cut_at = _last_minute(self._answers), now
        recent = sum(moment > now - _RECENT_S for moment in answers) / _RECENT_S
        # A minute's quota that was spent early says nothing against the minute's mean pace.
        sustained = max(0.9 * recent, 0.45 * len(answers) / 60, _SLOWEST_PER_S)
        self._found = min(self.per_second, sustained) if answers else min(self.per_second, 5)

    def read(self, headers: Mapping[str, str], costs: dict[Unit, int]) -> None:
        """Take up the limits in a response's headers. `costs` are those of its call."""
        for unit, cost in costs.items():
            mean = self._costs.get(unit, cost)
            self._costs[unit] = max(mean + (cost - mean) / 20, 1)
        limits = stated_limits(headers)
        self._not_a_minutes.update(s.name for s in limits if s.full_in_s > _LONGEST_MINUTE_S)
        if not limits:
            return
        usable = [stated for stated in limits if stated.name not in self._not_a_minutes]
        if not self.was_throttled:
            if len(usable) == len(limits):
                self._found = math.inf
            elif math.isinf(self._found):  # the minute's limit is hidden behind a day's
                self._found = self._guess
        self._stated = min(map(self._pace_under, usable), default=math.inf)
        rpm = min((s.limit / self._costs[s.unit] for s in usable), default=None)
        self.stated_rpm = rpm if len(usable) == len(limits) else None

    def _pace_under(self, stated: Stated) -> float:
        """The pace just under a stated limit, or under what another job leaves of it."""
        calls = stated.limit / self._costs[stated.unit]
        whole = calls / 60 * (HEADROOM if stated.unit == "requests" else _TOKEN_HEADROOM)
        left = 1 if stated.remaining is None else stated.remaining / stated.limit
        others = 1 - left - (len(self._starts) + 2) / calls
        if others < _ROOM_FOR_OTHERS / 2:
            return whole
        others *= 60 / min(max(time.monotonic() - self._began, 1), 60)  # it may be as new as this
        share = min(max(1 - others - _ROOM_FOR_OTHERS, 0.45), left / _ROOM_FOR_OTHERS - 1)
        return max(whole * max(share, 0.02), min(whole, _SLOWEST_PER_S))


def _last_minute(moments: deque[float]) -> deque[float]:
    start = time.monotonic() - 60
    while moments and moments[0] <= start:
        moments.popleft()
    return moments
