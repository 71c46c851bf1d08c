"""A folder on the local disk or an object store, behind pyarrow's file systems."""

import contextlib
import hashlib
import os
import re
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from pancasila.errors import InputError

DIGEST_LENGTH = 16


class Folder:
    """Reads and writes whole files by name. `folder / "name"` is a folder inside it."""

    def __init__(self, location: str | Path) -> None:
        location = str(location)
        self.is_local = "://" not in location
        self.location = os.path.abspath(os.path.expanduser(location)) if self.is_local else location
        if self.is_local:
            self._fs, self._root = fs.LocalFileSystem(), self.location
            return
        if re.match(r"\w+://[^/]*:.*@", location):  # a run records where its store is
            raise InputError("a folder's URI must not hold a key; put it in the environment")
        try:
            self._fs, self._root = fs.FileSystem.from_uri(location)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{self}: cannot open this location: {error}") from None

    def __str__(self) -> str:
        return self.location if self.is_local else self.location.partition("?")[0]

    def __truediv__(self, name: str) -> "Folder":
        child = object.__new__(Folder)
        path, mark, query = (
            (self.location, "", "") if self.is_local else self.location.partition("?")
        )
        child.is_local, child.location = self.is_local, f"{path.rstrip('/')}/{name}{mark}{query}"
        child._fs, child._root = self._fs, self._path(name)
        return child

    def exists(self, name: str) -> bool:
        return bool(self._fs.get_file_info(self._path(name)).type != fs.FileType.NotFound)

    def names(self) -> list[str]:
        if isinstance(self._fs, fs.LocalFileSystem):
            # pyarrow leaves out a file that goes while it lists, so a merge could hide a shelf.
            try:
                return sorted(os.listdir(self._root))
            except (FileNotFoundError, NotADirectoryError):
                return []
        selector = fs.FileSelector(self._root, allow_not_found=True)
        return sorted(info.base_name for info in self._fs.get_file_info(selector))

    def read(self, name: str) -> bytes:
        with self._fs.open_input_stream(self._path(name), compression=None) as stream:
            return bytes(stream.read())

    def write(self, name: str, content: bytes, private: bool = False) -> None:
        """Write a file whole or not at all. On a disk, only its owner can read a `private` one."""
        path = self._path(name)
        if not isinstance(self._fs, fs.LocalFileSystem):  # an upload is already atomic
            with self._fs.open_output_stream(path, compression=None) as stream:
                stream.write(content)
            return
        draft = Path(path).with_name(f".{uuid.uuid4().hex}.tmp")
        draft.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.touch(0o600 if private else 0o666)
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())  # a merge deletes its inputs next
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def make_private(self, name: str) -> None:
        """Let only its owner read a file. An object store's access is its bucket's to decide."""
        if isinstance(self._fs, fs.LocalFileSystem):
            path = Path(self._path(name))
            with contextlib.suppress(OSError):  # it is another user's, or the disk is read-only
                if (mode := path.stat().st_mode) & 0o077:
                    path.chmod(mode & 0o700)

    def read_table(self, name: str) -> pa.Table:
        return parquet_table(self.read(name))

    def write_table(self, name: str, table: pa.Table) -> None:
        self.write(name, parquet_bytes(table))

    def delete(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):  # another writer got there first
            self._fs.delete_file(self._path(name))

    def _path(self, name: str) -> str:
        return f"{self._root.rstrip('/')}/{name}"


def check_output(location: str | Path) -> None:
    """Refuse a folder inside a Ray job's copy of its working directory, which Ray deletes."""
    folder = Folder(location)
    if folder.is_local and "working_dir_files" in Path(folder.location).resolve().parts:
        raise InputError(
            f"{location} would vanish with this Ray job's working directory; "
            "give an absolute path on shared storage, or an s3:// URI"
        )


def parquet_bytes(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd", write_page_checksum=True)
    return bytes(sink.getvalue())


def parquet_table(content: bytes) -> pa.Table:
    """Parse a Parquet file. A page that fails its checksum raises OSError."""
    return pq.ParquetFile(pa.BufferReader(content), page_checksum_verification=True).read()


def digest(content: bytes) -> str:
    """A short hash, for the name of a file that must never change."""
    return hashlib.sha256(content).hexdigest()[:DIGEST_LENGTH]
