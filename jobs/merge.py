"""Adding other runs' rows and replies to a run."""

import logging
from collections.abc import Sequence
from pathlib import Path

import pyarrow.compute as pc

from pancasila.analysis.report.report_folder import check_report_folder
from pancasila.errors import InputError
from pancasila.run import Run
from pancasila.run.asks import QUESTION, joined
from pancasila.run.manifest import Entry, changed_names
from pancasila.storage.folder import Folder, check_output
from pancasila.store import Store

log = logging.getLogger(__name__)


def merge(directories: Sequence[str | Path], out: str | Path | None = None) -> Run:
    """Into `out`, or else the first of them. Where two have a reply, the earlier run's stands."""
    out = Run.existing(directories[0]).folder.location if out is None else out
    check_output(out)
    check_report_folder(Folder(out))
    sources = [Run.open(each) for each in directories if str(Folder(each)) != str(Folder(out))]
    if not sources:
        raise InputError("name at least one other run to merge")
    runs = [Run.open(out), *sources] if Run(out).journal else sources
    fullest = _check_they_fit(runs)
    for source in sources:
        _add(
            source,
            Run.start(out, runs[0].name, fullest.whole_dataset(), framework=fullest.framework),
        )
    return Run.open(out)


def _check_they_fit(runs: list[Run]) -> Run:
    """Returns the one with the whole dataset: the others' may be its beginning."""
    datasets = {run: run.whole_dataset() for run in runs}
    fullest = max(runs, key=lambda run: len(datasets[run]))
    for place, run in enumerate(runs):
        for own, other in zip(datasets[run], datasets[fullest], strict=False):
            if own != other:
                raise InputError(
                    f"{run.folder} and {fullest.folder} have different datasets, first at "
                    f'"{own.id}"; evaluate both on one dataset, which asks only what differs'
                )
        if run.framework != fullest.framework:
            raise InputError(f"{run.folder} and {fullest.folder} have different frameworks")
        for earlier in runs[:place]:
            mine, theirs = run.manifest, earlier.manifest
            if differing := [
                *changed_names(mine.models, theirs.models),
                *changed_names(mine.templates, theirs.templates),
            ]:
                raise InputError(
                    f'"{differing[0]}" is not the same in {earlier.folder} and {run.folder}; '
                    "`pancasila runs drop` it from one of them, or `pancasila compare` the two"
                )
    return fullest


def _add(source: Run, target: Run) -> None:
    theirs, asks = source.manifest, source.asks().filter(pc.field("stale") == "")
    spans = [span for span in theirs.forgotten if span not in target.manifest.forgotten]
    if target.journal:
        if spans:  # first, so that a reply which they set aside gives way to the one asked again
            target.journal.add(Entry(forgotten=spans))
            spans = []
        taken = joined(target.answers().filter(pc.field("text").is_valid()), QUESTION)
        asks = asks.filter(pc.invert(pc.is_in(joined(asks, QUESTION), taken)))
    for name, model in theirs.models.items():
        if differing := _copy_shelf(model.shelf, source.store, target.store):
            log.warning(
                "%s gave another reply in %s to %d questions; those already here stand.",
                *(name, source.folder, differing),
            )
    target.pending.judges = target.manifest.judges or theirs.judges
    target.record(
        theirs.models.values(), theirs.templates.values(), asks.drop_columns(["stale", "dataset"])
    )
    kept = {name: getattr(theirs, name) for name in ("versions", "origins", "notes")}
    target.journal.add(Entry(dataset=target.name, forgotten=spans, **kept))


def _copy_shelf(shelf: str, source: Store, target: Store) -> int:
    """All that the target lacks, since cut-off replies decide a model's cap. Counts conflicts."""
    theirs, own = source.table(shelf), target.table(shelf)
    row = pc.index_in(theirs["key"], own["key"])
    if len(new := theirs.filter(row.is_null())):
        target.add(shelf, new)
        target.merge(shelf)
    return int(pc.sum(pc.not_equal(theirs["text"], own["text"].take(row))).as_py() or 0)
