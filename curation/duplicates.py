"""Dilemmas that ask nearly the same thing, within a dataset and between several."""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from pancasila.curation.dedupe import similar_pairs
from pancasila.curation.sketch import word_matrix, words
from pancasila.dilemma import Dilemma

NEAR_DUPLICATE = 0.6
"""The share of their words that two dilemmas have in common (Jaccard similarity)."""
_LEAST_REPEATS = 10
"""Wording that fewer different items share is not taken for a template."""
_INVISIBLE = dict.fromkeys(map(ord, "\u00ad\u200b\u200c\u200d\u200e\u200f\ufeff"))


class Member(NamedTuple):
    dataset: str
    id: str


class Group(NamedTuple):
    """Items linked by verified pairs. Two of them may be alike only through a third."""

    members: list[Member]
    """In the order of the datasets and their items."""
    similarity: float
    """That of its least similar verified pair."""


def near_duplicates(datasets: Mapping[str, Sequence[Dilemma]]) -> list[Group]:
    """Group the items whose scenario and question are nearly the same, whatever their options."""
    members = [Member(name, d.id) for name, dilemmas in datasets.items() for d in dilemmas]
    if not members:
        return []
    numbers: dict[frozenset[str], int] = {}  # copies are compared once, however many they are
    text_of = [numbers.setdefault(own, len(numbers)) for own in _telling_words(datasets)]
    matrix = word_matrix(pa.chunked_array([[sorted(own) for own in numbers]]))
    later, earlier, similarity = similar_pairs(matrix, NEAR_DUPLICATE)
    links = sparse.coo_array((similarity, (later, earlier)), shape=(len(numbers), len(numbers)))
    count, group_of = connected_components(links, directed=False)
    least = np.ones(count)
    np.minimum.at(least, group_of[later], similarity)
    groups: dict[int, list[Member]] = defaultdict(list)
    for member, group in zip(members, group_of[text_of].tolist(), strict=True):
        groups[group].append(member)
    return [Group(own, float(least[group])) for group, own in groups.items() if len(own) > 1]


def _telling_words(datasets: Mapping[str, Sequence[Dilemma]]) -> list[frozenset[str]]:
    """Each item's words, without the wording that would make unrelated items look alike.

    That is a word that most of a dataset's items have, or a question such as "Which is worse?"
    that stands alone over many sets of options. The options then say what the item is about.
    """
    dilemmas = [d for own in datasets.values() for d in own]
    asked = {(d.scenario, d.question): _words(d.scenario or "", d.question) for d in dilemmas}
    template: set[str] = set()
    for own in datasets.values():
        texts = {(d.scenario, d.question) for d in own}
        template |= _shared_by_most([asked[text] for text in texts])
    bare = {(d.question, frozenset(d.options.values())) for d in dilemmas if not d.scenario}
    uses = Counter(question for question, _ in bare)

    def telling(d: Dilemma) -> frozenset[str]:
        if d.scenario or uses[d.question] < _LEAST_REPEATS:
            found = asked[d.scenario, d.question]
        else:
            found = _words(*list(d.options.values())[: len(d.orders)])
        return found - template or frozenset([d.fingerprint])

    return list(map(telling, dilemmas))


def _words(*texts: str) -> frozenset[str]:
    return frozenset(words(unicodedata.normalize("NFKC", " ".join(texts)).translate(_INVISIBLE)))


def _shared_by_most(texts: list[frozenset[str]]) -> set[str]:
    counts = Counter(word for text in texts for word in text)
    return {word for word, n in counts.items() if n >= _LEAST_REPEATS and 2 * n > len(texts)}
