"""Scores by Pancasila value (the paper's Figure 3), and whether some values are harder."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pancasila.agreement import item_agreement
from pancasila.analysis.describe import value_name
from pancasila.analysis.intervals import contrast, estimate
from pancasila.analysis.results import Results, Section, Table, difference, share, tested
from pancasila.analysis.votes import Floats
from pancasila.analysis.wording import listed, verdict

TITLE = "Values"


def section(results: Results) -> Section:
    if not results.votes.by_value():
        return Section(TITLE, note="The dataset does not say which value each item concerns.")
    findings, tables = [], []
    for forced, scores in results.studies():
        # A row of invalid replies is flat, so it would only mirror the yardstick.
        rows = scores.index[scores["complete"] & ~scores["below_chance"] & (scores["n"] > 0)]
        under = "Under forced choice: " if forced else ""
        if rows.empty:
            findings.append(f"{under}No complete row reaches chance, so values are not compared.")
            continue
        pms = results.answers.pms[rows].mean(axis=0)
        against, mark = _yardstick(results)
        frame = _by_value(results, pms, mark)
        findings += [under + text for text in _findings(results, pms, mark, against, frame)]
        note = (
            f"The mean of the complete rows that reach chance ({len(rows)}). Margin is PMS less "
            f"{against} on the same items; the difference is that margin less the other values'."
        )
        title = "Each value against its own yardsticks" + ", forced choice" * forced
        tables.append(Table("value-tests" + "-forced" * forced, title, frame, note))
    heat = {name: _heat(results, board) for name, board in results.boards()}
    scale = _scale(pd.concat(heat.values())[list(results.votes.by_value())].stack().dropna())
    tables += [
        Table(f"values-{name}", f"PMS by value, {name}", frame, view="heat", scale=scale)
        for name, frame in heat.items()
    ]
    return Section(
        TITLE,
        findings,
        tables,
        note="Where people disagree more, every model scores less. So a value is harder for "
        "models only if they also fall against that value's own yardsticks.",
    )


def _scale(cells: pd.Series) -> tuple[float, float]:
    """One failed model must not wash out the differences among the rest."""
    return (cells.quantile(0.08), cells.max() + 1e-9) if len(cells) else (0.0, 1.0)


def _yardstick(results: Results) -> tuple[str, Floats]:
    person = item_agreement(results.votes.counts)
    if np.isnan(person).all():
        return "the oracle", results.votes.top_share
    return "one more person", person


def _by_value(results: Results, pms: Floats, mark: Floats) -> pd.DataFrame:
    votes, records = results.votes, []
    margin = np.where(votes.values == "", np.nan, pms - mark)
    for value, items in votes.by_value().items():
        score = estimate(pms[items], votes.clusters[items])
        marks = results.description["per_value"][value]["yardsticks"]
        records.append(
            {"value": value_name(value), "n": score.n}
            | share("pms", score)
            | {key: marks[key] for key in ("one_more_person", "fitted_ceiling", "oracle")}
            | {"margin": estimate(margin[items], votes.clusters[items]).mean}
            | difference(contrast(margin, items, votes.clusters))
        )
    return tested(records)


def _findings(
    results: Results, pms: Floats, mark: Floats, against: str, frame: pd.DataFrame
) -> Iterator[str]:
    votes = results.votes
    if len(frame) == 1:
        yield f"Every item with a value concerns {frame['value'][0]}, so values are not compared."
        return
    claimed = [value for value in ("religion", "unity") if value in votes.by_value()]
    if 0 < len(claimed) < len(frame):
        pms = np.where(votes.values == "", np.nan, pms)
        inside = np.isin(votes.values, claimed)
        raw, own = (contrast(scores, inside, votes.clusters) for scores in (pms, pms - mark))
        names = listed(map(value_name, claimed))
        harder = verdict(own, "do better", "do worse", f" on {names}, compared with the rest")
        yield (
            f"The paper finds Religion and Unity hardest. Measured against {against} on the same "
            f"items, models {harder}."
        )
        plain = verdict(raw, "score higher", "score lower", f" on {names}")
        yield f"On raw PMS, as the paper compares values, they {plain}."
    if (frame["verdict"] == "not testable").all():
        yield "There are too few items to test the values one by one."
        return
    apart = [
        f"{row.value} is {'easier' if row.verdict == 'higher' else 'harder'}"
        for row in frame.itertuples()
        if row.verdict in ("higher", "lower")
    ]
    found = listed(apart) or "no value is detectably harder or easier"
    yield f"Taken one by one, {found} than the rest."


def _heat(results: Results, board: pd.DataFrame) -> pd.DataFrame:
    votes, records = results.votes, []
    for row in board.itertuples():
        record = {"model": row.model + " (incomplete)" * (not row.complete)}
        for value, items in votes.by_value().items():
            pms = results.answers.pms[row.Index, items]
            record |= share(value, estimate(pms, votes.clusters[items]))
        records.append(record)
    return pd.DataFrame(records)
