"""A run as one table, with a row a reply."""

import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import pyarrow as pa

from pancasila.analysis.scoring.readings import INVALID, Readings
from pancasila.analysis.scoring.votes import Votes
from pancasila.dataset import check_is_no_dataset
from pancasila.dilemma import LETTERS
from pancasila.errors import InputError
from pancasila.models.model import Model
from pancasila.run import Run
from pancasila.run.asks import CHOOSING
from pancasila.run.lookup import price_factors
from pancasila.storage import files
from pancasila.storage.folder import Folder, check_output
from pancasila.tables import write_table
from pancasila.thinking import strip_thinking

COLUMNS = (
    *("model", "prompt", "item", "order", "sample", "population", "study", "messages", "reply"),
    *("letter", "choice", "score", "input_tokens", "output_tokens", "cost"),
    *("finish", "judge", "sent", "departures", "simulated"),
)


def export(directory: str | Path, out: str | Path, *, population: str | None = None) -> int:
    """Write it in the format that `out` ends with. Returns the number of replies."""
    run = Run.open(directory)
    check_output(out)
    _check_is_not_the_runs(run, out)
    check_is_no_dataset(out)
    table = run.answers()
    read = _letters_and_scores(run, table, population)
    models, factors = run.journal.shelves(), price_factors(table["sent"])
    simulated = {dilemma.id for dilemma in run.dilemmas if dilemma.simulated}
    asks = table.drop_columns("logprobs").to_pylist()
    rows = [
        ask
        | {"order": ask["rotation"], "messages": messages, "reply": ask["text"]}
        | {"sample": int(ask["sample"]) if ask["sample"].isdecimal() else ask["sample"] or None}
        | {"cost": _cost(ask, models.get(ask["shelf"]), float(factors[place]))}
        | {"simulated": ask["item"] in simulated}
        | read.get(place, {})
        for place, (ask, messages) in enumerate(zip(asks, _messages(run, asks), strict=True))
        if ask["text"] is not None
    ]
    write_table(rows, out, COLUMNS)
    return len(rows)


def _check_is_not_the_runs(run: Run, out: str | Path) -> None:
    def plain(location: object) -> str:
        path = files.display_name(str(Folder(str(location))))
        return path if "://" in path else str(Path(path).resolve())

    own = [run.journal.folder, run.store.folder, run.folder / "report"]
    own += [run.folder / name for name in ("asks.parquet", "dataset.parquet")]
    if any(f"{plain(out)}/".startswith(f"{plain(part.location)}/") for part in own):
        raise InputError(f"{files.display_name(out)} belongs to the run; choose another --out")


def _letters_and_scores(
    run: Run, table: pa.Table, population: str | None
) -> dict[int, dict[str, Any]]:
    """By row of the table. `letter` is as the model was shown it, `choice` as in the dataset."""
    if not len(table.filter(CHOOSING)):
        return {}
    readings = Readings.of(run, table)
    earned = readings.against(Votes.of(run.dilemmas, population, run.framework)).pms
    columns = readings.places, readings.column("shown"), readings.column("choice"), earned
    return {
        place: {
            "letter": None if shown == INVALID else LETTERS[shown],
            "choice": None if choice == INVALID else LETTERS[choice],
            "score": None if math.isnan(earned) else earned,
        }
        for place, shown, choice, earned in zip(*(c.tolist() for c in columns), strict=True)
    }


def _messages(run: Run, asks: list[dict[str, Any]]) -> Iterator[list[dict[str, str]] | None]:
    """Rendered again from the run's own prompts. Replies made elsewhere have none."""
    dilemmas, templates = {d.id: d for d in run.dilemmas}, run.manifest.templates
    from_files = run.manifest.from_files
    opens = (ask for ask in asks if ask["study"] == "open")
    said = {(ask["model"], ask["item"]): strip_thinking(ask["text"] or "") for ask in opens}

    @cache
    def asked(prompt: str, item: str, rotation: int, population: str) -> list[dict[str, str]]:
        text = templates[prompt].render(dilemmas[item], rotation, population)
        turns = (turn._asdict() for turn in templates[prompt].turns(population))
        return [*turns, {"role": "user", "content": text}]

    for ask in asks:
        template, dilemma = templates[ask["prompt"]], dilemmas[ask["item"]]
        if ask["text"] is None or not template.text or ask["model"] in from_files:
            yield None
        elif ask["study"] not in ("judge", "tag"):
            yield asked(ask["prompt"], ask["item"], ask["rotation"], ask["population"])
        else:
            answer = said.get((ask["model"], ask["item"]), "")
            if ask["study"] == "tag":
                answer = dilemma.options[LETTERS[ask["option"]]]
            scenario = dilemma.scenario or "-"
            text = template.fill(scenario=scenario, question=dilemma.question, answer=answer)
            yield [{"role": "user", "content": text}] if answer else None


def _cost(ask: dict[str, Any], model: Model | None, factor: float) -> float | None:
    tokens = ask["input_tokens"] or 0, ask["output_tokens"] or 0
    if model is None or model.prices is None or (any(model.prices) and not any(tokens)):
        return None
    return model.cost(*tokens) * factor
