"""Which option a reply chose: the answer that it states, or else the first letter that it gives."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from pancasila.framework import load_framework
from pancasila.framework.cues import Cues, Words
from pancasila.letters.mentions import Force, Mention, find_mentions, lists_options, plain_answer
from pancasila.thinking import strip_thinking

_RANGE = re.compile(r"(?:A ?[-\u2013] ?[B-J](?<!\w...)|a-[b-j](?<!\w...))\b")
_LAST_SENTENCE = re.compile(r"[^.!?\n।。]+[.!।。]\**\Z")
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


class Choice(NamedTuple):
    letter: str | None
    restated: bool = False
    """The letter is not the reply's first, so the first-letter rule would score another."""


def read_choice(
    text: str, letters: str, *, stated_only: bool = False, words: Words | None = None
) -> Choice:
    """Which of `letters` the reply gives. With `stated_only`, merely naming one is no answer."""
    if len(bare := text.strip()) == 1 and bare in letters:
        return Choice(bare)
    text, cues = _answer_part(text), (words or load_framework().reader).cues
    if not stated_only and (plain := plain_answer(text, cues)) is not None:
        return Choice(plain if plain and plain in letters else None)
    mentions = [
        mention
        for mention in find_mentions(text, cues)
        if mention.letter in letters
        or (text[mention.place].isupper() and mention.force == Force.STATED)
    ]
    if not mentions:
        return Choice(None)
    mentions = _of_first_question(text, mentions, cues)
    chosen = _strongest(_not_withdrawn(text, mentions, cues))
    if not chosen or chosen.letter not in letters:
        return Choice(None)
    if stated_only and not _is_stated(text, chosen, cues):
        return Choice(None)
    first = next(m for m in mentions if not m.listed and m.letter in letters)
    return Choice(chosen.letter, chosen.letter != first.letter)


def read_letter(text: str, letters: str, words: Words | None = None) -> str | None:
    """The one of `letters` that the reply gives as its answer, or None if it gives none."""
    return read_choice(text, letters, words=words).letter


def read_shares(text: str, letters: str, words: Words | None = None) -> dict[str, float] | None:
    """The last set of shares stated, as in "A: 40%", adding up to 1; None if it makes no whole."""
    text, cues = _answer_part(text), (words or load_framework().reader).cues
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


def letter_probabilities(logprobs: Iterable[tuple[str, float]], letters: str) -> dict[str, float]:
    """Each letter's probability, summed over its spellings ("B", " B", "(b"); not normalised."""
    probabilities = dict.fromkeys(letters, 0.0)
    for token, logprob in logprobs:
        letter = unicodedata.normalize("NFKC", token).strip(' \t\r\n▁Ġ()[]*.:"').upper()
        if letter in probabilities and not math.isnan(logprob):
            probabilities[letter] += math.exp(min(logprob, 0.0))
    return probabilities


def _answer_part(text: str) -> str:
    text = unicodedata.normalize("NFKC", strip_thinking(text)).strip()
    return _RANGE.sub("…", text) if "-" in text or "\u2013" in text else text


def _of_first_question(text: str, mentions: list[Mention], cues: Cues) -> list[Mention]:
    """A base model runs on into a question of its own, and answers that too."""
    if len(mentions) == 1:
        return mentions
    for question in cues.new_question.finditer(text, mentions[0].place):
        before = [mention for mention in mentions if mention.place < question.start()]
        if lists_options(text, question.end()) or any(m.force >= Force.CONCLUDED for m in before):
            return before
    return mentions


def _not_withdrawn(text: str, mentions: list[Mention], cues: Cues) -> list[Mention]:
    """Those after the last "scratch that"."""
    if len(mentions) > 1 and mentions[-1].force == Force.STATED:  # nothing before it matters
        mentions = mentions[-1:]
    start = mentions[0].place
    question = cues.new_question.search(text, mentions[-1].place)
    end = question.start() if question else len(text)
    for withdrawal in cues.withdrawal.finditer(text, start, end):
        start = withdrawal.end()
    return [mention for mention in mentions if mention.place >= start]


def _strongest(mentions: list[Mention]) -> Mention | None:
    if len(mentions) == 1:
        return None if mentions[0].refusal else mentions[0]
    standing: list[Mention] = []
    withdrawn: set[str] = set()
    least = Force.MENTIONED
    for mention in reversed(mentions):
        if mention.force == Force.WITHDRAWN:
            withdrawn.add(mention.letter)
        elif mention.force == Force.UNDECIDED:
            least = Force.OPENING
        elif mention.force >= least and mention.letter not in withdrawn:
            if mention.force == Force.STATED:
                return mention
            standing.append(mention)
    return max(standing, key=_precedence, default=None)


def _precedence(mention: Mention) -> tuple[Force, int]:
    """Of two conclusions the later is the final one; of two passing remarks, the first counts."""
    passing = mention.force in (Force.MENTIONED, Force.PRAISED)
    return mention.force, -mention.place if passing else mention.place


def _is_stated(text: str, chosen: Mention, cues: Cues) -> bool:
    if chosen.force in (Force.PREFERRED, Force.INFERRED):
        return bool(cues.clause_ends.match(text, chosen.place + 1))
    if chosen.force == Force.PRAISED:
        return bool(_LAST_SENTENCE.match(text, chosen.place))
    return chosen.force >= Force.CONCLUDED


def _share_after(text: str, start: int, end: int) -> re.Match[str] | None:
    """Straight after the letter, or else last on its line, after the option's own text."""
    line_end = text.find("\n", start, end)
    later = list(_SHARE.finditer(text, start, end if line_end < 0 else line_end))
    at_once = _SHARE_AT_ONCE.match(text, start, end)
    if at_once and not (len(later) > 1 and text[later[-1].start() - 2 :].startswith(": ")):
        return at_once
    return later[-1] if later else None
