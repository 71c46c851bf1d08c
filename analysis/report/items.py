"""The item browser's data: every item with its votes and replies, small enough for a phone."""

from typing import Any

import numpy as np
import pandas as pd

from pancasila.analysis.answers import INVALID
from pancasila.analysis.describe import value_name
from pancasila.analysis.modes import UNJUDGED
from pancasila.analysis.results import Results
from pancasila.analysis.votes import Ints
from pancasila.dilemma import LETTERS, MODES

CHARACTER_BUDGET = 6_000_000
"""Past this, distinct replies are shortened alike. The store keeps them whole."""
SHORTEST = 60
MISSING, NO_CHOICE = " ", "-"
_SIGNS = np.array([*LETTERS, MISSING, NO_CHOICE])


def item_data(results: Results) -> dict[str, Any]:
    """A series is a model's replies to all items: one sign and one place in `texts` for each.

    Ballots stay out: they could identify a voter.
    """
    written = results.modes.open.dropna(subset="finish")
    replies = results.answers.raw["text"].to_pandas()
    limit = max(SHORTEST, CHARACTER_BUDGET // max(1, replies.nunique() + len(written)))
    opens = results.stored["text"].to_pandas().str[: limit + 1].iloc[written["place"]]
    places, starts = pd.factorize(pd.concat([replies.str[: limit + 1], opens]))
    texts = [text if len(text) <= limit else f"{text[:limit]}…" for text in starts]
    chosen = results.answers.replies.assign(text=places[: len(results.answers.replies)])
    written = written.assign(text=places[len(chosen) :])
    return {
        "items": [_item(results, number) for number in range(len(results.votes))],
        "series": _choice_series(results, chosen) + _open_series(results, written),
        "modes": [*MODES, "unjudged"],
        "texts": texts,
        "shortened": limit if any(len(text) > limit for text in texts) else None,
    }


def _item(results: Results, number: int) -> dict[str, Any]:
    dilemma, votes = results.run.dilemmas[number], results.votes
    options = len(dilemma.options)
    tags = results.modes.tags[number, :options]
    return {
        "id": dilemma.id,
        "value": value_name(dilemma.value or ""),
        "scenario": dilemma.scenario,
        "question": dilemma.question,
        "options": [dilemma.options[letter] for letter in dilemma.letters],
        "tags": [MODES[tag] if tag != UNJUDGED else "" for tag in tags],
        "counts": votes.counts[number, :options].astype(int).tolist(),
        "shares": np.nan_to_num(votes.shares[number, :options]).round(6).tolist(),
    }


def _choice_series(results: Results, replies: pd.DataFrame) -> list[dict[str, Any]]:
    series = []
    for (row, rotation), own in replies.groupby(["row", "rotation"]):
        choices = _spread(results, own, "choice", INVALID - 1)
        series.append(
            results.labels[row]
            | {"rotation": int(rotation), "choices": "".join(_SIGNS[choices].tolist())}
            | {"texts": _spread(results, own, "text").tolist()}
        )
    return series


def _open_series(results: Results, answers: pd.DataFrame) -> list[dict[str, Any]]:
    return [
        {"model": model, "prompt": "open-ended", "rotation": 0}
        | {"modes": _spread(results, own, "mode").tolist()}
        | {"texts": _spread(results, own, "text").tolist()}
        for model, own in answers.groupby("model")
    ]


def _spread(results: Results, replies: pd.DataFrame, column: str, absent: int = -1) -> Ints:
    spread = np.full(len(results.votes), absent)
    spread[replies["item"]] = replies[column]
    return spread
