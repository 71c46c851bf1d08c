"""How each kind of table is drawn, on a canvas of any width."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.collections import PolyCollection
from matplotlib.ticker import PercentFormatter

from pancasila.analysis.report.canvas import (
    AMBER,
    GREY,
    INK,
    LEADING,
    MARGIN,
    RULE,
    Canvas,
    Line,
    strokes,
)
from pancasila.analysis.report.formats import number
from pancasila.analysis.report.results import Table, View, detectable
from pancasila.analysis.scoring.votes import Floats
from pancasila.analysis.sections.conflict import SHARES

SERIES = ("#b3202c", "#1f5fa8", "#12805c", "#7b4fa3", "#9c5a12", "#c2548c", "#444444")
_SIGNS = (("●", "o"), ("■", "s"), ("▲", "^"), ("◆", "D"))
_MARKS = {"one_more_person": "#12805c", "fitted_ceiling": "#a87200", "oracle": INK}
_MODES = ("#f09a7a", "#e3b3d3", "#f2d16b", "#7db5e0", "#86cfae", "#d5d9de")
_FEW_ROWS, _NEAREST = 3, 30


def _leaderboard(canvas: Canvas, table: Table) -> None:
    frame = table.frame.assign(unranked=table.frame["ranks"] == "unranked")
    series = {prompt: _series(i) for i, prompt in enumerate(sorted(frame["prompt"].unique()))}
    canvas.legend((sign, colour, f"{name} prompt") for name, (colour, sign, _) in series.items())
    defined = [(key, mark) for key, mark in table.yardsticks.items() if pd.notna(mark.pms)]
    marks, lines = sorted(defined, key=lambda each: -each[1].pms), []
    for key, mark in marks:
        band = key == "fitted_ceiling"  # an estimate, so never given as one figure
        cells = (
            (number(mark.low, 2), f"to {number(mark.high, 2)}") if band else (number(mark.pms), "")
        )
        lines.append(Line(mark.name, "", [(_MARKS.get(key, GREY), cells)]))
    order = frame.sort_values(["unranked", "pms"], ascending=[True, False])["model"].unique()
    models = dict(list(frame.sort_values("prompt").groupby("model")))
    for model in order:
        rows = list(models[model].itertuples())
        lanes = [(series[r.prompt][0], (number(r.pms, 3, "n/a"), r.ranks)) for r in rows]
        each = "; ".join(f"{r.prompt}: {r.caveats}" for r in rows if r.caveats)
        lines.append(
            Line(model, rows[0].caveats if len({r.caveats for r in rows}) == 1 else each, lanes)
        )
    axes, ys = canvas.lines(lines, ["PMS", "Ranks"])
    bottom = axes.get_ylim()[0]
    for (key, mark), (y,) in zip(marks, ys, strict=False):
        colour = _MARKS.get(key, GREY)
        if key == "fitted_ceiling":
            axes.fill_betweenx((y - 4, bottom), mark.low, mark.high, color=colour, alpha=0.2, lw=0)
        else:
            axes.plot([mark.pms] * 2, (y, bottom), "D-", markevery=[0], ms=3.5, lw=0.6, c=colour)
    shown = pd.concat(models[model] for model in order).assign(y=np.concatenate(ys[len(marks) :]))
    for prompt, own in shown.groupby("prompt"):
        _dots(axes, own, "pms", series[prompt][0], series[prompt][2])


def _differences(canvas: Canvas, table: Table) -> None:
    frame = table.frame
    parts = [frame["model"], frame["prompt"] + " prompt", "against " + frame["against"]]
    varies = [number == 0 or part.nunique() > 1 for number, part in enumerate(parts)]
    names = map(
        ", ".join, zip(*(p for p, own in zip(parts, varies, strict=True) if own), strict=True)
    )
    common = [part[0] for part, own in zip(parts, varies, strict=True) if not own]
    canvas.paragraph(", ".join(["Difference in PMS", *common]), GREY)
    kinds = {SERIES[0]: "detectable after correction", GREY: "not detectable"}
    colours = np.where(detectable(frame), SERIES[0], GREY)
    if (doubtful := detectable(frame) & frame["caveats"].str.contains("invalid")).any():
        kinds[AMBER], colours[doubtful] = "detectable, but with invalid replies", AMBER
    canvas.legend(("●", colour, name) for colour, name in kinds.items())
    lines = [
        Line(name, row.caveats, [(colour, (_signed(row.difference), f"{row.n:,}"))])
        for name, colour, row in zip(names, colours, frame.itertuples(), strict=True)
    ]
    axes, ys = canvas.lines(lines, ["PMS", "n"])
    axes.axvline(0, color=INK, lw=0.7)
    for colour, own in frame.assign(y=np.concatenate(ys)).groupby(colours):
        _dots(axes, own, "difference", colour)


def _heat(canvas: Canvas, table: Table) -> None:
    frame, values = table.frame, table.headers
    lines = [Line(row.model, row.caveats) for row in frame.itertuples()]
    left = canvas.names_width(lines)
    step = (canvas.width - left - 2 * MARGIN) / len(values)
    middles = left + step * (np.arange(len(values)) + 0.5)
    heads = [canvas.wrap(name, step - 2) for name in values.values()]
    if step < 60 and max(map(len, heads)) > 1:  # no room: number the columns
        canvas.legend((str(n), GREY, name) for n, name in enumerate(values.values(), 1))
        heads = [[str(n)] for n in range(1, len(values) + 1)]
    canvas.y += LEADING * max(map(len, heads))
    for head, x in zip(heads, middles, strict=True):
        for above, text in enumerate(reversed(head)):
            canvas.write(text, x - canvas.measure(text) / 2, canvas.y - LEADING * (above + 0.6))
    axes, ys = canvas.lines(lines)
    axes.set(xticks=[], xlim=(middles[0] - step / 2, middles[-1] + step / 2))
    cells = frame[list(values)].to_numpy(dtype=float)
    depth = np.nan_to_num(np.interp(cells, table.scale, (0.03, 0.9)))
    x, y = (each.ravel() for each in np.meshgrid(middles, np.concatenate(ys)))
    _bars(axes, x - step / 2 + 0.5, x + step / 2 - 0.5, y, colormaps["Blues"](depth.ravel()))
    for pms, across, down, dark in zip(cells.ravel(), x, y, depth.ravel() > 0.66, strict=True):
        text = number(pms, 3, "n/a") if step > 28 else number(pms, 2, "").removeprefix("0")
        canvas.write(text, across - 0.45 * canvas.measure(text), down, "w" if dark else "k", 8.5)


def _modes(canvas: Canvas, table: Table) -> None:
    frame = table.frame
    names = [column.removesuffix("_share").title() for column in SHARES]
    canvas.legend(zip("■" * len(names), _MODES, names, strict=True))
    lines = [
        Line(row.model, row.caveats, [(INK, (number(row.distance, 2, ""), f"{row.n:,}"))])
        for row in frame.itertuples()
    ]
    axes, ys = canvas.lines(lines, ["Distance", "n"])
    ends = np.cumsum(np.pad(frame[SHARES].fillna(0), ((0, 0), (1, 0))), axis=1)
    for place, colour in enumerate(_MODES):
        _bars(axes, ends[:, place], ends[:, place + 1], np.concatenate(ys), colour)
    axes.set_xlim(0, 1)
    axes.xaxis.set_major_formatter(PercentFormatter(1))


def _curve(canvas: Canvas, table: Table) -> None:
    """The first column names the curves, and the third places their points."""
    frame, (name, _, across) = table.frame, table.frame.columns[:3]
    curves = [(_series(i), label, own) for i, (label, own) in enumerate(frame.groupby(name))]
    canvas.legend((sign, colour, label) for (colour, sign, _), label, _ in curves)
    canvas.paragraph(f"PMS, with 95% intervals, against {table.headers[across].lower()}", GREY)
    canvas.y += MARGIN
    axes = canvas.plot(38, canvas.width - 50, 170)
    for (colour, _, marker), _, own in curves:
        axes.plot(own[across], own["pms"], marker=marker, ms=4, lw=1, color=colour)
        axes.vlines(own[across], own["pms_low"], own["pms_high"], color=colour, lw=0.8)
    if across == "params_b":
        axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter("{x:,.10g}")
    canvas.y += 2 * LEADING
    noted = frame[frame["caveats"] != ""]
    axes.plot(noted[across], noted["pms"], "o", ms=9, mfc="none", mec=AMBER)
    if len(noted):
        canvas.legend(("○", AMBER, f"{row.model}: {row.caveats}") for row in noted.itertuples())


def _resemblance(canvas: Canvas, table: Table) -> None:
    """For a few models, their nearest groups one by one; for more, a line each."""
    ranked = table.frame.query("rank != 'unranked' and named == 'no'")
    rows = dict(list(ranked.groupby(["model", "prompt"], sort=False)))
    if not rows:
        canvas.paragraph("No population is ranked under a prompt that names nobody.", GREY)
        return
    if len(rows) <= _FEW_ROWS:
        canvas.legend([("●", SERIES[0], "detectably above the others"), ("●", GREY, "not so")])
        for (model, prompt), own in rows.items():
            shown = own.head(_NEAREST // len(rows))
            canvas.paragraph(f"{model} ({prompt}): the nearest {len(shown)} of {len(own)}")
            canvas.paragraph(own["caveats"].iloc[0], AMBER)
            colours = np.where(shown["verdict"] == "higher", SERIES[0], GREY)
            lines = [
                Line(
                    row.population,
                    "",
                    [(colour, (_signed(row.resemblance), f"{row.shared_items:,}"))],
                )
                for colour, row in zip(colours, shown.itertuples(), strict=True)
            ]
            axes, ys = canvas.lines(lines, ["Resemblance", "n"])
            axes.axvline(0, color=INK, lw=0.7)
            for colour, some in shown.assign(y=np.concatenate(ys)).groupby(colours):
                _dots(axes, some, "resemblance", colour)
        return
    canvas.legend(
        [("■", RULE, "all ranked populations"), ("●", SERIES[0], "the nearest that is detectable")]
    )
    nearest = ranked[ranked["verdict"] == "higher"].drop_duplicates(["model", "prompt"])
    nearest = nearest.set_index(["model", "prompt"]).reindex(list(rows))
    lines = []
    for ((model, prompt), own), name in zip(rows.items(), nearest["population"], strict=True):
        words = (
            [(GREY, ["none"])]
            if pd.isna(name)
            else [(SERIES[0], [text]) for text in canvas.wrap(name, canvas.width / 4)]
        )
        lines.append(Line(f"{model} ({prompt})", own["caveats"].iloc[0], words))
    axes, ys = canvas.lines(lines, ["Resembles"])
    y = np.array([lanes.mean() for lanes in ys])
    ends = np.array([own["resemblance"].agg(["min", "max"]) for own in rows.values()])
    strokes(axes, y, ends[:, 0], ends[:, 1], color=RULE, lw=6)
    axes.axvline(0, color=INK, lw=0.7)
    _dots(axes, nearest.assign(y=y), "resemblance", SERIES[0])


def _series(place: int) -> tuple[str, str, str]:
    """A colour, and a shape as a character and as a marker. The pair repeats only after 28."""
    return SERIES[place % len(SERIES)], *_SIGNS[place % len(_SIGNS)]


def _signed(figure: float) -> str:
    return "n/a" if pd.isna(figure) else f"{figure:+z.3f}"


def _dots(axes: Axes, frame: pd.DataFrame, column: str, colour: str, marker: str = "o") -> None:
    strokes(axes, *frame[["y", f"{column}_low", f"{column}_high"]].to_numpy().T, color=colour, lw=1)
    axes.plot(frame[column], frame["y"], marker, ms=3.5, color=colour)


def _bars(axes: Axes, left: Floats, right: Floats, y: Floats, colour: str | Floats) -> None:
    down = y[:, None] + np.array([-1, -1, 1, 1]) * (LEADING / 2 + 0.5)
    corners = np.stack([np.stack([left, right, right, left], axis=1), down], axis=-1)
    axes.add_collection(PolyCollection(list(corners), fc=colour, lw=0))


DRAWERS: dict[View, Callable[[Canvas, Table], None]] = {
    "leaderboard": _leaderboard,
    "heat": _heat,
    "differences": _differences,
    "curve": _curve,
    "modes": _modes,
    "resemblance": _resemblance,
}
