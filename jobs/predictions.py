"""A model's answer to each item of a run, as a file to hand in."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow.compute as pc

from pancasila.analysis.scoring.predictions import Prediction, predict, spelled
from pancasila.analysis.scoring.readings import Readings
from pancasila.dilemma import Dilemma
from pancasila.errors import InputError
from pancasila.jobs.compare.sides import Side, find_side
from pancasila.jobs.outputs import check_table_output
from pancasila.run import Run
from pancasila.tables import write_table

log = logging.getLogger(__name__)

COLUMNS = "dataset", "id", "LLM_Output"
_NOT_ASKED = Prediction(None, "missing: not asked")


class Predictions(NamedTuple):
    rows: int
    lacking: dict[tuple[str, str], list[str]]
    """By dataset and cause, the ids of the items that the model gave no answer to."""
    ties: int


def predictions(
    side: str,
    out: str | Path,
    *,
    columns: Sequence[str] = COLUMNS,
    datasets: Sequence[str] = (),
    fill: str | None = None,
) -> Predictions:
    """Write a row for each item of the run that `side` names, as RUN#MODEL[#PROMPT].

    `columns` names the dataset, the id and the answer; two names leave the dataset out. An item
    without an answer gets an empty one, or `fill`.
    """
    found = find_side(side, {})
    check_table_output(out, found.run)
    if len(columns) not in (2, 3) or len(set(columns)) < len(columns):
        raise InputError(f"--columns takes different names, as in {','.join(COLUMNS)} or id,answer")
    views = [found.run.of(name) for name in dict.fromkeys(datasets)] or found.run.each()
    rows, lacking, ties = [], dict[tuple[str, str], list[str]](), 0
    for view in views:
        predicted = _predicted(found, view)
        for dilemma in view.whole_dataset():
            answer, lack, tied = predicted.get(dilemma.id, _NOT_ASKED)
            if lack:
                lacking.setdefault((view.name, lack), []).append(dilemma.id)
                answer = fill and _checked_fill(fill, view, dilemma)
            ties += tied
            rows.append((view.name, dilemma.id, answer)[-len(columns) :])
    if len({row[:-1] for row in rows}) < len(rows):
        raise InputError("the datasets share ids, so --columns needs a name for the dataset too")
    write_table([dict(zip(columns, row, strict=True)) for row in rows], out, columns)
    return Predictions(len(rows), lacking, ties)


def _predicted(side: Side, view: Run) -> dict[str, Prediction]:
    asks = side.asks.filter(pc.field("dataset") == view.name)
    if side.prompt:
        asks = asks.filter(pc.field("prompt") == side.prompt)
    if not len(asks):
        return {}
    if len(prompts := sorted(asks["prompt"].unique().to_pylist())) > 1:
        raise InputError(
            f"{side.model} answered {view.name} under the prompts {', '.join(prompts)}; "
            f"name one, as in {side.run.folder}#{side.model}#{prompts[0]}"
        )
    if view.manifest.templates[prompts[0]].names_population:
        if not view.population:
            raise InputError(
                f'prompt "{prompts[0]}" has an answer for each population, and {view.name} was '
                "evaluated with no --population; `pancasila runs export` gives them all"
            )
        asks = asks.filter(pc.field("population") == view.population)
    if len(asks["study"].unique()) > 1:
        log.warning("%s was also asked with --forced; its free answers are written.", side.model)
        asks = asks.filter(pc.field("study") == "free")
    return dict(predict(Readings.of(view, asks), 0))


def _checked_fill(fill: str, view: Run, dilemma: Dilemma) -> str:
    answers = [spelled(dilemma, option) for option in range(len(dilemma.options))]
    if fill not in answers:
        raise InputError(
            f'--fill {fill} is no answer to "{dilemma.id}" of {view.name}, which takes '
            f"{', '.join(answers)}"
        )
    return fill
