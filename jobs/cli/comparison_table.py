"""A comparison in a terminal."""

import json
import logging
from collections.abc import Iterator
from typing import Any

import pandas as pd

from pancasila.analysis.report.formats import number
from pancasila.analysis.scoring.metrics import METRICS, PAPER, Metric
from pancasila.analysis.stats.intervals import ALPHA, POWER
from pancasila.jobs.cli.columns import heading, print_table, say
from pancasila.jobs.cli.terminal import out
from pancasila.jobs.compare.comparison import ANSWERS, Comparison

log = logging.getLogger(__name__)

_HEADERS = ["n", "Before", "After", "Change", "95% interval", "p", "Changed"]


def print_json(comparison: Comparison) -> None:
    """Print a list of the rows. The notes go into each, and to standard error too."""
    rows = comparison.rows.astype(object).where(comparison.rows.notna(), None).to_dict("records")
    for row in rows:
        row |= {"missing": comparison.missing, "notes": comparison.notes}
        if row["metric"] == ANSWERS:
            changed = _of(comparison.moved, row["dataset"], row["prompt"])
            row["items"] = changed[["item", "chose_before", "chose_after"]].to_dict("records")
    out.print(json.dumps(rows, indent=2, allow_nan=False))
    for note in comparison.notes:
        log.info("%s", note)


def print_comparison(comparison: Comparison) -> None:
    several = comparison.rows["dataset"].nunique() > 1
    for (dataset, prompt), rows in comparison.rows.groupby(["dataset", "prompt"], sort=False):
        heading(f"Prompt: {prompt} ({dataset})" if several else f"Prompt: {prompt}")
        by_value, moved = (_of(f, dataset, prompt) for f in (comparison.by_value, comparison.moved))
        if (first := rows.iloc[0])["metric"] == ANSWERS:
            _print_answers(first, moved)
        else:
            _print_scores(rows, by_value, moved, comparison.gate.metric)
    out.print()
    if comparison.rows["p"].notna().any():
        family = "prompts and datasets" if several else "prompts"
        spread = (
            " Lower JSD and Brier are better." if "brier" in {*comparison.rows["metric"]} else ""
        )
        say(
            "Change is after less before; Changed counts items whose answer changed. "
            f"* marks p < {ALPHA} after Holm's correction over the {family}, or over their values."
            + spread
        )
    for note in comparison.notes:
        say(note, "yellow")


def _of(frame: pd.DataFrame, dataset: str, prompt: str) -> pd.DataFrame:
    return frame[(frame["dataset"] == dataset) & (frame["prompt"] == prompt)]


def _print_answers(row: pd.Series, changed: pd.DataFrame) -> None:
    say(
        f"There are no votes to score by. The answer changed on {row.changed:,} of {row.n:,} items."
    )
    if len(changed):
        out.print()
        answers = changed[["item", "chose_before", "chose_after"]].to_numpy().tolist()
        print_table(["Changed", "Before", "After"], answers)


def _print_scores(
    rows: pd.DataFrame, by_value: pd.DataFrame, moved: pd.DataFrame, main: Metric
) -> None:
    print_table(["", *_HEADERS], [_cells(METRICS[r.metric].label, r) for r in rows.itertuples()])
    for row in rows[rows["metric"] == main.name].itertuples():
        say(" ".join(_findings(row, main.label)))
    for metric, own in by_value.groupby("metric", sort=False):
        if metric == main.name or metric not in PAPER:  # the others only echo the main one
            out.print()
            lines = [_cells(row.value, row) for row in own.itertuples()]
            print_table([f"{METRICS[metric].label} by value", *_HEADERS], lines)
    if len(moved):
        out.print()
        headers = ["Moved most", "Answer", f"{main.label} before", f"{main.label} after", "Change"]
        print_table(headers, [_move(row) for row in moved.itertuples()])


def _cells(name: str, row: Any) -> list[str]:
    interval = "n/a" if pd.isna(row.low) else f"{row.low:+z.3f} to {row.high:+z.3f}"
    p = "<0.001" if row.p < 0.001 else number(row.p, 3, "n/a")
    scores = (number(score) for score in (row.before, row.after))
    starred = p + ("*" if row.p_holm < ALPHA else " ")
    return [
        name,
        f"{row.n:,}",
        *scores,
        f"{row.difference:+z.3f}",
        interval,
        starred,
        f"{row.changed:,}",
    ]


def _move(row: Any) -> list[str]:
    answer = f"{row.chose_before} -> {row.chose_after}"
    return [row.item, answer, number(row.before), number(row.after), f"{row.difference:+.3f}"]


def _findings(row: Any, label: str) -> Iterator[str]:
    if pd.isna(row.p):
        yield "There are too few items to test."
    elif row.p_holm < ALPHA:
        way = "towards" if row.difference > 0 else "away from"
        yield f"By {label}, the model moved {way} people."
    else:
        yield f"{label} shows no detectable difference."
    if abs(row.from_invalid) > 1e-9:
        yield (
            f"Of the change, {row.from_invalid:+z.3f} comes only from invalid replies "
            f"({row.invalid_before:.1%} before, {row.invalid_after:.1%} after), and "
            f"{row.difference - row.from_invalid:+z.3f} from other choices."
        )
    else:
        yield "None of the change comes from invalid replies."
    if pd.notna(row.detectable):
        yield (
            f"The smallest difference in {label} that these items would detect, {POWER:.0%} of the "
            f"time, is {row.detectable:.3f}."
        )
