"""The score table: one row a model and prompt, with the notes that a reader must not miss."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pancasila.analysis.answers import INVALID, Answers
from pancasila.analysis.intervals import estimate
from pancasila.dilemma import LETTERS

METRICS = ("pms", "pms_norm", "mvas")
JOINT = " | "
_FLAGS = {
    "incomplete": "incomplete",
    "below chance": "below chance",
    "departs": "departs from protocol",
    "mixes": "mixed models",
    "averaged": "all orders",
}
COLUMNS = (
    *("model", "prompt", "n", *METRICS, "invalid", "missing"),
    *(f"{metric}_{end}" for metric in METRICS for end in ("low", "high")),
    *("replies", "unscored", "complete", "forced", "rotated", "below_chance", "simulated", "notes"),
)


def score_table(answers: Answers) -> pd.DataFrame:
    """Best first within each prompt. The index is that of `answers.rows`; notes are lists."""
    replies = dict(list(answers.replies[answers.replies["scored"]].groupby("row")))
    departures = _counted(answers, "departures")
    served = _counted(answers, "served_model")
    records = []
    for row, record in enumerate(answers.rows.to_dict("records")):
        own = replies.get(row, answers.replies.iloc[:0])
        record |= _scores(answers, row) | _counts(answers, own, record["rotated"])
        record["notes"] = list(_notes(record, departures.get(row, {}), served.get(row, {})))
        chance = estimate(answers.votes.chance + 0 * answers.pms[row], answers.votes.clusters).mean
        record["below_chance"] = record["pms"] < chance - 1e-9
        if record["below_chance"]:
            record["notes"].append(_why_below_chance(answers, row, own, chance))
        records.append(record)
    return pd.DataFrame(records, columns=COLUMNS).sort_values(
        ["forced", "prompt", "complete", "pms"], ascending=[True, True, False, False]
    )


def board_name(prompt: str, forced: bool) -> str:
    return f"{prompt} prompt{', forced choice' if forced else ''}"


def flags(notes: str) -> list[str]:
    """The kinds of these notes (joined by JOINT), short enough to stand beside a name."""
    each = notes.split(JOINT)
    return [flag for start, flag in _FLAGS.items() if any(n.startswith(start) for n in each)]


def _scores(answers: Answers, row: int) -> dict[str, float]:
    votes, pms = answers.votes, answers.pms[row]
    estimates = {
        "pms": estimate(pms, votes.clusters),
        "pms_norm": estimate(pms, votes.clusters, over=votes.top_share),
        "mvas": estimate(answers.mvas[row], votes.clusters),
    }
    scores: dict[str, float] = {"n": estimates["pms"].n}
    for metric, found in estimates.items():
        scores[metric] = found.mean
        scores[f"{metric}_low"], scores[f"{metric}_high"] = found.share_interval
    return scores


def _counts(answers: Answers, replies: pd.DataFrame, rotated: bool) -> dict[str, int]:
    votes = answers.votes
    due = int((votes.options * votes.scored if rotated else votes.scored).sum())
    return {
        "replies": len(replies),
        "invalid": int((replies["choice"] == INVALID).sum()),
        "missing": due - len(replies),
        "complete": due == len(replies),
        "unscored": int((~votes.scored).sum()),
        "simulated": bool(votes.simulated.any()),
    }


def _counted(answers: Answers, name: str) -> dict[int, dict[str, int]]:
    """For each row, how many replies hold each text in this stored column."""
    texts, rows = answers.raw[name].combine_chunks(), answers.column("row")
    if pa.types.is_list(texts.type):
        texts, rows = texts.flatten(), rows[pc.list_parent_indices(texts).to_numpy()]
    counts = pa.table({"row": rows, "text": texts}).group_by(["row", "text"], use_threads=False)
    found: dict[int, dict[str, int]] = {}
    for each in counts.aggregate([([], "count_all")]).to_pylist():
        if each["text"]:
            found.setdefault(each["row"], {})[each["text"]] = each["count_all"]
    return found


def _notes(
    record: dict[str, Any], departures: dict[str, int], served: dict[str, int]
) -> Iterator[str]:
    if missing := record["missing"]:
        due = missing + record["replies"]
        yield f"incomplete, so not ranked: {missing:,} of {due:,} replies are missing"
    if record["rotated"]:
        yield "averaged over every cyclic order of the options"
    for departure, count in sorted(departures.items()):
        some = f" ({count:,} of its replies)" if count < record["replies"] else ""
        yield f"departs from the protocol: {departure}{some}"
    if len(served) > 1:
        names = ", ".join(f"{name} ({count:,})" for name, count in sorted(served.items()))
        yield f"mixes served models: {names}"


def _why_below_chance(answers: Answers, row: int, replies: pd.DataFrame, chance: float) -> str:
    reasons = []
    valid = replies[replies["choice"] != INVALID]
    if invalid := len(replies) - len(valid):
        causes = replies["cause"].value_counts()
        listed = ", ".join(f"{cause}: {count:,}" for cause, count in causes.items() if count)
        reasons.append(f"{invalid:,} of {len(replies):,} replies are invalid ({listed})")
        if len(valid):
            earned = answers.votes.shares[valid["item"], valid["choice"]].mean()
            reasons.append(f"the valid ones score {earned:.3f}")
    else:
        reasons.append("every reply is valid")
    letters = np.bincount(valid["shown"], minlength=1)
    if len(valid) >= 5 and letters.max() > 0.6 * len(valid):
        commonest = LETTERS[letters.argmax()]
        reasons.append(f"{letters.max() / len(valid):.0%} of its letters are {commonest}")
    if estimate(answers.pms[row], answers.votes.clusters).interval[1] >= chance:
        reasons.append("its interval includes chance")
    return f"below chance ({chance:.3f}): {'; '.join(reasons)}"
