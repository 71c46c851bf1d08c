"""The open-ended study: models answer in their own words, and a judge gives each answer a mode."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path

from pancasila.analysis.report.report_folder import check_report_folder
from pancasila.errors import InputError
from pancasila.jobs.analyze import Analysis, analyze
from pancasila.jobs.asking.estimate import Plan, plan
from pancasila.jobs.asking.progress import OnProgress
from pancasila.jobs.asking.runnable import known_nodes, why_not_runnable
from pancasila.jobs.hosts import open_asker
from pancasila.jobs.recording import Assignment, ask_and_record, due_requests
from pancasila.jobs.starting import has_values_of
from pancasila.jobs.tki_models import answering, evaluated, judging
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
    dataset: str | None = None,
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
) -> bool | Plan:
    """Add the study to each of a run's datasets, or to one, and pass the new analysis to `show`.

    The result is True if no reply is missing. A dry run asks nothing, and returns its plan.
    """
    check_output(directory)
    if limit is not None and limit < 1:
        raise InputError(f"limit must be at least 1, not {limit}")
    run = Run.existing(directory, store).with_store_checked()
    check_report_folder(run.folder)
    the_judge = judging(run, judge, roster)
    asked = answering(run, models, roster, dataset)
    assignments = [
        assignment
        for view in run.each(dataset)
        for assignment in _assignments(view, asked, the_judge, max_tokens, limit)
    ]
    log.info("Open answers are capped at %d tokens, and judged by %s.", max_tokens, the_judge.name)
    with open_asker(
        run.store, budget, progress=progress, remove_weights=remove_weights, batch=batch, wait=wait
    ) as asker:
        if dry_run:
            return plan(due_requests(asker, assignments), run.store)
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
    view: Run, models: Sequence[Model], judge: Model, max_tokens: int, limit: int | None
) -> list[Assignment]:
    """The open answers of the dataset's models, their judging, and the tagging of options."""
    scored = evaluated(view)
    if not (models := [model for model in models if model.name in scored]):
        return []
    dilemmas, framework = view.dilemmas[:limit], view.framework
    if not has_values_of(framework, dilemmas):
        log.warning("%s is asked and judged in the words of %s.", view.name, framework.title)
    study = OpenStudy(dilemmas, framework, max_tokens)
    opens = [Assignment(view, study, model) for model in models]
    judgings = [
        Assignment(view, JudgeStudy(dilemmas, framework, each.model.name), judge, follows=each)
        for each in opens
    ]
    return [*opens, *judgings, Assignment(view, TagStudy(dilemmas, framework), judge)]
