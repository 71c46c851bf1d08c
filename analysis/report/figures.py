"""A table's one chart, as SVG for the page at two widths, and as PNG and PDF files."""

import re
import warnings
from typing import NamedTuple

from matplotlib import style

from pancasila.analysis.report.canvas import GREY, SIZE, Canvas
from pancasila.analysis.report.charts import DRAWERS, SERIES
from pancasila.analysis.report.results import Table
from pancasila.analysis.report.typesetting import fonts_for

FILE_WIDTH, PAGE_WIDTHS = 504, {"wide": 600, "narrow": 264}
_STYLE = {
    "font.size": SIZE,
    "text.parse_math": False,
    "text.hinting": "no_hinting",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "xtick.labelcolor": GREY,
    "ytick.labelcolor": GREY,
    "pdf.fonttype": 42,  # journals refuse Type 3
    "svg.fonttype": "none",  # the browser sets the text, so it can be searched, in any script
}


class Drawing(NamedTuple):
    files: dict[str, bytes]
    """By extension."""
    svgs: dict[str, str]
    """For the page, by its name for the width."""


def draw(table: Table, footnote: str) -> Drawing:
    drawer = DRAWERS.get(table.view)
    if not drawer:
        return Drawing({}, {})
    svgs = {}
    for name, width in PAGE_WIDTHS.items():
        with style.context(["default", _STYLE, {"svg.hashsalt": table.name + name}]):
            drawer(canvas := Canvas(width), table)
            svgs[name] = _inline(canvas)
    words = table.frame.select_dtypes(exclude="number").to_csv() + table.title + footnote
    fonts, spellings = fonts_for(words + "".join(table.headers.values()) + "●■▲◆○")
    with style.context(["default", _STYLE, {"font.family": fonts}]):
        canvas = Canvas(FILE_WIDTH, spellings)
        canvas.paragraph(table.title, size=12)
        drawer(canvas, table)
        canvas.paragraph(footnote, SERIES[0])
        png = canvas.save("png", pil_kwargs={"compress_level": 3})
        return Drawing(
            {"png": png, "pdf": canvas.save("pdf", metadata={"CreationDate": None})}, svgs
        )


def _inline(canvas: Canvas) -> str:
    """Without the prologue, the metadata, and the ids that would repeat in a page."""
    with warnings.catch_warnings(action="ignore"):  # of glyphs that the browser will supply
        svg = canvas.save("svg").decode()
    svg = re.sub(r"(?s)<metadata>.*?</metadata>", "", svg[svg.index("<svg") :])
    return re.sub(r'<g id="\w+_\d+"', "<g", svg)
