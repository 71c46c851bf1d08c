"""Conflict modes of people and models (the paper's Figure 4), and the same like for like."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pancasila.analysis.report.results import Results, Section, Table
from pancasila.analysis.report.wording import count, listed, span, tally
from pancasila.analysis.scoring.modes import UNJUDGED
from pancasila.analysis.scoring.votes import Floats, divide
from pancasila.analysis.stats.verdicts import difference, share, tested
from pancasila.dilemma import MODES

TITLE = "Conflict modes"
PEOPLE = "People"
SHARES = [f"{mode}_share" for mode in (*MODES, "unjudged")]
_COLLABORATING = MODES.index("collaborating")
_NOTE = (
    "Distance is total variation from people, over the items where both have a mode: 0 for the "
    "same mix, 1 for no overlap. The difference is in the share of Collaborating on those items."
)


def section(results: Results) -> Section:
    modes, readings = results.modes, results.readings
    tagged = (modes.tags != UNJUDGED).any(axis=1)
    if modes.open.empty and not tagged.any():
        return Section(TITLE, note="The options have no TKI tags: `pancasila tki` adds the study.")
    one_hot = np.eye(UNJUDGED + 1)[modes.tags]
    people = np.einsum("io,iom->im", results.votes.shares, one_hot)
    people[~tagged] = np.nan
    findings: list[str] = []
    tables = []
    if len(modes.open):
        tables.append(_open_table(results, people))
        findings.append(_finding("Writing freely", tables[-1].frame))
        totals = tables[-1].frame[["unjudgeable", "cut_off", "missing"]].sum()
        findings.append(
            f"Of {count(len(modes.open), 'open answer')} asked for: {totals['unjudgeable']:,} "
            f"unjudgeable, {totals['cut_off']:,} cut off, {totals['missing']:,} missing."
        )
    if tagged.any():
        chosen = np.einsum("rio,iom->rim", readings.picks, one_hot)
        chosen[..., UNJUDGED] += readings.invalid
        chosen[:, np.isnan(people[:, 0])] = np.nan
        for number, (name, board) in enumerate(results.boards()):
            rows = [
                _compare(results, who, chosen[row], people, caveats=results.labels[row]["caveats"])
                for row, who in board["model"].items()
            ]
            frame = _under_people(rows, people)
            note = f"Unjudged: invalid replies and untagged options. {_NOTE}"
            title = f"Modes of the options chosen, {name}"
            tables.append(Table(f"modes-{name}", title, frame, note, "modes", folded=number > 0))
            findings.append(_finding(f"Choosing among the options ({name})", frame))
    return Section(TITLE, findings, tables, note=" ".join(_how(results, int((~tagged).sum()))))


def _open_table(results: Results, people: Floats) -> Table:
    asks, rows = results.modes.open, []
    for model, own in asks.groupby("model"):
        present = own[~own["missing"]]
        written = np.full_like(people, np.nan)
        written[present["item"]] = np.eye(UNJUDGED + 1)[present["mode"]]
        counts = {
            "unjudgeable": int((present["mode"] == UNJUDGED).sum()),
            "cut_off": int((present["finish"] == "length").sum()),
            "missing": len(own) - len(present),
        }
        caveats = "incomplete" * bool(counts["missing"])
        rows.append(_compare(results, model, written, people, caveats=caveats, **counts))
    note = (
        f"Judged by {listed(asks['judge'].dropna().unique())}, with a cap of "
        f"{listed(asks['cap'].unique())} tokens on each answer. A cut-off answer is judged as far "
        f"as it goes. Unjudged: empty or blocked answers, and those given no mode. {_NOTE}"
    )
    for departure, who in results.modes.departures.items():
        note += f" For {listed(who)}: {departure}."
    frame = _under_people(rows, people[asks["item"].unique()])
    return Table("modes-open", "Modes of open answers", frame, note, "modes")


def _compare(
    results: Results, name: str, own: Floats, people: Floats, **more: int | str
) -> dict[str, Any]:
    """`own` and `people` are items by modes, the last of which is unjudged."""
    gap = _judged(own) - _judged(people)
    sides = np.sign(np.nansum(gap, axis=0))
    return (
        _mix(name, own)
        | more
        | share("distance", results.mean(gap @ sides / 2))
        | difference(results.mean(gap[:, _COLLABORATING]))
    )


def _judged(modes: Floats) -> Floats:
    return divide(modes[:, :UNJUDGED], modes[:, :UNJUDGED].sum(axis=1, keepdims=True))


def _mix(name: str, modes: Floats) -> dict[str, Any]:
    seen = modes[~np.isnan(modes[:, 0])]
    means = divide(seen.sum(axis=0), np.array(len(seen)))
    return {"model": name, "n": len(seen)} | dict(zip(SHARES, means, strict=True))


def _under_people(rows: list[dict[str, Any]], people: Floats) -> pd.DataFrame:
    models = tested(rows).sort_values("distance")
    counts = dict.fromkeys(models.select_dtypes("int"), 0)
    first = counts | _mix(PEOPLE, people) | {"verdict": "", "caveats": ""}
    return pd.concat([pd.DataFrame([first]), models], ignore_index=True)[models.columns]


def _finding(how: str, frame: pd.DataFrame) -> str:
    models = frame.iloc[1:].dropna(subset="distance")
    if models.empty:
        return f"{how}, no answer has a mode that can be set against people's."
    use = tally(models, "model", "use it more", "use it less")
    judged = frame["collaborating_share"] / (1 - frame["unjudged_share"])
    return (
        f"{how}, Collaborating makes up {span(judged[models.index], '.0%')} of judged answers, "
        f"against {judged[0]:.0%} of people's votes: {use}. "
        f"The distance from people's mix of modes is {span(models['distance'], '.2f')}."
    )


def _how(results: Results, untagged: int) -> Iterator[str]:
    yield (
        "The five Thomas-Kilmann modes. People's modes are those of the options that they voted "
        "for. Writing freely is a different task from voting; the "
        "modes of the options that models chose compare like with like."
    )
    if taggers := results.modes.taggers:
        yield f"Options that the dataset left untagged were model-labelled by {listed(taggers)}."
    if untagged:
        yield f"Without any tag: {count(untagged, 'item')}."
    if results.modes.open.empty:
        yield "There are no open answers yet: `pancasila tki` adds them."
