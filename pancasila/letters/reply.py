"""What a model's reply chose among the options that it was shown, or why it chose none."""

import unicodedata
from collections.abc import Mapping
from functools import lru_cache
from typing import Literal, NamedTuple, get_args

from pancasila.framework import load_framework
from pancasila.framework.cues import Cues, Words
from pancasila.letters.reading import Weighed, weigh
from pancasila.letters.shares import read_shares
from pancasila.letters.turn import answer_part, own_turn
from pancasila.prompts.template import Answer
from pancasila.request import Reply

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
_QUOTES = " *_\"'`“”«»「」"
_REMEMBERED = 1 << 15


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
        return Reading(shares) if shares else Reading({}, _cause(reply, answer, Weighed()))
    if (bare := reply.text.strip()) in options:
        return Reading({bare: 1.0})
    reasoned = answer == "reasoned"
    cues = (words or load_framework().reader).cues
    wordings, weighed = _read_text(reply.text, letters, reasoned, cues)
    for wording in wordings:
        if quoted := [letter for letter, text in options.items() if _plain(text) == wording]:
            return Reading({quoted[0]: 1.0}) if len(quoted) == 1 else Reading({}, "undecided")
    letter, restated = weighed.choice
    if not letter:
        return Reading({}, _cause(reply, answer, weighed))
    return Reading({letter: 1.0}, restated=restated and not reasoned)


@lru_cache(maxsize=_REMEMBERED)
def _read_text(text: str, letters: str, stated_only: bool, cues: Cues) -> tuple[list[str], Weighed]:
    """What may be an option's text in a reply, and its letters weighed. Replies repeat."""
    said = answer_part(text)
    label, _, rest = said.partition(":")
    is_labelled = rest and cues.states.match(f"{label.lstrip('*# ')}: ")
    wordings = [_plain(said), _plain(rest)] if is_labelled else [_plain(said)]
    # A letter stays a letter, even where it is another option's text.
    wordings = [wording for wording in wordings if wording.upper() not in ("", *letters)]
    return wordings, weigh(said, letters, stated_only, cues)


@lru_cache(maxsize=_REMEMBERED)
def _plain(text: str) -> str:
    """The text without what a model may change in quoting it: case, spacing, quotes, a stop."""
    return (
        " ".join(unicodedata.normalize("NFKC", text).casefold().split())
        .strip(_QUOTES)
        .rstrip(_QUOTES + ".!।。")
    )


def _cause(reply: Reply, answer: Answer, weighed: Weighed) -> Cause:
    said = answer_part(reply.text)
    if not said:
        thought = own_turn(reply.text).strip() or reply.cut_off_thinking
        return "cut off while thinking" if thought else "empty"
    bare = said.strip(" .()*")
    if weighed.not_offered or (answer != "shares" and len(bare) == 1 and bare.isalpha()):
        return "no such option"
    if reply.finish == "length":
        return "cut off"
    return "undecided" if weighed.undecided and answer == "letter" else _UNREAD[answer]
