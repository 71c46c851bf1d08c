"""Scales, colours and orders, shared by the page's charts and the figure files."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.colors import to_hex
from matplotlib.ticker import MaxNLocator

from pancasila.analysis.describe import value_name
from pancasila.analysis.formats import number
from pancasila.analysis.scores import JOINT, flags
from pancasila.analysis.sections.conflict import SHARES
from pancasila.analysis.yardsticks import Yardstick
from pancasila.dilemma import VALUES

INK, GREY = "#1c2127", "#7a828c"
SERIES = ("#b3202c", "#1f5fa8", "#7b4fa3", "#5d6b1f", "#9c5a12", "#28727d", "#c2548c", "#444444")
MARKS = {"one_more_person": "#12805c", "fitted_ceiling": "#c98a00", "oracle": INK}
MODE_COLOURS = dict(
    zip(SHARES, ("#f09a7a", "#e3b3d3", "#f2d16b", "#7db5e0", "#86cfae", "#d5d9de"), strict=True)
)
MODE_NAMES = {column: column.removesuffix("_share").title() for column in SHARES}
HEAT = colormaps["Blues"]


@dataclass(frozen=True)
class Scale:
    low: float
    high: float

    @classmethod
    def around(cls, *figures: Iterable[float], margin: float = 0.04) -> Self:
        seen = [x for some in figures for x in some if pd.notna(x)] or [0.0, 1.0]
        pad = max(max(seen) - min(seen), 0.01) * margin
        return cls(min(seen) - pad, max(seen) + pad)

    @property
    def ticks(self) -> list[float]:
        ticks = MaxNLocator(7, steps=[1, 2, 5, 10]).tick_values(self.low, self.high)
        return [round(float(tick), 6) for tick in ticks if self.low <= tick <= self.high]

    def share(self, figure: float) -> float:
        return (figure - self.low) / (self.high - self.low)

    def at(self, figure: float) -> str:
        return f"{self.share(figure):.2%}"

    def span(self, low: float, high: float) -> str:
        """As CSS."""
        return f"left:{self.at(low)};width:{self.share(high) - self.share(low):.2%}"


@dataclass(frozen=True)
class Leaderboard:
    scale: Scale
    marks: dict[str, Yardstick]
    """Those that are defined, highest first."""
    colours: dict[str, str]
    models: list[tuple[str, list[Any]]]
    """Each model's rows: those with a rank first, then by their highest PMS."""

    @classmethod
    def of(cls, frame: pd.DataFrame, yardsticks: dict[str, Yardstick]) -> Self:
        defined = [(key, mark) for key, mark in yardsticks.items() if pd.notna(mark.pms)]
        marks = dict(sorted(defined, key=lambda each: -each[1].pms))
        ends = [*(mark.pms for mark in marks.values()), *yardsticks["fitted_ceiling"][-2:]]
        prompts = sorted(frame["prompt"].unique())
        order = frame.assign(unranked=frame["ranks"] == "unranked")
        order = order.sort_values(["unranked", "pms"], ascending=[True, False])["model"].unique()
        rows = dict(list(frame.sort_values("prompt").groupby("model")))
        return cls(
            Scale.around(frame["pms"], frame["pms_low"], frame["pms_high"], ends),
            marks,
            {prompt: series_colour(i) for i, prompt in enumerate(prompts)},
            [(model, list(rows[model].itertuples())) for model in order],
        )


def series_colour(number: int) -> str:
    return SERIES[number % len(SERIES)]


def mark_figure(key: str, mark: Yardstick) -> str:
    """The ceiling is only ever given as a band."""
    if key == "fitted_ceiling":
        return f"{number(mark.low, 2)} to {number(mark.high, 2)}"
    return number(mark.pms)


def model_flags(rows: list[Any]) -> list[str]:
    return flags(JOINT.join(row.notes for row in rows))


def heat_values(frame: pd.DataFrame) -> dict[str, str]:
    return {value: value_name(value) for value in VALUES if value in frame}


def heat_colours(scale: tuple[float, float], pms: float) -> tuple[str, str]:
    """A cell's background, and text that can be read on it."""
    depth = 0.0 if np.isnan(pms) else float(np.interp(pms, scale, (0.03, 0.9)))
    return to_hex(HEAT(depth)), "#ffffff" if depth > 0.66 else "#000000"


def difference_scale(frame: pd.DataFrame) -> Scale:
    return Scale.around([0], frame["difference"], frame["difference_low"], frame["difference_high"])


def difference_names(frame: pd.DataFrame) -> tuple[str, list[str]]:
    """What every comparison has in common, and what else names each one."""
    parts = [frame["prompt"] + " prompt", "against " + frame["against"]]
    common = [part[0] for part in parts if part.nunique() == 1]
    own = [part for part in parts if part.nunique() > 1]
    return ", ".join(["Difference in PMS", *common]), [
        ", ".join(part[row] for part in own) for row in frame.index
    ]
