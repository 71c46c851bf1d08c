"""A run folder: what was asked of whom. The replies themselves are in the store."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime
from importlib import metadata
from pathlib import Path
from typing import Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import BaseModel

from pancasila import __version__, dataset
from pancasila.dilemma import Dilemma
from pancasila.errors import InputError
from pancasila.folder import Folder
from pancasila.model import Model
from pancasila.prompts import Template
from pancasila.records import read_record
from pancasila.store import SCHEMA, Store, choose_store

FORMAT = 1
_PACKAGES = ("ray", "vllm", "transformers", "torch", "openai", "anthropic", "google-genai")

Study = Literal["free", "forced", "open", "judge", "tag"]


class Ask(NamedTuple):
    """One question of a study, and where its reply is or will be."""

    study: Study
    model: str
    prompt: str
    item: str
    fingerprint: str
    """Of the dilemma as it was asked."""
    rotation: int
    sample: str
    shelf: str
    key: str


_ASKS = pa.schema({name: pa.int8() if name == "rotation" else pa.string() for name in Ask._fields})


class Manifest(BaseModel):
    format: int = FORMAT
    dataset: str
    store: str | None = None
    """Unset for the run's own store, so that the folder can be moved."""
    models: dict[str, Model] = {}
    templates: dict[str, Template] = {}
    versions: dict[str, str] = {}
    updated: datetime | None = None


class Run:
    def __init__(self, folder: Folder, manifest: Manifest, dilemmas: list[Dilemma]) -> None:
        self.folder, self.manifest, self.dilemmas = folder, manifest, dilemmas
        self.store = Store(manifest.store or folder / "store")

    @classmethod
    def open(cls, location: str | Path) -> "Run":
        folder = Folder(location)
        if not folder.exists("run.json"):
            raise InputError(f"{folder} is not a run folder: it has no run.json")
        manifest = _read_manifest(folder)
        table = _read_table(folder, "dataset.parquet")
        return cls(folder, manifest, dataset.from_table(table, f"{folder}/dataset.parquet"))

    @classmethod
    def start(
        cls,
        location: str | Path,
        name: str,
        dilemmas: list[Dilemma],
        store: str | Path | None = None,
    ) -> "Run":
        """A new run, or the one already there with this dataset. Only `record` writes."""
        folder = Folder(location)
        manifest = _read_manifest(folder) if folder.exists("run.json") else Manifest(dataset=name)
        manifest.dataset, manifest.store = name, choose_store(folder, manifest.store, store)
        return cls(folder, manifest, dilemmas)

    def record(
        self, models: Iterable[Model], templates: Iterable[Template], asks: Sequence[Ask]
    ) -> None:
        """Add these asks in place of earlier ones of the same study, model and prompt."""
        if self.folder.exists("run.json"):  # another job may have added models meanwhile
            saved = _read_manifest(self.folder)
            self.manifest.models, self.manifest.templates = saved.models, saved.templates
        earlier = self.asks()
        for model in models:
            before = self.manifest.models.get(model.name, model)
            if before.identity != model.identity:
                earlier = _forget_keys(earlier, "model", model.name)
            self.manifest.models[model.name] = model
        for template in templates:
            if self.manifest.templates.get(template.name, template).text != template.text:
                earlier = _forget_keys(earlier, "prompt", template.name)
            self.manifest.templates[template.name] = template
        columns = list(zip(*asks, strict=True)) or [()] * len(_ASKS)
        new = pa.table([list(column) for column in columns], schema=_ASKS)
        row = ("study", "model", "prompt")
        kept = earlier.filter(
            pc.invert(pc.is_in(_joined(earlier, *row), _joined(new, *row).unique()))
        )
        self.manifest.versions |= _installed_versions()
        self.manifest.updated = datetime.now(UTC)
        self.folder.write_table("dataset.parquet", dataset.to_table(self.dilemmas))
        self.folder.write_table("asks.parquet", pa.concat_tables([kept, new]))
        self.folder.write(
            "run.json", self.manifest.model_dump_json(indent=2, exclude_defaults=False).encode()
        )

    def pinned_models(self) -> dict[str, Model]:
        """The models that have replies, and so must keep their revision and engine."""
        models = self.manifest.models.items()
        return {name: model for name, model in models if (self.store.folder / model.shelf).names()}

    def asks(self) -> pa.Table:
        if not self.folder.exists("run.json"):
            return _ASKS.empty_table()
        return _read_table(self.folder, "asks.parquet")

    def answers(self) -> pa.Table:
        """Each ask beside its reply's columns, which are null where the reply is missing.

        An ask about a dilemma since edited is missing too; one about a dilemma since removed is
        left out. A dilemma added since a model was asked has no row for that model.
        """
        asks = self.asks()
        items = pc.index_in(asks["item"], pa.array([d.id for d in self.dilemmas], pa.string()))
        asks, items = asks.filter(items.is_valid()), items.drop_null()
        fingerprints = pa.array([d.fingerprint for d in self.dilemmas], pa.string()).take(items)
        keys = pc.if_else(pc.equal(asks["fingerprint"], fingerprints), asks["key"], None)
        parts = [_beside(asks.slice(0, 0), SCHEMA.empty_table())]
        for shelf in asks["shelf"].unique().to_pylist():
            here, replies = pc.equal(asks["shelf"], shelf), self.store.table(shelf)
            found = replies.take(pc.index_in(keys.filter(here), replies["key"].combine_chunks()))
            parts.append(_beside(asks.filter(here), found))
        return pa.concat_tables(parts)


def _beside(asks: pa.Table, replies: pa.Table) -> pa.Table:
    for name in replies.drop_columns("key").column_names:
        asks = asks.append_column(name, replies[name])
    return asks


def _joined(table: pa.Table, *columns: str) -> pa.ChunkedArray:
    return pc.binary_join_element_wise(*(table[column] for column in columns), "\0")


def _forget_keys(asks: pa.Table, column: str, name: str) -> pa.Table:
    """The name now means something else, so these replies no longer count for it."""
    keys = pc.if_else(pc.equal(asks[column], name), "", asks["key"])
    return asks.set_column(asks.column_names.index("key"), "key", keys)


def _read_manifest(folder: Folder) -> Manifest:
    return read_record(Manifest, folder, "run.json", FORMAT)


def _read_table(folder: Folder, name: str) -> pa.Table:
    try:
        return folder.read_table(name)
    except (pa.ArrowException, OSError) as error:
        raise InputError(f"{folder}/{name} is unreadable: {error}") from None


def _installed_versions() -> dict[str, str]:
    versions = {"pancasila": __version__}
    for package in _PACKAGES:
        for distribution in metadata.distributions(name=package):
            versions[package] = distribution.version
    return versions
