"""Asking on behalf of a run: what every job that adds to one does before and after."""

import time
from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from typing import TYPE_CHECKING

import pyarrow as pa

from pancasila.models.model import Model
from pancasila.request import Failure, Outcome, Reply, Request
from pancasila.run import Run
from pancasila.studies.choice import Questions
from pancasila.text import printable

if TYPE_CHECKING:
    from pancasila.jobs.asking.asker import Asker


def ask_and_record(
    run: Run, asker: "Asker", questions: Questions, models: Sequence[Model]
) -> list[list[Outcome]]:
    """Each model's outcomes."""
    by_model = [due_requests(run, asker, questions, model) for model in models]
    requests = [request for own in by_model for request in own]
    spans = [slice(n * len(questions), (n + 1) * len(questions)) for n in range(len(models))]

    def asks(keys: list[str], failures: list[str]) -> pa.Table:
        parts = (questions.asks(requests[span], keys[span], failures[span]) for span in spans)
        return pa.concat_tables(parts)

    def keys_as_stored() -> list[str]:
        return [request.key for request in asker.as_stored(requests)]

    # Recorded first, so that an interrupted run keeps its revisions and can be analysed.
    started, expected, blank = time.time(), keys_as_stored(), [""] * len(requests)
    run.record(models, questions.templates, asks(expected, blank))
    try:
        outcomes = asker.ask(requests, questions.is_valid)
    except KeyboardInterrupt:  # a cap may have been raised, and with it the keys
        run.record_outcomes(models, questions.templates, asks(keys_as_stored(), blank), models)
        raise
    keys, failures = [outcome.key for outcome in outcomes], list(map(why_missing, outcomes))
    ended = asks(keys, failures) if keys != expected or any(failures) else []
    replied = who_replied(requests, outcomes, started)
    run.record_outcomes(models, questions.templates, ended, replied)
    return [outcomes[span] for span in spans]


def due_requests(run: Run, asker: "Asker", questions: Questions, model: Model) -> list[Request]:
    """A reply that the run has with log-probabilities is not bought again without them."""
    requests = past_forgotten(run, asker, questions.requests(model))
    if model.name not in run.models_with_logprobs:
        return requests
    richer = past_forgotten(run, asker, questions.requests(model, logprobs=True))
    found = zip(requests, richer, asker.stored(richer), strict=True)
    return [rich if reply else plain for plain, rich, reply in found]


def past_forgotten(run: Run, asker: "Asker", requests: list[Request]) -> list[Request]:
    """The requests, each under a new key if the run has set its reply aside."""
    shelves = {span.shelf for span in run.manifest.forgotten}
    again = [n for n, r in enumerate(requests) if r.model.shelf in shelves] if shelves else []
    renewed, askings = list(requests), count(2)
    while again:
        stored = zip(again, asker.stored([renewed[n] for n in again]), strict=True)
        again = [n for n, reply in stored if reply and run.sets_aside(requests[n].model, reply)]
        asking = f"asking {next(askings)}"
        for n in again:
            renewed[n] = replace(requests[n], sample=f"{requests[n].sample} {asking}".strip())
    return renewed


def why_missing(outcome: Outcome) -> str:
    return printable(outcome.reason, limit=300) if isinstance(outcome, Failure) else ""


def who_replied(
    requests: Sequence[Request], outcomes: Sequence[Outcome], since: float
) -> list[Model]:
    pairs = zip(requests, outcomes, strict=True)
    new = {r.model.name: r.model for r, o in pairs if isinstance(o, Reply) and o.created >= since}
    return list(new.values())
