"""The limits that a response's headers state, in OpenAI's names or Anthropic's."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Literal, NamedTuple

Unit = Literal["requests", "tokens", "input-tokens", "output-tokens"]

_NAMES: tuple[tuple[Unit, str], ...] = (
    ("requests", "x-ratelimit-{}-requests"),
    ("tokens", "x-ratelimit-{}-tokens"),
    ("tokens", "x-ratelimit-{}-project-tokens"),
    ("requests", "anthropic-ratelimit-requests-{}"),
    # Anthropic's plain "tokens" only repeats whichever of these two is nearer its limit.
    ("input-tokens", "anthropic-ratelimit-input-tokens-{}"),
    ("output-tokens", "anthropic-ratelimit-output-tokens-{}"),
)
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400, "": 1}


class Stated(NamedTuple):
    name: str
    unit: Unit
    limit: int
    remaining: int | None
    full_in_s: float


def stated_limits(headers: Mapping[str, str]) -> list[Stated]:
    """Those with a usable number. Azure, for one, sends -1."""
    return [
        Stated(
            name,
            unit,
            limit,
            _number(headers.get(name.format("remaining"), "")),
            _full_in_s(headers.get(name.format("reset"), ""), headers.get("date", "")),
        )
        for unit, name in _NAMES
        if (limit := _number(headers.get(name.format("limit"), "")))
    ]


def _number(text: str) -> int | None:
    return int(text) if text.isdecimal() and len(text) < 16 else None


def _full_in_s(reset: str, date: str) -> float:
    """From a duration such as 6m0s, or a time, by the server's clock where it tells it."""
    if "T" not in reset:
        parts = re.findall(r"(\d+(?:\.\d+)?)(ms|[smhd]|)", reset)
        return sum(float(number) * _SECONDS[unit] for number, unit in parts)
    try:
        now = parsedate_to_datetime(date) if date else datetime.now(UTC)
        return (datetime.fromisoformat(reset) - now).total_seconds()
    except (ValueError, TypeError):
        return 0
