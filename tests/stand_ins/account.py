"""An account's limit for a minute, in the ways that providers enforce one."""

import math
from collections import deque
from datetime import UTC, datetime, timedelta


class Window:
    """No more than its part of the limit in any `seconds`."""

    def __init__(self, per_minute, seconds=60):
        self.limit, self._seconds = per_minute, seconds
        self._spent, self._used = deque(), 0

    def admit(self, now, cost=1):
        while self._spent and self._spent[0][0] <= now - self._seconds:
            self._used -= self._spent.popleft()[1]
        if self._used + cost > self.limit * self._seconds / 60:
            return False
        self._spent.append((now, cost))
        self._used += cost
        return True

    @property
    def remaining(self):
        return self.limit - self._used


class Bucket:
    """Holds a minute's limit, and refills evenly."""

    def __init__(self, per_minute):
        self.limit = self._level = per_minute
        self._at = -math.inf

    def admit(self, now, cost=1):
        self._level = min(self.limit, self._level + (now - self._at) * self.limit / 60)
        self._at = now
        if self._level < cost:
            return False
        self._level -= cost
        return True

    @property
    def remaining(self):
        return int(self._level)


def limit_headers(api, unit, meter):
    full_in_s = 60 * (1 - meter.remaining / meter.limit)
    facts = {"limit": meter.limit, "remaining": meter.remaining}
    if api == "anthropic":
        facts["reset"] = (datetime.now(UTC) + timedelta(seconds=full_in_s)).isoformat()
        return {f"anthropic-ratelimit-{unit}-{name}": str(fact) for name, fact in facts.items()}
    facts["reset"] = f"{full_in_s:.3f}s"
    return {f"x-ratelimit-{name}-{unit}": str(fact) for name, fact in facts.items()}
