"""The main job: ask every model every dilemma, and score the replies."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pancasila.analysis.report.report_folder import check_report_folder
from pancasila.dataset import SAMPLE
from pancasila.errors import InputError
from pancasila.framework import Framework
from pancasila.jobs.asking.models import EngineName, Models, OpenKind, choose_models
from pancasila.jobs.asking.progress import OnProgress
from pancasila.jobs.prompting import (
    check_prompts_stay_apart,
    choose_prompts,
    warn_of_paying_without_votes,
)
from pancasila.jobs.recording import Assignment, ask_and_record, due_requests
from pancasila.jobs.starting import Datasets, check_other_rows_keep_their_votes, start_runs
from pancasila.models.model import Model
from pancasila.models.roster import load_roster
from pancasila.request import Reply
from pancasila.run import Run
from pancasila.run.asks import CHOOSING
from pancasila.studies.choice import ChoiceStudy

if TYPE_CHECKING:
    from pancasila.jobs.analyze import Analysis
    from pancasila.jobs.asking.estimate import Plan

log = logging.getLogger(__name__)

_Studies = dict[Run, ChoiceStudy]
"""What is asked of each dataset, by the run's view of it."""


def evaluate(
    dataset: Datasets | None = None,
    *,
    models: Models,
    out: str | Path = "runs/default",
    dataset_name: str | None = None,
    prompts: Sequence[str | Path] | None = None,
    framework: str | Path | Framework | None = None,
    population: str | None = None,
    metric: str | None = None,
    macro: Sequence[str] | None = None,
    forced: bool = False,
    rotations: bool = False,
    logprobs: bool = False,
    kind: OpenKind | None = None,
    engine: EngineName | None = None,
    revision: str | None = None,
    remove_weights: bool = False,
    roster: str | Path | None = None,
    store: str | Path | None = None,
    limit: int | None = None,
    dry_run: bool = False,
    budget: float | None = None,
    report: bool = True,
    batch: bool = False,
    wait: bool = True,
    progress: OnProgress | None = None,
) -> "Analysis | Plan":
    """Ask these models one or several datasets, add them to the run in `out`, and analyse it.

    Without `dataset` they are asked the run's own, or the one that `dataset_name` picks.
    The analysis has every row of the run, and is `complete` if this call's own asks were answered.
    A dry run asks nothing, and returns its plan.
    """
    views = start_runs(dataset, out, store, limit, framework, population, only=dataset_name)
    check_report_folder(views[0].folder)
    pinned = views[0].pinned_models()
    chosen = choose_models(
        models, roster, pinned=pinned, kind=kind, engine=engine, revision=revision
    )
    if dataset is None and dataset_name is None:
        views = _without_a_paid_sample(views, chosen, dry_run)
    run = views[0]  # all views share the folder, the store and the journal
    run.remember(metric, macro)
    how = {"forced": forced, "rotations": rotations, "logprobs": logprobs}
    studies: _Studies = {}
    for view in views:
        templates = choose_prompts(view, prompts, framework_given=framework is not None)
        studies[view] = ChoiceStudy(view.dilemmas, templates, view.framework, **how)
    check_prompts_stay_apart({view: study.templates for view, study in studies.items()})
    for view, study in studies.items():
        check_other_rows_keep_their_votes(view, _rows(study, chosen))
        warn_of_paying_without_votes(view, chosen)
    _explain_settings(chosen, studies, forced, logprobs)
    if roster and (judges := load_roster(roster).roles["judge"]) != load_roster().roles["judge"]:
        run.pending.judges = judges

    # Hashing every request only to find it stored would take most of a repeated command's time.
    if not dry_run and all(v.has_finished(chosen, s.templates, how) for v, s in studies.items()):
        analysis = _score_whole_run(run, report)
        if _has_every_reply(analysis, studies, chosen):  # or else a file of the store is torn
            asks_each = sum(len(study.asks) for study in studies.values())
            log.info("Replies: 0 new, %s reused", f"{asks_each * len(chosen):,}")
            return replace(analysis, complete=True)
    from pancasila.jobs.asking.estimate import plan
    from pancasila.jobs.hosts import open_asker

    assignments = [Assignment(v, study, model) for model in chosen for v, study in studies.items()]
    with open_asker(
        run.store, budget, progress=progress, remove_weights=remove_weights, batch=batch, wait=wait
    ) as asker:
        if dry_run:
            return plan(due_requests(asker, assignments), run.store)
        outcomes = ask_and_record(asker, assignments)
    complete = all(isinstance(outcome, Reply) for own in outcomes for outcome in own)
    disturbed = _warn_of_other_commands(studies, chosen)
    if complete and not disturbed:
        for view, study in studies.items():
            view.record_finished(chosen, study.templates, how)
    return replace(_score_whole_run(run, report), complete=complete and not disturbed)


def _rows(study: ChoiceStudy, models: Sequence[Model]) -> set[tuple[str, str]]:
    """The pairs of model and prompt that this command asks of one dataset."""
    return {(model.name, template.name) for model in models for template in study.templates}


def _score_whole_run(view: Run, report: bool) -> "Analysis":
    """Score the whole run. It may have no rows, if they were dropped while they were asked."""
    import pandas as pd  # slow to import, and a dry run does without

    from pancasila.analysis.scoring.scores import COLUMNS
    from pancasila.jobs.analyze import Analysis, analyze

    if not len((run := view.reopened()).asks().filter(CHOOSING)):
        return Analysis(pd.DataFrame(columns=COLUMNS), complete=False)
    return analyze(run, report=report)


def _has_every_reply(analysis: "Analysis", studies: _Studies, models: Sequence[Model]) -> bool:
    """Whether this command's own rows are complete, whatever the run's others lack."""
    lacking = analysis.scores[~analysis.scores["complete"]]
    own = {(view.name, *row) for view, study in studies.items() for row in _rows(study, models)}
    return own.isdisjoint(lacking[["dataset", "model", "prompt"]].itertuples(index=False))


def _without_a_paid_sample(views: list[Run], models: Sequence[Model], dry_run: bool) -> list[Run]:
    """Leave out the simulated sample if a model costs money, and stop if nothing else is left."""
    paid = [model.name for model in models if model.prices != (0, 0)]
    others = [view for view in views if view.version.source != SAMPLE]
    if not paid or len(others) == len(views):
        return views
    if others:
        log.info("The sample is left out, since %s costs money; name it to ask it.", paid[0])
    elif not dry_run:
        raise InputError(
            f"{paid[0]} costs money, and no dataset was given; name one, or name "
            f'"{SAMPLE}" to run on the bundled sample, whose votes are simulated'
        )
    return others or views


def _warn_of_other_commands(studies: _Studies, models: Sequence[Model]) -> bool:
    """Say what other commands dropped or replaced while this one asked. True if they did."""
    folder = next(iter(studies)).folder
    dropped = sorted({row for view in studies for row in view.dropped_meanwhile()})
    if dropped:
        log.warning(
            "Meanwhile `runs drop` took %s out of %s, so what this command asked has no row there. "
            "The replies are stored; run it again to put them back, at no cost.",
            *(", ".join(f"{model} ({prompt})" for model, prompt in dropped), folder),
        )
    replaced = [
        name
        for v, study in studies.items()
        for name in v.replaced_meanwhile(models, study.templates)
    ]
    if replaced:
        log.warning(
            "Meanwhile another command changed %s in %s. The replies are stored, and count only "
            "where they still fit; run this command again to put its own back, at no cost.",
            *(" and ".join(dict.fromkeys(replaced)), folder),
        )
    return bool(dropped or replaced)


def _explain_settings(
    models: Sequence[Model], studies: _Studies, forced: bool, logprobs: bool
) -> None:
    """Log what will be asked, and where a flag does not apply or departs from the paper."""
    templates = {t.name: t for study in studies.values() for t in study.templates}.values()
    if len(studies) > 1:
        for view, study in studies.items():
            prompts = ", ".join(template.name for template in study.templates)
            log.info("%s: %s dilemmas, under %s", view.name, f"{len(view.dilemmas):,}", prompts)
    if recognised := [template.name for template in templates if template.paper_wording]:
        log.info("The paper's own wording: %s", ", ".join(recognised))
    if forced and any(model.can.force_choices for model in models):
        log.info("Forced choice: open models can only give an option's letter, unlike in the paper")
    if forced and any(not model.can.force_choices for model in models):
        log.info("API models cannot be forced, and answer freely")
    if logprobs and (wordy := [each.name for each in templates if each.answer != "letter"]):
        log.info("No log-probabilities under %s: its first token is no answer", ", ".join(wordy))
