"""What a header or a cell of a response sheet means. Each reader raises ValueError with why."""

import re
import unicodedata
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


def find_tagged(header: str, items: Mapping[int, Dilemma]) -> int | None:
    """By the id that is the whole header, or else by the first [id] in it."""
    for case in (str, str.casefold):  # exactly first: two ids may differ in case alone
        text = case(f"[{_REPEAT.sub('', header)}]")
        places = [(text.find(case(f"[{d.id}]")), item) for item, d in items.items()]
        if found := [(place, item) for place, item in places if place >= 0]:
            return min(found)[1]
    return None


def find_item(header: str, cells: Sequence[str], items: Mapping[int, Dilemma]) -> int | None:
    """By the id in the header; else by its text, and by the answers where texts are alike."""
    if (tagged := find_tagged(header, items)) is not None:
        return tagged
    text = _plain(_REPEAT.sub("", header))
    found = [item for item, d in items.items() if d.scenario and _plain(d.scenario) in text]
    found = found or [item for item, d in items.items() if text.endswith(_plain(d.question))]
    if len(found) > 1:
        given = {_plain(cell) for cell in cells if not is_skipped(cell)}
        fitting = [
            item for item in found if given <= set(map(_plain, items[item].options.values()))
        ]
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
        names = _any_of([detail, *wording.every(*keys)])
        if names.search(header):
            rest = _ASIDE.sub(" ", names.sub(" ", header))
            rest = _any_of(wording.every("responses.filler")).sub(" ", rest)
            found.append((detail, all(map(_NUMBERING.fullmatch, scripts.words(rest)))))
    return max(found, key=lambda each: each[1], default=None)


def asks_consent(header: str, cells: Sequence[str], wording: Wording) -> bool:
    """For a question without the tag: it speaks of agreeing, and people said yes or no."""
    answers = _any_of(wording.every("responses.yes", "responses.no"))
    speaks_of_it = _any_of(wording.every("responses.consent")).search(header)
    return bool(speaks_of_it) and any(map(answers.search, cells))


def is_skipped(cell: str, dilemma: Dilemma | None = None) -> bool:
    return bool(_SKIPPED.fullmatch(cell)) and not (dilemma and cell in dilemma.options.values())


def read_choice(cell: str, dilemma: Dilemma) -> str:
    """The option's text, its letter, or both."""
    letter, text = None, _plain(cell)
    options = {own: _plain(option) for own, option in dilemma.options.items()}
    if text not in options.values() and (lettered := _LETTERED.fullmatch(cell)):
        letter, text = lettered[1].upper(), _plain(lettered[2] or "")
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
    if text in ("", "na", "nan", *map(_letters, wording.every("survey.profile.declined"))):
        return None
    units = "|".join(map(re.escape, wording.every("responses.years")))
    years = re.fullmatch(rf"(\d{{1,3}})(?:[.,]0+)?\s*({units})?\.?", cell, re.IGNORECASE)
    if years and asked.from_years:
        return asked.choices[sum(int(years[1]) >= start for start in asked.from_years) - 1]
    for kind in ("choices", "aliases"):
        for key in asked.choices:
            if text in map(_letters, [key, *wording.every(f"demographics.{detail}.{kind}.{key}")]):
                return key
    raise ValueError(f'"{cell}" is not one of the choices for {detail}')


def agrees(cell: str, wording: Wording) -> bool:
    if _letters(cell) in map(_letters, wording.every("survey.consent.yes", "survey.consent.agree")):
        return True
    yes, no = (wording.every(f"responses.{w}", f"survey.consent.{w}") for w in ("yes", "no"))
    return bool(_any_of(yes).search(cell)) and not _any_of(no).search(cell)


def _any_of(phrases: Iterable[str]) -> re.Pattern[str]:
    return re.compile(scripts.any_of(phrases))


def _letters(text: str) -> str:
    """Without case, spaces and punctuation, but with the signs that are vowels in some scripts."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return "".join(c for c in text if unicodedata.category(c)[0] in "LMN" or c in "<>+")


@cache
def _plain(text: str) -> str:
    """Without what forms and spreadsheets change: case, spacing, curly quotes, a last full stop."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return _UNSTABLE.sub("", text).removesuffix(".")
