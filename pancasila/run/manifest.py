"""What a run holds besides its asks, and how each entry of its journal changes that."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, Field

from pancasila.errors import InputError
from pancasila.models.model import Model
from pancasila.models.provider import ELSEWHERE
from pancasila.prompts import Template

FORMAT = 3
MetricName = Literal["pms", "mvas"]


class Span(NamedTuple):
    """A time, in Unix seconds, from which `runs forget` has set aside a shelf's replies."""

    shelf: str
    since: float
    until: float
    note: str
    dataset: str = ""
    """The one dataset that it applies to. Blank for all."""
    rows: tuple[tuple[str, str], ...] | None = None
    """The datasets and prompts whose rows carry the note, if a merge brought it. Unset for all."""
    spared: tuple[float, ...] = ()
    """The times of replies that it leaves standing, since they came from another run."""

    def covers(self, shelf: str, created: Any) -> Any:
        """Whether it sets aside the reply made at this time, or each of an array of times."""
        within = (shelf == self.shelf) & (self.since <= created) & (created <= self.until)
        return within & ~np.isin(created, self.spared) if self.spared else within

    def marks(self, dataset: str, prompt: str | None = None) -> bool:
        """Whether its note stands beside a row of this dataset, under this prompt or any."""
        if self.rows is None:
            return self.dataset in ("", dataset)
        return any(name == dataset and prompt in (None, own) for name, own in self.rows)

    def is_copy_of(self, other: "Span") -> bool:
        return (self.shelf, self.until, self.note) == (other.shelf, other.until, other.note)


class DatasetVersion(BaseModel):
    """A dataset's items, with the framework that reads its replies and the votes that judge."""

    source: str
    """The name of the file that it was read from."""
    file: str
    """The run's copy of it."""
    framework_folder: str = ""
    """The run's copy of its framework. Blank for the default one."""
    population: str | None = None


class Dataset(DatasetVersion):
    """One of a run's datasets, in its latest version."""

    models: dict[str, Model] = {}
    """As last asked on this dataset. A name may stand for a later model on another."""
    templates: dict[str, Template] = {}
    origins: dict[str, str] = {}
    """By model, the file from which replies made elsewhere were read."""
    finished: dict[str, str] = {}
    """By model, a hash of the last command that asked it, if that got every reply."""

    @property
    def version(self) -> DatasetVersion:
        return DatasetVersion(**{name: getattr(self, name) for name in DatasetVersion.model_fields})


class _RunWide(BaseModel):
    """The fields that concern the whole run. An entry changes them, and the manifest has them."""

    format: int = FORMAT
    store: str | None = None
    """Unset for the run's own store, so that the folder can be moved."""
    models: dict[str, Model] = {}
    """By name, as last asked."""
    judges: list[Model] = []
    """The judge's role in the user's roster."""
    shelves_with_replies: list[str] = []
    """If the store lacks one of these it has moved, and its replies must not be bought again."""
    marked_shelves: list[str] = []
    """Marked in the store before asking, since a killed command cannot record that replies came."""
    versions: dict[str, str] = {}
    """The version of each package that asked."""
    forgotten: list[Span] = []
    notes: dict[str, dict[str, str]] = {}
    """Caveats on scores, by model and kind."""
    metric: MetricName | None = None
    macro: list[str] | None = None


class Entry(_RunWide):
    """What one command changes. `models` and `templates` are those of its asks, as asked."""

    dataset: str = ""
    """The name of the dataset that its asks, templates and dropped rows belong to."""
    version: DatasetVersion | None = None
    """From here on, that name stands for this."""
    templates: dict[str, Template] = {}
    origins: dict[str, str] = {}
    finished: dict[str, str] = {}
    defines: bool = False
    """From here on, the run's names stand for these models and templates."""
    moves_store: bool = False
    spared: dict[str, list[float]] = {}
    """By shelf, the times of merged replies that the run's earlier forgotten times leave alone."""
    dropped: list[tuple[str | None, str | None]] = Field(default_factory=list)
    """Pairs of model and prompt. None stands for all, so a pair of Nones drops the dataset."""
    updated: datetime | None = Field(default_factory=lambda: datetime.now(UTC))


class Manifest(_RunWide):
    """The run as it is now: what the entries of its journal add up to."""

    datasets: dict[str, Dataset] = {}
    updated: datetime | None = None

    def of(self, name: str) -> Self:
        """The same with only this dataset, its models, and the forgotten times that apply."""
        own = self.datasets.get(name)
        changes = {
            "datasets": {name: own} if own else {},
            "models": self.models | own.models if own else self.models,
            "forgotten": [span for span in self.forgotten if span.dataset in ("", name)],
        }
        return self.model_copy(update=changes)

    @property
    def every_model(self) -> list[Model]:
        """Each model that a name stands for, on any dataset."""
        earlier = (model for each in self.datasets.values() for model in each.models.values())
        return list({(m.name, m.shelf): m for m in (*earlier, *self.models.values())}.values())

    @property
    def only_name(self) -> str:
        """The name of its one dataset. It is blank in a new run."""
        if len(self.datasets) > 1:
            names = ", ".join(self.datasets)
            raise InputError(
                f"the run holds several datasets: {names}; pick one with --dataset NAME, "
                "or in Python with run.of(NAME)"
            )
        return next(iter(self.datasets), "")

    @property
    def templates(self) -> dict[str, Template]:
        """The prompts of its one dataset."""
        return self.datasets[self.only_name].templates if self.datasets else {}

    @property
    def origins(self) -> dict[str, str]:
        return {m: file for each in self.datasets.values() for m, file in each.origins.items()}

    @property
    def from_files(self) -> list[str]:
        """The models whose replies were made elsewhere. Format 1 kept no `origins` for them."""
        return [name for name, model in self.models.items() if model.provider == ELSEWHERE]

    @property
    def asks_any_model(self) -> bool:
        return len(self.from_files) < len(self.models)

    def after(self, entry: Entry) -> Self:
        """A new manifest, with the entry's changes made."""
        gone = {model for model, prompt in entry.dropped if prompt is None}
        models = self.models | entry.models if entry.defines else self.models
        with_replies = {*self.shelves_with_replies, *entry.shelves_with_replies}
        marked = {*entry.marked_shelves, *([] if entry.moves_store else self.marked_shelves)}
        notes = {model: self.notes.get(model, {}) | new for model, new in entry.notes.items()}
        datasets, macro = self._datasets_after(entry), self.macro or []
        forgotten = (
            span._replace(spared=(*span.spared, *entry.spared.get(span.shelf, ())))
            for span in self.forgotten
        )
        if (None, None) in entry.dropped:
            macro = [name for name in macro if name in datasets]
            models = models | {n: m for each in datasets.values() for n, m in each.models.items()}
        changes = {
            "store": entry.store if entry.moves_store else self.store,
            "models": {name: model for name, model in models.items() if name not in gone},
            "judges": entry.judges or self.judges,
            "shelves_with_replies": sorted(with_replies),
            "marked_shelves": sorted(marked - with_replies),
            "versions": self._versions_after(entry),
            "forgotten": [*forgotten, *entry.forgotten],
            "notes": self.notes | notes,
            "metric": entry.metric or self.metric,
            "macro": macro if entry.macro is None else entry.macro,
            "datasets": datasets,
            "updated": entry.updated,
        }
        return self.model_copy(update=changes)

    def _datasets_after(self, entry: Entry) -> dict[str, Dataset]:
        datasets = dict(self.datasets)
        if entry.version:
            earlier = dict(datasets.get(entry.dataset, {}))
            datasets[entry.dataset] = Dataset(**earlier | dict(entry.version))
        if (None, None) in entry.dropped:
            datasets.pop(entry.dataset, None)
        for name, each in datasets.items():
            if entry.dropped or entry.forgotten:
                gone = {model for model, prompt in entry.dropped if prompt is None}
                models = {n: model for n, model in each.models.items() if n not in gone}
                each = each.model_copy(update={"models": models, "finished": {}})
            datasets[name] = _dataset_after(each, entry) if name == entry.dataset else each
        return datasets

    def _versions_after(self, entry: Entry) -> dict[str, str]:
        versions = dict(self.versions)
        for package, version in entry.versions.items():
            used = f"{versions.get(package, version)} and {version}".split(" and ")
            versions[package] = " and ".join(dict.fromkeys(used))
        return versions


def _dataset_after(dataset: Dataset, entry: Entry) -> Dataset:
    models, templates, origins = dataset.models, dataset.templates, dataset.origins
    if entry.defines:
        models, templates = models | entry.models, templates | entry.templates
        origins = {model: file for model, file in origins.items() if model not in entry.models}
    gone = {prompt for model, prompt in entry.dropped if model is None}
    finished = {m: done for m, done in dataset.finished.items() if m not in entry.models}
    changes = {
        "models": models,
        "templates": {name: each for name, each in templates.items() if name not in gone},
        "origins": origins | entry.origins,
        "finished": finished | entry.finished,
    }
    return dataset.model_copy(update=changes)


Named = Mapping[str, Model] | Mapping[str, Template]


def changed_names(then: Named, now: Named) -> list[str]:
    """The names that stand for different things on the two sides."""
    return [n for n in then if n in now and _meaning(then[n]) != _meaning(now[n])]


def _meaning(named: Model | Template) -> object:
    """What makes a model or a prompt another one. More samples leave the earlier ones as are."""
    if isinstance(named, Model):
        return named.identity
    return named.model_dump(exclude={"name", "paper_wording", "samples"})
