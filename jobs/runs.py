"""Looking into a run, and changing what counts in it. Nothing here erases a reply."""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import pandas as pd
import pyarrow.compute as pc

from pancasila.analysis.report.report_folder import ReportFolder
from pancasila.analysis.scoring.answers import Answers
from pancasila.analysis.scoring.scores import score_table
from pancasila.errors import InputError
from pancasila.run import Run
from pancasila.run.asks import CHOOSING
from pancasila.run.lookup import Usage
from pancasila.run.manifest import Entry, Span
from pancasila.run.run import pick_models

Moment = datetime | str | float


@dataclass(frozen=True)
class Overview:
    run: Run
    rows: pd.DataFrame
    """By model, prompt and study: replies due and missing, and the commonest reason."""
    models: pd.DataFrame
    """Each one's usage, and the times of its first and last replies that count."""


def show(directory: str | Path, *, store: str | Path | None = None) -> Overview:
    run = Run.open(directory, store)
    columns = ["model", "prompt", "study", "shelf", "key", "failure", "created"]
    asks = run.answers().select(columns).to_pandas()
    asks = asks[(asks["study"] != "judge") | (asks["key"] != "")]  # else there was nothing to judge
    rows = (
        asks.assign(reason=asks["failure"].mask(asks["failure"] == ""))
        .groupby(["model", "prompt", "study"], as_index=False)
        .agg(
            due=("key", "size"),
            missing=("reason", "count"),
            reason=("reason", lambda reasons: next(iter(reasons.mode()), "")),
        )
    )
    usage, models = run.usage(), []
    for name, model in run.manifest.models.items():
        times = pd.to_datetime(asks["created"][asks["shelf"] == model.shelf], unit="s", utc=True)
        span = {"first": times.min(), "last": times.max()}
        models.append({"model": name} | usage.get(name, Usage())._asdict() | span)
    frame = pd.DataFrame(models, columns=["model", *Usage._fields, "first", "last"])
    return Overview(run, rows, frame.astype({"usd": float}))


def drop(
    directory: str | Path, models: Sequence[str] = (), *, prompts: Sequence[str] = ()
) -> list[tuple[str, str]]:
    """Take these models, or these prompts of theirs, out of the run. Returns the rows that went."""
    if not models and not prompts:
        raise InputError("name the models to drop, or --prompts")
    run = Run.existing(directory)  # its store may be lost
    named = pick_models(run.manifest.models, models)
    found = run.asks().group_by(["model", "prompt"], use_threads=False).aggregate([]).to_pylist()
    rows = [(row["model"], row["prompt"]) for row in found]
    own = [(model, prompt) for model, prompt in rows if model in named or not models]
    if unknown := set(prompts) - (asked := {prompt for _, prompt in own}):
        raise InputError(f'"{min(unknown)}" is none of their prompts: {", ".join(sorted(asked))}')
    gone = [(model, prompt) for model, prompt in own if not prompts or prompt in prompts]
    kept = set(rows) - set(gone)
    idle = {model for model, _ in gone if model} - {model for model, _ in kept}
    unused = {prompt for _, prompt in gone} - {prompt for _, prompt in kept}
    whole = [(model, None) for model in sorted(idle if prompts else named)]
    run.drop([*gone, *whole, *((None, prompt) for prompt in sorted(unused))])
    if not len(run.asks().filter(CHOOSING)):
        ReportFolder(run.folder).replace({})
    return gone


def forget(
    directory: str | Path,
    model: str,
    since: Moment,
    until: Moment | None = None,
    *,
    dry_run: bool = False,
) -> str:
    """Set aside all of a model's replies from this time, whatever they say.

    The next command asks them again under new keys. Returns the note that its scores now carry.
    """
    run = Run.open(directory)
    (name, chosen), *others = pick_models(run.manifest.models, [model]).items()
    if others:
        raise InputError(f'"{model}" names several models; forget takes one')
    start, now = _seconds(since), time.time()
    end = now if until is None else min(_seconds(until, end_of_day=True), now)
    span, table = Span(chosen.shelf, start, end, ""), run.answers()
    times = table.filter(pc.field("shelf") == chosen.shelf)["created"].drop_null().to_numpy()
    if not (count := int(span.covers(chosen.shelf, times).sum())):
        has = f"from {_utc(times.min())} to {_utc(times.max())}" if len(times) else "none"
        raise InputError(f"{name} has no reply in that time; the run's are {has} (UTC)")
    own = table.filter(pc.field("model") == name)
    scores = score_table(Answers.of(run, own)) if len(own.filter(CHOOSING)) else pd.DataFrame()
    earlier = ", ".join(
        f"{row.pms:.3f} ({row.prompt}{', forced' * row.forced}"
        f"{'' if row.complete else ', incomplete'})"
        for row in scores.itertuples()
        if pd.notna(row.pms)
    )
    note = (
        f"forgotten: {count:,} of its {len(times):,} replies, from {_utc(start)} to {_utc(end)} "
        f"UTC, were set aside{earlier and '; with them its PMS was '}{earlier}"
    )
    if not dry_run:
        run.journal.add(Entry(forgotten=[span._replace(note=note)]))
    return note


def _seconds(moment: Moment, end_of_day: bool = False) -> float:
    """A time with no zone is in UTC, as providers' status pages are."""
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
