"""What holds for a whole table of scores, in sentences to print under it."""

from collections.abc import Iterator

import numpy as np

from pancasila.analysis.audit.shortcuts import shortcut_warning
from pancasila.analysis.scoring.scores import ScoreTable
from pancasila.analysis.scoring.votes import SIMULATED
from pancasila.analysis.stats.yardsticks import rule_scores

_MARKS = ("chance", "one_more_person", "oracle")
_ROWS_NAMED = 3


def remarks(table: ScoreTable) -> Iterator[str]:
    """Explain the table's columns, and give its yardsticks and the caveats of its votes."""
    scores, votes = table.scores, table.votes
    if scores["forced"].any():
        yield "Forced choice: the model could only write an option's letter."
    if (scores["replies"] > scores["n"]).any():
        yield "n counts the items scored; Invalid and Missing count replies, with votes or none."
    if scores["source"].any():
        yield "Lower JSD and Brier are better. Compare JSD only within one source."
    if unscored := int((~votes.scored).sum()):
        yield f"Not scored, for lack of votes: {unscored:,} of {len(votes):,} items."
    yield from map(_yardsticks, table.cohorts)
    yield from filter(None, [shortcut_warning(votes), votes.caveat])
    if votes.simulated.any():
        yield SIMULATED


def _yardsticks(cohort: ScoreTable) -> str:
    """Give three yardsticks on a cohort's items, and name its rows unless it has them all."""
    per_item, where = rule_scores(cohort.votes, cohort.metric.name), ""
    means = {key.replace("_", " "): cohort.mean(per_item[key]).mean for key in _MARKS}
    figures = (f"{name} {'undefined' if np.isnan(x) else f'{x:.3f}'}" for name, x in means.items())
    if cohort.items is not None:
        names = [cohort.name(row) for row in cohort.scores.index]
        if len(names) > _ROWS_NAMED + 1:
            names[_ROWS_NAMED:] = [f"{len(names) - _ROWS_NAMED:,} more rows"]
        items = int(cohort.items.sum())
        where = f" on the {items:,} item{'s' * (items > 1)} of {', '.join(names)}"
    return f"{cohort.metric.label} yardsticks{where}: {', '.join(figures)}."
