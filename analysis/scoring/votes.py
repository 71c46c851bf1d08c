"""A dataset's votes as arrays, items by options."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from pancasila.agreement import item_agreement
from pancasila.analysis.scoring.value_groups import POOLED, group_values, pool_for_secrecy
from pancasila.dilemma import LETTERS, Dilemma, is_hidden
from pancasila.errors import InputError
from pancasila.framework import Framework, load_framework

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

SIMULATED = "The votes are simulated: no person cast them, so these figures say nothing of people."
MEAN_OF_GROUPS = "mean of groups"
_NAMES_SHOWN = 12


@dataclass(frozen=True)
class Votes:
    """What people chose on one dataset. Every array has a line for each item."""

    counts: Floats
    """The number of people who chose each option, whatever their weights. Zero if only shares."""
    effective: Floats
    """The counts scaled to the effective sample size, which unequal weights make smaller."""
    shares: Floats
    """Each option's share of the votes. NaN without votes, so the item drops out of every score."""
    weighted: NDArray[np.object_]
    """For an item with weights, its ballots by options; otherwise None."""
    averaged: Mask
    """The item has no votes of its own, and takes the mean of its groups."""
    options: Ints
    orders: Ints
    """How many of its first options take turns under rotations. The rest keep their place."""
    longest: Mask
    """Each item's longest options."""
    values: NDArray[np.str_]
    """Each item's value, or the group that it is shown in where there are many."""
    simulated: Mask
    clusters: Ints
    """Items with one number share voters, so they are not independent."""
    value_names: dict[str, str]
    """The name to show for each value, in the order in which to show them."""
    values_note: str
    """Says how values were rolled up or pooled. Empty if each stands for itself."""
    population: str | None

    @classmethod
    def of(
        cls,
        dilemmas: Sequence[Dilemma],
        population: str | None = None,
        framework: Framework | None = None,
    ) -> Self:
        """Take this group's votes; or else each item's own, or else the mean of its groups."""
        check_population(dilemmas, population)
        options = np.array([len(d.options) for d in dilemmas], dtype=np.int64)
        width = options.max(initial=2)
        weighted = np.full(len(dilemmas), None)
        if population:
            groups = ((d.populations or {}).get(population) for d in dilemmas)
            counts = _by_letter((group.votes if group else None for group in groups), width)
            shares = group_shares([(d, population) for d in dilemmas], width)
        else:
            counts = _by_letter((d.votes for d in dilemmas), width)
            given = _by_letter((d.shares for d in dilemmas), width)
            shares = _scaled(np.where(counts.any(axis=1, keepdims=True), counts, given))
        effective, averaged = counts.copy(), np.zeros(len(dilemmas), dtype=bool)
        for item, d in enumerate(() if population else dilemmas):
            if d.is_weighted:
                weighted[item] = ballots = _weighted_ballots(d, width)
                shares[item] = _scaled(ballots.sum(axis=0))
                effective[item] = ballots.sum(axis=0) * ballots.sum() / (ballots**2).sum()
            elif d.populations and np.isnan(shares[item, 0]):
                each = group_shares([(d, name) for name in d.populations], width)
                shares[item] = _scaled(np.nansum(each, axis=0))
                averaged[item] = not np.isnan(shares[item, 0])
        lengths = _by_letter(({k: len(t) for k, t in d.options.items()} for d in dilemmas), width)
        values, values_note = group_values([d.value or "" for d in dilemmas])
        if is_hidden(dilemmas):
            values, secrecy = pool_for_secrecy(values)
            values_note = f"{values_note} {secrecy}".strip()
        return cls(
            counts=counts,
            effective=effective,
            shares=shares,
            weighted=weighted,
            averaged=averaged,
            options=options,
            orders=np.array([len(d.orders) for d in dilemmas], dtype=np.int64),
            longest=lengths == lengths.max(axis=1, keepdims=True),
            values=np.array(values, dtype=str),
            simulated=np.array([d.simulated for d in dilemmas], dtype=bool),
            clusters=_clusters(dilemmas),
            value_names=_value_names(values, {d.value for d in dilemmas if d.value}, framework),
            values_note=values_note,
            population=population,
        )

    def __len__(self) -> int:
        return len(self.options)

    def __getitem__(self, items: Mask) -> Self:
        fields = vars(self).values()
        kept: list[Any] = [each[items] if isinstance(each, np.ndarray) else each for each in fields]
        return type(self)(*kept)

    def only(self, items: Mask) -> Self:
        """The same dataset, as if no other item had votes. Every item keeps its place."""
        return replace(
            self,
            counts=self.counts * items[:, None],
            effective=self.effective * items[:, None],
            shares=np.where(items[:, None], self.shares, np.nan),
            weighted=np.where(items, self.weighted, np.array(None)),
            averaged=self.averaged & items,
        )

    @property
    def scored(self) -> Mask:
        """For each item, whether it has votes to be scored by."""
        return ~np.isnan(self.shares[:, 0])

    @property
    def chance(self) -> Floats:
        return np.where(self.scored, 1 / self.options, np.nan)

    @property
    def top_share(self) -> Floats:
        return np.asarray(self.shares.max(axis=1))

    @property
    def agreement(self) -> Floats:
        """How often two of an item's voters chose alike; a pair weighs their weights' product."""
        return item_agreement(self.effective)

    @property
    def whose(self) -> str:
        """Whose votes these are, for a column of the scores. Empty for the items' own."""
        return self.population or (MEAN_OF_GROUPS if self.averaged.any() else "")

    @property
    def caveat(self) -> str:
        """A sentence on whose votes these are, unless they are plainly the items' own."""
        said = []
        if self.population:
            said.append(f"Scored against the votes of one population: {self.population}.")
        if averaged := int(self.averaged.sum()):
            some = f" on {averaged:,} of the items" if averaged < self.scored.sum() else ""
            said.append(f"Scored against the mean of each item's groups{some}.")
        if any(ballots is not None for ballots in self.weighted):
            said.append("Votes are weighted.")
        return " ".join(said)

    def by_value(self) -> dict[str, Mask]:
        """The items of each value that the dataset has."""
        return {value: mask for value in self.value_names if (mask := self.values == value).any()}


def group_shares(groups: Sequence[tuple[Dilemma, str]], width: int) -> Floats:
    """A line for each dilemma and name of a population; NaN where that group has no votes."""
    found = ((d.populations or {}).get(name) for d, name in groups)
    amounts = ((group.votes or group.shares) if group else None for group in found)
    return _scaled(_by_letter(amounts, width))


def check_population(dilemmas: Sequence[Dilemma], name: str | None) -> None:
    """Refuse a population that no item has, and suggest the nearest that one does."""
    if name is None or any(name in (d.populations or {}) for d in dilemmas):
        return
    names = sorted({each for d in dilemmas for each in d.populations or {}})
    folded = {each.casefold(): each for each in names}
    close = [folded[each] for each in get_close_matches(name.casefold(), folded)]
    listed = ", ".join(names[:_NAMES_SHOWN]) + (", …" if len(names) > _NAMES_SHOWN else "")
    hint = f"did you mean {' or '.join(close)}?" if close else f"it has {listed or 'none'}"
    raise InputError(f'the dataset has no population "{name}"; {hint}')


def divide(top: Floats | Ints, bottom: Floats | Ints) -> Floats:
    """Divide, giving NaN where the divisor is zero."""
    return np.asarray(top / np.where(bottom == 0, np.nan, bottom))


def largest(values: Floats) -> Floats:
    """Each line's largest. On short lines, this is ten times as quick as `max(axis=1)`."""
    return np.asarray(np.maximum.reduce(list(values.T)))


def favourites(shares: Floats) -> Floats:
    """1 for each option with the most votes and 0 for the rest; NaN where there are no votes."""
    return np.asarray((shares >= largest(shares)[:, None] - 1e-12) + 0 * shares)


def _scaled(amounts: Floats) -> Floats:
    return divide(amounts, amounts.sum(axis=-1, keepdims=True))


def _by_letter(cells: Iterable[Mapping[str, float] | None], width: int) -> Floats:
    letters, zeros = LETTERS[:width], [0] * width
    rows = [list(map(cell.get, letters, zeros)) if cell else zeros for cell in cells]
    return np.array(rows, dtype=float).reshape(-1, width)


def _weighted_ballots(dilemma: Dilemma, width: int) -> Floats:
    ballots = ({b.choice: b.weight or 1.0} for b in dilemma.ballots or ())
    return _by_letter(ballots, width)


def _value_names(
    groups: list[str], values: set[str], framework: Framework | None
) -> dict[str, str]:
    """The framework's names and order, if every value is one of its own. The pool comes last."""
    framework = load_framework(framework)
    own = framework.values if values <= set(framework.values) else {}
    shown = {*groups} - {""}
    named = {value: framework.value_name(value) for value in own if value in shown}
    rest = sorted(shown - named.keys(), key=lambda group: (group == POOLED, group))
    return named | {group: group for group in rest}


def _clusters(dilemmas: Sequence[Dilemma]) -> Ints:
    """Number the items so that those linked by a survey set or by a voter share a number."""
    parent = list(range(len(dilemmas)))

    def root(item: int) -> int:
        while parent[item] != item:
            parent[item] = parent[parent[item]]
            item = parent[item]
        return item

    first: dict[tuple[str, str], int] = {}
    for item, d in enumerate(dilemmas):
        links = [("voter", ballot.voter) for ballot in d.ballots or ()]
        for link in [("set", d.set), *links] if d.set else links:
            parent[root(item)] = root(first.setdefault(link, item))
    roots = np.array([root(item) for item in range(len(parent))], dtype=np.int64)
    return np.unique(roots, return_inverse=True)[1]
