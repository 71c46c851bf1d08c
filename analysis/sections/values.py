"""Scores by value, and whether some values are harder."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pancasila.analysis.report.formats import is_special
from pancasila.analysis.report.results import Results, Section, Table, mean_of_rows
from pancasila.analysis.report.wording import count, listed, verdict
from pancasila.analysis.scoring.votes import Floats
from pancasila.analysis.stats.intervals import contrast, estimate
from pancasila.analysis.stats.verdicts import difference, share, tested
from pancasila.analysis.stats.yardsticks import yardsticks

TITLE = "Values"
MOST_DRAWN = 12


def section(results: Results) -> Section:
    values = results.votes.by_value()
    if not values:
        return Section(TITLE, note="The dataset does not say which value each item concerns.")
    findings, tables = [], []
    for forced, scores in results.studies():
        rows = scores.index[scores["ranked"] & ~scores["below_chance"]]
        under = "Under forced choice: " if forced else ""
        if rows.empty:
            findings.append(f"{under}No complete row reaches chance, so values are not compared.")
            continue
        pms = np.where(
            results.votes.values == "", np.nan, mean_of_rows(results.scoring.per_item("pms")[rows])
        )
        own = results.on(~np.isnan(results.per_item[rows]).all(axis=0))
        expected = expected_pms(own, pms)
        frame = _by_value(own, pms, expected).assign(caveats=results.caveats(rows))
        findings += [under + text for text in _findings(results, pms, expected, frame)]
        note = (
            f"The mean of {count(len(rows), 'ranked score')} at or above chance. Expected is "
            "what they would score here if no value were harder, given how far people agree on "
            "it. The difference is PMS less Expected, set against the same for the other values."
        )
        title = "Each value against its own yardsticks" + ", forced choice" * forced
        tables.append(Table("value-tests" + "-forced" * forced, title, frame, note))
    largest = sorted(values, key=lambda value: -values[value].sum())[:MOST_DRAWN]
    drawn = {_column(value): value for value in values if value in largest}
    heat = {name: _heat(results, board, drawn) for name, board in results.boards()}
    scale = _scale(pd.concat(heat.values())[list(drawn)].stack().dropna())
    headers = {column: results.value_name(value) for column, value in drawn.items()}
    most = f"The {MOST_DRAWN} values with the most items." * (len(values) > MOST_DRAWN)
    tables += [
        Table(
            f"values-{name}",
            f"PMS by value, {name}",
            frame,
            note=most,
            view="heat",
            headers=headers,
            scale=scale,
        )
        for name, frame in heat.items()
    ]
    return Section(
        TITLE,
        findings,
        tables,
        note="Where people disagree more, even a perfect model scores less. So a value is harder "
        "for models only if they fall by more than its own yardsticks explain.",
    )


def expected_pms(results: Results, pms: Floats) -> Floats:
    """Item by item, for a model that gets equally far from chance to the ceiling everywhere.

    The ceiling moves about one for one with pairwise agreement, which each item has. A guesser
    follows none of that movement, and a model at the ceiling all of it.
    """
    votes, marks = results.votes, yardsticks(results.votes)
    moving, ceiling = votes.agreement, marks["fitted_ceiling"].score
    if np.isnan(ceiling):  # shares are taken as exact, so their oracle is the ceiling
        moving, ceiling = votes.top_share, marks["oracle"].score
    skill = np.interp(results.mean(pms).mean, (marks["chance"].score, ceiling), (0, 1))
    expected: Floats = votes.chance + skill * (moving - votes.chance)
    return expected + results.mean(pms - expected).mean


def _by_value(results: Results, pms: Floats, expected: Floats) -> pd.DataFrame:
    votes, records = results.votes, []
    for value, items in votes.by_value().items():
        score = estimate(pms[items], votes.clusters[items])
        marks = results.description["per_value"][value]["yardsticks"]
        records.append(
            {"value": results.value_name(value), "n": score.n}
            | {key: marks[key] for key in ("one_more_person", "fitted_ceiling", "oracle")}
            | {"expected": estimate(expected[items], votes.clusters[items]).mean}
            | share("pms", score)
            | difference(contrast(pms - expected, items, votes.clusters))
        )
    return tested(records)


def _findings(
    results: Results, pms: Floats, expected: Floats, frame: pd.DataFrame
) -> Iterator[str]:
    votes = results.votes
    if len(frame) == 1:
        yield f"Every item with a value concerns {frame['value'][0]}, so values are not compared."
        return
    hardest = results.paper.hardest if results.paper else ()
    claimed = [value for value in hardest if value in votes.by_value()]
    if 0 < len(claimed) < len(frame):
        inside, where = (
            np.isin(votes.values, claimed),
            f" on {listed(map(results.value_name, claimed))}",
        )
        raw, own = (contrast(scores, inside, votes.clusters) for scores in (pms, pms - expected))
        yield (
            f"The paper finds {listed(map(results.value_name, hardest))} hardest. "
            f"Against each value's own yardsticks, "
            f"models here {verdict(own, 'do better', 'do worse', where)}."
        )
        plain = verdict(raw, "score higher", "score lower", where)
        yield f"On raw PMS, as the paper compares values, they {plain}."
    if (frame["verdict"] == "not testable").all():
        yield "There are too few items to test the values one by one."
        return
    words = {"higher": "easier", "lower": "harder"}
    apart = [f"{r.value} is {words[r.verdict]}" for r in frame.itertuples() if r.verdict in words]
    found = listed(apart) or "no value is detectably harder or easier"
    yield f"Taken one by one, {found} than the rest."


def _column(value: str) -> str:
    """A value may be any text, and must not pass for another kind of column."""
    taken = value in ("model", "n", "caveats", "notes", "simulated") or is_special(value)
    return f"{value}: pms" if taken else value


def _heat(results: Results, board: pd.DataFrame, drawn: dict[str, str]) -> pd.DataFrame:
    votes, records = results.votes, []
    values = votes.by_value()
    for row in board.itertuples():
        record = {"model": row.model, "n": row.n, "caveats": results.labels[row.Index]["caveats"]}
        for column, value in drawn.items():
            pms = results.scoring.per_item("pms")[row.Index, values[value]]
            record |= share(column, estimate(pms, votes.clusters[values[value]]))
        records.append(record)
    return pd.DataFrame(records)


def _scale(cells: pd.Series) -> tuple[float, float]:
    """One failed model must not wash out the differences among the rest."""
    return (cells.quantile(0.08), cells.max() + 1e-9) if len(cells) else (0.0, 1.0)
