"""Laying a chart out on a canvas: for a wide screen, for a phone, or densely for a paper."""

import math
from collections.abc import Sequence
from itertools import accumulate
from typing import Literal

from pancasila.analysis.report.canvas import (
    AMBER,
    BANDS,
    FAINT,
    GREY,
    GRID,
    INK,
    MARGIN,
    PAPER,
    RULE,
    Canvas,
    Key,
)
from pancasila.analysis.report.chart import (
    Axis,
    Bar,
    Chart,
    Curves,
    Dot,
    Guide,
    Lane,
    Line,
    Rows,
    padded,
)

Form = Literal["wide", "narrow", "dense"]
"""Wide gives each series a line of its own. Narrow puts a name above a plot of the full width.
Dense gives each name one line, and moves a caveat that has no room there to a footnote."""

_STRIPE, _BAND = "#f3f4f6", "#eee4cc"
_GAP = 1.5 * MARGIN
_CURVES_HEIGHT = 170


def lay_out(canvas: Canvas, chart: Chart, form: Form) -> None:
    canvas.paragraph(chart.meaning, GREY)
    canvas.legend(chart.legend)
    footnotes: dict[str, str] = {}
    rows = [panel for panel in chart.panels if isinstance(panel, Rows)]
    lines = (line for panel in rows for line in (*panel.yardsticks, *panel.lines))
    widest = max((_name_width(canvas, line) for line in lines), default=0)  # so that panels align
    for panel in chart.panels:
        if isinstance(panel, Curves):
            _curves(canvas, panel)
        elif panel.lines:
            _RowsLayout(canvas, panel, form, widest, footnotes).draw()
    canvas.paragraph("  ".join(f"{mark} {text}" for text, mark in footnotes.items()), AMBER)
    canvas.legend(chart.footnotes)


def _name_width(canvas: Canvas, line: Line) -> float:
    """The room that a name needs. Its caveats may wrap, but not within a word."""
    words = map(canvas.measure, [line.name, *line.caveats.split()])
    return max(*words, 0.6 * canvas.measure(line.caveats))


class _RowsLayout:
    """Decides where the names, the plot and the columns of figures go, then draws each line."""

    def __init__(
        self, canvas: Canvas, rows: Rows, form: Form, widest: float, footnotes: dict[str, str]
    ) -> None:
        self.canvas, self.rows, self.form, self.footnotes = canvas, rows, form, footnotes
        self.leading, width = canvas.type.leading, canvas.width
        lines = (*rows.yardsticks, *rows.lines)
        lanes = [lane for line in lines for lane in line.lanes]
        self.colours = {lane.series: lane.colour for line in rows.lines for lane in line.lanes}
        columns = zip(rows.heads, *(lane.cells for lane in lanes), strict=False)
        self.cells = [min(max(map(canvas.measure, each)), 0.3 * width) + _GAP for each in columns]
        room = {"wide": 0, "narrow": width - MARGIN, "dense": 0.4 * width}[form]
        series = max(self.colours, default=0) + 1
        self.across = max(1, min(series, int(room / (sum(self.cells) or 1))))
        """How many series' figures stand side by side."""
        self.figures = width - self.across * sum(self.cells)
        if form == "narrow":
            self.axis = Axis(rows.limits, MARGIN, width - MARGIN)
        else:
            names = min(widest, (0.26 if form == "dense" else 0.34) * width)
            mark = canvas.measure(" (00)") if form == "dense" else 0
            self.axis = Axis(rows.limits, names + mark + 3 * MARGIN, self.figures - 2 * MARGIN)
        self.ticks = {} if rows.columns else self.axis.ticks(4 * canvas.type.size)
        self.guides: list[tuple[Guide, str]] = []

    def draw(self) -> None:
        canvas = self.canvas
        canvas.y += 0 if self.form == "dense" else MARGIN
        canvas.paragraph(self.rows.title)
        self._heads()
        for number, line in enumerate((*self.rows.yardsticks, *self.rows.lines)):
            top = canvas.y
            (self._stacked if self.form == "narrow" else self._level)(line)
            if self.form != "dense" or not number:
                canvas.line([(MARGIN, top), (canvas.width, top)], RULE, 0.5, GRID)
            if self.form == "dense" and number % 2:
                canvas.box((MARGIN, top), (canvas.width, canvas.y), _STRIPE, PAPER)
        canvas.line([(MARGIN, canvas.y), (canvas.width, canvas.y)], RULE, 0.5, GRID)
        self._ticks()

    def _heads(self) -> None:
        canvas = self.canvas
        if self.rows.columns:
            self._column_names()
        for slot in range(self.across):
            one_series = self.across > 1 and len(self.colours) <= self.across
            colour = self.colours.get(slot, GREY) if one_series else GREY
            for head, x in zip(self.rows.heads, self._starts(slot), strict=False):
                canvas.write(head, x, canvas.y + self.leading / 2, colour)
        if self.form == "narrow" and self.rows.heads:
            canvas.y += self.leading
        self._ticks()

    def _ticks(self) -> None:
        canvas = self.canvas
        for at, label in self.ticks.items():
            label = f"{at:.0%}" if self.rows.shares else label
            half = canvas.measure(label) / 2
            last = canvas.width if self.form == "narrow" else self.figures - 2
            x = min(max(self.axis.at(at), half), last - half)
            canvas.write(label, x, canvas.y + self.leading / 2 + 0.5, GREY, "middle")
        canvas.y += (self.leading if self.ticks else 0) + 1

    def _column_names(self) -> None:
        """Where the names have no room, the columns are numbered and a legend names them."""
        canvas, names = self.canvas, self.rows.columns
        step = self.axis.at(1) - self.axis.at(0)
        heads = [canvas.wrap(name, step - 2) for name in names]
        broken = any(canvas.measure(word) > step - 2 for name in names for word in name.split())
        if broken or max(map(len, heads)) > 3:
            canvas.legend(Key(None, GREY, f"{n}. {name}") for n, name in enumerate(names, 1))
            heads = [[str(n)] for n in range(1, len(names) + 1)]
        canvas.y += self.leading * max(map(len, heads))
        for column, head in enumerate(heads):
            for above, text in enumerate(reversed(head)):
                y = canvas.y - self.leading * (above + 0.5)
                canvas.write(text, self.axis.at(column + 0.5), y, anchor="middle")

    def _level(self, line: Line) -> None:
        """Draw the name, the plot and the figures side by side."""
        canvas, room = self.canvas, self.axis.start - 2 * MARGIN
        if self.form == "dense":
            names = self._dense_name(line, room)
        else:
            names = [[(text, INK)] for text in canvas.wrap(line.name, room - MARGIN)]
            names += [[(text, AMBER)] for text in canvas.wrap(line.caveats, room)]
        figures = self._figure_lines(line.lanes)
        height = self.leading * max(len(names), len(figures)) + (0 if self.form == "dense" else 3)
        middle = canvas.y + height / 2
        for pieces, y in zip(names, _around(middle, len(names), self.leading), strict=True):
            x = MARGIN
            for text, colour in pieces:
                canvas.write(text, x, y, colour)
                x += canvas.measure(text + " ")
        self._write_figures(figures, middle)
        apart = self.leading * (len(figures) or 1) / (len(line.lanes) or 1)
        self._plot(line.lanes, height, apart * (0.8 if self.across > 1 else 1))

    def _dense_name(self, line: Line, room: float) -> list[list[tuple[str, str]]]:
        canvas = self.canvas
        if canvas.measure(f"{line.name} {line.caveats}") <= room:
            return [[(line.name, INK), (line.caveats, AMBER)]]
        mark = ""
        if line.caveats:
            mark = self.footnotes.setdefault(line.caveats, f"({len(self.footnotes) + 1})")
        *first, last = canvas.wrap(line.name, room - canvas.measure(f" {mark}")) or [""]
        return [*([(text, INK)] for text in first), [(last, INK), (mark, AMBER)]]

    def _stacked(self, line: Line) -> None:
        """Draw the name and the figures, and the plot under them."""
        canvas, figures = self.canvas, self._figure_lines(line.lanes)
        canvas.y += 2
        canvas.paragraph(line.name)
        if figures and MARGIN + canvas.measure(line.name) + _GAP <= self.figures:
            canvas.y -= self.leading if line.name else 0
        self._write_figures(figures, canvas.y + self.leading * len(figures) / 2)
        canvas.y += self.leading * len(figures)
        canvas.paragraph(line.caveats, AMBER)
        has_bars = any(isinstance(mark, Bar) for lane in line.lanes for mark in lane.marks)
        apart = self.leading if has_bars else 6
        self._plot(line.lanes, apart * len(line.lanes) + 4, apart)

    def _figure_lines(self, lanes: Sequence[Lane]) -> list[list[tuple[str, float, str]]]:
        """The lanes' cells as lines of texts, each with its place and colour."""
        lines: dict[tuple[int, int], list[tuple[str, float, str]]] = {}
        for lane in lanes:
            row, slot = divmod(lane.series, self.across)
            for cell, x, width in zip(lane.cells, self._starts(slot), self.cells, strict=False):
                for number, text in enumerate(self.canvas.wrap(cell, width - _GAP)):
                    lines.setdefault((row, number), []).append((text, x, lane.colour))
        return [lines[key] for key in sorted(lines)]

    def _write_figures(self, lines: list[list[tuple[str, float, str]]], middle: float) -> None:
        for texts, y in zip(lines, _around(middle, len(lines), self.leading), strict=True):
            for text, x, colour in texts:
                self.canvas.write(text, x, y, colour)

    def _starts(self, slot: int) -> list[float]:
        return list(accumulate(self.cells, initial=self.figures + slot * sum(self.cells) + MARGIN))

    def _plot(self, lanes: Sequence[Lane], height: float, apart: float) -> None:
        """Draw one line's stretch of the plot, and move down past it."""
        canvas, at = self.canvas, self.axis.at
        top, bottom = canvas.y, canvas.y + height
        for tick in self.ticks:
            canvas.line([(at(tick), top), (at(tick), bottom)], FAINT, 0.5, GRID)
        if self.rows.zero:
            canvas.line([(at(0), top), (at(0), bottom)], INK, 0.7)
        for guide, colour in self.guides:
            self._guide(guide, colour, top, bottom)
        radius = 1.4 if self.form == "dense" else 2.0
        for lane, y in zip(lanes, _around(top + height / 2, len(lanes), apart), strict=True):
            for mark in lane.marks:
                if isinstance(mark, Guide):
                    self.guides.append((mark, lane.colour))
                    is_band = mark.low < mark.high
                    self._guide(mark, lane.colour, top if is_band else y, bottom)
                    if not is_band:
                        canvas.sign("diamond", at(mark.low), y, lane.colour, radius)
                elif isinstance(mark, Bar):
                    self._bar(mark, y)
                elif not math.isnan(mark.at):
                    if not math.isnan(mark.low):
                        canvas.line(
                            [(at(mark.low), y), (at(mark.high), y)], lane.colour, radius / 2
                        )
                    canvas.sign(mark.sign, at(mark.at), y, lane.colour, radius)
        canvas.y = bottom

    def _guide(self, guide: Guide, colour: str, top: float, bottom: float) -> None:
        left, right = map(self.axis.at, guide)
        if left < right:
            self.canvas.box((left, top), (right, bottom), _BAND, BANDS)
        else:
            self.canvas.line([(left, top), (left, bottom)], colour, 0.6)

    def _bar(self, bar: Bar, y: float) -> None:
        canvas, (left, right) = self.canvas, map(self.axis.at, bar[:2])
        half = self.leading / 2 + (-0.3 if self.form == "dense" else 0.5)
        gap = 0.5 if bar.text else 0
        canvas.box((left + gap, y - half), (right - gap, y + half), bar.colour)
        text = bar.text
        if canvas.measure(text) > right - left - 1:  # 0.512 becomes .51
            text = f"{float(text):.2f}".removeprefix("0") if text[:1].isdigit() else ""
        canvas.write(text, (left + right) / 2, y, anchor="middle")


def _curves(canvas: Canvas, panel: Curves) -> None:
    size, top = canvas.type.size, canvas.y + 2 * MARGIN
    dots: list[Dot] = [dot for curve in panel.curves for dot in curve.dots]
    up = Axis(padded(end for dot in dots for end in dot[:3]), top + _CURVES_HEIGHT, top)
    placed = math.log2 if panel.doubling else float
    places = padded(placed(place) for curve in panel.curves for place in curve.places)
    along = Axis(places, 4 * size, canvas.width - 2 * size)
    ticks = along.ticks(6 * size)
    if panel.doubling:
        powers = range(math.ceil(places[0]), math.floor(places[1]) + 1)
        ends = [places[0] + (places[1] - places[0]) * part / 27 for part in (1, 26)]
        shown = list(powers[:: len(powers) // 8 + 1]) if len(powers) > 1 else ends
        ticks = {power: f"{round(2**power, 3):,g}" for power in shown}
    for at, label in up.ticks(3 * size).items():
        canvas.line([(along.start, up.at(at)), (along.end, up.at(at))], FAINT, 0.5, GRID)
        canvas.write(label, along.start - MARGIN, up.at(at), GREY, "end")
    for at, label in ticks.items():
        canvas.line([(along.at(at), up.start), (along.at(at), up.start + 3)], GREY, 0.7)
        canvas.write(label, along.at(at), up.start + size, GREY, "middle")
    canvas.line([(along.start, top), (along.start, up.start), (along.end, up.start)], GREY, 0.7)
    for colour, own_places, own_dots, ringed in panel.curves:
        points = [
            (along.at(placed(x)), up.at(dot.at))
            for x, dot in zip(own_places, own_dots, strict=True)
        ]
        canvas.line(points, colour, 1)
        for (x, y), dot, has_ring in zip(points, own_dots, ringed, strict=True):
            if not math.isnan(dot.low):
                canvas.line([(x, up.at(dot.low)), (x, up.at(dot.high))], colour, 0.8)
            canvas.sign(dot.sign, x, y, colour, 2.2)
            if has_ring:
                canvas.sign("ring", x, y, AMBER, 2.4)
    canvas.write(panel.across, (along.start + along.end) / 2, up.start + 2.4 * size, GREY, "middle")
    canvas.y = up.start + 3.4 * size


def _around(middle: float, count: int, apart: float) -> list[float]:
    return [middle + apart * (number - (count - 1) / 2) for number in range(count)]
