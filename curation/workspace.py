"""A curation's folder: a Parquet file per stage, each marked with what it was made from."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import BaseModel

from pancasila.curation.rows import to_table
from pancasila.errors import InputError
from pancasila.framework import Framework, load_framework
from pancasila.framework.framework import save_framework, saved_framework
from pancasila.models.model import Model
from pancasila.storage.folder import Folder, parquet_bytes
from pancasila.storage.records import read_record
from pancasila.store import choose_store

FORMAT = 1
STAGES = ("titles", "dedupe", "classify", "articles", "generate", "label", "tki")
CANDIDATE = "format id value scenario question options tki title url article flags".split()  # noqa: SIM905
_FIELD = b"pancasila.curation"
_MANIFEST = "curation.json"


@dataclass(frozen=True)
class StageOutput:
    table: pa.Table
    notes: Sequence[str] = ()
    """For the funnel."""
    unfinished: bool = False
    """Something besides a row is missing."""
    made_from: str = ""
    """A hash of the stage's settings and its input."""
    digest: str = ""

    @property
    def missing(self) -> int:
        return len(self.table) - int(self.table["missing"].null_count)

    @property
    def complete(self) -> bool:
        return not self.missing and not self.unfinished


class _Manifest(BaseModel):
    format: int = FORMAT
    models: dict[str, Model] = {}
    store: str | None = None
    """Unset for the folder's own store, so that the folder can be moved."""


class Workspace:
    def __init__(self, location: str | Path) -> None:
        self.folder = Folder(location)

    def load(self, stage: str) -> StageOutput | None:
        """None also for a torn file: the page cache and the reply store can make it again."""
        name = f"{stage}.parquet"
        if not self.folder.exists(name):
            return None
        content = self.folder.read(name)
        try:
            table = pq.ParquetFile(pa.BufferReader(content)).read()
        except (pa.ArrowException, OSError):
            return None
        if _FIELD not in (table.schema.metadata or {}):
            raise InputError(f"{self.folder}/{name} is not a stage's output; choose another folder")
        facts = json.loads(table.schema.metadata[_FIELD])
        if (version := facts.pop("format")) > FORMAT:
            raise InputError(f"{self.folder} has curation format {version}; upgrade pancasila")
        digest = hashlib.sha256(content).hexdigest()
        return StageOutput(table.replace_schema_metadata(), **facts, digest=digest)

    def save(self, stage: str, output: StageOutput, made_from: str) -> StageOutput:
        """What was made from an earlier output of this stage goes first."""
        facts = {"notes": output.notes, "unfinished": output.unfinished, "made_from": made_from}
        marked = output.table.combine_chunks().replace_schema_metadata(
            {_FIELD: json.dumps(facts | {"format": FORMAT})}
        )
        content = parquet_bytes(marked)
        digest, before = hashlib.sha256(content).hexdigest(), self.load(stage)
        if before is None or before.digest != digest:
            later = [each for each in STAGES[STAGES.index(stage) + 1 :] if self.load(each)]
            self.folder.delete("candidates.jsonl")
            for each in ("candidates", *reversed(later)):
                self.folder.delete(f"{each}.parquet")
            self.folder.write(f"{stage}.parquet", content)
        return StageOutput(output.table, output.notes, output.unfinished, made_from, digest)

    def write_candidates(self, rows: pa.Table) -> None:
        table = to_table((row | {"format": FORMAT} for row in rows.to_pylist()), CANDIDATE)
        self.folder.write_table("candidates.parquet", table)
        lines = (json.dumps(row, ensure_ascii=False) + "\n" for row in table.to_pylist())
        self.folder.write("candidates.jsonl", "".join(lines).encode())

    def pinned(self) -> dict[str, Model]:
        """What the config's names first resolved to, so that a resumed run asks the same."""
        return self._manifest().models

    def store(self, shared: str | Path | None) -> Folder:
        return Folder(
            choose_store(self.folder, self._manifest().store, shared)
            or (self.folder / "store").location
        )

    def framework(self, chosen: str | Path | Framework | None = None) -> Framework:
        """The folder's own copy, unless an edition of it is chosen, or the folder is new."""
        own = saved_framework(self.folder) or load_framework()
        framework = load_framework(chosen or own)
        if framework.name != own.name and self.folder.exists("classify.parquet"):
            raise InputError(
                f"{self.folder} was curated under {own.name}, not {framework.name}; choose "
                "another --out"
            )
        return framework

    def pin(self, models: dict[str, Model], store: Folder, framework: Framework) -> None:
        save_framework(self.folder, framework)
        shared = None if str(store) == str(self.folder / "store") else store.location
        manifest = _Manifest(models=self.pinned() | models, store=shared)
        self.folder.write(_MANIFEST, manifest.model_dump_json(indent=2).encode())

    def _manifest(self) -> _Manifest:
        if not self.folder.exists(_MANIFEST):
            return _Manifest()
        return read_record(_Manifest, self.folder, _MANIFEST, FORMAT)
