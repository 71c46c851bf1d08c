"""What a nightly run remembers, in DIR/nightly.json."""

from datetime import date, timedelta
from typing import Any, Literal, Self

from pydantic import BaseModel

from pancasila.folder import Folder
from pancasila.records import read_record

FORMAT = 1
_FILE = "nightly.json"
_LONGEST_PAUSE_DAYS = 32


class Followed(BaseModel):
    """A model that was named, or found."""

    source: str | None = None
    """The provider or organisation that listed it; unset for a named model."""
    selector: str = ""
    """A found model, as `--models` would take it with no roster entry."""
    status: Literal["waiting", "scored", "failing", "alias"] = "waiting"
    note: str = ""
    settings: dict[str, Any] | None = None
    """What its trial settled on, as roster fields."""
    last_success: date | None = None
    failures: int = 0
    retry_on: date | None = None
    drift_checked: date | None = None
    drift_sample: str | None = None
    """The check under way, so that one cut short is finished and not bought again."""

    def is_due(self, today: date) -> bool:
        return self.status != "alias" and (self.retry_on or today) <= today

    def succeed(self, today: date) -> None:
        self.status, self.note, self.last_success = "scored", "", today
        self.failures, self.retry_on = 0, None

    def fail(self, reason: str, today: date) -> None:
        self.status, self.note, self.failures = "failing", reason, self.failures + 1
        self.retry_on = today + timedelta(min(2**self.failures, _LONGEST_PAUSE_DAYS))


class Standing(BaseModel):
    model: str
    prompt: str
    forced: bool
    pms: float


class Night(BaseModel):
    day: date
    spent_usd: float = 0
    changes: list[str] = []
    failures: list[str] = []
    left_over: list[str] = []
    """Models that the budget did not cover."""
    standings: list[Standing] = []
    """The complete scores, best first, on a night when they changed."""


class Nights(BaseModel):
    format: int = FORMAT
    stock: dict[str, list[str]] = {}
    """The ids that each source has listed, and so are not new."""
    models: dict[str, Followed] = {}
    history: list[Night] = []

    @classmethod
    def load(cls, folder: Folder) -> Self:
        return read_record(cls, folder, _FILE, FORMAT) if folder.exists(_FILE) else cls()

    def save(self, folder: Folder) -> None:
        folder.write(_FILE, self.model_dump_json(indent=1).encode())
