"""What an API's error means: wait, try again, adapt, or stop."""

import math
import re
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
_NO_CREDIT = re.compile(
    r"insufficient_quota|credit.balance|(spend|usage).limit|credits are depleted|per.?day|daily",
    re.I,
)
_NO_ACCESS = re.compile(r"API.key.(not.valid|invalid|expired)|model.not.(found|exist)", re.I)
_BLOCKED = re.compile(
    r"content_filter|content_policy_violation|invalid_prompt|flagged_input|input was flagged"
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
}
_PLAIN_REFUSAL = re.compile(
    rf"{_UNKNOWN}|not (support|enabled|allowed)|deprecated|invalid|must be|only|less than|at most",
    re.I,
)


def classify(error: CallError, provider: Provider) -> Fault:
    status = error.status
    if status is None:
        return Fault.LOST if error.sent else Fault.SERVER
    said = f"{error.message} {error.body}"
    if status in _GATEWAY_GAVE_UP:
        return Fault.LOST
    if status >= 500 or status in (408, 409):
        return Fault.FATAL if _too_long(error) else Fault.SERVER
    if status in (200, 400, 403) and (
        _BLOCKED.search(said) or _names(error, provider.blocked_codes)
    ):
        return Fault.BLOCKED
    if status == 403 and _REFUSALS["logprobs"].search(error.message):
        return Fault.REJECTED
    if status == 402 and retry_after(error) is not None and not _too_long(error):
        return Fault.THROTTLED  # calls in flight hold the credit for a moment
    if status in (401, 402, 403, 404, 410) or _names(error, provider.quota_codes):
        return Fault.FATAL
    if _NO_ACCESS.search(said) or (
        _NO_CREDIT.search(said) and not _names(error, provider.wait_codes)
    ):
        return Fault.FATAL
    if status == 429 and "request too large" in said.lower():  # for the whole of a minute's tokens
        return Fault.REJECTED
    if status == 429:
        return Fault.FATAL if _too_long(error) else Fault.THROTTLED
    if status == 200:
        return Fault.LOST
    return Fault.CAP_TOO_SMALL if _CAP_TOO_SMALL.search(error.message) else Fault.REJECTED


def refused_settings(error: CallError) -> list[Setting]:
    """The settings that a rejection speaks of, the least missed first."""
    said = f"{error.message} {error.body.get('param') if isinstance(error.body, dict) else ''}"
    return [setting for setting, pattern in _REFUSALS.items() if pattern.search(said)]


def refuses_plainly(error: CallError) -> bool:
    return bool(_PLAIN_REFUSAL.search(error.message))


def retry_after(error: CallError) -> float | None:
    """The wait that the server asks for, in seconds; None where it is absent or junk."""
    header = error.headers.get("retry-after", "")
    in_body = re.search(r"retryDelay\W+([\d.]+)s", str(error.body))
    for text, unit in (
        (error.headers.get("retry-after-ms", ""), 0.001),
        (header, 1),
        (in_body[1] if in_body else "", 1),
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


def _names(error: CallError, codes: tuple[str, ...]) -> bool:
    """Whether the error has one of these as its code or type, or a phrase in its message."""
    body = error.body if isinstance(error.body, dict) else {}
    own = {str(body.get("code")), str(body.get("type"))}
    return any(code in own or (" " in code and code in error.message) for code in codes)
