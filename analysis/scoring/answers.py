"""A run's multiple-choice replies, read into the options that they choose."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pancasila.analysis.scoring.choices import CAUSES, coded, distinct, read_choices
from pancasila.analysis.scoring.distributions import Spread, option_probabilities
from pancasila.analysis.scoring.votes import Floats, Ints, Votes, divide, group_shares
from pancasila.prompts import Template
from pancasila.run import Run

INVALID = -1


@dataclass(frozen=True)
class Answers:
    run: Run
    votes: Votes
    rows: pd.DataFrame
    """The rows of the score table: model, prompt, forced, rotated, samples."""
    asks: pd.DataFrame
    """Each ask that is due: its row and item, whether it is missing, and the failure if so."""
    replies: pd.DataFrame
    """Each reply's row, item, rotation, sample, population, shown letter, choice and cause."""
    raw: pa.Table
    """The same replies as they are stored."""
    places: Ints
    """Their lines in the table that this was made from."""
    stated: Floats
    """Replies by options: 1 for the one chosen, or the shares stated; zeros if invalid."""

    @classmethod
    def of(cls, run: Run, table: pa.Table, population: str | None = None) -> Self:
        """`table` is `run.answers()`, or some of its lines."""
        votes = Votes.of(run.dilemmas, population, run.framework)
        choosing = pc.is_in(table["study"], pa.array(["free", "forced"]))
        table = _where(table.drop_columns(["fingerprint", "shelf", "key", "sent"]), choosing)
        replied = table["text"].is_valid()
        rows, asks = _rows(table)
        asks["item"], asks["missing"] = item_numbers(run, table), ~replied.to_numpy()
        asks["failure"] = table["failure"].to_pandas()

        raw, replies = _where(table, replied), asks[~asks["missing"]].reset_index(drop=True)
        item, rotation = (replies[name].to_numpy() for name in ("item", "rotation"))
        options, positions = votes.options[item], np.arange(votes.shares.shape[1])
        shown, cause, restated = read_choices(run, raw, options, len(positions))
        stated, valid = _as_listed(shown, rotation, options, votes.orders[item]), cause < 0
        replies = replies.drop(columns=["missing", "failure"]).assign(
            population=raw["population"].to_pandas(),
            shown=np.where(valid, shown.argmax(axis=1), INVALID),
            choice=np.where(valid, stated.argmax(axis=1), INVALID),
            cause=pd.Categorical.from_codes(cause, CAUSES),
            restated=restated,
            scored=votes.scored[item],
            as_others=False,
        )
        if population:  # a reply as another group says nothing of this one
            replies["as_others"] = ~replies["population"].isin(["", population])
            replies["scored"] &= ~replies["as_others"]
        places = np.flatnonzero(choosing)[replied.to_numpy()]
        return cls(run, votes, rows, asks, replies, raw, places, stated)

    def column(self, name: str) -> Ints:
        return np.asarray(self.replies[name])

    def template(self, row: int) -> Template:
        return self.run.manifest.templates[self.rows["prompt"].iloc[row]]

    def names_groups(self, row: int) -> bool:
        """Whether the row's prompt is asked once for each population."""
        return self.template(row).names_population

    def per_item(self, values: Floats) -> Floats:
        """Rows by items, from one value a reply: the mean of an item's, or NaN where none."""
        shape = len(self.rows), len(self.votes)
        seen = ~np.isnan(values)
        cell = self._cells[seen]
        sums = np.bincount(cell, values[seen], shape[0] * shape[1]).astype(float)
        return divide(sums, np.bincount(cell, minlength=len(sums))).reshape(shape)

    def per_option(self, values: Floats) -> Floats:
        """Rows by items by options, from replies by options."""
        return np.stack([self.per_item(column) for column in values.T], axis=-1)

    @cached_property
    def people(self) -> Floats:
        """Replies by options: the shares that judge each. A prompt may name whose they are."""
        item, (names, named) = self.column("item"), coded(self.raw["population"])
        people = self.votes.shares[item]
        if any(names):
            first, same = distinct(item, named)
            groups = [(self.run.dilemmas[item[i]], names[named[i]]) for i in first]
            own = group_shares(groups, people.shape[1])[same]
            people = np.where(np.array(names, dtype=bool)[named, None], own, people)
        return np.where(self.column("scored")[:, None], people, np.nan)

    @cached_property
    def judges(self) -> Floats:
        """The same as rows by items by options."""
        return self.per_option(self.people)

    @cached_property
    def chosen(self) -> Floats:
        """Replies by options: 1 for the one chosen. Equal stated shares divide it."""
        top = (self.stated > 0) & (self.stated == _largest(self.stated)[:, None])
        return np.asarray(top / np.maximum(np.einsum("ro->r", top, dtype=float), 1)[:, None])

    @cached_property
    def earned(self) -> Floats:
        """Each reply's PMS: the share of voters who chose what it chose."""
        return self._earning(self.people)

    @cached_property
    def pms(self) -> Floats:
        return self.per_item(self.earned)

    @cached_property
    def as_listed(self) -> Floats:
        """PMS with the options in the dataset's order alone."""
        return self.per_item(np.where(self.column("rotation") == 0, self.earned, np.nan))

    @cached_property
    def mvas(self) -> Floats:
        """Whether the model chose an option with the most votes."""
        favourite = self.people >= _largest(self.people)[:, None] - 1e-12
        return self.per_item(self._earning(favourite.astype(float)))

    @cached_property
    def oracle(self) -> Floats:
        return self.per_item(_largest(self.people))

    @cached_property
    def invalid(self) -> Floats:
        invalid = self.column("choice") == INVALID
        return self.per_item(np.where(self.column("scored"), invalid, np.nan))

    @cached_property
    def picks(self) -> Floats:
        """Rows by items by options: how often each option was chosen."""
        return self.per_option(np.where(self.column("as_others")[:, None], np.nan, self.chosen))

    @cached_property
    def by_order(self) -> Floats:
        """Rows by items by orders: a code for the commonest answer; 0 if invalid, NaN if none."""
        rotation = self.column("rotation")
        answers = np.column_stack([self.column("choice") == INVALID, self.chosen])
        bits, orders = np.array([0, *2 ** np.arange(self.chosen.shape[1])]), []
        for order in range(rotation.max(initial=0) + 1):
            counts = (rotation == order) & ~self.column("as_others")
            used = self.per_option(np.where(counts[:, None], answers, np.nan))
            most = used.max(axis=-1)
            orders.append((used >= most[..., None] - 1e-12) @ bits + 0 * most)
        return np.stack(orders, axis=-1)

    @cached_property
    def probabilities(self) -> Floats:
        """Replies by options, from the first token and not normalised; NaN where none is stored."""
        shown = option_probabilities(self.raw["logprobs"], self.stated.shape[1])
        item, rotation = self.column("item"), self.column("rotation")
        return _as_listed(shown, rotation, self.votes.options[item], self.votes.orders[item])

    @cached_property
    def spread(self) -> Spread:
        return Spread(self)

    @cached_property
    def _cells(self) -> Ints:
        return self.column("row") * len(self.votes) + self.column("item")

    def _earning(self, worth: Floats) -> Floats:
        """0 for an invalid reply, and NaN for one that no votes judge."""
        return np.where(self.column("scored"), np.einsum("ro,ro->r", self.chosen, worth), np.nan)


def item_numbers(run: Run, table: pa.Table) -> Ints:
    """Each ask's place in `run.dilemmas`."""
    ids = pa.array([dilemma.id for dilemma in run.dilemmas], pa.string())
    return np.asarray(pc.index_in(table["item"], ids).to_numpy(), dtype=np.int64)


def _rows(table: pa.Table) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The score table's rows, and each ask's row, rotation and sample."""
    first, same = distinct(*(coded(table[name])[1] for name in ("study", "prompt", "model")))
    rows = table.select(["study", "prompt", "model"]).take(first).to_pandas()
    rows.insert(0, "forced", rows.pop("study") == "forced")
    rows = rows.sort_values(["forced", "prompt", "model"])
    row = np.argsort(rows.index)[same]
    rotation, sample = table["rotation"].to_numpy().astype(np.int64), coded(table["sample"])[1]
    rows = rows.reset_index(drop=True).assign(
        rotated=np.bincount(row, rotation, len(rows)) > 0,
        samples=np.bincount(row[distinct(row, sample)[0]], minlength=len(rows)),
    )
    return rows, pd.DataFrame({"row": row, "rotation": rotation, "sample": sample})


def _where(table: pa.Table, mask: pa.ChunkedArray) -> pa.Table:
    return table if pc.all(mask).as_py() else table.filter(mask)  # filtering copies every text


def _largest(values: Floats) -> Floats:
    """Each line's largest. On short lines, this is ten times as quick as `max(axis=1)`."""
    return np.asarray(np.maximum.reduce(list(values.T)))


def _as_listed(shown: Floats, rotation: Ints, options: Ints, orders: Ints) -> Floats:
    """Replies by options in the dataset's order, from positions as shown."""
    exists = np.arange(shown.shape[1]) < options[:, None]
    if rotation.any():
        own, moving = np.arange(shown.shape[1]), orders[:, None]
        position = np.where(own < moving, (own - rotation[:, None]) % moving, own)
        shown = np.take_along_axis(shown, position, axis=1)
    return np.asarray(shown * exists)
