"""A run's journal: a file for each thing that a command added. None is ever changed.

So commands need no lock, on any file system. The run is what the entries add up to.
"""

import csv
import re
import uuid
from copy import copy
from datetime import UTC, datetime
from functools import cached_property
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel, Field

from pancasila.errors import InputError
from pancasila.models.model import Model
from pancasila.models.provider import ELSEWHERE
from pancasila.prompts import Template
from pancasila.run import asks as ask_table
from pancasila.run.asks import CHOOSING, among
from pancasila.storage.folder import Folder
from pancasila.storage.records import parse_record, read_record, with_schema
from pancasila.store import Store

FORMAT = 2
SUMMARY = "run.json"
_FIELD = b"pancasila.run"
_ENTRY = re.compile(r"\d{8}-\w+\.parquet")
_FROM_FORMAT_1 = "00000000-format1.parquet"


class Span(NamedTuple):
    """The time, in Unix seconds, from which the run sets aside a shelf's replies."""

    shelf: str
    since: float
    until: float
    note: str

    def covers(self, shelf: str, created: Any) -> Any:
        """`created` is one time, or an array of them."""
        return (shelf == self.shelf) & (self.since <= created) & (created <= self.until)


class Manifest(BaseModel):
    """What a run holds besides its asks; in an entry, what that changes."""

    format: int = FORMAT
    dataset: str = ""
    dataset_file: str = ""
    framework_folder: str = ""
    """Unset for the default framework."""
    store: str | None = None
    """Unset for the run's own store, so that the folder can be moved."""
    models: dict[str, Model] = {}
    templates: dict[str, Template] = {}
    judges: list[Model] = []
    """The judge's role in the user's roster."""
    stocked: list[str] = []
    """Shelves that had replies, to tell a store that has moved from one that is empty."""
    begun: list[str] = []
    """Shelves marked in the store: a killed command cannot say that it stocked them."""
    versions: dict[str, str] = {}
    """Of the packages that asked."""
    origins: dict[str, str] = {}
    """By model, the file from which replies made elsewhere were read."""
    forgotten: list[Span] = []
    notes: dict[str, dict[str, str]] = {}
    """By model and kind."""
    finished: dict[str, str] = {}
    """By model, a hash of the last command that asked it, if that got every reply."""
    updated: datetime | None = None

    @property
    def from_files(self) -> list[str]:
        """The models whose replies were made elsewhere. Format 1 kept no `origins` for them."""
        return [name for name, model in self.models.items() if model.provider == ELSEWHERE]

    @property
    def asks_any_model(self) -> bool:
        return len(self.from_files) < len(self.models)


class Entry(Manifest):
    """`models` and `templates` are those of its asks, as they were asked."""

    updated: datetime | None = Field(default_factory=lambda: datetime.now(UTC))
    defines: bool = False
    """From here on, the run's names stand for these models and templates."""
    moves_store: bool = False
    dropped: list[tuple[str | None, str | None]] = Field(default_factory=list)
    """Pairs of model and prompt. None stands for all."""


class Journal:
    def __init__(self, run: Folder) -> None:
        self._run, self.folder = run, run / "journal"
        self._entries: dict[str, tuple[Entry, pa.Table]] = {}
        self.manifest, self._applied = Manifest(), 0
        # A migration writes its entry before the summary, so the summary is read first.
        saved = read_record(Manifest, run, SUMMARY, FORMAT) if run.exists(SUMMARY) else None
        if saved and saved.format == 1 and not self.folder.exists(_FROM_FORMAT_1):
            self._entries[_FROM_FORMAT_1] = _from_format_1(run, saved)
        self.refresh()
        if saved and not self._entries:
            raise InputError(f"{self.folder} is gone, and with it what the run asked; restore it")

    def __bool__(self) -> bool:
        return bool(self._entries)

    def unread(self) -> list[str]:
        return [n for n in self.folder.names() if _ENTRY.fullmatch(n) and n not in self._entries]

    def refresh(self) -> None:
        for name in self.unread():
            table, where = read_table(self.folder, name), f"{self.folder}/{name}"
            entry = parse_record(
                Entry, (table.schema.metadata or {}).get(_FIELD, b""), where, FORMAT
            )
            self._entries[name] = entry, _as_asks(table)
        if self._applied == len(self._entries):
            return
        self._entries, self._applied = dict(sorted(self._entries.items())), len(self._entries)
        vars(self).pop("asks", None)
        self.manifest = Manifest()
        for entry, _ in self._entries.values():
            _apply(entry, self.manifest)

    def add(self, entry: Entry, asks: pa.Table | None = None) -> None:
        """Numbered after all that came before it, so that no clock decides the order."""
        if _FROM_FORMAT_1 in self._entries and not self.folder.exists(_FROM_FORMAT_1):
            self._write(_FROM_FORMAT_1, *self._entries[_FROM_FORMAT_1])
        number = max((int(name[:8]) for name in (*self._entries, *self.unread())), default=0) + 1
        name = f"{number:08}-{uuid.uuid4().hex}.parquet"
        self._entries[name] = entry, ask_table.SCHEMA.empty_table() if asks is None else asks
        self._write(name, *self._entries[name])
        while True:  # The summary is for people, and makes an earlier release refuse the folder.
            self.refresh()
            self._run.write(SUMMARY, self.manifest.model_dump_json(indent=2).encode())
            if not self.unread():
                return

    def would_change(self, entry: Entry) -> bool:
        after = Manifest(**{name: copy(value) for name, value in self.manifest})
        _apply(entry, after)
        return after.model_dump(exclude={"updated"}) != self.manifest.model_dump(
            exclude={"updated"}
        )

    @cached_property
    def asks(self) -> pa.Table:
        """Oldest first. `stale` is the reason if a name has since come to mean something else."""
        parts: list[pa.Table] = []
        models, templates = self.manifest.models, self.manifest.templates
        for entry, asks in self._entries.values():
            for model, prompt in entry.dropped:
                row = _is("model", model) & _is("prompt", prompt)
                parts = [part.filter(~row) for part in parts]
            stale = pa.repeat("", len(asks))
            for what, then, now in (
                ("prompt", entry.templates, templates),
                ("model", entry.models, models),
            ):
                if changed := changed_names(then, now):
                    hit = pc.is_in(asks[what], pa.array(changed))
                    stale = pc.if_else(hit, f"stale: the {what} has changed", stale)
            parts.append(asks.append_column("stale", stale))
        blank = ask_table.SCHEMA.append(pa.field("stale", pa.string())).empty_table()
        asks = pa.concat_tables([blank, *parts])
        if any(entry.dropped for entry, _ in self._entries.values()):
            # A command that was under way may have added to what was dropped.
            kept = among("model", ["", *models]) & (among("prompt", templates) | ~CHOOSING)
            return asks.filter(kept)
        return asks

    def shelves(self) -> dict[str, Model]:
        """Whose each shelf is, as last recorded, earlier revisions included."""
        return {m.shelf: m for entry, _ in self._entries.values() for m in entry.models.values()}

    def _write(self, name: str, entry: Entry, asks: pa.Table) -> None:
        marked = asks.replace_schema_metadata({_FIELD: entry.model_dump_json()})
        self.folder.write_table(name, marked)


Named = dict[str, Model] | dict[str, Template]


def changed_names(then: Named, now: Named) -> list[str]:
    """The names that stand for different things on the two sides."""
    return [n for n in then if n in now and _meaning(then[n]) != _meaning(now[n])]


def _meaning(named: Model | Template) -> object:
    """More samples of a prompt leave the earlier ones as they are."""
    if isinstance(named, Model):
        return named.identity
    return named.model_dump(exclude={"name", "paper_wording", "samples"})


def read_table(folder: Folder, name: str) -> pa.Table:
    try:
        return folder.read_table(name)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{folder}/{name} is unreadable: {error}") from None


def _apply(entry: Entry, run: Manifest) -> None:
    if entry.dataset_file:
        run.dataset, run.dataset_file = entry.dataset, entry.dataset_file
    if entry.moves_store:
        run.store, run.begun = entry.store, []
    if entry.defines:
        run.models |= entry.models
        run.templates |= entry.templates
        run.origins = {m: file for m, file in run.origins.items() if m not in entry.models}
    for model, prompt in entry.dropped:
        if model and prompt is None:
            run.models.pop(model, None)
        if prompt and model is None:
            run.templates.pop(prompt, None)
    for package, version in entry.versions.items():
        used = f"{run.versions.get(package, version)} and {version}".split(" and ")
        run.versions[package] = " and ".join(dict.fromkeys(used))
    for model, notes in entry.notes.items():
        run.notes[model] = run.notes.get(model, {}) | notes
    run.framework_folder = entry.framework_folder or run.framework_folder
    run.judges = entry.judges or run.judges
    run.stocked = sorted({*run.stocked, *entry.stocked})
    run.begun = sorted({*run.begun, *entry.begun} - {*run.stocked})
    undone = {*run.finished} if entry.dropped or entry.forgotten else {*entry.models}
    run.finished = {m: done for m, done in run.finished.items() if m not in undone} | entry.finished
    run.origins |= entry.origins
    run.forgotten += entry.forgotten
    run.updated = entry.updated


def _is(column: str, name: str | None) -> pc.Expression:
    return pc.scalar(True) if name is None else pc.field(column) == name


def _as_asks(table: pa.Table) -> pa.Table:
    return with_schema(table, ask_table.SCHEMA, ask_table.Ask._field_defaults).select(
        ask_table.SCHEMA.names
    )


def _from_format_1(run: Folder, saved: Manifest) -> tuple[Entry, pa.Table]:
    """Its open-ended study kept the cap and the judge in `sample`, and the option in `rotation`."""
    asks = _as_asks(read_table(run, "asks.parquet"))
    study, sample, rotation = asks["study"], asks["sample"], asks["rotation"]
    asks = ask_table.with_columns(
        asks,
        cap=pc.if_else(pc.equal(study, "open"), sample, "0").cast(pa.int32()),
        judge=pc.if_else(pc.is_in(study, pa.array(["judge", "tag"])), sample, ""),
        option=pc.multiply(pc.equal(study, "tag").cast(pa.int32()), rotation),
        rotation=pc.multiply(pc.not_equal(study, "tag").cast(pa.int32()), rotation),
        sample="",
        limit=len(read_table(run, "dataset.parquet")),  # it kept only as many as were asked
    )
    store, report = Store(saved.store or run / "store"), run / "report"
    stocked = [model.shelf for model in saved.models.values() if store.has(model.shelf)]
    if not stocked and report.exists("scores.csv"):  # all that can show that there were replies
        rows = csv.DictReader(report.read("scores.csv").decode(errors="replace").splitlines())
        replied = {row["model"] for row in rows if row.get("replies", "0") != "0"}
        stocked = [model.shelf for name, model in saved.models.items() if name in replied]
    entry = Entry(**dict(saved), defines=True, moves_store=True)
    entry.format, entry.dataset_file, entry.stocked = FORMAT, "dataset.parquet", stocked
    entry.versions = saved.versions if saved.asks_any_model else {}
    return entry, asks
