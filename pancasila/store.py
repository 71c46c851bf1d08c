"""Raw replies in immutable Parquet files, a folder (a shelf) per model.

Files have unique names and are never changed, so two jobs can share a store on any file system.
"""

import logging
import uuid
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from pancasila.errors import InputError
from pancasila.request import Reply
from pancasila.storage.folder import Folder
from pancasila.storage.records import with_schema

log = logging.getLogger(__name__)

FORMAT = 1
_FORMAT_FIELD = b"pancasila.store"
SCHEMA = pa.schema(
    {
        "key": pa.string(),
        "text": pa.string(),
        "finish": pa.string(),
        "finish_reason": pa.string(),
        "input_tokens": pa.int64(),
        "output_tokens": pa.int64(),
        "served_model": pa.string(),
        "sent": pa.string(),
        "departures": pa.list_(pa.string()),
        "logprobs": pa.list_(pa.struct({"token": pa.string(), "logprob": pa.float64()})),
        "created": pa.float64(),
    },
    metadata={_FORMAT_FIELD: str(FORMAT)},
)
_DEFAULTS = {f.name: f.default for f in fields(Reply) if f.default is not MISSING}


class Store:
    def __init__(self, location: str | Path | Folder) -> None:
        self.folder = location if isinstance(location, Folder) else Folder(location)
        self._reported: set[str] = set()

    def add(self, shelf: str, replies: Sequence[Reply] | pa.Table) -> str:
        """Returns the name of the new file."""
        name = f"{uuid.uuid4().hex}.parquet"
        table = replies if isinstance(replies, pa.Table) else _to_table(replies)
        (self.folder / shelf).write_table(name, table)
        return name

    def check_writable(self) -> None:
        """Raises OSError now, before a reply has been paid for."""
        self.folder.write(name := f".{uuid.uuid4().hex}.tmp", b"")
        self.folder.delete(name)

    def has(self, shelf: str) -> bool:
        return bool(self._names(shelf))

    def mark(self, shelf: str) -> None:
        """Leave a sign by which a run knows this store again before the shelf has a reply."""
        if not self.is_marked(shelf):
            (self.folder / "begun").write(shelf, b"")

    def is_marked(self, shelf: str) -> bool:
        return (self.folder / "begun").exists(shelf)

    def table(self, shelf: str) -> pa.Table:
        """The earliest reply to each key."""
        return _earliest(list(self._read_files(shelf).values())).select(SCHEMA.names)

    def replies(self, shelf: str, keys: Iterable[str] | None = None) -> dict[str, Reply]:
        table = self.table(shelf)
        if keys is not None:
            table = table.filter(pc.is_in(table["key"], pa.array(keys, pa.string())))
        return replies_in(table)

    def merge(self, shelf: str, names: Collection[str] | None = None) -> str | None:
        """Write one file in place of these, or of all, then delete only those that went into it.

        Returns its name, or None if there was nothing to merge.
        """
        files = self._read_files(shelf, names) if len(self._names(shelf)) > 1 else {}
        if len(files) < 2:
            return None
        merged = self.add(shelf, _earliest(list(files.values())))
        for name in files:
            (self.folder / shelf).delete(name)
        return merged

    def _names(self, shelf: str) -> list[str]:
        return [name for name in (self.folder / shelf).names() if name.endswith(".parquet")]

    def _read_files(self, shelf: str, only: Collection[str] | None = None) -> dict[str, pa.Table]:
        folder = self.folder / shelf
        tables: dict[str, pa.Table] = {}
        tried: set[str] = set()
        # Another job's merge may replace files meanwhile: list until nothing is new.
        while new := set(self._names(shelf) if only is None else only) - tried:
            tried.update(new)
            for name in new:
                try:
                    content = folder.read(name)  # any other error ends the job: it may pass
                except FileNotFoundError:
                    continue
                try:
                    tables[name] = _parsed(content, f"{folder}/{name}")
                except (pa.ArrowException, OSError, KeyError, ValueError) as error:
                    self._report(f"{folder}/{name}", error)
        return tables

    def _report(self, path: str, error: Exception) -> None:
        if path not in self._reported:
            self._reported.add(path)
            log.warning("%s is unreadable and was skipped: %s", path, error)


def replies_in(table: pa.Table) -> dict[str, Reply]:
    columns = table.to_pydict()
    columns["departures"] = map(tuple, columns["departures"])
    columns["logprobs"] = (
        tuple((each["token"], each["logprob"]) for each in tokens) for tokens in columns["logprobs"]
    )
    replies = map(Reply, *(columns[f.name] for f in fields(Reply)))
    return dict(zip(columns["key"], replies, strict=True))


def choose_store(
    folder: Folder,
    saved: str | None,
    shared: str | Path | None,
    shelves: Collection[str] | None = None,
    stocked: Mapping[str, str] = {},
) -> str | None:
    """The shared store of a job's folder, or None for its own.

    It must hold what the job has paid for: the `shelves` that it uses (by default all), and
    those known to be `stocked`, which are given by model.
    """
    own = folder / "store"
    before = Store(saved or own)
    wanted = before if shared is None else Store(shared)
    if str(wanted.folder) != str(before.folder):
        for shelf in before.folder.names() if shelves is None else shelves:
            if not before.replies(shelf).keys() <= wanted.replies(shelf).keys():
                raise InputError(
                    f"{folder} keeps its replies in {before.folder}, not {wanted.folder}; "
                    "move them there first, or leave out --store"
                )
    if lost := [model for model, shelf in stocked.items() if not wanted.has(shelf)]:
        raise InputError(
            f"{wanted.folder} does not hold the replies that {folder} had from {', '.join(lost)}. "
            "If the store has moved, give its new path with --store. If it is lost, "
            "`pancasila runs drop` takes those models out of the run"
        )
    return None if str(wanted.folder) == str(own) else wanted.folder.location


def _to_table(replies: Sequence[Reply]) -> pa.Table:
    columns = {f.name: [getattr(reply, f.name) for reply in replies] for f in fields(Reply)}
    try:
        return pa.table(columns, schema=SCHEMA)
    except UnicodeEncodeError:
        return pa.table({name: _encodable(each) for name, each in columns.items()}, schema=SCHEMA)


def _encodable(value: Any) -> Any:
    """Half a surrogate pair is not UTF-8, and must not cost the replies stored with it."""
    if isinstance(value, list | tuple):
        return type(value)(map(_encodable, value))
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def _parsed(content: bytes, path: str) -> pa.Table:
    table = pq.ParquetFile(pa.BufferReader(content)).read()
    version = int((table.schema.metadata or {})[_FORMAT_FIELD])
    if version > FORMAT:
        raise InputError(f"{path} has store format {version}; upgrade pancasila to read it")
    return with_schema(table, SCHEMA, _DEFAULTS)


def _earliest(tables: list[pa.Table]) -> pa.Table:
    if not tables:
        return SCHEMA.empty_table()
    table = pa.concat_tables(tables, promote_options="default")
    table = table.sort_by([("created", "ascending"), ("text", "ascending")])
    keys = table["key"].combine_chunks().dictionary_encode().indices.to_numpy()
    return table.take(np.unique(keys, return_index=True)[1])
