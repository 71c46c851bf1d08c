"""A run and its report from replies that were made elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from pancasila.analysis.scoring.votes import check_population
from pancasila.errors import InputError
from pancasila.framework import Framework
from pancasila.jobs.analyze import Analysis, analyze
from pancasila.jobs.logs import Log, read_log
from pancasila.jobs.logs.names import name_all
from pancasila.jobs.logs.parts import Part
from pancasila.jobs.logs.placing import Placed, of_dataset, place
from pancasila.jobs.starting import Datasets, check_other_rows_keep_their_votes, start_runs
from pancasila.models.model import Model
from pancasila.models.provider import ELSEWHERE
from pancasila.models.roster import load_roster
from pancasila.run import Run
from pancasila.tables import TableSource, source_name

MAX_SCORE_ROWS = 1_000


@dataclass(frozen=True)
class Scored(Analysis):
    """The analysis of the run, with an account of how the file of replies was read."""

    understood: dict[str, str] = field(default_factory=dict)
    """The kind of file or the column of each field, and how many rows each dataset got."""


def score(
    dataset: Datasets | None,
    replies: TableSource,
    out: str | Path,
    *,
    model: str | None = None,
    prompt: str | None = None,
    id: str | None = None,
    reply: str | None = None,
    dataset_name: str | None = None,
    replace: bool = False,
    absent: Literal["missing", "wrong"] = "missing",
    population: str | None = None,
    framework: str | Path | Framework | None = None,
    metric: str | None = None,
    macro: Sequence[str] | None = None,
    report: bool = True,
    published: bool = False,
) -> Scored:
    """Add a file's replies to the run in `out`, and score it.

    `dataset` is one or several, or None for the run's own; `dataset_name` picks one. `model` and
    `prompt` name what the replies do not, or rename what they do. `id` and `reply` name columns.
    An empty reply is invalid. An absent or failed one is missing, unless `absent` is "wrong".
    """
    if absent not in ("missing", "wrong"):
        raise InputError(f'absent is "missing" or "wrong", not "{absent}"')
    views = _views(dataset, out, dataset_name, framework, population)
    run = views[0].reopened()
    log = read_log(replies, id, reply)
    logged = of_dataset(log.entries, dataset_name) if dataset_name else log.entries
    prompts = [
        name for view in views for name in (*view.framework.prompts, *view.manifest.templates)
    ]
    unnamed = _names_of_predictions(log, replies, model, prompt)
    model, prompt = unnamed.get("model", model), unnamed.get("prompt", prompt)
    name_all(logged, "model", model, run.manifest.models)
    name_all(logged, "prompt", prompt, prompts)
    rows = {(str(each.model), str(each.prompt)) for each in logged}
    if len(rows) > MAX_SCORE_ROWS:
        limit = f"{MAX_SCORE_ROWS:,} pairs of model and prompt"
        raise InputError(f"{source_name(replies)} is past the limit of {limit}")
    placed = place(logged, views, run.datasets)

    parts = []
    for view in views:
        part = Part(view, placed[view.name], absent_is_wrong=absent == "wrong")
        if absent == "wrong" or not (dataset is None or part.rows or logged[0].exported):
            part.expect(rows)  # a dataset that the file leaves out is not passed over in silence
        if population is None:
            _judge_as_exported(view, placed[view.name])
        if part.rows or dataset is not None:
            parts.append(part)
    parts[0].view.remember(metric, macro)
    models, origin = _placeholders({name for name, _ in rows}), Path(source_name(replies)).name
    with run.writing():
        for part in parts:
            check_other_rows_keep_their_votes(part.view, part.rows)
            part.join(replacing=replace)
        for part in parts:
            part.record(models, origin)
    counts = ", ".join(f"{len(own):,} to {name}" for name, own in placed.items())
    analysis = analyze(out, report=report, published=published)
    made_up = {role: f'"{name}"; --{role} gives another name' for role, name in unnamed.items()}
    return Scored(**vars(analysis), understood=log.understood | made_up | {"replies": counts})


def _names_of_predictions(
    log: Log, replies: TableSource, model: str | None, prompt: str | None
) -> dict[str, str]:
    """The names that a predictions file lacks, and no flag gives. Its model is named after it."""
    if not (log.is_predictions and isinstance(replies, str | Path)):
        return {}
    names = {"model": Path(source_name(replies)).stem, "prompt": "predictions"}
    given = {"model": model, "prompt": prompt}
    return {r: name for r, name in names.items() if given[r] is None and r not in log.understood}


def _views(
    dataset: Datasets | None,
    out: str | Path,
    name: str | None,
    framework: str | Path | Framework | None,
    population: str | None,
) -> list[Run]:
    """A view of the run for each dataset that the replies may answer."""
    if dataset is None and not Run(out).datasets:
        raise InputError(f"{out} has no dataset yet; name one before the file of replies")
    if dataset is None and name:
        dataset = Run(out).of(name).name
    views = start_runs(dataset, out, None, None, framework, population)
    if views[0].manifest.asks_any_model:
        folder = views[0].folder
        raise InputError(f"{folder} holds a run of `pancasila evaluate`; choose another --out")
    if not (picked := [view for view in views if name in (None, view.name)]):
        names = ", ".join(view.name for view in views)
        raise InputError(f'--dataset "{name}" is none of {names}; name a dataset with {name}=FILE')
    return picked


def _judge_as_exported(view: Run, placed: Placed) -> None:
    """Give the dataset the population that an export's rows were scored against, if any."""
    groups = {each.exported.judged_by for each, _ in placed if each.exported}
    if len(groups) == 1 and (group := groups.pop()) is not None:
        check_population(view.dilemmas, group or None)
        view.version.population = group or None


def _placeholders(names: set[str]) -> dict[str, Model]:
    """A model for each name. One that the roster knows has its kind, family and size."""
    facts = {
        name.casefold(): model.model_dump(include={"kind", "family", "params_b", "backbone"})
        for name, model in load_roster().models.items()
    }
    return {
        name: Model(name=name, provider=ELSEWHERE, id=name, **facts.get(name.casefold(), {}))
        for name in sorted(names)
    }
