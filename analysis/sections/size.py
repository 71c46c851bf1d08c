"""Score against size, within each family of models."""

import numpy as np
import pandas as pd

from pancasila.analysis.results import Results, Section, Table, difference, tested
from pancasila.analysis.wording import tally

TITLE = "Size"


def section(results: Results) -> Section:
    records, charts = [], []
    for name, board in results.boards():
        sized = _sized(results, board[board["complete"] & (board["n"] > 0)])
        for family, members in sized.groupby("family"):
            doublings = np.log2(members["params_b"].to_numpy())
            centred = doublings - doublings.mean()
            slopes = centred @ results.answers.pms[members.index] / (centred @ centred)
            records.append(
                {"family": family, "prompt": results.labels[members.index[0]]["prompt"]}
                | {"models": len(members)}
                | difference(results.mean(slopes))
            )
        charts.append(Table(f"size-{name}", f"PMS against size, {name}", sized, view="size"))
    if not records:
        return Section(TITLE, note="No family has complete models of two known sizes in this run.")
    slopes = tested(records)
    trends = tally(slopes, "trend", "rise with size", "fall with size")
    note = (
        "The least-squares slope of PMS on the logarithm of size, item by item. "
        "It describes these models, and predicts no other."
    )
    return Section(
        TITLE,
        [f"Within a family and prompt, {trends}."],
        [*charts, Table("size-slopes", "Change in PMS for each doubling of size", slopes, note)],
    )


def _sized(results: Results, board: pd.DataFrame) -> pd.DataFrame:
    """The models whose family comes in two sizes or more.

    Base models are a family apart. Regional ones are left out: their backbones differ too.
    """
    records = {
        row.Index: (model.family + " base" * (model.kind == "base"), row.model, model.params_b)
        for row in board.itertuples()
        if (model := results.run.manifest.models[row.model]).family
        and model.params_b
        and not model.backbone
    }
    frame = pd.DataFrame.from_dict(records, "index", columns=["family", "model", "params_b"])
    frame = frame.join(board[["pms", "pms_low", "pms_high"]]).sort_values(["family", "params_b"])
    return frame[frame.groupby("family")["params_b"].transform("nunique") > 1]
