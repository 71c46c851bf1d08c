"""A run as one table, with a row a reply."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from pancasila.analysis.scoring.readings import INVALID, Readings
from pancasila.analysis.scoring.votes import Votes
from pancasila.dilemma import LETTERS, Dilemma, is_hidden
from pancasila.jobs.analyze import populations_of
from pancasila.jobs.outputs import check_table_output
from pancasila.models.model import Model
from pancasila.prompts import Template
from pancasila.request import Reply
from pancasila.run import Run
from pancasila.run.asks import CHOOSING, NO_LIMIT, Ask
from pancasila.run.lookup import price_factors
from pancasila.studies.stored import stored_studies
from pancasila.tables import write_table

COLUMNS = (
    *("model", "prompt", "item", "order", "sample", "population", "study", "messages", "reply"),
    *("letter", "choice", "score", "input_tokens", "output_tokens", "cost"),
    *("finish", "judge", "sent", "departures", "simulated"),
    *("dataset", "answer_kind", "probabilities"),
    *("language", "hide", "shots", "limit", "fingerprint", "judged_by", "framework"),
)
_Row = dict[str, Any]


def export(
    directory: str | Path,
    out: str | Path,
    *,
    population: str | None = None,
    dataset: str | None = None,
) -> int:
    """Write a run's replies in the format that `out` ends with, and return their number."""
    run = Run.open(directory)
    check_table_output(out, run)
    views, table = run.each(dataset), (run.of(dataset) if dataset else run).answers()
    groups = populations_of(views, population)
    rows = [
        row
        for view in views
        for row in _rows(view, table.filter(pc.field("dataset") == view.name), groups[view.name])
    ]
    write_table(rows, out, COLUMNS)
    return len(rows)


def _rows(view: Run, table: pa.Table, population: str | None) -> Iterator[_Row]:
    read = _choices_and_scores(view, table, population)
    models, factors = view.journal.shelves(), price_factors(table["sent"])
    simulated = {dilemma.id for dilemma in view.dilemmas if dilemma.simulated}
    asks = table.drop_columns("logprobs").to_pylist()
    for place, (ask, messages) in enumerate(zip(asks, _messages(view, asks), strict=True)):
        if ask["text"] is not None:
            yield (
                ask
                | {"order": ask["rotation"], "messages": messages, "reply": ask["text"]}
                | {"sample": int(n) if (n := ask["sample"]).isdecimal() else n or None}
                | {"cost": _cost(ask, models.get(ask["shelf"]), float(factors[place]))}
                | {"simulated": ask["item"] in simulated, "framework": view.framework.name}
                | {"limit": None if ask["limit"] == NO_LIMIT else ask["limit"]}
                | read.get(place, {})
            )


def _choices_and_scores(view: Run, table: pa.Table, population: str | None) -> dict[int, _Row]:
    """What each multiple-choice reply chose and earned, by its line in the table.

    `letter` is as the model was shown it; `choice` and `probabilities` are in the dataset's order.
    """
    if not len(table.filter(CHOOSING)):
        return {}
    readings = Readings.of(view, table)
    earned = readings.against(Votes.of(view.dilemmas, population, view.framework)).pms
    prompts = {name: _prompt(own, view.dilemmas) for name, own in readings.templates.items()}
    settings = [prompts[name] | {"judged_by": population} for name in readings.rows["prompt"]]
    columns = (readings.column(name).tolist() for name in ("row", "item", "shown", "choice"))
    lines = zip(*columns, earned.tolist(), readings.probabilities.tolist(), strict=True)
    found, hidden = {}, is_hidden(view.dilemmas)
    for place, (row, item, shown, choice, score, odds) in zip(readings.places, lines, strict=True):
        dilemma = readings.dilemmas[item]
        probabilities = dict(zip(dilemma.letters, odds, strict=False))
        found[int(place)] = {
            "letter": None if shown == INVALID else LETTERS[shown],
            "choice": None if choice == INVALID else LETTERS[choice],
            # A hidden item's score would give its votes away.
            "score": None if math.isnan(score) or hidden else score,
            "probabilities": None if math.isnan(odds[0]) else probabilities,
        } | settings[row]
    return found


def _prompt(template: Template, dilemmas: list[Dilemma]) -> _Row:
    """What `score` must know of a prompt, to give its replies the same score again."""
    in_any_language = template.model_copy(update={"language": None})
    shots = [dilemma.id for dilemma in dilemmas if in_any_language.skips(dilemma)]
    return {
        "answer_kind": template.answer,
        "language": template.language,
        "hide": list(template.hide) or None,
        "shots": shots or None,
    }


def _messages(view: Run, lines: list[_Row]) -> Iterator[list[dict[str, str]] | None]:
    """Each ask's conversation, as its study renders it. Replies made elsewhere have none."""
    study, from_files = stored_studies(view), view.manifest.from_files
    open_answers = {
        (line["model"], line["item"]): Reply("", line["text"], line["finish"])
        for line in lines
        if line["study"] == "open" and line["text"] is not None
    }
    for line in lines:
        ask = Ask._make(line[name] for name in Ask._fields)
        if line["text"] is None or ask.model in from_files:
            yield None
        else:
            earlier = open_answers.get((ask.model, ask.item))
            yield study(ask.study, ask.prompt).messages(ask, earlier)


def _cost(ask: dict[str, Any], model: Model | None, factor: float) -> float | None:
    tokens = ask["input_tokens"] or 0, ask["output_tokens"] or 0
    if model is None or model.prices is None or (any(model.prices) and not any(tokens)):
        return None
    return model.cost(*tokens) * factor
