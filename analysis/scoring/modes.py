"""The open-ended study as stored: each option's conflict mode, and each open answer's."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pancasila.analysis.scoring.readings import item_numbers
from pancasila.analysis.scoring.votes import Ints
from pancasila.dilemma import LETTERS, MODES
from pancasila.request import Reply
from pancasila.run import Run
from pancasila.run.asks import Ask
from pancasila.studies.conflict import JudgeStudy

UNJUDGED = len(MODES)


@dataclass(frozen=True)
class Modes:
    tags: Ints
    """Items by options: a place in MODES, or UNJUDGED."""
    taggers: list[str]
    """The judges that tagged options which the dataset left untagged."""
    open: pd.DataFrame
    """Each open ask's model, item, cap, finish, judge and mode, and whether it is missing.

    The texts are large, so `place` points to each among the stored replies.
    """
    departures: dict[str, list[str]]
    """Each departure from the protocol, and who made it."""

    @classmethod
    def of(cls, run: Run, stored: pa.Table) -> Self:
        tags = np.full((len(run.dilemmas), max(len(d.options) for d in run.dilemmas)), UNJUDGED)
        tagged = _verdicts(run, stored, "tag").query("replied")
        tags[tagged["item"], tagged["option"]] = tagged["mode"]
        for item, dilemma in enumerate(run.dilemmas):
            for letter, mode in (dilemma.tki or {}).items():
                tags[item, LETTERS.index(letter)] = MODES.index(mode)

        answers = _study(run, stored, "open", "cap").astype({"cap": str})
        verdicts = _verdicts(run, stored, "judge")[["model", "item", "judge", "due", "mode"]]
        both = answers.merge(verdicts, how="left", on=["model", "item"])
        both["missing"] = both["finish"].isna() | both.pop("due").eq(True)
        both["mode"] = both["mode"].fillna(UNJUDGED).astype(int).mask(both["missing"], UNJUDGED)
        return cls(tags, sorted(tagged["judge"].unique()), both, _departures(stored))


def _departures(stored: pa.Table) -> dict[str, list[str]]:
    table = stored.select(["study", "model", "departures"]).filter(
        pc.field("study").isin(["open", "judge"])
        & (pc.list_value_length(pc.field("departures")) > 0)
    )
    found: dict[str, set[str]] = {}
    for ask in table.to_pylist():
        for departure in ask["departures"]:
            who = ask["model"] if ask["study"] == "open" else "the judge"
            found.setdefault(departure, set()).add(who)
    return {departure: sorted(who) for departure, who in sorted(found.items())}


def _study(run: Run, stored: pa.Table, study: str, *more: str) -> pd.DataFrame:
    own = pc.equal(stored["study"], study)
    table = stored.select(["model", "item", "finish", *more]).filter(own)
    return table.to_pandas().assign(
        item=item_numbers(run.dilemmas, table), place=np.flatnonzero(own)
    )


def _verdicts(run: Run, stored: pa.Table, study: str) -> pd.DataFrame:
    """A judge's asks. One with no key was never put: there was no answer to judge."""
    asks = _study(run, stored, study, "text", "option", "judge", "key")
    # A verdict reads alike whatever it is about, so each distinct one is read once.
    judging, any_ask = JudgeStudy([], run.framework), Ask("judge", "", "", "", "")
    modes = {t: judging.read(any_ask, Reply("", t)) for t in asks["text"].dropna().unique()}
    places = {text: MODES.index(mode) for text, mode in modes.items() if mode}
    return asks.assign(
        mode=asks["text"].map(places).fillna(UNJUDGED).astype(int),
        replied=asks["text"].notna(),
        due=asks["text"].isna() & asks["key"].ne(""),
    )
