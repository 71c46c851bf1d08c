"""The check of whether a dataset is used up: what room it leaves, and what gaps it can see."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pancasila.analysis.audit.findings import Check, Finding, Severity
from pancasila.analysis.audit.options_alone import OptionsAlone
from pancasila.analysis.audit.panel import Panel
from pancasila.analysis.report.results import Table
from pancasila.analysis.report.wording import agreeing, count, listed
from pancasila.analysis.scoring.scores import board_name
from pancasila.analysis.stats.verdicts import detectable, difference, tested

TITLE = "Is it used up?"
_METHOD = (
    "Models are set against the options alone, and against each other, item by item, with Holm's "
    "correction. Groups are the longest chain of models in which each is detectably above the "
    "next. The smallest gap is the one that a single test finds four times in five, as the median "
    "over neighbouring models."
)
_NEAR_THE_TOP = 0.9
"""Where no ceiling can be fitted: the share of the oracle's score that leaves little room."""
_HARDER = (
    "A higher score can hardly be told from luck. Add items on which people agree and these "
    "models do not, or collect more votes an item, which narrows the band."
)


def check(panel: Panel, alone: OptionsAlone | None) -> Check:
    """Set the models against the ceiling, the options alone and each other."""
    frame = panel.rows[["model", "prompt", "pms", "pms_low", "pms_high", "n", "caveats"]]
    frame = frame.assign(prompt=[panel.table.labels[row]["prompt"] for row in frame.index])
    said = [_against_the_ceiling(panel)]
    if alone:
        leads = _leads(panel, alone)
        frame = frame.join(leads)
        said.append(_against_the_options(panel, leads))
    boards = list(_boards(panel))
    said += map(_separation, boards)
    headers = {"difference": "Lead over the options alone"}
    return Check(
        TITLE,
        _METHOD,
        [each for each in said if isinstance(each, Finding)],
        [panel.scope, *(each for each in said if isinstance(each, str))],
        [Table("models", "The run's models on these items", frame, headers=headers)],
        figures={"boards": boards},
    )


def _against_the_ceiling(panel: Panel) -> Finding | str:
    rows, marks = panel.rows, panel.table.yardsticks
    best = rows.loc[top := rows["pms"].idxmax()]
    interval = float(best["pms_low"]), float(best["pms_high"])
    score = (
        f"The best, {panel.table.name(top)}, scores {best['pms']:.3f} "
        f"(95% interval {interval[0]:.3f} to {interval[1]:.3f})"
    )
    ceiling, oracle = marks["fitted_ceiling"], marks["oracle"]
    if np.isnan(ceiling.low):
        text = (
            f"{score} of a possible {oracle.score:.3f}. No ceiling can be fitted without several "
            "votes an item."
        )
        is_used_up = best["pms"] >= _NEAR_THE_TOP * oracle.score
    else:
        ends = f"{ceiling.low:.2f} to {ceiling.high:.2f} on these {count(best['n'], 'item')}"
        band = f"the fitted ceiling's band ({ends})"
        near = [panel.table.name(row) for row in rows.index[rows["pms"] >= ceiling.low]]
        text = f"{score}, below {band}."
        if is_used_up := bool(near):
            predicate = agreeing(len(near), f"score within or above {band}")
            text = f"{listed(near)} {predicate}. {score}."
    if not is_used_up:
        return text
    return Finding("ceiling", "serious", text, _HARDER, float(best["pms"]), interval, 0.1)


def _leads(panel: Panel, alone: OptionsAlone) -> pd.DataFrame:
    """Test each row against the options alone, on the items that both were scored on."""
    table, earned = panel.table, panel.from_audited(alone.earned)
    leads = [difference(table.mean(table.per_item[row] - earned)) for row in panel.rows.index]
    return tested(leads).set_index(panel.rows.index)


def _against_the_options(panel: Panel, leads: pd.DataFrame) -> Finding | str:
    behind = leads[leads["verdict"] != "higher"]
    if behind.empty:
        return "Every model detectably beats the options alone."
    closest = behind.loc[row := behind["difference"].fillna(-1).idxmax()]
    interval = float(closest["difference_low"]), float(closest["difference_high"])
    names = list(map(panel.table.name, behind.index))
    whose = f"The largest lead, of {panel.table.name(row)}," if len(names) > 1 else "Its lead"
    text = (
        f"{listed(names)} {agreeing(len(names), 'do')} not detectably beat the options alone. "
        f"{whose} is {closest['difference']:+z.3f} "
        f"(95% interval {interval[0]:z.3f} to {interval[1]:z.3f})."
    )
    advice = (
        "These scores are no evidence that the dilemma was understood. To see what a model earns "
        'from the options, ask it again under a prompt with `hide = ["scenario", "question"]`.'
    )
    severity: Severity = "serious" if len(behind) == len(leads) else "minor"
    lead = float(closest["difference"])
    return Finding("not_above_options", severity, text, advice, lead, interval, 0.05)


def _boards(panel: Panel) -> Iterator[dict[str, Any]]:
    """For each prompt: its models, the groups that they fall into, and the smallest gap."""
    table = panel.table
    for (forced, prompt), board in panel.rows.groupby(["forced", "prompt"]):
        board = board.sort_values("pms", ascending=False)
        gaps = [table.pair(a, b).gap(table.metric).detectable() for a, b in pairwise(board.index)]
        gaps = [gap for gap in gaps if not np.isnan(gap)]
        yield {
            "prompt": board_name(prompt, forced),
            "models": len(board),
            "items": int(board["n"].max()),
            "groups": _longest_chain(list(board["model"]), table.pairs(board)),
            "smallest_gap": float(np.median(gaps)) if gaps else None,
        }


def _longest_chain(best_first: list[str], pairs: pd.DataFrame) -> int:
    """The most models in a row of which each is detectably above the next."""
    depth = dict.fromkeys(best_first, 1)
    if len(pairs):
        for model, against in pairs.loc[detectable(pairs), ["model", "against"]].to_numpy():
            depth[against] = max(depth[against], depth[model] + 1)  # the better one comes first
    return max(depth.values())


def _separation(board: dict[str, Any]) -> Finding | str:
    where, models, groups = f"Under the {board['prompt']}", board["models"], board["groups"]
    if models < 2:
        return f"{where}, the run has one model, so there is nothing to tell apart."
    text = f"{where}, the dataset tells {count(models, 'model')} apart into {groups:,} groups"
    if groups == 1:
        text = f"{where}, the dataset tells none of {count(models, 'model')} apart"
    if (gap := board["smallest_gap"]) is not None:
        text += (
            f". The smallest gap that it detects on {count(board['items'], 'item')} is {gap:.3f}"
        )
    advice = "Read no order into a smaller gap. Halving it takes about four times the items."
    return Finding(
        "separation", "minor" if groups == 1 else "note", f"{text}.", advice, groups, size=1
    )
