"""The paper's Table 1, and what was asked of which models."""

import os
from datetime import UTC, datetime

import pandas as pd

from pancasila.analysis.describe import AVG_JSD, slices
from pancasila.analysis.results import Results, Section, Table


def section(results: Results) -> Section:
    figures = slices(results.description)
    table1 = pd.DataFrame(
        {"value": name}
        | {key: own[key] for key in ("items", "scored", "votes")}
        | {f"{part}_{unit}": n for unit in ("words", "characters") for part, n in own[unit].items()}
        | {key: own[key] for key in ("fleiss_kappa", "krippendorff_alpha", "avg_jsd")}
        for name, own in figures.items()
    )
    marks = pd.DataFrame({"value": name} | own["yardsticks"] for name, own in figures.items())
    return Section(
        "Data",
        tables=[
            Table("table1", "The dataset", table1, f"Lengths are means. {AVG_JSD}", digits=4),
            Table("yardsticks-by-value", "Yardsticks by value", marks),
            Table("models", "Models as asked", _models(results), folded=True),
        ],
    )


def _public_name(source: str) -> str:
    """A published page must not show the folders above a local checkpoint."""
    return os.path.basename(source) if os.path.isabs(source) else source


def _models(results: Results) -> pd.DataFrame:
    replies = results.answers.raw.select(["model", "served_model", "created"]).to_pandas()
    records = []
    for name, own in replies.groupby("model"):
        model = results.run.manifest.models[name]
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
                "unverified": ", ".join(model.unverified),
            }
        )
    return pd.DataFrame(records)
