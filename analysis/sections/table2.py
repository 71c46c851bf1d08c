"""The paper's Table 2: all three scores under each prompt, by kind of model."""

import pandas as pd

from pancasila.analysis.report.results import Results, Section, Table
from pancasila.analysis.scoring.metrics import PAPER

_GROUPS = {"api": "API", "instruct": "Instruct", "base": "Base", None: "Other"}
_COLUMNS = ["n"] + [f"{metric}{end}" for metric in PAPER for end in ("", "_low", "_high")]


def section(results: Results) -> Section:
    if not results.votes.scored.any():
        return Section("Scores", note="No item has votes.")
    tables = []
    for forced, scores in results.studies():
        frame = _wide(results, scores)
        name, title = ("table2-forced", ", forced choice") if forced else ("table2", "")
        tables.append(
            Table(name, f"Scores by kind of model{title}", frame, digits=4, one_page=True)
        )
    return Section(
        "Scores",
        tables=tables,
        note="PMS_Norm is PMS over the oracle's score on the "
        "same items. MVAS is how often the model chose an option with the most votes. An invalid "
        "reply scores 0; a missing one is left out. Intervals are 95%.",
    )


def _wide(results: Results, scores: pd.DataFrame) -> pd.DataFrame:
    models = results.run.manifest.models
    best_first = (
        scores.groupby("model")[results.metric.name].mean().sort_values(ascending=False).index
    )
    order = sorted(best_first, key=lambda name: list(_GROUPS).index(models[name].kind))
    frame = pd.DataFrame({"group": [_GROUPS[models[name].kind] for name in order]}, index=order)
    frame["model"] = order
    for prompt, board in scores.groupby("prompt"):
        frame = frame.join(
            board.set_index("model")[_COLUMNS].astype({"n": "Int64"}).add_prefix(f"{prompt}: ")
        )
    noted: dict[str, list[str]] = {}
    for row in scores.itertuples():
        if caveats := results.labels[row.Index]["caveats"]:
            noted.setdefault(row.model, []).append(f"{row.prompt}: {caveats}")
    return frame.assign(caveats=["; ".join(noted.get(name, [])) for name in order])
