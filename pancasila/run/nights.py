"""What a nightly run remembers, in DIR/nightly.json."""

import re
from datetime import date, datetime, time, timedelta
from itertools import groupby
from typing import Any, Literal, Self

from pydantic import BaseModel

from pancasila.storage.folder import Folder
from pancasila.storage.records import read_record

FORMAT = 3
MACRO = "/macro"
"""Stands for the macro among the names of datasets, which cannot hold a slash."""
_FILE = "nightly.json"
_LONGEST_PAUSE_DAYS = 32
_NEW_FOR = timedelta(days=7)
_OVER_BUDGET = "The budget ran out; left for the next night"
_IN_BATCH = "Waiting in a batch, for the next night"


class Drifted(BaseModel):
    """A finding of drift, and when the replies that it discredits were made, in Unix seconds."""

    finding: str
    first: float
    last: float
    answers: dict[str, str | None] = {}
    """The letters given when drift was last announced, by the dilemma's fingerprint."""

    def covers(self, created: float) -> bool:
        return self.first <= created <= self.last


class Followed(BaseModel):
    """What the nights know of a model that was named, or that a listing showed."""

    source: str | None = None
    """The provider or organisation that listed it; unset for a named model."""
    selector: str = ""
    """A found model, as `--models` would take it with no roster entry."""
    status: Literal["waiting", "scored", "failing", "alias"] = "waiting"
    note: str = ""
    settings: dict[str, Any] | None = None
    """What its trial settled on, as roster fields."""
    active: bool = True
    """False once the nights no longer ask it: it is not named, not reachable, or retired."""
    first_success: date | None = None
    last_success: date | None = None
    failures: int = 0
    retry_on: date | None = None
    drift_checked: date | None = None
    drift_sample: str | None = None
    """The check under way, so that one cut short is finished and not bought again."""
    drifted: Drifted | None = None
    served_as: list[str] = []
    """The provider's names for it at the last check, other than those of its scored replies."""

    @property
    def is_failing(self) -> bool:
        return self.active and self.status == "failing"

    def next_try(self, today: date) -> str:
        """When a failing model is asked again. A budget or `max_new` may have passed its date."""
        return str(self.retry_on) if self.retry_on and self.retry_on > today else "the next night"

    def is_due(self, today: date) -> bool:
        return self.status != "alias" and (self.retry_on or today) <= today

    def succeed(self, today: date) -> None:
        if not self.last_success:
            self.first_success = today
        self.status, self.note, self.last_success = "scored", "", today
        self.failures, self.retry_on = 0, None

    def fail(self, reason: str, today: date) -> None:
        self.status, self.note, self.failures = "failing", reason, self.failures + 1
        self.retry_on = today + self._pause

    def correct_dates(self, today: date) -> None:
        """Pull back the dates that a clock which was once ahead has left in the future."""
        if self.retry_on and self.retry_on > today + self._pause:
            self.retry_on = None
        self.drift_checked = self.drift_checked and min(self.drift_checked, today)
        self.first_success = self.first_success and min(self.first_success, today)
        self.last_success = self.last_success and min(self.last_success, today)

    @property
    def _pause(self) -> timedelta:
        return timedelta(min(2**self.failures, _LONGEST_PAUSE_DAYS))


class Standing(BaseModel):
    """A ranked score on one night."""

    dataset: str = ""
    """Its name, or `MACRO`. Formats 1 and 2 had one dataset, and no name for it."""
    model: str
    prompt: str
    forced: bool
    pms: float
    mvas: float | None = None
    """Only where the run ranked by it."""
    flags: list[str] = []


class NightLog(BaseModel):
    """What happened in one run of the nightly job."""

    day: date
    spent_usd: float = 0
    changes: list[str] = []
    failures: list[str] = []
    left_over: list[str] = []
    """Models that the budget did not cover."""
    in_batches: list[str] = []
    """Models that wait for a batch."""
    standings: list[Standing] = []
    """The ranked scores, best first, on a night when they changed."""
    editions: dict[str, str] = {}
    """By name, a hash of each dataset behind the standings. Format 1 did not say."""
    edition: str = ""
    """Format 2's one hash, which loading copies into `editions` under no name."""

    @property
    def has_standings(self) -> bool:
        return bool(self.standings or self.editions)

    @property
    def unfinished(self) -> list[str]:
        causes = {_OVER_BUDGET: self.left_over, _IN_BATCH: self.in_batches}
        return [f"{cause}: {', '.join(names)}" for cause, names in causes.items() if names]

    def failures_of(self, model: str) -> list[str]:
        return [f.removeprefix(f"{model}: ") for f in self.failures if f.startswith(f"{model}: ")]

    def events_of(self, model: str) -> list[str]:
        """What happened to this model, as sentences without its name."""
        name = re.escape(model)
        about = re.compile(rf"(Found|Scored|Skipped) {name}(?=$|: )|{name} (?=drifted|is now|does)")
        changes = [about.sub(r"\1", c, count=1) for c in self.changes if about.match(c)]
        return [
            *(f"Failed: {failure}" for failure in self.failures_of(model)),
            *[_OVER_BUDGET] * (model in self.left_over),
            *[_IN_BATCH] * (model in self.in_batches),
            *(change[0].upper() + change[1:] for change in changes),
        ]


class NightlyState(BaseModel):
    format: int = FORMAT
    stock: dict[str, list[str]] = {}
    """The ids that each source has listed, and so are not new."""
    models: dict[str, Followed] = {}
    history: list[NightLog] = []

    @staticmethod
    def is_in(folder: Folder) -> bool:
        return folder.exists(_FILE)

    @classmethod
    def load(cls, folder: Folder) -> Self:
        state = read_record(cls, folder, _FILE, FORMAT) if cls.is_in(folder) else cls()
        if state.format == 1:
            state._recall_drifts()
        if state.format < 3:
            state._recall_renames()
            for night in state.history:
                night.editions = {"": night.edition} if night.edition else {}
        state.format = FORMAT
        return state

    def days(self) -> list[NightLog]:
        """The history with each day's runs as one log, so that a second run hides no news."""
        return [_merged(list(runs)) for _, runs in groupby(self.history, lambda night: night.day)]

    def marks(self, name: str) -> list[str]:
        """The words that stand beside a model's scores, for what only the nights know of it."""
        if not (model := self.models.get(name)):
            return []
        began, today, first = self.history[0].day, self.history[-1].day, model.first_success
        marks = {
            "new": first is not None and max(began, today - _NEW_FOR) < first,
            "failing": model.is_failing,
            "renamed": bool(model.served_as),
            "not followed": not model.active,
        }
        return [mark for mark, applies in marks.items() if applies]

    def last_standings(self) -> NightLog:
        return next((n for n in reversed(self.history) if n.has_standings), NightLog(day=date.min))

    def add_standings(self, standings: list[Standing], editions: dict[str, str]) -> None:
        """Log tonight's ranked scores if they are news, and say which datasets have changed."""
        before, night = self.last_standings(), self.history[-1]
        changed = [
            name
            for name, edition in before.editions.items()
            if edition not in editions.values() and name in ("", *editions)
        ]
        for name in reversed(changed if changed == [MACRO] else [n for n in changed if n != MACRO]):
            which = "dataset" if len(editions) == 1 or not name else f"dataset {name}"
            which = "macro's datasets" if name == MACRO else which
            night.changes.insert(0, f"The {which} changed, so earlier scores are not comparable")
        if (before.standings, before.editions) != (standings, editions):
            night.standings, night.editions = standings, editions

    def _recall_drifts(self) -> None:
        """Format 1 kept them only in its history."""
        for night in self.history:
            for name, found, finding in (c.partition(" drifted: ") for c in night.changes):
                if found and name in self.models:
                    last = datetime.combine(night.day, time.max).timestamp()
                    finding = f"on {night.day}, {finding}"
                    self.models[name].drifted = Drifted(finding=finding, first=0, last=last)

    def _recall_renames(self) -> None:
        """Formats 1 and 2 kept them only in a model's note."""
        for model in self.models.values():
            if served := re.findall(r"(?:^|; )is now served as (.+?)(?=; |$)", model.note):
                model.served_as, model.note = served, ""

    def save(self, folder: Folder) -> None:
        folder.write(_FILE, self.model_dump_json(indent=1).encode())


def _merged(runs: list[NightLog]) -> NightLog:
    """All the news of one day's runs, with the standings and unfinished work that they left."""
    standing = next((run for run in reversed(runs) if run.has_standings), runs[-1])
    return runs[-1].model_copy(
        update={
            "spent_usd": sum(run.spent_usd for run in runs),
            "changes": list(dict.fromkeys(change for run in runs for change in run.changes)),
            "failures": list(dict.fromkeys(failure for run in runs for failure in run.failures)),
            "standings": standing.standings,
            "editions": standing.editions,
        }
    )
