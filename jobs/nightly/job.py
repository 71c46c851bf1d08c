"""One night's work: evaluating what is missing, and keeping account of each model."""

import time
from dataclasses import dataclass, field

from pancasila.jobs.asking.asker import Asker
from pancasila.jobs.prompting import warn_of_paying_without_votes
from pancasila.jobs.recording import Assignment, ask_and_record
from pancasila.models.model import Model
from pancasila.request import OVER_BUDGET, Failure, Outcome, Reply
from pancasila.run import Run
from pancasila.run.nights import NightLog, NightlyState
from pancasila.studies.choice import ChoiceStudy


@dataclass
class NightJob:
    """What one night asks, through whom, and the account that it keeps."""

    studies: dict[Run, ChoiceStudy]
    """What is asked of each dataset, by the run's view of it."""
    asker: Asker
    state: NightlyState
    night: NightLog
    started: float = field(default_factory=time.time)

    @property
    def run(self) -> Run:
        """The whole run, with the datasets that this night does not ask."""
        return next(iter(self.studies)).reopened()

    def evaluate(self, models: list[Model]) -> list[Model]:
        """Ask these models what they lack, and return those that lacked nothing."""
        if not models:
            return []
        unchanged = []
        for view in self.studies:
            warn_of_paying_without_votes(view, models)
        answers = iter(ask_and_record(self.asker, self.assignments(models)))
        for model in models:
            outcomes = [outcome for _ in self.studies for outcome in next(answers)]
            followed = self.state.models[model.name]
            if not self.all_answered(model.name, outcomes):
                continue
            asked = [isinstance(o, Reply) and o.created > self.started for o in outcomes]
            if all(asked):  # scored afresh, under whatever name it is served now
                followed.served_as = []
            if any(asked) or not (followed.status == "scored" or followed.drift_sample):
                followed.succeed(self.night.day)
                followed.drift_checked = followed.drift_checked or self.night.day
                self.night.changes.append(f"Scored {model.name}")
            else:
                unchanged.append(model)
        self.save()
        return unchanged

    def assignments(self, models: list[Model]) -> list[Assignment]:
        """Model by model, and for each in the order of the datasets."""
        return [Assignment(*dataset, model) for model in models for dataset in self.studies.items()]

    def all_answered(self, name: str, outcomes: list[Outcome]) -> bool:
        """Whether every request has a reply. If not, log the model as failed or as waiting."""
        failures = [outcome for outcome in outcomes if isinstance(outcome, Failure)]
        if faults := [failure.reason for failure in failures if not failure.deferred]:
            self.state.models[name].fail(faults[-1], self.night.day)
            self.night.failures.append(f"{name}: {faults[-1]}")
        elif any(failure.reason == OVER_BUDGET for failure in failures):
            self.night.left_over.append(name)
        elif failures:
            self.night.in_batches.append(name)
        return not failures

    def save(self) -> None:
        self.night.spent_usd = self.asker.spent
        self.state.save(self.run.folder)
