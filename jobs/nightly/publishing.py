"""The end of a night: the scores, the report and the leaderboard."""

from pancasila.analysis.report import nightly_page
from pancasila.analysis.report.nightly_boards import NightScores
from pancasila.analysis.report.report_folder import PAGE, check_report_folder
from pancasila.analysis.stats.contamination import FLAG
from pancasila.errors import InputError
from pancasila.jobs.analyze import write_scores
from pancasila.jobs.nightly.drift import mark_drifted
from pancasila.run import Run
from pancasila.run.asks import CHOOSING
from pancasila.run.nights import NightlyState, Standing

FOLDER, SUMMARY = "leaderboard", "summary.txt"


def check_folders(run: Run) -> None:
    """Refuse folders that hold someone else's files, before any reply is paid for."""
    check_report_folder(run.folder)
    folder = run.folder / FOLDER
    for name in () if NightlyState.is_in(run.folder) else filter(folder.exists, (PAGE, SUMMARY)):
        raise InputError(f"{folder}/{name} was not written by a night; move it, or change --out")


def publish(run: Run, title: str, state: NightlyState, report: bool) -> str:
    """Score every dataset of the run, write the leaderboard, and return its summary."""
    scores = NightScores({}, None)
    if run.asks().filter(CHOOSING).num_rows:
        mark_drifted(run, state)
        _, datasets, macro = write_scores(run, report, keep_report=True)
        scores = NightScores(datasets, macro)
        _announce_contamination(state, scores.standings)
        state.add_standings(scores.standings, scores.editions)
    state.save(run.folder)
    summary, folder = nightly_page.summary(state, scores), run.folder / FOLDER
    has_report = (run.folder / "report").exists(PAGE)
    folder.write(PAGE, nightly_page.page(title, state, scores, has_report).encode())
    folder.write(SUMMARY, summary.encode())
    return summary


def _announce_contamination(state: NightlyState, standings: list[Standing]) -> None:
    """Name each model on the night that its flag appears."""
    known = {each.model for each in state.last_standings().standings if FLAG in each.flags}
    for model in sorted({each.model for each in standings if FLAG in each.flags} - known):
        state.history[-1].changes.append(
            f"{model} does detectably better on the public part than on the hidden one, "
            "and may have been trained on it"
        )
