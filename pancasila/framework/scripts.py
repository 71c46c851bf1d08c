"""Words in any script, including those written without spaces."""

import math
import re
from collections.abc import Iterable
from itertools import pairwise

import regex

_UNSPACED = r"\p{Han}\p{Hiragana}\p{Katakana}ー\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Javanese}"
_PLAIN_WORD = re.compile(r"\w+")
# Python's \w leaves out the vowel signs of these scripts, and so breaks their words apart.
_BEYOND_PLAIN = re.compile(r"[\u0590-\u1cff\u3040-\uabff\uf900-\ufdff\U00020000-\U0003ffff]")
_WORD = regex.compile(rf"(?V1)((?:[\w&&[{_UNSPACED}]]\p{{M}}*)+)|(\w[\w--[{_UNSPACED}]]*)")
_CHARACTER = regex.compile(r"\X")
_JOINS_ITS_NEIGHBOURS = regex.compile(rf"[{_UNSPACED}\p{{Hangul}}\W]")
_CHARACTERS_A_WORD = 2
_LEAST_CAP = 16
_LETTER = r"[^\s.,:;!?()*\"']"
_WILDCARDS = {"?": _LETTER, "*": f"{_LETTER}{{0,20}}", "'": "['\u2019]"}
_EDGE = r"(?<!\w)"


def words(text: str) -> list[str]:
    """In lower case. Where no space marks a word's end, each pair of characters stands for one."""
    if text.isascii() or not _BEYOND_PLAIN.search(text):
        return _PLAIN_WORD.findall(text.lower())
    found: list[str] = []
    for run, word in _WORD.findall(text.lower()):
        found += [a + b for a, b in pairwise(_CHARACTER.findall(run))] or [run or word]
    return found


def count_words(text: str) -> int:
    """What spaces set apart; without spaces, an estimate of one word to two characters."""
    runs = [run for run, _ in _WORD.findall(text) if run] if _BEYOND_PLAIN.search(text) else []
    if not runs:
        return len(text.split())
    characters = sum(len(_CHARACTER.findall(run)) for run in runs)
    return math.ceil(characters / _CHARACTERS_A_WORD) + len(_WORD.findall(text)) - len(runs)


def cap_for(labels: Iterable[str]) -> int:
    """Tokens enough for any of these replies. A rare script may take a token for each byte."""
    return max(_LEAST_CAP, *(len(label.encode()) for label in labels))


def any_of(phrases: Iterable[str]) -> str:
    """A pattern for these phrases as whole words. In one, ? is any letter and * any letters."""
    by_start: dict[str, list[str]] = {}
    for phrase in sorted({p.lower() for p in phrases}, key=lambda p: (-len(p), p)):
        start, *rest = (_WILDCARDS.get(character) or re.escape(character) for character in phrase)
        ending = r"(?!\w)" * _has_edge(phrase[-1])
        by_start.setdefault(_EDGE * _has_edge(phrase[0]) + start, []).append("".join(rest) + ending)
    # Grouped by their first letter, so that most places in a text are passed over at once.
    groups = [f"{start}(?:{'|'.join(rests)})" for start, rests in by_start.items()]
    edged = [group.removeprefix(_EDGE) for group in groups if group.startswith(_EDGE)]
    bare = "".join(f"|{group}" for group in groups if not group.startswith(_EDGE))
    return f"(?i:{_EDGE}(?:{'|'.join(edged) or '(?!)'}){bare})"


def _has_edge(character: str) -> bool:
    return character in "*?" or not _JOINS_ITS_NEIGHBOURS.match(character)
