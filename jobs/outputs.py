"""Writing a job's files where the user says, without losing what is there."""

import re
from collections.abc import Collection, Mapping
from pathlib import Path

from pancasila.dataset import check_is_no_dataset
from pancasila.errors import InputError
from pancasila.run import Run
from pancasila.storage.files import display_name
from pancasila.storage.folder import Folder, check_output

_LINK = re.compile(r'<a href="((?:tables/|figures/)?[\w-][\w.-]*)"')


def write_new(out: str | Path, files: Mapping[str, bytes], private: Collection[str] = ()) -> None:
    """Write all the files, or none if one would replace a file with other content.

    Those named in `private` can be read by their owner alone.
    """
    check_output(out)
    folder = Folder(out)
    for name, content in files.items():
        if folder.exists(name) and folder.read(name) != content:
            raise InputError(
                f"{folder}/{name} is there already, with other content; "
                "move it, or choose another --out"
            )
    for name, content in files.items():
        folder.write(name, content, private=name in private)


def replace_page(out: str | Path, files: Mapping[str, bytes], page: str, sign: bytes) -> None:
    """Write a page with its files, in place of an earlier page that has this sign, and its files.

    A page links to all its files, so any other file is the user's, and is never replaced.
    """
    check_output(out)
    folder = Folder(out)
    earlier = folder.read(page) if folder.exists(page) else b""
    own = {page, *_LINK.findall(earlier.decode())} if sign in earlier else set()
    for name in files.keys() - own:
        if folder.exists(name):
            raise InputError(
                f"{folder}/{name} was not written by this command, which would replace it; "
                "move it, or choose another --out"
            )
    for name in own - files.keys():
        folder.delete(name)
    folder.write(page, files[page])  # first, so that an interrupted job's files are known as ours
    for name in files.keys() - {page}:
        folder.write(name, files[name])


def check_table_output(out: str | Path, run: Run | None = None) -> None:
    """Refuse to write a table over a dataset, or among the run's own files."""
    check_output(out)
    if run:
        own = [run.journal.folder, run.store.folder, run.folder / "report"]
        own += [run.folder / name for name in ("asks.parquet", "dataset.parquet")]
        if any(f"{_plain(out)}/".startswith(f"{_plain(part.location)}/") for part in own):
            raise InputError(f"{display_name(out)} belongs to the run; choose another --out")
    check_is_no_dataset(out)


def _plain(location: str | Path) -> str:
    path = display_name(str(Folder(location)))
    return path if "://" in path else str(Path(path).resolve())
