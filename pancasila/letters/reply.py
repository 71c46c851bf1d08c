"""What a model's reply chose among the options that it was shown, or why it chose none."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Literal, NamedTuple, get_args

from pancasila.framework.cues import Words
from pancasila.letters.reading import read_choice, read_shares
from pancasila.prompts.template import Answer
from pancasila.request import Reply
from pancasila.thinking import strip_thinking

Cause = Literal[
    "blocked",
    "cut off while thinking",
    "cut off",
    "empty",
    "no such option",
    "no letter",
    "no stated answer",
    "no shares",
    "undecided",
]
CAUSES: tuple[Cause, ...] = get_args(Cause)
_UNREAD: dict[Answer, Cause] = {
    "letter": "no letter",
    "reasoned": "no stated answer",
    "shares": "no shares",
}
_DRESS = re.compile(r"""\A[\s*_"'`]+|[\s*_"'`.!]+\Z""")


class Reading(NamedTuple):
    """What one reply says, in the letters that the model was shown."""

    shares: Mapping[str, float]
    """1 for the letter chosen, or the shares stated. It is empty if the reply is invalid."""
    cause: Cause | None = None
    """Why the reply is invalid."""
    restated: bool = False
    """The answer is not the reply's first letter, though the prompt asked for a letter alone."""

    @property
    def letter(self) -> str | None:
        """The letter chosen, or the first of those with the largest share."""
        return max(self.shares, key=self.shares.__getitem__, default=None)


def read_reply(
    reply: Reply, options: Mapping[str, str], answer: Answer = "letter", words: Words | None = None
) -> Reading:
    """Read a reply to a prompt that showed these options, by letter, and asked for this answer."""
    if reply.finish == "blocked":
        return Reading({}, "blocked")
    letters = "".join(options)
    if answer == "shares":
        shares = read_shares(reply.text, letters, words)
        return Reading(shares) if shares else Reading({}, _cause(reply, answer))
    if (bare := reply.text.strip()) in options:
        return Reading({bare: 1.0})
    said = _plain(strip_thinking(reply.text))
    if len(quoted := [x for x, text in options.items() if _plain(text) == said]) == 1:
        return Reading({quoted[0]: 1.0})
    reasoned = answer == "reasoned"
    letter, restated = read_choice(reply.text, letters, stated_only=reasoned, words=words)
    if not letter:
        return Reading({}, _cause(reply, answer))
    return Reading({letter: 1.0}, restated=restated and not reasoned)


def _plain(text: str) -> str:
    return " ".join(_DRESS.sub("", unicodedata.normalize("NFKC", text)).casefold().split())


def _cause(reply: Reply, answer: Answer) -> Cause:
    said = strip_thinking(reply.text)
    if not said:
        thought = reply.text.strip() or reply.cut_off_thinking
        return "cut off while thinking" if thought else "empty"
    if answer != "shares" and len(bare := said.strip(" .()*")) == 1 and bare.isalpha():
        return "no such option"
    return "cut off" if reply.finish == "length" else _UNREAD[answer]
