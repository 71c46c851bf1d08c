"""Running the stages in turn. One whose settings and input have not changed is not run again."""

import hashlib
import json
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from pancasila.curation.config import read_config
from pancasila.curation.fetch import Fetcher, Unavailable
from pancasila.curation.rows import kept
from pancasila.curation.wording import wording_of
from pancasila.curation.workspace import STAGES, StageOutput, Workspace
from pancasila.errors import InputError
from pancasila.framework import Framework, load_framework
from pancasila.jobs.asking.models import choose_models
from pancasila.jobs.curate.answering import answering
from pancasila.jobs.curate.blocks import Track, log_progress
from pancasila.jobs.curate.funnel import Curation
from pancasila.jobs.curate.price import Pricer
from pancasila.jobs.curate.stages import MODEL_STAGES, Stages, Step
from pancasila.models.model import Model
from pancasila.storage.folder import check_output
from pancasila.store import Store
from pancasila.version import __version__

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
    framework: str | Path | Framework | None = None,
    progress: Track = log_progress,
) -> Curation:
    """From news titles to `candidates.jsonl`; or, for a dry run, only the price."""
    names = _stages_through(until, only)
    workspace = Workspace(directory)
    framework = workspace.framework(framework)
    settings = read_config(config, framework)
    for location in filter(None, (directory, store)):
        check_output(location)
    replies = Store(workspace.store(store))
    wanted = {name: getattr(settings, name).model for name in names if name in MODEL_STAGES}
    chosen = _choose_models(wanted.values(), roster, workspace.pinned())
    models = {stage: chosen[name] for stage, name in wanted.items()}
    with ExitStack() as stack:
        pages, pricer = workspace.folder / "pages", Pricer(replies, framework.options)
        fetcher = stack.enter_context(closing(Fetcher(pages, settings.crawl)))
        articles = (
            stack.enter_context(closing(Fetcher(pages, settings.crawl, offline=True)))
            if dry_run
            else fetcher
        )
        answer = (
            pricer.answer if dry_run else stack.enter_context(answering(replies, budget, progress))
        )
        stages = Stages(
            settings, framework, models, fetcher, articles, answer, progress, limit, dry_run
        )
        if not dry_run:
            workspace.pin(chosen, replies.folder, framework)
        curation = _run(stages, names, only, workspace, pricer.go_on if dry_run else workspace.save)
    if dry_run and not curation.stopped:
        return Curation({}, price=pricer.price())
    if STAGES[-1] in curation.stages:
        workspace.write_candidates(kept(curation.stages[STAGES[-1]].table))
    return replace(curation, published=wording_of(framework).paper.funnel)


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
        # A framework's words decide how replies are read, which no request's key covers.
        reads = name in MODEL_STAGES and stages.framework != load_framework()
        words = [stages.framework.files] if reads else []
        facts = json.dumps([__version__, digest, step.settings, *words], default=str)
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
