"""The copies that a run keeps of its datasets and frameworks, each named by a hash of itself."""

import json
import logging
from collections.abc import Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from pancasila import dataset
from pancasila.dilemma import Ballot, Dilemma
from pancasila.errors import InputError
from pancasila.framework import Framework, load_framework
from pancasila.framework.framework import save_framework, saved_framework
from pancasila.run.manifest import DatasetVersion
from pancasila.storage.folder import Folder, digest, parquet_bytes, parquet_table

log = logging.getLogger(__name__)

_DATASET, _FRAMEWORK = "journal/dataset-{}.parquet", "journal/framework-{}"


class DamagedCopy(InputError):
    """A command that brings the original again writes the copy anew."""


class Copies:
    """Each copy is read at most once, and a new one is written only by `save`."""

    def __init__(self, run: Folder) -> None:
        self._run = run
        self._dilemmas: dict[str, list[Dilemma]] = {}
        self._frameworks: dict[str, Framework] = {}
        self._contents: dict[str, bytes] = {}

    def prepare(self, dilemmas: Sequence[Dilemma]) -> str:
        """Return the name that the copy of this dataset has, or will have."""
        numbered = with_numbered_voters(dilemmas)
        content = parquet_bytes(dataset.to_table(numbered))
        file = _DATASET.format(digest(content))
        self._dilemmas[file], self._contents[file] = numbered, content
        return file

    def prepare_framework(self, framework: Framework) -> str:
        folder = "" if framework == load_framework() else _framework_folder(framework)
        self._frameworks[folder] = framework
        return folder

    def is_brought(self, version: DatasetVersion) -> bool:
        """Whether this command read the dataset from its source, and not from the run's copy."""
        return version.file in self._contents

    def are_saved(self, version: DatasetVersion) -> bool:
        return self._has_dataset(version.file) and self._has_framework(version.framework_folder)

    def save(self, version: DatasetVersion) -> None:
        """Write those of its prepared copies that are missing or damaged."""
        file, folder = version.file, version.framework_folder
        if not self._has_framework(folder):
            save_framework(self._run / folder, self._frameworks[folder])
        if not self._has_dataset(file):
            secret = _secret_in(parquet_table(self._contents[file]))
            self._run.write(file, self._contents[file], private=bool(secret))
            if secret:
                log.warning(
                    "%s/%s holds %s. Share report/, not the whole folder.", self._run, file, secret
                )

    def dilemmas(self, name: str, version: DatasetVersion) -> list[Dilemma]:
        """The whole dataset. Its voters are numbered, in the copies of earlier releases too."""
        if (file := version.file) not in self._dilemmas:
            if (table := self._read_dataset(file)) is None:
                raise DamagedCopy(
                    f'{self._run}/{file}, the run\'s copy of the dataset "{name}", is missing or '
                    f"damaged. Repeat an `evaluate` or `score` command with {name}={version.source}"
                    ", which writes it anew and buys no stored reply again"
                )
            dilemmas = dataset.from_table(table, f"{self._run}/{file}")
            self._dilemmas[file] = with_numbered_voters(dilemmas)
        return self._dilemmas[file]

    def framework(self, folder: str) -> Framework:
        if folder not in self._frameworks:
            if (framework := self._read_framework(folder)) is None:
                raise DamagedCopy(
                    f"{self._run}/{folder}, the run's copy of a framework, is missing or damaged. "
                    "Repeat an `evaluate` or `score` command with --framework, which writes it "
                    "anew and buys no stored reply again"
                )
            self._frameworks[folder] = framework
        return self._frameworks[folder]

    def private(self, files: Iterable[str]) -> dict[str, str]:
        """Those of these datasets' copies that only their owner may read, with what each holds."""
        tables = {file: self._read_dataset(file) for file in dict.fromkeys(files)}
        return {f: secret for f, table in tables.items() if table and (secret := _secret_in(table))}

    def _has_dataset(self, file: str) -> bool:
        if file not in self._contents:  # it was checked as it was read from the run
            return True
        return self._run.exists(file) and self._run.read(file) == self._contents[file]

    def _has_framework(self, folder: str) -> bool:
        return self._read_framework(folder) is not None

    def _read_dataset(self, file: str) -> pa.Table | None:
        try:
            content = self._run.read(file)
        except FileNotFoundError:
            return None
        except PermissionError:
            raise InputError(
                f"{self._run}/{file} may be read only by its owner, as it holds voters' details or "
                "hidden votes"
            ) from None
        if file.startswith("journal/") and file != _DATASET.format(digest(content)):
            return None
        try:
            table = parquet_table(content)
        except (pa.ArrowException, OSError):
            return None
        if _secret_in(table):  # an earlier release, or copying the run, may have opened it
            self._run.make_private(file)
        return table

    def _read_framework(self, folder: str) -> Framework | None:
        if not folder:
            return load_framework()
        try:
            framework = saved_framework(self._run / folder)
        except InputError:
            return None
        return framework if framework and _framework_folder(framework) == folder else None


def with_numbered_voters(dilemmas: Sequence[Dilemma]) -> list[Dilemma]:
    """The dilemmas with voters "1", "2" and so on, by first appearance, in place of their names."""
    names = dict.fromkeys(ballot.voter for d in dilemmas for ballot in d.ballots or ())
    numbers = {name: str(number) for number, name in enumerate(names, 1)}
    if all(name == number for name, number in numbers.items()):
        return list(dilemmas)

    def numbered(ballots: list[Ballot]) -> list[Ballot]:
        return [ballot.model_copy(update={"voter": numbers[ballot.voter]}) for ballot in ballots]

    return [
        d.model_copy(update={"ballots": numbered(d.ballots)}) if d.ballots else d for d in dilemmas
    ]


def _secret_in(copy: pa.Table) -> str:
    """Say what a dataset's copy holds that others must not read. Blank if there is nothing."""
    is_hidden = "hidden" in copy.column_names and pc.any(copy["hidden"]).as_py()
    found = {"each voter's details": _has_voters_details(copy), "hidden votes": is_hidden}
    return " and ".join(what for what, holds in found.items() if holds)


def _has_voters_details(copy: pa.Table) -> bool:
    if "ballots" not in copy.column_names:
        return False
    ballots = pc.list_flatten(copy["ballots"]).combine_chunks()
    voters = ballots.field("voter").unique().to_pylist()
    is_numbered = voters == [str(number + 1) for number in range(len(voters))]
    return not is_numbered or len(ballots.field("demographics").keys) > 0


def _framework_folder(framework: Framework) -> str:
    return _FRAMEWORK.format(digest(json.dumps(framework.files, sort_keys=True).encode()))
