"""The nightly page and its summary. The page is one file, so publishing it is one write."""

from pathlib import Path
from typing import Any

import jinja2
import pandas as pd

from pancasila.analysis.formats import number
from pancasila.analysis.scores import JOINT, board_name
from pancasila.analysis.yardsticks import Yardstick
from pancasila.nights import Night, Nights, Standing
from pancasila.text import printable

_NIGHTS_SHOWN = 365
_MARKS = ("chance", "one_more_person", "fitted_ceiling", "oracle")


def standings(scores: pd.DataFrame) -> list[Standing]:
    ranked = scores[scores["complete"] & scores["pms"].notna()]
    return [Standing(**row) for row in ranked[list(Standing.model_fields)].to_dict("records")]


def summary(nights: Nights) -> str:
    night = nights.history[-1]
    lines = [f"pancasila, night of {night.day}: spent about ${night.spent_usd:,.2f}"]
    lines += [f"FAILED: {failure}" for failure in night.failures]
    lines += night.changes or ["Nothing changed."]
    if night.left_over:
        lines.append(f"Left for the next night by the budget: {', '.join(night.left_over)}")
    lines += [""] * bool(nights.models)
    for name, model in nights.models.items():
        state = model.status + (f", {model.note}" if model.note else "")
        retry = f"; next try {model.retry_on}" if model.retry_on else ""
        lines.append(f"{name}: {state}; last success {model.last_success or 'never'}{retry}")
    return "\n".join(map(printable, lines)) + "\n"


def page(
    nights: Nights, scores: pd.DataFrame | None, dataset: str, yardsticks: dict[str, Yardstick]
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent), autoescape=True
    )
    environment.filters["number"] = number
    eventful = [n for n in nights.history if n.changes or n.failures or n.standings]
    return environment.get_template("leaderboard.html").render(
        nights=nights,
        dataset=dataset,
        yardsticks={
            y.name: y.pms for key, y in yardsticks.items() if key in _MARKS and pd.notna(y.pms)
        },
        simulated=scores is not None and bool(scores["simulated"].any()),
        boards={} if scores is None else _boards(scores, nights.history),
        history=eventful[::-1][:_NIGHTS_SHOWN],
        board_name=board_name,
    )


def _boards(scores: pd.DataFrame, history: list[Night]) -> dict[str, list[dict[str, Any]]]:
    first_scored = {s.model: night.day for night in reversed(history) for s in night.standings}
    boards: dict[str, list[dict[str, Any]]] = {}
    for row in scores.to_dict("records"):
        row["notes"] = list(filter(None, row["notes"].split(JOINT)))
        row["since"] = first_scored.get(row["model"])
        boards.setdefault(board_name(row["prompt"], row["forced"]), []).append(row)
    return boards
