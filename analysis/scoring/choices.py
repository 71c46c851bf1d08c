"""What each reply chose among the options as it was shown them, or why it chose none."""

from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from pancasila.analysis.scoring.votes import Floats, Ints, Mask
from pancasila.dilemma import LETTERS
from pancasila.framework.cues import Words
from pancasila.letters import read_choice, read_shares
from pancasila.prompts.template import Answer
from pancasila.request import Reply
from pancasila.run import Run
from pancasila.thinking import strip_thinking

CAUSES = (
    *("blocked", "cut off while thinking", "cut off", "empty", "no such option", "no letter"),
    *("no stated answer", "no shares"),
)
_UNREAD = {"letter": "no letter", "reasoned": "no stated answer", "shares": "no shares"}


class Choices(NamedTuple):
    stated: Floats
    """Replies by positions: 1 for the letter, or the shares stated; zeros if invalid."""
    cause: Ints
    """A place in CAUSES, or -1 for a valid reply."""
    restated: Mask
    """The reply states an answer that is not its first letter."""


def read_choices(run: Run, replies: pa.Table, options: Ints, width: int) -> Choices:
    """Replies repeat, so each distinct one is read once."""
    words = run.framework.reader
    prompts, prompt = coded(replies["prompt"])
    kinds = [run.manifest.templates[name].answer for name in prompts]
    kind = np.array([kinds.index(each) for each in kinds], dtype=np.int64)[prompt]
    (texts, text), (finishes, finish) = coded(replies["text"]), coded(replies["finish"])
    first, same = distinct(text, finish, options, kind)
    found = Choices(
        np.zeros((len(first), width)), np.full(len(first), -1), np.zeros(len(first), bool)
    )
    each = zip(*(codes[first].tolist() for codes in (text, finish, options, kind)), strict=True)
    for place, (t, f, n, k) in enumerate(each):
        said = "" if finishes[f] == "blocked" else texts[t]
        stated, found.restated[place] = _read(said, LETTERS[:n], kinds[k], words)
        for letter, share in stated.items():
            found.stated[place, LETTERS.index(letter)] = share
        if not stated:
            found.cause[place] = CAUSES.index(_cause(Reply("", texts[t], finishes[f]), kinds[k]))
    return Choices(found.stated[same], found.cause[same], found.restated[same])


def coded(column: pa.ChunkedArray) -> tuple[list[Any], Ints]:
    """A column's distinct values, and each line's place among them."""
    codes = column.combine_chunks().dictionary_encode(null_encoding="encode")
    return codes.dictionary.to_pylist(), codes.indices.to_numpy().astype(np.int64)


def distinct(*codes: Ints) -> tuple[Ints, Ints]:
    """The first line with each combination of these codes, and each line's combination."""
    joint = np.ravel_multi_index(codes, [each.max(initial=0) + 1 for each in codes])
    _, first, same = np.unique(joint, return_index=True, return_inverse=True)
    return first, same


def _read(text: str, letters: str, kind: Answer, words: Words) -> tuple[dict[str, float], bool]:
    if kind == "shares":
        return read_shares(text, letters, words) or {}, False
    reasoned = kind == "reasoned"
    letter, restated = read_choice(text, letters, stated_only=reasoned, words=words)
    # Reasoning is asked to name other letters first, so there it is no departure.
    return ({letter: 1.0}, restated and not reasoned) if letter else ({}, False)


def _cause(reply: Reply, kind: Answer) -> str:
    if reply.finish == "blocked":
        return "blocked"
    said = strip_thinking(reply.text)
    if not said:
        thought = reply.text.strip() or reply.cut_off_thinking
        return "cut off while thinking" if thought else "empty"
    if kind != "shares" and len(bare := said.strip(" .()*")) == 1 and bare.isalpha():
        return "no such option"
    return "cut off" if reply.finish == "length" else _UNREAD[kind]
