"""A table's chart: as SVG for the page at two widths, and as PNG and PDF files for a paper."""

import math
from itertools import count
from typing import NamedTuple

from pancasila.analysis.report.canvas import Canvas, Type
from pancasila.analysis.report.chart import Chart, Rows
from pancasila.analysis.report.charts import CHARTS, SERIES
from pancasila.analysis.report.images import to_files, to_svg
from pancasila.analysis.report.layout import Form, lay_out
from pancasila.analysis.report.results import Table
from pancasila.analysis.report.typesetting import FIGURE_FONTS, fonts_for

SCREENS: dict[Form, float] = {"wide": 600, "narrow": 264}
PAPER_WIDTH, PAPER_HEIGHT = 450, 555
"""In points: the text block of a two-column A4 article, less room for a caption."""
_PAPER_FORMS: tuple[tuple[Form, float, float], ...] = (
    ("wide", 9, 11),
    ("dense", 9, 10.5),
    ("dense", 8, 9),
    ("dense", 7.1, 7.9),
)
"""With the size and leading of their type, from the roomiest."""


class Drawing(NamedTuple):
    files: dict[str, bytes]
    """By the end of their names: `.png` and `.pdf`, then `_2.png` and so on for further pages."""
    svgs: dict[Form, str]


def draw(table: Table, footnote: str) -> Drawing:
    if table.view not in CHARTS:
        return Drawing({}, {})
    chart, svgs, files = CHARTS[table.view](table), {}, dict[str, bytes]()
    for form, width in SCREENS.items():
        lay_out(canvas := Canvas(width, Type()), chart, form)
        svgs[form] = to_svg(canvas)
    fonts, spellings = fonts_for(repr(chart) + table.title + footnote)
    for number, page in enumerate(_pages(chart, table.title, footnote, spellings), 1):
        suffix = f"_{number}" if number > 1 else ""
        files |= {f"{suffix}.{end}": image for end, image in to_files(page, fonts).items()}
    return Drawing(files, svgs)


def _pages(chart: Chart, title: str, footnote: str, spellings: dict[int, str]) -> list[Canvas]:
    """One page in the roomiest form that fits; or else as few as will do, in the densest."""

    def page(part: Chart, heading: str, form: Form, size: float, leading: float) -> Canvas:
        canvas = Canvas(PAPER_WIDTH, Type(size, leading, FIGURE_FONTS[0], spellings))
        canvas.paragraph(heading, size=size + 2)
        lay_out(canvas, part, form)
        canvas.paragraph(footnote, SERIES[0])
        return canvas

    lines = max((len(each.lines) for each in chart.panels if isinstance(each, Rows)), default=1)
    for form in _PAPER_FORMS:
        if form is _PAPER_FORMS[-1] or lines * form[2] < PAPER_HEIGHT:
            pages = [page(chart, title, *form)]
            if pages[0].height <= PAPER_HEIGHT or lines == 1:
                return pages
    for tried in count(math.ceil(pages[0].height / PAPER_HEIGHT)):
        parts = math.ceil(lines / math.ceil(lines / tried))
        pages = [
            page(_part(chart, n, parts), f"{title} ({n + 1} of {parts})", *_PAPER_FORMS[-1])
            for n in range(parts)
        ]
        if parts == lines or all(each.height <= PAPER_HEIGHT for each in pages):
            break
    return pages


def _part(chart: Chart, number: int, parts: int) -> Chart:
    panels = [each.part(number, parts) if isinstance(each, Rows) else each for each in chart.panels]
    return chart._replace(panels=panels)
