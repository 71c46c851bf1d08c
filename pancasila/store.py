"""Raw replies in immutable Parquet files, a folder (a shelf) per model.

Files have unique names and are never changed, so two jobs can share a store on any file system.
Each name ends in a checksum of its file, since Parquet's own cover neither headers nor footer.
"""

import logging
import re
import uuid
import zlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import MISSING, fields
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pancasila.errors import InputError
from pancasila.request import Reply
from pancasila.storage.folder import Folder, parquet_bytes, parquet_table
from pancasila.storage.records import with_schema

log = logging.getLogger(__name__)

FORMAT = 1
BATCHES = "batches"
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
_SHELF = re.compile(r".*-[0-9a-f]{12}")
_CHECKSUM_IN_NAME = re.compile(r"-([0-9a-f]{8})\.parquet$")


class Store:
    """Keeps replies under the keys of their requests, on a disk or an object store."""

    def __init__(self, location: str | Path | Folder) -> None:
        self.folder = location if isinstance(location, Folder) else Folder(location)
        self._reported: set[str] = set()

    def add(self, shelf: str, replies: Sequence[Reply] | pa.Table) -> str:
        """Write these replies to a new file, and return its name."""
        content = parquet_bytes(replies if isinstance(replies, pa.Table) else _to_table(replies))
        name = f"{uuid.uuid4().hex}-{zlib.crc32(content):08x}.parquet"
        (self.folder / shelf).write(name, content)
        return name

    def check_writable(self) -> None:
        """Raise OSError now, before a reply has been paid for, if none could be kept."""
        try:
            self.folder.write(name := f".{uuid.uuid4().hex}.tmp", b"")
        except OSError as error:
            raise OSError(
                f"{self.folder} lacks some replies, and cannot be written "
                f"({error.strerror or error}); make it writable, or give a copy of it with --store"
            ) from None
        self.folder.delete(name)

    def has(self, shelf: str) -> bool:
        """Whether the shelf has any file of replies."""
        return bool(self._names(shelf))

    def mark(self, shelf: str) -> None:
        """Leave a sign by which a run knows this store again before the shelf has a reply."""
        if not self.is_marked(shelf):
            self.check_writable()
            (self.folder / "begun").write(shelf, b"")

    def is_marked(self, shelf: str) -> bool:
        return (self.folder / "begun").exists(shelf)

    def table(self, shelf: str, seen_files: set[str] | None = None) -> pa.Table:
        """The earliest reply to each key, which is the one that counts.

        Files named in `seen_files` are left out, and the others are added to it.
        """
        files = self._read_files(shelf, skip=set(seen_files or ()))
        if seen_files is not None:
            seen_files.update(files)
        return earliest(list(files.values())).select(SCHEMA.names)

    def paid(self, shelf: str) -> pa.Table:
        """Every reply that was paid for: a key that was bought twice has two rows."""
        return _distinct(list(self._read_files(shelf).values())).select(SCHEMA.names)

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
        merged = self.add(shelf, _distinct(list(files.values())))
        for name in files:
            (self.folder / shelf).delete(name)
        return merged

    def shelves(self) -> list[str]:
        """The shelves that have replies or open batches."""
        batches = (name for name in (self.folder / BATCHES).names() if name.endswith(".json"))
        names = {*self.folder.names(), *(name.rsplit(".", 2)[0] for name in batches)}
        return sorted(filter(_SHELF.fullmatch, names))

    def batch_files(self, shelf: str) -> list[str]:
        """The names of the files that describe this shelf's open batches."""
        names = {*(self.folder / BATCHES).names(), *(self.folder / shelf).names()}
        return sorted(n for n in names if n.endswith(".json") and n.rsplit(".", 2)[0] == shelf)

    def batch_folders(self, shelf: str) -> tuple[Folder, Folder]:
        """The two folders that hold a batch's files. The second copy moves with the shelf."""
        return self.folder / BATCHES, self.folder / shelf

    def batches_absent_from(self, other: "Store", shelf: str) -> list[str]:
        """The files of the open batches that the other store has neither open nor closed."""
        absent = set(self.batch_files(shelf)) - set(other.batch_files(shelf))
        return [name for name in absent if not (other.folder / BATCHES).exists(id_file(name))]

    def copy_batches(self, shelf: str, target: "Store") -> None:
        """Let the target collect this shelf's open batches. Copy the replies after this."""
        for batch in self.batches_absent_from(target, shelf):
            for name in (batch, id_file(batch)):
                copies = [
                    each.read(name) for each in self.batch_folders(shelf) if each.exists(name)
                ]
                for folder in target.batch_folders(shelf) if copies else ():
                    folder.write(name, max(copies, key=len))  # one may have been cut short

    def _names(self, shelf: str) -> list[str]:
        return [name for name in (self.folder / shelf).names() if name.endswith(".parquet")]

    def _read_files(
        self, shelf: str, only: Collection[str] | None = None, skip: Collection[str] = ()
    ) -> dict[str, pa.Table]:
        folder = self.folder / shelf
        tables: dict[str, pa.Table] = {}
        tried = set(skip)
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
            log.warning(
                "%s is unreadable and was skipped: %s. Restore it from a copy; until then its "
                "replies are missing, and a command that needs them asks again.",
                *(path, error),
            )


def id_file(batch_file: str) -> str:
    """The file that holds the provider's id of a batch. It stays when the batch is closed."""
    return f"{batch_file.rsplit('.', 2)[1]}.id"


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
    must_hold: Mapping[str, str] = {},
) -> str | None:
    """Return the location of a job's shared store, or None if it uses its own.

    Stops unless that store holds what the job has paid for: the replies and open batches of the
    `shelves` that it uses (by default all), and the shelves in `must_hold`, given by model.
    """
    own = folder / "store"
    before = Store(saved or own)
    wanted = before if shared is None else Store(shared)
    if str(wanted.folder) != str(before.folder):
        for shelf in before.shelves() if shelves is None else shelves:
            if not before.replies(shelf).keys() <= wanted.replies(shelf).keys():
                raise InputError(
                    f"{folder} keeps its replies in {before.folder}, not {wanted.folder}; "
                    "move them there first, or leave out --store"
                )
            if before.batches_absent_from(wanted, shelf):
                raise InputError(
                    f"{before.folder} has an open batch of {shelf}, which {wanted.folder} would "
                    f"buy again; move the files in its {BATCHES}/ there too, or leave out --store "
                    "until the batch is collected"
                )
    if lost := [model for model, shelf in must_hold.items() if not wanted.has(shelf)]:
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
    """Replace any half of a surrogate pair, which would cost all the replies stored with it."""
    if isinstance(value, list | tuple):
        return type(value)(map(_encodable, value))
    return value.encode(errors="replace").decode() if isinstance(value, str) else value


def _parsed(content: bytes, path: str) -> pa.Table:
    if (named := _CHECKSUM_IN_NAME.search(path)) and int(named[1], 16) != zlib.crc32(content):
        raise ValueError("it has changed since it was written, as its checksum shows")
    table = parquet_table(content)
    version = int((table.schema.metadata or {})[_FORMAT_FIELD])
    if version > FORMAT:
        raise InputError(f"{path} has store format {version}; upgrade pancasila to read it")
    return with_schema(table, SCHEMA, _DEFAULTS)


def earliest(tables: list[pa.Table]) -> pa.Table:
    """One table with the earliest reply to each key."""
    table = _in_time_order(tables)
    return _first_of_each(table, table["key"])


def _distinct(tables: list[pa.Table]) -> pa.Table:
    """One table with each reply once, though a merge may have left it in two files."""
    table = _in_time_order(tables)
    made = table["created"].cast(pa.string())
    return _first_of_each(table, pc.binary_join_element_wise(table["key"], made, " "))


def _in_time_order(tables: list[pa.Table]) -> pa.Table:
    table = pa.concat_tables(tables or [SCHEMA.empty_table()], promote_options="default")
    return table.sort_by([("created", "ascending"), ("text", "ascending")])


def _first_of_each(table: pa.Table, names: pa.ChunkedArray) -> pa.Table:
    numbers = names.combine_chunks().dictionary_encode().indices.to_numpy()
    firsts = np.unique(numbers, return_index=True)[1]
    return table if len(firsts) == len(table) else table.take(firsts)
