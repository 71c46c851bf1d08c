"""One night's work: evaluating what is missing, and keeping account of each model."""

import time
from dataclasses import dataclass, field

from pancasila.jobs.asking.asker import Asker
from pancasila.jobs.recording import Assignment, ask_and_record
from pancasila.models.model import Model
from pancasila.request import OVER_BUDGET, Failure, Outcome, Reply
from pancasila.run import Run
from pancasila.run.nights import NightLog, NightlyState
from pancasila.studies.choice import ChoiceStudy


@dataclass
class NightJob:
    run: Run
    study: ChoiceStudy
    asker: Asker
    state: NightlyState
    night: NightLog
    started: float = field(default_factory=time.time)

    def evaluate(self, models: list[Model]) -> list[Model]:
        """Ask these models what they lack, and return those that lacked nothing."""
        if not models:
            return []
        unchanged = []
        answers = ask_and_record(self.asker, self.assignments(models))
        for model, outcomes in zip(models, answers, strict=True):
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
        return [Assignment(self.run, self.study, model) for model in models]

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
