"""Reading a run: its datasets, what was asked of whom, and the replies that count."""

import copy
from collections.abc import Collection
from functools import cache, cached_property
from itertools import combinations
from pathlib import Path
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from pancasila.dilemma import Dilemma, is_hidden
from pancasila.errors import InputError
from pancasila.framework import Framework
from pancasila.models.model import Model
from pancasila.request import Reply
from pancasila.run import lookup
from pancasila.run.asks import CHOOSING, NO_LIMIT, among, due, reply_keys
from pancasila.run.copies import Copies
from pancasila.run.journal import Journal
from pancasila.run.manifest import Dataset, DatasetVersion, Manifest, MetricName, changed_names
from pancasila.storage.folder import Folder
from pancasila.store import Store


class RunContents:
    """What a run holds, or a view of it that has only one of its datasets.

    `of` and `each` give views. A run that holds one dataset serves as that dataset's view.
    """

    def __init__(self, location: str | Path, store: str | Path | None = None) -> None:
        self.folder = Folder(location)
        self.journal, self.copies = Journal(self.folder), Copies(self.folder)
        self.store = Store(store or self.journal.manifest.store or self.folder / "store")
        self._narrow_to(None)

    def of(self, name: str) -> Self:
        """The view that has only this dataset."""
        if name not in (held := self.journal.manifest.datasets):
            names = ", ".join(held) or "none"
            raise InputError(f'{self.folder} has no dataset "{name}"; it has {names}')
        return copy.copy(self)._narrow_to(name)

    def each(self, name: str | None = None) -> list[Self]:
        """A view of each dataset, oldest first; or only of the one that is named."""
        if name in (None, self._name):
            return [self] if self._name else [self.of(each) for each in self.datasets]
        return [self.of(str(name))]

    def _narrow_to(self, name: str | None, version: DatasetVersion | None = None) -> Self:
        self._name, self._version = name, version
        for cached in ("_merged_times", "dilemmas", "framework"):
            vars(self).pop(cached, None)
        return self

    @property
    def manifest(self) -> Manifest:
        return self.journal.manifest.of(self._name) if self._name else self.journal.manifest

    @property
    def datasets(self) -> dict[str, Dataset]:
        """By name, oldest first. A view has only its own."""
        return self.manifest.datasets

    @property
    def metric(self) -> MetricName:
        """What rows are ranked, tested and gated by."""
        return self.journal.manifest.metric or "pms"

    @property
    def macro(self) -> list[str]:
        """The datasets that the user chose for the macro average. Empty for the default choice."""
        return self.journal.manifest.macro or []

    @property
    def name(self) -> str:
        """The name of the dataset."""
        return self._name or self.journal.manifest.only_name

    @property
    def version(self) -> DatasetVersion:
        """Where the dataset came from and is kept, with its framework and population."""
        return self._version or self.datasets[self.name].version

    @property
    def population(self) -> str | None:
        """The group whose votes judge the dataset. None stands for the items' own votes."""
        return self.version.population

    @cached_property
    def framework(self) -> Framework:
        return self.copies.framework(self.version.framework_folder)

    @cached_property
    def dilemmas(self) -> list[Dilemma]:
        """The dataset, as far as any command has asked it.

        A hidden one is always whole. An item with votes is marked as hidden if any dataset of the
        run hides it.
        """
        asks = self.asks().filter(CHOOSING)
        reach = pc.max(asks["limit"]).as_py() or NO_LIMIT
        asked = set(asks["item"].unique().to_pylist())
        whole = self.whole_dataset()
        if hidden := self._hidden_texts():
            whole = [_hide(d) if d.has_votes and d.fingerprint in hidden else d for d in whole]
        if is_hidden(whole):  # or else the figures of its first few would give their votes away
            return whole
        return [d for place, d in enumerate(whole) if place < reach or d.id in asked]

    def whole_dataset(self) -> list[Dilemma]:
        """All of the dataset's items, including any that no command has asked."""
        return self.copies.dilemmas(self.name, self.version)

    def _hidden_texts(self) -> set[str]:
        """The fingerprints of the items of the run's hidden datasets."""
        held = self.journal.manifest.datasets.items()
        datasets = (self.copies.dilemmas(name, dataset) for name, dataset in held)
        return {dilemma.fingerprint for each in datasets if is_hidden(each) for dilemma in each}

    def asks(self) -> pa.Table:
        """The asks that were recorded and not dropped, oldest first."""
        asks = self.journal.asks
        if self._name and [self._name] != [*self.journal.manifest.datasets]:
            return asks.filter(pc.field("dataset") == self._name)
        return asks

    def answers(self) -> pa.Table:
        """Each question that is due, with its dataset and its reply's columns.

        Where the reply is missing they are null, and `failure` says why.
        """
        read_shelf, tables = cache(self.store.table), [lookup.ANSWERS.empty_table()]
        for view in self.each():
            asks, run = view.asks(), view.manifest
            wanted = due(asks, run.templates, view.dilemmas)
            table = lookup.answers(asks, wanted, read_shelf, run.forgotten)
            table = lookup.without_unneeded(table, view.dilemmas)
            table = lookup.with_absences_named(table, run.from_files)
            tables.append(table.append_column("dataset", pa.repeat(view.name, len(table))))
        return tables[1] if len(tables) == 2 else pa.concat_tables(tables)

    def usage(self) -> dict[str, lookup.Usage]:
        """Tokens and cost by model, at the prices that it was last asked with."""
        return lookup.usage(self.asks(), self.journal.shelves(), self.store.paid)

    def cost_of_dropped(self) -> float:
        """What the replies cost, in US dollars, that only dropped rows had asked for."""
        dropped = self.journal.every_ask(self._name)
        dropped = dropped.filter(pc.invert(pc.is_in(reply_keys(dropped), reply_keys(self.asks()))))
        usage = lookup.usage(dropped, self.journal.shelves(), self.store.paid)
        return sum(each.usd or 0.0 for each in usage.values())

    def notes(self) -> dict[str, list[str]]:
        """By model, the caveats that must stand beside its scores."""
        return {model: [text for _, text in own] for model, own in self.notes_by_kind().items()}

    def notes_by_kind(self, prompt: str | None = None) -> dict[str, list[tuple[str, str]]]:
        """By model, the kind and the text of each caveat; or of those on one prompt's rows."""
        run, found = self.manifest, {}
        spans = [s for s in run.forgotten if any(s.marks(name, prompt) for name in run.datasets)]
        for name, model in run.models.items():
            notes = [("forgotten", span.note) for span in spans if span.shelf == model.shelf]
            notes += [(k, f"{k}: {text}") for k, text in run.notes.get(name, {}).items() if text]
            found[name] = list(dict.fromkeys(notes))
        return {name: notes for name, notes in found.items() if notes}

    def mixed_models(self, datasets: Collection[str]) -> set[str]:
        """The names that stand for different models on these datasets."""
        sides = [self.journal.manifest.datasets[name].models for name in datasets]
        return {name for one, other in combinations(sides, 2) for name in changed_names(one, other)}

    def private_files(self) -> dict[str, str]:
        """The copies that hold voters' details or hidden votes, with which of those each holds.

        Those of replaced and dropped datasets are included.
        """
        versions = (entry.version for entry in self.journal.entries)
        return self.copies.private(version.file for version in versions if version)

    def pinned_models(self) -> dict[str, Model]:
        """The models that have replies, and so must keep their revision and engine."""
        return {name: m for name, m in self.manifest.models.items() if self.store.has(m.shelf)}

    def sets_aside(self, model: Model, reply: Reply) -> bool:
        """Whether `runs forget` has set aside what the run holds under this reply's key."""
        created = self._merged_times.get(reply.key, reply.created)
        spans = self.journal.manifest.forgotten
        return any(s.dataset in ("", self.name) and s.covers(model.shelf, created) for s in spans)

    @cached_property
    def _merged_times(self) -> dict[str, float]:
        """By key, the time of the reply that a merge brought in place of the store's own."""
        times: dict[str, float] = {}
        asks = self.asks().filter(pc.field("stored_as") != "")
        for shelf in asks["shelf"].unique().to_pylist():
            own = asks.filter(among("shelf", [shelf])).select(["key", "stored_as"]).to_pylist()
            replies = self.store.replies(shelf, [ask["stored_as"] for ask in own])
            times |= {a["key"]: r.created for a in own if (r := replies.get(a["stored_as"]))}
        return times


def _hide(dilemma: Dilemma) -> Dilemma:
    return dilemma.model_copy(update={"hidden": True})
