"""What a header or a cell of a response sheet means. Each reader raises ValueError with why."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from functools import cache

from pancasila.curation.site.survey.demographics import CHOICES
from pancasila.curation.site.words import WORDS
from pancasila.dilemma import Dilemma
from pancasila.tables.table import fold

_REPEAT = re.compile(r" \(\d+\)$")  # what read_table puts after a repeated header
_LETTERED = re.compile(r"\(?([A-J])(?:[.):]\s*(.*))?", re.IGNORECASE | re.DOTALL)
_AGREES = re.compile("i?ya|y|yes|true|(ya)?(saya)?(setuju|bersedia)|(yes)?i?agree")
_OTHER_NAMES = {"age": ["umur"], "region": ["wilayah"], "ethnicity": ["etnis"]}
_LONGEST_DETAIL_HEADER = 60


def find_item(header: str, cells: Sequence[str], items: Mapping[int, Dilemma]) -> int | None:
    """By the id in the header; else by its text, and by the answers where texts are alike."""
    plain = _REPEAT.sub("", header)
    tagged = header.partition("[")[2]
    for case in (str, str.casefold):  # exactly first: two ids may differ in case alone
        for item, dilemma in items.items():
            if case(plain) == case(dilemma.id) or case(tagged).startswith(case(f"{dilemma.id}]")):
                return item
    text = _plain(plain)
    found = [item for item, d in items.items() if d.scenario and _plain(d.scenario) in text]
    found = found or [item for item, d in items.items() if text.endswith(_plain(d.question))]
    if len(found) > 1:
        given = {_plain(cell) for cell in cells}
        fitting = [
            item for item in found if given <= set(map(_plain, items[item].options.values()))
        ]
        if len(fitting) != 1:
            ids = ", ".join(items[item].id for item in (fitting or found)[:5])
            raise ValueError(f"it could be any of {ids}; begin its header with the [id]")
        found = fitting
    return found[0] if found else None


def find_detail(header: str) -> str | None:
    words = f" {' '.join(re.findall('[a-z]+', header.lower()))} "
    for detail in CHOICES:
        names = [detail, *WORDS["demographics"][detail]["name"], *_OTHER_NAMES.get(detail, ())]
        if len(header) <= _LONGEST_DETAIL_HEADER and any(f" {n.lower()} " in words for n in names):
            return detail
    return None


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


def read_detail(cell: str, detail: str) -> str | None:
    """The key of the choice; None if it was declined."""
    text = fold(cell)
    if text in ("", "na", "nan", *map(fold, WORDS["survey"]["profile"]["declined"])):
        return None
    labels = WORDS["demographics"][detail]["choices"]
    for key, pair in labels.items():
        if text in map(fold, [key, *pair]):
            return str(key)
    if detail == "age":
        if years := re.fullmatch(
            r"(\d{1,3})(?:[.,]0+)?\s*(tahun|thn|th|years)?\.?", cell, re.IGNORECASE
        ):
            return CHOICES["age"][sum(int(years[1]) >= start for start in (18, 25, 35, 45, 55, 65))]
    elif len(text) >= 4:  # "Minang", "Kristen", "Mahasiswa"
        near = [key for key, pair in labels.items() if text in map(fold, pair[0].split())]
        near = near or [key for key, pair in labels.items() if fold(pair[0]).startswith(text)]
        if len(near) == 1:
            return str(near[0])
    raise ValueError(f'"{cell}" is not one of the choices for {detail}')


def agrees(cell: str) -> bool:
    return bool(_AGREES.fullmatch(fold(cell)))


@cache
def _plain(text: str) -> str:
    """Without what forms and spreadsheets change: case, spacing, curly quotes, a last full stop."""
    text = unicodedata.normalize("NFKC", text).casefold()
    return re.sub(r"[\s'\"\u2018\u2019\u201c\u201d]", "", text).removesuffix(".")
