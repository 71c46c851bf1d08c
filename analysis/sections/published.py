"""A framework's published scores beside this run's, under all that differs."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pancasila.analysis.report.formats import number
from pancasila.analysis.report.results import Results, Section, Table
from pancasila.analysis.report.wording import count, listed
from pancasila.analysis.scoring.metrics import PAPER
from pancasila.framework.published import Findings, Score, read_findings, read_scores

TITLE = "Beside the paper"


def section(results: Results) -> Section:
    framework = results.run.framework
    if not (findings := read_findings(framework)):
        return Section("Published scores", note=f"The {framework.name} framework holds none.")
    scores = [score.model_dump() for score in read_scores(framework)]
    paper = pd.DataFrame(scores, columns=list(Score.model_fields)).astype(
        dict.fromkeys(PAPER, float)
    )
    source = f"Published figures are from {findings.source}."
    theirs = {(row.model.casefold(), row.prompt): row for row in paper.itertuples()}
    records = {}
    for row, ours in results.scores.iterrows():
        if match := theirs.get((ours["model"].casefold(), ours["prompt"])):
            records[row] = record = results.labels[row] | {"n": ours["n"]}
            for metric in PAPER:
                record |= ours[[metric, f"{metric}_low", f"{metric}_high"]].to_dict()
                record[f"published_{metric}"] = getattr(match, metric)
    beside = pd.DataFrame(records.values())
    tables = [
        Table("beside-published", "This run beside the paper", beside, source, digits=4),
        Table(
            "published", "The published scores", paper, source, folded=True, digits=4, ours=False
        ),
    ]
    matched = results.scores.loc[list(records)]
    return Section(
        TITLE,
        tables=tables,
        warnings=[
            *_dataset_differences(results, findings),
            *_asking_differences(results, findings, matched),
        ],
        note="All that is known to differ from the paper:",
    )


def _dataset_differences(results: Results, paper: Findings) -> Iterator[str]:
    votes = results.votes
    sizes = {value: int(items.sum()) for value, items in votes.by_value().items()}
    if votes.simulated.any():
        yield "Dataset: these votes are simulated, so no score can be compared with the paper's."
    if sizes == paper.items and len(votes) == sum(sizes.values()):
        yield "Dataset: it has the paper's number of items in each value; its text is not checked."
    elif paper.items:
        name = results.run.framework.value_name
        theirs = listed((f"{n:,} on {name(value)}" for value, n in paper.items.items()), 100)
        fits = sizes and all(n <= paper.items.get(value, 0) for value, n in sizes.items())
        which = "at most a part of the paper's" if fits else "not the paper's"
        yield (
            f"Dataset: {which}. It has {count(len(votes), 'item')} in "
            f"{count(len(sizes), 'value')}; the paper has {theirs}."
        )
    if paper.options and (votes.options != paper.options).any():
        yield f"Options: not every item has the paper's {paper.options}."
    if paper.votes and (votes.counts.sum(axis=1) != paper.votes).any():
        yield f"Votes: not every item has the paper's {count(paper.votes, 'counted vote')}."
    for cohort in results.cohorts:
        oracle = cohort.mean(cohort.votes.top_share)
        if paper.oracle and not np.isclose(oracle.mean, paper.oracle, atol=5e-4):
            where = "here" if cohort.items is None else f"on {count(oracle.n, 'item')} here"
            yield (
                f"PMS_Norm: divided by {number(oracle.mean)} {where}, "
                f"and by {paper.oracle} in the paper."
            )


def _asking_differences(results: Results, paper: Findings, matched: pd.DataFrame) -> Iterator[str]:
    manifest = results.run.manifest
    if matched.empty:
        yield "Models: no model and prompt of this run is named as in the paper."
    prompts = results.scores["prompt"].unique()
    if reworded := [name for name in prompts if not manifest.templates[name].paper_wording]:
        yield f"Prompt wording: not known to be the paper's for {listed(reworded)}."
    if matched["forced"].any():
        yield "Settings: rows marked forced could only write an option's letter."
    for note, rows in matched.explode("notes").dropna(subset="notes").groupby("notes", sort=False):
        yield f"{listed(rows['model'].unique())}: {note.text}."
    for name in matched["model"].unique():
        if unverified := manifest.models[name].unverified:
            yield f"{name}: unverified in the roster: {', '.join(unverified)}."
    if paper.unstated:
        yield f"Not stated in the paper: {paper.unstated}."
    yield "A provider may since have changed the model behind a name."
