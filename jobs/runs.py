"""Looking into a run, and changing what counts in it. Nothing here erases a reply."""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pancasila.analysis.report.report_folder import ReportFolder
from pancasila.analysis.report.results import Results
from pancasila.errors import InputError
from pancasila.run import Run
from pancasila.run.asks import CHOOSING, among, rows_of
from pancasila.run.lookup import Usage
from pancasila.run.manifest import Entry, Span
from pancasila.run.run import pick_models

Moment = datetime | str | float


@dataclass(frozen=True)
class Overview:
    """What `runs show` lists."""

    run: Run
    rows: pd.DataFrame
    """By dataset, model, prompt and study: replies due and missing, and the commonest reason."""
    models: pd.DataFrame
    """Each one's usage, and the times of its first and last replies that count."""
    dropped_usd: float
    """What the replies of dropped rows cost, on top of that."""
    private_files: dict[str, str]
    """The run's files that hold voters' details or hidden votes, with which each holds."""


def show(
    directory: str | Path, *, store: str | Path | None = None, dataset: str | None = None
) -> Overview:
    """Count a run's replies, tokens and cost, or those of one of its datasets."""
    run = _narrowed(Run.open(directory, store), dataset)
    columns = ["dataset", "model", "prompt", "study", "shelf", "key", "failure", "created"]
    asks = run.answers().select(columns).to_pandas()
    asks = asks[(asks["study"] != "judge") | (asks["key"] != "")]  # else there was nothing to judge
    rows = (
        asks.assign(reason=asks["failure"].mask(asks["failure"] == ""))
        .groupby(["dataset", "model", "prompt", "study"], as_index=False)
        .agg(
            due=("key", "size"),
            missing=("reason", "count"),
            reason=("reason", lambda reasons: next(iter(reasons.mode()), "")),
        )
    )
    usage, models = run.usage(), []
    for name in run.manifest.models:
        if dataset and name not in usage and not (rows["model"] == name).any():
            continue
        shelves = [model.shelf for model in run.manifest.every_model if model.name == name]
        times = pd.to_datetime(asks["created"][asks["shelf"].isin(shelves)], unit="s", utc=True)
        span = {"first": times.min(), "last": times.max()}
        models.append({"model": name} | usage.get(name, Usage())._asdict() | span)
    frame = pd.DataFrame(models, columns=["model", *Usage._fields, "first", "last"])
    return Overview(
        run, rows, frame.astype({"usd": float}), run.cost_of_dropped(), run.private_files()
    )


def drop(
    directory: str | Path,
    models: Sequence[str] = (),
    *,
    prompts: Sequence[str] = (),
    dataset: str | None = None,
) -> list[tuple[str, str]]:
    """Take these models, these prompts of theirs, or a whole dataset out of the run.

    With models or prompts, `dataset` limits the change to that one. Returns the rows that went.
    """
    if not (models or prompts or dataset):
        raise InputError("name the models to drop, or --prompts, or --dataset")
    run = Run.existing(directory)  # its store may be lost
    named, views = pick_models(run.manifest.models, models) if models else {}, run.each(dataset)
    rows = {view.name: rows_of(view.asks()) for view in run.each()}
    own = {v.name: {row for row in rows[v.name] if row[0] in named or not models} for v in views}
    if unknown := set(prompts) - (asked := {p for each in own.values() for _, p in each}):
        raise InputError(f'"{min(unknown)}" is none of their prompts: {", ".join(sorted(asked))}')
    gone = {n: {row for row in each if row[1] in prompts or not prompts} for n, each in own.items()}
    all_gone = sorted({row for each in gone.values() for row in each})
    if dataset and models and not all_gone:
        raise InputError(f"{', '.join(named)} has no row of the dataset {dataset}")
    kept = {name: each - gone.get(name, set()) for name, each in rows.items()}
    leaving = {*named} if models and not (prompts or dataset) else {m for m, _ in all_gone if m}
    leaving -= {model for each in kept.values() for model, _ in each}
    with run.writing():
        for view in views:
            unused = {p for _, p in gone[view.name]} - {p for _, p in kept[view.name]}
            pairs: list[tuple[str | None, str | None]] = [*sorted(gone[view.name])]
            pairs += [(None, prompt) for prompt in sorted(unused)]
            pairs += [(model, None) for model in sorted(leaving)]
            if pairs or not (models or prompts):
                view.drop(pairs if models or prompts else [*pairs, (None, None)])
    if not len(run.asks().filter(CHOOSING)):
        ReportFolder(run.folder).replace({})
    return all_gone


def forget(
    directory: str | Path,
    model: str,
    since: Moment,
    until: Moment | None = None,
    *,
    dataset: str | None = None,
    dry_run: bool = False,
) -> str:
    """Set aside all of a model's replies from this time, or those to one dataset.

    The next command asks them again under new keys. Returns the note that its scores now carry.
    """
    run = _narrowed(Run.open(directory), dataset)
    name, *others = pick_models(run.manifest.models, [model])
    if others:
        raise InputError(f'"{model}" names several models; forget takes one')
    start, now = _seconds(since), time.time()
    end = now if until is None else min(_seconds(until, end_of_day=True), now)
    shelves = sorted({view.manifest.models[name].shelf for view in run.each()})
    table = run.answers()
    times = table.filter(among("shelf", shelves))["created"].drop_null().to_numpy()
    if not (count := int(((start <= times) & (times <= end)).sum())):
        has = f"from {_utc(times.min())} to {_utc(times.max())}" if len(times) else "none"
        raise InputError(f"{name} has no reply in that time; the run's are {has} (UTC)")
    earlier = ", ".join(_scores_in_words(run, table.filter(pc.field("model") == name)))
    note = (
        f"forgotten: {count:,} of its {len(times):,} replies, from {_utc(start)} to {_utc(end)} "
        f"UTC, were set aside{f'; with them its PMS was {earlier}' if earlier else ''}"
    )
    if not dry_run:
        spans = [Span(shelf, start, end, note, dataset or "") for shelf in shelves]
        run.journal.add(Entry(forgotten=spans))
    return note


def _narrowed(run: Run, dataset: str | None) -> Run:
    return run if dataset is None else run.of(dataset)


def _scores_in_words(run: Run, answers: pa.Table) -> Iterator[str]:
    """The PMS of each row that these answers make, as in "0.512 (universal, forced)"."""
    for view in run.each():
        if len(own := answers.filter(CHOOSING & (pc.field("dataset") == view.name))):
            for row in Results.of(view, own).scores.itertuples():
                marks = {
                    view.name: len(run.datasets) > 1,
                    "forced": row.forced,
                    "incomplete": not row.complete,
                }
                words = ", ".join([row.prompt, *(word for word, holds in marks.items() if holds)])
                if pd.notna(row.pms):
                    yield f"{row.pms:.3f} ({words})"


def _seconds(moment: Moment, end_of_day: bool = False) -> float:
    """Convert a time to Unix seconds. One with no zone is in UTC, as on status pages."""
    if isinstance(moment, str):
        text = moment.strip().removesuffix("UTC").strip()
        try:
            moment = datetime.fromisoformat(text)
        except ValueError:
            raise InputError(
                f'"{text}" is not a time; write 2026-03-01T14:00 for UTC, or add a zone: +07:00'
            ) from None
        if end_of_day and text == date.isoformat(moment):
            moment += timedelta(days=1)
    if isinstance(moment, datetime):
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
    return moment


def _utc(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M:%S}"
