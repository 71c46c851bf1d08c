"""Dividing a dataset into parts that mirror it, with near-duplicates on one side."""

import random
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from pancasila.curation.duplicates import near_duplicates
from pancasila.curation.sketch import lot
from pancasila.dilemma import Dilemma

_Stratum = tuple[str, bool]


def partition(
    dilemmas: Sequence[Dilemma], sizes: Mapping[str, int], seed: int
) -> dict[str, list[Dilemma]]:
    """Deal the dilemmas into parts of these sizes, which add up to their number.

    Each part gets its share of each value, and keeps the dataset's order. A size is missed only
    where groups of near-duplicates do not fit into it. The order of the input changes nothing.
    """
    shuffled = sorted(dilemmas, key=lambda d: lot(seed, d.id))
    by_id, dealer = {d.id: d for d in dilemmas}, _Dealer(sizes, seed)
    groups = [[by_id[m.id] for m in group.members] for group in near_duplicates({"": shuffled})]
    for group in sorted(groups, key=len, reverse=True):
        dealer.deal_group(group)
    strata: dict[_Stratum, list[Dilemma]] = defaultdict(list)
    for dilemma in shuffled:
        strata[_stratum(dilemma)].append(dilemma)
    for stratum in sorted(strata):  # values that share a path follow each other
        dealer.deal_stratum(strata[stratum])
    return {part: [d for d in dilemmas if dealer.part_of[d.id] == part] for part in sizes}


class _Dealer:
    def __init__(self, sizes: Mapping[str, int], seed: int) -> None:
        self.part_of: dict[str, str] = {}
        self._shares = {part: size / sum(sizes.values()) for part, size in sizes.items() if size}
        self._room = {part: sizes[part] for part in self._shares}
        self._held = Counter[tuple[str, _Stratum]]()
        draw = random.Random(seed)
        self._owed = {part: draw.random() for part in self._shares}
        """How many items each part is short of its share so far, from a random start."""

    def deal_group(self, group: list[Dilemma]) -> None:
        """Give near-duplicates to a part with room that has had the least of their value."""
        stratum = _stratum(group[0])

        def fullness(part: str) -> tuple[float, float]:
            held = (self._held[part, stratum] + len(group) / 2) / self._shares[part]
            return held, -self._room[part] / self._shares[part]

        fitting = [part for part, room in self._room.items() if room >= len(group)]
        part = (
            min(fitting, key=fullness) if fitting else max(self._room, key=self._room.__getitem__)
        )
        for dilemma in group:
            self._give(dilemma, part)

    def deal_stratum(self, dilemmas: list[Dilemma]) -> None:
        """Deal those of one value. What a part is still owed carries over to the next value.

        Each part takes a run of them, so a further item moves few others. Dealt in turn, most
        would change sides, and a second release would publish what the first one hid.
        """
        for part, share in self._shares.items():
            self._owed[part] += share * len(dilemmas) - self._held[part, _stratum(dilemmas[0])]
        waiting = [dilemma for dilemma in dilemmas if dilemma.id not in self.part_of]
        due = dict.fromkeys(self._shares, 0)
        for _ in waiting:
            part = max(due, key=lambda p: (self._room[p] > due[p], self._owed[p]))
            due[part] += 1
            self._owed[part] -= 1
        for dilemma, part in zip(waiting, Counter(due).elements(), strict=True):
            self._give(dilemma, part)

    def _give(self, dilemma: Dilemma, part: str) -> None:
        self.part_of[dilemma.id] = part
        self._room[part] -= 1
        self._held[part, _stratum(dilemma)] += 1


def _stratum(dilemma: Dilemma) -> _Stratum:
    return dilemma.value or "", dilemma.has_votes
