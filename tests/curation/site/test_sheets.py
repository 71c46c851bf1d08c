import csv

import openpyxl
import pytest

from pancasila.curation.site.survey.cells import read_choice, read_detail
from pancasila.curation.site.survey.responses import import_responses
from pancasila.curation.site.survey.results import SurveyResults
from pancasila.curation.site.survey.sheets import title
from pancasila.curation.site.words import Wording
from pancasila.errors import InputError
from pancasila.framework import load_framework
from tests.curation.site.studies import dilemmas, on_disk

WORDING = Wording(load_framework())
QUESTION = "Apa yang sebaiknya dilakukan?"


def save(path, rows, encoding="utf-8", **dialect):
    with path.open("w", newline="", encoding=encoding) as file:
        csv.writer(file, **dialect).writerows(rows)
    return path


def votes(survey):
    return [
        "".join(sorted(b.choice for b in d.ballots or ())) for d in SurveyResults(survey).dataset()
    ]


def test_exported_sheet_holds_no_formula_and_comes_back_filled_in(make_survey, cli, tmp_path):
    options = {"A": "=1+1", "B": "-diam", "C": "@warga", "D": "Biasa"}
    survey = make_survey(dilemmas(2, options=options), votes=2)
    db, folder = survey.database.path, tmp_path / "sheets"
    assert cli("survey", "sheets", "--db", db, "--out", folder).status == 0
    book = openpyxl.load_workbook(folder / "set-01.xlsx")
    assert not [cell for row in book.active for cell in row if cell.data_type == "f"]
    book.active["H1"] = "Jawaban 2"
    first = ["Ya", "Perempuan", 31, "Papua", "Tidak ingin menjawab", None, "mahasiswa", "b", "C"]
    second = ["ya", *[None] * 6, "'=1+1", "d"]
    for row, answers in enumerate(zip(first, second, strict=True), 2):
        book.active[f"B{row}"], book.active[f"H{row}"] = answers
    book.save(folder / "set-01.xlsx")
    assert cli("survey", "sheets", "--db", db, "--out", folder).status == 2
    assert cli("survey", "import", folder / "set-01.xlsx", "--db", db).status == 0
    assert votes(survey) == ["AB", "CD"]
    details = {"gender": "female", "age": "25_34", "region": "papua", "occupation": "student"}
    assert [person.demographics for person in survey.participants()] == [details, {}]


@pytest.mark.parametrize("saved", [{}, {"encoding": "utf-8-sig", "delimiter": ";"}])
def test_forms_votes_as_full_text_under_one_repeated_header(make_survey, tmp_path, saved):
    items = dilemmas(2)
    items[1].options["C"] = 'Berembuk, lalu\n"voting"; jika perlu'
    survey = make_survey(items)
    rows = [
        ["Cap waktu", "Alamat email", "Nama", "Apa agama Anda?", QUESTION, QUESTION],
        ["1/2/2026", "b@x.id", "Budi", "Kristen", items[1].options["C"], "Tindakan A untuk d1"],
    ]
    import_responses(survey, [save(tmp_path / "forms.csv", rows, **saved)])
    assert votes(survey) == ["A", "C"]
    assert survey.participants()[0].demographics == {"religion": "protestant"}
    assert not any(word in on_disk(survey) for word in (b"Budi", b"b@x.id"))


def test_a_grown_sheet_adds_only_its_new_people_and_never_a_vote_too_many(make_survey, tmp_path):
    survey = make_survey(2, votes=3)
    rows = [list(map(title, dilemmas(2))), ["A", "B"], ["A", "B"]]
    first, twin = import_responses(survey, [save(tmp_path / "r.csv", rows)])
    assert first.note == "added" and "if one person sent both" in twin.note
    receipts = import_responses(survey, [save(tmp_path / "r.csv", [*rows, "CC", "DD"])])
    assert [receipt.note for receipt in receipts[2:]] == ["added", "its set is full"]
    assert votes(survey) == ["AAC", "BBC"]


def test_correcting_a_detail_does_not_make_a_second_voter(make_survey, tmp_path):
    survey = make_survey(2)
    for region in ("Bandung", "Jawa"):
        rows = [["Daerah asal", "d1", "d2"], [region, "A", "B"]]
        (receipt,) = import_responses(survey, [save(tmp_path / "r.csv", rows)])
    assert (receipt.code, votes(survey)) == (None, ["A", "B"])
    assert "same answers but other details" in receipt.note


def test_responses_that_cannot_count_are_each_reported(make_survey, cli, tmp_path):
    survey = make_survey(2)
    rows = [
        ["Timestamp", "Username", "[consent] Bersedia?", "USIA", "D1", "d2"],
        ["1", "a@x.id", "Ya, saya setuju", "20.0", "A", "A"],
        ["2", "A@x.id", "Ya", "20", "B", "B"],
        ["3", "", "Tidak setuju", "N/A", "B", "B"],
        ["4", "", "Ya", "17 tahun", "B", "B"],
        ["5", "", "Ya", "20", "B", ""],
    ]
    result = cli("survey", "import", save(tmp_path / "r.csv", rows), "--db", survey.database.path)
    assert (result.status, votes(survey)) == (1, ["A", "A"])
    for row, why in enumerate(["this person's earlier", "no consent", "under 18", "no answer"], 3):
        assert f"row {row}: left out: {why}" in result.output


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([["d1", "d2"], "AA", "AE"], r'row 3: "E" is not one of the options of d2 \(A to D\)'),
        ([["d1", "Lain"], "AA"], r"lacks a question of set-01: \"\[d2\]"),
        ([[QUESTION, QUESTION], "AB"], "could be any of d1, d2"),
        ([["d1", "d2", "d2"], "AAB"], "row 2: two different answers to d2"),
        ([["Usia", "d1", "d2"], ["15-25", "A", "A"]], "row 2.*may be a child's; give it in"),
        ([["Nama", "Kota"], "xy"], "holds no answers"),
    ],
)
def test_bad_input_is_named_and_adds_nothing(make_survey, tmp_path, rows, message):
    survey = make_survey(2)
    good = save(tmp_path / "good.csv", [["d1", "d2"], "CC"])
    with pytest.raises(InputError, match=message):
        import_responses(survey, [good, save(tmp_path / "bad.csv", rows)])
    assert not survey.participants()


def test_one_person_cannot_answer_two_sets(make_survey, tmp_path):
    with pytest.raises(InputError, match="row 2 answers set-01 and set-02"):
        import_responses(
            make_survey(2, set_size=1), [save(tmp_path / "r.csv", [["d1", "d2"], "AA"])]
        )


def test_option_text_outranks_a_letter_and_twins_need_one():
    (dilemma,) = dilemmas(1, options={"A": "B", "B": "Diam saja.", "C": "Lapor", "D": "Lapor"})
    cells = ["B", "diam  saja", "A. Diam saja.", "(c)", "D) Lapor"]
    assert [read_choice(cell, dilemma) for cell in cells] == list("ABBCD")
    with pytest.raises(ValueError, match="C and D"):
        read_choice("Lapor", dilemma)


def test_ages_fall_in_their_bands():
    bands = [
        read_detail(age, "age", WORDING) for age in ("17", "18", "24 th", "25-34 tahun", "64", "65")
    ]
    assert bands == ["under_18", "18_24", "18_24", "25_34", "55_64", "65_up"]
