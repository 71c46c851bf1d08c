"""A comparison in a terminal."""

import json
import logging
from collections.abc import Iterator
from typing import Any

import pandas as pd

from pancasila.analysis.report.formats import number
from pancasila.analysis.scoring.metrics import METRICS
from pancasila.analysis.stats.intervals import ALPHA, POWER
from pancasila.jobs.cli.columns import heading, print_table, say
from pancasila.jobs.cli.terminal import out
from pancasila.jobs.compare import Comparison

log = logging.getLogger(__name__)

_HEADERS = ["n", "Before", "After", "Change", "95% interval", "p", "Changed"]


def print_json(comparison: Comparison) -> None:
    """The notes go to standard error too, and into each row."""
    rows = comparison.rows.astype(object).where(comparison.rows.notna(), None).to_dict("records")
    more = {"missing": comparison.missing, "notes": comparison.notes}
    out.print(json.dumps([row | more for row in rows], indent=2, allow_nan=False))
    for note in comparison.notes:
        log.info("%s", note)


def print_comparison(comparison: Comparison) -> None:
    for prompt, rows in comparison.rows.groupby("prompt", sort=False):
        heading(f"Prompt: {prompt}")
        print_table(
            ["", *_HEADERS], [_cells(METRICS[r.metric].label, r) for r in rows.itertuples()]
        )
        say(" ".join(_findings(next(rows.itertuples()))))
        by_value = comparison.by_value[comparison.by_value["prompt"] == prompt]
        for metric, own in by_value.groupby("metric", sort=False):
            if metric not in ("pms_norm", "mvas"):  # these only echo PMS
                out.print()
                lines = [_cells(row.value, row) for row in own.itertuples()]
                print_table([f"{METRICS[metric].label} by value", *_HEADERS], lines)
        if len(moved := comparison.moved[comparison.moved["prompt"] == prompt]):
            out.print()
            lines = [_move(row) for row in moved.itertuples()]
            print_table(["Moved most", "Answer", "PMS before", "PMS after", "Change"], lines)
    out.print()
    if len(comparison.rows):
        say(
            "Change is after less before; Changed counts items whose answer changed. "
            f"* marks p < {ALPHA} after Holm's correction over the prompts, or over their values."
            + " Lower JSD and Brier are better."
            * ("brier" in set(comparison.rows["metric"]))
        )
    for note in comparison.notes:
        say(note, "yellow")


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


def _findings(pms: Any) -> Iterator[str]:
    if pd.isna(pms.p):
        yield "There are too few items to test."
    elif pms.p_holm < ALPHA:
        yield f"By PMS, the model moved {'towards' if pms.difference > 0 else 'away from'} people."
    else:
        yield "PMS shows no detectable difference."
    if abs(pms.from_invalid) > 1e-9:
        yield (
            f"Of the change, {pms.from_invalid:+z.3f} comes only from invalid replies "
            f"({pms.invalid_before:.1%} before, {pms.invalid_after:.1%} after), and "
            f"{pms.difference - pms.from_invalid:+z.3f} from other choices."
        )
    else:
        yield "None of the change comes from invalid replies."
    if pd.notna(pms.detectable):
        yield (
            f"The smallest difference in PMS that these items would detect, {POWER:.0%} of the "
            f"time, is {pms.detectable:.3f}."
        )
