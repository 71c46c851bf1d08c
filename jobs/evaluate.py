"""The main job: ask every model every dilemma, and score the replies."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from pancasila.dataset import SAMPLE, read_dataset
from pancasila.errors import InputError
from pancasila.files import display_name
from pancasila.folder import check_output
from pancasila.jobs.askers import open_asker
from pancasila.jobs.asking.asker import Asker
from pancasila.jobs.asking.models import EngineName, OpenKind, choose_models
from pancasila.jobs.cli.estimate_table import print_estimate
from pancasila.model import Model
from pancasila.prompts import BUILT_IN, Template
from pancasila.questions import Questions, load_prompts
from pancasila.request import Outcome
from pancasila.run import Run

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
) -> "Analysis | None":
    """Add these models to the run in `out`, and analyse it. A dry run returns None."""
    run = start_run(SAMPLE if dataset is None else dataset, out, store, limit)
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
    if dry_run:
        print_estimate([r for model in chosen for r in questions.requests(model)], run.store)
        return None
    with open_asker(run.store, budget, remove_weights=remove_weights) as asker:
        ask_and_record(run, asker, questions, chosen)
    from pancasila.jobs.analyze import analyze

    return analyze(out, report=report)


def ask_and_record(
    run: Run, asker: Asker, questions: Questions, models: Sequence[Model]
) -> list[list[Outcome]]:
    """Each model's outcomes."""
    requests = [request for model in models for request in questions.requests(model)]
    size = len(requests) // len(models)
    spans = [slice(start, start + size) for start in range(0, len(requests), size)]

    def record(keys: list[str]) -> None:
        asks = [
            ask
            for model, span in zip(models, spans, strict=True)
            for ask in questions.asks(model, keys[span])
        ]
        run.record(models, questions.templates, asks)

    # Recorded first, so that an interrupted run keeps its revisions and can be analysed.
    record(expected := [request.key for request in asker.as_stored(requests)])
    outcomes = asker.ask(requests)
    if (answered := [outcome.key for outcome in outcomes]) != expected:
        record(answered)
    return [outcomes[span] for span in spans]


def start_run(
    dataset: str | Path, out: str | Path, store: str | Path | None, limit: int | None
) -> Run:
    for location in filter(None, (out, store)):
        check_output(location)
    name = Path(display_name(dataset)).name
    run = Run.start(out, name, read_dataset(dataset)[:limit], store)
    if dropped := len(set(run.asks()["item"].unique().to_pylist()) - {d.id for d in run.dilemmas}):
        log.warning(
            "%s was asked %d dilemmas that this dataset lacks; no model's score will count them",
            run.folder,
            dropped,
        )
    return run


def _explain_settings(models: list[Model], templates: list[Template], forced: bool) -> None:
    if recognised := [template.name for template in templates if template.paper_wording]:
        log.info("The paper's own wording: %s", ", ".join(recognised))
    if forced and any(model.can.force_choices for model in models):
        log.info("Forced choice: open models can only give an option's letter, unlike in the paper")
    if forced and any(not model.can.force_choices for model in models):
        log.info("API models cannot be forced, and answer freely")
