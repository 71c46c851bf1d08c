"""What an API's error means: wait, try again, adapt, or stop."""

import math
import re
from collections.abc import Iterator
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from enum import Enum, auto

from pancasila.backends.apis.client import CallError, Setting
from pancasila.models.provider import Provider

LONGEST_WAIT_S = 300


class Fault(Enum):
    THROTTLED = auto()
    SERVER = auto()
    LOST = auto()
    """No usable response came, so the call may have been billed."""
    BLOCKED = auto()
    CAP_TOO_SMALL = auto()
    REJECTED = auto()
    """This request is at fault; others may do."""
    FATAL = auto()


_GATEWAY_GAVE_UP = 502, 504, 520, 524  # the model behind it may have answered
_CODE_FIELDS = "code", "type", "status", "reason", "error_code", "error_type", "quotaId"
# A failed line of a batch has only Anthropic's type, OpenAI's code, or Google's name or number.
_CODES_BY_STATUS = {
    401: {"authentication_error", "UNAUTHENTICATED", "16"},
    402: {"billing_error"},
    403: {"permission_error", "PERMISSION_DENIED", "7"},
    404: {"not_found_error", "NOT_FOUND", "5"},
    429: {"rate_limit_error", "rate_limit_exceeded", "RESOURCE_EXHAUSTED", "8"},
    500: {"api_error", "server_error", "INTERNAL", "13"},
    503: {"overloaded_error", "UNAVAILABLE", "14"},
    504: {"timeout_error", "DEADLINE_EXCEEDED", "4"},
}
_NO_CREDIT = re.compile(
    r"insufficient_quota|credit.balance|(spend|spending|usage).(limit|cap\b)|credits are depleted",
    re.I,
)
_DAILY_LIMIT = re.compile(r"per.?day|daily", re.I)
_NO_ACCESS = re.compile(
    r"API.key.(not.valid|invalid|expired)|model.not.(found|exist)|PUP_LIMITED_DISABLED", re.I
)
_BLOCKED = re.compile(
    r"content_filter|blocked by content filtering|policy_violation|(bio|cyber)_policy"
    r"|invalid_prompt|flagged_input|input was flagged",
    re.I,
)
_CAP = r"max_(completion_|output_)?tokens"
_CAP_TOO_SMALL = re.compile(
    rf"output limit was reached|{_CAP}.*(below minimum|at least \d+\W*$|>= ?\d)"
)
_UNKNOWN = r"unsupported|not supported|unrecognized|unknown|not permitted"
_REFUSALS: dict[Setting, re.Pattern[str]] = {
    "cap_field": re.compile(rf"^(?=.*{_CAP})(?=.*({_UNKNOWN}))", re.I | re.S),
    "top_logprobs": re.compile(r"logprobs.*\d", re.I | re.S),
    "logprobs": re.compile(r"logprobs", re.I),
    "schema": re.compile(r"response_format|json_?schema|output_config|json mode", re.I),
    "seed": re.compile(r"\bseed\b", re.I),
    "thinking": re.compile(r"thinking|reasoning|思考", re.I),
    "system": re.compile(r"system|developer instruction|roles must alternate", re.I),
    "temperature": re.compile(r"temperature|anthropic-version", re.I),
    "decoding": re.compile(
        r"penalty|top.?[kp]\b|min.p\b"
        r"|(unrecognized|unexpected|unknown|extra).{0,20}(field|param|arg|input)",
        re.I,
    ),
}
_PLAIN_REFUSAL = re.compile(
    rf"{_UNKNOWN}|not (support|enabled|allowed)|deprecated|invalid|must be|only|less than|at most",
    re.I,
)


def classify(error: CallError, provider: Provider) -> Fault:
    """What the error means, by its status, its codes and its message.

    The rest of its body is never searched. Pass the error of a request through
    `quotes.without_quotes` first, since the message too may repeat our text.
    """
    if error.status is None:
        return Fault.LOST if error.sent else Fault.SERVER
    codes = _codes(error)
    status = error.status or _status_among(codes)
    said = " ".join([error.message, *codes])

    def is_among(known: tuple[str, ...]) -> bool:
        return any(code in codes or (" " in code and code in error.message) for code in known)

    if status in _GATEWAY_GAVE_UP:
        return Fault.LOST
    if status >= 500 or status in (408, 409):
        return Fault.FATAL if _too_long(error) else Fault.SERVER
    if status in (200, 400, 403) and (_BLOCKED.search(said) or is_among(provider.blocked_codes)):
        return Fault.BLOCKED
    if status == 403 and _REFUSALS["logprobs"].search(error.message):
        return Fault.REJECTED
    if status == 402 and retry_after(error) is not None and not _too_long(error):
        return Fault.THROTTLED  # calls in flight hold the credit for a moment
    if status in (401, 402, 403, 404, 410) or is_among(provider.quota_codes):
        return Fault.FATAL
    used_up = _NO_CREDIT.search(said) or (status in (200, 429) and _DAILY_LIMIT.search(said))
    if _NO_ACCESS.search(said) or (used_up and not is_among(provider.wait_codes)):
        return Fault.FATAL
    if status == 429 and "request too large" in said.lower():  # for the whole of a minute's tokens
        return Fault.REJECTED
    if status == 429:
        return Fault.FATAL if _too_long(error) else Fault.THROTTLED
    if status == 200:
        return Fault.LOST
    return Fault.CAP_TOO_SMALL if _CAP_TOO_SMALL.search(error.message) else Fault.REJECTED


def refused_settings(error: CallError) -> list[Setting]:
    """The settings that a rejection mentions, in the order in which to try without them."""
    said = f"{error.message} {error.body.get('param') if isinstance(error.body, dict) else ''}"
    return [setting for setting, pattern in _REFUSALS.items() if pattern.search(said)]


def refuses_plainly(error: CallError) -> bool:
    """Whether the error is worded as a refusal, and so is unlikely to pass by itself."""
    return bool(_PLAIN_REFUSAL.search(error.message))


def retry_after(error: CallError) -> float | None:
    """The wait that the server asks for, in seconds; None where it is absent or junk."""
    header = error.headers.get("retry-after", "")
    in_body = next((str(value) for name, value in _fields(error.body) if name == "retryDelay"), "")
    for text, unit in (
        (error.headers.get("retry-after-ms", ""), 0.001),
        (header, 1),
        (in_body.removesuffix("s"), 1),
    ):
        try:
            if math.isfinite(seconds := float(text) * unit) and seconds >= 0:
                return seconds
        except ValueError:
            continue
    try:
        moment = parsedate_to_datetime(header)
    except ValueError:
        return None
    return max(
        0.0, (moment.replace(tzinfo=moment.tzinfo or UTC) - datetime.now(UTC)).total_seconds()
    )


def _too_long(error: CallError) -> bool:
    return (retry_after(error) or 0) > LONGEST_WAIT_S


def _codes(error: CallError) -> set[str]:
    """The error's own codes and types, at any depth. OpenRouter marks a block by a field's name."""
    return {
        name if name == "flagged_input" else str(value)
        for name, value in _fields(error.body)
        if name == "flagged_input" or (name in _CODE_FIELDS and " " not in str(value))
    }


def _status_among(codes: set[str]) -> int:
    """The HTTP status that a live call would have had."""
    stated = (int(code) for code in sorted(codes) if re.fullmatch(r"[45]\d\d", code))
    implied = (status for status, known in _CODES_BY_STATUS.items() if known & codes)
    return next(stated, None) or next(implied, 400)


def _fields(body: object) -> Iterator[tuple[str, object]]:
    """Every name in a JSON body that has a plain value, with that value."""
    if isinstance(body, list):
        for each in body:
            yield from _fields(each)
    elif isinstance(body, dict):
        for name, value in body.items():
            yield from _fields(value) if isinstance(value, dict | list) else [(name, value)]
