"""Whether naming a group in the prompt moves a model towards it."""

from collections.abc import Iterator
from difflib import SequenceMatcher
from typing import Any

import numpy as np
import pandas as pd

from pancasila.analysis.report.results import HAS_INVALID, Results, Section, Table, mean_of_rows
from pancasila.analysis.report.wording import tally
from pancasila.analysis.scoring.votes import Floats
from pancasila.analysis.stats.populations import FEWEST_ITEMS, AnswersAs
from pancasila.analysis.stats.verdicts import difference, tested

TITLE = "Naming a group"
_NOTE = (
    "Each answer is paired with the same model's under the most similar prompt that names nobody. "
    "Towards is half the fall in squared distance to the group's shares, which for single letters "
    "is the gain in PMS. More than others is the gain in resemblance to it."
)
_TESTS = ("towards", "more_than_others")


def section(results: Results) -> Section:
    rows = [row for row in results.scores.index if results.readings.template(row).names_population]
    if not rows:
        return Section(TITLE, note="No prompt has a {population} placeholder.")
    plain = {row: other for row in rows if (other := _baseline(results, row)) is not None}
    overall, by_group = [], []
    for row, other in plain.items():
        label: dict[str, Any] = results.labels[row] | {"against": results.labels[other]["prompt"]}
        label["caveats"] = results.caveats([row, other])
        label[HAS_INVALID] = results.any_invalid([row, other])
        if moves := dict(_moves(results, row, other)):
            mean = mean_of_rows(np.stack(list(moves.values())))
            overall.append(label | {"populations": len(moves)} | _tests(results, mean))
            by_group += [
                label | {"population": name} | _tests(results, own, FEWEST_ITEMS)
                for name, own in moves.items()
                if results.mean(own[0]).n >= results.fewest_items
            ]
    alone = [results.name(row) for row in rows if row not in plain]
    warnings = [
        f"Not compared: {', '.join(alone)}. Ask the same model under a prompt that names nobody, "
        "with the same kind of answer, samples and language."
    ] * bool(alone)
    if not overall:
        return Section(TITLE, note=" ".join(warnings) or "No item has both answers.")
    frame = _corrected(pd.DataFrame(overall))
    return Section(
        TITLE,
        [_finding(prompt, own) for prompt, own in frame.groupby("prompt")],
        [
            Table("naming", "The effect of naming a group", frame, _NOTE, main_votes=False),
            Table(
                "naming-by-population",
                "The effect of naming each group",
                _corrected(pd.DataFrame(by_group)),
                _NOTE,
                folded=True,
                main_votes=False,
            ),
        ],
        warnings,
    )


def _baseline(results: Results, row: int) -> int | None:
    scores, template = results.scores, results.readings.template
    own, alike = template(row), ["model", "forced", "source", "samples"]
    likeness = {
        other: SequenceMatcher(None, own.text.split(), theirs.text.split()).ratio()
        for other in scores.index[(scores[alike] == scores.loc[row, alike]).all(axis=1)]
        if not (theirs := template(other)).names_population
        and (theirs.language, theirs.answer, theirs.hide) == (own.language, own.answer, own.hide)
    }
    return max(likeness, key=likeness.__getitem__, default=None)


def _moves(results: Results, row: int, other: int) -> Iterator[tuple[str, Floats]]:
    """For each group that was named, the two tests by items."""
    pair, readings, groups = results.pair(row, other), results.readings, results.populations
    before, named = (AnswersAs.of(readings, lines) for lines in pair.shared_replies)
    for group, name in enumerate(groups.names):
        if before and name in named:
            sides = before[""], named[name]
            people = np.pad(groups.shares[group], ((0, 0), (0, 1)))
            far, near = (((side.spread[0] - people) ** 2).sum(axis=1) for side in sides)
            own, others = groups.scaled_shares(group)
            gained = ((sides[1].lean[0] - sides[0].lean[0]) * (own - others)).sum(axis=1)
            yield name, np.where(groups.voted[group], [(far - near) / 2, gained], np.nan)


def _tests(results: Results, moves: Floats, fewest: int = 0) -> dict[str, Any]:
    record: dict[str, Any] = {"n": results.mean(moves[0]).n}
    for name, values in zip(_TESTS, moves, strict=True):
        record |= difference(found := results.mean(values), name)
        record[f"{name}: p"] = record.pop("p") if found.n >= fewest else record.pop("p") * np.nan
    return record


def _corrected(frame: pd.DataFrame) -> pd.DataFrame:
    frame = frame.copy()
    for name in _TESTS:
        own = tested(pd.DataFrame({"difference": frame[name], "p": frame.pop(f"{name}: p")}))
        for column in ("verdict", "p_holm"):
            frame.insert(frame.columns.get_loc(f"{name}_high") + 1, f"{name}_{column}", own[column])
    return frame


def _finding(prompt: str, frame: pd.DataFrame) -> str:
    towards, more = (frame.assign(verdict=frame[f"{name}_verdict"]) for name in _TESTS)
    moved = tally(towards, "model", "move towards it", "move away from it")
    beyond = tally(more, "model", "move more towards it", "move less towards it")
    text = f"When the {prompt} prompt names a group, {moved}. Against the other groups, {beyond}."
    if frame[HAS_INVALID].any():
        text += " Some of these rows have many invalid replies, which count as far from everyone."
    return text
