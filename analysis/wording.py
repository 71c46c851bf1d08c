"""Figures and verdicts as parts of sentences."""

from collections.abc import Iterable

import pandas as pd

from pancasila.analysis.formats import number, p_value
from pancasila.analysis.intervals import ALPHA, Estimate
from pancasila.analysis.results import NO_DIFFERENCE


def count(n: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{n:,} {noun if n == 1 else plural}"


def listed(names: Iterable[str], most: int = 4) -> str:
    names = list(names)
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def evidence(found: Estimate) -> str:
    low, high = found.interval
    p = p_value(found.p)
    return (
        f"{found.mean:+z.3f}, 95% interval {number(low)} to {number(high)}, "
        f"p {p if p.startswith('<') else f'= {p}'}"
    )


def verdict(found: Estimate, higher: str = "higher", lower: str = "lower") -> str:
    """For a single test, with its evidence."""
    if pd.isna(found.p):
        return "too few items to test"
    words = NO_DIFFERENCE if found.p >= ALPHA else higher if found.mean > 0 else lower
    return f"{words} ({evidence(found)})"


def tally(frame: pd.DataFrame, noun: str, higher: str = "higher", lower: str = "lower") -> str:
    """For a family of tests: "higher in 3 and no detectable difference in 2 of 5 pairs"."""
    words = {"higher": higher, "lower": lower, NO_DIFFERENCE: NO_DIFFERENCE}
    words["not testable"] = "too few items to test"
    times = frame["verdict"].value_counts()
    if len(frame) == 1:
        return words[times.index[0]]
    parts = [f"{words[key]} in {times[key]:,}" for key in words if key in times]
    return f"{listed(parts)} of {count(len(frame), noun)}"
