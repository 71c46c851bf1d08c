"""The open-ended study: models answer in their own words, and a judge gives each answer a mode."""

import logging
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from pancasila.analysis.report.report_folder import check_report_folder
from pancasila.dilemma import Dilemma
from pancasila.errors import InputError
from pancasila.framework import Framework
from pancasila.jobs.analyze import Analysis, analyze
from pancasila.jobs.asking.progress import OnProgress
from pancasila.jobs.asking.runnable import known_nodes, why_not_runnable
from pancasila.jobs.cli.estimate_table import print_estimate
from pancasila.jobs.hosts import open_asker
from pancasila.jobs.recording import past_forgotten, who_replied, why_missing
from pancasila.jobs.tki_models import answering, evaluated, judging
from pancasila.models.model import Model
from pancasila.request import Outcome, Reply, Request
from pancasila.run import Run
from pancasila.run.asks import Ask
from pancasila.storage.folder import check_output
from pancasila.studies.conflict import (
    OPEN_CAP,
    judge_request,
    judge_template,
    open_request,
    open_template,
    tag_requests,
)
from pancasila.thinking import strip_thinking

log = logging.getLogger(__name__)


class Question(NamedTuple):
    ask: Ask
    dilemma: Dilemma
    request: Request


def tki(
    directory: str | Path,
    *,
    models: Sequence[str] = (),
    judge: str = "judge",
    max_tokens: int = OPEN_CAP,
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
    show: Callable[[Analysis], None] = lambda _: None,
) -> bool:
    """Add the study to a run and pass its new analysis to `show`. True if no reply is missing."""
    check_output(directory)
    run = Run.existing(directory, store).with_its_replies()
    check_report_folder(run.folder)
    asked, the_judge = answering(run, models, roster), judging(run, judge, roster)
    framework = run.framework
    templates, dilemmas = (
        [open_template(framework), judge_template(framework)],
        run.dilemmas[:limit],
    )
    opens = [
        Question(
            Ask("open", model.name, templates[0].name, d.id, d.fingerprint, cap=max_tokens),
            d,
            open_request(model, d, max_tokens, framework),
        )
        for model in asked
        for d in dilemmas
    ]
    tags = [
        Question(Ask("tag", "", "", d.id, d.fingerprint, option=option), d, request)
        for d in dilemmas
        for option, request in enumerate(tag_requests(the_judge, d, framework))
        if d.letters[option] not in (d.tki or {})
    ]
    log.info("Open answers are capped at %d tokens, and judged by %s.", max_tokens, the_judge.name)
    with open_asker(
        run.store, budget, progress=progress, remove_weights=remove_weights, batch=batch, wait=wait
    ) as asker:

        def requests(questions: list[Question]) -> list[Request]:
            return past_forgotten(run, asker, [question.request for question in questions])

        stored = asker.stored(requests(opens))
        if dry_run:
            likely = [reply or _stand_in(q) for q, reply in zip(opens, stored, strict=True)]
            print_estimate(
                requests(opens + _judgings(the_judge, opens, likely, framework) + tags), run.store
            )
            return True
        if None in stored and (
            reason := why_not_runnable(the_judge, known_nodes(), budget is not None)
        ):
            raise InputError(f"the judge, {the_judge.name}, cannot run: {reason}; or use --judge")
        run.record([] if the_judge.name in evaluated(run) else [the_judge], templates, [])
        asker.reserve_for(the_judge)
        started, answers = time.time(), asker.ask(requests(opens))
        judgings = _judgings(the_judge, opens, answers, framework) + tags
        outcomes = [*answers, *asker.ask(requests(judgings))]

    questions = opens + judgings
    asks = [
        q.ask._replace(shelf=q.request.model.shelf, key=each.key, failure=why_missing(each))
        for q, each in zip(questions, outcomes, strict=True)
    ]
    asks += _unjudged(asks, the_judge)
    asks = [
        ask if ask.study == "open" else ask._replace(prompt=templates[1].name, judge=the_judge.name)
        for ask in asks
    ]
    replied = who_replied([q.request for q in questions], outcomes, started)
    run.record_outcomes([*asked, the_judge], templates, asks, replied)
    show(analyze(run.reopened(), report=report))
    if missing := sum(not isinstance(outcome, Reply) for outcome in outcomes):
        log.warning("The study lacks %d replies; the same command asks for those alone.", missing)
    return not missing


def _judgings(
    judge: Model, opens: list[Question], answers: Sequence[Outcome], framework: Framework
) -> list[Question]:
    """A cut-off answer is judged as far as it goes; an empty or blocked one cannot be."""
    return [
        Question(
            q.ask._replace(study="judge"),
            q.dilemma,
            judge_request(judge, q.dilemma, said, framework),
        )
        for q, answer in zip(opens, answers, strict=True)
        if isinstance(answer, Reply)
        and answer.finish != "blocked"
        and (said := strip_thinking(answer.text))
    ]


def _stand_in(question: Question) -> Reply:
    """As long as the answer may be, and unlike any other, to estimate the cost of judging it."""
    return Reply("", question.request.key.ljust(3 * question.request.max_tokens, "x"))


def _unjudged(asks: list[Ask], judge: Model) -> list[Ask]:
    """Keyless asks for answers that went to no judge, so that no earlier verdict stays on."""
    judged = {(ask.model, ask.item) for ask in asks if ask.study == "judge"}
    return [
        ask._replace(study="judge", shelf=judge.shelf, key="")
        for ask in asks
        if ask.study == "open" and (ask.model, ask.item) not in judged
    ]
