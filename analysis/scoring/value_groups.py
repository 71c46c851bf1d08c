"""Few enough groups of values to show, from a dataset that has very many."""

from collections import Counter
from collections.abc import Sequence

FEW = 12
"""Up to this many values are shown as they are."""
_LEAST_ITEMS = [5] * (FEW - 1) + [10] * FEW
"""To stand alone, for the largest group, the second and so on. Any further one is pooled."""
POOLED = "Other values"

FEWEST_HIDDEN = 10
"""No figure of a hidden dataset is shown for a row, a value or a group with fewer items."""


def group_values(values: Sequence[str]) -> tuple[list[str], str]:
    """Give each item's group, and a sentence on what was done. An empty value stays empty.

    Values written as paths, `a/b/c`, are cut to the most levels that leave few groups. If that
    is not enough, the small groups are pooled.
    """
    names = {value for value in values if value}
    if len(names) <= FEW:
        return list(values), ""
    levels = max(name.count("/") + 1 for name in names)
    for depth in range(levels, 0, -1):
        group = {name: "/".join(name.split("/")[:depth]).strip() or name for name in names}
        if len({*group.values()}) <= FEW:
            break
    sizes = Counter(group[value] for value in values if value)
    steps = []
    if len(sizes) < len(names):
        first = "level" if depth == 1 else f"{depth} levels"
        steps.append(f"they are rolled up by the first {first} of their paths, into {len(sizes):,}")
    largest = zip(sorted(sizes, key=lambda name: (-sizes[name], name)), _LEAST_ITEMS, strict=False)
    small = sizes.keys() - {name for name, least in largest if sizes[name] >= least}
    if len(small) > 1:
        group = {name: POOLED if own in small else own for name, own in group.items()}
        most, items = max(map(sizes.__getitem__, small)), sum(map(sizes.__getitem__, small))
        steps.append(
            f"{len(small):,} with at most {most:,} item{'s' * (most > 1)} each are pooled as "
            f'"{POOLED}" ({items:,} items)'
        )
    note = f"The dataset has {len(names):,} values; {', and '.join(steps)}." if steps else ""
    return [group.get(value, "") for value in values], note


def pool_for_secrecy(values: Sequence[str]) -> tuple[list[str], str]:
    """Pool a hidden dataset's values until none has so few items that its figures show votes."""
    sizes = Counter(value for value in values if value)
    pooled, items = [], 0
    for name in sorted(sizes, key=lambda name: (sizes[name], name)):
        if sizes[name] < FEWEST_HIDDEN or 0 < items < FEWEST_HIDDEN:
            pooled.append(name)
            items += sizes[name]
    if len(pooled) < 2:
        return list(values), ""
    note = (
        f'The votes are hidden, so {len(pooled):,} values are pooled as "{POOLED}", to leave '
        f"none with under {FEWEST_HIDDEN} items."
    )
    return [POOLED if value in pooled else value for value in values], note
