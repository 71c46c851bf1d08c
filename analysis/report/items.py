"""The item browser's data: every item with its votes and replies, small enough for a phone."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pancasila.analysis.report.formats import number
from pancasila.analysis.report.results import Results
from pancasila.analysis.scoring.modes import UNJUDGED
from pancasila.analysis.scoring.readings import INVALID
from pancasila.analysis.scoring.votes import Ints, favourites, group_shares
from pancasila.dilemma import LETTERS, MODES, Dilemma
from pancasila.letters import CAUSES

CHARACTER_BUDGET = 6_000_000
"""Of distinct replies. Past it the longest lose their middle, which the store keeps."""
SHORTEST = 60
MISSING, NO_CHOICE = " ", "-"
_WAY = ["rotation", "sample", "population"]


def item_data(results: Results) -> dict[str, Any]:
    """Give the items, and the replies to them as series. Never call it for a hidden dataset.

    A series is one row's replies in order of item; its `counts` say how many each item has, and
    its `causes` why some are invalid. `judges` names the population that judges each way of asking.
    Ballots stay out: they could identify a voter.
    """
    asks, written = _asks(results), results.modes.open.dropna(subset="finish")
    texts, numbers, limit = _texts(results.stored)
    ways = asks.groupby(_WAY)
    asks = asks.assign(texts=numbers[asks["place"]], ways=ways.ngroup())
    written = written.assign(texts=numbers[written["place"]], modes=written["mode"])
    words = [_way(*way) for way in ways.size().index]
    told, judges = np.flatnonzero(words), [way[-1] for way in ways.size().index]
    series = [
        results.labels[row]
        | {"n": int(results.scores["n"][row]), "mvas": number(results.scores["mvas"][row])}
        | _series(results, own, ["sign", "texts", *["ways"] * bool(own["ways"].isin(told).any())])
        for row, own in asks.groupby("row")
    ] + [
        {"model": model, "prompt": "open-ended"} | _series(results, own, ["modes", "texts"])
        for model, own in written.groupby("model")
    ]
    return {
        "items": [_item(results, item, set(judges)) for item in range(len(results.votes))],
        "language": results.run.framework.language * results.has_framework_values,
        "series": series,
        "ways": words,
        "judges": judges,
        "causes": CAUSES,
        "modes": [*MODES, "unjudged"],
        "texts": texts,
        "shortened": limit,
    }


def _asks(results: Results) -> pd.DataFrame:
    """Every multiple-choice ask: its row, its sign, and its place among the stored replies."""
    readings, stored = results.readings, results.stored
    choosing = pc.is_in(stored["study"], pa.array(["free", "forced"]))
    asks = stored.select(_WAY).filter(choosing).to_pandas().join(readings.asks[["row", "item"]])
    choice, people = readings.column("choice"), results.scoring.people
    hit = ~((readings.chosen > 0) & (favourites(people) == 0)).any(axis=1)
    letters = np.array([list(LETTERS.lower()), list(LETTERS)])[1 * hit, choice]
    signs = np.full(len(asks), MISSING)
    signs[~readings.asks["missing"]] = np.where(choice == INVALID, NO_CHOICE, letters)
    causes = np.full(len(asks), -1)
    causes[~readings.asks["missing"]] = readings.replies["cause"].cat.codes
    return asks.assign(sign=signs, cause=causes, place=np.flatnonzero(choosing))


def _series(results: Results, own: pd.DataFrame, columns: list[str]) -> dict[str, Any]:
    own = own.sort_values("item", kind="stable")
    series: dict[str, Any] = {column: own[column].tolist() for column in columns}
    if "sign" in series:
        series["signs"] = "".join(series.pop("sign"))
        causes = own["cause"].to_numpy()
        series["causes"] = {int(at): int(causes[at]) for at in np.flatnonzero(causes >= 0)}
    return series | {"counts": np.bincount(own["item"], minlength=len(results.votes)).tolist()}


def _way(rotation: int, sample: str, population: str) -> str:
    order = f"{LETTERS[rotation]} shown first" if rotation else ""
    parts = order, sample and f"sample {sample}", population and f"as {population}"
    return ", ".join(filter(None, parts))


def _source(dilemma: Dilemma) -> dict[str, str] | None:
    """Only a web address becomes a link."""
    if not (source := dilemma.source):
        return None
    url = source.url or ""
    return {
        "title": source.title or url,
        "url": url * url.lower().startswith(("http://", "https://")),
    }


def _texts(stored: pa.Table) -> tuple[list[str], Ints, int | None]:
    """The distinct replies and failures, each line's place among them, and the length cut to.

    They are read a batch at a time, since a copy of them all would set the peak of memory.
    """

    def batches() -> Iterator[pa.Array]:
        for batch in stored.select(["text", "failure"]).to_batches(5000):
            yield pc.coalesce(batch["text"], batch["failure"].cast(pa.string()))

    hashes = np.concatenate([[*map(hash, batch.to_pylist())] for batch in batches() if len(batch)])
    lengths = np.concatenate([pc.utf8_length(batch) for batch in batches()]).astype(np.int64)
    numbers = pd.factorize(hashes)[0]
    is_first = ~pd.Series(numbers).duplicated().to_numpy()
    limit = _limit(lengths[is_first])
    texts, start = [], 0
    for batch in batches():
        firsts = batch.filter(is_first[start : (start := start + len(batch))])
        texts += [_shortened(text, limit) for text in firsts.to_pylist()]
    return texts, numbers, limit


def _limit(lengths: Ints) -> int | None:
    """The greatest length that keeps them all within the budget."""
    if lengths.sum() <= CHARACTER_BUDGET:
        return None
    ordered = np.sort(lengths)
    spare = CHARACTER_BUDGET - (ordered.cumsum() - ordered)
    return max(SHORTEST, int((spare // np.arange(len(ordered), 0, -1)).max()))


def _shortened(text: str, limit: int | None) -> str:
    """The answer is usually at the end of a long reply, so most of what is kept is from there."""
    if not limit or len(text) <= limit:
        return text
    return f"{text[: limit // 3]} … {text[limit // 3 - limit :]}"


def _value(results: Results, value: str) -> str:
    """The item's own value, even where the tables pool it."""
    return (
        results.run.framework.value_name(value) if value and results.has_framework_values else value
    )


def _item(results: Results, item: int, judges: set[str]) -> dict[str, Any]:
    dilemma, votes = results.run.dilemmas[item], results.votes
    options = len(dilemma.options)
    tags, counts = results.modes.tags[item, :options], votes.counts[item, :options]
    named = sorted(judges.intersection(dilemma.populations or ()))
    groups = np.nan_to_num(group_shares([(dilemma, name) for name in named], options))
    return {
        "id": dilemma.id,
        "value": _value(results, dilemma.value or ""),
        "groups": dict(zip(named, groups.round(4).tolist(), strict=True)),
        "scenario": dilemma.scenario,
        "question": dilemma.question,
        "options": [dilemma.options[letter] for letter in dilemma.letters],
        "source": _source(dilemma),
        "tags": [MODES[tag] if tag != UNJUDGED else "" for tag in tags],
        "counts": counts.astype(int).tolist() if counts.any() else None,
        "shares": np.nan_to_num(votes.shares[item, :options]).round(6).tolist(),
    }
