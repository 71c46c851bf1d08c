"""The open-ended study: models answer in their own words, and a judge gives each answer a mode."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from pancasila.analysis.report.report_folder import check_report_folder
from pancasila.errors import InputError
from pancasila.jobs.analyze import Analysis, analyze
from pancasila.jobs.asking.estimate import plan
from pancasila.jobs.asking.progress import OnProgress
from pancasila.jobs.asking.runnable import known_nodes, why_not_runnable
from pancasila.jobs.cli.estimate_table import print_estimate
from pancasila.jobs.hosts import open_asker
from pancasila.jobs.recording import Assignment, ask_and_record, due_requests
from pancasila.jobs.tki_models import answering, judging
from pancasila.models.model import Model
from pancasila.request import Reply
from pancasila.run import Run
from pancasila.storage.folder import check_output
from pancasila.studies.conflict import OPEN_CAP, JudgeStudy, OpenStudy, TagStudy

log = logging.getLogger(__name__)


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
    if limit is not None and limit < 1:
        raise InputError(f"limit must be at least 1, not {limit}")
    run = Run.existing(directory, store).with_its_replies()
    check_report_folder(run.folder)
    the_judge = judging(run, judge, roster)
    assignments = _assignments(run, answering(run, models, roster), the_judge, max_tokens, limit)
    log.info("Open answers are capped at %d tokens, and judged by %s.", max_tokens, the_judge.name)
    with open_asker(
        run.store, budget, progress=progress, remove_weights=remove_weights, batch=batch, wait=wait
    ) as asker:
        if dry_run:
            print_estimate(plan(due_requests(asker, assignments), run.store))
            return True
        opens = [each for each in assignments if isinstance(each.study, OpenStudy)]
        if None in asker.stored(due_requests(asker, opens)) and (
            reason := why_not_runnable(the_judge, known_nodes(), budget is not None)
        ):
            raise InputError(f"the judge, {the_judge.name}, cannot run: {reason}; or use --judge")
        asker.reserve_for(the_judge)
        outcomes = ask_and_record(asker, assignments)
    show(analyze(run.reopened(), report=report))
    if missing := sum(not isinstance(outcome, Reply) for own in outcomes for outcome in own):
        log.warning("The study lacks %d replies; the same command asks for those alone.", missing)
    return not missing


def _assignments(
    run: Run, models: Sequence[Model], judge: Model, max_tokens: int, limit: int | None
) -> list[Assignment]:
    """Each model's open answers, the judging of them, and the tagging of untagged options."""
    dilemmas, framework = run.dilemmas[:limit], run.framework
    study = OpenStudy(dilemmas, framework, max_tokens)
    opens = [Assignment(run, study, model) for model in models]
    judgings = [
        Assignment(run, JudgeStudy(dilemmas, framework, each.model.name), judge, follows=each)
        for each in opens
    ]
    return [*opens, *judgings, Assignment(run, TagStudy(dilemmas, framework), judge)]
