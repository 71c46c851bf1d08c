"""Writing a job's files into a folder that the user names, without losing what is there."""

from collections.abc import Mapping
from pathlib import Path

from pancasila.errors import InputError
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
