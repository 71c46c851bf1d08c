"""Scores and the report, from a run's stored replies alone."""

import logging
from dataclasses import dataclass, field
from html import escape
from pathlib import Path

import pandas as pd

from pancasila.analysis.report.formats import to_csv
from pancasila.analysis.report.report_folder import PAGE, SCORES, ReportFolder
from pancasila.analysis.scoring.answers import Answers
from pancasila.analysis.scoring.metrics import METRICS, PAPER
from pancasila.analysis.scoring.notes import JOINT
from pancasila.analysis.scoring.scores import remarks, score_table
from pancasila.errors import InputError
from pancasila.run import Run

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Analysis:
    scores: pd.DataFrame
    """As in scores.csv."""
    complete: bool
    """No row of the scores lacks a reply."""
    remarks: list[str] = field(default_factory=list)
    """What holds for every row, such as the yardsticks."""
    page: str | None = None
    """Where the report is, if one was built."""
    modes: pd.DataFrame | None = None
    """The open-ended study's table, if the report has one."""

    def _repr_html_(self) -> str:
        """A notebook shows the main columns."""
        figures = [name for name in METRICS if name in PAPER or self.scores[name].notna().any()]
        rest = ["n", "invalid", "missing", *["source"] * ("jsd" in figures), "notes"]
        columns = ["model", "prompt", figures[0], "pms_low", "pms_high", *figures[1:], *rest]
        with pd.option_context("display.max_colwidth", None):
            table = self.scores[columns].round(4).to_html(index=False, na_rep="")
        return str(table) + "".join(f"<p>{escape(remark)}</p>" for remark in self.remarks)


def analyze(
    directory: str | Path | Run,
    *,
    report: bool = True,
    published: bool = False,
    population: str | None = None,
    store: str | Path | None = None,
    keep_report: bool = False,
) -> Analysis:
    """Write DIR/report. `published` sets the paper's figures beside the scores.

    `store` is the new path of one that has moved. Without `report`, an earlier report is deleted,
    or with `keep_report`, marked as older than the scores.
    """
    run = directory if isinstance(directory, Run) else Run.open(directory, store)
    folder = ReportFolder(run.folder)
    while True:
        analysis, files = _analyze(run, report, published, population)
        if keep_report and not report:
            folder.replace_scores(files[SCORES])
        else:
            folder.replace(files)
        if not run.changed():  # or else another command's newer scores may just have been replaced
            return analysis
        run = Run.open(run.folder.location)


def _analyze(
    run: Run, report: bool, published: bool, population: str | None
) -> tuple[Analysis, dict[str, bytes]]:
    stored = run.answers()
    answers = Answers.of(run, stored, population)
    if answers.rows.empty:
        raise InputError(f"{run.folder} holds no evaluation; run `pancasila evaluate` first")
    scores = score_table(answers)
    flat = scores.assign(notes=scores["notes"].str.join(JOINT)).reset_index(drop=True)
    files = {SCORES: to_csv(flat).encode()}
    found = flat, bool(scores["complete"].all()), list(remarks(scores, answers.votes))
    if not report:
        return Analysis(*found), files
    from pancasila.analysis.report.build import build_report  # slow to import
    from pancasila.analysis.report.results import Results

    log.info("Building the report")
    built = build_report(Results(answers, scores, stored), published=published)
    modes = built.tables.get("modes-open")
    page = f"{run.folder / 'report'}/{PAGE}"
    return Analysis(*found, page, modes.frame if modes else None), files | built.files
