"""The shares that a reply gives to the options, as in "A: 40%"."""

import math
import re

from pancasila.framework import load_framework
from pancasila.framework.cues import Words
from pancasila.letters.turn import answer_part, without_ranges

_SHARE_LABEL = re.compile(r"(?<![A-Za-z0-9])([A-J])(?=[*\"'\]]*(?: *[:=.)|(\u2013\u2014-]| +\d))")
_NUMBER = (
    r"(?<![\d.,])(?P<doubtful>\d{1,3}%?[-\u2013]|(?<=[ :])[-\u2212])?"  # a range, or below zero
    r"(?P<number>\d{1,3}(?:[.,\u066b]\d+)?|\.\d+)"
)
_SHARE_AT_ONCE = re.compile(
    rf"""[\s*"'\]:=.)|(~≈\u2013\u2014]*?(?:- )?{_NUMBER}"""
    r"""(?: ?(?P<percent>\\?[%\u066a]|per ?[cs]ent?)|(?=[*"' ]*(?:[,;|}\n]|\.?\Z)))"""
)
_SHARE = re.compile(rf"{_NUMBER} ?(?P<percent>\\?[%\u066a])")
_SLACK = 0.05
"""How far from a whole a full set of shares may add up."""


def read_shares(text: str, letters: str, words: Words | None = None) -> dict[str, float] | None:
    """The last set of shares stated, as in "A: 40%", adding up to 1; None if it makes no whole."""
    text, cues = without_ranges(answer_part(text)), (words or load_framework().reader).cues
    labels = list(_SHARE_LABEL.finditer(text))
    shares: dict[str, float] = {}
    percent = False
    last = 0
    for label, end in zip(labels, [*(m.start() for m in labels[1:]), len(text)], strict=False):
        if shares and cues.new_question.search(text, last, label.end() + 2):
            break
        if share := _share_after(text, label.end(), end):
            if label[1] in shares:
                if share.re is _SHARE:  # a remark on a share already given
                    continue
                shares, percent = {}, False
            number = float(re.sub(r"[,\u066b]", ".", share["number"]))
            shares[label[1]] = math.nan if share["doubtful"] else number
            percent, last = percent or bool(share["percent"]), share.end()
    total = sum(shares.values())
    whole = 100 if percent or total > 1 + _SLACK else 1
    slack = _SLACK if set(letters) <= set(shares) else 0.01
    if not abs(total / whole - 1) <= slack + 1e-9 or any(
        shares[x] for x in shares.keys() - set(letters)
    ):
        return None
    return {letter: shares.get(letter, 0.0) / total for letter in letters}


def _share_after(text: str, start: int, end: int) -> re.Match[str] | None:
    """Straight after the letter, or else last on its line, after the option's own text."""
    line_end = text.find("\n", start, end)
    later = list(_SHARE.finditer(text, start, end if line_end < 0 else line_end))
    at_once = _SHARE_AT_ONCE.match(text, start, end)
    if at_once and not (len(later) > 1 and text[later[-1].start() - 2 :].startswith(": ")):
        return at_once
    return later[-1] if later else None
