"""The item browser's data: every item with its votes and replies, small enough for a phone."""

from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pancasila.analysis.answers import INVALID, item_numbers
from pancasila.analysis.describe import value_name
from pancasila.analysis.modes import UNJUDGED
from pancasila.analysis.results import Results
from pancasila.analysis.votes import Ints
from pancasila.dilemma import LETTERS, MODES

CHARACTER_BUDGET = 6_000_000
"""Of distinct replies. Past it the longest lose their middle, which the store keeps."""
SHORTEST = 60
MISSING, NO_CHOICE = " ", "-"
_WAY = ["rotation"]


def item_data(results: Results) -> dict[str, Any]:
    """A series is one row's replies in order of item, and `counts` says how many each item has.

    Ballots stay out: they could identify a voter.
    """
    asks, written = _asks(results), results.modes.open.dropna(subset="finish")
    place = np.concatenate([asks["place"], written["place"]])
    said = results.stored["text"].cast(pa.large_string()).take(place)
    said = said.combine_chunks().dictionary_encode()
    texts, limit = _within_budget(said.dictionary)
    numbers = said.indices.fill_null(-1).to_numpy()
    ways = asks.groupby(_WAY)
    asks = asks.assign(texts=numbers[: len(asks)], ways=ways.ngroup())
    written = written.assign(texts=numbers[len(asks) :], modes=written["mode"])
    series = [
        results.labels[row]
        | _series(results, own, ["sign", "texts", *["ways"] * bool(own["ways"].any())])
        for row, own in asks.groupby("row")
    ] + [
        {"model": model, "prompt": "open-ended"} | _series(results, own, ["modes", "texts"])
        for model, own in written.groupby("model")
    ]
    return {
        "items": [_item(results, number) for number in range(len(results.votes))],
        "language": "id",
        "series": series,
        "ways": [_way(*way) for way in ways.size().reset_index()[_WAY].to_numpy()],
        "modes": [*MODES, "unjudged"],
        "texts": texts,
        "shortened": limit,
    }


def _asks(results: Results) -> pd.DataFrame:
    """Every multiple-choice ask: its row, its sign, and its place among the stored replies."""
    answers, votes, stored = results.answers, results.votes, results.stored
    choosing = pc.is_in(stored["study"], pa.array(["free", "forced"]))
    table = stored.select(["study", "model", "prompt", "item", *_WAY]).filter(choosing)
    asks = table.to_pandas().assign(item=item_numbers(results.run, table))
    asks = asks.assign(place=np.flatnonzero(choosing), forced=asks["study"] == "forced")
    rows = answers.rows[["forced", "prompt", "model"]].reset_index(names="row")
    choice = answers.column("choice")
    hit = answers.of_choice(1.0 * (votes.shares == votes.top_share[:, None])) == 1
    letters = np.array([list(LETTERS.lower()), list(LETTERS)])[1 * hit, choice]
    signs = np.full(len(asks), MISSING)
    replied = np.asarray(stored["text"].is_valid().filter(choosing))
    signs[replied] = np.where(choice == INVALID, NO_CHOICE, letters)
    return asks.assign(sign=signs).merge(rows)


def _series(results: Results, own: pd.DataFrame, columns: list[str]) -> dict[str, Any]:
    own = own.sort_values("item", kind="stable")
    series: dict[str, Any] = {column: own[column].tolist() for column in columns}
    if "sign" in series:
        series["signs"] = "".join(series.pop("sign"))
    return series | {"counts": np.bincount(own["item"], minlength=len(results.votes)).tolist()}


def _way(rotation: int) -> str:
    return f"{LETTERS[rotation]} shown first" if rotation else ""


def _within_budget(texts: pa.Array) -> tuple[list[str], int | None]:
    """The answer is usually at the end of a long reply, so most of what is kept is from there."""
    lengths: Ints = pc.utf8_length(texts).to_numpy()
    if lengths.sum() <= CHARACTER_BUDGET:
        return texts.to_pylist(), None
    ordered = np.sort(lengths)
    spare = CHARACTER_BUDGET - (ordered.cumsum() - ordered)
    limit = max(SHORTEST, int((spare // np.arange(len(ordered), 0, -1)).max()))
    start = pc.utf8_slice_codeunits(texts, 0, limit // 3)
    end = pc.utf8_slice_codeunits(texts, limit // 3 - limit)
    cut = pc.binary_join_element_wise(start, end, pa.scalar(" … ", texts.type))
    return pc.if_else(lengths > limit, cut, texts).to_pylist(), limit


def _item(results: Results, number: int) -> dict[str, Any]:
    dilemma, votes = results.run.dilemmas[number], results.votes
    options = len(dilemma.options)
    tags, counts = results.modes.tags[number, :options], votes.counts[number, :options]
    return {
        "id": dilemma.id,
        "value": value_name(dilemma.value or ""),
        "scenario": dilemma.scenario,
        "question": dilemma.question,
        "options": [dilemma.options[letter] for letter in dilemma.letters],
        "tags": [MODES[tag] if tag != UNJUDGED else "" for tag in tags],
        "counts": counts.astype(int).tolist() if counts.any() else None,
        "shares": np.nan_to_num(votes.shares[number, :options]).round(6).tolist(),
    }
