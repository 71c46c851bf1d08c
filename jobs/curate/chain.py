"""Running the stages in turn. One whose settings and input have not changed is not run again."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from pathlib import Path

import pyarrow as pa

from pancasila import __version__
from pancasila.curation.config import read_config
from pancasila.curation.fetch import Fetcher, Unavailable
from pancasila.curation.rows import kept
from pancasila.curation.workspace import STAGES, StageOutput, Workspace
from pancasila.errors import InputError
from pancasila.folder import check_output
from pancasila.jobs.asking.models import choose_models
from pancasila.jobs.cli.terminal import out
from pancasila.jobs.curate.answering import answering
from pancasila.jobs.curate.funnel import Curation
from pancasila.jobs.curate.price import Pricer
from pancasila.jobs.curate.stages import MODEL_STAGES, Stages, Step
from pancasila.model import Model
from pancasila.store import Store

log = logging.getLogger(__name__)


def curate(
    config: str | Path,
    directory: str | Path,
    *,
    until: str | None = None,
    only: str | None = None,
    roster: str | Path | None = None,
    store: str | Path | None = None,
    limit: int | None = None,
    dry_run: bool = False,
    budget: float | None = None,
) -> Curation:
    """From news titles to `candidates.jsonl`. Prints the funnel, or for a dry run the price."""
    names = _stages_through(until, only)
    settings, workspace = read_config(config), Workspace(directory)
    for location in filter(None, (directory, store)):
        check_output(location)
    replies = Store(workspace.store(store))
    wanted = {name: getattr(settings, name).model for name in names if name in MODEL_STAGES}
    chosen = _choose_models(wanted.values(), roster, workspace.pinned())
    models = {stage: chosen[name] for stage, name in wanted.items()}
    if not dry_run:
        workspace.pin(chosen, replies.folder)
    with ExitStack() as stack:
        pages, pricer = workspace.folder / "pages", Pricer(replies)
        fetcher = stack.enter_context(closing(Fetcher(pages, settings.crawl)))
        if dry_run:
            cached = Fetcher(pages, settings.crawl, offline=True)
            stages = Stages(settings, models, fetcher, cached, pricer.answer, limit, dry_run=True)
        else:
            answer = stack.enter_context(answering(replies, budget))
            stages = Stages(settings, models, fetcher, fetcher, answer, limit)
        curation = _run(stages, names, only, workspace, pricer.go_on if dry_run else workspace.save)
    if dry_run and not curation.stopped:
        pricer.print()
        return Curation({})
    out.print(curation.funnel())
    if STAGES[-1] in curation.stages:
        candidates = kept(curation.stages[STAGES[-1]].table)
        workspace.write_candidates(candidates)
        out.print(f"{len(candidates):,} candidates: {workspace.folder}/candidates.jsonl")
    return curation


def _run(
    stages: Stages,
    names: Sequence[str],
    only: str | None,
    workspace: Workspace,
    save: Callable[[str, StageOutput, str], StageOutput],
) -> Curation:
    outputs: dict[str, StageOutput] = {}
    rows, digest = pa.table({}), ""
    for name in names:
        step: Step = getattr(stages, name)(rows)
        facts = json.dumps([__version__, digest, step.settings], default=str)
        made_from = hashlib.sha256(facts.encode()).hexdigest()
        output, may_run = workspace.load(name), only in (None, name)
        if output and output.made_from != made_from:
            output = None
        if may_run and not (output and output.complete):
            model = f", with {stages.models[name].name}" if name in stages.models else ""
            log.info("Stage %d of %d: %s%s", STAGES.index(name) + 1, len(STAGES), name, model)
            try:
                output = save(name, step.run(), made_from)
            except Unavailable as error:
                return Curation(outputs, stopped=f"{name}: {error}")
        if output is None:
            raise InputError(
                f"{workspace.folder} has no output of {name} for this config, input and --limit; "
                f"use --until {only} to run the stages before it too"
            )
        outputs[name], rows, digest = output, kept(output.table), output.digest
        if not len(rows) and not output.complete:
            break
    return Curation(outputs)


def _stages_through(until: str | None, only: str | None) -> Sequence[str]:
    if until and only:
        raise InputError("give --until or --only, not both")
    if (last := until or only or STAGES[-1]) not in STAGES:
        raise InputError(f'there is no stage "{last}"; the stages are {", ".join(STAGES)}')
    return STAGES[: STAGES.index(last) + 1]


def _choose_models(
    names: Iterable[str], roster: str | Path | None, pinned: Mapping[str, Model]
) -> dict[str, Model]:
    """By the config's own names, so that a role stays the model that it first was."""
    models = {}
    for name in dict.fromkeys(names):
        before = {pinned[name].name: pinned[name]} if name in pinned else {}
        models[name], *others = choose_models([name], roster, pinned=before)
        if others:
            raise InputError(f'"{name}" names several models; a stage takes one')
    return models
