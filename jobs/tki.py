"""The open-ended study: models answer in their own words, and a judge gives each answer a mode."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pyarrow.compute as pc

from pancasila.dilemma import Dilemma
from pancasila.errors import InputError
from pancasila.folder import check_output
from pancasila.jobs.analyze import analyze
from pancasila.jobs.askers import open_asker
from pancasila.jobs.asking.runnable import known_nodes, why_not_runnable
from pancasila.jobs.cli.estimate_table import print_estimate
from pancasila.jobs.tki_models import answering, evaluated, judging
from pancasila.letters import strip_thinking
from pancasila.model import Model
from pancasila.request import Outcome, Reply, Request
from pancasila.run import Ask, Run, Study
from pancasila.tki import (
    OPEN_CAP,
    judge_request,
    judge_template,
    open_request,
    open_template,
    tag_requests,
)

log = logging.getLogger(__name__)


class Question(NamedTuple):
    study: Study
    model: str
    """Whose answer it concerns. Blank for a tag, so that a new judge's tags replace the old."""
    dilemma: Dilemma
    option: int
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
) -> bool:
    """Add the study to a run and rebuild its report. True if no reply of the study is missing."""
    check_output(directory)
    run = Run.open(directory)
    run = Run.start(directory, run.manifest.dataset, run.dilemmas, store)
    asked, the_judge = answering(run, models, roster), judging(run, judge, roster)
    dilemmas = run.dilemmas[:limit]
    opens = [
        Question("open", model.name, d, 0, open_request(model, d, max_tokens))
        for model in asked
        for d in dilemmas
    ]
    tags = [
        Question("tag", "", d, option, request)
        for d in dilemmas
        for option, request in enumerate(tag_requests(the_judge, d))
        if d.letters[option] not in (d.tki or {})
    ]
    log.info("Open answers are capped at %d tokens, and judged by %s.", max_tokens, the_judge.name)
    with open_asker(run.store, budget, remove_weights=remove_weights) as asker:
        stored = asker.stored(_requests(opens))
        if dry_run:
            likely = [reply or _stand_in(q) for q, reply in zip(opens, stored, strict=True)]
            print_estimate(_requests(opens + _judgings(the_judge, opens, likely) + tags), run.store)
            return True
        if None in stored and (
            reason := why_not_runnable(the_judge, known_nodes(), budget is not None)
        ):
            raise InputError(f"the judge, {the_judge.name}, cannot run: {reason}; or use --judge")
        answers = asker.ask(_requests(opens))
        judgings = _judgings(the_judge, opens, answers) + tags
        verdicts = asker.ask(_requests(judgings))

    asks = [_ask(q, each, str(max_tokens)) for q, each in zip(opens, answers, strict=True)]
    asks += [_ask(q, each, the_judge.name) for q, each in zip(judgings, verdicts, strict=True)]
    asks += _unjudged(asks, the_judge) + _other_tags(run, dilemmas)
    pinned = [] if the_judge.name in evaluated(run) else [the_judge]
    run.record(pinned, [open_template(), judge_template()], asks)
    analyze(directory, report=report)
    outcomes = [*answers, *verdicts]
    if missing := sum(not isinstance(outcome, Reply) for outcome in outcomes):
        log.warning("The study lacks %d replies; the same command asks for those alone.", missing)
    return not missing


def _judgings(judge: Model, opens: list[Question], answers: Sequence[Outcome]) -> list[Question]:
    """A cut-off answer is judged as far as it goes; an empty or blocked one cannot be."""
    return [
        q._replace(study="judge", request=judge_request(judge, q.dilemma, said))
        for q, answer in zip(opens, answers, strict=True)
        if isinstance(answer, Reply)
        and answer.finish != "blocked"
        and (said := strip_thinking(answer.text))
    ]


def _stand_in(question: Question) -> Reply:
    """As long as the answer may be, and unlike any other, to estimate the cost of judging it."""
    return Reply("", question.request.key.ljust(3 * question.request.max_tokens, "x"))


def _requests(questions: list[Question]) -> list[Request]:
    return [question.request for question in questions]


def _ask(question: Question, outcome: Outcome, sample: str) -> Ask:
    """`sample` tells the report the cap of an open answer, or the name of a judge."""
    study, model, dilemma, option, request = question
    prompt = (open_template() if study == "open" else judge_template()).name
    where = request.model.shelf, outcome.key
    return Ask(study, model, prompt, dilemma.id, dilemma.fingerprint, option, sample, *where)


def _unjudged(asks: list[Ask], judge: Model) -> list[Ask]:
    """Keyless asks for answers that went to no judge, so that no earlier verdict stays on."""
    judged = {(ask.model, ask.item) for ask in asks if ask.study == "judge"}
    return [
        ask._replace(study="judge", prompt=judge_template().name, sample=judge.name, key="")
        for ask in asks
        if ask.study == "open" and (ask.model, ask.item) not in judged
    ]


def _other_tags(run: Run, asked: list[Dilemma]) -> list[Ask]:
    """Earlier tags of the items past `--limit`: every model's figures rest on them."""
    other = (pc.field("study") == "tag") & ~pc.field("item").isin([d.id for d in asked])
    return [Ask(**ask) for ask in run.asks().filter(other).to_pylist()]
