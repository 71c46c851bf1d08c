"""The store's record of batches, which outlive the command that submits them.

An intent is written before a submission, and the provider's id after it. Each is kept in the
store's `batches/` and on the model's shelf, so a batch survives a torn file or a moved shelf. Once
the replies are stored, only the id in `batches/` stays.
"""

import contextlib
import time
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from functools import cached_property
from typing import Any

from pydantic import BaseModel, Field

from pancasila.backends.apis.client import Setting
from pancasila.backends.batches import RESULTS_KEPT_DAYS
from pancasila.errors import InputError
from pancasila.jobs.asking.kept_requests import from_fields, to_fields
from pancasila.models.model import Model
from pancasila.request import Request
from pancasila.storage.folder import Folder
from pancasila.storage.records import read_record
from pancasila.store import BATCHES, Store, id_file

FORMAT = 1


class Line(BaseModel):
    request: dict[str, Any]
    """All of the request but its model, so that any later command can read the reply."""
    refused: frozenset[Setting]

    @classmethod
    def of(cls, request: Request, refused: frozenset[Setting]) -> "Line":
        return cls(request=to_fields(request), refused=refused)


class Intent(BaseModel):
    """A batch that is about to be submitted, or has been."""

    format: int = FORMAT
    tag: str = Field(default_factory=lambda: uuid.uuid4().hex)
    created: float = Field(default_factory=time.time)
    model: Model
    lines: dict[str, Line]
    """By key."""

    @property
    def collect_by(self) -> datetime:
        """After this the provider may delete the results, which are paid for."""
        days = RESULTS_KEPT_DAYS[self.model.provider.api]
        return datetime.fromtimestamp(self.created, UTC) + timedelta(days=days)

    @cached_property
    def requests(self) -> list[Request]:
        return [from_fields(line.request, self.model) for line in self.lines.values()]


class Ledger:
    """Writes and reads a store's intents, and the ids that providers gave their batches."""

    def __init__(self, store: Store) -> None:
        self._store, self._folder = store, store.folder / BATCHES
        self._read: dict[str, Intent] = {}

    def open(self, shelf: str) -> list[Intent]:
        """The shelf's batches whose replies have not been stored yet."""
        names = self._store.batch_files(shelf)
        for name in set(names) - set(self._read):
            if intent := self._read_either_copy(shelf, name):
                self._read[name] = intent
        return [self._read[name] for name in names if name in self._read]

    def add(self, intent: Intent) -> None:
        self._read[_name(intent)] = intent
        self._write_both(intent, _name(intent), intent.model_dump_json())

    def still_sending(self, intent: Intent) -> None:
        self._folder.write(f"{intent.tag}.sending", str(time.time()).encode())

    def last_sending(self, intent: Intent) -> float:
        try:
            return float(_text(self._folder, f"{intent.tag}.sending") or intent.created)
        except ValueError:
            return intent.created

    def record_id(self, intent: Intent, batch_id: str) -> None:
        self._write_both(intent, id_file(_name(intent)), batch_id)

    def id_of(self, intent: Intent) -> str | None:
        return self._id(intent.model.shelf, _name(intent))

    def known_ids(self) -> Iterator[str]:
        names = (name for name in self._folder.names() if name.endswith(".id"))
        return filter(None, (_text(self._folder, name) for name in names))

    def close(self, intent: Intent) -> None:
        name, shelf = _name(intent), self._store.folder / intent.model.shelf
        for folder in (self._folder, shelf):
            folder.delete(name)
        shelf.delete(id_file(name))
        self._folder.delete(f"{intent.tag}.sending")

    def _write_both(self, intent: Intent, name: str, text: str) -> None:
        for folder in self._store.batch_folders(intent.model.shelf):
            folder.write(name, text.encode())

    def _id(self, shelf: str, name: str) -> str | None:
        copies = (_text(folder, id_file(name)) for folder in self._store.batch_folders(shelf))
        return max(copies, key=len) or None  # one may have been cut short

    def _read_either_copy(self, shelf: str, name: str) -> Intent | None:
        """None if another command has just collected the batch."""
        damage = []
        for folder in self._store.batch_folders(shelf):
            try:
                with contextlib.suppress(FileNotFoundError):
                    return read_record(Intent, folder, name, FORMAT)
            except InputError as error:
                damage.append(str(error))
        if not damage:
            return None
        raise InputError(
            f"{'; '.join(damage)}. It records an open batch, whose id at the provider is "
            f"{self._id(shelf, name) or 'unknown'}. Restore it from a copy, or delete it: its "
            "requests are then sent again, and may be paid for twice"
        )


def _text(folder: Folder, name: str) -> str:
    try:
        return folder.read(name).decode(errors="replace").strip("\0")
    except FileNotFoundError:
        return ""


def _name(intent: Intent) -> str:
    return f"{intent.model.shelf}.{intent.tag}.json"
