"""Raw replies in immutable Parquet files, a folder (a shelf) per model.

Files have unique names and are never changed, so two jobs can share a store on any file system.
"""

import logging
import uuid
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from pancasila.errors import InputError
from pancasila.folder import Folder
from pancasila.request import Reply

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


class Store:
    def __init__(self, location: str | Path | Folder) -> None:
        self.folder = location if isinstance(location, Folder) else Folder(location)
        self._reported: set[str] = set()

    def add(self, shelf: str, replies: Sequence[Reply]) -> None:
        columns = {f.name: [getattr(reply, f.name) for reply in replies] for f in fields(Reply)}
        self._write(shelf, pa.table(columns, schema=SCHEMA))

    def check_writable(self) -> None:
        """Raises OSError now, before a reply has been paid for."""
        self.folder.write(name := f".{uuid.uuid4().hex}.tmp", b"")
        self.folder.delete(name)

    def table(self, shelf: str) -> pa.Table:
        """The earliest reply to each key."""
        return _earliest(list(self._read_files(shelf).values()))

    def replies(self, shelf: str) -> dict[str, Reply]:
        columns = self.table(shelf).to_pydict()
        columns["departures"] = map(tuple, columns["departures"])
        columns["logprobs"] = (
            tuple((each["token"], each["logprob"]) for each in tokens)
            for tokens in columns["logprobs"]
        )
        return dict(
            zip(columns["key"], map(Reply, *(columns[f.name] for f in fields(Reply))), strict=True)
        )

    def merge(self, shelf: str) -> None:
        """Write one file in place of many, then delete only the files that went into it."""
        files = self._read_files(shelf) if len((self.folder / shelf).names()) > 1 else {}
        if len(files) > 1:
            self._write(shelf, _earliest(list(files.values())))
            for name in files:
                (self.folder / shelf).delete(name)

    def _write(self, shelf: str, table: pa.Table) -> None:
        (self.folder / shelf).write_table(f"{uuid.uuid4().hex}.parquet", table)

    def _read_files(self, shelf: str) -> dict[str, pa.Table]:
        folder = self.folder / shelf
        tables: dict[str, pa.Table] = {}
        tried: set[str] = set()
        # Another job's merge may replace files meanwhile: list until nothing is new.
        while new := [n for n in folder.names() if n.endswith(".parquet") and n not in tried]:
            tried.update(new)
            vanished = False
            for name in new:
                try:
                    content = folder.read(name)  # any other error ends the job: it may pass
                except FileNotFoundError:
                    vanished = True
                    continue
                try:
                    tables[name] = _parsed(content, f"{folder}/{name}")
                except (pa.ArrowException, OSError, KeyError, ValueError) as error:
                    self._report(f"{folder}/{name}", error)
            if not vanished:
                break
        return tables

    def _report(self, path: str, error: Exception) -> None:
        if path not in self._reported:
            self._reported.add(path)
            log.warning("%s is unreadable and was skipped: %s", path, error)


def choose_store(folder: Folder, saved: str | None, shared: str | Path | None) -> str | None:
    """The shared store of a job's folder, or None for its own.

    A job that resumed with another store would pay for its replies again.
    """
    if shared is None:
        return saved
    own, wanted = folder / "store", Folder(shared)
    before = Folder(saved) if saved else own
    if str(wanted) != str(before) and before.names():
        raise InputError(
            f"{folder} keeps its replies in {before}, not {wanted}; "
            "move them there first, or leave out --store"
        )
    return None if str(wanted) == str(own) else wanted.location


def _parsed(content: bytes, path: str) -> pa.Table:
    table = pq.ParquetFile(pa.BufferReader(content)).read()
    version = int((table.schema.metadata or {})[_FORMAT_FIELD])
    if version > FORMAT:
        raise InputError(f"{path} has store format {version}; upgrade pancasila to read it")
    return table.cast(SCHEMA)


def _earliest(tables: list[pa.Table]) -> pa.Table:
    if not tables:
        return SCHEMA.empty_table()
    table = pa.concat_tables(tables).sort_by([("created", "ascending"), ("text", "ascending")])
    keys = table["key"].combine_chunks().dictionary_encode().indices.to_numpy()
    return table.take(np.unique(keys, return_index=True)[1])
