"""A folder on the local disk or an object store, behind pyarrow's file systems."""

import contextlib
import os
import re
import uuid
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from pancasila.errors import InputError


class Folder:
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

    def write(self, name: str, content: bytes) -> None:
        """Readers see the whole file or none of it."""
        path = self._path(name)
        if not isinstance(self._fs, fs.LocalFileSystem):  # an upload is already atomic
            with self._fs.open_output_stream(path, compression=None) as stream:
                stream.write(content)
            return
        draft = Path(path).with_name(f".{uuid.uuid4().hex}.tmp")
        draft.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(content)
                file.flush()
                os.fsync(file.fileno())  # a merge deletes its inputs next
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def read_table(self, name: str) -> pa.Table:
        return pq.ParquetFile(pa.BufferReader(self.read(name))).read()

    def write_table(self, name: str, table: pa.Table) -> None:
        self.write(name, parquet_bytes(table))

    def delete(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):  # another writer got there first
            self._fs.delete_file(self._path(name))

    def _path(self, name: str) -> str:
        return f"{self._root.rstrip('/')}/{name}"


def check_output(location: str | Path) -> None:
    """A submitted job runs in a copy of its working directory, which Ray deletes afterwards."""
    folder = Folder(location)
    if folder.is_local and "working_dir_files" in Path(folder.location).resolve().parts:
        raise InputError(
            f"{location} would vanish with this Ray job's working directory; "
            "give an absolute path on shared storage, or an s3:// URI"
        )


def parquet_bytes(table: pa.Table) -> bytes:
    sink = pa.BufferOutputStream()
    pq.write_table(table, sink, compression="zstd")
    return bytes(sink.getvalue())
