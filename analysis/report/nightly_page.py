"""The nightly page and its summary. The page is one file, so publishing it is one write."""

import hashlib
from collections import defaultdict
from datetime import date
from typing import NamedTuple

import jinja2

from pancasila.analysis.report.formats import number
from pancasila.analysis.report.nightly_boards import NightScores
from pancasila.analysis.report.results import framework_title
from pancasila.analysis.report.wording import listed
from pancasila.analysis.scoring.scores import board_name
from pancasila.analysis.sections.ranking import MEANINGS
from pancasila.run.nights import MACRO, Followed, NightLog, NightlyState, Standing
from pancasila.text import printable

_NIGHTS_SHOWN = 365
_NOT_RECORDED, _OTHER = "Its dataset was not recorded.", "Of another dataset, so not comparable."


class _Moment(NamedTuple):
    """A night on which something happened to one model."""

    day: date
    events: list[str]
    standings: list[tuple[Standing, str]]
    """Each with the reason, if any, why it cannot be compared with tonight's scores."""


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


def summary(state: NightlyState, scores: NightScores) -> str:
    today, metric = state.days()[-1], scores.metric
    lines = [f"pancasila, night of {today.day}: spent about ${today.spent_usd:,.2f}"]
    lines += [*troubles(state), *today.changes] or ["Nothing changed."]
    lines += [""] * bool(state.models)
    figures: dict[str, dict[str, list[str]]] = defaultdict(dict)
    for dataset, row in scores.rows():
        about = ", ".join([row["prompt"], *["forced"] * row["forced"], *row["flags"]])
        score = number(row[metric.name]) if row["ranked"] else "unranked"
        figures[row["model"]].setdefault(dataset, []).append(f"{score} ({about})")
    for name, model in state.models.items():
        parts = [f"{name}: {status(model, today.day)}"]
        for dataset, own in figures[name].items():
            label = _label(metric.label, dataset if scores.macro else "")
            parts.append(f"{label} {', '.join(own)}")
        lines += (
            [parts[0], *(f"- {part}" for part in parts[1:])] if scores.macro else ["; ".join(parts)]
        )
    if scores.simulated:
        lines.append(f"The votes{_of_simulated(scores)} are simulated.")
    return "\n".join(map(printable, lines)) + "\n"


def page(title: str, state: NightlyState, scores: NightScores, has_report: bool) -> str:
    """`title` names the framework, and stands only if no dataset has been scored yet."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("pancasila.analysis.report"),
        autoescape=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    environment.filters["number"] = number
    names = dict.fromkeys([*(row["model"] for _, row in scores.rows()), *state.models])
    days, datasets = state.days(), scores.datasets.values()
    eventful = [day for day in days if day.changes or day.failures or day.unfinished]
    marks = (mark for part in scores.parts for board in part.boards for mark in board.yardsticks)
    return environment.get_template("nightly.html").render(
        title=framework_title(datasets) if datasets else title,
        subject=listed(
            scores.datasets if scores.macro else (r.run.version.source for r in datasets)
        ),
        has_report=has_report,
        state=state,
        tonight=days[-1],
        status=status,
        troubles=troubles(state),
        scores=scores,
        meaning=MEANINGS[scores.metric.name],
        of_simulated=_of_simulated(scores),
        yardsticks={mark.name: mark.meaning.partition(". ")[0].rstrip(".") for mark in marks},
        timelines={name: _timeline(days, scores, name)[::-1][:_NIGHTS_SHOWN] for name in names},
        anchor=lambda name: f"model-{hashlib.sha256(name.encode()).hexdigest()[:10]}",
        history=eventful[::-1][:_NIGHTS_SHOWN],
        board_name=board_name,
        label=_label,
        macro=MACRO,
    )


def _label(metric: str, dataset: str) -> str:
    return (
        f"macro {metric}" if dataset == MACRO else f"{metric} on {dataset}" if dataset else metric
    )


def _of_simulated(scores: NightScores) -> str:
    return f" of {listed(scores.simulated)}" if len(scores.simulated) < len(scores.datasets) else ""


def _timeline(days: list[NightLog], scores: NightScores, name: str) -> list[_Moment]:
    """The nights with news of this model, each with those of its scores that had changed."""
    moments, shown = [], set[tuple[str | None, str]]()
    for night in days:
        own = {
            (night.editions.get(each.dataset), each.model_dump_json(exclude={"dataset"})): each
            for each in night.standings
            if each.model == name
        }
        changed = [
            (
                each,
                "" if edition in scores.editions.values() else _OTHER if edition else _NOT_RECORDED,
            )
            for (edition, figures), each in own.items()
            if (edition, figures) not in shown
        ]
        shown = set(own) if night.has_standings else shown
        if (events := night.events_of(name)) or changed:
            moments.append(_Moment(night.day, events, changed))
    return moments
