"""Score against size within each family of models."""

import numpy as np
import pandas as pd

from pancasila.analysis.report.results import HAS_INVALID, Results, Section, Table
from pancasila.analysis.report.wording import listed, tally
from pancasila.analysis.stats.verdicts import detectable, difference, tested

TITLE = "Size"


def section(results: Results) -> Section:
    records, charts, label = [], [], results.metric.label
    for name, board in results.boards():
        sized = _sized(results, board[board["ranked"]])
        for family, members in sized.groupby("family"):
            doublings = np.log2(members["params_b"].to_numpy())
            centred = doublings - doublings.mean()
            mixed = results.scores["rotated"][members.index].nunique() > 1
            scores = results.as_listed if mixed else results.per_item  # in the orders that all have
            slopes = centred @ scores[members.index] / (centred @ centred)
            valid = results.readings.invalid[members.index].sum(axis=0) == 0
            records.append(
                {"family": family, "prompt": results.labels[members.index[0]]["prompt"]}
                | {"models": len(members), "n": (slope := results.mean(slopes)).n}
                | difference(results.mean(np.where(valid, slopes, np.nan)), "when_all_valid")
                | difference(slope)
                | {"caveats": results.caveats(members.index)}
                | {HAS_INVALID: results.any_invalid(members.index)}
            )
        title, across = f"{label} against size, {name}", {"params_b": "Billions of parameters"}
        charts.append(Table(f"size-{name}", title, sized, view="curve", headers=across))
    if not records:
        return Section(TITLE, note="No family has ranked models of two known sizes in this run.")
    trends = tested(records)
    finding = (
        f"Within a family and prompt, {tally(trends, 'trend', 'rise with size', 'fall with size')}."
    )
    if len(doubtful := trends[detectable(trends) & trends[HAS_INVALID]]):
        names = listed(f"{row.family} ({row.prompt})" for row in doubtful.itertuples())
        finding += f" For {names}, many replies are invalid, so the trend may be one of format."
    note = (
        f"The least-squares slope of {label} on the logarithm of size, item by item. "
        "It describes these models, and predicts no other."
    )
    return Section(
        TITLE,
        [finding],
        [
            *charts,
            Table("size-slopes", f"Change in {label} for each doubling of size", trends, note),
        ],
    )


def _sized(results: Results, board: pd.DataFrame) -> pd.DataFrame:
    """Base models are a family apart. Regional ones are left out: their backbones differ too."""
    points = {
        row.Index: (model.family + " base" * (model.kind == "base"), row.model, model.params_b)
        for row in board.itertuples()
        if (model := results.run.manifest.models[row.model]).family
        and model.params_b
        and not model.backbone
    }
    return curves(results, points, "family", "params_b")


def curves(
    results: Results, points: dict[int, tuple[str, str, float]], name: str, across: str
) -> pd.DataFrame:
    """From each row's curve, model and place, the curves that have two places or more."""
    frame = pd.DataFrame.from_dict(points, "index", columns=[name, "model", across])
    frame = frame.join(results.scores[["n", *results.score_columns]])
    frame["caveats"] = [results.labels[row]["caveats"] for row in frame.index]
    frame = frame.sort_values([name, across])
    return frame[frame.groupby(name)[across].transform("nunique") > 1]
