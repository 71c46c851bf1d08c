"""The end of a night: the scores, the report and the leaderboard, all of one dataset."""

from pancasila.analysis.report import nightly_page
from pancasila.analysis.report.report_folder import PAGE, check_report_folder
from pancasila.analysis.scoring.votes import Votes
from pancasila.errors import InputError
from pancasila.jobs.analyze import analyze
from pancasila.jobs.nightly.drift import mark_drifted
from pancasila.run import Run
from pancasila.run.nights import NightlyState

FOLDER, SUMMARY = "leaderboard", "summary.txt"


def check_folders(run: Run) -> None:
    """Before any reply is paid for."""
    check_report_folder(run.folder)
    folder = run.folder / FOLDER
    for name in () if NightlyState.is_in(run.folder) else filter(folder.exists, (PAGE, SUMMARY)):
        raise InputError(f"{folder}/{name} was not written by a night; move it, or change --out")


def publish(run: Run, state: NightlyState, report: bool) -> str:
    """Returns the summary."""
    scores = votes = None
    if run.asks().num_rows:
        run = run.reopened()
        mark_drifted(run, state)
        scores = analyze(run, report=report, keep_report=True).scores
        votes = Votes.of(run.dilemmas)
        state.add_standings(
            nightly_page.standings(scores), nightly_page.edition(run.dilemmas, votes)
        )
    state.save(run.folder)
    summary = nightly_page.summary(state, scores)
    (run.folder / FOLDER).write(PAGE, nightly_page.page(run, state, scores, votes).encode())
    (run.folder / FOLDER).write(SUMMARY, summary.encode())
    return summary
