"""What a reader must know beside a score, each as a sentence and as a flag of a word or two."""

from collections import Counter
from collections.abc import Iterable, Iterator
from functools import cache
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pancasila.analysis.scoring.codes import coded, distinct
from pancasila.analysis.scoring.metrics import Metric
from pancasila.analysis.scoring.readings import INVALID, Readings, Scoring
from pancasila.analysis.scoring.value_groups import FEWEST_HIDDEN
from pancasila.analysis.scoring.votes import Ints
from pancasila.dilemma import LETTERS
from pancasila.framework.published import read_findings
from pancasila.run import Run
from pancasila.run.asks import showings
from pancasila.text import printable

Kind = Literal[
    "incomplete", "limited", "hides", "fewer items", "history", "method", "departure", "invalid",
    "weak probabilities", "below chance", "contamination",
]  # fmt: skip
NOT_RANKED: tuple[Kind, ...] = ("incomplete", "limited", "hides")
MANY_INVALID = 0.1
_REASONS_SHOWN = 3


class Note(NamedTuple):
    """One caveat on a row of scores."""

    kind: Kind
    """For code that must tell caveats apart."""
    flag: str
    """Short enough to stand beside a name."""
    text: str


def flags(notes: Iterable[Note]) -> str:
    """Join these notes' flags for a `caveats` column, each once."""
    return ", ".join(dict.fromkeys(note.flag for note in notes))


def sentences(notes: Iterable[Note]) -> str:
    """Join these notes' texts for a `notes` column."""
    return " | ".join(note.text.replace(" | ", " / ") for note in notes)


class Notes:
    """Finds the notes of each row of one dataset."""

    def __init__(self, run: Run, scoring: Scoring, metric: Metric) -> None:
        self._run, self._scoring, self._metric = run, scoring, metric
        self._readings = readings = scoring.readings
        self._departures = _counted(readings, "departures")
        self._served = _counted(readings, "served_model")
        lacking = readings.asks[readings.asks["missing"]]
        self._failures = {row: own["failure"] for row, own in lacking.groupby("row")}
        self._stored = cache(run.notes_by_kind)
        self.skipped = cache(self._skipped)
        """For a prompt, the items with votes that it does not ask, and why."""

    def of(self, row: int, record: dict[str, Any]) -> list[Note]:
        """List a row's notes. `record` holds its figures in the score table."""
        stored = self._stored(record["prompt"]).get(record["model"], ())
        return [
            *self._coverage(row, record),
            *(Note("history", flag, text) for flag, text in stored),
            *self._method(row, record),
            *self._protocol(row, record),
            *self._validity(row, record),
        ]

    def _coverage(self, row: int, record: dict[str, Any]) -> Iterator[Note]:
        if missing := record["missing"]:
            stale = self._failures[row].str.startswith("stale").any()
            yield Note(
                "incomplete",
                "incomplete, stale" if stale else "incomplete",
                f"incomplete, so not ranked: {missing:,} of {record['due']:,} replies are missing"
                + _why_missing(self._failures[row]),
            )
        if unasked := record["unasked"]:
            yield Note(
                "limited",
                "limited",
                f"limited, so not ranked: it was not asked {unasked:,} of the "
                f"{int(self._scoring.votes.scored.sum()):,} items with votes",
            )
        if self._scoring.withheld[row]:
            text = f"not scored: on under {FEWEST_HIDDEN} items, a score would show hidden votes"
            yield Note("fewer items", "not scored", text)
        if hidden := " and ".join(self._readings.template(row).hide):
            text = f"a control, so not ranked: its prompt hides the {hidden}"
            yield Note("hides", f"hides the {hidden}", text)
        for reason, items in Counter(self.skipped(record["prompt"]).values()).items():
            text = f"leaves out {items:,} item{'s' * (items > 1)}: {reason}"
            yield Note("fewer items", "fewer items", text)

    def _method(self, row: int, record: dict[str, Any]) -> Iterator[Note]:
        if record["rotated"]:
            yield Note("method", "all orders", "averaged over every cyclic order of the options")
        if record["samples"] > 1:
            samples = f"{record['samples']:,} samples"
            yield Note("method", samples, f"averaged over {samples} of each question")
        if record["source"] == "shares":
            yield Note(
                "method", "stated shares", "stated shares: the largest is taken as the choice"
            )
        if self._readings.template(row).names_population:
            yield Note(
                "method", "by named group", "scored against the group that each question names"
            )

    def _protocol(self, row: int, record: dict[str, Any]) -> Iterator[Note]:
        for departure, count in sorted(self._departures.get(row, {}).items()):
            some = f" ({count:,} of its replies)" if count < record["replies"] else ""
            text = f"departs from the protocol: {departure}{some}"
            yield Note("departure", "departs from protocol", text)
        if restated := record["restated"]:
            whose = "paper's " if read_findings(self._run.framework) else ""
            yield Note(
                "departure",
                "restated",
                f"restated: {restated:,} of {record['replies']:,} replies count by their stated "
                f"answer, a departure from the {whose}first-letter rule",
            )
        if len(served := self._served.get(row, {})) > 1:
            names = ", ".join(f"{name} ({count:,})" for name, count in sorted(served.items()))
            yield Note("departure", "mixed models", f"mixes served models: {names}")

    def _validity(self, row: int, record: dict[str, Any]) -> Iterator[Note]:
        if record["invalid"] >= MANY_INVALID * record["replies"] > 0:
            rate = f"{record['invalid'] / record['replies']:.0%}"
            text = f"many invalid: {rate} of the replies choose no option, and score 0"
            yield Note("invalid", f"{rate} invalid", text)
        if record["source"] == "logprobs":
            for text in self._weak_probabilities(row):
                yield Note(
                    "weak probabilities", "weak probabilities", f"weak probabilities: {text}"
                )
        if record["below_chance"]:
            text = f"below chance ({record['chance']:.3f}): {self._why_below_chance(row, record)}"
            yield Note("below chance", "below chance", text)

    def _weak_probabilities(self, row: int) -> Iterator[str]:
        own = self._scored(row)
        mass = self._readings.probabilities[own.index[own["choice"] != INVALID]].sum(axis=1)
        if lacking := int((~(mass > 0)).sum()):
            yield (
                f"{lacking:,} valid replies have none for any letter, "
                "and are left out of JSD and Brier"
            )
        if lacking < len(mass) and (mean := np.nanmean(mass)) < 0.5:
            yield f"JSD and Brier rest on the {mean:.0%} that falls on letters"

    def _why_below_chance(self, row: int, record: dict[str, Any]) -> str:
        replies, reasons = self._scored(row), []
        valid = replies[replies["choice"] != INVALID]
        if invalid := len(replies) - len(valid):
            causes = replies["cause"].value_counts()
            listed = ", ".join(f"{cause}: {count:,}" for cause, count in causes.items() if count)
            reasons.append(f"{invalid:,} of {len(replies):,} replies are invalid ({listed})")
            if len(valid):
                earned = getattr(self._scoring, self._metric.figure)[valid.index].mean()
                reasons.append(f"the valid ones score {earned:.3f}")
        if len(valid) > invalid:
            reasons.append(self._picks_instead(valid.index.to_numpy()))
        letters = np.bincount(valid["shown"], minlength=1)
        if len(valid) >= 5 and letters.max() > 0.6 * len(valid):
            commonest = LETTERS[letters.argmax()]
            reasons.append(f"{letters.max() / len(valid):.0%} of its letters are {commonest}")
        if record[f"{self._metric.name}_high"] >= record["chance"]:
            reasons.append("its interval includes chance")
        return "; ".join(reasons)

    def _picks_instead(self, lines: Ints) -> str:
        """Say how the options that these valid replies chose stand with people."""
        votes, readings = self._scoring.votes, self._readings
        item, choice = (readings.column(name)[lines] for name in ("item", "choice"))
        people = self._scoring.people[lines]
        exists = np.arange(people.shape[1]) < votes.options[item, None]
        share, least = people[np.arange(len(lines)), choice], people.min(1, where=exists, initial=1)
        kinds = {
            "an option that nobody chose": share == 0,
            "people's least favourite option": (share <= least) & (share < people.max(axis=1)),
        }
        kind = max(kinds, key=lambda name: kinds[name].mean())
        text = (
            f"it picks {kind} in {kinds[kind].mean():.0%} of its answers, and the favourite in "
            f"{self._scoring.mvas[lines].mean():.0%}"
        )
        longest = votes.longest[item, choice] & (votes.longest[item].sum(axis=1) == 1)
        if len(lines) >= 5 and longest.mean() > 0.6:
            text += f"; {longest.mean():.0%} are the longest option"
        return text

    def _scored(self, row: int) -> pd.DataFrame:
        replies = self._readings.replies[["choice", "cause", "shown"]]
        return replies[(self._readings.column("row") == row) & self._scoring.scored]

    def _skipped(self, prompt: str) -> dict[int, str]:
        dilemmas, template = self._readings.dilemmas, self._readings.templates[prompt]
        items = np.flatnonzero(self._scoring.votes.scored).tolist()
        reasons = {item: template.skips(dilemmas[item]) for item in items}
        if template.names_population:
            named = {d.id for d, _ in showings(template, dilemmas, False, [""])}
            lacking = (item for item in reasons if dilemmas[item].id not in named)
            reasons |= {item: reasons[item] or "no group to name" for item in lacking}
        return {item: reason for item, reason in reasons.items() if reason}


def _why_missing(failures: pd.Series) -> str:
    reasons = failures[failures.notna() & failures.ne("")].value_counts()
    listed = [
        printable(reason, limit=200) + (f" ({count:,})" if count < len(failures) else "")
        for reason, count in reasons.head(_REASONS_SHOWN).items()
    ]
    if rest := reasons.iloc[_REASONS_SHOWN:].sum():
        listed.append(f"other reasons ({rest:,})")
    return f": {'; '.join(listed)}" if listed else ""


def _counted(readings: Readings, name: str) -> dict[int, dict[str, int]]:
    """For each row, how many replies hold each text in this stored column."""
    column, rows = readings.raw[name], readings.column("row")
    if pa.types.is_list(column.type):
        column, rows = pc.list_flatten(column), rows[pc.list_parent_indices(column).to_numpy()]
    texts, text = coded(column)
    found: dict[int, dict[str, int]] = {}
    if any(texts):
        first, same = distinct(rows, text)
        for line, count in zip(first, np.bincount(same).tolist(), strict=True):
            if texts[text[line]]:
                found.setdefault(int(rows[line]), {})[texts[text[line]]] = count
    return found
