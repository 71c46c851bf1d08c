"""A drawing as a plain list of texts and shapes, in points from the top left corner.

`figures` turns it into SVG, PNG and PDF, so a chart is described once for all three.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple

from pancasila.analysis.report.formats import JOINERS
from pancasila.analysis.report.typesetting import WIDEST_FONT, ems, wrap
from pancasila.text import printable

INK, GREY, RULE, FAINT, AMBER = "#1c2127", "#6b737d", "#d5d9de", "#e9ecef", "#8a5a00"
MARGIN = 4.0
PAPER, BANDS, GRID, MARKS = range(4)
"""The layers of shapes, from the back. Text lies over them all."""

Point = tuple[float, float]
Sign = Literal["circle", "square", "triangle", "diamond", "ring"]
Anchor = Literal["start", "middle", "end"]

_CIRCLE = [(math.cos(n * math.pi / 8), math.sin(n * math.pi / 8)) for n in range(16)]
_OUTLINES: dict[Sign, list[Point]] = {
    "circle": _CIRCLE,
    "square": [(-0.9, -0.9), (0.9, -0.9), (0.9, 0.9), (-0.9, 0.9)],
    "triangle": [(0, -1.2), (1.1, 0.9), (-1.1, 0.9)],
    "diamond": [(0, -1.25), (1.25, 0), (0, 1.25), (-1.25, 0)],
    "ring": [(2 * x, 2 * y) for x, y in (*_CIRCLE, _CIRCLE[0])],
}


class Type(NamedTuple):
    """How a canvas sets its text."""

    size: float = 9.0
    leading: float = 11.0
    font: str = WIDEST_FONT
    """The one by which text is measured."""
    spellings: dict[int, str] | None = None
    """For characters that no installed font has."""


class Text(NamedTuple):
    text: str
    x: float
    baseline: float
    colour: str
    size: float
    anchor: Anchor


class Pen(NamedTuple):
    layer: int
    colour: str
    width: float = 0
    """Of a line. With none, the shape is filled."""


class Key(NamedTuple):
    """One entry of a legend."""

    sign: Sign | None
    colour: str
    name: str


class Canvas:
    def __init__(self, width: float, type: Type) -> None:
        self.width, self.type = width, type
        self.y = MARGIN
        """How far down it has been filled."""
        self.texts: list[Text] = []
        self.shapes: dict[Pen, list[Sequence[Point]]] = defaultdict(list)

    @property
    def height(self) -> float:
        return self.y + MARGIN

    def measure(self, text: str, size: float | None = None) -> float:
        return (size or self.type.size) * ems(self._spelled(text), self.type.font)

    def wrap(self, text: str, width: float, size: float | None = None) -> list[str]:
        return wrap(self._spelled(text), width / (size or self.type.size) + 1e-6, self.type.font)

    def write(
        self,
        text: str,
        x: float,
        y: float,
        colour: str = INK,
        anchor: Anchor = "start",
        size: float | None = None,
    ) -> None:
        """Set one line of text, centred on `y`."""
        if text:
            size = size or self.type.size
            self.texts.append(Text(self._spelled(text), x, y + 0.33 * size, colour, size, anchor))

    def paragraph(self, text: str, colour: str = INK, size: float | None = None) -> None:
        leading = 1.3 * size if size else self.type.leading
        for line in self.wrap(text, self.width - 2 * MARGIN, size):
            self.write(line, MARGIN, self.y + leading / 2, colour, size=size)
            self.y += leading

    def legend(self, keys: Iterable[Key]) -> None:
        """Set the keys side by side, on as many lines as they need."""
        x, leading = MARGIN, self.type.leading
        for sign, colour, name in keys:
            indent = leading if sign else 0
            for number, line in enumerate(self.wrap(name, self.width - 2 * MARGIN - indent)):
                if x > MARGIN and (number or x + indent + self.measure(line) > self.width):
                    x, self.y = MARGIN, self.y + leading
                middle = self.y + leading / 2
                if sign and not number:
                    radius = self.type.size * (0.16 if sign == "ring" else 0.3)
                    self.sign(sign, x + 0.4 * leading, middle, colour, radius)
                self.write(line, x + indent, middle)
                x += indent + self.measure(line) + leading
        if x > MARGIN:
            self.y += leading

    def line(self, points: Sequence[Point], colour: str, width: float, layer: int = MARKS) -> None:
        self.shapes[Pen(layer, colour, width)].append(points)

    def box(self, corner: Point, opposite: Point, colour: str, layer: int = MARKS) -> None:
        (left, top), (right, bottom) = corner, opposite
        self.shapes[Pen(layer, colour)].append([corner, (right, top), opposite, (left, bottom)])

    def sign(self, sign: Sign, x: float, y: float, colour: str, radius: float) -> None:
        outline = [(x + radius * across, y + radius * down) for across, down in _OUTLINES[sign]]
        self.shapes[Pen(MARKS, colour, 0.7 if sign == "ring" else 0)].append(outline)

    def _spelled(self, text: str) -> str:
        if text.isascii() and text.isprintable():
            return text
        return printable(text, keep=JOINERS).translate(self.type.spellings or {})
