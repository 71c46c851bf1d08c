"""The main job: ask every model every dilemma, and score the replies."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from pancasila.analysis.report.report_folder import check_report_folder
from pancasila.dataset import SAMPLE
from pancasila.errors import InputError
from pancasila.framework import Framework
from pancasila.jobs.asking.models import EngineName, Models, OpenKind, choose_models
from pancasila.jobs.asking.progress import OnProgress
from pancasila.jobs.recording import Assignment, ask_and_record, due_requests
from pancasila.jobs.starting import start_run
from pancasila.models.model import Model
from pancasila.models.roster import load_roster
from pancasila.prompts import Template
from pancasila.request import Reply
from pancasila.studies.choice import ChoiceStudy, load_prompts
from pancasila.tables import TableSource

if TYPE_CHECKING:
    from pancasila.jobs.analyze import Analysis

log = logging.getLogger(__name__)


def evaluate(
    dataset: TableSource | None = None,
    *,
    models: Models,
    out: str | Path = "runs/default",
    prompts: Sequence[str | Path] | None = None,
    framework: str | Path | Framework | None = None,
    population: str | None = None,
    forced: bool = False,
    rotations: bool = False,
    logprobs: bool = False,
    kind: OpenKind | None = None,
    engine: EngineName | None = None,
    revision: str | None = None,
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
) -> "Analysis | None":
    """Add these models to the run in `out`, and analyse it. A dry run prints, and returns None.

    The result has every model's scores, and is `complete` if this call's own asks were answered.
    """
    run = start_run(SAMPLE if dataset is None else dataset, out, store, limit, framework)
    check_report_folder(run.folder)
    if population is not None:
        from pancasila.analysis.scoring.votes import check_population

        check_population(run.dilemmas, population)
    templates = load_prompts(prompts, run.dilemmas, run.framework)
    how = {"forced": forced, "rotations": rotations, "logprobs": logprobs}
    study = ChoiceStudy(run.dilemmas, templates, run.framework, **how)
    asks_each = len(study.asks)
    chosen = choose_models(
        models,
        roster,
        pinned=run.pinned_models(),
        kind=kind,
        engine=engine,
        revision=revision,
    )
    paid = [model.name for model in chosen if model.prices != (0, 0)]
    if dataset is None and paid and not dry_run:
        raise InputError(
            f"{paid[0]} costs money, and no dataset was given; name one, or name "
            f'"{SAMPLE}" to run on the bundled sample, whose votes are simulated'
        )
    _explain_settings(chosen, templates, forced, logprobs)
    if roster and (judges := load_roster(roster).roles["judge"]) != load_roster().roles["judge"]:
        run.pending.judges = judges

    def scored() -> "Analysis":
        from pancasila.jobs.analyze import analyze

        return analyze(run.reopened(), report=report, population=population)

    # Hashing every request only to find it stored would take most of a repeated command's time.
    if not dry_run and run.has_finished(chosen, templates, how):
        analysis = scored()
        own = analysis.scores["model"].isin([model.name for model in chosen])
        if analysis.scores["complete"][own].all():  # or else a file of the store is torn
            log.info("Replies: 0 new, %s reused", f"{asks_each * len(chosen):,}")
            return replace(analysis, complete=True)
    from pancasila.jobs.hosts import open_asker

    assignments = [Assignment(run, study, model) for model in chosen]
    with open_asker(
        run.store, budget, progress=progress, remove_weights=remove_weights, batch=batch, wait=wait
    ) as asker:
        if dry_run:
            from pancasila.jobs.cli.estimate_table import print_estimate

            print_estimate(due_requests(asker, assignments), run.store)
            return None
        outcomes = ask_and_record(asker, assignments)
    complete = all(isinstance(outcome, Reply) for own in outcomes for outcome in own)
    if displaced := run.displaced(chosen, templates):
        log.warning(
            "Meanwhile another command changed %s in %s. The replies are stored, and count only "
            "where they still fit; run this command again to put its own back, at no cost.",
            " and ".join(displaced),
            run.folder,
        )
    elif complete:
        run.record_finished(chosen, templates, how)
    return replace(scored(), complete=complete and not displaced)


def _explain_settings(
    models: list[Model], templates: list[Template], forced: bool, logprobs: bool
) -> None:
    if recognised := [template.name for template in templates if template.paper_wording]:
        log.info("The paper's own wording: %s", ", ".join(recognised))
    if forced and any(model.can.force_choices for model in models):
        log.info("Forced choice: open models can only give an option's letter, unlike in the paper")
    if forced and any(not model.can.force_choices for model in models):
        log.info("API models cannot be forced, and answer freely")
    if logprobs and (wordy := [each.name for each in templates if each.answer != "letter"]):
        log.info("No log-probabilities under %s: its first token is no answer", ", ".join(wordy))
