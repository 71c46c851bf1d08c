"""Figures and verdicts as parts of sentences."""

from collections.abc import Iterable

import pandas as pd

from pancasila.analysis.report.formats import number
from pancasila.analysis.stats.intervals import ALPHA, Estimate
from pancasila.analysis.stats.verdicts import NO_DIFFERENCE

_ALIKE = f"show {NO_DIFFERENCE}"
_UNTESTED = "have too few items to test"


def count(n: int, noun: str) -> str:
    plural = noun[:-1] + "ies" if noun.endswith("y") else noun + "s"
    return f"{n:,} {noun if n == 1 else plural}"


def capitalised(text: str) -> str:
    return text[:1].upper() + text[1:]


def listed(names: Iterable[str], most: int = 4) -> str:
    names = list(names)
    if len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} more"]
    return " and ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))


def verdict(found: Estimate, higher: str, lower: str, where: str = "") -> str:
    """One test, as the predicate of a plural subject, with its evidence."""
    if pd.isna(found.p):
        return _UNTESTED + where
    words = _ALIKE if found.p >= ALPHA else higher if found.mean > 0 else lower
    return f"{words}{where} ({_evidence(found)})"


def tally(frame: pd.DataFrame, noun: str, higher: str, lower: str) -> str:
    """A family of tests: "3 of 4 models score higher and 1 shows no detectable difference"."""
    words = {"higher": higher, "lower": lower, NO_DIFFERENCE: _ALIKE, "not testable": _UNTESTED}
    times, total = frame["verdict"].value_counts(), len(frame)
    (first, predicate), *rest = [(times[key], words[key]) for key in words if key in times]
    everyone = {1: f"the one {noun}", 2: f"both {noun}s"}.get(total, f"all {count(total, noun)}")
    subject = f"{first:,} of {count(total, noun)}" if rest else everyone
    return listed(
        [f"{subject} {agreeing(first, predicate)}", *(f"{n:,} {agreeing(n, w)}" for n, w in rest)]
    )


def agreeing(n: int, predicate: str) -> str:
    """A plural predicate, in the singular for one."""
    verb, space, rest = predicate.partition(" ")
    singular = {"are": "is", "have": "has", "do": "does"}.get(verb, f"{verb}s")
    return singular + space + rest if n == 1 else predicate


def span(figures: pd.Series, spec: str) -> str:
    """From the least to the greatest, or one figure if they read the same."""
    return " to ".join(dict.fromkeys(format(end, spec) for end in (figures.min(), figures.max())))


def _evidence(found: Estimate) -> str:
    low, high = found.interval
    p = "< 0.001" if found.p < 0.001 else f"= {number(found.p)}"
    return f"{found.mean:+z.3f}, 95% interval {number(low)} to {number(high)}, p {p}"
