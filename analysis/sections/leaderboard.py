"""Every model against the yardsticks, with a range of ranks."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pancasila.analysis.report.formats import number
from pancasila.analysis.report.results import Picker, Results, Section, Table
from pancasila.analysis.report.wording import count, listed, tally
from pancasila.analysis.scoring.notes import NOT_RANKED, sentences
from pancasila.analysis.scoring.scores import board_name
from pancasila.analysis.stats.intervals import method
from pancasila.analysis.stats.verdicts import detectable, difference, tested
from pancasila.analysis.stats.yardsticks import rule_scores

SCORE = ["pms", "pms_low", "pms_high"]
_NOTE = (
    "PMS is the share of voters who chose what the model chose, with its 95% interval. "
    "A range of ranks holds every place that paired tests cannot rule out."
)


def section(results: Results) -> Section:
    findings: list[str] = []
    charts, details = [], []
    for forced, scores in results.studies():
        suffix, title = ("-forced", ", forced choice") if forced else ("", "")
        ranked = scores[scores["ranked"]]
        boards = dict(list(scores.groupby("prompt")))
        pairs = {prompt: results.pairs(board) for prompt, board in boards.items()}
        chart = scores[["model", "prompt", "n", *SCORE]].assign(
            ranks=pd.concat(results.ranks(boards[prompt], pairs[prompt]) for prompt in boards),
            notes=scores["notes"].map(sentences),
            caveats=[results.labels[row]["caveats"] for row in scores.index],
        )
        note = _NOTE + forced * " These models could only write a letter."
        against = _against_yardsticks(results, ranked)
        if len(ranked):
            findings.append("Forced choice: " * bool(findings) + _best(results, ranked, scores))
            findings += _standings(results, ranked, pairs, against)
        marks, every = results.main_cohort.yardsticks, pd.concat(pairs.values(), ignore_index=True)
        charts += [
            Table(
                f"leaderboard{suffix}",
                f"Leaderboard{title}",
                chart,
                note,
                "leaderboard",
                yardsticks=marks,
            ),
            Table(f"pairs{suffix}", f"Every pair of models{title}", every, picker=_picker(every)),
        ]
        details += [
            Table(
                f"yardstick-tests{suffix}", f"Models less yardsticks{title}", against, folded=True
            ),
        ]
    rules = pd.DataFrame(
        results.main_cohort.yardsticks.values(), columns=["yardstick", "meaning", *SCORE]
    )
    return Section(
        "Leaderboard",
        findings or [_why_unranked(results)],
        [
            *charts,
            Table("yardsticks", "Yardsticks", rules[["yardstick", *SCORE, "meaning"]]),
            *details,
        ],
        [
            f"{results.name(row)} is {note.text}."
            for row, note in results.scores["notes"].explode().dropna().items()
            if note.kind in NOT_RANKED
        ],
        note=f"{method(results.votes)} Comparisons are paired, on the items that both sides have. "
        "“Detectable” means p < 0.05 after Holm's correction within its table, and for pairs of "
        "models within a prompt. In tables, ± and brackets give 95% intervals, uncorrected.",
    )


def _picker(pairs: pd.DataFrame) -> Picker | None:
    """Each pair from both sides, those that cannot be told apart first."""
    if pairs.empty:
        return None
    swapped = {"model": "against", "difference_low": "difference_high"}
    mirror = pairs.rename(columns=swapped | {b: a for a, b in swapped.items()})
    mirror[["difference", "difference_low", "difference_high"]] *= -1
    mirror["verdict"] = mirror["verdict"].replace({"higher": "lower", "lower": "higher"})
    both = pd.concat([pairs, mirror], ignore_index=True)
    both = both.assign(apart=detectable(both)).sort_values(["apart", "prompt", "difference"])
    answers: dict[str, list[str]] = {
        model: [] for model in pd.unique(pairs[["model", "against"]].to_numpy().ravel())
    }
    for (model, prompt), own in both.groupby(["model", "prompt"]):
        alike = listed(own.loc[~own["apart"], "against"], most=len(own))
        ahead, behind = ((own["verdict"] == side).sum() for side in ("higher", "lower"))
        verdict = f"cannot be told apart from {alike}" if alike else "differs from every other"
        answers[model].append(
            f"With the {prompt} prompt, it {verdict}. "
            f"It is detectably ahead of {count(ahead, 'model')}, and behind {behind:,}."
        )
    shown = [
        "model",
        "against",
        "prompt",
        "verdict",
        "difference",
        "difference_low",
        "difference_high",
        "p_holm",
        "n",
        "caveats",
    ]
    return Picker("Which models cannot be told apart from this one?", answers, both[shown])


def _among(board: pd.DataFrame, pairs: pd.DataFrame) -> pd.DataFrame:
    return pairs[pairs["model"].isin(board["model"]) & pairs["against"].isin(board["model"])]


def _against_yardsticks(results: Results, ranked: pd.DataFrame) -> pd.DataFrame:
    rules = rule_scores(results.votes, results.metric.name)
    marks = {"chance": rules["chance"], "one more person": rules["one_more_person"]}
    return tested(
        [
            results.labels[row]
            | {"against": name}
            | {"n": (gap := results.mean(results.per_item[row] - mark)).n}
            | difference(gap)
            for name, mark in marks.items()
            if not np.isnan(mark).all()
            for row in ranked.index
        ]
    )


def _best(results: Results, ranked: pd.DataFrame, scores: pd.DataFrame) -> str:
    named = [row for row in ranked.index if results.readings.template(row).names_population]
    usual = ranked.drop(named)  # the rest are scored against other votes than the yardsticks
    best = ranked.loc[(usual if len(usual) else ranked)["pms"].idxmax()]
    others = scores.drop(ranked.index).query("n > 0").sort_values("pms", ascending=False)
    which = f"{'Among ranked models, the' if len(others) else 'The'} highest"
    caveats = results.labels[best.name]["caveats"]
    text = (
        f"{which if len(ranked) > 1 else 'The only ranked'} PMS is {number(best.pms)}, from "
        f"{best.model} ({board_name(best.prompt, best.forced)}{caveats and '; '}{caveats}). "
    )
    if named and len(usual):
        text += "Prompts that name a group are judged by other votes, and left aside here. "
    if len(others):
        each = (
            f"{results.name(row.Index)} with {number(row.pms)} on {count(row.n, 'item')}"
            for row in others.itertuples()
        )
        text += f"Not ranked: {listed(each, 3)}. "
    return text + _room(results, best) if len(usual) else text.strip()


def _room(results: Results, best: pd.Series) -> str:
    marks = next(c for c in results.cohorts if best.name in c.scores.index).yardsticks
    person, ceiling = marks["one_more_person"], marks.get("fitted_ceiling")
    text = f"Chance scores {number(marks['chance'].score)}"
    if best.below_chance and best.invalid:
        invalid = best.invalid / best.replies
        return f"{text}, which is more: {invalid:.0%} of that model's replies are invalid."
    if not ceiling or np.isnan(ceiling.low):
        return f"{text} and the oracle {number(marks['oracle'].score)}."
    text += (
        f" and one more person {number(person.score)}. A model that knew each item's true "
        f"favourite would score an estimated {number(ceiling.low, 2)} to {number(ceiling.high, 2)}"
    )
    if best.pms_high < ceiling.low:
        return f"{text}, so there is room to improve."
    if best.pms_low > ceiling.high:
        return f"{text}. This score is higher: the estimate is off, or the model saw the votes."
    if best.pms < person.score:
        return f"{text}. The intervals are too wide to say how much room is left."
    return f"{text}, so the best may be close to the ceiling, though an estimate cannot prove it."


def _standings(
    results: Results, ranked: pd.DataFrame, pairs: dict[str, pd.DataFrame], against: pd.DataFrame
) -> Iterator[str]:
    for prompt, board in ranked.groupby("prompt"):
        top = board.iloc[0]
        own = against[against["prompt"] == results.labels[top.name]["prompt"]]
        said = [
            f"Against {mark}, {tally(tests, 'model', 'score higher', 'score lower')}."
            for mark, tests in own.groupby("against")
        ]
        if len(board) > 1:
            close = _among(board, pairs[prompt]).query("verdict != 'higher'")
            rivals = close.loc[close["model"] == top.model, "against"]
            tied = board["pms"].iloc[1] > top.pms - 1e-12
            place = "shares the top score, and" if tied else "comes first, but"
            lead = f"{place} is not detectably ahead of {listed(rivals, 2)}"
            said.insert(0, f"{top.model} {lead if len(rivals) else 'is detectably the best'}.")
        rows = results.scores.query("prompt == @prompt and forced == @top.forced")
        if len(others := rows.drop(board.index)):
            first = said[0] if len(board) > 1 else "a" + said[0][1:]
            said[0] = f"Among ranked models, {first}"
            said.append(f"Not ranked: {listed(others['model'])}.")
        name = board_name(prompt, top.forced)
        yield f"{name[0].upper()}{name[1:]}: {' '.join(said)}"


def _why_unranked(results: Results) -> str:
    if not results.votes.scored.any():
        return "No item has votes, so nothing is scored."
    text = "No model is ranked, because each lacks replies to some items."
    if results.scores.duplicated(["forced", "prompt"]).any():
        text += " The table of pairs below compares them on the items that they share."
    return text
