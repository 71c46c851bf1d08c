"""The leaderboard over a run's datasets: the plain mean of each model's scores on them."""

from collections.abc import Iterator

import pandas as pd

from pancasila.analysis.audit.shortcuts import shortcut_warning
from pancasila.analysis.report.formats import number
from pancasila.analysis.report.results import Section, Table
from pancasila.analysis.report.wording import capitalised, count, listed
from pancasila.analysis.scoring.macro import Macro
from pancasila.analysis.scoring.scores import board_name, prompt_name
from pancasila.analysis.scoring.votes import SIMULATED
from pancasila.analysis.sections.ranking import MEANINGS, RANGES, leader, picker

TITLE = "Macro"


def section(macro: Macro) -> Section:
    scores, metric = macro.scores, macro.metric
    note = " ".join(remark for remark in macro.remarks() if remark != SIMULATED)
    if scores.empty:
        why = "no model has a ranked row on every dataset" if macro.tables else "nothing has votes"
        return Section(TITLE, [f"There is no macro score, because {why}."], note=note)
    shown = scores.drop(columns=["forced", "datasets"])
    shown["prompt"] = list(map(prompt_name, scores["prompt"], scores["forced"]))
    ranked = set(zip(shown["model"], shown["prompt"], strict=True))
    meaning = f"{MEANINGS[metric.name]} The mean is over {listed(macro.tables, 12)}. {RANGES}"
    title = f"Macro {metric.label}, over {count(len(macro.tables), 'dataset')}"
    return Section(
        TITLE,
        [_best(macro), *_standings(macro), *_shortcuts(macro)],
        [
            Table(
                *("macro", title, shown, meaning, "leaderboard"),
                yardsticks=macro.yardsticks,
                beside_yardsticks=[*map(macro.has_yardsticks_items, scores["prompt"])],
            ),
            Table("macro-datasets", f"{metric.label} on each dataset", _by_dataset(macro, shown)),
            Table(
                "macro-pairs",
                "Every pair of models, by the macro",
                macro.pairs,
                picker=picker(macro.pairs, ranked),
            ),
        ],
        note=f"{note} Tests are paired within each dataset, and “detectable” means p < 0.05 "
        "after Holm's correction within a prompt.",
    )


def _best(macro: Macro) -> str:
    scores, metric = macro.scores, macro.metric
    scores = scores if scores["forced"].all() else scores[~scores["forced"]]
    whole = scores[scores["prompt"].map(macro.has_yardsticks_items)]
    chance = f" Chance scores {number(macro.yardsticks['chance'].score)}." if len(whole) else ""
    scores = whole if len(whole) else scores
    best = scores.loc[scores[metric.name].idxmax()]
    about = "; ".join(filter(None, [board_name(best.prompt, best.forced), best.caveats]))
    return (
        f"Over {listed(macro.tables)}, the {'highest' if len(scores) > 1 else 'only'} macro "
        f"{metric.label} is {number(best[metric.name])}, from {best.model} ({about}).{chance}"
    )


def _standings(macro: Macro) -> Iterator[str]:
    for (forced, prompt), board in macro.scores.groupby(["forced", "prompt"]):
        if len(board) > 1:
            pairs = macro.pairs[macro.pairs["prompt"] == prompt_name(prompt, forced)]
            said = leader(board, pairs, macro.metric.name)
            yield f"{capitalised(board_name(prompt, forced))}: {said}"


def _shortcuts(macro: Macro) -> Iterator[str]:
    for name, table in macro.tables.items():
        if warning := shortcut_warning(table.votes):
            yield f"Shortcuts: In {name}, {warning[0].lower()}{warning[1:]}"


def _by_dataset(macro: Macro, shown: pd.DataFrame) -> pd.DataFrame:
    """The macro beside the scores that it is the mean of."""
    ends = [macro.metric.name + end for end in ("", "_low", "_high")]
    frame = shown.set_index(["model", "prompt"])[[*ends, "caveats"]]
    for name, table in macro.tables.items():
        rows = table.rankable
        keys = [rows["model"], list(map(prompt_name, rows["prompt"], rows["forced"]))]
        own = rows[ends].set_index(pd.MultiIndex.from_arrays(keys, names=frame.index.names))
        frame = frame.join(own.add_prefix(f"{name}: "))
    return frame.reset_index()
