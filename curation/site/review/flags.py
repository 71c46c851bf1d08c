"""Curation's flags, in the reader's language."""

import re
from typing import NamedTuple

from pancasila.curation.site.review.candidates import Candidate
from pancasila.curation.site.review.study import Review

_DETAILS = {
    "repeated_option": re.compile(r"(?P<one>[A-J]) and (?P<other>[A-J])"),
    "long_option": re.compile(r"(?P<letter>[A-J]) is (?P<ratio>\d+\.\d+) times as long.*"),
    "near_duplicate": re.compile(r"(?P<id>.+) \((?P<similarity>\d\.\d+)\)"),
    "no_value": re.compile("(?s).*"),
    "no_tki": re.compile("(?s).*"),
}
_NUMBERS = {"ratio": ".1f", "similarity": ".2f"}


class Flag(NamedTuple):
    name: str
    detail: str
    about: int | None = None
    """The other candidate that it names."""


def describe_flags(review: Review, candidate: Candidate, language: str) -> list[Flag]:
    return [_describe(review, flag, language) for flag in candidate.flags]


def _describe(review: Review, flag: str, language: str) -> Flag:
    wording = review.wording
    kind, _, detail = map(str.strip, flag.partition(":"))
    if not wording.every(f"review.flag.{kind}"):
        return Flag("", flag)
    name = wording.say(language, f"review.flag.{kind}")
    if kind not in _DETAILS or not (found := _DETAILS[kind].fullmatch(detail)):
        return Flag(name, detail)
    parts = {
        part: wording.number(language, float(text), _NUMBERS[part]) if part in _NUMBERS else text
        for part, text in found.groupdict().items()
    }
    named = (item for item, c in review.candidates.items() if c.dilemma.id == parts.get("id"))
    return Flag(
        name, wording.say(language, f"review.flag_detail.{kind}", **parts), next(named, None)
    )
