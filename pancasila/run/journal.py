"""A run's journal: a file for each thing that a command added. None is ever changed.

So commands need no lock, on any file system. The run is what the entries add up to.
"""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import datetime
from functools import cached_property, reduce

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from pancasila.errors import InputError
from pancasila.models.model import Model
from pancasila.run.asks import CHOOSING, SCHEMA, among, as_asks
from pancasila.run.earlier_formats import EarlierEntry, from_format_1, upgraded
from pancasila.run.manifest import FORMAT, Entry, Manifest, changed_names
from pancasila.storage.folder import DIGEST_LENGTH, Folder, digest, parquet_bytes, parquet_table
from pancasila.storage.records import NewerFormat, parse_record, read_record

log = logging.getLogger(__name__)

SUMMARY = "run.json"
_FIELD = b"pancasila.run"
_ENTRY = re.compile(r"\d{8}-\w+\.parquet")
_FROM_FORMAT_1 = "00000000-format1.parquet"
_ASKS = SCHEMA.append(pa.field("dataset", pa.string())).append(pa.field("stale", pa.string()))


class _Summary(BaseModel):
    """The part of `run.json` that shows which entries there should be."""

    format: int
    store: str | None = None
    entries: list[str] = []
    updated: datetime | None = None
    """The time of the last entry. Format 2 has only this."""


class Journal:
    """Reads a run's entries, keeps the `manifest` that they add up to, and writes new ones."""

    def __init__(self, run: Folder) -> None:
        self._run, self.folder = run, run / "journal"
        self._files: dict[str, tuple[Entry, pa.Table]] = {}
        self.entries: list[Entry] = []
        """Oldest first, in today's format."""
        self.manifest = Manifest()
        self._is_writing = self._has_written = self._summary_is_due = False
        self._store = str(run / "store")
        """Where the summary says that the replies are, for when the journal cannot."""
        self._open()

    def __bool__(self) -> bool:
        return bool(self._files)

    def refresh(self) -> bool:
        """List the journal, and read what other commands have added. True if they added any.

        On an object store each listing is a network call, so a command makes few of these.
        """
        new = [n for n in self.folder.names() if _ENTRY.fullmatch(n) and n not in self._files]
        self._files |= {name: self._read(name) for name in new}
        if new:
            self._add_up()
        return bool(new)

    def catch_up(self) -> bool:
        """Refresh at the end of a command, and leave a summary that has every command's entries."""
        changed = False
        while True:
            new = self.refresh()
            changed |= new
            if not (self._summary_is_due or (new and self._has_written)):
                return changed
            self._write_summary()

    @contextmanager
    def writing(self, refresh: bool = True) -> Iterator[None]:
        """All entries added inside share one listing before them, and one summary after."""
        if self._is_writing:
            yield
            return
        if refresh:
            self.refresh()
        self._is_writing = True
        try:
            yield
        finally:
            self._is_writing = False
        if self._summary_is_due:
            self._write_summary()

    def add(self, entry: Entry, asks: pa.Table | None = None) -> None:
        """Write an entry, numbered after all that came before so that no clock sets the order."""
        with self.writing():
            if _FROM_FORMAT_1 in self._files and not self.folder.exists(_FROM_FORMAT_1):
                self.folder.write(_FROM_FORMAT_1, _as_bytes(*self._files[_FROM_FORMAT_1]))
            asks = SCHEMA.empty_table() if asks is None else asks
            content, number = _as_bytes(entry, asks), max(self._numbers(), default=0) + 1
            self.folder.write(name := f"{number:08}-{digest(content)}.parquet", content)
            self._files[name] = entry, asks
            self._has_written = self._summary_is_due = True
            self._add_up()

    def would_change(self, entry: Entry) -> bool:
        """Whether this entry, apart from its asks, says anything that the run does not have."""
        now, then = (
            each.model_dump(exclude={"updated"})
            for each in (self.manifest, self.manifest.after(entry))
        )
        return now != then

    @cached_property
    def asks(self) -> pa.Table:
        """The asks that were not dropped, oldest first, each with its `dataset`.

        `stale` is the reason, if the name of its model or prompt now means something else.
        """
        parts: list[tuple[str, pa.Table]] = []
        for entry, (_, asks) in zip(self.entries, self._files.values(), strict=True):
            for model, prompt in entry.dropped:
                row = _is("model", model) & _is("prompt", prompt)
                parts = [(d, p.filter(~row) if d == entry.dataset else p) for d, p in parts]
            if len(asks) and entry.dataset in self.manifest.datasets:
                parts.append((entry.dataset, self._with_staleness(entry, asks)))
        return pa.concat_tables([_ASKS.empty_table(), *(part for _, part in parts)])

    def every_ask(self, dataset: str | None = None) -> pa.Table:
        """All the asks that were ever recorded, for one dataset or for any, dropped ones too."""
        files = zip(self.entries, self._files.values(), strict=True)
        parts = (asks for entry, (_, asks) in files if dataset in (None, entry.dataset))
        return pa.concat_tables([SCHEMA.empty_table(), *parts])

    def shelves(self) -> dict[str, Model]:
        """The model of each shelf, as last recorded, earlier revisions included."""
        return {model.shelf: model for entry in self.entries for model in entry.models.values()}

    def _with_staleness(self, entry: Entry, asks: pa.Table) -> pa.Table:
        """Give an entry's asks their `dataset` and `stale` columns, as the run is now."""
        run = self.manifest.of(entry.dataset)
        models, templates = run.models, run.templates
        if any(each.dropped for each in self.entries):
            # A command that was under way may have added to what was dropped.
            kept = among("model", ["", *models]) & (among("prompt", templates) | ~CHOOSING)
            asks = asks.filter(kept)
        stale = pa.repeat("", len(asks))
        for what, changed in (
            ("prompt", changed_names(entry.templates, templates)),
            ("model", changed_names(entry.models, models)),
        ):
            if changed:
                hit = pc.is_in(asks[what], pa.array(changed))
                stale = pc.if_else(hit, f"stale: the {what} has changed", stale)
        dataset = pa.repeat(entry.dataset, len(asks))
        return pa.table([*asks.columns, dataset, stale], schema=_ASKS)

    def _open(self) -> None:
        # An entry is written before the summary that names it, so the summary is read first.
        summary = torn = None
        try:
            if self._run.exists(SUMMARY):
                summary = read_record(_Summary, self._run, SUMMARY, FORMAT)
        except NewerFormat:
            raise
        except InputError as error:
            torn = error
        self._store = (summary and summary.store) or self._store
        if summary and summary.format == 1 and not self.folder.exists(_FROM_FORMAT_1):
            self._files[_FROM_FORMAT_1] = self._read_format_1()
            self._add_up()
        self.refresh()
        if torn and not self:
            raise self._damaged(str(torn)) if self._run.exists("asks.parquet") else torn
        self._check_none_is_lost(summary)
        self._summary_is_due = bool(self) and not summary
        if torn:
            log.warning("%s/%s is damaged, and is rebuilt from the journal.", self._run, SUMMARY)
            with suppress(OSError):  # the run may be read-only
                self._write_summary()

    def _check_none_is_lost(self, summary: _Summary | None) -> None:
        if summary and not self:
            raise self._damaged(f"{self.folder} is gone, and with it what the run asked")
        if self._gaps():
            self.refresh()  # a listing can miss a file that is being written
        if gaps := self._gaps():
            raise self._damaged(f"entry {gaps[0]:08} of {self.folder} is missing")
        if not summary:
            return
        lost = [f"entry {name}" for name in summary.entries if name not in self._files]
        if summary.format == 2 and all(each.updated != summary.updated for each in self.entries):
            lost = ["the last entry"]
        if lost:
            raise InputError(
                f"{lost[0]} of {self.folder} is missing. Restore it; or, to go on without what it "
                f"added, delete {self._run}/{SUMMARY} and repeat the command that wrote it"
            )

    def _numbers(self) -> set[int]:
        return {int(name[:8]) for name in self._files}

    def _gaps(self) -> list[int]:
        """The numbers that no entry has, though a later one exists."""
        numbers = self._numbers()
        return sorted({*range(1, len(numbers - {0}) + 1)} - numbers)

    def _add_up(self) -> None:
        """Work out the manifest afresh from all the entries."""
        self._files = dict(sorted(self._files.items()))
        self.entries = list(upgraded([entry for entry, _ in self._files.values()]))
        self.manifest = reduce(Manifest.after, self.entries, Manifest())
        vars(self).pop("asks", None)

    def _read(self, name: str) -> tuple[Entry, pa.Table]:
        content, where = self.folder.read(name), f"{self.folder}/{name}"
        named = name[9:].removesuffix(".parquet")  # earlier formats have a longer, random name
        try:
            if len(named) == DIGEST_LENGTH and named != digest(content):
                raise ValueError("its content has changed")
            table = parquet_table(content)
            saved = (table.schema.metadata or {})[_FIELD]
            record = Entry if json.loads(saved)["format"] >= 3 else EarlierEntry
            return parse_record(record, saved, where, FORMAT), as_asks(table)
        except (pa.ArrowException, OSError, ValueError, KeyError) as error:
            raise self._damaged(f"{where} is damaged ({error})") from None

    def _read_format_1(self) -> tuple[Entry, pa.Table]:
        try:
            return from_format_1(self._run, read_record(EarlierEntry, self._run, SUMMARY, 1))
        except (pa.ArrowException, OSError) as error:
            raise self._damaged(f"{self._run} is damaged ({error})") from None

    def _damaged(self, fault: str) -> InputError:
        return InputError(
            f"{fault}. Restore it; or repeat your commands with a new --out and --store "
            f"{self._store}, which buys no stored reply again"
        )

    def _write_summary(self) -> None:
        """Write `run.json`, for people. Its format makes earlier releases refuse the run."""
        summary = self.manifest.model_dump(mode="json") | {"entries": list(self._files)}
        self._run.write(SUMMARY, json.dumps(summary, indent=2, ensure_ascii=False).encode())
        self._summary_is_due = False


def _as_bytes(entry: Entry, asks: pa.Table) -> bytes:
    return parquet_bytes(asks.replace_schema_metadata({_FIELD: entry.model_dump_json()}))


def _is(column: str, name: str | None) -> pc.Expression:
    return pc.scalar(True) if name is None else pc.field(column) == name
