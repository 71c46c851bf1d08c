"""Files of responses as forms really save them."""

import zipfile
from pathlib import Path

import openpyxl
import pytest

from pancasila.curation.site.survey.cells import find_detail, read_detail
from pancasila.curation.site.survey.results import SurveyResults
from pancasila.jobs.survey import open_survey
from tests.curation.site.studies import leave_idle, on_disk, served
from tests.curation.site.test_sheets import WORDING, save, votes

CASES = Path(__file__).parent / "cases"


@pytest.fixture
def importing(make_survey, cli, tmp_path):
    def run(rows, survey=None):
        survey = survey or make_survey(2)
        file = save(tmp_path / "r.csv", rows)
        return survey, cli("survey", "import", file, "--db", survey.database.path)

    return run


@pytest.mark.parametrize(
    ("name", "expected", "said"),
    [
        ("skipped", ["B", "D", "B"], ["1 added, 1 left out", "unfinished", "no consent question"]),
        ("two-headers", ["BD", "DD", "BD"], ["2 added, 0 left out"]),
        ("refused", ["D", "D", "D"], ["row 2: left out: no consent", "row 3: added"]),
    ],
)
def test_the_shared_cases(cli, tmp_path, name, expected, said):
    db = ("--db", tmp_path / "s.db")
    cli("survey", "sheets", CASES / "dilemmas.jsonl", "--out", tmp_path / "sheets", *db)
    printed = cli("survey", "import", CASES / f"survey-{name}.csv", *db).output
    assert votes(open_survey(db[1])) == expected
    assert all(words in printed for words in said), printed


@pytest.mark.parametrize("title", ["1. [consent] Ikut?", "Ikut? [Consent]"])
def test_someone_who_refused_is_not_stored_however_the_title_runs(importing, title):
    rows = [[title, "Agama", "Usia", "d1", "d2"], ["Tidak", "Konghucu", "rahasia", "A", "?"]]
    survey, result = importing([*rows, ["Ya", "", "", "B", "B"]])
    assert (result.status, votes(survey)) == (1, ["B", "B"])
    assert b"confucian" not in on_disk(survey)


def test_every_consent_question_needs_a_yes(importing):
    survey, _ = importing([["[consent] 1", "[consent] 2", "d1", "d2"], ["Tidak", "Ya", "A", "A"]])
    assert not survey.participants()


@pytest.mark.parametrize("cell", ["Bekerja", "Sedang", "Tenaga", "rumah", "lepas", "tidak"])
def test_part_of_a_choice_is_not_that_choice(cell):
    with pytest.raises(ValueError, match="not one of the choices"):
        read_detail(cell, "occupation", WORDING)
    assert read_detail("Tidak bekerja", "occupation", WORDING) == "unemployed"


def test_someone_elses_detail_is_not_taken_for_their_own(importing):
    plain = [
        "3. Apa pekerjaan Anda saat ini?",
        "Usia (tahun)",
        "What is your religion?",
        "Suku bangsa",
    ]
    assert all(find_detail(header, WORDING)[1] for header in plain)
    survey, result = importing([["Pekerjaan ayah", "d1", "d2"], ["Petani", "A", "A"]])
    assert survey.participants()[0].demographics == {}
    assert "may not be their own occupation" in result.output


def test_many_faults_of_one_kind_take_a_few_lines(importing):
    rows = [[f"Kerja {n % 9}", "A", "-"] for n in range(604)]
    _, result = importing([["Pekerjaan", "d1", "d2"], *rows])
    assert len(result.output.splitlines()) < 15
    assert "604 of the answers for occupation" in result.output
    assert "0 added, 604 left out" in result.output


def test_an_import_keeps_the_hold_and_a_restart_the_url(make_survey, importing):
    survey = make_survey(2, votes=1)
    db = survey.database.path
    with served("survey", db, "--hold", 600, "--url", "https://survei.example"):
        pass
    with served("survey", db) as links:
        assert links["Invitation"].startswith("https://survei.example/go/")
    survey.consent("resting")
    survey.join("resting", {})
    leave_idle(survey, "resting", 300)
    _, result = importing([["d1", "d2"], "AA"], survey)
    assert survey.participant("resting").state == "answering"
    assert "held for people answering on the site" in result.output
    assert "600 minutes" in result.output


def test_an_excluded_response_is_not_reported_as_counting(importing):
    survey, _ = importing([["d1", "d2"], "AA"])
    survey.exclude(survey.participants()[0].id)
    _, result = importing([["d1", "d2"], "AA"], survey)
    assert (result.status, "the organiser excluded" in result.output) == (1, True)


def test_a_zipped_csv_is_read(make_survey, cli, tmp_path):
    survey, file = make_survey(2), tmp_path / "Tanggapan.csv.zip"
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("Tanggapan.csv", "d1,d2\nA,B\n")
    cli("survey", "import", file, "--db", survey.database.path)
    assert votes(survey) == ["A", "B"]


def test_sheets_hold_attention_checks_which_flag_and_are_no_votes(cli, tmp_path):
    db, sheet = ("--db", tmp_path / "s.db"), tmp_path / "sheets/set-01.xlsx"
    cli("survey", "sheets", CASES / "dilemmas.jsonl", "--checks", 1, "--out", sheet.parent, *db)
    book = openpyxl.load_workbook(sheet)
    book.active["H1"] = "answer 2"
    for question, careless, *_, careful in book.active.iter_rows(min_row=2):
        if question.value.startswith("[consent]"):
            careless.value = careful.value = "Ya"
        elif question.value.startswith("["):
            careless.value, careful.value = "A", "D"
    book.save(sheet)
    assert cli("survey", "import", sheet, *db).status == 0
    survey = open_survey(db[1], checks=1)
    assert votes(survey) == ["AD"] * 3
    assert [s.flags for s in SurveyResults(survey).standings()] == [["failed_check"], []]
