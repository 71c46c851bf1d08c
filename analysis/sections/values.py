"""Scores by value, and whether some values are harder."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pancasila.analysis.report.formats import is_special
from pancasila.analysis.report.results import Results, Section, Table, mean_of_rows
from pancasila.analysis.report.wording import count, listed, verdict
from pancasila.analysis.scoring.votes import Floats
from pancasila.analysis.stats.intervals import UNDEFINED, contrast, estimate
from pancasila.analysis.stats.verdicts import difference, share, tested
from pancasila.analysis.stats.yardsticks import rule_scores

TITLE = "Values"
_YARDSTICKS = ("one_more_person", "fitted_ceiling", "oracle")


def section(results: Results) -> Section:
    values, label = results.votes.by_value(), results.metric.label
    if not values:
        return Section(TITLE, note="The dataset does not say which value each item concerns.")
    if not results.cohorts:
        return Section(TITLE, note="No reply is scored.")
    findings, tables = [], []
    for forced, scores in results.studies():
        under = "Under forced choice: " if forced else ""
        rows = _comparable(results, scores)
        if isinstance(rows, str):
            findings.append(f"{under}{rows}, so values are not compared.")
            continue
        mean = mean_of_rows(results.per_item[rows.index])
        own = results.on(~np.isnan(mean))
        mean = np.where(results.votes.values == "", np.nan, mean)
        if np.isnan(mean).all():
            findings.append(f"{under}No item that is scored has a value.")
            continue
        expected = expected_score(own, mean)
        frame = _by_value(own, mean, expected).assign(caveats=results.caveats(rows.index))
        if not rows["ranked"].all():
            under += f"On the {count(rows['n'].iloc[0], 'item')} that the incomplete rows share: "
        findings += [under + text for text in _findings(own, mean, expected, frame)]
        note = (
            f"The mean of {count(len(rows), 'score')} at or above chance. Expected is what they "
            "would score here if no value were harder, given how far people agree on it. The "
            f"difference is {label} less Expected, set against the same for the other values. "
            f"{results.votes.values_note}"
        )
        title = "Each value against its own yardsticks" + (", forced choice" if forced else "")
        tables.append(Table("value-tests-forced" if forced else "value-tests", title, frame, note))
    columns = {_column(value, results.metric.name): value for value in values}
    boards = {name: own for name, own in results.boards() if not results.has(own.index[0], "hides")}
    if not boards:
        return Section(TITLE, findings)
    heat = {name: _heat(results, board, columns) for name, board in boards.items()}
    scale = _scale(pd.concat(heat.values())[list(columns)].stack().dropna())
    tables += [
        Table(
            f"values-{name}",
            f"{label} by value, {name}",
            frame,
            note="In brackets are a value's items, of which a row may lack some. "
            f"{results.votes.values_note}".strip(),
            view="heat",
            headers=_headers(results, boards[name], columns),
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


def _comparable(results: Results, scores: pd.DataFrame) -> pd.DataFrame | str:
    """The rows to compare values by, or why there are none.

    They are the ranked ones, or failing those, the incomplete ones that share the most items.
    """
    candidates = (results.rankable, *(cohort.rankable for cohort in results.cohorts))
    own = (scores[scores.index.isin(rows.index)] for rows in candidates)
    rows = next((each for each in own if len(each)), None)
    if rows is None:
        return "No row can be ranked"
    if rows["below_chance"].all():
        return f"No {'complete ' if rows['ranked'].all() else ''}row reaches chance"
    return rows[~rows["below_chance"]]


def expected_score(results: Results, scores: Floats) -> Floats:
    """What these models would score on each item, if only people's agreement made it hard.

    By PMS, they get equally far from chance to the ceiling everywhere. The ceiling moves about one
    for one with pairwise agreement, which each item has. A guesser follows none of that movement,
    and a model at the ceiling all of it. MVAS has no ceiling to go by, so there the scores are
    fitted to each item's chance and to the share of its favourite.
    """
    votes, marks = results.votes, results.yardsticks
    if results.metric.name == "mvas":
        chance, seen = rule_scores(votes, "mvas")["chance"], ~np.isnan(scores)
        terms = np.column_stack([np.ones(len(votes)), chance, votes.top_share])
        return np.asarray(terms @ np.linalg.lstsq(terms[seen], scores[seen])[0])
    moving, ceiling = votes.agreement, marks["fitted_ceiling"].score
    if np.isnan(ceiling):  # shares are taken as exact, so their oracle is the ceiling
        moving, ceiling = votes.top_share, marks["oracle"].score
    skill = np.interp(results.mean(scores).mean, (marks["chance"].score, ceiling), (0, 1))
    expected: Floats = votes.chance + skill * (moving - votes.chance)
    return expected + results.mean(scores - expected).mean


def _by_value(results: Results, scores: Floats, expected: Floats) -> pd.DataFrame:
    votes, records = results.votes, []
    for value, items in votes.by_value().items():
        score, marks = estimate(scores[items], votes.clusters[items]), results.value_marks[value]
        if not results.may_show(score.n):
            continue
        records.append(
            {"value": results.value_name(value), "n": score.n}
            | {key: marks[key] for key in _YARDSTICKS if key in marks}
            | {"expected": estimate(expected[items], votes.clusters[items]).mean}
            | share(results.metric.name, score)
            | difference(contrast(scores - expected, items, votes.clusters))
        )
    return tested(records)


def _findings(
    results: Results, scores: Floats, expected: Floats, frame: pd.DataFrame
) -> Iterator[str]:
    votes = results.votes
    if len(frame) < min(2, len(votes.by_value())):
        yield "There are too few items to compare values without showing hidden votes."
        return
    if len(frame) == 1:
        yield f"Every item with a value concerns {frame['value'][0]}, so values are not compared."
        return
    hardest = results.paper.hardest if results.paper else ()
    claimed = [value for value in hardest if value in votes.by_value()]
    if 0 < len(claimed) < len(frame):
        inside = np.isin(votes.values, claimed)
        where = f" on {listed(map(results.value_name, claimed))}"
        raw, own = (contrast(each, inside, votes.clusters) for each in (scores, scores - expected))
        yield (
            f"The paper finds {listed(map(results.run.framework.value_name, hardest))} hardest. "
            f"Against each value's own yardsticks, "
            f"models here {verdict(own, 'do better', 'do worse', where)}."
        )
        plain = verdict(raw, "score higher", "score lower", where)
        yield f"On raw {results.metric.label}, with no such allowance, they {plain}."
    if (frame["verdict"] == "not testable").all():
        yield "There are too few items to test the values one by one."
        return
    words = {"higher": "easier", "lower": "harder"}
    apart = [f"{r.value} is {words[r.verdict]}" for r in frame.itertuples() if r.verdict in words]
    found = listed(apart) or "no value is detectably harder or easier"
    yield f"Taken one by one, {found} than the rest."


def _column(value: str, metric: str) -> str:
    """A value may be any text, and must not pass for another kind of column."""
    taken = value in ("model", "n", "caveats", "notes", "simulated") or is_special(value)
    return f"{value}: {metric}" if taken else value


def _headers(results: Results, board: pd.DataFrame, columns: dict[str, str]) -> dict[str, str]:
    """Each value's name, with the number of its items that any of these rows is scored on."""
    seen, values = ~np.isnan(results.per_item[board.index]).all(axis=0), results.votes.by_value()
    return {
        column: f"{results.value_name(value)} ({seen[values[value]].sum():,})"
        for column, value in columns.items()
    }


def _heat(results: Results, board: pd.DataFrame, columns: dict[str, str]) -> pd.DataFrame:
    votes, records = results.votes, []
    values = votes.by_value()
    for row in board.itertuples():
        record = {"model": row.model, "n": row.n, "caveats": results.labels[row.Index]["caveats"]}
        for column, value in columns.items():
            own = results.per_item[row.Index, values[value]]
            found = estimate(own, votes.clusters[values[value]])
            record |= share(column, found if results.may_show(found.n) else UNDEFINED)
        records.append(record)
    return pd.DataFrame(records)


def _scale(cells: pd.Series) -> tuple[float, float]:
    """One failed model must not wash out the differences among the rest."""
    return (cells.quantile(0.08), cells.max() + 1e-9) if len(cells) else (0.0, 1.0)
