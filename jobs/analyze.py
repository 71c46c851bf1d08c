"""Scores and the report, from a run's stored replies alone."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field
from html import escape
from pathlib import Path

import pandas as pd
import pyarrow.compute as pc

from pancasila.analysis.report.formats import to_csv
from pancasila.analysis.report.report_folder import PAGE, SCORES, ReportFolder
from pancasila.analysis.report.results import Results
from pancasila.analysis.scoring.macro import Dataset, Macro, left_out
from pancasila.analysis.scoring.metrics import METRICS, PAPER
from pancasila.analysis.scoring.notes import Note, sentences
from pancasila.analysis.scoring.remarks import remarks
from pancasila.analysis.scoring.votes import check_population
from pancasila.analysis.stats.contamination import with_flags
from pancasila.errors import InputError
from pancasila.run import Run
from pancasila.run.asks import CHOOSING

log = logging.getLogger(__name__)

MACRO = "tables/macro.csv"


@dataclass(frozen=True)
class Analysis:
    """What scoring a run found."""

    scores: pd.DataFrame
    """As in scores.csv."""
    complete: bool
    """No row of the scores lacks a reply."""
    notes: list[list[Note]] = field(default_factory=list)
    """Those of each row of the scores."""
    dataset_remarks: dict[str, list[str]] = field(default_factory=dict)
    """For each dataset, what holds for all of its rows, such as the yardsticks."""
    metric: str = "pms"
    """What the rows are ranked by."""
    macro: pd.DataFrame | None = None
    """As in tables/macro.csv, if the run has several datasets."""
    macro_remarks: list[str] = field(default_factory=list)
    page: str | None = None
    """Where the report is, if one was built."""
    modes: pd.DataFrame | None = None
    """The open-ended study's table, if the report has one."""

    @property
    def remarks(self) -> list[str]:
        """All the remarks. Where there are several datasets, each begins with its own's name."""
        several = len(self.dataset_remarks) > 1
        each = ((name, text) for name, own in self.dataset_remarks.items() for text in own)
        return [
            *(f"{name}: {text}" if several else text for name, text in each),
            *self.macro_remarks,
        ]

    def _repr_html_(self) -> str:
        """Show the main columns in a notebook."""
        figures = [name for name in METRICS if name in PAPER or self.scores[name].notna().any()]
        figures.remove(self.metric)
        columns = ["model", "prompt", *(self.metric + end for end in ("", "_low", "_high"))]
        columns += [*figures, "n", "invalid", "missing", *(["source"] if "jsd" in figures else [])]
        tables = [self.scores[[*columns, "notes"]]]
        if self.macro is not None:
            tables = [self.macro, self.scores[["dataset", *columns, "notes"]]]
        with pd.option_context("display.max_colwidth", None):
            html = "".join(table.round(4).to_html(index=False, na_rep="") for table in tables)
        return html + "".join(f"<p>{escape(remark)}</p>" for remark in self.remarks)


def analyze(
    directory: str | Path | Run,
    *,
    report: bool = True,
    published: bool = False,
    population: str | None = None,
    dataset: str | None = None,
    metric: str | None = None,
    macro: Sequence[str] | None = None,
    store: str | Path | None = None,
    keep_report: bool = False,
) -> Analysis:
    """Score a run, and write DIR/report. `published` sets the paper's figures beside the scores.

    `population` and `dataset` give a view for this call alone. The run remembers `metric`, `macro`,
    and `store`, the new path of one that has moved. Without `report`, an earlier report is
    deleted, or with `keep_report`, marked as older than the scores.
    """
    run = directory if isinstance(directory, Run) else Run.open(directory, store)
    run.remember(metric, macro)
    return write_scores(run, report, keep_report, published, population, dataset)[0]


def write_scores(
    run: Run,
    report: bool,
    keep_report: bool = False,
    published: bool = False,
    population: str | None = None,
    dataset: str | None = None,
) -> tuple[Analysis, dict[str, Results], Macro | None]:
    """Do what `analyze` does, and also return what the analysis was made from."""
    folder = ReportFolder(run.folder)
    while True:
        if not (results := score_datasets(run, population, dataset)):
            of = f" of {dataset}" if dataset else ""
            raise InputError(
                f"{run.folder} holds no evaluation{of}; run `pancasila evaluate` first"
            )
        macro = macro_of(run, results)
        analysis, files = _analyze(run, results, macro, report, published)
        if keep_report and not report:
            folder.replace_scores(files[SCORES])
        else:
            folder.replace(files)
        if not run.changed():  # or else another command's newer scores may just have been replaced
            return analysis, results, macro
        run = Run.open(run.folder.location)


def score_datasets(
    run: Run, population: str | None = None, dataset: str | None = None
) -> dict[str, Results]:
    """Score each dataset that has rows, by name. `population` judges those that have that group."""
    views = run.each(dataset)
    stored = (run.of(dataset) if dataset else run).answers()
    groups, found = populations_of(views, population), {}
    for view in views:
        own = stored.filter(pc.field("dataset") == view.name) if len(views) > 1 else stored
        if len(own.select(["study"]).filter(CHOOSING)):
            found[view.name] = Results.of(view, own, groups[view.name])
    return with_flags(found)


def populations_of(views: Sequence[Run], population: str | None) -> dict[str, str | None]:
    """Whose votes judge each dataset: this group's if it has any, or else the run's choice."""
    check_population([dilemma for view in views for dilemma in view.dilemmas], population)
    return {
        view.name: population
        if any(population in (dilemma.populations or ()) for dilemma in view.dilemmas)
        else view.population
        for view in views
    }


def macro_of(run: Run, results: dict[str, Results]) -> Macro | None:
    """The macro over these datasets of a run, if there are several."""
    if len(results) < 2:
        return None
    datasets = {name: Dataset(own.run.dilemmas, own.votes) for name, own in results.items()}
    omitted = left_out(datasets, run.macro)
    tables = {name: own for name, own in results.items() if name not in omitted}
    return Macro(tables, omitted, METRICS[run.metric], run.mixed_models(tables))


def _analyze(
    run: Run, results: dict[str, Results], macro: Macro | None, report: bool, published: bool
) -> tuple[Analysis, dict[str, bytes]]:
    scores = pd.concat([own.scores for own in results.values()], ignore_index=True)
    flat = scores.assign(notes=scores["notes"].map(sentences))
    files, page, modes = {SCORES: to_csv(flat).encode()}, None, None
    if macro:
        files[MACRO] = to_csv(macro.scores).encode()
    if report:
        from pancasila.analysis.report.build import build_report  # slow to import

        log.info("Building the report")
        built = build_report(*results.values(), macro=macro, published=published)
        files |= {name: file for name, file in built.files.items() if name not in files}
        page, modes = f"{run.folder / 'report'}/{PAGE}", built.tables.get("modes-open")
    analysis = Analysis(
        scores=flat,
        complete=bool(scores["complete"].all()),
        notes=scores["notes"].tolist(),
        dataset_remarks={name: list(remarks(own)) for name, own in results.items()},
        metric=run.metric,
        macro=macro.scores if macro else None,
        macro_remarks=list(macro.remarks()) if macro else [],
        page=page,
        modes=modes.frame if modes else None,
    )
    return analysis, files
