"""The dataset in figures, what was asked of which models, and what it cost."""

import math
import os
from collections.abc import Iterator
from datetime import UTC, datetime

import pandas as pd

from pancasila.analysis.report.results import Results, Section, Table
from pancasila.analysis.report.wording import count
from pancasila.analysis.stats.describe import AVG_JSD
from pancasila.run.lookup import Usage


def section(results: Results) -> Section:
    whole = results.description
    figures = [(results.value_name(value), own) for value, own in whole["per_value"].items()]
    figures.append(("All", whole))
    table1 = pd.DataFrame(
        {"value": name}
        | {key: own[key] for key in ("items", "scored", "votes")}
        | {f"{part}_{unit}": n for unit in ("words", "characters") for part, n in own[unit].items()}
        | {key: own[key] for key in ("fleiss_kappa", "krippendorff_alpha", "avg_jsd")}
        for name, own in figures
    )
    cohort, pooled = results.main_cohort, results.votes.values_note  # the scores' own items
    scored = cohort.votes.scored
    overall = {key: mark.score for key, mark in cohort.yardsticks.items()}
    by_value = [
        {"value": results.value_name(value), "n": scored[items].sum()} | cohort.value_marks[value]
        for value, items in cohort.votes.by_value().items()
        if results.may_show(scored[items].sum())
    ]
    marks = pd.DataFrame([*by_value, {"value": "All", "n": scored.sum()} | overall])
    marks = marks if scored.any() else pd.DataFrame()
    return Section(
        "Data",
        tables=[
            Table(
                "table1", "The dataset", table1, f"Lengths are means. {AVG_JSD} {pooled}", digits=4
            ),
            Table(
                "yardsticks-by-value", f"{results.metric.label} yardsticks by value", marks, pooled
            ),
            Table("models", "Models as asked", _models(results), folded=True, main_votes=False),
            *_cost(results),
        ],
        warnings=[notice] if (notice := _voters_notice(results)) else [],
    )


def _voters_notice(results: Results) -> str:
    ballots = (ballot for dilemma in results.run.dilemmas for ballot in dilemma.ballots or ())
    asked = sorted({attribute for ballot in ballots for attribute in ballot.demographics})
    if not (files := results.run.private_files()):
        return ""
    details = f"details ({', '.join(asked)})" if asked else "name or details"
    return (
        f"This run's folder holds each voter's {details}, in {', '.join(files)}. "
        "The report folder has only figures for groups, so share it alone."
    )


def _cost(results: Results) -> list[Table]:
    """Replies made elsewhere cost this run nothing that it knows of."""
    from_files = results.run.manifest.from_files
    records = [
        {"model": name, "replies": used.replies}
        | {"input_tokens": used.input_tokens, "output_tokens": used.output_tokens}
        | {"cost_usd": math.nan if used.usd is None else used.usd}
        | {"caveats": "; ".join(_cost_caveats(used))}
        for name, used in sorted(results.run.usage().items())
        if name not in from_files
    ]
    if not records:
        return []
    frame = pd.DataFrame(records)
    bound = "at least " if frame["cost_usd"].isna().any() else ""
    note = (
        f"In all, {bound}${frame['cost_usd'].sum():,.2f} at the roster's prices, with batches at "
        "half. A reply from a shared store counts even if another run paid for it."
    )
    return [Table("cost", "Tokens and cost", frame, note, folded=len(frame) > 16, main_votes=False)]


def _cost_caveats(used: Usage) -> Iterator[str]:
    if used.usd is None:
        yield "no known price"
    if used.at_ceiling:
        yield "at its provider's highest price"
    if used.unmetered:
        yield f"{count(used.unmetered, 'reply')} without token counts"


def _public_name(source: str) -> str:
    """A published page must not show the folders above a local checkpoint."""
    return os.path.basename(source) if os.path.isabs(source) else source


def _models(results: Results) -> pd.DataFrame:
    replies = results.readings.raw.select(["model", "served_model", "created"]).to_pandas()
    run, records = results.run.manifest, []
    origins = {name: _public_name(run.origins.get(name, "a file")) for name in run.from_files}
    for name, own in replies.groupby("model"):
        model = run.models[name]
        days = (
            datetime.fromtimestamp(own["created"].agg(end), UTC).date() for end in ("min", "max")
        )
        records.append(
            {
                "model": name,
                "provider": model.provider.name,
                "id": _public_name(model.id),
                "revision": (model.revision or "")[:16],
                "served_as": ", ".join(map(_public_name, own["served_model"].unique())),
                "replies_stored": " to ".join(dict.fromkeys(map(str, days))),
                "replies_from": origins.get(name, "asked by this run"),
                "unverified": ", ".join(model.unverified),
            }
        )
    return pd.DataFrame(records)
