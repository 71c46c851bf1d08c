"""The part of a reply that answers: the model's own turn, without its thinking."""

import re
import unicodedata

from pancasila.thinking import strip_thinking

_END_OF_TURN = re.compile(
    r"""[<\[][|\uff5c](?:
        eo[tm](?:_id)? | im_end | end[_▁]?of[_▁]?(?:text|turn|sentence)(?:_token)? | return | user
        )[|\uff5c][>\]]
    | <\|end\|>(?!\s*<\|(?:start|channel)\|>)  # in gpt-oss, it also ends the thinking
    | </s> | <eos> | <end_of_turn> | <turn\|>
    """,
    re.VERBOSE | re.IGNORECASE,
)
# How tokenizers spell white space, where tokens were joined and not decoded.
_SPELLED_SPACE = str.maketrans({"Ġ": " ", "▁": " ", "Ċ": "\n"})
_RANGE = re.compile(r"(?:A ?[-\u2013] ?[B-J](?<!\w...)|a-[b-j](?<!\w...))\b")


def own_turn(text: str) -> str:
    """The reply up to its end-of-turn token. A model that is not stopped there talks on."""
    if ("<" in text or "[" in text) and (end := _END_OF_TURN.search(text)):
        text = text[: end.start()]
    return text if text.isascii() else text.translate(_SPELLED_SPACE)


def answer_part(text: str) -> str:
    """The reply's own turn without its thinking, and with plain letters for full-width ones."""
    text = strip_thinking(own_turn(text))
    return text if text.isascii() else unicodedata.normalize("NFKC", text).strip()


def without_ranges(text: str) -> str:
    """The text without "A-D", which names no one option."""
    return _RANGE.sub("…", text) if "-" in text or "\u2013" in text else text
