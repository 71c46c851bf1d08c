"""Whom a model resembles: PMS against the votes of each demographic group."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pancasila.analysis.intervals import Estimate, estimate
from pancasila.analysis.results import Results, Section, Table, difference, share, tested
from pancasila.analysis.votes import Floats, Ints, divide
from pancasila.analysis.wording import count, listed
from pancasila.dilemma import LETTERS

TITLE = "Demographics"
SMALLEST_GROUP = 5
_AGE = ("age", "usia", "umur")


class Group(NamedTuple):
    """The ballots of one group. Each array has a line a ballot."""

    label: dict[str, Any]
    item: Ints
    choice: Ints
    voter: Ints
    weight: Floats
    """Sums to 1 on each item."""
    others: Floats
    """How the item's voters outside the group split; NaN if it has none."""


def section(results: Results) -> Section:
    groups, hidden = _groups(results)
    hiding = f" Hidden, for having under {SMALLEST_GROUP} voters: {count(hidden, 'group')}."
    if not groups:
        return Section(TITLE, note=hiding if hidden else "The votes carry no demographics.")
    chosen = results.answers.picks
    findings, tables = [], []
    for forced, scores in results.studies():
        if len(rows := scores.index[scores["complete"]]):
            frame = tested([_resemblance(results, chosen[rows].mean(axis=0), g) for g in groups])
            findings.append(_finding(frame, "forced choices" if forced else "models"))
            title = "PMS by group, the mean of all complete rows" + ", forced choice" * forced
            tables.append(Table("groups" + "-forced" * forced, title, frame))
    each = tested(
        [
            label | _resemblance(results, chosen[row], group)
            for row, label in results.labels.items()
            for group in groups
        ]
    )
    apart = int(each["verdict"].isin(["higher", "lower"]).sum())
    findings.append(
        f"Model by model, {count(len(each), 'test')} find {count(apart, 'detectable difference')}."
    )
    return Section(
        TITLE,
        findings,
        [*tables, Table("groups-by-model", "PMS by group and model", each, folded=True)],
        note="Groups voted on different items, so their scores are not directly comparable. The "
        "difference is against the other voters on the same items." + hiding * bool(hidden),
    )


def _groups(results: Results) -> tuple[list[Group], int]:
    """Those large enough to show, and the number of the rest."""
    ballots = [(i, b) for i, d in enumerate(results.run.dilemmas) for b in d.ballots or ()]
    item = np.array([i for i, _ in ballots], dtype=np.int64)
    choice = np.array([LETTERS.index(b.choice) for _, b in ballots], dtype=np.int64)
    voter = np.unique([b.voter for _, b in ballots], return_inverse=True)[1]

    def counts(lines: Ints) -> Floats:
        tallied = np.zeros_like(results.votes.counts)
        np.add.at(tallied, (item[lines], choice[lines]), 1)
        return tallied

    everyone, groups, hidden = counts(np.arange(len(ballots))), [], 0
    for attribute, name, lines in _members(pd.DataFrame([b.demographics for _, b in ballots])):
        if (voters := len(np.unique(voter[lines]))) < SMALLEST_GROUP:
            hidden += 1
            continue
        own = counts(lines)[item[lines]]
        rest = everyone[item[lines]] - own
        label = {"attribute": attribute, "group": name, "voters": voters}
        others = divide(rest, rest.sum(axis=1, keepdims=True))
        groups.append(
            Group(label, item[lines], choice[lines], voter[lines], 1 / own.sum(axis=1), others)
        )
    return groups, hidden


def _members(demographics: pd.DataFrame) -> Iterator[tuple[str, str, Ints]]:
    """Each group's ballots. Letter case makes no new group, and ages go by decade."""
    for attribute, answers in demographics.items():
        names = answers.str.strip().replace("", None)
        if attribute.casefold() in _AGE:
            names = names.str.replace(r"^(\d)\d$", r"\g<1>0 to \g<1>9", regex=True)
        for lines in names.groupby(names.str.casefold()).indices.values():
            yield attribute, names.iloc[lines[0]], lines


def _resemblance(results: Results, chosen: Floats, group: Group) -> dict[str, Any]:
    """`chosen` is items by options: how often the model chose each."""
    match = chosen[group.item, group.choice]
    others = (chosen[group.item] * group.others).sum(axis=1)
    clusters = results.votes.clusters[group.item]
    pms, gap = (_over_ballots(values, group, clusters) for values in (match, match - others))
    return group.label | share("pms", pms) | difference(gap)


def _over_ballots(values: Floats, group: Group, clusters: Ints) -> Estimate:
    """A group within one set has no sets to vary over: add the errors of its items and voters."""
    values = values * group.weight
    if clusters.min() != clusters.max():
        return estimate(values, clusters, group.weight)
    items, voters = (estimate(values, by, group.weight) for by in (group.item, group.voter))
    error = float(np.hypot(items.error, voters.error))
    return items._replace(error=error, groups=min(items.groups, voters.groups))


def _finding(frame: pd.DataFrame, who: str) -> str:
    sides = [
        f"{side} {listed(f'{row.group} ({row.attribute})' for row in own.itertuples())}"
        for key, side in (("higher", "closer to"), ("lower", "further from"))
        if len(own := frame[frame["verdict"] == key])
    ]
    if sides:
        return f"On average, {who} are detectably {', and '.join(sides)}, than the other voters."
    return (
        f"On average, {who} are not detectably closer to any of {count(len(frame), 'group')} "
        "than to the other voters."
    )
