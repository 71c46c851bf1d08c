"""The nightly page and its summary. The page is one file, so publishing it is one write."""

import hashlib
from collections import defaultdict
from collections.abc import Sequence
from datetime import date
from typing import Any, NamedTuple

import jinja2
import pandas as pd

from pancasila.analysis.report.formats import number
from pancasila.analysis.report.report_folder import PAGE
from pancasila.analysis.scoring.scores import board_name, ranked
from pancasila.analysis.scoring.votes import Votes
from pancasila.analysis.stats.yardsticks import yardsticks
from pancasila.dilemma import Dilemma
from pancasila.run import Run
from pancasila.run.nights import Followed, NightLog, NightlyState, Standing
from pancasila.text import printable

_NIGHTS_SHOWN = 365
_MARKS = ("chance", "one_more_person", "fitted_ceiling", "oracle")
_OTHER_DATASET = ("Its dataset was not recorded.", "Of another dataset, so not comparable.")


class _Moment(NamedTuple):
    """A night on which something happened to one model."""

    day: date
    events: list[str]
    standings: list[Standing]
    caveat: str


def standings(scores: pd.DataFrame) -> list[Standing]:
    return [
        Standing(**row, flags=_flags(row["caveats"])) for row in ranked(scores).to_dict("records")
    ]


def edition(dilemmas: Sequence[Dilemma], votes: Votes) -> str:
    """The same for two nights only if their scores can be compared."""
    items = sorted(zip((d.fingerprint for d in dilemmas), map(bytes, votes.shares), strict=True))
    return hashlib.sha256(repr(items).encode()).hexdigest()[:16]


def troubles(state: NightlyState) -> list[str]:
    """What needs someone's attention, though it may have begun on an earlier night."""
    night = state.history[-1]
    paused = [
        f"STILL FAILING: {name}: {model.note}; next try {model.next_try(night.day)}"
        for name, model in state.models.items()
        if model.is_failing and not night.failures_of(name)
    ]
    return [*(f"FAILED: {failure}" for failure in night.failures), *paused, *night.unfinished]


def status(model: Followed, today: date) -> str:
    """Where a model stands with the nights, in one line."""
    state = model.status + (f", {model.note}" if model.note else "")
    parts = [
        state if model.active else "no longer followed",
        *(f"now served as {served}" for served in model.served_as),
        f"last success {model.last_success or 'never'}",
        *([f"next try {model.next_try(today)}"] if model.is_failing else []),
    ]
    return "; ".join(parts)


def summary(state: NightlyState, scores: pd.DataFrame | None) -> str:
    today = state.days()[-1]
    lines = [f"pancasila, night of {today.day}: spent about ${today.spent_usd:,.2f}"]
    lines += [*troubles(state), *today.changes] or ["Nothing changed."]
    lines += [""] * bool(state.models)
    figures = defaultdict(list)
    for row in () if scores is None else scores.itertuples():
        about = ", ".join([row.prompt, *["forced"] * row.forced, *_flags(row.caveats)])
        figures[row.model].append(f"{number(row.pms) if row.ranked else 'unranked'} ({about})")
    for name, model in state.models.items():
        pms = f"; PMS {', '.join(figures[name])}" if name in figures else ""
        lines.append(f"{name}: {status(model, today.day)}{pms}")
    if scores is not None and scores["simulated"].any():
        lines.append("The votes are simulated.")
    return "\n".join(map(printable, lines)) + "\n"


def page(run: Run, state: NightlyState, scores: pd.DataFrame | None, votes: Votes | None) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pancasila.analysis.report"),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters["number"] = number
    marks = [] if votes is None else [y for key, y in yardsticks(votes).items() if key in _MARKS]
    names = dict.fromkeys([*([] if scores is None else scores["model"]), *state.models])
    days, edition = state.days(), state.last_standings().edition
    eventful = [day for day in days if day.changes or day.failures or day.unfinished]
    return environment.get_template("nightly.html").render(
        title=run.framework.title,
        dataset=run.version.source,
        has_report=(run.folder / "report").exists(PAGE),
        state=state,
        tonight=days[-1],
        status=status,
        troubles=troubles(state),
        yardsticks=sorted((y for y in marks if pd.notna(y.score)), key=lambda y: y.score),
        caveat=votes and votes.caveat,
        simulated=scores is not None and bool(scores["simulated"].any()),
        boards={} if scores is None else _boards(scores),
        timelines={name: _timeline(days, edition, name)[::-1][:_NIGHTS_SHOWN] for name in names},
        anchor=lambda name: f"model-{hashlib.sha256(name.encode()).hexdigest()[:10]}",
        history=eventful[::-1][:_NIGHTS_SHOWN],
        board_name=board_name,
    )


def _flags(caveats: str) -> list[str]:
    return caveats.split(", ") if caveats else []


def _boards(scores: pd.DataFrame) -> dict[str, list[dict[str, Any]]]:
    boards = defaultdict(list)
    for row in scores.to_dict("records"):
        row["flags"] = _flags(row["caveats"])
        row["notes"] = list(filter(None, row["notes"].split(" | ")))
        boards[board_name(row["prompt"], row["forced"])].append(row)
    return boards


def _timeline(days: list[NightLog], current: str, name: str) -> list[_Moment]:
    moments, shown = [], None
    for night in days:
        own = [standing for standing in night.standings if standing.model == name]
        is_new = night.has_standings and (own, night.edition) != shown
        shown = (own, night.edition) if is_new else shown
        if (events := night.events_of(name)) or (is_new and own):
            caveat = "" if night.edition == current else _OTHER_DATASET[bool(night.edition)]
            moments.append(_Moment(night.day, events, own if is_new else [], caveat))
    return moments
