"""Who takes part in the open-ended study: a run's own models, and one judge."""

from collections.abc import Sequence
from datetime import date
from itertools import chain
from pathlib import Path

from pancasila.errors import InputError
from pancasila.jobs.asking.models import choose_models, resolve
from pancasila.models.model import Model
from pancasila.models.roster import is_retired, load_roster
from pancasila.run import Run
from pancasila.run.asks import CHOOSING
from pancasila.run.run import pick_models


def evaluated(run: Run) -> dict[str, Model]:
    """The models that have a row of scores. The manifest also holds the judge."""
    asks = run.asks().filter(CHOOSING)
    return {name: run.manifest.models[name] for name in asks["model"].unique().to_pylist()}


def answering(
    run: Run, patterns: Sequence[str], roster: str | Path | None, dataset: str | None = None
) -> list[Model]:
    run, whose = (run.of(dataset), f"the dataset {dataset}") if dataset else (run, "this run")
    models, from_files = evaluated(run), run.manifest.from_files
    models = {n: m for n, m in models.items() if not (n in from_files or m.can.in_memory)}
    if not models:
        raise InputError(
            f"{whose} has only models that cannot be asked: in memory, or scored from a file"
        )
    chosen = pick_models(models, patterns, whose)
    listed = load_roster(roster).models
    return [_as_it_is_now(model, listed.get(name)) for name, model in chosen.items()]


def judging(run: Run, name: str, roster: str | Path | None) -> Model:
    if name in evaluated(run):
        return answering(run, [name], roster)[0]
    if remembered := None if roster else _remembered(run, name):
        return resolve(remembered, run.manifest.models.get(remembered.name))
    judges = choose_models([name], roster, pinned=run.manifest.models)
    if len(judges) != 1:
        raise InputError(f'--judge needs one model, and "{name}" names {len(judges)}')
    return judges[0]


def _remembered(run: Run, name: str) -> Model | None:
    """The judge of the roster that the run was evaluated with, or one that it has had."""
    holders = run.manifest.judges
    if name.casefold() != "judge":
        mine = {model.name: model for model in holders} | run.manifest.models
        return None if name in load_roster().models else mine.get(name)
    used = (model for model in holders if model.name in run.manifest.models)
    current = (model for model in holders if not is_retired(model, date.today()))
    return next(chain(used, current, reversed(holders)), None)


def _as_it_is_now(model: Model, listed: Model | None) -> Model:
    """The same model as was evaluated, with the roster's present limits and prices."""
    if model.can.call_api:
        return listed if listed and listed.identity == model.identity else model
    now = resolve(model, before=model)
    if now.lookup_error:
        return model.model_copy(update={"lookup_error": now.lookup_error})
    if now.identity != model.identity:
        raise InputError(f"{model.name} has changed since it was evaluated; evaluate it again")
    return now
