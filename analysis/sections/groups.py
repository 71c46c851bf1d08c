"""Whom a model resembles, among the groups that the ballots' demographics make."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pancasila.analysis.report.results import Picker, Results, Section, Table, mean_of_rows
from pancasila.analysis.report.wording import count, listed
from pancasila.analysis.scoring.votes import Floats
from pancasila.analysis.sections.resemblance import MEANING
from pancasila.analysis.stats.nearest import is_from_letters, letter_habit
from pancasila.analysis.stats.populations import Ballots, Groups, figures, with_ranks
from pancasila.analysis.stats.verdicts import detectable, tested
from pancasila.dilemma import LETTERS, SMALLEST_GROUP

TITLE = "Demographics"
_AGE = ("age", "usia", "umur")
_REST = ""
"""The hidden groups and those who did not say: compared with, but never shown."""

Shown = list[tuple[dict[str, Any], Groups, int]]
"""Each group's label, and its place among those of its attribute."""


def section(results: Results) -> Section:
    shown, hidden = _groups(results)
    hiding = f" Hidden, for having under {SMALLEST_GROUP} voters: {count(hidden, 'group')}."
    if not shown or not (choices := results.answers_as.get("")):
        why = (
            "No reply is to a prompt that names nobody."
            if shown
            else "The votes carry no demographics."
        )
        return Section(TITLE, note=hiding if hidden and not shown else why)
    findings, tables = [], []
    for forced, scores in results.studies():
        if (ranked := np.isin(choices.rows, scores.index[scores["ranked"]])).any():
            chosen, lean = (mean_of_rows(x[ranked])[None] for x in (choices.chosen, choices.lean))
            frame = _table(
                shown, [{"caveats": results.caveats(choices.rows[ranked])}], chosen, lean
            )
            who = "forced choices" if forced else "models"
            findings.append(_finding(frame, who) + _letter_doubt(results, shown, frame, lean))
            title = (
                "Resemblance to each group, the mean of ranked rows" + ", forced choice" * forced
            )
            tables.append(Table("groups" + "-forced" * forced, title, frame, main_votes=False))
    labels = [results.labels[row] for row in choices.rows]
    each = _table(shown, labels, choices.chosen, choices.lean)
    tests, apart = int(each["p_holm"].count()), int(detectable(each).sum())
    findings.append(
        f"Model by model, {count(tests, 'test')} find {count(apart, 'detectable difference')}."
    )
    first = ["model", "group", "attribute"]
    picker = Picker(
        "Which groups does this model resemble?",
        {model: [] for model in sorted(set(each["model"]))},
        each[first + [name for name in each if name not in first]],
    )
    return Section(
        TITLE,
        findings,
        [
            *tables,
            Table(
                "groups-by-model",
                "Resemblance by group and model",
                each,
                picker=picker,
                main_votes=False,
            ),
        ],
        note=f"{MEANING} Each is set against the other groups of its attribute."
        + hiding * bool(hidden),
    )


def _table(
    shown: Shown, labels: list[dict[str, str]], chosen: Floats, lean: Floats
) -> pd.DataFrame:
    frame = tested(
        [
            label | named | found
            for named, groups, group in shown
            for label, found in zip(labels, figures(groups, group, chosen, lean), strict=True)
        ]
    )
    within = frame.groupby([key for key in ("model", "prompt", "attribute") if key in frame])
    return with_ranks(frame, within.ngroup())


def _groups(results: Results) -> tuple[Shown, int]:
    """Those large enough to show, and the number of the rest."""
    cast = [(i, b) for i, d in enumerate(results.run.dilemmas) for b in d.ballots or ()]
    ballots = Ballots(
        np.array([i for i, _ in cast], dtype=np.int64),
        np.array([LETTERS.index(b.choice) for _, b in cast], dtype=np.int64),
        np.unique([b.voter for _, b in cast], return_inverse=True)[1],
        np.array([b.weight or 1 for _, b in cast], dtype=float),
    )
    shown, hidden = [], 0
    for attribute, names in _answers(pd.DataFrame([b.demographics for _, b in cast])):
        voters = pd.Series(ballots.voter).groupby(names).nunique().drop(_REST, errors="ignore")
        hidden += int((voters < SMALLEST_GROUP).sum())
        names = names.where(names.isin(voters.index[voters >= SMALLEST_GROUP]), _REST)
        members = {name: ballots.of(lines) for name, lines in names.groupby(names).indices.items()}
        if members.keys() - {_REST}:
            groups = Groups.of_ballots(members, results.votes)
            shown += [
                ({"attribute": attribute, "group": name, "voters": voters[name]}, groups, place)
                for place, name in enumerate(members)
                if name != _REST and groups.voted[place].sum() >= results.fewest_items
            ]
    return shown, hidden


def _answers(demographics: pd.DataFrame) -> Iterator[tuple[str, pd.Series]]:
    """Each ballot's group. Letter case makes no new group, and ages go by decade."""
    for attribute, answers in demographics.items():
        names = answers.fillna(_REST).str.strip()
        if attribute.casefold() in _AGE:
            names = names.str.replace(r"^(\d)\d$", r"\g<1>0 to \g<1>9", regex=True)
        yield attribute, names.groupby(names.str.casefold()).transform("first")


def _letter_doubt(results: Results, shown: Shown, frame: pd.DataFrame, lean: Floats) -> str:
    """A sentence on the groups that models are closer to only for favouring a letter, if any."""
    habit = letter_habit(lean, results.votes.options)
    names = [
        f"{label['group']} ({label['attribute']})"
        for place, (label, groups, group) in enumerate(shown)
        if frame["verdict"][place] == "higher" and is_from_letters(groups, group, lean, habit)[0]
    ]
    return f" A letter bias explains the closeness to {listed(names)}." if names else ""


def _finding(frame: pd.DataFrame, who: str) -> str:
    sides = [
        f"{side} {listed(f'{row.group} ({row.attribute})' for row in own.itertuples())}"
        for key, side in (("higher", "closer to"), ("lower", "further from"))
        if len(own := frame[frame["verdict"] == key])
    ]
    if sides:
        return f"On average, {who} are detectably {', and '.join(sides)}, than the other voters."
    if not (tests := int(frame["p_holm"].count())):
        return "No group shares enough items with other voters to be ranked."
    return (
        f"On average, {who} are not detectably closer to any of {count(tests, 'group')} "
        "than to the other voters."
    )
