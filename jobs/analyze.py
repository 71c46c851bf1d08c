"""Scores and the report, from a run's stored replies alone."""

from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from pancasila.analysis.answers import Answers
from pancasila.analysis.formats import to_csv
from pancasila.analysis.scores import JOINT, score_table
from pancasila.errors import InputError
from pancasila.folder import Folder
from pancasila.jobs.cli.score_table import print_modes, print_scores
from pancasila.jobs.cli.terminal import out
from pancasila.run import Run


@dataclass(frozen=True)
class Analysis:
    scores: pd.DataFrame
    """As in scores.csv."""
    complete: bool
    """No row of the scores lacks a reply."""


def analyze(directory: str | Path, *, report: bool = True, published: bool = False) -> Analysis:
    """Write DIR/report and print the scores. `published` sets the paper's figures beside them."""
    run = Run.open(directory)
    stored = run.answers()
    answers = Answers.of(run, stored)
    if answers.rows.empty:
        raise InputError(f"{run.folder} holds no evaluation; run `pancasila evaluate` first")
    scores = score_table(answers)
    flat = scores.assign(notes=scores["notes"].str.join(JOINT)).reset_index(drop=True)
    folder = run.folder / "report"
    _remove_report(folder)
    folder.write("scores.csv", to_csv(flat).encode())
    print_scores(scores, answers.votes)
    if report:
        from pancasila.analysis.report.build import write_report  # slow: the scores come first
        from pancasila.analysis.results import Results

        tables = write_report(Results(answers, scores, stored), folder, published=published)
        if modes := tables.get("modes-open"):
            print_modes(modes.frame)
        out.print(f"Report: {folder}/index.html")
    return Analysis(flat, bool(scores["complete"].all()))


def _remove_report(folder: Folder) -> None:
    """An earlier report must not stand beside newer scores."""
    folder.delete("index.html")
    for part in (folder / "tables", folder / "figures"):
        for name in part.names():
            if name.endswith((".csv", ".md", ".tex", ".png", ".pdf")):
                part.delete(name)
