"""The open-ended study as stored: each option's conflict mode, and each open answer's."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pancasila.analysis.answers import item_numbers
from pancasila.analysis.votes import Ints
from pancasila.dilemma import LETTERS, MODES
from pancasila.run import Run
from pancasila.tki import read_mode

UNJUDGED = len(MODES)


@dataclass(frozen=True)
class Modes:
    tags: Ints
    """Items by options: a place in MODES, or UNJUDGED."""
    taggers: list[str]
    """The judges that tagged options which the dataset left untagged."""
    judge_departures: list[str]
    open: pd.DataFrame
    """Each open ask's model, item, cap, text, finish, departures, judge, mode, and if missing."""

    @classmethod
    def of(cls, run: Run, stored: pa.Table) -> Self:
        tags = np.full((len(run.dilemmas), max(len(d.options) for d in run.dilemmas)), UNJUDGED)
        tagged = _verdicts(run, stored, "tag").query("replied")
        tags[tagged["item"], tagged["rotation"]] = tagged["mode"]
        for item, dilemma in enumerate(run.dilemmas):
            for letter, mode in (dilemma.tki or {}).items():
                tags[item, LETTERS.index(letter)] = MODES.index(mode)

        answers = _study(run, stored, "open", "departures").rename(columns={"sample": "cap"})
        verdicts = _verdicts(run, stored, "judge")[["model", "item", "judge", "due", "mode"]]
        both = answers.merge(verdicts, how="left", on=["model", "item"])
        both["missing"] = both["text"].isna() | both.pop("due").eq(True)
        both["mode"] = both["mode"].fillna(UNJUDGED).astype(int).mask(both["missing"], UNJUDGED)
        departures = stored["departures"].filter(pc.equal(stored["study"], "judge"))
        departed = sorted(pc.list_flatten(departures).unique().to_pylist())
        return cls(tags, sorted(tagged["judge"].unique()), departed, both)


def _study(run: Run, stored: pa.Table, study: str, *more: str) -> pd.DataFrame:
    table = stored.select(["model", "item", "sample", "text", "finish", *more])
    table = table.filter(pc.equal(stored["study"], study))
    return table.to_pandas().assign(item=item_numbers(run, table))


def _verdicts(run: Run, stored: pa.Table, study: str) -> pd.DataFrame:
    """A judge's asks. One with no key was never put: there was no answer to judge."""
    asks = _study(run, stored, study, "rotation", "key").rename(columns={"sample": "judge"})
    modes = {text: read_mode(text) for text in asks["text"].dropna().unique()}
    places = {text: MODES.index(mode) for text, mode in modes.items() if mode}
    return asks.assign(
        mode=asks["text"].map(places).fillna(UNJUDGED).astype(int),
        replied=asks["text"].notna(),
        due=asks["text"].isna() & asks["key"].ne(""),
    )
