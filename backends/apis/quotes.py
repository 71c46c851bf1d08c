"""Removing our own text from an error, so that a quoted dilemma is never read as its cause."""

import html
import re
from dataclasses import replace
from itertools import groupby

from pancasila.backends.apis.client import CallError
from pancasila.request import Request

_SHORTEST_QUOTE = 16  # letters; a shorter match may be chance
_ESCAPE = re.compile(r"\\+(?:u([0-9a-fA-F]{4})|[nrt])")
_QUOTED_WORDS = re.compile(r"""(?<!\w)["'`“‘]([^"'`“”‘’]+\s[^"'`“”‘’]+)["'`”’]""")  # noqa: RUF001
_CUT = "[…]"


def without_quotes(error: CallError, request: Request) -> CallError:
    """The error, with whatever its message repeats of the request's text cut out.

    Only letters and digits are compared, since servers escape, rewrap and shorten what they quote.
    """
    ours = _letters(_unescaped(" ".join(turn["content"] for turn in request.messages)))
    message = _QUOTED_WORDS.sub(
        lambda found: _CUT if _letters(found[1]) in ours else found[0], _unescaped(error.message)
    )
    places = [at for at, character in enumerate(message) if character.isalnum()]
    theirs, quoted = _letters(message), set[int]()
    for start in range(len(theirs) - _SHORTEST_QUOTE + 1):
        if theirs[start : start + _SHORTEST_QUOTE] in ours:
            quoted.update(range(places[start], places[start + _SHORTEST_QUOTE - 1] + 1))
    runs = groupby(range(len(message)), key=quoted.__contains__)
    kept = (_CUT if is_quote else "".join(message[at] for at in run) for is_quote, run in runs)
    return replace(error, message="".join(kept))


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1] or "20", 16)), html.unescape(text))


def _letters(text: str) -> str:
    return "".join(character.lower()[0] for character in text if character.isalnum())
