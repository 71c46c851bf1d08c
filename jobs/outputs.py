"""Writing a job's files where the user says, without losing what is there."""

from collections.abc import Mapping
from pathlib import Path

from pancasila.dataset import check_is_no_dataset
from pancasila.errors import InputError
from pancasila.run import Run
from pancasila.storage.files import display_name
from pancasila.storage.folder import Folder, check_output


def write_new(out: str | Path, files: Mapping[str, bytes]) -> None:
    """Write all the files, or none if one would replace a file with other content."""
    check_output(out)
    folder = Folder(out)
    for name, content in files.items():
        if folder.exists(name) and folder.read(name) != content:
            raise InputError(
                f"{folder}/{name} is there already, with other content; "
                "move it, or choose another --out"
            )
    for name, content in files.items():
        folder.write(name, content)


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
