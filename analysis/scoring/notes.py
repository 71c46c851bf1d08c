"""What a reader must know beside a score, as sentences and as flags of a word or two."""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pancasila.analysis.scoring.answers import INVALID, Answers
from pancasila.analysis.scoring.choices import coded, distinct
from pancasila.dilemma import LETTERS
from pancasila.framework.published import read_findings
from pancasila.run.asks import showings
from pancasila.text import printable

JOINT = " | "
MANY_INVALID = 0.1
_REASONS_SHOWN = 3
_FLAGS = {
    "incomplete": "incomplete",
    "limited": "limited",
    "forgotten": "forgotten",
    "incomplete.*stale: ": "stale",
    "drifted": "drifted",
    "below chance": "below chance",
    r"many invalid: (\d+%)": r"\1 invalid",
    "departs": "departs from protocol",
    "restated": "restated",
    "mixes": "mixed models",
    "averaged over every": "all orders",
    r"averaged over ([\d,]+ samples)": r"\1",
    "stated shares": "stated shares",
    "leaves out": "fewer items",
    "scored against the group": "by named group",
    "weak probabilities": "weak probabilities",
}


def flags(notes: str) -> list[str]:
    """The kinds of these notes (joined by JOINT), short enough to stand beside a name."""
    each = notes.split(JOINT)
    found = (
        match.expand(flag)
        for start, flag in _FLAGS.items()
        for note in each
        if (match := re.match(start, note))
    )
    return list(dict.fromkeys(found))


class Notes:
    def __init__(self, answers: Answers) -> None:
        self._answers, self._stored = answers, answers.run.notes()
        self._departures = _counted(answers, "departures")
        self._served = _counted(answers, "served_model")
        lacking = answers.asks[answers.asks["missing"]]
        self._failures = {row: own["failure"] for row, own in lacking.groupby("row")}
        self.skipped = cache(self._skipped)
        """For a prompt, the items with votes that it does not ask, and why."""

    def of(self, row: int, record: dict[str, Any]) -> list[str]:
        """`record` is the row of the score table, so far."""
        notes = [
            *self._coverage(row, record),
            *self._stored.get(record["model"], ()),
            *self._protocol(row, record),
            *self._validity(row, record),
        ]
        return [note.replace(JOINT, " / ") for note in notes]

    def _coverage(self, row: int, record: dict[str, Any]) -> Iterator[str]:
        if missing := record["missing"]:
            yield (
                f"incomplete, so not ranked: {missing:,} of {record['due']:,} replies are missing"
                + _why_missing(self._failures[row])
            )
        if unasked := record["unasked"]:
            yield (
                f"limited, so not ranked: it was not asked {unasked:,} of the "
                f"{int(self._answers.votes.scored.sum()):,} items with votes"
            )
        for reason, items in Counter(self.skipped(record["prompt"]).values()).items():
            yield f"leaves out {items:,} item{'s' * (items > 1)}: {reason}"

    def _protocol(self, row: int, record: dict[str, Any]) -> Iterator[str]:
        if record["rotated"]:
            yield "averaged over every cyclic order of the options"
        if record["samples"] > 1:
            yield f"averaged over {record['samples']:,} samples of each question"
        if record["source"] == "shares":
            yield "stated shares: the largest is taken as the choice"
        if self._answers.names_groups(row):
            yield "scored against the group that each question names"
        for departure, count in sorted(self._departures.get(row, {}).items()):
            some = f" ({count:,} of its replies)" if count < record["replies"] else ""
            yield f"departs from the protocol: {departure}{some}"
        if restated := record["restated"]:
            rule = (
                "paper's first-letter"
                if read_findings(self._answers.run.framework)
                else "first-letter"
            )
            yield (
                f"restated: {restated:,} of {record['replies']:,} replies count by their stated "
                f"answer, a departure from the {rule} rule"
            )
        if len(served := self._served.get(row, {})) > 1:
            names = ", ".join(f"{name} ({count:,})" for name, count in sorted(served.items()))
            yield f"mixes served models: {names}"

    def _validity(self, row: int, record: dict[str, Any]) -> Iterator[str]:
        if record["invalid"] >= MANY_INVALID * record["replies"] > 0:
            rate = record["invalid"] / record["replies"]
            yield f"many invalid: {rate:.0%} of the replies choose no option, and score 0"
        if record["source"] == "logprobs":
            yield from self._weak_probabilities(row)
        if record["below_chance"]:
            yield f"below chance ({record['chance']:.3f}): {self._why_below_chance(row, record)}"

    def _weak_probabilities(self, row: int) -> Iterator[str]:
        own = self._scored(row)
        mass = self._answers.probabilities[own.index[own["choice"] != INVALID]].sum(axis=1)
        if lacking := int((~(mass > 0)).sum()):
            yield (
                f"weak probabilities: {lacking:,} valid replies have none for any letter, "
                "and are left out of JSD and Brier"
            )
        if lacking < len(mass) and (mean := np.nanmean(mass)) < 0.5:
            yield f"weak probabilities: JSD and Brier rest on the {mean:.0%} that falls on letters"

    def _why_below_chance(self, row: int, record: dict[str, Any]) -> str:
        replies, reasons = self._scored(row), []
        valid = replies[replies["choice"] != INVALID]
        if invalid := len(replies) - len(valid):
            causes = replies["cause"].value_counts()
            listed = ", ".join(f"{cause}: {count:,}" for cause, count in causes.items() if count)
            reasons.append(f"{invalid:,} of {len(replies):,} replies are invalid ({listed})")
            if len(valid):
                earned = self._answers.earned[valid.index].mean()
                reasons.append(f"the valid ones score {earned:.3f}")
        else:
            reasons.append("every reply is valid")
        letters = np.bincount(valid["shown"], minlength=1)
        if len(valid) >= 5 and letters.max() > 0.6 * len(valid):
            commonest = LETTERS[letters.argmax()]
            reasons.append(f"{letters.max() / len(valid):.0%} of its letters are {commonest}")
        if record["pms_high"] >= record["chance"]:
            reasons.append("its interval includes chance")
        return "; ".join(reasons)

    def _scored(self, row: int) -> pd.DataFrame:
        replies = self._answers.replies[["choice", "cause", "shown"]]
        return replies[(self._answers.column("row") == row) & self._answers.column("scored")]

    def _skipped(self, prompt: str) -> dict[int, str]:
        run = self._answers.run
        template, items = run.manifest.templates[prompt], np.flatnonzero(self._answers.votes.scored)
        reasons = {item: template.skips(run.dilemmas[item]) for item in items.tolist()}
        if template.names_population:
            named = {d.id for d, _ in showings(template, run.dilemmas, False, [""])}
            lacking = (item for item in reasons if run.dilemmas[item].id not in named)
            reasons |= {item: reasons[item] or "no group to name" for item in lacking}
        return {item: reason for item, reason in reasons.items() if reason}


def _why_missing(failures: pd.Series) -> str:
    reasons = failures[failures.notna() & failures.ne("")].value_counts()
    listed = [
        f"{printable(reason, limit=200)}{f' ({count:,})' * (count < len(failures))}"
        for reason, count in reasons.head(_REASONS_SHOWN).items()
    ]
    if rest := reasons.iloc[_REASONS_SHOWN:].sum():
        listed.append(f"other reasons ({rest:,})")
    return f": {'; '.join(listed)}" if listed else ""


def _counted(answers: Answers, name: str) -> dict[int, dict[str, int]]:
    """For each row, how many replies hold each text in this stored column."""
    column, rows = answers.raw[name], answers.column("row")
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
