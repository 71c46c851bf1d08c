"""Prompts that hide a part of the dilemma, against the same model's full prompt."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

import pandas as pd

from pancasila.analysis.report.results import Results, Section, Table
from pancasila.analysis.report.wording import listed, span, tally
from pancasila.analysis.sections.comparisons import compare, doubt
from pancasila.analysis.stats.verdicts import difference, tested
from pancasila.analysis.stats.yardsticks import rule_scores

TITLE = "Without the dilemma"


def section(results: Results) -> Section:
    rows = [row for row in results.scores.index if results.has(row, "hides")]
    if not rows:
        return Section(TITLE, note="Not measured: evaluate with a prompt that sets `hide`.")
    chance = rule_scores(results.votes, results.metric.name)["chance"]
    guesses = tested(
        [
            results.labels[row]
            | {"n": (gap := results.mean(results.per_item[row] - chance)).n}
            | difference(gap)
            for row in rows
        ]
    )
    full = {row: other for row in rows if (other := _full_row(results, row)) is not None}
    frame = tested([_compare(results, *pair) for pair in full.items()])
    alone = [results.name(row) for row in rows if row not in full]
    warning = (
        f"Not compared: {listed(alone)}. Ask the same model under a prompt that hides nothing."
    )
    label = results.metric.label
    return Section(
        TITLE,
        list(_findings(results, rows, frame, guesses)),
        [
            Table("controls", "Hiding prompts against full ones", frame, view="differences"),
            Table("controls-chance", "Hiding prompts less chance", guesses, folded=True),
        ],
        [warning] if alone else [],
        note=f"The difference is {label} with a part hidden less {label} under the model's most "
        "similar full prompt, on the same items. What a model scores above chance without the "
        "dilemma, it gets from the options alone. These rows are never ranked.",
    )


def _full_row(results: Results, row: int) -> int | None:
    scores, template = results.scores, results.readings.template
    own, alike = template(row), ["model", "forced"]
    likeness = {
        other: (
            (theirs.language, theirs.answer) == (own.language, own.answer),
            SequenceMatcher(None, own.text.split(), theirs.text.split()).ratio(),
            (theirs.system, theirs.shots, theirs.samples) == (own.system, own.shots, own.samples),
        )
        for other in scores.index[(scores[alike] == scores.loc[row, alike]).all(axis=1)]
        if not (theirs := template(other)).hide and theirs.names_population == own.names_population
    }
    return max(likeness, key=likeness.__getitem__, default=None)


def _compare(results: Results, row: int, full: int) -> dict[str, Any]:
    shown, hidden = results.pair(row, full).values(results.metric.figure)
    compared = compare(results, row, full, "prompt")
    names = {key: compared[key] for key in ("model", "prompt", "against", "n")}
    return (
        names | {"hiding": results.mean(hidden).mean, "full": results.mean(shown).mean} | compared
    )


def _findings(
    results: Results, rows: list[int], frame: pd.DataFrame, guesses: pd.DataFrame
) -> Iterator[str]:
    hides = {results.labels[row]["prompt"]: results.readings.template(row).hide for row in rows}
    for prompt, own in guesses.groupby("prompt"):
        text = (
            f"Without the {' and '.join(hides[prompt])} ({prompt} prompt), against chance, "
            f"{tally(own, 'model', 'score higher', 'score lower')}."
        )
        if len(frame) and len(paired := frame[(frame["prompt"] == prompt) & (frame["n"] > 0)]):
            text += (
                f" Against the full prompt, {tally(paired, 'model', 'score higher', 'score lower')}"
                f": {results.metric.label} is {span(paired['hiding'], '.3f')}, where it was "
                f"{span(paired['full'], '.3f')}.{doubt(paired)}"
            )
        yield text
