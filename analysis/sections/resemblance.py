"""Whom each model resembles, among a dataset's populations."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pancasila.analysis.report.results import Picker, Results, Section, Table
from pancasila.analysis.report.wording import count, listed
from pancasila.analysis.scoring.distributions import source_name
from pancasila.analysis.scoring.metrics import METRICS
from pancasila.analysis.stats.nearest import LETTER_BIAS, is_ahead, is_from_letters, letter_habit
from pancasila.analysis.stats.populations import (
    FEWEST_ITEMS,
    NEGLIGIBLE,
    estimates,
    figures,
    with_ranks,
)
from pancasila.analysis.stats.verdicts import tested
from pancasila.dilemma import LETTERS

TITLE = "Populations"
MEANING = (
    "Groups answered different items, and some agree more among themselves, so their scores are "
    "not comparable. Fit is PMS above chance, over how united the group is. Resemblance is the fit "
    "to a group less the mean fit to the other groups on the same items. A group with under "
    f"{FEWEST_ITEMS} such items is unranked, and a resemblance under {NEGLIGIBLE} is negligible."
)
_NAMED_IN_FULL = 3


def section(results: Results) -> Section:
    groups = results.populations
    if not groups.names:
        return Section(TITLE, note="The dataset has no populations.")
    records = pd.DataFrame(_records(results))
    if records.empty:
        return Section(TITLE, note="No reply is to an item on which a population has votes.")
    frame = pd.concat(tested(own) for _, own in records.groupby("row"))
    frame = with_ranks(frame, frame["row"].map(results.scores.index.get_loc))
    frame = _with_letter_bias(results, frame)
    frame["nearest"] = _nearest(results, frame)
    plain = frame[frame["named"] == "no"]
    said = {row: _whom(results, row, own) for row, own in plain.groupby("row", sort=False)}
    answers: dict[str, list[str]] = {model: [] for model in sorted(set(frame["model"]))}
    for row, whom in said.items():
        label = results.labels[row]
        answers[label["model"]].append(f"With the {label['prompt']} prompt, it {whom}.")
    frame = frame.drop(columns="row")
    first = ["population", "prompt", "rank", "nearest", "resemblance", "verdict"]
    shown = frame[first + sorted(frame.columns.drop(first), key=lambda name: name == "caveats")]
    picker = Picker("Whom does this model resemble?", answers, shown)
    note = (
        "Tests are corrected within each model and prompt. A population is nearest only if it "
        "beats each of the others in a test of their difference. Compare JSD only within one "
        "source; that of one letter is large whatever the letter."
    )
    table = Table(
        "populations",
        "Resemblance to each population",
        frame,
        note,
        "resemblance",
        picker=picker,
        main_votes=False,
    )
    return Section(TITLE, list(_findings(results, plain, said)), [table], note=MEANING)


def _records(results: Results) -> Iterator[dict[str, Any]]:
    groups, scores = results.populations, results.scores
    sources = {
        row.Index: source_name(row.source, row.samples) for row in scores.itertuples() if row.source
    }
    for group, name in enumerate(groups.names):
        items = groups.voted[group]
        clusters = results.votes.clusters[items]
        for asked_as in sorted({"", name} & results.answers_as.keys()):
            choices = results.answers_as[asked_as]
            each = figures(groups, group, choices.chosen, choices.lean)
            divergences = estimates(choices.jsd(groups.shares[group])[:, items], clusters)
            for row, found, jsd in zip(choices.rows.tolist(), each, divergences, strict=True):
                if found["n"] >= results.fewest_items:
                    yield (
                        results.labels[row]
                        | {"population": name, "row": row}
                        | {key: found.pop(key) for key in ("n", "pms", "pms_low", "pms_high")}
                        | METRICS["jsd"].columns(jsd)
                        | {
                            "source": sources.get(row, "one letter"),
                            "named": "yes" if asked_as else "no",
                        }
                        | found
                    )


def _with_letter_bias(results: Results, frame: pd.DataFrame) -> pd.DataFrame:
    """Change the verdict on each resemblance that a liking for a letter explains."""
    close = frame[(frame["verdict"] == "higher") & (frame["named"] == "no")]
    if close.empty:
        return frame
    groups, answers, verdicts = results.populations, results.answers_as[""], frame["verdict"].copy()
    habit = letter_habit(answers.lean, results.votes.options)
    for name, own in close.groupby("population"):
        places, group = np.searchsorted(answers.rows, own["row"]), groups.names.index(name)
        explained = is_from_letters(groups, group, answers.lean[places], habit[places])
        verdicts[own.index[explained]] = LETTER_BIAS
    return frame.assign(verdict=verdicts)


def _nearest(results: Results, frame: pd.DataFrame) -> pd.Series:
    """Mark each row's first population "yes" if it beats every other, or else all that tie."""
    groups, nearest = results.populations, pd.Series("", frame.index, dtype=str)
    ranked = frame[(frame["named"] == "no") & (frame["rank"] != "unranked")]
    for row, own in ranked.groupby("row"):
        if not (own["verdict"] == "higher").any() or own["verdict"].iloc[0] == LETTER_BIAS:
            continue
        answers, top = results.answers_as[""], own.iloc[0]
        lean, first = answers.lean[np.searchsorted(answers.rows, row)], top["population"]
        # Where the intervals lie apart, the difference is detectable whatever they share.
        near = own["resemblance_high"] + NEGLIGIBLE >= top["resemblance_low"]
        tied = [
            place
            for place, name in own.loc[near, "population"].iloc[1:].items()
            if not is_ahead(groups, groups.names.index(first), groups.names.index(name), lean)
        ]
        if tied or top["verdict"] == "higher":
            nearest[[top.name, *tied]] = "tied" if tied else "yes"
    return nearest


def _whom(results: Results, row: int, own: pd.DataFrame) -> str:
    """Say whom one row resembles. `own` has its populations, by rank."""
    ranked, nearest = own[own["rank"] != "unranked"], own[own["nearest"] != ""]
    if ranked.empty:
        return f"cannot be placed: no population shares {FEWEST_ITEMS} answered items with others"
    top = ranked.iloc[0]
    if len(nearest) > 1:
        each = (f"{one.population} ({one.resemblance:+.3f})" for one in nearest.itertuples())
        return f"has no single nearest population: {listed(each)} tie"
    if len(nearest):
        ahead = (f", detectably more than {name}" for name in ranked["population"].iloc[1:2])
        return (
            f"most resembles {top['population']} ({top['resemblance']:+.3f}, 95% interval "
            f"{top['resemblance_low']:.3f} to {top['resemblance_high']:.3f}){''.join(ahead)}"
        )
    if len(seeming := ranked.loc[ranked["verdict"] == LETTER_BIAS, "population"]):
        answers = results.answers_as[""]
        used = np.nanmean(answers.spread[np.searchsorted(answers.rows, row), :, :-1], axis=0)
        return (
            f"seems near {listed(seeming, 2)}, but a letter bias explains it: {used.max():.0%} of "
            f"its answers go to {LETTERS[used.argmax()]}, and with that habit taken out, nothing "
            "detectable is left"
        )
    if len(close := ranked.loc[ranked["verdict"] == "higher", "population"]):
        return f"detectably resembles {listed(close, 2)}, but no population is shown to be nearest"
    return f"detectably resembles none of the {count(len(ranked), 'ranked population')}"


def _overall(frame: pd.DataFrame, rows: int) -> str:
    """Count the rows by their nearest population."""
    times = frame.loc[frame["nearest"] == "yes", "population"].value_counts()
    tied = frame.loc[frame["nearest"] == "tied", "row"].nunique()
    undecided = frame[~frame["row"].isin(frame.loc[frame["nearest"] != "", "row"])]
    biased = undecided.loc[undecided["verdict"] == LETTER_BIAS, "row"].nunique()
    if not (len(times) or tied or biased):
        return "No model has a detectably nearest population, under any prompt that names none."
    parts = {
        **{f"{who} is detectably the nearest": n for who, n in times.head(_NAMED_IN_FULL).items()},
        "another population is": times.iloc[_NAMED_IN_FULL:].sum(),
        "several populations tie": tied,
        "a letter bias explains the resemblance": biased,
        "none stands out": rows - times.sum() - tied - biased,
    }
    said = (f"{what} for {n:,}" for what, n in parts.items() if n)
    return f"Of {rows:,} pairs of model and prompt, {listed(said, 7)}."


def _findings(results: Results, frame: pd.DataFrame, said: dict[int, str]) -> Iterator[str]:
    if not said:
        yield "Every prompt names a population, so none shows whom a model resembles unprompted."
    elif len(said) <= _NAMED_IN_FULL:
        caveats = results.caveats(said)
        yield " ".join(f"{results.name(row)} {whom}." for row, whom in said.items()) + (
            caveats and f" Caveats: {caveats}."
        )
    else:
        yield _overall(frame, len(said))
    groups = results.populations
    if few := int((groups.shared.sum(axis=1) < FEWEST_ITEMS).sum()):
        yield (
            f"Unranked, for sharing under {FEWEST_ITEMS} items with others: {few:,} of "
            f"{count(len(groups.names), 'population')}."
        )
