"""A dataset's votes as arrays, items by options."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Self

import numpy as np
from numpy.typing import NDArray

from pancasila.agreement import item_agreement
from pancasila.dilemma import LETTERS, VALUES, Dilemma, Value

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]

SIMULATED = "The votes are simulated: no person cast them, so these figures say nothing of people."


@dataclass(frozen=True)
class Votes:
    counts: Floats
    """Zero for an item that gives only shares."""
    shares: Floats
    """NaN for an item without votes, so that it drops out of every score."""
    options: Ints
    longest: Mask
    """Each item's longest options."""
    values: NDArray[np.str_]
    simulated: Mask
    clusters: Ints
    """Items with one number share voters, so they are not independent."""

    @classmethod
    def of(cls, dilemmas: Sequence[Dilemma], population: str | None = None) -> Self:
        options = np.array([len(d.options) for d in dilemmas], dtype=np.int64)
        letters = LETTERS[: options.max(initial=2)]

        def by_letter(cells: Sequence[dict[str, int] | dict[str, float] | None]) -> Floats:
            rows = [[(cell or {}).get(letter, 0) for letter in letters] for cell in cells]
            return np.array(rows, dtype=float).reshape(-1, len(letters))

        counts = by_letter([d.votes for d in dilemmas])
        given = by_letter([d.shares for d in dilemmas])
        weights = np.where(counts.any(axis=1, keepdims=True), counts, given)
        lengths = by_letter([{k: len(text) for k, text in d.options.items()} for d in dilemmas])
        return cls(
            counts=counts,
            shares=divide(weights, weights.sum(axis=1, keepdims=True)),
            options=options,
            longest=lengths == lengths.max(axis=1, keepdims=True),
            values=np.array([d.value or "" for d in dilemmas], dtype=str),
            simulated=np.array([d.simulated for d in dilemmas], dtype=bool),
            clusters=_clusters(dilemmas),
        )

    def __len__(self) -> int:
        return len(self.options)

    def __getitem__(self, items: Mask) -> Self:
        return type(self)(*(getattr(self, field.name)[items] for field in fields(self)))

    @property
    def scored(self) -> Mask:
        return ~np.isnan(self.shares[:, 0])

    @property
    def chance(self) -> Floats:
        return np.where(self.scored, 1 / self.options, np.nan)

    @property
    def top_share(self) -> Floats:
        return np.asarray(self.shares.max(axis=1))

    @property
    def agreement(self) -> Floats:
        """How often two of an item's voters chose alike."""
        return item_agreement(self.counts)

    @property
    def effective(self) -> Floats:
        return self.counts  # SEAM

    caveat = whose = ""  # SEAM

    def by_value(self) -> dict[Value, Mask]:
        """The items of each value that the dataset has."""
        return {value: mask for value in VALUES if (mask := self.values == value).any()}


def group_shares(groups: Sequence[tuple[Dilemma, str]], width: int) -> Floats:
    return np.full((len(groups), width), np.nan)  # SEAM


def check_population(dilemmas: Sequence[Dilemma], name: str | None) -> None:
    """SEAM"""


def divide(top: Floats | Ints, bottom: Floats | Ints) -> Floats:
    """NaN where there is nothing to divide by."""
    return np.asarray(top / np.where(bottom == 0, np.nan, bottom))


def _clusters(dilemmas: Sequence[Dilemma]) -> Ints:
    """An item's survey set, or else the items that its voters link it to."""
    parent = list(range(len(dilemmas)))

    def root(item: int) -> int:
        while parent[item] != item:
            parent[item] = parent[parent[item]]
            item = parent[item]
        return item

    first: dict[tuple[str, str], int] = {}
    for item, d in enumerate(dilemmas):
        links = [("set", d.set)] if d.set else [("voter", b.voter) for b in d.ballots or ()]
        for link in links:
            parent[root(item)] = root(first.setdefault(link, item))
    roots = np.array([root(item) for item in range(len(parent))], dtype=np.int64)
    return np.unique(roots, return_inverse=True)[1]
