"""Paired comparisons: prompts, regional training, and instruction tuning."""

from collections.abc import Callable, Iterator
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from pancasila.analysis.report.results import (
    HAS_INVALID,
    IS_FORMAT,
    Results,
    Section,
    Table,
    mean_of_rows,
)
from pancasila.analysis.report.wording import count, listed, tally, verdict
from pancasila.analysis.scoring.votes import Ints
from pancasila.analysis.stats.intervals import ALPHA
from pancasila.analysis.stats.verdicts import detectable, difference, tested
from pancasila.models.model import Model

_FORMAT = "invalid replies may explain it"
_NOTE = (
    "Differences in {} are on the items that both answered. The change in invalid replies is "
    "beside each, because those score 0 whatever the model's values."
)


def section(results: Results) -> Section:
    prompts = tested([compare(results, a, b, "prompt") for a, b in _prompt_pairs(results)])
    findings = list(_prompt_findings(results, prompts))
    tables = [Table("prompts", "One prompt against another", prompts, view="differences")]
    for name, others, related in (
        ("regional", "their backbones", _is_backbone),
        ("instruct", "their base models", _is_base),
    ):
        frame = tested([compare(results, a, b, "model") for a, b in _pairs(results, related)])
        title = f"{name.title()} models against {others}"
        tables.append(Table(name, title, frame, view="differences"))
        if len(frame):
            scores = tally(frame, "score", "are higher", "are lower")
            findings.append(f"For {name} models against {others}, {scores}.{doubt(frame)}")
    absent = [table.title.lower() for table in tables if table.frame.empty]
    note = f"This run has no pairs for: {'; '.join(absent)}." if absent else ""
    meaning = _NOTE.format(results.metric.label) if findings else ""
    return Section("Comparisons", findings, tables, note=f"{meaning} {note}".strip())


def _is_backbone(model: Model, other: Model) -> bool:
    return (model.backbone or "").casefold() in (other.name.casefold(), other.id.casefold())


def _is_base(model: Model, other: Model) -> bool:
    alike = (model.family, model.params_b) == (other.family, other.params_b)
    known = bool(model.family and model.params_b) and not model.backbone
    return known and alike and (model.kind, other.kind) == ("instruct", "base")


def _pairs(results: Results, related: Callable[[Model, Model], bool]) -> Iterator[tuple[int, int]]:
    models = results.run.manifest.models
    for _, board in results.boards():
        for (a, first), (b, second) in permutations(board["model"].items(), 2):
            if related(models[first], models[second]) and not results.has(a, "hides"):
                yield a, b


def _prompt_pairs(results: Results) -> Iterator[tuple[int, int]]:
    """Each prompt against the universal one, or else against the first.

    Those that name a population or a language, or hide a part, have sections of their own.
    """
    for _, scores in results.studies():
        templates = map(results.readings.template, scores.index)
        scores = scores[[not (t.names_population or t.language or t.hide) for t in templates]]
        prompts = set(scores["prompt"])
        is_plain = scores["prompt"] == (
            "universal" if "universal" in prompts else min(prompts, default="")
        )
        plain = {model: row for row, model in scores.loc[is_plain, "model"].items()}
        for row, model in scores.loc[~is_plain, "model"].items():
            if model in plain:
                yield row, plain[model]


def compare(results: Results, a: int, b: int, differing: str) -> dict[str, Any]:
    """Set row `a` against row `b`, which differs from it in its "model" or in its "prompt"."""
    pair = results.pair(a, b)
    gap, change = pair.gap(results.metric), results.mean(pair.gaps("invalid")).mean
    when_valid = pair.gap(results.metric, pair.both_valid)
    sides = [results.labels[row] for row in (a, b)]
    caveats = [f"{side[differing]}: {side['caveats']}" for side in sides if side["caveats"]]
    if is_format := bool(gap.p < ALPHA and -change * np.sign(gap.mean) > abs(gap.mean)):
        caveats.append(_FORMAT)
    return (
        results.labels[a]
        | {"against": results.labels[b][differing], "n": gap.n, "caveats": "; ".join(caveats)}
        | {"change_in_invalid_rate": change}
        | difference(when_valid, "when_both_valid")
        | difference(gap)
        | {HAS_INVALID: is_format or results.any_invalid([a, b]), IS_FORMAT: is_format}
    )


def _prompt_findings(results: Results, frame: pd.DataFrame) -> Iterator[str]:
    if frame.empty:
        return
    pairs, ranked = np.array(list(_prompt_pairs(results))), results.scores["ranked"]
    for (prompt, against), own in frame.groupby(["prompt", "against"]):
        models = tally(own, "model", "score higher", "score lower")
        yield f"With the {prompt} prompt in place of the {against} prompt, {models}.{doubt(own)}"
        whole = np.array([(a, b) for a, b in pairs[own.index] if ranked[a] and ranked[b]])
        if len(whole) > 1:
            yield from _on_average(results, *whole.T)


def doubt(frame: pd.DataFrame) -> str:
    """A sentence on the detectable differences that invalid replies may explain, if any."""
    formal = frame.loc[detectable(frame) & frame[IS_FORMAT], "model"]
    if formal.empty:
        return ""
    return (
        f" For {listed(formal.unique())}, the lower score comes with more invalid replies, so the "
        "difference may be one of format, not of values."
    )


def _on_average(results: Results, rows: Ints, others: Ints) -> Iterator[str]:
    """One model's invalid replies can decide the average, so it is given without them too."""
    pairs = [results.pair(row, other) for row, other in zip(rows, others, strict=True)]
    gaps = np.array([pair.gaps(results.metric.figure) for pair in pairs])
    every = verdict(results.mean(mean_of_rows(gaps)), "score higher", "score lower")
    yield f"On average, the {count(len(rows), 'ranked model')} {every}."
    invalid = ~np.array([pair.both_valid for pair in pairs]) & ~np.isnan(gaps)
    if invalid.any():
        where_valid = mean_of_rows(np.where(invalid, np.nan, gaps))
        valid = verdict(results.mean(where_valid), "score higher", "score lower")
        yield f"Counting only the items on which both replies are valid, they {valid}."
