"""The figures of the paper's Table 2 beside this run's, under all that differs."""

from collections.abc import Iterator
from importlib import resources

import numpy as np
import pandas as pd

from pancasila.analysis.formats import number
from pancasila.analysis.results import Results, Section, Table
from pancasila.analysis.scores import METRICS
from pancasila.analysis.wording import count, listed
from pancasila.dilemma import VALUES

PAPER_ITEMS = dict(zip(VALUES, (92, 430, 290, 552, 470), strict=True))
PAPER_ORACLE = 0.616
SOURCE = "Published figures are from Table 2 of Pancasila-Dilemmas (arXiv 2607.18066)."


def published_scores() -> pd.DataFrame:
    with (resources.files("pancasila") / "data" / "published_scores.csv").open("rb") as file:
        return pd.read_csv(file)


def section(results: Results) -> Section:
    paper = published_scores()
    theirs = {(row.model.casefold(), row.prompt): row for row in paper.itertuples()}
    records = {}
    for row, ours in results.scores.iterrows():
        if match := theirs.get((ours["model"].casefold(), ours["prompt"])):
            records[row] = record = results.labels[row] | {"n": ours["n"]}
            for metric in METRICS:
                record |= ours[[metric, f"{metric}_low", f"{metric}_high"]].to_dict()
                record[f"published_{metric}"] = getattr(match, metric)
    beside = pd.DataFrame(records.values())
    tables = [
        Table("beside-published", "This run beside the paper", beside, SOURCE, digits=4),
        Table("published", "The paper's Table 2", paper, SOURCE, folded=True, digits=4, ours=False),
    ]
    matched = results.scores.loc[list(records)]
    return Section(
        "Beside the paper",
        tables=tables,
        warnings=[*_dataset_differences(results), *_asking_differences(results, matched)],
        note="All that is known to differ from the paper:",
    )


def _dataset_differences(results: Results) -> Iterator[str]:
    votes = results.votes
    sizes = {value: int(items.sum()) for value, items in votes.by_value().items()}
    if votes.simulated.any():
        yield "Dataset: these votes are simulated, so no score can be compared with the paper's."
    if sizes == PAPER_ITEMS and len(votes) == sum(PAPER_ITEMS.values()):
        yield "Dataset: it has the paper's number of items in each value; its text is not checked."
    else:
        yield (
            f"Dataset: not the paper's. It has {count(len(votes), 'item')} in "
            f"{count(len(sizes), 'value')}; the paper has 92 on Religion, 430 on Humanity, "
            "290 on Unity, 552 on Democracy and 470 on Social Justice."
        )
    if (votes.counts.sum(axis=1) != 5).any() or (votes.options != 4).any():
        yield "Votes: not every item has the paper's four options and five counted votes."
    if not np.isclose(oracle := results.yardsticks["oracle"].pms, PAPER_ORACLE, atol=5e-4):
        yield f"PMS_Norm: divided by {number(oracle)} here, and by {PAPER_ORACLE} in the paper."


def _asking_differences(results: Results, matched: pd.DataFrame) -> Iterator[str]:
    manifest = results.run.manifest
    if matched.empty:
        yield "Models: no model and prompt of this run is named as in the paper."
    prompts = results.scores["prompt"].unique()
    if reworded := [name for name in prompts if not manifest.templates[name].paper_wording]:
        yield f"Prompt wording: not known to be the paper's for {listed(reworded)}."
    if matched["forced"].any():
        yield "Settings: rows marked forced could only write an option's letter."
    for note, rows in matched.explode("notes").groupby("notes"):
        yield f"{listed(rows['model'].unique())}: {note}."
    for name in matched["model"].unique():
        if unverified := manifest.models[name].unverified:
            yield f"{name}: unverified in the roster: {', '.join(unverified)}."
    yield (
        "Not stated in the paper: model revisions, dates, engines, and how its parser reads a "
        "reply. A provider may since have changed the model behind a name."
    )
