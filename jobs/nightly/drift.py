"""Asking API models a fixed subset again, twice. The scored replies stay as they were."""

import hashlib
from dataclasses import replace
from datetime import date, timedelta
from itertools import islice
from typing import NamedTuple

import pyarrow.compute as pc

from pancasila.analysis.stats.drift import Drift, Letter, drift
from pancasila.jobs.nightly.job import NightJob
from pancasila.jobs.recording import due_requests
from pancasila.models.model import Model
from pancasila.request import Reply, Request
from pancasila.run import Run
from pancasila.run.asks import CHOOSING, Ask
from pancasila.run.nights import Drifted, NightlyState
from pancasila.studies.choice import ChoiceStudy

ITEMS = 100

Letters = dict[str, Letter]
"""One asking's answers, by the dilemma's fingerprint."""


class _Question(NamedTuple):
    study: ChoiceStudy
    ask: Ask
    place: int
    """Among the asks of all the night's datasets."""


def drift_requests(job: NightJob, model: Model, every_days: int) -> list[Request]:
    """Both askings of the subset, under the first prompt; none unless a check is due."""
    followed = job.state.models[model.name]
    if not (model.can.call_api and every_days and (checked := followed.drift_checked)):
        return []
    if job.night.day < checked + timedelta(every_days):
        return []
    sample = followed.drift_sample = followed.drift_sample or f"drift {job.night.day}"
    requests = [each.study.request(each.ask, model) for each in _subset(job)]
    return [replace(each, sample=f"{sample} {asking}") for asking in "ab" for each in requests]


def check_drift(job: NightJob, models: list[Model], every_days: int) -> None:
    # The scored requests go along, from the store, and show which token cap the model needs.
    due = {
        model.name: due_requests(job.asker, job.assignments([model])) + again
        for model in models
        if (again := drift_requests(job, model, every_days))
    }
    if not due:
        return
    job.save()
    outcomes = iter(job.asker.ask([request for own in due.values() for request in own]))
    for name, requests in due.items():
        own = list(islice(outcomes, len(requests)))
        if job.all_answered(name, own):
            _judge(job, name, [outcome for outcome in own if isinstance(outcome, Reply)])


def mark_drifted(run: Run, state: NightlyState) -> None:
    """A note stands beside a model's scores while any reply from before its drift counts."""
    drifted = {name: each.drifted for name, each in state.models.items() if each.drifted}
    answers = run.answers().filter(CHOOSING) if drifted else run.asks()
    for name, found in drifted.items():
        created = pc.field("created")
        older = (pc.field("model") == name) & (created >= found.first) & (created <= found.last)
        run.add_note(name, "drifted", found.finding if len(answers.filter(older)) else "")


def _judge(job: NightJob, name: str, replies: list[Reply]) -> None:
    """Record one check, and announce only what no earlier check has."""
    subset, followed = _subset(job), job.state.models[name]
    size = len(subset)
    scored = replies[: -2 * size]
    askings = [scored[each.place] for each in subset], replies[-2 * size : -size], replies[-size:]
    followed.succeed(job.night.day)
    followed.drift_checked, followed.drift_sample = job.night.day, None

    before, now = ({reply.served_model for reply in asking} for asking in askings[:2])
    unannounced = sorted(now - before - {*followed.served_as})
    job.night.changes += [f"{name} is now served as {served}" for served in unannounced]
    followed.served_as = sorted(now - before)

    old, first, second = (
        {
            ask.fingerprint: study.read(ask, reply).letter
            for (study, ask, _), reply in zip(subset, asking, strict=True)
        }
        for asking in askings
    )
    if not (found := _drift_since(old, first, second)).detected:
        return
    times, known = [reply.created for reply in scored], followed.drifted
    if not (known and any(map(known.covers, times))):
        finding = _finding(found, job.night.day, "it was scored")
        followed.drifted = Drifted(
            finding=finding, first=min(times), last=max(times), answers=first
        )
        job.night.changes.append(f"{name} drifted: {finding}")
    elif (again := _drift_since(known.answers, first, second)).detected:
        known.last, known.answers = max(times), first
        finding = _finding(again, job.night.day, "its last drift")
        job.night.changes.append(f"{name} drifted again: {finding}")
    else:
        known.answers = first | known.answers


def _drift_since(old: Letters, first: Letters, second: Letters) -> Drift:
    items = [item for item in first if item in old]
    return drift(*([letters[item] for item in items] for letters in (old, first, second)))


def _finding(found: Drift, day: date, since: str) -> str:
    return (
        f"by {day}, {found.changed} of {found.items} answers had changed since {since}, "
        f"while two new askings differed on {found.noisy} (p = {found.p:.1g})"
    )


def _subset(job: NightJob) -> list[_Question]:
    """Some dilemmas of all the datasets, chosen by a hash of their ids so that they stay put.

    Each is asked under its dataset's first prompt. One that two datasets share counts once.
    """
    questions: dict[str, _Question] = {}
    asks = ((study, ask) for study in job.studies.values() for ask in study.asks)
    for place, (study, ask) in enumerate(asks):
        if ask.prompt == study.templates[0].name:
            questions.setdefault(ask.fingerprint, _Question(study, ask, place))
    by_hash = sorted(questions.values(), key=lambda q: hashlib.sha256(q.ask.item.encode()).digest())
    return by_hash[:ITEMS]
