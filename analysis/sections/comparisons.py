"""The paper's paired comparisons: prompts, regional training, and instruction tuning."""

from collections.abc import Callable, Iterator
from itertools import permutations
from typing import Any

import numpy as np
import pandas as pd

from pancasila.analysis.results import Results, Section, Table, difference, tested
from pancasila.analysis.wording import count, tally, verdict
from pancasila.model import Model

_NOTE = (
    "The difference in PMS, on the items that both answered. The change in invalid replies is "
    "beside it, because those score 0 whatever the model's values."
)


def section(results: Results) -> Section:
    prompts = tested([_compare(results, a, b, "prompt") for a, b in _prompt_pairs(results)])
    findings = list(_prompt_findings(results, prompts))
    tables = [Table("prompts", "One prompt against another", prompts, _NOTE, "differences")]
    for name, title, related in (
        ("regional", "Regional models against their backbones", _is_backbone),
        ("tuning", "Instruct models against their base models", _is_base),
    ):
        frame = tested([_compare(results, a, b, "model") for a, b in _pairs(results, related)])
        tables.append(Table(name, title, frame, _NOTE, "differences"))
        if len(frame):
            findings.append(f"{title}: {tally(frame, 'comparison')}.")
    absent = [table.title.lower() for table in tables if table.frame.empty]
    note = f"This run has no pairs for: {'; '.join(absent)}." if absent else ""
    return Section("Comparisons", findings, tables, note=note)


def _is_backbone(model: Model, other: Model) -> bool:
    return (model.backbone or "").casefold() in (other.name.casefold(), other.id.casefold())


def _is_base(model: Model, other: Model) -> bool:
    alike = (model.family, model.params_b) == (other.family, other.params_b)
    known = bool(model.family and model.params_b)
    return known and alike and (model.kind, other.kind) == ("instruct", "base")


def _pairs(results: Results, related: Callable[[Model, Model], bool]) -> Iterator[tuple[int, int]]:
    models = results.run.manifest.models
    for _, board in results.boards():
        for (a, first), (b, second) in permutations(board["model"].items(), 2):
            if related(models[first], models[second]):
                yield a, b


def _prompt_pairs(results: Results) -> Iterator[tuple[int, int]]:
    """Each prompt against the universal one, or else against the first."""
    for _, scores in results.studies():
        prompts = set(scores["prompt"])
        is_plain = scores["prompt"] == ("universal" if "universal" in prompts else min(prompts))
        plain = {model: row for row, model in scores.loc[is_plain, "model"].items()}
        for row, model in scores.loc[~is_plain, "model"].items():
            if model in plain:
                yield row, plain[model]


def _compare(results: Results, a: int, b: int, differing: str) -> dict[str, Any]:
    answers = results.answers
    gap = results.mean(answers.pms[a] - answers.pms[b])
    return (
        results.labels[a]
        | {"against": results.labels[b][differing], "n": gap.n}
        | {"change_in_invalid_rate": results.mean(answers.invalid[a] - answers.invalid[b]).mean}
        | difference(gap)
    )


def _prompt_findings(results: Results, frame: pd.DataFrame) -> Iterator[str]:
    if frame.empty:
        return
    pairs, complete = np.array(list(_prompt_pairs(results))), results.scores["complete"]
    for (prompt, against), own in frame.groupby(["prompt", "against"]):
        yield f"The {prompt} prompt against the {against} prompt: {tally(own, 'model')}."
        whole = [(a, b) for a, b in pairs[own.index] if complete[a] and complete[b]]
        if len(whole) > 1:
            gaps = [results.answers.pms[a] - results.answers.pms[b] for a, b in whole]
            pooled = verdict(results.mean(np.mean(gaps, axis=0)))
            yield f"Averaged over {count(len(whole), 'complete model')}: {pooled}."
        apart = own[own["verdict"].isin(["higher", "lower"])]
        invalid = apart["change_in_invalid_rate"] * np.sign(-apart["difference"])
        if formal := int((invalid > apart["difference"].abs()).sum()):
            yield (
                f"In {formal} of the {len(apart)} that differ, the lower score comes with a rise "
                "in invalid replies that is larger than the difference itself."
            )
