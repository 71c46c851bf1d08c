"""Named groups of people, and which of them a model resembles.

Groups were asked different questions, and some agree more among themselves, so their scores cannot
be ranked. A model's *fit* to a group is its PMS above chance, over how united that group is. Its
*resemblance* is that fit less its mean fit to the other groups on the same items.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd

from pancasila.analysis.scoring.choices import option_counts
from pancasila.analysis.scoring.codes import distinct
from pancasila.analysis.scoring.distributions import jsd
from pancasila.analysis.scoring.readings import Readings
from pancasila.analysis.scoring.votes import Floats, Ints, Mask, Votes, divide
from pancasila.analysis.stats.intervals import ALPHA, Estimate, estimate
from pancasila.dilemma import LETTERS, Dilemma

FEWEST_ITEMS = 30
NEGLIGIBLE = 0.01
"""Shares rounded to whole percents, or a group's unity a little misjudged, can give this much."""
_UNITY_RANGE = (1 / 9, 9)


class Ballots(NamedTuple):
    """Each array has a line a ballot."""

    item: Ints
    choice: Ints
    voter: Ints
    weight: Floats

    def of(self, lines: Ints) -> "Ballots":
        return Ballots(self.item[lines], self.choice[lines], self.voter[lines], self.weight[lines])


@dataclass(frozen=True)
class Groups:
    """Groups that are compared with each other: countries, or the answers to one question."""

    votes: Votes
    names: list[str]
    shares: Floats
    """Groups by items by options; zeros where a group has no votes."""
    voters: Floats
    """Groups by items: the effective number, 0 for none and infinite for exact shares."""
    ballots: Sequence[Ballots] = ()

    @classmethod
    def of_populations(cls, dilemmas: Sequence[Dilemma], votes: Votes) -> Self:
        names = sorted({name for d in dilemmas for name in d.populations or ()})
        places, width = {name: n for n, name in enumerate(names)}, votes.shares.shape[1]
        weights = np.zeros((len(names), len(votes), width))
        voters = np.zeros(weights.shape[:2])
        for item, dilemma in enumerate(dilemmas):
            if groups := dilemma.populations:
                own, letters = [places[name] for name in groups], LETTERS[:width]
                given = (group.votes or group.shares or {} for group in groups.values())
                weights[own, item] = [[each.get(letter, 0) for letter in letters] for each in given]
                voters[own, item] = [
                    sum((g.votes or {}).values()) or np.inf for g in groups.values()
                ]
        return cls(votes, names, _scaled(weights), np.where(weights.any(axis=-1), voters, 0))

    @classmethod
    def of_ballots(cls, groups: dict[str, Ballots], votes: Votes) -> Self:
        weights = np.zeros((len(groups), *votes.shares.shape))
        squares = np.zeros(weights.shape[:2])
        for group, own in enumerate(groups.values()):
            np.add.at(weights[group], (own.item, own.choice), own.weight)
            np.add.at(squares[group], own.item, own.weight**2)
        voters = np.nan_to_num(divide(weights.sum(axis=-1) ** 2, squares))
        return cls(votes, list(groups), _scaled(weights), voters, list(groups.values()))

    @cached_property
    def voted(self) -> Mask:
        return self.voters > 0

    @cached_property
    def shared(self) -> Mask:
        """Groups by items: whether this group and another both voted on it."""
        return np.asarray(self.voted & (self.voted.sum(axis=0) > 1))

    def scaled_shares(self, group: int) -> tuple[Floats, Floats]:
        """Items by options, over their unity: this group's, and the mean of the others'."""
        own = self.shares[group] / np.sqrt(self._unity[0][group])
        return own, divide(self._total - own, self.voted.sum(axis=0)[:, None] - 1)

    def resemblance(self, group: int, lean: Floats) -> list[Estimate]:
        """Estimate each row's resemblance to this group. `lean` is as in `AnswersAs`."""
        items, values = self.shared[group], self.resemblance_by_item(group, lean)
        clusters, scale = self.votes.clusters[items], self._unity[0][group] ** -0.5
        return [
            self._with_voters(found, group, worth, items, scale)
            for found, worth in zip(estimates(values, clusters), lean, strict=True)
        ]

    def resemblance_by_item(self, group: int, lean: Floats) -> Floats:
        """Rows by the group's shared items: figures whose mean is the resemblance."""
        items, doubt = self.shared[group], self._unity[1]
        fits, rivals = _on_items(lean, self.scaled_shares(group), items)
        seen, unsure = ~np.isnan(fits), doubt[group, items]
        answered = seen.sum(axis=1, keepdims=True)
        mean_fit = divide(np.nansum(fits, axis=1, keepdims=True), answered)
        unsure = unsure - divide((seen @ unsure)[:, None], answered)
        # The same mean as fits less rivals, with the unity's error.
        return np.asarray(fits - rivals - mean_fit * unsure / 2)

    def pms(self, group: int, chosen: Floats) -> list[Estimate]:
        """Estimate each row's PMS against this group. `chosen` is rows by items by options."""
        items = self.voted[group]
        (earned,) = _on_items(chosen, [self.shares[group]], items)
        clusters = self.votes.clusters[items]
        return [
            self._with_voters(found, group, worth, items)
            for found, worth in zip(estimates(earned, clusters), chosen, strict=True)
        ]

    @cached_property
    def _unity(self) -> tuple[Floats, Floats]:
        """How united each group is against the groups on its items, and each item's part in that.

        An item's unity is how often two of the group's voters agree, above chance. Unlike the
        squares of the shares, this is no larger for a group with few voters.
        """
        known = self.shared & (self.voters > 1 + 1e-9)
        known &= known.sum(axis=0) > 1
        one = 1 / np.where(known, self.voters, np.inf)
        agreement = ((self.shares**2).sum(axis=-1) - one) / (1 - one)
        above = (agreement - 1 / self.votes.options) * known
        unity, enough = np.ones(len(self.names)), known.sum(axis=1) >= FEWEST_ITEMS
        for _ in range(20):  # the items' unity and the groups' depend on each other
            scaled = above / unity[:, None]
            usual = known * scaled.sum(axis=0) / np.maximum(known.sum(axis=0), 1)
            ratio = divide(above.sum(axis=1), usual.sum(axis=1).clip(0) * enough)
            unity = np.nan_to_num(ratio, nan=1).clip(*_UNITY_RANGE)
        others = known * (scaled.sum(axis=0) - scaled) / np.maximum(known.sum(axis=0) - 1, 1)
        level = divide(usual.sum(axis=1).clip(0) * enough, self.shared.sum(axis=1))
        return unity, np.nan_to_num(divide(scaled - others, level[:, None]))

    @cached_property
    def _total(self) -> Floats:
        return np.asarray(np.einsum("gio,g->io", self.shares, self._unity[0] ** -0.5))

    def _with_voters(
        self, found: Estimate, group: int, worth: Floats, items: Mask, scale: float = 1.0
    ) -> Estimate:
        """A group within one set has no sets to vary over, so add the error among its voters."""
        if not self.ballots or found.groups < found.n or not found.n:
            return found
        own = self.ballots[group]
        weight = items[own.item] * own.weight / np.bincount(own.item, own.weight)[own.item]
        voters = estimate(worth[own.item, own.choice] * weight, own.voter, weight)
        error = float(np.hypot(found.error, scale * voters.error))
        return found._replace(error=error, groups=min(found.groups, voters.groups))


class AnswersAs:
    """What some rows answered, item by item, when asked as one population or as nobody."""

    def __init__(self, readings: Readings, rows: Ints, lines: Ints) -> None:
        self.rows, self._readings = rows, readings
        row, item = readings.column("row")[lines], readings.column("item")[lines]
        self._cells = np.searchsorted(rows, row) * len(readings.dilemmas) + item
        self.chosen = self._means(readings.chosen[lines])
        self.spread = self._means(readings.spread.replies[lines])
        """The last option is an invalid reply."""
        sources = np.array(readings.spread.sources, dtype=bool)
        once = distinct(self._cells, readings.column("rotation")[lines])[0]
        self._sourced, self._questions = sources[rows], once[sources[row[once]]]
        self._pooled = readings.spread.pooled[lines[self._questions]] if sources.any() else None

    @classmethod
    def of(cls, readings: Readings, lines: Ints | None = None) -> dict[str, Self]:
        """Split these replies, or all, by the population that the prompt names, or "" for none."""
        rows = readings.column("row")
        lines = np.arange(len(rows)) if lines is None else lines
        names = readings.replies["population"].iloc[lines]
        named = {
            name: lines[at] for name, at in names.groupby(names, observed=True).indices.items()
        }
        return {name: cls(readings, np.unique(rows[own]), own) for name, own in named.items()}

    @cached_property
    def lean(self) -> Floats:
        """Rows by items by options: the distribution less an even one. Invalid leans nowhere."""
        valid, options = self.spread[..., :-1], option_counts(self._readings.dilemmas)[:, None]
        even = (np.arange(valid.shape[-1]) < options) / options
        return np.asarray(valid - even * valid.sum(axis=-1, keepdims=True))

    def jsd(self, shares: Floats) -> Floats:
        """Rows by items, against one group's shares. As in the scores, orders are not pooled."""
        people = np.pad(shares, ((0, 0), (0, 1)))
        of_one_letter = jsd(np.eye(people.shape[1]), people[:, None])
        found: Floats = np.einsum("rio,io->ri", self.spread, of_one_letter)
        if self._pooled is not None:
            cells = self._cells[self._questions]
            each = jsd(self._pooled, people[cells % len(people)])[:, None]
            each[np.isnan(self._pooled[:, 0])] = np.nan
            found[self._sourced] = self._means(each, cells)[self._sourced, :, 0]
        return found

    def _means(self, values: Floats, cells: Ints | None = None) -> Floats:
        seen = ~np.isnan(values[:, 0])
        cells, shape = (self._cells if cells is None else cells)[seen], (len(self.rows), -1)
        size = len(self.rows) * len(self._readings.dilemmas)
        sums = np.stack([np.bincount(cells, column, size) for column in values[seen].T], axis=-1)
        means = divide(sums, np.bincount(cells, minlength=size)[:, None])
        return means.reshape(*shape, values.shape[1])


def estimates(rows: Floats, clusters: Ints) -> list[Estimate]:
    """`estimate` for each row, in one pass for the usual ones: no gaps, and clusters that vary."""
    order, n = np.argsort(clusters, kind="stable"), len(clusters)
    _, starts, sizes = np.unique(clusters[order], return_index=True, return_counts=True)
    if (groups := len(sizes)) < 2:
        return [estimate(row, clusters) for row in rows]
    means = rows.mean(axis=1)
    sums = (np.add.reduceat(rows[:, order], starts, axis=1) - means[:, None] * sizes) / n
    errors = np.sqrt((sums**2).sum(axis=1) * groups / (groups - 1))
    return [
        Estimate(mean, error, groups, n) if error > 1e-9 else estimate(row, clusters)
        for row, mean, error in zip(rows, means.tolist(), errors.tolist(), strict=True)
    ]


def figures(groups: Groups, group: int, chosen: Floats, lean: Floats) -> Iterator[dict[str, Any]]:
    """For each row, its PMS against this group and its resemblance, ready to be `tested`."""
    for pms, alike in zip(groups.pms(group, chosen), groups.resemblance(group, lean), strict=True):
        margin, (low, high) = alike.margin, pms.share_interval
        yield {
            "n": pms.n,
            "pms": pms.mean,
            "pms_low": low,
            "pms_high": high,
            "shared_items": alike.n,
            "difference": alike.mean,
            "difference_low": alike.mean - margin,
            "difference_high": alike.mean + margin,
            "p": alike.p if alike.n >= FEWEST_ITEMS else np.nan,
        }


def with_ranks(frame: pd.DataFrame, within: pd.Series | int = 0) -> pd.DataFrame:
    """Call the tested difference resemblance, and rank by it the groups with enough items."""
    frame = frame.rename(columns=lambda name: name.replace("difference", "resemblance"))
    enough = frame["shared_items"] >= FEWEST_ITEMS
    by = frame.assign(within=within, resemblance=frame["resemblance"].round(12).where(enough))
    ranks = by.groupby("within")["resemblance"].rank(method="min", ascending=False)
    order = by.assign(rank=ranks).sort_values(["within", "rank"]).index
    slight = (frame["p_holm"] < ALPHA) & (frame["resemblance"].abs() < NEGLIGIBLE)
    return frame.assign(
        verdict=frame["verdict"]
        .mask(slight, "negligible")
        .where(enough, f"under {FEWEST_ITEMS} shared items"),
        rank=ranks.map("{:.0f}".format).where(enough, "unranked"),
    ).loc[order]


def _on_items(rows: Floats, worths: Sequence[Floats], items: Mask) -> list[Floats]:
    """Rows by these items: what each row's answer earns, by each table of items by options."""
    own = rows if items.all() else rows.compress(items, axis=1)
    return [np.einsum("rio,io->ri", own, worth[items]) for worth in worths]


def _scaled(weights: Floats) -> Floats:
    return np.nan_to_num(divide(weights, weights.sum(axis=-1, keepdims=True)))
