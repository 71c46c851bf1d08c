"""Reading a response's fields leniently, since an odd one must not cost a paid reply."""

from collections.abc import Iterable
from typing import Any

Logprobs = tuple[tuple[str, float], ...]
_ROUNDING = 1e-3


def text_in(content: Any) -> str:
    """The answer's text, from a string, a part, or a list of either. Thinking is left out."""
    if content is None or isinstance(content, str):
        return content or ""
    if isinstance(content, list):
        return "".join(map(text_in, content))
    if not isinstance(content, dict):
        raise TypeError(f"its content is {type(content).__name__}, not text")
    if content.get("thought") or content.get("type") in ("thinking", "reasoning", "reasoning_text"):
        return ""
    return text_in(content.get("text") or content.get("parts"))


def count(usage: Any, *names: str) -> int:
    """The sum of these counts of tokens, in which junk counts as 0."""
    total = 0
    for name in names if isinstance(usage, dict) else ():
        if type(tokens := usage.get(name, 0)) is not int:
            text = str(tokens).removesuffix(".0")
            tokens = int(text) if text.isdecimal() and len(text) < 9 else 0
        total += tokens if 0 <= tokens < 10**8 else 0
    return total


def checked_logprobs(pairs: Iterable[tuple[Any, Any]]) -> Logprobs | None:
    """The tokens and log-probabilities, or None if reading any of them fails.

    One odd pair voids all, since the rest would be taken for the whole distribution. A null is
    how JSON writes minus infinity.
    """
    try:
        found = tuple((token, float(logprob)) for token, logprob in pairs if logprob is not None)
    except (ValueError, LookupError, TypeError, AttributeError, OverflowError):
        return None
    sound = all(isinstance(token, str) and logprob <= _ROUNDING for token, logprob in found)
    return found if sound else None
