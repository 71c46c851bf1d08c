"""Asking the models of any studies, and recording in their runs what was asked."""

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, replace
from functools import cache
from itertools import count
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from pancasila.models.model import Model
from pancasila.prompts import Template
from pancasila.request import Failure, Outcome, Reply, Request
from pancasila.run import Run
from pancasila.run.asks import Ask, with_columns
from pancasila.studies.choice import ChoiceStudy
from pancasila.studies.study import Study
from pancasila.text import printable

if TYPE_CHECKING:
    from pancasila.jobs.asking.asker import Asker


@dataclass(frozen=True, eq=False)
class Assignment:
    """One model, and a study whose asks it is to answer for one of a run's datasets."""

    run: Run
    study: Study[Any]
    model: Model
    follows: "Assignment | None" = None
    """The assignment whose replies this one is about, ask for ask. It must come earlier."""


_Requests = dict[Assignment, list[Request | None]]
"""For each ask of each assignment, its request; or None where there is nothing to send."""


def ask_and_record(asker: "Asker", assignments: Sequence[Assignment]) -> list[list[Outcome]]:
    """Ask all that the store lacks, and return each assignment's outcomes.

    The asks are recorded first, so that an interrupted run keeps its revisions and can be
    analysed, and again at the end if any failed or needed a larger token cap.
    """
    started, requests = time.time(), _plan(asker, assignments)
    expected, by_run = _as_stored(asker, requests), _by_run(assignments)
    with _writing(by_run):
        for run, own in by_run:
            run.record(*_named(own), _table(own, expected))
    outcomes: dict[Assignment, list[Outcome | None]] = {}
    try:
        for followers in (False, True):
            stage = [each for each in assignments if bool(each.follows) == followers]
            for each in stage:
                if each.follows:
                    requests[each] = _requests(asker, each, outcomes[each.follows])
            outcomes |= _ask(asker, {each: requests[each] for each in stage})
    except KeyboardInterrupt:  # a cap may have been raised, and with it the keys
        reached = _as_stored(asker, _plan(asker, assignments))
        with _writing(by_run):
            for run, own in by_run:
                models, templates = _named(own)
                run.record_outcomes(models, templates, _table(own, reached), models)
        raise
    with _writing(by_run):
        for run, own in by_run:
            as_expected = all(_went_as_expected(expected[each], outcomes[each]) for each in own)
            ended = [] if as_expected else _table(own, requests, outcomes)
            replied = [each for each in own if _has_new_reply(outcomes[each], started)]
            run.record_outcomes(*_named(own), ended, _named(replied)[0])
    return [list(filter(None, outcomes[each])) for each in assignments]


def due_requests(asker: "Asker", assignments: Sequence[Assignment]) -> list[Request]:
    """The requests that these assignments come to, for an estimate. Nothing is asked."""
    return _flat(_plan(asker, assignments))


def _plan(asker: "Asker", assignments: Sequence[Assignment]) -> _Requests:
    """Where an assignment follows a reply that has not come yet, a made-up one stands in."""
    requests: _Requests = {}
    for each in assignments:
        earlier: list[Outcome | None] = []
        if each.follows:
            asked = _flat({each.follows: requests[each.follows]})
            pairs = zip(asked, asker.stored(asked), strict=True)
            earlier = [reply or _made_up_reply(request) for request, reply in pairs]
        requests[each] = _requests(asker, each, earlier)
    return requests


def _requests(
    asker: "Asker", assignment: Assignment, earlier: Sequence[Outcome | None]
) -> list[Request | None]:
    run, study, model = assignment.run, assignment.study, assignment.model
    replies = [each if isinstance(each, Reply) else None for each in earlier]
    pairs = zip(study.asks, replies or [None] * len(study.asks), strict=True)
    requests = _past_forgotten(run, asker, [study.request(a, model, e) for a, e in pairs])
    if not (isinstance(study, ChoiceStudy) and run.store.has(model.shelf)):
        return requests
    # A reply that the store has with log-probabilities is not bought again without them.
    if all(paid := asker.paid_for(list(filter(None, requests)))):
        return requests
    richer = _past_forgotten(run, asker, [*study.with_logprobs().requests(model)])
    found = zip(requests, paid, richer, asker.paid_for(list(filter(None, richer))), strict=True)
    return [
        rich if has_rich and not has_plain else plain for plain, has_plain, rich, has_rich in found
    ]


def _past_forgotten(
    run: Run, asker: "Asker", requests: list[Request | None]
) -> list[Request | None]:
    """The requests, each under a new key if the run has set its reply aside."""
    if not (shelves := {span.shelf for span in run.manifest.forgotten}):
        return requests
    first = {n: r for n, r in enumerate(requests) if r and r.model.shelf in shelves}
    renewed, again, askings = dict(first), list(first), count(2)
    while again:
        stored = zip(again, asker.stored([renewed[n] for n in again]), strict=True)
        again = [n for n, reply in stored if reply and run.sets_aside(first[n].model, reply)]
        asking = f"asking {next(askings)}"
        for n in again:
            renewed[n] = replace(first[n], sample=f"{first[n].sample} {asking}".strip())
    return [renewed.get(n, request) for n, request in enumerate(requests)]


def _made_up_reply(request: Request) -> Reply:
    """A text as long as the reply may be, and unlike any other."""
    return Reply("", request.key.ljust(3 * request.max_tokens, "x"))


def _ask(asker: "Asker", requests: _Requests) -> dict[Assignment, list[Outcome | None]]:
    flat = _flat(requests)
    outcomes = iter(asker.ask(flat, _validity(requests)) if flat else [])
    return {each: [next(outcomes) if r else None for r in own] for each, own in requests.items()}


def _validity(requests: _Requests) -> Callable[[Request, Reply], bool]:
    """A test of whether a reply is valid, for the progress bars."""

    @cache
    def readers() -> dict[str, tuple[Study[Any], Ask]]:
        return {
            request.prompt: (each.study, ask)
            for each, own in requests.items()
            for ask, request in zip(each.study.asks, own, strict=True)
            if request
        }

    verdicts: dict[tuple[str, str, str], bool] = {}  # models mostly give the same few texts

    def is_valid(request: Request, reply: Reply) -> bool:
        if (said := (request.prompt, reply.text, reply.finish)) not in verdicts:
            study, ask = readers()[request.prompt]
            verdicts[said] = study.is_valid(ask, reply)
        return verdicts[said]

    return is_valid


def _as_stored(asker: "Asker", requests: _Requests) -> _Requests:
    """The requests, each with the token cap that the store's replies point to."""
    capped = iter(asker.as_stored(_flat(requests)))
    return {each: [r and next(capped) for r in own] for each, own in requests.items()}


def _flat(requests: _Requests) -> list[Request]:
    return [request for own in requests.values() for request in own if request]


def _by_run(assignments: Iterable[Assignment]) -> list[tuple[Run, list[Assignment]]]:
    grouped = defaultdict(list)
    for each in assignments:
        grouped[id(each.run)].append(each)
    return [(own[0].run, own) for own in grouped.values()]


@contextmanager
def _writing(by_run: Iterable[tuple[Run, object]]) -> Iterator[None]:
    """Let the views of one run share one listing of its journal."""
    with ExitStack() as stack:
        for run, _ in by_run:
            stack.enter_context(run.writing())
        yield


def _named(assignments: Sequence[Assignment]) -> tuple[list[Model], list[Template]]:
    """The models and the prompts of these assignments, each once."""
    models = {each.model.name: each.model for each in assignments}
    templates = {t.name: t for each in assignments for t in each.study.templates}
    return list(models.values()), list(templates.values())


def _table(
    assignments: Iterable[Assignment],
    requests: _Requests,
    outcomes: Mapping[Assignment, Sequence[Outcome | None]] | None = None,
) -> pa.Table:
    """The asks as a run stores them. One with nothing sent has no key, and ends an older one."""

    def parts() -> Iterator[pa.Table]:
        for each in assignments:
            ended = outcomes[each] if outcomes else requests[each]
            yield with_columns(
                each.study.table,
                **each.study.columns(each.model),
                shelf=each.model.shelf,
                key=[one.key if one else "" for one in ended],
                failure=[_why_missing(one) for one in ended] if outcomes else "",
                with_logprobs=[bool(request and request.logprobs) for request in requests[each]],
            )

    return pa.concat_tables(parts())


def _why_missing(outcome: object) -> str:
    return printable(outcome.reason, limit=300) if isinstance(outcome, Failure) else ""


def _went_as_expected(
    expected: Sequence[Request | None], outcomes: Sequence[Outcome | None]
) -> bool:
    return all(
        (request and request.key) == (outcome and outcome.key) and not isinstance(outcome, Failure)
        for request, outcome in zip(expected, outcomes, strict=True)
    )


def _has_new_reply(outcomes: Iterable[Outcome | None], since: float) -> bool:
    return any(isinstance(each, Reply) and each.created >= since for each in outcomes)
