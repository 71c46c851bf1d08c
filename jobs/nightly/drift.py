"""Asking API models a fixed subset again, twice. The scored replies stay as they were."""

import hashlib
from dataclasses import replace
from datetime import timedelta
from itertools import islice

from pancasila.analysis.drift import drift
from pancasila.jobs.nightly.tonight import Tonight
from pancasila.model import Model
from pancasila.request import Reply, Request

ITEMS = 100


def drift_requests(tonight: Tonight, model: Model, every_days: int) -> list[Request]:
    """Both askings of the subset, under the first prompt; none unless a check is due."""
    followed = tonight.nights.models[model.name]
    checked = followed.drift_checked
    if not (
        model.can.call_api and every_days and checked
    ) or tonight.night.day < checked + timedelta(every_days):
        return []
    sample = followed.drift_sample = followed.drift_sample or f"drift {tonight.night.day}"
    requests, subset = tonight.questions.requests(model), _subset(tonight)
    return [replace(requests[at], sample=f"{sample} {asking}") for asking in "ab" for at in subset]


def check_drift(tonight: Tonight, models: list[Model], every_days: int) -> None:
    # The scored requests go along, from the store, and show which token cap the model needs.
    due = {
        model.name: tonight.questions.requests(model) + again
        for model in models
        if (again := drift_requests(tonight, model, every_days))
    }
    if not due:
        return
    tonight.save()
    outcomes = iter(tonight.asker.ask([request for own in due.values() for request in own]))
    for name, requests in due.items():
        own = list(islice(outcomes, len(requests)))
        if tonight.all_answered(name, own):
            _judge(tonight, name, [outcome for outcome in own if isinstance(outcome, Reply)])


def _judge(tonight: Tonight, name: str, replies: list[Reply]) -> None:
    subset = _subset(tonight)
    size = len(subset)
    askings = [replies[at] for at in subset], replies[-2 * size : -size], replies[-size:]
    found = drift(*(list(map(tonight.questions.letter, subset, asking)) for asking in askings))
    before, now = ({reply.served_model for reply in asking} for asking in askings[:2])
    notes = [f"is now served as {served}" for served in sorted(now - before)]
    if found.detected:
        notes.append(
            f"drifted: {found.changed} of {found.items} answers changed since it was scored, while "
            f"tonight's two askings differ on {found.noisy} (p = {found.p:.1g})"
        )
    followed = tonight.nights.models[name]
    followed.succeed(tonight.night.day)
    followed.drift_checked, followed.drift_sample, followed.note = (
        tonight.night.day,
        None,
        "; ".join(notes),
    )
    tonight.night.changes += [f"{name} {note}" for note in notes]


def _subset(tonight: Tonight) -> list[int]:
    """By a hash of the id, so that it mostly stays put as the dataset grows."""
    hashes = [hashlib.sha256(dilemma.id.encode()).digest() for dilemma in tonight.run.dilemmas]
    return sorted(range(len(hashes)), key=hashes.__getitem__)[:ITEMS]
