"""The chart of each kind of table."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps, colors

from pancasila.analysis.report.canvas import AMBER, GREY, INK, RULE, Key, Sign
from pancasila.analysis.report.chart import Bar, Chart, Curve, Curves, Dot, Guide, Lane, Line, Rows
from pancasila.analysis.report.formats import header, number
from pancasila.analysis.report.results import HAS_INVALID, Table, View
from pancasila.analysis.report.wording import listed
from pancasila.analysis.sections.conflict import SHARES
from pancasila.analysis.stats.nearest import LETTER_BIAS
from pancasila.analysis.stats.verdicts import detectable

SERIES = ("#b3202c", "#1f5fa8", "#12805c", "#7b4fa3", "#9c5a12", "#c2548c", "#444444")
_SIGNS: tuple[Sign, ...] = ("circle", "square", "triangle", "diamond")
_MARKS = {"one_more_person": "#12805c", "fitted_ceiling": "#a87200", "oracle": INK}
_MODES = ("#f09a7a", "#e3b3d3", "#f2d16b", "#7db5e0", "#86cfae", "#d5d9de")
_BLUES = [colors.to_hex(each) for each in colormaps["Blues"](np.linspace(0.02, 0.58, 25))]
_FEW_ROWS, _NEAREST, _MOST_COLUMNS = 3, 30, 12
_BARS = "bars are 95% intervals"


def _leaderboard(table: Table) -> Chart:
    frame, label = table.frame, header(table.metric)
    prompts = {prompt: place for place, prompt in enumerate(sorted(frame["prompt"].unique()))}
    beside = np.array(table.beside_yardsticks or [True] * len(frame))
    yardsticks, heads = _yardsticks(table), [label, "Ranks"]
    main, apart = (_models(frame[rows], prompts, table.metric) for rows in (beside, ~beside))
    span = Rows([*main, *apart], yardsticks=yardsticks if main else ()).limits
    return Chart(
        f"Dots are {label}, and {_BARS}."
        + (" The upright lines are yardsticks." if yardsticks and main else ""),
        [Key(_series(n)[1], _series(n)[0], f"{name} prompt") for name, n in prompts.items()],
        [
            Rows(main, heads, yardsticks=yardsticks, span=span),
            Rows(apart, heads, "On other items or votes than the yardsticks:", span=span),
        ],
    )


def _models(frame: pd.DataFrame, prompts: dict[str, int], metric: str) -> list[Line]:
    """A line for each model, best first, with a lane for each of its prompts."""
    best_first = frame.assign(unranked=frame["ranks"] == "unranked").sort_values(
        ["unranked", metric], ascending=[True, False]
    )
    models: dict[str, list[dict[str, Any]]] = {}
    for row in best_first.to_dict("records"):
        models.setdefault(row["model"], []).append(row)
    lines = []
    for model, rows in models.items():
        rows.sort(key=lambda row: prompts[row["prompt"]])
        lanes = []
        for row in rows:
            colour, sign = _series(series := prompts[row["prompt"]])
            cells = number(row[metric], 3, "n/a"), row["ranks"]
            lanes.append(Lane(colour, cells, [_dot(row, metric, sign)], series))
        each = "; ".join(f"{row['prompt']}: {row['caveats']}" for row in rows if row["caveats"])
        alike = len({row["caveats"] for row in rows}) == 1
        lines.append(Line(model, rows[0]["caveats"] if alike else each, lanes))
    return lines


def _rules(table: Table) -> Chart:
    """The audit's rules, which score without reading a dilemma."""
    colours = {"beats a guess": SERIES[0], "no detectable lead": GREY}
    lines = []
    for row in table.frame.to_dict("records"):
        lane = Lane(colours.get(row["verdict"], GREY), [number(row["pms"]), ""], [_dot(row, "pms")])
        lines.append(Line(row["rule"], "", [lane]))
    return Chart(
        f"Dots are PMS, and {_BARS}. The upright lines are yardsticks.",
        [Key("circle", colour, name) for name, colour in colours.items()],
        [Rows(lines, ["PMS", ""], yardsticks=_yardsticks(table))],
    )


def _yardsticks(table: Table) -> list[Line]:
    lines = []
    defined = {key: mark for key, mark in table.yardsticks.items() if pd.notna(mark.score)}
    for key, mark in sorted(defined.items(), key=lambda each: -each[1].score):
        cells, guide = (number(mark.score), ""), Guide(mark.score, mark.score)
        if key == "fitted_ceiling" and pd.notna(mark.low):  # an estimate is never one figure
            cells = number(mark.low, 2), f"to {number(mark.high, 2)}"
            guide = Guide(mark.low, mark.high)
        lines.append(Line(mark.name, "", [Lane(_MARKS.get(key, GREY), cells, [guide])]))
    return lines


def _differences(table: Table) -> Chart:
    frame, label = table.frame, header(table.metric)
    parts = [frame["model"], frame["prompt"] + " prompt", "against " + frame["against"]]
    varying = [part for place, part in enumerate(parts) if not place or part.nunique() > 1]
    common = [part[0] for part in parts[1:] if part.nunique() == 1]
    kinds = {SERIES[0]: "detectable after correction", GREY: "not detectable"}
    colours = np.where(detectable(frame), SERIES[0], GREY)
    if (doubtful := detectable(frame) & frame[HAS_INVALID]).any():
        kinds[AMBER], colours[doubtful] = "detectable, but with invalid replies", AMBER
    lines = [
        Line(", ".join(names), row["caveats"], [_tested(row, "difference", "n", colour)])
        for row, colour, *names in zip(
            frame.to_dict("records"), colours.tolist(), *varying, strict=True
        )
    ]
    return Chart(
        ", ".join([f"Dots are the difference in {label}", *common]) + f", and {_BARS}.",
        [Key("circle", colour, name) for colour, name in kinds.items()],
        [Rows(lines, [label, "n"], zero=True)],
    )


def _heat(table: Table) -> Chart:
    parts = np.array_split(list(table.headers), math.ceil(len(table.headers) / _MOST_COLUMNS))
    meaning = f"Each cell is {header(table.metric)} on one value's items, and darker is higher."
    return Chart(f"{meaning} {table.note}", [], [_cells(table, part.tolist()) for part in parts])


def _cells(table: Table, columns: list[str]) -> Rows:
    frame, lines = table.frame, []
    cells = frame[columns].to_numpy(dtype=float)
    depths = np.nan_to_num(np.interp(cells, table.scale, (0, len(_BLUES) - 1))).round().astype(int)
    for model, caveats, scores, own in zip(
        frame["model"], frame["caveats"], cells.tolist(), depths.tolist(), strict=True
    ):
        bars = [
            Bar(at, at + 1, _BLUES[depth], number(score, 3, "n/a"))
            for at, (score, depth) in enumerate(zip(scores, own, strict=True))
        ]
        lines.append(Line(model, caveats, [Lane(marks=bars)]))
    return Rows(lines, columns=[table.headers[column] for column in columns])


def _modes(table: Table) -> Chart:
    frame, lines = table.frame, []
    ends = np.cumsum(np.pad(frame[SHARES].fillna(0), ((0, 0), (1, 0))), axis=1).tolist()
    for row, own in zip(frame.itertuples(), ends, strict=True):
        cells = number(row.distance, 2, ""), f"{row.n:,}"
        bars = [Bar(*each) for each in zip(own, own[1:], _MODES, strict=False)]
        lines.append(Line(row.model, row.caveats, [Lane(INK, cells, bars)]))
    names = [column.removesuffix("_share").title() for column in SHARES]
    return Chart(
        "Bars are the share of answers in each mode. Distance is from people's mix, 0 to 1.",
        [Key("square", colour, name) for colour, name in zip(_MODES, names, strict=True)],
        [Rows(lines, ["Distance", "n"], shares=True)],
    )


def _curve(table: Table) -> Chart:
    """The first column names the curves, and the third places their points."""
    frame, (name, _, across) = table.frame, table.frame.columns[:3]
    legend, curves = [], []
    for place, (label, own) in enumerate(frame.groupby(name)):
        colour, sign = _series(place)
        legend.append(Key(sign, colour, label))
        dots = [_dot(row, table.metric, sign) for row in own.to_dict("records")]
        curves.append(Curve(colour, own[across].tolist(), dots, (own["caveats"] != "").tolist()))
    noted = frame[frame["caveats"] != ""]
    return Chart(
        f"Dots are {header(table.metric)}, and {_BARS}.",
        legend,
        [Curves(curves, table.headers[across], doubling=across == "params_b")],
        [Key("ring", AMBER, f"{row.model}: {row.caveats}") for row in noted.itertuples()],
    )


def _resemblance(table: Table) -> Chart:
    """For a few models, their nearest groups one by one; for more, a line each."""
    ranked = table.frame.query("rank != 'unranked' and named == 'no'")
    rows: dict[tuple[str, str], pd.DataFrame]
    rows = dict(list(ranked.groupby(["model", "prompt"], sort=False)))
    if not rows:
        return Chart("No population is ranked under a prompt that names nobody.", [], [])
    if len(rows) > _FEW_ROWS:
        return Chart(
            f"A dot is the highest resemblance, where some is detectable, and thin {_BARS}.",
            [Key("square", RULE, "the range over all ranked populations")],
            [Rows([_nearest(*key, own) for key, own in rows.items()], ["Nearest"], zero=True)],
        )
    panels = []
    for (model, prompt), own in rows.items():
        shown, caveats = own.head(_NEAREST // len(rows)), own["caveats"].iloc[0]
        colours = [{"higher": SERIES[0], LETTER_BIAS: AMBER}.get(v, GREY) for v in shown["verdict"]]
        lines = [
            Line(row["population"], "", [_tested(row, "resemblance", "shared_items", colour)])
            for row, colour in zip(shown.to_dict("records"), colours, strict=True)
        ]
        title = (
            f"{model} ({prompt}{caveats and '; '}{caveats}): the first {len(shown)} of {len(own)}"
        )
        panels.append(Rows(lines, ["Resemblance", "n"], title, zero=True))
    legend = [Key("circle", SERIES[0], "detectably above 0"), Key("circle", GREY, "not so")]
    if (ranked["verdict"] == LETTER_BIAS).any():
        legend.append(Key("circle", AMBER, "explained by a letter bias"))
    return Chart(f"Dots are resemblance, and {_BARS}.", legend, panels)


def _nearest(model: str, prompt: str, own: pd.DataFrame) -> Line:
    span, top = Bar(own["resemblance"].min(), own["resemblance"].max(), RULE), own.iloc[0].to_dict()
    nearest = own.loc[own["nearest"] != "", "population"]
    lane = Lane(GREY, [LETTER_BIAS if (own["verdict"] == LETTER_BIAS).any() else "none"], [span])
    if len(nearest):
        name = listed(nearest, 1) + (" tie" if len(nearest) > 1 else "")
        lane = Lane(SERIES[0], [name], [span, _dot(top, "resemblance")])
    return Line(f"{model} ({prompt})", own["caveats"].iloc[0], [lane])


def _series(place: int) -> tuple[str, Sign]:
    """A colour and a shape. The pair repeats only after 28."""
    return SERIES[place % len(SERIES)], _SIGNS[place % len(_SIGNS)]


def _tested(row: dict[str, Any], column: str, size: str, colour: str) -> Lane:
    signed = "n/a" if pd.isna(row[column]) else f"{row[column]:+z.3f}"
    return Lane(colour, (signed, f"{row[size]:,}"), [_dot(row, column)])


def _dot(row: dict[str, Any], column: str, sign: Sign = "circle") -> Dot:
    return Dot(row[column], row[f"{column}_low"], row[f"{column}_high"], sign)


CHARTS: dict[View, Callable[[Table], Chart]] = {
    "leaderboard": _leaderboard,
    "heat": _heat,
    "differences": _differences,
    "curve": _curve,
    "modes": _modes,
    "resemblance": _resemblance,
    "rules": _rules,
}
