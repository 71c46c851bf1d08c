"""A bag of words that learns which options people choose, and never sees the dilemma."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.linear_model import Ridge
from sklearn.model_selection import GroupKFold

from pancasila.analysis.audit.findings import Subject
from pancasila.analysis.audit.shortcuts import Shortcut, picking, tested
from pancasila.analysis.scoring.votes import Floats, Mask
from pancasila.framework import scripts

FOLDS = 10
_PENALTY = 10.0
_SHARED_TRAINING = 2**0.5
"""Each pair of items in different folds is compared twice, once in each direction. That can double
the variance of a cross-validated score, so its error is widened by this much."""


class Word(NamedTuple):
    word: str
    weight: float
    """Above 0 if it draws votes to an option."""
    options: int
    """How many options have it."""


class OptionsAlone(NamedTuple):
    shortcut: Shortcut
    picks: Mask
    """Items by options: what it chose for each item, having learned from the other folds."""
    earned: Floats
    """Each item's PMS; NaN for one that it could not be tried on."""
    words: list[Word]
    """From the one that draws votes most, to the one that repels them most."""


def options_alone(subject: Subject) -> OptionsAlone | None:
    """Cross-validate it. None if too few items have votes and options of their own."""
    votes = subject.votes
    own = subject.own_options & (votes.scored & (subject.own_options.sum(axis=1) > 1))[:, None]
    item, option = np.nonzero(own)
    groups = _groups(subject)[item]
    if len(np.unique(groups)) < FOLDS:
        return None
    texts = [list(subject.dilemmas[i].options.values())[o] for i, o in np.argwhere(own).tolist()]
    counter = CountVectorizer(analyzer=_words)
    counts = counter.fit_transform(texts)
    features = TfidfTransformer(sublinear_tf=True).fit_transform(counts)
    guess = picking(votes, own)
    lead = votes.shares[item, option] - guess[item]

    liking = np.full(own.shape, -np.inf)
    for train, test in GroupKFold(FOLDS, shuffle=True, random_state=0).split(item, groups=groups):
        liking[item[test], option[test]] = features[test] @ _weights(features[train], lead[train])
    picks = own & (liking >= liking.max(axis=1, keepdims=True) - 1e-12)
    earned = picking(votes, picks)
    rule = "A bag of words that sees only the options"
    shortcut = tested(rule, earned, guess, votes, widen=_SHARED_TRAINING)

    uses = np.bincount(counts.indices).tolist()
    words = map(Word, counter.get_feature_names_out(), _weights(features, lead).tolist(), uses)
    return OptionsAlone(shortcut, picks, earned, sorted(words, key=lambda word: -word.weight))


def _words(text: str) -> list[str]:
    """An option without a word, such as a symbol, is a word itself."""
    return scripts.words(text) or [text]


def _weights(features: sparse.csr_matrix, lead: Floats) -> Floats:
    return np.asarray(Ridge(_PENALTY, solver="sparse_cg").fit(features, lead).coef_)


def _groups(subject: Subject) -> NDArray[np.str_]:
    """A name for each item, which near-duplicates share.

    It comes from their text, so neither the file's order nor another dataset changes the folds.
    """
    groups = [subject.group_of.get(d.id, d.id) for d in subject.dilemmas]
    names: dict[int | str, str] = {}
    for group, dilemma in zip(groups, subject.dilemmas, strict=True):
        names[group] = max(names.get(group, ""), dilemma.fingerprint)
    return np.array([names[group] for group in groups])
