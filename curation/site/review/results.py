"""A review as it stands."""

from collections import Counter

from pancasila.agreement import fleiss_kappa, pairwise_agreement
from pancasila.curation.site.review.study import Review
from pancasila.curation.site.review.verdicts import VERDICTS, amended
from pancasila.dilemma import Dilemma


class Results:
    def __init__(self, review: Review) -> None:
        self.review = review
        self.records = review.records()
        self.outcomes = {item: record.outcome for item, record in self.records.items()}
        self.counts = Counter(outcome.status for outcome in self.outcomes.values())
        self.queue = [
            item for item, (status, _) in self.outcomes.items() if status in ("disputed", "pending")
        ]
        """What the organiser must settle."""

    def agreement(self) -> tuple[int, float | None, float | None]:
        """Over candidates read twice: how many, Fleiss' kappa, and the share with one verdict."""
        counts = []
        for record in self.records.values():
            verdicts = [opinion.verdict for opinion in record.opinions.values() if opinion]
            if len(verdicts) > 1:
                counts.append([verdicts.count(verdict) for verdict in VERDICTS])
        return len(counts), fleiss_kappa(counts), pairwise_agreement(counts)

    def dataset(self) -> list[Dilemma]:
        return [
            amended(self.review.candidates[item].sourced, changes)
            for item, (status, changes) in self.outcomes.items()
            if status in ("accepted", "revised")
        ]
