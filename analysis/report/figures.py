"""A table's figure as PNG and PDF.

Margins are measured, not left to a layout engine, which would draw everything twice.
"""

import io
import warnings
from collections.abc import Callable, Sequence
from textwrap import fill

import numpy as np
import pandas as pd
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import PercentFormatter

from pancasila.analysis.formats import number, printable
from pancasila.analysis.report import charts
from pancasila.analysis.results import Table, View
from pancasila.analysis.yardsticks import Yardstick

WIDTH, LINE, POINTS = 7.0, 0.19, 9
LONGEST_LABEL = 90
_FAINT = "#e6e9ec"
_STYLE = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],  # the first is far quicker to embed in a PDF
    "font.size": POINTS,
    "text.parse_math": False,
    "text.hinting": "no_hinting",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": charts.GREY,
    "legend.frameon": False,
    "pdf.fonttype": 42,  # journals refuse Type 3
}


def draw(table: Table, yardsticks: dict[str, Yardstick], footnote: str) -> dict[str, bytes]:
    """By file extension; nothing for a plain table."""
    if table.view == "plain":
        return {}
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the page has the name in full
        drawers: dict[View, Callable[[], Figure]] = {
            "leaderboard": lambda: _leaderboard(charts.Leaderboard.of(table.frame, yardsticks)),
            "heat": lambda: _heat(table.frame, table.scale),
            "differences": lambda: _differences(table.frame),
            "size": lambda: _size(table.frame),
            "modes": lambda: _modes(table.frame),
        }
        figure = drawers[table.view]()
        height = figure.get_figheight()
        figure.text(0.015, 1 - 0.1 / height, _label(table.title), size=12, va="top")
        figure.text(0.015, 0.06 / height, footnote, size=8, color=charts.SERIES[0])
        png, pdf = io.BytesIO(), io.BytesIO()
        figure.savefig(png, format="png", dpi=200, pil_kwargs={"compress_level": 3})
        figure.savefig(pdf, format="pdf", metadata={"CreationDate": None})
    return {"png": png.getvalue(), "pdf": pdf.getvalue()}


def _leaderboard(board: charts.Leaderboard) -> Figure:
    names = [f"{mark.name}: {charts.mark_figure(key, mark)}" for key, mark in board.marks.items()]
    for model, rows in board.models:
        flags = ", ".join(charts.model_flags(rows))
        names.append(f"{model} ({flags})" if flags else model)
    figure, axes = _rows(names, "PMS, with 95% intervals")
    for y, (key, mark) in enumerate(board.marks.items()):
        colour, depth = charts.MARKS.get(key, charts.GREY), (y, len(names))
        if key == "fitted_ceiling":
            axes.fill_betweenx(
                (y - 0.4, depth[1]), mark.low, mark.high, color=colour, alpha=0.22, lw=0
            )
        else:
            axes.plot([mark.pms] * 2, depth, "D-", markevery=[0], ms=3.5, lw=0.7, color=colour)
    axes.axhline(len(board.marks) - 0.5, color=charts.GREY, lw=0.5)
    lanes = (np.arange(len(board.colours)) + 0.5) / len(board.colours) * 0.7 - 0.35
    for lane, (prompt, colour) in zip(lanes, board.colours.items(), strict=True):
        points = [
            (y + lane, row.pms, row.pms_low, row.pms_high)
            for y, (_, rows) in enumerate(board.models, len(board.marks))
            for row in rows
            if row.prompt == prompt
        ]
        ys, pms, low, high = np.array(points).T
        axes.hlines(ys, low, high, color=colour, lw=1)
        axes.plot(pms, ys, "o", ms=3, color=colour, label=f"{_label(prompt)} prompt")
    axes.set_xlim(board.scale.low, board.scale.high)
    _legend(figure, len(board.colours))
    return figure


def _heat(frame: pd.DataFrame, scale: tuple[float, float]) -> Figure:
    values = charts.heat_values(frame)
    figure, axes = _rows(frame["model"], "")
    cells = frame[list(values)].to_numpy()
    colours = [[charts.heat_colours(scale, pms) for pms in row] for row in cells]
    fills = np.array([[to_rgb(back) for back, _ in row] for row in colours])
    axes.pcolormesh(np.arange(len(values) + 1) - 0.5, np.arange(len(frame) + 1) - 0.5, fills)
    for (y, x), pms in np.ndenumerate(cells):
        axes.text(x, y + 0.2, number(pms), ha="center", size=8, color=colours[y][x][1])
    axes.set_xticks(range(len(values)), values.values())
    axes.tick_params(labeltop=True, labelbottom=False, length=0)
    axes.set_frame_on(False)
    return figure


def _differences(frame: pd.DataFrame) -> Figure:
    common, own_names = charts.difference_names(frame)
    names = [
        ", ".join(filter(None, parts)) for parts in zip(frame["model"], own_names, strict=True)
    ]
    figure, axes = _rows(names, printable(common))
    apart = frame["verdict"].isin(["higher", "lower"])
    for own, colour, label in (
        (frame[apart], charts.SERIES[0], "detectable after correction"),
        (frame[~apart], charts.GREY, "not detectable"),
    ):
        axes.hlines(own.index, own["difference_low"], own["difference_high"], color=colour, lw=1)
        axes.plot(own["difference"], own.index, "o", ms=3.5, color=colour, label=label)
    axes.axvline(0, color=charts.INK, lw=0.7)
    _legend(figure, 2)
    return figure


def _modes(frame: pd.DataFrame) -> Figure:
    figure, axes = _rows(frame["model"], "Share of answers")
    left, y = np.zeros(len(frame)), np.arange(len(frame))[:, None] + [-0.4, -0.4, 0.4, 0.4]
    for column, colour in charts.MODE_COLOURS.items():
        right = left + frame[column].fillna(0).to_numpy()
        corners = np.stack([np.stack([left, right, right, left], axis=1), y], axis=-1)
        bars = PolyCollection(list(corners), fc=colour, label=charts.MODE_NAMES[column])
        axes.add_collection(bars)
        left = right
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    _legend(figure, len(charts.MODE_COLOURS))
    return figure


def _size(frame: pd.DataFrame) -> Figure:
    figure = Figure((5.6, 3.9))
    axes = figure.add_axes((0.11, 0.19, 0.64, 0.7))
    for place, (family, own) in enumerate(frame.groupby("family")):
        colour, label = charts.series_colour(place), fill(_label(family), 16)
        axes.plot(
            own["params_b"], own["pms"], "os^D"[place % 4] + "-", ms=4, color=colour, label=label
        )
        axes.vlines(own["params_b"], own["pms_low"], own["pms_high"], color=colour, lw=0.8)
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.set(xlabel="Parameters, in billions", ylabel="PMS, with 95% intervals")
    axes.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def _rows(names: Sequence[str], across: str) -> tuple[Figure, Axes]:
    """Axes with one named line each, top down."""
    labels, font = [_label(name) for name in names], FontProperties()
    widths = (text_to_path.get_text_width_height_descent(t, font, False)[0] for t in labels)
    left, below, lines = 0.2 + 1.05 * max(widths) / 72, 0.65, LINE * len(labels)
    figure = Figure((max(WIDTH, left + 4), below + lines + 0.65))
    width, height = figure.get_size_inches()
    box = (left / width, below / height, 1 - (left + 0.25) / width, lines / height)
    axes = figure.add_axes(box, ylim=(len(labels) - 0.5, -0.5), yticks=[], xlabel=across)
    for y, label in enumerate(labels):  # far quicker than tick labels
        axes.text(-0.012, y + 0.2, label, ha="right", transform=axes.get_yaxis_transform())
    axes.spines["left"].set_visible(False)
    guides = np.arange(len(labels)) + 0.5
    axes.hlines(guides, 0, 1, transform=axes.get_yaxis_transform(), color=_FAINT, lw=0.4, zorder=0)
    axes.grid(axis="x", color=_FAINT, lw=0.5, alpha=float(bool(across)))
    axes.set_axisbelow(True)
    return figure, axes


def _legend(figure: Figure, columns: int) -> None:
    corner = (0.99, 1 - 0.3 / figure.get_figheight())
    figure.legend(
        loc="upper right", bbox_to_anchor=corner, ncols=columns, columnspacing=1, handlelength=1
    )


def _label(text: str) -> str:
    text = printable(text)
    return text if len(text) <= LONGEST_LABEL else f"{text[:44]}…{text[45 - LONGEST_LABEL :]}"
