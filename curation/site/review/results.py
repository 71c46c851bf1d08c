"""What a review has found so far."""

from collections import Counter

from pancasila.agreement import fleiss_kappa, pairwise_agreement
from pancasila.curation.site.review.study import Review
from pancasila.curation.site.review.verdicts import VERDICTS, amended
from pancasila.curation.site.words import write_number
from pancasila.dilemma import Dilemma


class ReviewResults:
    """Each candidate's outcome, as it was when this was made."""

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

    def summary(self) -> str:
        """The counts and the agreement, in two or three lines."""
        counts = self.counts
        lines = [
            f"{counts['accepted']:,} accepted, {counts['revised']:,} revised, "
            f"{counts['rejected']:,} rejected"
        ]
        if counts["pending"] or counts["disputed"] or counts["unread"]:
            lines.append(
                f"{counts['pending']:,} with a revision pending, {counts['disputed']:,} disputed, "
                f"{counts['unread']:,} unread"
            )
        read_twice, kappa, same = self.agreement()
        lines.append(
            f"{read_twice:,} read by two: same verdict {write_number(same, '.1%')}, "
            f"Fleiss' kappa {write_number(kappa, '.3f')}"
        )
        return "\n".join(lines)

    def dataset(self) -> list[Dilemma]:
        return [
            amended(self.review.candidates[item].sourced, changes)
            for item, (status, changes) in self.outcomes.items()
            if status in ("accepted", "revised")
        ]
