"""A table as LaTeX floats that fit an A4 page in 9 pt type, in one column or two.

It is never shrunk. A table too wide or too long is split, and each part repeats the columns that
name its rows, and their caveats.
"""

import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

from pancasila.analysis.report.formats import CAVEATS, Column, header
from pancasila.analysis.report.typesetting import ems, romanised, wrap
from pancasila.text import printable

PACKAGES = "% Needs \\usepackage{booktabs}\n"
FONT, _EM = "cmr10", 9.3
_WIDTH, _GAP = 330 / _EM, 6 / _EM  # in ems: an article's text block, less a caveat's mark
_LINES = 42
_NAMES_SHARE, _PROSE = 0.6, 13
_FOOTNOTES = header(CAVEATS), header("notes")
_FLOATS_HELD = 10
_ACCENTS = dict(
    zip(
        "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030c\u0327",
        "`'^~=u.\"rvc",
        strict=True,
    )
)
_SIGNS = {c: f"\\{c}" for c in "&%#_{}"} | {
    "$": r"{\char36}",  # the usual sign needs a font that may be only a bitmap
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    '"': "''",
    "[": "{[}",  # after a line break, these two would be read as its arguments
    "*": "{*}",
    "±": r"$\pm$",
    "“": "``",
    "”": "''",
}
_ESCAPES = str.maketrans(_SIGNS)
_ROMANISED = "Letters that pdflatex lacks are romanised; the CSV file has them as written."
FLOAT = r"""\begin{table*}[tp]
%(caption)s\smallskip
\centering\fontsize{%(size)g}{%(leading)g}\selectfont\setlength{\tabcolsep}{3pt}
\begin{tabular}{@{}%(alignment)s@{}}
\toprule
%(head)s
\midrule
%(rows)s
\bottomrule
\end{tabular}\par\smallskip
\parbox{\linewidth}{\raggedright %(notes)s}
\end{table*}
"""


class _Set(NamedTuple):
    """A column as it is set: the lines of its header, then of each cell."""

    alignment: str
    width: float
    cells: list[list[str]]


def to_latex(table: list[Column], title: str, note: str = "") -> str:
    noted = [column for column in reversed(table) if column.header in _FOOTNOTES]
    table = [column for column in table if column not in noted]
    caveats = [
        ". ".join(filter(None, (c.cells[row][0] for c in noted)))
        for row in range(len(table[0].cells))
    ]
    said = "".join([title, *caveats, *(c.header + "".join(t for t, _ in c.cells) for c in table)])
    note = f"{note} {romanising(said)}".strip()
    floats = [
        (columns, rows)
        for columns in _across(table)
        for rows in _down(columns, caveats, _LINES - _height(title) - _height(note))
    ]
    text = PACKAGES
    for number, (columns, rows) in enumerate(floats):
        text += "\\clearpage\n" * (number > 0 and number % _FLOATS_HELD == 0)
        text += _float(columns, rows, caveats, captioned(title, number), note)
    return text


def captioned(title: str, number: int) -> str:
    """The caption of a table's float. Those after the first share its number."""
    if not number:
        return rf"\caption{{{escaped(title)}}}"
    return rf"\addtocounter{{table}}{{-1}}\caption{{{escaped(title)} (continued)}}"


def romanising(text: str) -> str:
    """The note that a table needs if it holds this text, or nothing."""
    letters = "".join(set(text))
    return _ROMANISED if spelled(letters) != letters else ""


def _across(table: list[Column]) -> Iterator[list[_Set]]:
    """Runs of columns that fit the page, each after those that name the rows."""
    naming = next((n for n, column in enumerate(table) if column.kind == "figure"), len(table) - 1)
    naming, room = max(1, min(naming, 3)), _NAMES_SHARE * _WIDTH
    widths = sorted(_set(column, room).width for column in table[:naming])
    widest = max((room - sum(widths[:n])) / (naming - n) for n in range(naming))
    names = [_set(column, min(widest, _PROSE)) for column in table[:naming]]
    part = list(names)
    for column in (_set(column, _PROSE) for column in table[naming:]):
        if sum(each.width + _GAP for each in [*part, column]) > _WIDTH and len(part) > naming:
            yield part
            part = list(names)
        part.append(column)
    yield part


def _set(column: Column, widest: float) -> _Set:
    spellings = {cell: spelled(" ".join(cell).strip()) for cell in set(column.cells)}
    texts = [spellings[cell] for cell in column.cells]
    head = spelled(column.header)
    width = min(widest, max(ems(text, FONT) for text in {*texts, *head.split()}) + 0.1)
    lines = {text: list(map(escaped, wrap(text, width, FONT))) for text in {head, *texts}}
    return _Set("r" if column.kind == "figure" else "l", width, [lines[t] for t in [head, *texts]])


def _down(columns: list[_Set], caveats: list[str], lines: int) -> Iterator[range]:
    head, *heights = (max(map(len, row)) for row in zip(*(c.cells for c in columns), strict=True))
    start, used, seen = 0, head, {""}
    for row, (height, caveat) in enumerate(zip(heights, caveats, strict=True)):
        if row > start and used + height + (caveat not in seen) * _height(caveat) > lines:
            yield range(start, row)
            start, used, seen = row, head, {""}
        used += height + (caveat not in seen) * _height(caveat)
        seen.add(caveat)
    yield range(start, len(heights))


def _float(columns: list[_Set], rows: range, caveats: list[str], caption: str, note: str) -> str:
    own = dict.fromkeys(caveats[row] for row in rows if caveats[row])
    marks = {caveat: f"({number})" for number, caveat in enumerate(own, 1)}

    def line(place: int, mark: str = "") -> str:
        cells = [stacked(column.cells[place], column.alignment) for column in columns]
        return " & ".join([*cells, mark] if marks else cells) + r" \\"

    notes = [*(f"{mark} {caveat}" for caveat, mark in marks.items()), note]
    return FLOAT % {
        "caption": caption,
        "size": 9,
        "leading": 11,
        "alignment": "".join(column.alignment for column in columns) + "l" * bool(marks),
        "head": line(0),
        "rows": "\n".join(line(row + 1, marks.get(caveats[row], "")) for row in rows),
        "notes": "\\par\n".join(map(paragraph, notes)),
    }


@lru_cache(maxsize=1000)
def paragraph(text: str) -> str:
    """The text escaped, with any word that is longer than a line broken."""
    return " ".join(
        escaped(part) for word in spelled(text).split() for part in wrap(word, _WIDTH, FONT)
    )


def stacked(lines: list[str], alignment: str) -> str:
    if len(lines) < 2:
        return "".join(lines)
    return rf"\begin{{tabular}}[t]{{@{{}}{alignment}@{{}}}}" + r"\\".join(lines) + r"\end{tabular}"


@lru_cache(maxsize=1000)
def _height(text: str) -> int:
    return len(wrap(spelled(text), _WIDTH, FONT))


def spelled(text: str) -> str:
    """The text in letters that pdflatex has with no package."""
    text = printable(text)
    if text.replace("±", "").isascii():
        return text
    return "".join(c if c.isascii() or c in _SIGNS or _accented(c) else romanised(c) for c in text)


def _accented(letter: str) -> str:
    base, *marks = list(unicodedata.normalize("NFD", letter))
    if base.isascii() and len(marks) == 1 and marks[0] in _ACCENTS:
        return f"\\{_ACCENTS[marks[0]]}{{{base}}}"
    return ""


def escaped(text: str) -> str:
    text = spelled(text).translate(_ESCAPES)
    return text if text.isascii() else "".join(_accented(c) or c for c in text)
