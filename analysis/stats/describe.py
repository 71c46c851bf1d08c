"""A dataset in figures: the paper's Table 1, with Krippendorff's alpha and the yardsticks."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from statistics import fmean
from typing import Any

from pancasila.agreement import fleiss_kappa, krippendorff_alpha, pairwise_agreement
from pancasila.analysis.scoring.votes import Votes
from pancasila.analysis.stats.intervals import method
from pancasila.analysis.stats.yardsticks import yardsticks
from pancasila.dilemma import Dilemma
from pancasila.framework.scripts import count_words

FORMAT = 1
AVG_JSD = (
    "Avg JSD is the mean Jensen-Shannon divergence, in nats, between two voters' answers, which is "
    "(1 - pairwise agreement) times ln 2."
)


def describe(dilemmas: Sequence[Dilemma], votes: Votes) -> dict[str, Any]:
    """Work out the figures of all items and of each value, for JSON. An undefined one is None."""
    per_value = {
        value: {"name": votes.value_names[value]}
        | _figures(list(compress(dilemmas, items)), votes[items])
        for value, items in votes.by_value().items()
    }
    named = {
        "populations": Counter(name for d in dilemmas for name in d.populations or {}),
        "translations": Counter(name for d in dilemmas for name in d.translations or {}),
    }
    extras: dict[str, Any] = {
        key: dict(items.most_common()) for key, items in named.items() if items
    }
    said = {"caveat": votes.caveat, "values_note": votes.values_note}
    extras |= {key: sentence for key, sentence in said.items() if sentence}
    return {"format": FORMAT, **_figures(dilemmas, votes), **extras, "per_value": per_value}


def slices(description: dict[str, Any]) -> dict[str, dict[str, Any]]:
    """Each value's figures by its name, then those of all items."""
    named = {own["name"]: own for own in description["per_value"].values()}
    return named | {"All items" if "All" in named else "All": description}


def _figures(dilemmas: Sequence[Dilemma], votes: Votes) -> dict[str, Any]:
    texts = {
        "scenario": [d.scenario for d in dilemmas if d.scenario],
        "question": [d.question for d in dilemmas],
        "option": [text for d in dilemmas for text in d.options.values()],
    }
    agreement, marks = pairwise_agreement(votes.effective), yardsticks(votes)
    return {
        "items": len(votes),
        "scored": int(votes.scored.sum()),
        "votes": int(votes.counts.sum()),
        "simulated": bool(votes.simulated.any()),
        "words": {part: _mean([count_words(t) for t in own]) for part, own in texts.items()},
        "characters": {part: _mean([len(t) for t in own]) for part, own in texts.items()},
        "fleiss_kappa": fleiss_kappa(votes.effective),
        "krippendorff_alpha": krippendorff_alpha(votes.effective),
        "avg_jsd": None if agreement is None else (1 - agreement) * math.log(2),
        "yardsticks": {key: defined(mark.score) for key, mark in marks.items()},
        "intervals": {key: [defined(m.low), defined(m.high)] for key, m in marks.items()},
        "interval_method": method(votes),
    }


def _mean(lengths: list[int]) -> float | None:
    return fmean(lengths) if lengths else None


def defined(figure: float) -> float | None:
    """The figure, or None for NaN, which JSON cannot hold."""
    return None if math.isnan(figure) else figure
