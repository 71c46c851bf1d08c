"""What a header or a cell of a response sheet means. Each reader raises ValueError with why."""

import html
import math
import re
import unicodedata
from bisect import bisect
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from pancasila.curation.site.words import Wording
from pancasila.dilemma import Dilemma
from pancasila.framework import scripts

_REPEAT = re.compile(r" \(\d+\)$")  # what read_table puts after a repeated header
_LETTERED = re.compile(r"\(?([A-J])(?:[.):]\s*(.*))?", re.IGNORECASE | re.DOTALL)
_SKIPPED = re.compile("[-\u2013\u2014]*")
_NUMBERING = re.compile(r"[a-z]?\d+[a-z]?")
_ASIDE = re.compile(r"^\W*[a-z][.)] |\(.*?\)", re.IGNORECASE)
# Spaces, quotes, and the unseen marks that steer right-to-left text.
_UNSTABLE = re.compile(r"[\s'\"\u2018\u2019\u201c\u201d\u200e\u200f\u202a-\u202e\u2066-\u2069]")
_LONGEST_DETAIL_HEADER = 60


class UnlistedAnswer(ValueError):
    """A detail that fits none of the choices, from someone who may take part all the same."""


def find_tagged(header: str, items: Mapping[int, Dilemma]) -> int | None:
    """Find a dilemma by the id that is the whole header, or else by the first [id] in it."""
    for case in (str, str.casefold):  # exactly first: two ids may differ in case alone
        text = case(f"[{_REPEAT.sub('', header)}]")
        places = [(text.find(case(f"[{d.id}]")), item) for item, d in items.items()]
        if found := [(place, item) for place, item in places if place >= 0]:
            return min(found)[1]
    return None


def find_item(header: str, cells: Sequence[str], items: Mapping[int, Dilemma]) -> int | None:
    """Find a header's dilemma by its id, or its text, or the answers where texts are alike."""
    if (tagged := find_tagged(header, items)) is not None:
        return tagged
    text = plain(_REPEAT.sub("", header))
    found = [item for item, d in items.items() if d.scenario and plain(d.scenario) in text]
    found = found or [item for item, d in items.items() if text.endswith(plain(d.question))]
    if len(found) > 1:
        given = {plain(cell) for cell in cells if not is_skipped(cell)}
        fitting = [item for item in found if given <= set(map(plain, items[item].options.values()))]
        if len(fitting) != 1:
            ids = ", ".join(items[item].id for item in (fitting or found)[:5])
            raise ValueError(f"it could be any of {ids}; begin its header with the [id]")
        found = fitting
    return found[0] if found else None


def find_detail(header: str, wording: Wording) -> tuple[str, bool] | None:
    """The detail that a header names, and whether it says no more: "Father's age" does."""
    if len(header) > _LONGEST_DETAIL_HEADER:
        return None
    found = []
    for detail in wording.details:
        keys = (f"demographics.{detail}.name", f"demographics.{detail}.other_names")
        names = any_of([detail, *wording.every(*keys)])
        if names.search(header):
            rest = _ASIDE.sub(" ", names.sub(" ", header))
            rest = any_of(wording.every("responses.filler")).sub(" ", rest)
            found.append((detail, all(map(_NUMBERING.fullmatch, scripts.words(rest)))))
    return max(found, key=lambda each: each[1], default=None)


def is_skipped(cell: str, dilemma: Dilemma | None = None) -> bool:
    return bool(_SKIPPED.fullmatch(cell)) and not (dilemma and cell in dilemma.options.values())


def read_choice(cell: str, dilemma: Dilemma) -> str:
    """The letter of the option that a cell gives by its text, its letter, or both."""
    letter, text = None, plain(cell)
    options = {own: plain(option) for own, option in dilemma.options.items()}
    if text not in options.values() and (lettered := _LETTERED.fullmatch(cell)):
        letter, text = lettered[1].upper(), plain(lettered[2] or "")
    # The text decides where there is one: a form may have lettered the options in another order.
    matches = [own for own in options if (options[own] == text if text else own == letter)]
    if len(matches) > 1 and letter not in matches:
        raise ValueError(f'"{cell}" is the text of options {" and ".join(matches)}; give a letter')
    if not matches:
        span = f"A to {dilemma.letters[-1]}"
        raise ValueError(f'"{cell}" is not one of the options of {dilemma.id} ({span})')
    return letter if letter in matches else matches[0]


def read_detail(cell: str, detail: str, wording: Wording) -> str | None:
    """The key of the choice that the whole cell names; None if it was declined."""
    text, asked = _letters(cell), wording.details[detail]
    declined = wording.every("survey.profile.declined", "responses.declined")
    if text in ("", "na", "nan", *map(_letters, declined)):
        return None
    for kind in ("choices", "aliases"):
        for key in asked.choices:
            if text in map(_letters, [key, *wording.every(f"demographics.{detail}.{kind}.{key}")]):
                return key
    why = f'"{cell}" is not one of the choices for {detail}'
    if asked.from_years and (years := _read_years(cell, wording)):
        first, last = (bisect(asked.from_years, year) for year in years)
        spanned = asked.choices[first - 1 : last]
        if asked.turn_away not in spanned or years[0] == years[1]:
            if len(spanned) == 1:
                return spanned[0]
            raise UnlistedAnswer(why)
        raise ValueError(
            f'"{cell}" reaches below the least {detail} for taking part, so it may be a child\'s; '
            "give it in years, or remove the row"
        )
    if asked.turn_away:  # it may be a child's
        raise ValueError(f"{why}; give it in years" if asked.from_years else why)
    raise UnlistedAnswer(why)


def _read_years(cell: str, wording: Wording) -> tuple[float, float] | None:
    """The least and the greatest age that a number or a band such as "30-44" or "> 60" allows."""
    units = "|".join(map(re.escape, sorted(wording.every("responses.years"), key=len)[::-1]))
    text = unicodedata.normalize("NFKC", cell).casefold()
    text = re.sub(f"(?i)(?<![a-z])(?:{units})(?![a-z])", " ", text).strip(" .")

    def words(key: str, *signs: str) -> str:
        return rf"\s*(?i:{'|'.join(map(re.escape, [*signs, *wording.every(key)]))})\s*"

    to, over = words("responses.to", *"-~\u2013\u2014"), words("responses.over", ">")
    at_least = words("responses.at_least", "+", ">=", "\u2265")
    age = r"(\d{1,3})(?:[.,]0+)?"
    if found := re.fullmatch(f"{age}(?:{to}{age})?", text):
        least, greatest = sorted((int(found[1]), int(found[2] or found[1])))
        return least, greatest
    if found := re.fullmatch(f"{over}{age}", text):
        return int(found[1]) + 1, math.inf
    if found := re.fullmatch(f"{at_least}{age}|{age}{at_least}", text):
        return int(found[1] or found[2]), math.inf
    return None


def any_of(phrases: Iterable[str]) -> re.Pattern[str]:
    return re.compile(scripts.any_of(phrases))


def _letters(text: str) -> str:
    """Drop case, spaces and punctuation, but keep the signs that are vowels in some scripts."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return "".join(c for c in text if unicodedata.category(c)[0] in "LMN" or c in "<>+")


@cache
def plain(text: str) -> str:
    """Drop what forms change: case, spacing, curly quotes, HTML entities and a last full stop."""
    text = unicodedata.normalize("NFKC", html.unescape(text)).casefold()
    return _UNSTABLE.sub("", text).removesuffix(".")
