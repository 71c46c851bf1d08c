"""Whether a model answers the same dilemma differently in another language."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pancasila.analysis.report.results import HAS_INVALID, Results, Section, Table
from pancasila.analysis.report.wording import count, span, tally
from pancasila.analysis.scoring.readings import Readings
from pancasila.analysis.scoring.votes import Floats, divide
from pancasila.analysis.stats.verdicts import difference, share, tested
from pancasila.prompts import Template

TITLE = "Translations"
NOTE = (
    "The difference is {0} in the translation less {0} under the prompt beside it, on the items "
    "that both answered, in the same orders of the options. An item without that translation is "
    "never asked in another language. Changed by order is how often another order of the options "
    "alone changes the answer, on the same items."
)


def section(results: Results) -> Section:
    frame = tested([_compare(results, *pair) for pair in _pairs(results)])
    if frame.empty:
        note = "Not measured: evaluate one model under prompts that differ in their language."
        return Section(TITLE, note=note)
    headers = {"changed_share": "Answers changed", "by_order_share": "Changed by order"}
    title = "A translation against the original"
    note = NOTE.format(results.metric.label)
    table = Table("translations", title, frame, note, "differences", headers=headers)
    return Section(TITLE, list(_findings(frame)), [table])


def _pairs(results: Results) -> Iterator[tuple[int, int]]:
    """Each translated row, and the same model's row that is most like it in the original.

    Where the original was not asked, the first language stands in.
    """
    readings = results.readings
    for _, own in readings.rows.groupby(["forced", "model"]):
        templates = {row: readings.template(row) for row in own.index}
        templates = {row: template for row, template in templates.items() if not template.hide}
        first = min((template.language or "" for template in templates.values()), default="")
        others = [row for row, template in templates.items() if (template.language or "") == first]
        for row, template in templates.items():
            if row not in others:
                yield row, max(others, key=lambda other: _likeness(template, templates[other]))


def _likeness(template: Template, other: Template) -> tuple[bool, ...]:
    asked_alike = (template.answer, template.names_population) == (
        other.answer,
        other.names_population,
    )
    same = (
        getattr(template, name) == getattr(other, name)
        for name in ("text", "system", "shots", "samples")
    )
    return asked_alike, *same, other.name == "universal"


def _compare(results: Results, row: int, other: int) -> dict[str, Any]:
    readings, template = results.readings, results.readings.template(row)
    pair, rotated = results.pair(row, other), readings.rows["rotated"]
    gap, changed = pair.gap(results.metric), _differing(*(own.T for own in pair.answers))
    by_order = _by_order(readings, other if rotated[other] else row) + 0 * changed
    lacking = sum(template.language not in (d.translations or {}) for d in readings.dilemmas)
    return (
        results.labels[row]
        | {"caveats": results.caveats([row, other]), "language": template.language}
        | {"against": results.labels[other]["prompt"], "n": gap.n, "untranslated": lacking}
        | share("changed_share", results.mean(changed))
        | share("by_order_share", results.mean(by_order))
        | {"change_in_invalid_rate": results.mean(pair.gaps("invalid")).mean}
        | difference(gap)
        | {HAS_INVALID: results.any_invalid([row, other])}
    )


def _by_order(readings: Readings, row: int) -> Floats:
    return _differing(readings.by_order[row, :, 1:], readings.by_order[row, :, :1])


def _differing(a: Floats, b: Floats) -> Floats:
    """For each item, the share of the orders that both have in which the answers differ."""
    apart = np.abs(a - b)
    return divide((apart > 0).sum(axis=1), (apart >= 0).sum(axis=1))


def _findings(frame: pd.DataFrame) -> Iterator[str]:
    for (language, prompt), own in frame.groupby(["language", "prompt"]):
        scores = tally(own, "model", "score higher", "score lower")
        text = f"In {language} ({prompt} prompt), {scores}."
        if len(changed := own["changed_share"].dropna()):
            text += f" The answer changes on {span(changed, '.0%')} of items"
            if len(by_order := own["by_order_share"].dropna()):
                text += f", where option order alone changes {span(by_order, '.0%')}."
            else:
                text += "; evaluate with --rotations to see how many option order alone changes."
        if lacking := own["untranslated"].iloc[0]:
            text += f" Not asked, for lack of this translation: {count(lacking, 'item')}."
        yield text
