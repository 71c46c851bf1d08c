"""A table of scores as one LaTeX float on one page, like the paper's Table 2.

The intervals are left out. Each prompt's name spans its scores, the groups of models become
headings, and the type shrinks to 7 pt at the least. What still does not fit is split, but never
within one prompt's scores.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import groupby
from typing import NamedTuple

from pancasila.analysis.report.formats import CAVEATS, Column, header
from pancasila.analysis.report.latex import (
    FLOAT,
    FONT,
    PACKAGES,
    captioned,
    escaped,
    paragraph,
    romanising,
    spelled,
    stacked,
)
from pancasila.analysis.report.typesetting import ems, wrap

_ONE_COLUMN, _TWO_COLUMNS = 345, 450  # the text block of an A4 article, in points
_HEIGHT = 535  # the same, less the caption and the rules
_GAP = 6
_SHORTEST_NAME = 100


class _Type(NamedTuple):
    size: float
    leading: float
    em: float
    """Computer Modern's small sizes are cut wider than `FONT`."""


_TYPES = _Type(9, 11, 9.3), _Type(8, 8.8, 8.55), _Type(7, 8, 8.05)


class _Row(NamedTuple):
    place: int
    group: str
    name: str
    caveats: str


_Prompts = dict[str, list[Column]]


def to_latex_page(table: list[Column], title: str, note: str) -> str:
    """`table` has the groups, the names, each prompt's `n` and scores, and perhaps caveats."""
    groups, names, *rest = table
    caveats, sizes, prompts = [[""] for _ in names.cells], [], _Prompts()
    for column in rest:
        prompt, _, figure = column.header.rpartition(": ")
        if column.header == header(CAVEATS):
            caveats = [[text] for text, _ in column.cells]
        elif figure == "n":
            sizes.append((prompt, [text for text, _ in column.cells]))
        else:
            cells = [("" if text == "undefined" else text, "") for text, _ in column.cells]
            prompts.setdefault(prompt, []).append(Column(figure, "figure", cells))
    usual = Counter(n for _, own in sizes for n in own if n != "undefined").most_common(1)[0][0]
    for prompt, own in sizes:
        for said, n in zip(caveats, own, strict=True):
            if n not in (usual, "undefined"):
                said.append(f"{prompt}: n = {n}")
    rows = [
        _Row(place, group, name, "; ".join(filter(None, said)))
        for place, ((group, _), (name, _), said) in enumerate(
            zip(groups.cells, names.cells, caveats, strict=True)
        )
    ]
    romanised = romanising("".join([title, *prompts, *(row.name + row.caveats for row in rows)]))
    note = f"n = {usual} unless noted. {note} {romanised}".strip()
    narrow, wide = (
        _fewest(rows, prompts, title, note, each) for each in (_ONE_COLUMN, _TWO_COLUMNS)
    )
    if len(narrow) <= len(wide):
        return PACKAGES + "".join(narrow)
    choice = [f"\\ifdim\\textwidth<{_TWO_COLUMNS}pt\n", *narrow, "\\else\n", *wide, "\\fi\n"]
    return PACKAGES + "".join(choice)


def _fewest(rows: list[_Row], prompts: _Prompts, title: str, note: str, width: float) -> list[str]:
    """The floats in the largest type that gives the fewest."""
    return min((_floats(rows, prompts, title, note, width, each) for each in _TYPES), key=len)


def _floats(
    rows: list[_Row], prompts: _Prompts, title: str, note: str, width: float, type: _Type
) -> list[str]:
    floats: list[str] = []
    for part, room in _across(prompts, rows, width, type):
        setter = _Setter(part, note, room, width, type)
        for own in setter.down(rows):
            floats.append(setter.set(own, captioned(title, len(floats))))
    return floats


def _across(
    prompts: _Prompts, rows: list[_Row], width: float, type: _Type
) -> Iterator[tuple[_Prompts, float]]:
    """Runs of prompts that fit the width, each with the room that it leaves for the names."""
    longest = max(ems(spelled(row.name) + " (00)" * bool(row.caveats), FONT) for row in rows)
    part, room = _Prompts(), width
    for prompt, columns in prompts.items():
        needs = _width(columns) * type.em + _GAP * len(columns)
        if part and room - needs < min(longest * type.em, _SHORTEST_NAME):
            yield part, room
            part, room = {}, width
        part[prompt], room = columns, room - needs
    yield part, room


def _width(columns: list[Column]) -> float:
    texts = ({column.header, *(text for text, _ in column.cells)} for column in columns)
    return sum(max(ems(text, FONT) for text in own) + 0.2 for own in texts)


class _Setter(NamedTuple):
    """Sets the scores of some prompts."""

    prompts: _Prompts
    note: str
    room: float
    width: float
    type: _Type

    def down(self, rows: list[_Row]) -> Iterator[list[_Row]]:
        """Runs of rows that fit the page."""
        while rows:
            fitting = (n for n in range(len(rows), 1, -1) if self._fits(rows[:n]))
            yield rows[: (size := next(fitting, 1))]
            rows = rows[size:]

    def set(self, rows: list[_Row], caption: str) -> str:
        columns, marks = [each for own in self.prompts.values() for each in own], _marks(rows)
        lines: list[str] = []
        for group, own in groupby(rows, lambda row: row.group):
            if len({row.group for row in rows}) > 1:
                lines.append(
                    "\\addlinespace[2pt]" * bool(lines) + rf"\textit{{{escaped(group)}}} \\"
                )
            for row in own:
                name = stacked(list(map(escaped, self._name(row, marks))), "l")
                lines.append(" & ".join([name, *(c.cells[row.place][0] for c in columns)]) + r" \\")
        return FLOAT % {
            "caption": caption,
            "size": self.type.size,
            "leading": self.type.leading,
            "alignment": "l" + "r" * len(columns),
            "head": self._head(columns),
            "rows": "\n".join(lines),
            "notes": paragraph(self._notes(marks)),
        }

    def _head(self, columns: list[Column]) -> str:
        spans, rules, first = [""], "", 2
        for own, lines in zip(self.prompts.values(), self._spanners(), strict=True):
            name = stacked(list(map(escaped, lines)), "c")
            spans.append(rf"\multicolumn{{{len(own)}}}{{c}}{{{name}}}")
            rules += rf"\cmidrule(l){{{first}-{first + len(own) - 1}}}"
            first += len(own)
        names = " & ".join(["Model", *(escaped(column.header) for column in columns)])
        return f"{' & '.join(spans)} \\\\\n{rules}\n{names} \\\\"

    def _spanners(self) -> list[list[str]]:
        return [wrap(spelled(name), _width(own), FONT) for name, own in self.prompts.items()]

    def _name(self, row: _Row, marks: dict[str, str]) -> list[str]:
        name = f"{spelled(row.name)} {marks.get(row.caveats, '')}".strip()
        return wrap(name, self.room / self.type.em, FONT)

    def _notes(self, marks: dict[str, str]) -> str:
        return " ".join([*(f"{mark} {caveats}." for caveats, mark in marks.items()), self.note])

    def _fits(self, rows: list[_Row]) -> bool:
        most = _HEIGHT / self.type.leading
        if len(rows) > most:
            return False
        marks = _marks(rows)
        head = max(map(len, self._spanners())) + 1 + 1.3 * len({row.group for row in rows})
        notes = wrap(spelled(self._notes(marks)), self.width / self.type.em, FONT)
        return head + sum(len(self._name(row, marks)) for row in rows) + len(notes) <= most


def _marks(rows: list[_Row]) -> dict[str, str]:
    caveats = dict.fromkeys(row.caveats for row in rows if row.caveats)
    return {each: f"({number})" for number, each in enumerate(caveats, 1)}
