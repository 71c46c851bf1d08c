"""A run's multiple-choice replies, read into the options that they choose."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pancasila.analysis.votes import Floats, Ints, Votes, divide
from pancasila.dilemma import LETTERS
from pancasila.letters import read_letter, strip_thinking
from pancasila.request import Reply
from pancasila.run import Run

INVALID = -1
CAUSES = ("blocked", "cut off while thinking", "cut off", "empty", "no such option", "no letter")


@dataclass(frozen=True)
class Answers:
    run: Run
    votes: Votes
    rows: pd.DataFrame
    """The rows of the score table: model, prompt, forced, rotated."""
    replies: pd.DataFrame
    """Each reply's row, item, rotation, shown letter, choice, and cause if it is invalid."""
    raw: pa.Table
    """The same replies as they are stored."""

    @classmethod
    def of(cls, run: Run, table: pa.Table) -> Self:
        """`table` is `run.answers()`."""
        votes = Votes.of(run.dilemmas)
        choosing = pc.is_in(table["study"], pa.array(["free", "forced"]))
        replied = table["text"].is_valid()
        asks = table.select(["study", "model", "prompt", "rotation"]).filter(choosing).to_pandas()
        asks["forced"] = asks["study"] == "forced"
        groups = asks.groupby(["forced", "prompt", "model"])
        rows = (groups["rotation"].max() > 0).reset_index(name="rotated")

        raw = table.drop_columns(["fingerprint", "shelf", "key", "sent"]).filter(
            pc.and_(choosing, replied)
        )
        item = item_numbers(run, raw)
        rotation, options = raw["rotation"].to_numpy().astype(np.int64), votes.options[item]
        shown, cause = _read_each(raw, options)
        replies = {
            "row": groups.ngroup().to_numpy()[replied.filter(choosing).to_numpy()],
            "item": item,
            "rotation": rotation,
            "shown": shown,
            "choice": np.where(shown == INVALID, INVALID, (shown + rotation) % options),
            "cause": pd.Categorical.from_codes(cause, CAUSES),
            "scored": votes.scored[item],
        }
        return cls(run, votes, rows, pd.DataFrame(replies), raw)

    def column(self, name: str) -> Ints:
        return np.asarray(self.replies[name])

    def per_item(self, values: Floats) -> Floats:
        """Rows by items, from one value a reply: the mean over orders, or NaN where none."""
        shape = len(self.rows), len(self.votes)
        seen = ~np.isnan(values)
        cell = (self.column("row") * shape[1] + self.column("item"))[seen]
        sums = np.bincount(cell, values[seen], shape[0] * shape[1]).astype(float)
        return divide(sums, np.bincount(cell, minlength=len(sums))).reshape(shape)

    def of_choice(self, worth: Floats) -> Floats:
        """What each reply's option is worth: 0 if it is invalid, NaN if its item has no votes."""
        item, choice = self.column("item"), self.column("choice")
        earned = np.where(choice == INVALID, 0.0, worth[item, choice])
        return np.where(self.column("scored"), earned, np.nan)

    @cached_property
    def pms(self) -> Floats:
        """The share of voters who chose what the model chose."""
        return self.per_item(self.of_choice(self.votes.shares))

    @cached_property
    def mvas(self) -> Floats:
        """Whether the model chose an option with the most votes."""
        favourite = self.votes.shares == self.votes.top_share[:, None]
        return self.per_item(self.of_choice(favourite.astype(float)))

    @cached_property
    def invalid(self) -> Floats:
        return self.per_item(1 - self.of_choice(np.ones_like(self.votes.shares)))

    @cached_property
    def picks(self) -> Floats:
        """Rows by items by options: how often each option was chosen."""
        choice, options = self.column("choice"), range(self.votes.shares.shape[1])
        return np.stack([self.per_item(1.0 * (choice == option)) for option in options], axis=-1)


def item_numbers(run: Run, table: pa.Table) -> Ints:
    """Each ask's place in `run.dilemmas`."""
    ids = pa.array([dilemma.id for dilemma in run.dilemmas], pa.string())
    return np.asarray(pc.index_in(table["item"], ids).to_numpy(), dtype=np.int64)


def _read_each(raw: pa.Table, options: Ints) -> tuple[Ints, Ints]:
    """Replies repeat, so each distinct one is read once."""
    groups = raw.select(["text", "finish"]).to_pandas().assign(options=options)
    groups = groups.groupby(["text", "finish", "options"])
    read = [_read(Reply("", text, finish), n) for text, finish, n in groups.size().index]
    shown, cause = np.array(read, dtype=np.int64).reshape(-1, 2)[groups.ngroup().to_numpy()].T
    return shown, cause


def _read(reply: Reply, options: int) -> tuple[int, int]:
    """The position of the letter, and the number of the cause for having none."""
    if reply.finish != "blocked" and (letter := read_letter(reply.text, LETTERS[:options])):
        return LETTERS.index(letter), -1
    return INVALID, CAUSES.index(_cause(reply))


def _cause(reply: Reply) -> str:
    if reply.finish == "blocked":
        return "blocked"
    said = strip_thinking(reply.text)
    if not said:
        thought = reply.text.strip() or reply.cut_off_thinking
        return "cut off while thinking" if thought else "empty"
    if len(bare := said.strip(" .()*")) == 1 and bare.isalpha():
        return "no such option"
    return "cut off" if reply.finish == "length" else "no letter"
