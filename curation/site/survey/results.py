"""A survey as it stands. Only the votes of people who finished their set count."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from pancasila.agreement import fleiss_kappa, pairwise_agreement
from pancasila.curation.site.demographics import diversity
from pancasila.curation.site.survey import quality
from pancasila.curation.site.survey.places import Participant
from pancasila.curation.site.survey.study import Survey
from pancasila.dilemma import Ballot, Dilemma


class Standing(NamedTuple):
    person: Participant
    seconds: float | None
    flags: list[str]


class Results:
    def __init__(self, survey: Survey) -> None:
        self.survey = survey
        with survey.database.transaction():
            self.people = survey.participants()
            self._answers = {person.id: survey.answers(person.id) for person in self.people}
        self.voters = [person for person in self.people if person.state == "finished"]
        self.groups: dict[str, list[Participant]] = {name: [] for name in survey.sets}
        for voter in sorted(self.voters, key=lambda voter: voter.pseudonym):
            self.groups[str(voter.set_name)].append(voter)
        self.places = survey.plan.people(len(survey.items))
        self.full_sets = [name for name, g in self.groups.items() if len(g) == survey.plan.votes]

    @property
    def complete(self) -> bool:
        return len(self.voters) == self.places

    def dataset(self, *, demographics: bool = False) -> list[Dilemma]:
        dilemmas = []
        for item, dilemma in self.survey.items.items():
            ballots = [
                Ballot(
                    voter=voter.pseudonym,
                    choice=self._answers[voter.id][item].choice,
                    demographics=dict(voter.demographics) if demographics else {},
                )
                for voter in self.groups[str(dilemma.set)]
            ]
            if ballots:
                dilemma = dilemma.model_copy(
                    update={"votes": self._votes(item), "ballots": ballots}
                )
            dilemmas.append(dilemma)
        return dilemmas

    def diversity(self) -> float | None:
        """The mean over the items of full sets: a smaller group would score higher."""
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
        """Those who are flagged and still count come first."""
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

    def _votes(self, item: int) -> dict[str, int]:
        dilemma = self.survey.items[item]
        choices = [self._answers[voter.id][item].choice for voter in self.groups[str(dilemma.set)]]
        return {letter: choices.count(letter) for letter in dilemma.letters}
