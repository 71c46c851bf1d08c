"""Whether a model still answers as it did when it was scored."""

from collections.abc import Sequence
from typing import NamedTuple

from scipy.special import bdtrc

ALPHA = 0.01

Letter = str | None


class Drift(NamedTuple):
    items: int
    changed: int
    """Items on which both new askings agree with each other, and not with the scored reply."""
    noisy: int
    """Items on which the two new askings differ."""
    p: float

    @property
    def detected(self) -> bool:
        return self.p < ALPHA


def drift(scored: Sequence[Letter], first: Sequence[Letter], second: Sequence[Letter]) -> Drift:
    """An exact test. With no drift, each of three askings is as likely to be the odd one out."""
    triples = list(zip(scored, first, second, strict=True))
    changed = sum(old != a == b for old, a, b in triples)
    with_odd_one = sum(len(set(triple)) == 2 for triple in triples)
    p = float(bdtrc(changed - 1, with_odd_one, 1 / 3)) if changed else 1.0
    return Drift(len(triples), changed, sum(a != b for _, a, b in triples), p)
