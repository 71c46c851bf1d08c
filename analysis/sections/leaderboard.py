"""Every model against the yardsticks, with a range of ranks."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import pandas as pd

from pancasila.agreement import item_agreement
from pancasila.analysis.formats import number
from pancasila.analysis.intervals import method
from pancasila.analysis.results import Results, Section, Table, difference, tested
from pancasila.analysis.scores import JOINT, board_name
from pancasila.analysis.wording import listed, tally

SCORE = ["pms", "pms_low", "pms_high"]


def section(results: Results) -> Section:
    findings, charts, details = [], [], []
    for forced, scores in results.studies():
        suffix, title = ("-forced", ", forced choice") if forced else ("", "")
        ranked = scores[scores["complete"] & (scores["n"] > 0)]
        pairs = {
            prompt: compare_pairs(results, board) for prompt, board in ranked.groupby("prompt")
        }
        chart = scores[["model", "prompt", "n", *SCORE]].assign(
            ranks=[
                rank_range(row.model, pairs[row.prompt])
                if row.Index in ranked.index
                else "unranked"
                for row in scores.itertuples()
            ],
            notes=scores["notes"].str.join(JOINT),
        )
        note = (
            "PMS is the share of voters who chose what the model chose, with its 95% interval. "
            "A range of ranks holds every place that paired tests cannot rule out. "
        ) + forced * "These models could only write an option's letter, unlike in the paper."
        charts.append(
            Table(f"leaderboard{suffix}", f"Leaderboard{title}", chart, note, "leaderboard")
        )
        if ranked.empty:
            continue
        against = _against_yardsticks(results, ranked)
        findings += [_best(results, ranked), *_standings(results, ranked, pairs, against)]
        every_pair = pd.concat(pairs.values())
        details += [
            Table(
                f"yardstick-tests{suffix}", f"Models less yardsticks{title}", against, folded=True
            ),
            Table(f"pairs{suffix}", f"Every pair of models{title}", every_pair, folded=True),
        ]
    marks = pd.DataFrame(
        results.yardsticks.values(), columns=["yardstick", "meaning", *SCORE]
    ).reindex(columns=["yardstick", *SCORE, "meaning"])
    return Section(
        "Leaderboard",
        findings or [_why_unranked(results)],
        [*charts, Table("yardsticks", "Yardsticks", marks), *details],
        note=f"{method(results.votes)} Comparisons are paired, item by item. “Detectable” means "
        "p < 0.05 after Holm's correction within its table, and for ranks within a prompt. "
        "Intervals are not corrected.",
    )


def compare_pairs(results: Results, board: pd.DataFrame) -> pd.DataFrame:
    pms, names = results.answers.pms, board["model"].to_dict()
    return tested(
        [
            results.labels[a] | {"against": names[b]} | difference(results.mean(pms[a] - pms[b]))
            for a, b in combinations(board.index, 2)
        ]
    )


def rank_range(model: str, pairs: pd.DataFrame) -> str:
    """From behind only those detectably better, to ahead of only those detectably worse.

    Each pair has its higher score first.
    """
    if pairs.empty:
        return "1"
    apart = pairs[pairs["verdict"] == "higher"]
    best = 1 + (apart["against"] == model).sum()
    worst = 1 + pairs["against"].nunique() - (apart["model"] == model).sum()
    return f"{best}" if best == worst else f"{best} to {worst}"


def _against_yardsticks(results: Results, ranked: pd.DataFrame) -> pd.DataFrame:
    votes = results.votes
    marks = {"chance": votes.chance, "one more person": item_agreement(votes.counts)}
    return tested(
        [
            results.labels[row]
            | {"against": name}
            | difference(results.mean(results.answers.pms[row] - mark))
            for name, mark in marks.items()
            if not np.isnan(mark).all()
            for row in ranked.index
        ]
    )


def _best(results: Results, ranked: pd.DataFrame) -> str:
    best = ranked.loc[ranked["pms"].idxmax()]
    marks = results.yardsticks
    person, ceiling = marks["one_more_person"], marks["fitted_ceiling"]
    text = (
        f"The {'highest' if len(ranked) > 1 else 'only ranked'} PMS is {number(best.pms)}, "
        f"from {best.model} ({board_name(best.prompt, best.forced)}). "
        f"Chance scores {number(marks['chance'].pms)}"
    )
    if np.isnan(ceiling.low):
        return f"{text} and the oracle {number(marks['oracle'].pms)}."
    text += (
        f" and one more person {number(person.pms)}. A model that knew each item's true favourite "
        f"would score an estimated {number(ceiling.low, 2)} to {number(ceiling.high, 2)}"
    )
    if best.pms_high < ceiling.low:
        return f"{text}, so there is room to improve."
    if best.pms_low > ceiling.high:
        return f"{text}. This score is higher: the estimate is off, or the model saw the votes."
    if best.pms < person.pms:
        return f"{text}. The intervals are too wide to say how much room is left."
    return f"{text}, so the best may be close to the ceiling, though an estimate cannot prove it."


def _standings(
    results: Results, ranked: pd.DataFrame, pairs: dict[str, pd.DataFrame], against: pd.DataFrame
) -> Iterator[str]:
    for prompt, board in ranked.groupby("prompt"):
        top = board.iloc[0]
        own = against[against["prompt"] == results.labels[top.name]["prompt"]]
        sentences = [
            f"Against {mark}, {tally(tests, 'model', 'score higher', 'score lower')}."
            for mark, tests in own.groupby("against")
        ]
        if len(board) > 1:
            behind = pairs[prompt][pairs[prompt]["model"] == top.model]
            rivals = behind.loc[behind["verdict"] != "higher", "against"]
            lead = f"comes first, but is not detectably ahead of {listed(rivals, 2)}"
            sentences.insert(0, f"{top.model} {lead if len(rivals) else 'is detectably the best'}.")
        name = board_name(prompt, top.forced)
        yield f"{name[0].upper()}{name[1:]}: {' '.join(sentences)}"


def _why_unranked(results: Results) -> str:
    if not results.votes.scored.any():
        return "No item has votes, so nothing is scored."
    return "No model is ranked, because each lacks some replies."
