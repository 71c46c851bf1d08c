"""The main job: ask every model every dilemma, and score the replies."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pancasila.analysis.report_folder import check_report_folder
from pancasila.dataset import SAMPLE
from pancasila.errors import InputError
from pancasila.jobs.askers import open_asker
from pancasila.jobs.asking.models import EngineName, OpenKind, choose_models
from pancasila.jobs.cli.estimate_table import print_estimate
from pancasila.jobs.recording import ask_and_record, due_requests, start_run
from pancasila.model import Model
from pancasila.prompts import BUILT_IN, Template
from pancasila.questions import Questions, load_prompts
from pancasila.request import Reply
from pancasila.roster import load_roster

if TYPE_CHECKING:
    from pancasila.jobs.analyze import Analysis

log = logging.getLogger(__name__)


def evaluate(
    dataset: str | Path | None = None,
    *,
    models: Sequence[str],
    out: str | Path,
    prompts: Sequence[str] = BUILT_IN,
    forced: bool = False,
    rotations: bool = False,
    logprobs: bool = False,
    kind: OpenKind | None = None,
    engine: EngineName | None = None,
    remove_weights: bool = False,
    roster: str | Path | None = None,
    store: str | Path | None = None,
    limit: int | None = None,
    dry_run: bool = False,
    budget: float | None = None,
    report: bool = True,
    batch: bool = False,
    wait: bool = True,
    progress: Any = None,
) -> "Analysis | None":
    """Add these models to the run in `out`, and analyse it. A dry run returns None.

    The result has every model's scores, and is `complete` if this call's own asks were answered.
    """
    run = start_run(SAMPLE if dataset is None else dataset, out, store, limit)
    check_report_folder(run.folder)
    templates = load_prompts(prompts, run.dilemmas)
    chosen = choose_models(models, roster, pinned=run.pinned_models(), kind=kind, engine=engine)
    paid = [model.name for model in chosen if model.prices != (0, 0)]
    if dataset is None and paid and not dry_run:
        raise InputError(
            f"{paid[0]} costs money, and no dataset was given; name one, or name "
            f'"{SAMPLE}" to run on the bundled sample, whose votes are simulated'
        )
    _explain_settings(chosen, templates, forced)
    questions = Questions(
        run.dilemmas, templates, forced=forced, rotations=rotations, logprobs=logprobs
    )
    if roster and (judges := load_roster(roster).roles["judge"]) != load_roster().roles["judge"]:
        run.judges = judges
    with open_asker(
        run.store, budget, progress=progress, remove_weights=remove_weights, batch=batch, wait=wait
    ) as asker:
        if dry_run:
            requests = [r for model in chosen for r in due_requests(run, asker, questions, model)]
            print_estimate(requests, run.store)
            return None
        outcomes = ask_and_record(run, asker, questions, chosen)
    if displaced := run.displaced(chosen, templates):
        log.warning(
            "Meanwhile another command changed %s in %s. The replies are stored, and count only "
            "where they still fit; run this command again to put its own back, at no cost.",
            " and ".join(displaced),
            run.folder,
        )
    from pancasila.jobs.analyze import analyze

    answered = all(isinstance(outcome, Reply) for own in outcomes for outcome in own)
    return replace(analyze(out, report=report), complete=answered and not displaced)


def _explain_settings(models: list[Model], templates: list[Template], forced: bool) -> None:
    if recognised := [template.name for template in templates if template.paper_wording]:
        log.info("The paper's own wording: %s", ", ".join(recognised))
    if forced and any(model.can.force_choices for model in models):
        log.info("Forced choice: open models can only give an option's letter, unlike in the paper")
    if forced and any(not model.can.force_choices for model in models):
        log.info("API models cannot be forced, and answer freely")
