"""The store's record of batches, which outlive the command that submits them.

An intent is written before a submission, and the provider's id after it. Once the replies are
stored, only the id stays.
"""

import contextlib
import time
import uuid
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from pydantic import BaseModel, Field

from pancasila.backends.apis.client import Setting
from pancasila.jobs.asking.kept_requests import from_fields, to_fields
from pancasila.models.model import Model
from pancasila.request import Request
from pancasila.storage.records import read_record
from pancasila.store import Store

FORMAT = 1


class Line(BaseModel):
    request: dict[str, Any]
    """Less its model. Kept so that any later command can read the reply."""
    refused: frozenset[Setting]

    @classmethod
    def of(cls, request: Request, refused: frozenset[Setting]) -> "Line":
        return cls(request=to_fields(request), refused=refused)


class Intent(BaseModel):
    format: int = FORMAT
    tag: str = Field(default_factory=lambda: uuid.uuid4().hex)
    created: float = Field(default_factory=time.time)
    model: Model
    lines: dict[str, Line]
    """By key."""

    @cached_property
    def requests(self) -> list[Request]:
        return [from_fields(line.request, self.model) for line in self.lines.values()]


class Ledger:
    def __init__(self, store: Store) -> None:
        self._folder = store.folder / "batches"
        self._read: dict[str, Intent] = {}

    def open(self, shelf: str | None = None) -> list[Intent]:
        names = [name for name in self._folder.names() if name.endswith(".json")]
        own = [name for name in names if shelf in (None, name.rsplit(".", 2)[0])]
        for name in set(own) - set(self._read):
            with contextlib.suppress(FileNotFoundError):  # another command has collected it
                self._read[name] = read_record(Intent, self._folder, name, FORMAT)
        return [self._read[name] for name in own if name in self._read]

    @property
    def was_used(self) -> bool:
        return bool(self._folder.names())

    def add(self, intent: Intent) -> None:
        self._read[_name(intent)] = intent
        self._folder.write(_name(intent), intent.model_dump_json().encode())

    def still_sending(self, intent: Intent) -> None:
        self._folder.write(f"{intent.tag}.sending", str(time.time()).encode())

    def last_sending(self, intent: Intent) -> float:
        return float(self._text(f"{intent.tag}.sending") or intent.created)

    def record_id(self, intent: Intent, batch_id: str) -> None:
        self._folder.write(f"{intent.tag}.id", batch_id.encode())

    def id_of(self, intent: Intent) -> str | None:
        return self._text(f"{intent.tag}.id")

    def known_ids(self) -> Iterator[str]:
        return filter(None, (self._text(n) for n in self._folder.names() if n.endswith(".id")))

    def close(self, intent: Intent) -> None:
        self._folder.delete(_name(intent))
        self._folder.delete(f"{intent.tag}.sending")

    def _text(self, name: str) -> str | None:
        try:
            return self._folder.read(name).decode()
        except FileNotFoundError:
            return None


def _name(intent: Intent) -> str:
    return f"{intent.model.shelf}.{intent.tag}.json"
