"""Adding other runs' rows and replies to a run. No row that is already there changes its score."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from pancasila.analysis.report.report_folder import check_report_folder
from pancasila.errors import InputError
from pancasila.models.model import Model
from pancasila.run import Run, stale
from pancasila.run.asks import (
    QUESTION,
    SCHEMA,
    among,
    joined,
    latest_of_each,
    reply_keys,
    unrecorded,
    with_columns,
)
from pancasila.run.lookup import reply_times
from pancasila.run.manifest import Entry, Named, Span, changed_names
from pancasila.storage.folder import Folder, check_output, digest
from pancasila.store import Store

log = logging.getLogger(__name__)

_Datasets = dict[str, list[Run]]
"""By its name in the merged run, the views of one dataset in the runs that have it."""


def merge(
    directories: Sequence[str | Path], out: str | Path | None = None, *, dataset: str | None = None
) -> Run:
    """Merge runs into `out`, or else into the first of them, and return the merged run.

    Where two have a reply to one question, the earlier run's stands. With `dataset`, only that
    one is taken from the other runs.
    """
    out = Run.existing(directories[0]).folder.location if out is None else out
    check_output(out)
    check_report_folder(Folder(out))
    sources = [Run.open(each) for each in directories if str(Folder(each)) != str(Folder(out))]
    if not sources:
        raise InputError("name at least one other run to merge")
    if dataset is not None:
        having = [run for run in sources if dataset in run.datasets] or sources
        sources = [run.of(dataset) for run in having]
    target = Run(out).with_store_checked()
    datasets = _match_datasets([target, *sources])
    for source in sources:
        _add(source, target, datasets)
    return Run.open(out)


def _match_datasets(runs: Sequence[Run]) -> _Datasets:
    """Group the runs' datasets, and stop if a name stands for different things in two runs."""
    datasets: _Datasets = {}
    for place, run in enumerate(runs):
        for earlier in runs[:place]:
            _check_names(earlier, run, _models_of(earlier), _models_of(run))
        for view in run.each():
            name = view.name
            if name not in datasets:  # the same file may have had another name
                free = (other for other in datasets if other not in run.datasets)
                name = next((n for n in free if _is_same(view, _longest(datasets[n]))), name)
            for earlier in datasets.setdefault(name, []):
                _check_they_fit(earlier, view)
            datasets[name].append(view)
    return datasets


def _models_of(run: Run) -> dict[str, Model]:
    """What each name last stood for, among those asked on the datasets that this view has."""
    asked = {name for dataset in run.datasets.values() for name in dataset.models}
    return {name: model for name, model in run.manifest.models.items() if name in asked}


def _longest(views: Sequence[Run]) -> Run:
    return max(views, key=lambda view: len(view.whole_dataset()))


def _is_same(one: Run, other: Run) -> bool:
    first, second = ((v.population, v.framework, v.whole_dataset()) for v in (one, other))
    return first == second


def _check_they_fit(one: Run, other: Run) -> None:
    """One dataset may be the beginning of the other."""
    both = f"{one.folder} and {other.folder} have different"
    rename = "or evaluate one under another NAME=. Neither buys a stored reply again"
    for own, theirs in zip(one.whole_dataset(), other.whole_dataset(), strict=False):
        if own != theirs:
            raise InputError(
                f'{both} datasets named "{one.name}", first at "{own.id}"; evaluate both on one '
                f"version, {rename}"
            )
    for what in ("framework", "population"):
        if getattr(one, what) != getattr(other, what):
            raise InputError(
                f'{both} {what}s for the dataset "{one.name}"; evaluate both with one, {rename}'
            )
    first, second = one.datasets[one.name], other.datasets[other.name]
    _check_names(one, other, first.models, second.models)
    _check_names(one, other, first.templates, second.templates)


def _check_names(one: Run, other: Run, own: Named, theirs: Named) -> None:
    if differing := changed_names(own, theirs):
        raise InputError(
            f'"{differing[0]}" is not the same in {one.folder} and {other.folder}; '
            "`pancasila runs drop` it from one of them, or `pancasila compare` the two"
        )


def _add(source: Run, target: Run, datasets: _Datasets) -> None:
    """Copy one run's replies into the target's store, and then record its asks there."""
    theirs, own = source.manifest, target.manifest
    views = {
        n: view for n, each in datasets.items() for view in each if view.folder is source.folder
    }
    taken = {name: _asks_to_take(view, target, name) for name, view in views.items()}
    # Each run's forgotten times must leave the other's replies alone.
    spans = list(_spans_to_take(source, target, views, taken))
    spared = _times_to_spare(source, target, taken)
    names = _models_of(source)
    for shelf in dict.fromkeys(model.shelf for model in theirs.every_model if model.name in names):
        source.store.copy_batches(shelf, target.store)
        taken = _copy_replies(shelf, source.store, target.store, taken)
    with target.writing():
        if spans or spared:  # first, so that no reply ever counts that should not
            target.journal.add(Entry(forgotten=spans, spared=spared))
        for name, view in views.items():
            _record(view, _view_in(target, name, _longest(datasets[name])), taken[name])
        models = {model for asks in taken.values() for model in asks["model"].unique().to_pylist()}
        entry = Entry(
            judges=own.judges or theirs.judges,
            versions=theirs.versions,
            notes={model: notes for model, notes in theirs.notes.items() if model in models},
        )
        if not own.datasets:  # or else they would change the ranks and the macro of its own rows
            entry.metric = theirs.metric
            entry.macro = source.macro if {*source.macro} <= views.keys() else None
        if target.journal.would_change(entry):
            target.journal.add(entry)


def _asks_to_take(view: Run, target: Run, name: str) -> pa.Table:
    """The view's asks of questions to which the target has no reply."""
    asks = view.asks().filter(pc.field("stale") == "").select(SCHEMA.names)
    if name not in target.datasets:
        return asks
    here = target.of(name)
    answered, offered = (v.answers().filter(pc.field("text").is_valid()) for v in (here, view))
    row = pc.index_in(joined(offered, QUESTION), joined(answered, QUESTION))
    differing = offered.filter(pc.not_equal(offered["text"], answered["text"].take(row)))
    for each in pc.value_counts(differing["model"]).to_pylist():
        log.warning(
            "%s gave another reply in %s to %d questions; those already here stand.",
            *(each["values"], view.folder, each["counts"]),
        )
    return asks.filter(pc.invert(pc.is_in(joined(asks, QUESTION), joined(answered, QUESTION))))


def _copy_replies(
    shelf: str, source: Store, target: Store, taken: dict[str, pa.Table]
) -> dict[str, pa.Table]:
    """Copy a shelf, and return the asks so changed that each finds the reply that it had.

    Replies that no ask names go too, since those that were cut off decide a model's cap.
    """
    theirs, own = source.table(shelf), target.table(shelf)
    row = pc.index_in(theirs["key"], own["key"])
    # The target may hold another reply under the same key: one that it dropped or set aside.
    clashing = theirs.filter(pc.not_equal(theirs["created"], own["created"].take(row)))
    only_here = own["key"].filter(pc.invert(pc.is_in(own["key"], theirs["key"])))
    named = zip(clashing["key"].to_pylist(), clashing["created"].to_pylist(), strict=True)
    new_keys = pa.array(
        [f"{key}-{digest(repr(made).encode())}" for key, made in named], pa.string()
    )
    changed, used = {}, [new_keys[:0]]
    for name, asks in taken.items():
        keys = pc.if_else(pc.equal(asks["shelf"], shelf), reply_keys(asks), None)
        moved = new_keys.take(pc.index_in(keys, clashing["key"]))
        changed[name] = with_columns(
            asks,
            stored_as=pc.coalesce(moved, asks["stored_as"]),
            key=pc.if_else(pc.is_in(keys, only_here), "", asks["key"]),
        )
        used += moved.chunks
    needed = pc.and_(
        pc.is_in(new_keys, pa.concat_arrays(used)), pc.invert(pc.is_in(new_keys, own["key"]))
    )
    moving = clashing.set_column(0, "key", new_keys).filter(needed)
    if len(new := pa.concat_tables([theirs.filter(row.is_null()), moving])):
        target.add(shelf, new)
        target.merge(shelf)
    return changed


def _spans_to_take(
    source: Run, target: Run, views: dict[str, Run], taken: dict[str, pa.Table]
) -> Iterator[Span]:
    """The source's forgotten times. Their notes go only to the rows that come from it."""
    renamed = {view.name: name for name, view in views.items()}
    for span in source.manifest.forgotten:
        own_times = reply_times(target.asks(), span.shelf, target.store.table)
        spared = (*span.spared, *own_times[span.covers(span.shelf, own_times)].tolist())
        rows = {
            (name, prompt)
            for name, asks in taken.items()
            for prompt in asks.filter(among("shelf", [span.shelf]))["prompt"].unique().to_pylist()
            if span.marks(views[name].name, prompt)
        }
        known = [each for each in target.manifest.forgotten if each.is_copy_of(span)]
        if not known or not all(any(each.marks(*row) for each in known) for row in rows):
            dataset = renamed.get(span.dataset, span.dataset)
            yield span._replace(dataset=dataset, rows=tuple(sorted(rows)), spared=spared)


def _times_to_spare(source: Run, target: Run, taken: dict[str, pa.Table]) -> dict[str, list[float]]:
    """By shelf, the times of the source's replies that a forgotten time of the target's covers.

    Left out are those that the source sets aside too, and the very replies that the target did.
    """
    spared: dict[str, set[float]] = {}
    asks = pa.concat_tables([SCHEMA.empty_table(), *taken.values()])
    for span in target.manifest.forgotten:
        times = reply_times(asks, span.shelf, source.store.table)
        times = times[span.covers(span.shelf, times)]
        for each in source.manifest.forgotten:
            times = times[~each.covers(span.shelf, times)]
        own = reply_times(target.asks(), span.shelf, target.store.table)
        spared.setdefault(span.shelf, set()).update({*times.tolist()} - {*own.tolist()})
    return {shelf: sorted(times) for shelf, times in spared.items() if times}


def _view_in(target: Run, name: str, longest: Run) -> Run:
    """The target's view of a dataset, in the longest version that any of the runs has."""
    if name in target.datasets:
        held = target.of(name)
        if held.whole_dataset() == longest.whole_dataset():
            return target.for_command(name, held.version)
        stale.warn_of_dataset(name, held.asks(), held.whole_dataset(), longest.whole_dataset())
    copies = {
        "file": target.copies.prepare(longest.whole_dataset()),
        "framework_folder": target.copies.prepare_framework(longest.framework),
    }
    return target.for_command(name, longest.version.model_copy(update=copies))


def _record(source: Run, target: Run, asks: pa.Table) -> None:
    """Record one dataset's asks in the target, with the models and prompts that they name."""
    # Where a question's last ask is already recorded, its earlier ones would displace that.
    new = unrecorded(latest_of_each(asks), target.asks().filter(pc.field("stale") == ""))
    asks = asks.filter(pc.is_in(joined(asks, QUESTION), joined(new, QUESTION)))
    theirs, origins = source.datasets[source.name], target.manifest.origins
    target.record(theirs.models.values(), theirs.templates.values(), asks)
    if origins := theirs.origins | origins:
        target.journal.add(Entry(dataset=target.name, origins=origins))
