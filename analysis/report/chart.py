"""What a chart shows, apart from how it is laid out on a screen, a phone or a page."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

from matplotlib.ticker import MaxNLocator

from pancasila.analysis.report.canvas import INK, Key, Sign


class Dot(NamedTuple):
    """A figure with its interval."""

    at: float
    low: float
    high: float
    sign: Sign = "circle"


class Bar(NamedTuple):
    low: float
    high: float
    colour: str
    text: str = ""


class Guide(NamedTuple):
    """A yardstick, drawn down through the lines below it: a rule, or a band if it is a range."""

    low: float
    high: float


class Lane(NamedTuple):
    """One series' part of a line: its marks on the axis, and its figures beside them."""

    colour: str = INK
    cells: Sequence[str] = ()
    marks: Sequence[Dot | Bar | Guide] = ()
    series: int = 0


class Line(NamedTuple):
    name: str
    caveats: str
    lanes: Sequence[Lane]


@dataclass(frozen=True)
class Rows:
    """Named lines on one axis."""

    lines: Sequence[Line]
    heads: Sequence[str] = ()
    """Of each lane's cells."""
    title: str = ""
    yardsticks: Sequence[Line] = ()
    """They stand above the lines, on every page."""
    zero: bool = False
    shares: bool = False
    """The axis runs from 0 to 100%."""
    columns: Sequence[str] = ()
    """In place of ticks, the names of the axis's stretches from 0 to 1, 1 to 2, and so on."""
    span: tuple[float, float] | None = None

    @cached_property
    def limits(self) -> tuple[float, float]:
        if self.shares or self.columns:
            return 0, len(self.columns) or 1
        lines = (*self.yardsticks, *self.lines)
        marks = [mark for line in lines for lane in line.lanes for mark in lane.marks]
        ends = [end for mark in marks for end in (mark[0], mark.low, mark.high)]
        return self.span or padded([*ends, 0] if self.zero else ends)

    def part(self, number: int, parts: int) -> Self:
        """Some of its lines, on the axis of them all."""
        size = math.ceil(len(self.lines) / parts)
        return replace(self, lines=self.lines[number * size :][:size], span=self.limits)


class Curve(NamedTuple):
    colour: str
    places: Sequence[float]
    dots: Sequence[Dot]
    ringed: Sequence[bool]


class Curves(NamedTuple):
    curves: Sequence[Curve]
    across: str
    """What the level axis measures."""
    doubling: bool
    """The level axis is logarithmic."""


class Chart(NamedTuple):
    meaning: str
    """Says what the dots and bars are."""
    legend: Sequence[Key]
    panels: Sequence[Rows | Curves]
    footnotes: Sequence[Key] = ()


class Axis(NamedTuple):
    """Places the figures between two limits between two points."""

    limits: tuple[float, float]
    start: float
    end: float

    def at(self, figure: float) -> float:
        low, high = self.limits
        return self.start + (self.end - self.start) * (figure - low) / (high - low)

    def ticks(self, apart: float) -> dict[float, str]:
        """Round figures about this many points apart, or more, with their labels."""
        low, high = self.limits
        locator = MaxNLocator(max(2, int(abs(self.end - self.start) / apart)), steps=[1, 2, 5, 10])
        ticks = list(map(float, locator.tick_values(low, high)))
        digits = max(0, -math.floor(math.log10(ticks[1] - ticks[0]) + 1e-9))
        return {at: f"{at:z,.{digits}f}" for at in ticks if low - 1e-9 <= at <= high + 1e-9}


def padded(figures: Iterable[float]) -> tuple[float, float]:
    """Limits with a little room around these figures."""
    defined = [figure for figure in figures if math.isfinite(figure)] or [0, 1]
    low, high = min(defined), max(defined)
    room = 0.04 * (high - low) if high - low > 1e-9 else 0.05
    return low - room, high + room
