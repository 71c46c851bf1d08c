"""A figure laid out from the top down, in points, at any width."""

import io
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.ticker import MaxNLocator

from pancasila.analysis.report.formats import JOINERS
from pancasila.analysis.report.typesetting import ems, wrap
from pancasila.analysis.scoring.votes import Floats
from pancasila.text import printable

INK, GREY, RULE, FAINT, AMBER = "#1c2127", "#6b737d", "#d5d9de", "#e9ecef", "#8a5a00"
SIZE, LEADING, MARGIN = 9.0, 11.0, 4.0
_MOST_PIXELS = 30_000


class Line(NamedTuple):
    """One named line of a chart. Each lane has a colour, and its figures at the right."""

    name: str
    caveats: str = ""
    lanes: Sequence[tuple[str, Sequence[str]]] = ((INK, ()),)


class Canvas(Artist):
    """It draws its own text, which is several times quicker than a Text artist for each."""

    def __init__(self, width: float, spellings: dict[int, str] | None = None) -> None:
        super().__init__()
        self.width, self.y, self._spellings = width, MARGIN, spellings or {}
        self._sheet = Figure()
        self._sheet.add_artist(self).set_zorder(9)
        self._texts: list[tuple[str, float, float, str, float]] = []
        self._boxes: dict[Axes, tuple[float, float, float, float]] = {}

    def wrap(self, text: str, width: float, size: float = SIZE) -> list[str]:
        return wrap(printable(text, keep=JOINERS).translate(self._spellings), width / size + 1e-6)

    def measure(self, text: str) -> float:
        return SIZE * ems(printable(text, keep=JOINERS).translate(self._spellings))

    def write(self, text: str, x: float, y: float, colour: str = INK, size: float = SIZE) -> None:
        """From `x`, centred on `y`. Outside text comes through `wrap` first."""
        self._texts.append((text, x, y + 0.35 * size, colour, size))

    def paragraph(self, text: str, colour: str = INK, size: float = SIZE) -> None:
        for line in self.wrap(text, self.width - 2 * MARGIN, size):
            self.write(line, MARGIN, self.y + 0.6 * size, colour, size)
            self.y += 1.3 * size

    def legend(self, entries: Iterable[tuple[str, str, str]]) -> None:
        """Each entry is a sign, its colour and its name. They flow onto more lines."""
        x = MARGIN
        for sign, colour, name in entries:
            for number, line in enumerate(self.wrap(name, self.width - 2 * MARGIN - LEADING)):
                if x > MARGIN and (number or x + LEADING + self.measure(line) > self.width):
                    x, self.y = MARGIN, self.y + LEADING
                self.write("" if number else sign, x, self.y + LEADING / 2, colour)
                self.write(line, x + LEADING, self.y + LEADING / 2)
                x += self.measure(line) + 2 * LEADING
        self.y += LEADING + MARGIN

    def plot(self, left: float, width: float, height: float) -> Axes:
        axes = self._sheet.add_axes((0, 0, 1, 1), axisbelow=True)
        axes.xaxis.set_major_locator(MaxNLocator(max(2, int(width / 36)), steps=[1, 2, 5, 10]))
        self._boxes[axes] = left, self.y, width, height
        self.y += height
        return axes

    def names_width(self, lines: Sequence[Line]) -> float:
        widest = max(
            max(self.measure(line.name), 0.6 * self.measure(line.caveats)) for line in lines
        )
        return min(widest, 0.34 * self.width) + 3 * MARGIN

    def lines(self, lines: Sequence[Line], heads: Sequence[str] = ()) -> tuple[Axes, list[Floats]]:
        """Axes between the names and their figures, and the y of each line's lanes."""
        left = self.names_width(lines)
        columns = zip(heads, *(cells for line in lines for _, cells in line.lanes), strict=False)
        widths = [max(map(self.measure, column)) + 1.5 * MARGIN for column in columns]
        starts = self.width - sum(widths) + np.cumsum([0, *widths])
        for head, x in zip(heads, starts, strict=False):
            self.write(head, x, self.y + LEADING / 2, GREY)
        self.y += (LEADING + MARGIN) * bool(heads)
        edges, ys = [self.y], []
        for line in lines:
            names = [(text, INK, SIZE) for text in self.wrap(line.name, left - 3 * MARGIN)]
            names += [(text, AMBER, 8) for text in self.wrap(line.caveats, left - 2 * MARGIN, 8)]
            edges.append(edges[-1] + LEADING * max(len(names), len(line.lanes)) + 3)
            middle = (edges[-2] + edges[-1]) / 2
            for (text, colour, size), y in zip(names, around(middle, len(names)), strict=True):
                self.write(text, MARGIN, y, colour, size)
            ys.append(around(middle, len(line.lanes)))
            for (colour, cells), y in zip(line.lanes, ys[-1], strict=True):
                for cell, x in zip(cells, starts, strict=False):
                    self.write(cell, x, y, colour)
        gap = MARGIN * (4 if heads else 2)  # the last tick's label overhangs
        axes = self.plot(left, max(30, starts[0] - left - gap), edges[-1] - edges[0])
        axes.set(ylim=(edges[-1], edges[0]), yticks=[], frame_on=False)
        axes.tick_params(labeltop=True, length=0, pad=2)
        axes.grid(axis="x", color=FAINT, lw=0.5)
        across = (MARGIN - left) / self._boxes[axes][2], (self.width - left) / self._boxes[axes][2]
        rules: dict[str, Any] = {
            "transform": axes.get_yaxis_transform(),
            "clip_on": False,
            "zorder": 0,
        }
        strokes(
            axes, np.array(edges), across[0], across[1], color=RULE, lw=0.5, scalex=False, **rules
        )
        self.y += (LEADING + MARGIN) * bool(heads) + MARGIN
        return axes, ys

    def save(self, extension: str, **options: Any) -> bytes:
        height = self.y + MARGIN
        self._sheet.set_size_inches(self.width / 72, height / 72)
        for axes, (left, top, across, down) in self._boxes.items():
            corner = left / self.width, 1 - (top + down) / height
            axes.set_position((*corner, across / self.width, down / height))
        file = io.BytesIO()
        self._sheet.savefig(
            file, format=extension, dpi=min(200, 72 * _MOST_PIXELS / height), **options
        )
        return file.getvalue()

    def draw(self, renderer: RendererBase) -> None:
        scale, pen = np.asarray(renderer.points_to_pixels(1.0)).item(), renderer.new_gc()
        fonts = {size: FontProperties(size=size) for size in {text[-1] for text in self._texts}}
        for text, x, y, colour, size in self._texts:
            if text:
                pen.set_foreground(colour)
                y = y if renderer.flipy() else self.y + MARGIN - y
                renderer.draw_text(pen, x * scale, y * scale, text, fonts[size], 0)
        pen.restore()


def strokes(
    axes: Axes, y: Floats, left: Floats | float, right: Floats | float, **style: Any
) -> None:
    """Level lines as one path, which is far quicker to draw than `hlines`."""
    x = np.column_stack(np.broadcast_arrays(left, right, y * np.nan))
    axes.plot(x.ravel(), np.repeat(y, 3), solid_capstyle="butt", **style)


def around(middle: float, lines: int) -> Floats:
    return middle + LEADING * (np.arange(lines, dtype=float) - (lines - 1) / 2)
