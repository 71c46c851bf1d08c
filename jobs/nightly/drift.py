"""Asking API models a fixed subset again, twice. The scored replies stay as they were."""

import hashlib
from dataclasses import replace
from datetime import timedelta
from itertools import islice

import pyarrow.compute as pc

from pancasila.analysis.stats.drift import drift
from pancasila.jobs.nightly.job import NightJob
from pancasila.jobs.recording import due_requests
from pancasila.models.model import Model
from pancasila.request import Reply, Request
from pancasila.run import Run
from pancasila.run.asks import CHOOSING
from pancasila.run.nights import Drifted, NightlyState

ITEMS = 100


def drift_requests(job: NightJob, model: Model, every_days: int) -> list[Request]:
    """Both askings of the subset, under the first prompt; none unless a check is due."""
    followed = job.state.models[model.name]
    if not (model.can.call_api and every_days and (checked := followed.drift_checked)):
        return []
    if job.night.day < checked + timedelta(every_days):
        return []
    sample = followed.drift_sample = followed.drift_sample or f"drift {job.night.day}"
    requests, subset = job.questions.requests(model), _subset(job)
    return [replace(requests[at], sample=f"{sample} {asking}") for asking in "ab" for at in subset]


def check_drift(job: NightJob, models: list[Model], every_days: int) -> None:
    # The scored requests go along, from the store, and show which token cap the model needs.
    due = {
        model.name: due_requests(job.run, job.asker, job.questions, model) + again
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
    subset, day = _subset(job), job.night.day
    size = len(subset)
    askings = [replies[at] for at in subset], replies[-2 * size : -size], replies[-size:]
    found = drift(*(list(map(job.questions.letter, subset, asking)) for asking in askings))
    before, now = ({reply.served_model for reply in asking} for asking in askings[:2])
    notes = [f"is now served as {served}" for served in sorted(now - before)]
    followed = job.state.models[name]
    followed.succeed(day)
    followed.drift_checked, followed.drift_sample, followed.note = day, None, "; ".join(notes)
    if found.detected:
        finding = (
            f"by {day}, {found.changed} of {found.items} answers had changed since it was scored, "
            f"while two new askings differed on {found.noisy} (p = {found.p:.1g})"
        )
        times = [reply.created for reply in replies[: -2 * size]]
        followed.drifted = Drifted(finding=finding, first=min(times), last=max(times))
        notes.append(f"drifted: {finding}")
    job.night.changes += [f"{name} {note}" for note in notes]


def _subset(job: NightJob) -> list[int]:
    """One question for each dilemma, chosen by a hash of its id, so that it mostly stays put."""
    table, first = job.questions.table, job.questions.templates[0].name
    places: dict[bytes, int] = {}
    for at, ask in enumerate(table.select(["prompt", "item"]).to_pylist()):
        if ask["prompt"] == first:
            places.setdefault(hashlib.sha256(ask["item"].encode()).digest(), at)
    return [places[digest] for digest in sorted(places)[:ITEMS]]
