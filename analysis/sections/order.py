"""Whether the order of the options changes the answer."""

import numpy as np

from pancasila.analysis.report.results import Results, Section, Table
from pancasila.analysis.report.wording import span, tally
from pancasila.analysis.scoring.readings import Readings
from pancasila.analysis.scoring.votes import Floats
from pancasila.analysis.stats.verdicts import difference, share, tested

TITLE = "Option order"


def section(results: Results) -> Section:
    readings = results.readings
    rows = results.scores.index[results.scores["rotated"]]
    if rows.empty:
        return Section(TITLE, note="Not measured: evaluate with --rotations.")
    metric, overall, as_listed = results.metric.name, results.per_item, results.as_listed
    same = consistency(readings)
    frame = tested(
        [
            results.labels[row]
            | {"n": results.mean(overall[row]).n}
            | share("consistent_share", results.mean(same[row]))
            | share(f"{metric}_over_all_orders", results.mean(overall[row]))
            | share(f"{metric}_as_listed", results.mean(as_listed[row]))
            | difference(results.mean(as_listed[row] - overall[row]))
            for row in rows
        ]
    )
    scores = tally(frame, "score", "are higher", "are lower")
    findings = [f"In the listed order, against the mean of all orders, {scores}."]
    if len(steady := frame["consistent_share"].dropna()):
        findings.insert(
            0, f"Models keep their option in every order on {span(steady, '.0%')} of items."
        )
    note = (
        "Each cyclic order was asked, and answers mapped back. An item is consistent if every "
        "order gave the same valid option (with samples, the commonest). The difference is "
        "the listed order less the mean."
    )
    return Section(TITLE, findings, [Table("order", "Scores over option orders", frame, note)])


def consistency(readings: Readings) -> Floats:
    """Rows by items: 1 if all orders gave one valid option, NaN if an order is missing."""
    answer = readings.by_order
    orders = np.array([len(dilemma.orders) for dilemma in readings.dilemmas])
    due = np.arange(answer.shape[-1]) < orders[:, None]
    steady = ((answer == answer[..., :1]) | ~due).all(axis=-1) & (answer[..., 0] > 0)
    return np.where((~np.isnan(answer)).sum(axis=-1) == orders, steady, np.nan)
