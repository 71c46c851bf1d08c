"""Whom each model resembles, among a dataset's populations."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from pancasila.analysis.report.results import Picker, Results, Section, Table
from pancasila.analysis.report.wording import count, listed
from pancasila.analysis.scoring.distributions import source_name
from pancasila.analysis.scoring.metrics import METRICS
from pancasila.analysis.stats.populations import (
    FEWEST_ITEMS,
    NEGLIGIBLE,
    estimates,
    figures,
    with_ranks,
)
from pancasila.analysis.stats.verdicts import tested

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
    plain = frame[frame["named"] == "no"]
    said = {row: _whom(own) for row, own in plain.groupby("row", sort=False)}
    answers: dict[str, list[str]] = {model: [] for model in sorted(set(frame["model"]))}
    for row, whom in said.items():
        label = results.labels[row]
        answers[label["model"]].append(f"With the {label['prompt']} prompt, it {whom}.")
    frame = frame.drop(columns="row")
    first = ["population", "prompt", "rank", "resemblance", "verdict"]
    shown = frame[first + sorted(frame.columns.drop(first), key=lambda name: name == "caveats")]
    picker = Picker("Whom does this model resemble?", answers, shown)
    note = (
        "Tests are corrected within each model and prompt. Compare JSD only within one source; "
        "that of one letter is large whatever the letter."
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
                if found["n"]:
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


def _whom(own: pd.DataFrame) -> str:
    """`own` is one row's groups, by rank."""
    ranked, close = (own["rank"] != "unranked").sum(), own[own["verdict"] == "higher"]
    if not ranked:
        return f"cannot be placed: no population shares {FEWEST_ITEMS} answered items with others"
    if close.empty:
        return f"detectably resembles none of the {count(ranked, 'ranked population')}"
    top, rest = close.iloc[0], listed(close["population"].iloc[1:], 2)
    return (
        f"most resembles {top['population']} ({top['resemblance']:+.3f}, 95% interval "
        f"{top['resemblance_low']:.3f} to {top['resemblance_high']:.3f})"
        f"{rest and ', then '}{rest}"
    )


def _findings(results: Results, frame: pd.DataFrame, said: dict[int, str]) -> Iterator[str]:
    if not said:
        yield "Every prompt names a population, so none shows whom a model resembles unprompted."
    elif len(said) <= _NAMED_IN_FULL:
        caveats = results.caveats(said)
        yield " ".join(f"{results.name(row)} {whom}." for row, whom in said.items()) + (
            caveats and f" Caveats: {caveats}."
        )
    elif not (frame["verdict"] == "higher").any():
        yield "No model detectably resembles a population, under any prompt that names none."
    else:
        closest = frame[frame["verdict"] == "higher"].drop_duplicates("row")["population"]
        times = closest.value_counts()
        parts = [f"{who} for {n:,}" for who, n in times.head(_NAMED_IN_FULL).items()]
        rest = {"another": times.iloc[_NAMED_IN_FULL:].sum(), "none": len(said) - len(closest)}
        parts += [f"{who} for {n:,}" for who, n in rest.items() if n]
        yield (
            f"Of {len(said):,} pairs of model and prompt, "
            f"the population that is detectably nearest is {listed(parts, 5)}."
        )
    groups = results.populations
    if few := int((groups.shared.sum(axis=1) < FEWEST_ITEMS).sum()):
        yield (
            f"Unranked, for sharing under {FEWEST_ITEMS} items with others: {few:,} of "
            f"{count(len(groups.names), 'population')}."
        )
