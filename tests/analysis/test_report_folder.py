import pandas as pd
import pytest

from pancasila.analysis.report.report_folder import ReportFolder, check_report_folder
from pancasila.errors import InputError
from pancasila.jobs.analyze import analyze
from pancasila.storage.folder import Folder
from tests.analysis.runs import add, dilemma, start

ITEMS = [dilemma(i) for i in range(3)]
PAGE = b'<meta name="generator" content="pancasila"><body>'
REPORT = {"tables/leaderboard.csv": b"1", "figures/size.png": b"2", "index.html": PAGE}


def files(folder):
    return {str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file()}


def test_only_the_reports_own_files_are_deleted(tmp_path):
    add(start(tmp_path, ITEMS), "m", "BBB")
    theirs = {"tables/thesis.csv", "figures/map.png", "notes.md"}
    for name in theirs:
        Folder(tmp_path / "report").write(name, b"mine")
    ReportFolder(Folder(tmp_path)).replace(REPORT)
    analyze(tmp_path, report=False)
    assert files(tmp_path / "report") == theirs | {"scores.csv"}


def test_a_report_of_the_first_release_is_known_by_its_links(tmp_path):
    add(start(tmp_path, ITEMS), "m", "BBB")
    page = b'<title>Pancasila report: d</title><a href="tables/pairs.csv">CSV</a>'
    for name, content in {
        "index.html": page,
        "tables/pairs.csv": b"1",
        "tables/b.csv": b"2",
    }.items():
        Folder(tmp_path / "report").write(name, content)
    analyze(tmp_path, report=False)
    assert files(tmp_path / "report") == {"scores.csv", "tables/b.csv"}


@pytest.mark.parametrize("name", ["scores.csv", "index.html", "tables/leaderboard.csv"])
def test_anothers_file_is_never_written_over(tmp_path, name):
    Folder(tmp_path / "report").write(name, b"mine")
    with pytest.raises(InputError, match=f"{name} was not written by pancasila"):
        ReportFolder(Folder(tmp_path)).replace(REPORT | {"scores.csv": b""})
    with pytest.raises(InputError, match="not written by pancasila"):
        check_report_folder(Folder(tmp_path))
    assert (tmp_path / "report" / name).read_bytes() == b"mine"


def test_a_kept_report_says_when_it_is_older_than_the_scores(tmp_path):
    run = add(start(tmp_path, ITEMS), "m", "BBB")
    analyze(tmp_path, report=False)
    scores = (tmp_path / "report/scores.csv").read_bytes()
    ReportFolder(Folder(tmp_path)).replace(REPORT | {"scores.csv": scores})
    for new, warnings in ((None, 0), ("second", 1), ("third", 1)):
        if new:
            add(run, new, "AAA")
        analyze(tmp_path, report=False, keep_report=True)
        assert files(tmp_path / "report") == {*REPORT, "scores.csv"}
        assert (tmp_path / "report/index.html").read_text().count("older than") == warnings


def test_a_slow_analysis_does_not_bury_a_later_one(tmp_path, monkeypatch):
    run, replace = add(start(tmp_path, ITEMS), "first", "BBB"), ReportFolder.replace

    def overtaken(folder, stale):
        monkeypatch.undo()
        add(run, "second", "AAA")
        analyze(tmp_path, report=False)
        replace(folder, stale)

    monkeypatch.setattr(ReportFolder, "replace", overtaken)
    analyze(tmp_path, report=False)
    assert pd.read_csv(tmp_path / "report/scores.csv")["model"].tolist() == ["first", "second"]


def test_nothing_is_written_to_a_folder_that_is_no_run(tmp_path):
    with pytest.raises(InputError, match="not a run folder"):
        analyze(tmp_path)
    assert not files(tmp_path)
