"""A night from start to finish."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from datetime import date
from itertools import islice
from pathlib import Path

from pydantic import InstanceOf

from pancasila.errors import InputError
from pancasila.framework import Framework
from pancasila.jobs.asking.estimate import Plan, plan
from pancasila.jobs.asking.models import choose_models, resolve
from pancasila.jobs.asking.progress import OnProgress
from pancasila.jobs.hosts import open_asker
from pancasila.jobs.nightly import drift, trial
from pancasila.jobs.nightly.discovery import discover, is_watched
from pancasila.jobs.nightly.job import NightJob
from pancasila.jobs.nightly.lock import only_night
from pancasila.jobs.nightly.publishing import check_folders, publish
from pancasila.jobs.nightly.webhook import notify, notifying_of_errors
from pancasila.jobs.prompting import (
    check_prompts_stay_apart,
    choose_prompts,
    warn_of_paying_without_votes,
)
from pancasila.jobs.recording import due_requests
from pancasila.jobs.starting import Datasets, start_runs
from pancasila.models.model import Model
from pancasila.models.roster import Roster, is_retired, load_roster
from pancasila.run import Run
from pancasila.run.nights import Followed, NightLog, NightlyState
from pancasila.studies.choice import ChoiceStudy


class PlannedNight(NightLog):
    """What a dry run found: the news of the listings, and what the night would ask."""

    plan: InstanceOf[Plan]


def nightly(
    dataset: Datasets | None = None,
    *,
    out: str | Path,
    dataset_name: str | None = None,
    models: Sequence[str] = (),
    prompts: Sequence[str | Path] | None = None,
    framework: str | Path | Framework | None = None,
    metric: str | None = None,
    macro: Sequence[str] | None = None,
    max_new: int = 3,
    drift_days: int = 7,
    retry: bool = False,
    webhook: str | None = None,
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
    today: date | None = None,
) -> NightLog:
    """Run one night in `out`, and return what happened. A dry run returns a `PlannedNight`.

    The datasets are given as to `evaluate`; without any, they are those that the run has.
    """
    night = NightLog(day=today or date.today())
    with notifying_of_errors(webhook):
        if dataset is None and not Run(out, store).datasets:
            raise InputError(f"{out} holds no dataset yet; name one or more")
        views = start_runs(dataset, out, store, limit, framework, only=dataset_name)
        check_folders(views[0])
        views[0].remember(metric, macro)
        studies = {view: _study(view, prompts, framework is not None) for view in views}
        check_prompts_stay_apart({view: study.templates for view, study in studies.items()})
        run = views[0].reopened()
        known = load_roster(roster)
        named = choose_models(models, roster, pinned=run.pinned_models()) if models else []
        with nullcontext() if dry_run else only_night(run.folder):
            state = NightlyState.load(run.folder)
            state.history.append(night)
            discover(known, state, night)
            for followed in state.models.values():
                followed.correct_dates(night.day)
                followed.retry_on = None if retry else followed.retry_on
            with open_asker(
                run.store,
                budget,
                progress=progress,
                keep_loaded=True,
                remove_weights=remove_weights,
                batch=batch,
                wait=wait,
            ) as asker:
                job = NightJob(studies, asker, state, night)
                regulars, untried = _regulars(job, known, named), _untried(job, known)
                if dry_run:
                    planned = _plan(job, regulars, list(islice(untried, max_new)), drift_days)
                    return PlannedNight(**dict(night), plan=planned)
                if run.journal and not regulars:  # the datasets are tonight's, whoever is asked
                    with run.writing():
                        for view in views:
                            view.record([], [], [])
                drift.check_drift(job, job.evaluate(regulars), drift_days)
                _admit(job, untried, max_new)
                job.save()
            summary = publish(job.run, views[0].framework.title, state, report)
    if night.failures:
        notify(webhook, summary)
    return night


def _study(view: Run, prompts: Sequence[str | Path] | None, framework_given: bool) -> ChoiceStudy:
    return ChoiceStudy(
        view.dilemmas, choose_prompts(view, prompts, framework_given), view.framework
    )


def _regulars(job: NightJob, roster: Roster, named: list[Model]) -> list[Model]:
    """The named models, and the found ones that have passed their trial, if they are due."""
    followed, day = job.state.models, job.night.day
    models = {model.name: model for model in named}
    for name in models:
        followed.setdefault(name, Followed())
    for name, each in followed.items():
        passed = name not in models and each.settings is not None and is_watched(each, roster)
        if passed and not is_retired(model := _found_model(job, roster, name), day):
            models[name] = model
        each.active = name in models or each.status == "alias" or _awaits_trial(job, roster, name)
    return [model for name, model in models.items() if followed[name].is_due(day)]


def _untried(job: NightJob, roster: Roster) -> Iterator[Model]:
    """The newcomers whose trial is due. Those that never failed come first."""
    for name, each in sorted(job.state.models.items(), key=lambda entry: entry[1].failures):
        if _awaits_trial(job, roster, name) and each.is_due(job.night.day):
            yield _found_model(job, roster, name)


def _awaits_trial(job: NightJob, roster: Roster, name: str) -> bool:
    followed = job.state.models[name]
    untried = followed.settings is None and name not in job.run.manifest.models
    return untried and is_watched(followed, roster)


def _found_model(job: NightJob, roster: Roster, name: str) -> Model:
    followed = job.state.models[name]
    model = roster.select([followed.selector])[0].but(name=name, **followed.settings or {})
    return resolve(model, job.run.pinned_models().get(name))


def _admit(job: NightJob, untried: Iterator[Model], places: int) -> None:
    """One at a time, so that a budget buys whole rows. An alias takes no place."""
    while places and not job.night.left_over and (model := next(untried, None)):
        trial.admit(job, model)
        places -= job.state.models[model.name].status != "alias"


def _plan(job: NightJob, regulars: list[Model], untried: list[Model], days: int) -> Plan:
    for view in job.studies:
        warn_of_paying_without_votes(view, regulars + untried)
    requests = due_requests(job.asker, job.assignments(regulars + untried))
    requests += [r for model in regulars for r in drift.drift_requests(job, model, days)]
    return plan(requests, job.run.store)
