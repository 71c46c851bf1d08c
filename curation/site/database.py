"""The SQLite file that holds a review or a survey, and its schema version."""

import json
import os
import sqlite3
import tempfile
import threading
import weakref
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

from pancasila.errors import InputError
from pancasila.framework import Framework, load_framework

# A write-ahead log needs one flush to disk a commit, where the default journal needs several.
_PRAGMAS = ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON", "secure_delete = ON")
IS_BACKUP = "is a backup"
"""A setting that a copy has until its links are renewed."""
KEEP_PUBLIC_URL = (
    "INSERT INTO settings SELECT 'public url', value FROM settings "
    "WHERE name = 'url' AND value LIKE 'https:%'"
)
"""A migration: an HTTPS address can only have come from --url."""


class Schema(NamedTuple):
    kind: str
    steps: tuple[str, ...]
    """Step n takes a file from version n to n + 1. A release may only append to these."""

    @property
    def application_id(self) -> int:
        return int.from_bytes(self.kind[:4].encode())


class Database:
    """One connection that threads take turns on. Other processes may use the file meanwhile."""

    def __init__(self, path: Path, schema: Schema) -> None:
        if not path.is_file():
            raise InputError(f"{path} does not exist; name the {schema.kind}'s database with --db")
        self.path, self.kind = path, schema.kind
        self._lock = threading.RLock()
        self._connection = sqlite3.connect(
            path, timeout=30, isolation_level=None, check_same_thread=False
        )
        self._connection.row_factory = sqlite3.Row
        # Until a connection closes, its writes may be in the -wal file alone.
        weakref.finalize(self, self._connection.close)
        try:
            ours = self.sql("PRAGMA application_id")[0][0] == schema.application_id
        except OSError as error:
            raise InputError(str(error)) from None
        if not ours:
            raise InputError(f"{path} is not a {schema.kind} database")
        for pragma in _PRAGMAS:
            self.sql(f"PRAGMA {pragma}")
        self._migrate(schema)

    @classmethod
    @contextmanager
    def create(
        cls, path: Path, schema: Schema, framework: Framework | None = None
    ) -> Iterator["Database"]:
        """Fill a new database. It appears at `path` only when it is whole."""
        with _new_private_file(path) as draft:
            with closing(sqlite3.connect(draft)) as connection:
                connection.execute(f"PRAGMA application_id = {schema.application_id}")
                connection.execute("CREATE TABLE settings (name TEXT PRIMARY KEY, value TEXT)")
            with closing(cls(draft, schema)) as database, database.transaction():
                database["url"] = "http://127.0.0.1:8000"  # where it was last served
                if framework:
                    database["framework"] = json.dumps(framework.files)
                yield database

    def framework(self) -> Framework:
        """The copy of the framework that it was made with, or else the default framework."""
        copy = self.get("framework")
        return Framework.from_files(json.loads(copy)) if copy else load_framework()

    def sql(self, statement: str, *parameters: Any) -> list[sqlite3.Row]:
        with self._turn():
            return self._connection.execute(statement, parameters).fetchall()

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Nobody else writes during this, and its changes are on disk when the outermost ends."""
        with self._turn():
            if self._connection.in_transaction:
                yield
                return
            self._connection.execute("BEGIN IMMEDIATE")
            with self._connection:
                yield

    def __getitem__(self, setting: str) -> str:
        return str(self.sql("SELECT value FROM settings WHERE name = ?", setting)[0][0])

    def get(self, setting: str, default: str = "") -> str:
        rows = self.sql("SELECT value FROM settings WHERE name = ?", setting)
        return str(rows[0][0]) if rows else default

    def __setitem__(self, setting: str, value: str) -> None:
        self.sql("REPLACE INTO settings VALUES (?, ?)", setting, value)

    def backup(self, path: Path) -> None:
        """Write a consistent copy, even while the site is taking answers."""
        with (
            _new_private_file(path) as draft,
            closing(sqlite3.connect(draft)) as copy,
            self._turn(),
        ):
            self._connection.backup(copy)
            with copy:
                copy.execute("REPLACE INTO settings VALUES (?, 'yes')", [IS_BACKUP])

    def empty_log(self) -> None:
        """Move everything into the one file. Until then the log holds even deleted rows."""
        self.sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def close(self) -> None:
        """Leave the file whole without its log, even if a running site still has it open."""
        with self._lock:
            with suppress(sqlite3.Error):  # already closed, or a full disk; the log is kept
                self._connection.execute("PRAGMA wal_checkpoint(PASSIVE)")
            self._connection.close()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        try:
            with self._lock:
                yield
        except sqlite3.DatabaseError as error:  # a full disk, a damaged or read-only file
            raise OSError(f"{self.path}: {error}") from None

    def _migrate(self, schema: Schema) -> None:
        if self._version() > len(schema.steps):
            raise InputError(
                f"{self.path} has schema version {self._version()}; upgrade pancasila to open it"
            )
        if self._version() < len(schema.steps):
            with self.transaction():  # another process may have migrated it meanwhile
                for statement in ";".join(schema.steps[self._version() :]).split(";"):
                    self.sql(statement)
                self.sql(f"PRAGMA user_version = {len(schema.steps)}")

    def _version(self) -> int:
        return int(self.sql("PRAGMA user_version")[0][0])


class Stored:
    """A review or a survey. As a context manager, it closes its database at the end."""

    database: Database

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.database.close()


@contextmanager
def _new_private_file(path: Path) -> Iterator[Path]:
    if path.exists():
        raise InputError(f"{path} already exists; choose another name")
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, name = tempfile.mkstemp(dir=path.parent, prefix=".")  # its owner's alone
    os.close(descriptor)
    try:
        yield Path(name)
        os.rename(name, path)
    finally:
        Path(name).unlink(missing_ok=True)
