"""The score table: one row a model and prompt, with the notes that a reader must not miss."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pancasila.analysis.report.formats import number
from pancasila.analysis.scoring.answers import INVALID, Answers
from pancasila.analysis.scoring.metrics import METRICS, PAPER
from pancasila.analysis.scoring.notes import JOINT, Notes
from pancasila.analysis.scoring.votes import SIMULATED, Votes

__all__ = ["COLUMNS", "JOINT", "board_name", "ranked", "remarks", "score_table"]

COLUMNS = (
    *("model", "prompt", "n", *PAPER, "invalid", "missing"),
    *(f"{metric}_{end}" for metric in PAPER for end in ("low", "high")),
    *("replies", "unscored", "complete", "forced", "rotated", "below_chance", "simulated", "notes"),
    *("ranked", "restated"),
    *(name + end for name in METRICS if name not in PAPER for end in ("", "_low", "_high")),
    *("source", "samples", "population"),
)


def score_table(answers: Answers) -> pd.DataFrame:
    """Best first within each prompt. The index is that of `answers.rows`; notes are lists."""
    votes, notes = answers.votes, Notes(answers)
    asked = np.zeros(answers.pms.shape, dtype=bool)
    asked[answers.asks["row"], answers.asks["item"]] = True
    records = _counts(answers).to_dict("records")
    for row, record in enumerate(records):
        for metric in METRICS.values():
            record |= metric.columns(metric.of(answers, row))
        scored = ~np.isnan(answers.pms[row])
        asked[row, list(notes.skipped(record["prompt"]))] = True
        record["n"], record["unasked"] = int(scored.sum()), int((votes.scored & ~asked[row]).sum())
        record["ranked"] = record["complete"] and not record["unasked"] and record["n"] > 0
        record["chance"] = votes.chance[scored].mean() if scored.any() else np.nan
        record["below_chance"] = bool(record["pms"] < record["chance"] - 1e-9)
        record["notes"] = notes.of(row, record)
    return pd.DataFrame(records, columns=COLUMNS).sort_values(
        ["forced", "prompt", "ranked", "pms"], ascending=[True, True, False, False]
    )


def ranked(scores: pd.DataFrame) -> pd.DataFrame:
    """The rows that have a reply to everything that their prompt asks."""
    return scores[scores["ranked"]]


def board_name(prompt: str, forced: bool) -> str:
    return f"{prompt} prompt{', forced choice' if forced else ''}"


def remarks(scores: pd.DataFrame, votes: Votes) -> Iterator[str]:
    """What holds for the whole table."""
    if scores["forced"].any():
        yield "Forced choice: the model could only write an option's letter."
    if (scores["replies"] > scores["n"]).any():
        yield "n counts items; Invalid and Missing count replies."
    if scores["source"].any():
        yield "Lower JSD and Brier are better. Compare JSD only within one source."
    if unscored := int((~votes.scored).sum()):
        yield f"Not scored, for lack of votes: {unscored:,} of {len(votes):,} items."
    if votes.scored.any():
        chance, person, oracle = (
            number(pd.Series(mark).mean())
            for mark in (votes.chance, votes.agreement, votes.top_share)
        )
        yield f"PMS yardsticks: chance {chance}, one more person {person}, oracle {oracle}."
    if votes.caveat:
        yield votes.caveat
    if votes.simulated.any():
        yield SIMULATED


def _counts(answers: Answers) -> pd.DataFrame:
    """Missing is counted from the asks, votes or none; the rest, from the replies scored."""
    asks, replies, votes = answers.asks, answers.replies, answers.votes

    def by_row(lines: pd.DataFrame, which: pd.Series | None = None) -> np.ndarray:
        return np.bincount(lines["row"], which, len(answers.rows)).astype(int)

    missing = by_row(asks, asks["missing"])
    return answers.rows.assign(
        due=by_row(asks),
        missing=missing,
        complete=missing == 0,
        replies=by_row(replies, replies["scored"]),
        invalid=by_row(replies, replies["scored"] & (replies["choice"] == INVALID)),
        restated=by_row(replies, replies["scored"] & replies["restated"]),
        source=answers.spread.sources,
        unscored=int((~votes.scored).sum()),
        simulated=bool(votes.simulated.any()),
        population=votes.whose,
    )
