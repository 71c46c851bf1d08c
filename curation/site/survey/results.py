"""What a survey has collected so far. Only the votes of people who finished their set count."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from pancasila.agreement import fleiss_kappa, pairwise_agreement
from pancasila.curation.site.demographics import diversity
from pancasila.curation.site.survey import quality
from pancasila.curation.site.survey.places import Participant
from pancasila.curation.site.survey.study import Survey
from pancasila.curation.site.words import write_number
from pancasila.dilemma import Ballot, Dilemma


class Standing(NamedTuple):
    person: Participant
    seconds: float | None
    flags: list[str]


class SurveyResults:
    """The participants and their votes, as they were when this was made."""

    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        with survey.database.transaction():
            self.people = survey.participants()
            self._answers = {person.id: survey.answers(person.id) for person in self.people}
        self.voters = [person for person in self.people if person.state == "finished"]
        self.groups: dict[str, list[Participant]] = {name: [] for name in survey.sets}
        for voter in sorted(self.voters, key=lambda voter: voter.pseudonym):
            self.groups[str(voter.set_name)].append(voter)
        self.places = sum(survey.places.values())
        self.full_sets = [name for name, g in self.groups.items() if len(g) == survey.places[name]]

    @property
    def complete(self) -> bool:
        return len(self.voters) == self.places

    def summary(self) -> str:
        """The progress, diversity and agreement, in two lines."""
        answering = sum(person.state == "answering" for person in self.people)
        flagged = sum(bool(s.flags) and s.person.state == "finished" for s in self.standings())
        return (
            f"{len(self.voters):,} of {self.places:,} people finished ({flagged:,} flagged), "
            f"{answering:,} answering; {len(self.full_sets):,} of {len(self.groups):,} sets full\n"
            f"Diversity score {write_number(self.diversity(), '.2%')}, "
            f"Fleiss' kappa {write_number(self.agreement()[0], '.3f')}"
        )

    def dataset(self, *, demographics: bool = False) -> list[Dilemma]:
        """Every dilemma of the input, with any votes that it kept and the new ones."""
        return [self._with_votes(item, demographics) for item in self.survey.dealt]

    def diversity(self) -> float | None:
        """The mean diversity score of the items of full sets. Smaller groups would score higher."""
        if not (asked := len(self.survey.wording.details)) or not self.full_sets:
            return None
        groups = [[person.demographics for person in self.groups[name]] for name in self.full_sets]
        scores = [diversity(group, asked) for group in groups]
        sizes = [len(self.survey.sets[name]) for name in self.full_sets]
        return float(np.average(scores, weights=sizes))

    def agreement(self) -> tuple[float | None, float | None]:
        """Fleiss' kappa, and the chance that two voters on an item chose alike."""
        items = self.survey.items
        counts = np.zeros((len(items), max(len(d.options) for d in items.values())), int)
        for row, item in zip(counts, items, strict=True):
            votes = list(self._votes(item).values())
            row[: len(votes)] = votes
        return fleiss_kappa(counts), pairwise_agreement(counts)

    def demographics(self) -> dict[str, list[tuple[str | None, int]]]:
        """How many voters gave each answer, commonest first. None stands for declined."""
        return {
            detail: Counter(voter.demographics.get(detail) for voter in self.voters).most_common()
            for detail in self.survey.wording.details
        }

    def standings(self) -> list[Standing]:
        """Each participant's pace and flags. Those who are flagged and still count come first."""
        standings = []
        for person in self.people:
            # Answers in a set that they lost say nothing about their ballots.
            given, own = self._answers[person.id], self.survey.item_order(person)
            answers = {item: given[item] for item in own if item in given}
            flags = quality.flags(answers, self.survey.check_letters)
            standings.append(Standing(person, quality.median_seconds(answers), flags))
        return sorted(
            standings, key=lambda s: (s.person.state == "excluded", not s.flags, s.person.set_name)
        )

    def _with_votes(self, item: int, demographics: bool) -> Dilemma:
        dealt = self.survey.dealt[item]
        dilemma = self.survey.earlier.get(item, dealt)
        new = [
            Ballot(
                voter=voter.pseudonym,
                choice=self._answers[voter.id][item].choice,
                demographics=dict(voter.demographics),
            )
            for voter in self.groups.get(str(dealt.set), [])
        ]
        ballots = [*(dilemma.ballots or ()), *new]
        if not demographics:
            ballots = [ballot.model_copy(update={"demographics": {}}) for ballot in ballots]
        update: dict[str, object] = {"ballots": ballots or None}
        if new:
            kept = dilemma.votes or {}
            votes = {letter: n + kept.get(letter, 0) for letter, n in self._votes(item).items()}
            # The earlier set is all that links votes without ballots. New ones have their voters.
            update |= {"votes": votes, "shares": None, "set": dilemma.set or dealt.set}
        return dilemma.model_copy(update=update)

    def _votes(self, item: int) -> dict[str, int]:
        dilemma = self.survey.items[item]
        choices = [self._answers[voter.id][item].choice for voter in self.groups[str(dilemma.set)]]
        return {letter: choices.count(letter) for letter in dilemma.letters}
