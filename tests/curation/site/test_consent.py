"""An import never guesses who agreed, and reads what other form tools save."""

import pytest

from pancasila.curation.site.survey.cells import UnlistedAnswer, read_detail
from pancasila.curation.site.survey.consent import Consent
from pancasila.curation.site.survey.results import SurveyResults
from pancasila.jobs.survey import import_responses, open_survey, withdraw
from tests.curation.site.test_responses import CASES
from tests.curation.site.test_sheets import WORDING, save, votes


@pytest.fixture
def importing(make_survey, cli, tmp_path):
    """Imports rows into one survey of d1 and d2, and gives the result with the votes so far."""

    def run(rows, *flags):
        result = cli("survey", "import", save(tmp_path / "r.csv", rows), *flags, "--db", db)
        return result, votes(run.survey)

    run.survey = make_survey(2, checks=1)
    db = run.survey.database.path
    return run


@pytest.mark.parametrize(
    ("name", "flags", "status", "expected", "said"),
    [
        ("opinion-as-consent", [], 2, ["", "", ""], "--consent-column"),
        ("opinion-as-consent", ["--consent-column", "none"], 0, ["BCD", "BCD", "BCD"], "3 added"),
        ("spoken-refusal", [], 1, ["C", "C", "C"], 'row 2: left out: no consent: "Ngga setuju"'),
        ("age-bands", [], 0, ["BCD", "BCD", "BCD"], 'declined: "30-44" (1), "18-29" (1), "> 60"'),
        ("second-header", [], 0, ["BCD", "BCD", "BCD"], "3 added, 0 left out"),
        ("entities", [], 0, ["ABC", "ABC", "ABC"], "3 added"),
    ],
)
def test_files_as_forms_saved_them(cli, tmp_path, name, flags, status, expected, said):
    db = tmp_path / "s.db"
    cli("survey", "sheets", CASES / "forms/dilemmas.jsonl", "--out", tmp_path / "out", "--db", db)
    result = cli("survey", "import", CASES / f"forms/survey-{name}.csv", *flags, "--db", db)
    with open_survey(db) as survey:
        assert (result.status, votes(survey)) == (status, expected), result.output
    assert said in result.output


@pytest.mark.parametrize(
    ("title", "yes", "no"),
    [
        ("Apakah Anda bersedia ikut?", "Ya", "Tidak"),
        ("Bersediakah Anda?", "Iya", "Ogah"),
        ("Pernyataan", "Saya setuju", "Tidak setuju"),
        ("Informed consent", "TRUE", "FALSE"),
    ],
)
def test_an_untagged_look_alike_stops_the_import_until_it_is_named(importing, title, yes, no):
    rows = [[f"1. {title}", "d1", "d2"], [no, "A", "A"], [yes, "B", "B"]]
    result, counted = importing(rows)
    assert (result.status, counted) == (2, ["", ""])
    assert title in result.output and "--consent-column none" in result.output
    assert importing(rows, "--consent-column", title.lower())[1] == ["B", "B"]


@pytest.mark.parametrize(("name", "why"), [("izin", "names none"), ("ikut", "names several")])
def test_a_consent_column_must_be_named_beyond_doubt(importing, name, why):
    rows = [["Ikut survei?", "Ikut undian?", "d1", "d2"], ["Tidak", "Ya", "A", "A"]]
    result, counted = importing(rows, "--consent-column", name)
    assert (result.status, why in result.output, counted) == (2, True, ["", ""])


@pytest.mark.parametrize("flags", [[], ["--consent-column", "none"]])
def test_the_tag_always_counts_and_then_an_opinion_is_only_an_opinion(importing, flags):
    rows = [
        ["[consent]", "Do you agree?", "d1", "d2"],
        ["Ya", "No", "A", "A"],
        ["No", "Yes", "B", "B"],
    ]
    assert importing(rows, *flags)[1] == ["A", "A"]


def test_only_a_known_whole_answer_is_consent():
    yes = ["Ya, saya bersedia ikut", "Saya setuju.", "Yes, I agree to take part", "TRUE", " iya "]
    no = ["", "Saya tidak bersedia", "Ngga setuju", "ndak bersedia", "Ora setuju", "Ya, tapi nanti"]
    no += ["I don\u2019t agree", "Saya", "Disagree", "Setuju?", "Setuju \u274c", "Ya / Tidak"]
    assert [cell for cell in [*yes, *no] if Consent(WORDING).is_given(cell)] == yes


def test_the_organiser_can_name_more_answers_that_mean_yes(importing):
    rows = [["[consent]", "d1", "d2"], ["Oke deh", "A", "A"], ["Oke", "B", "B"], ["", "C", "C"]]
    result, counted = importing(rows)
    assert ('"Oke deh"; if that means yes' in result.output, counted) == (True, ["", ""])
    assert importing(rows, "--consent-yes", "oke deh")[1] == ["A", "A"]
    assert importing(rows, "--consent-yes", "Oke deh", "--consent-yes", "Oke")[1] == ["AB", "AB"]
    assert importing(rows, "--consent-yes", " ")[0].status == 2


def test_a_refusal_that_an_earlier_import_stored_is_pointed_out(importing):
    rows = [["Bersedia?", "d1", "d2"], ["Ngga", "A", "A"], ["Ndak", "B", "B"], ["Ya", "B", "B"]]
    importing([*rows[:2], rows[3]], "--consent-column", "none")
    code = importing.survey.participants()[0].code
    result, _ = importing(rows, "--consent-column", "bersedia")
    assert f'"Ngga"; but {code} is stored with the same answers' in result.output
    assert result.output.count("is stored with") == 1


def test_an_adult_band_is_the_choice_that_holds_it_or_else_declined():
    held = {
        "25 \u2013 29 tahun": "25_34",
        "70+": "65_up",
        "Older than 64": "65_up",
        "36 to 40": "35_44",
    }
    assert {band: read_detail(band, "age", WORDING) for band in held} == held
    for band in ("18-29", "> 17", "60 or older", "≥ 50", "di atas 50 tahun", "21 s/d 30 thn"):
        with pytest.raises(UnlistedAnswer):
            read_detail(band, "age", WORDING)


@pytest.mark.parametrize("band", ["17-25", "< 20", "Under 25", "17+", "> 16", "13-17", "remaja"])
def test_a_band_that_may_be_a_childs_stops_the_import(importing, band):
    result, counted = importing([["Usia", "d1", "d2"], ["30", "A", "A"], [band, "B", "B"]])
    assert (result.status, "row 3" in result.output, counted) == (2, True, ["", ""])


def test_surveymonkey_with_a_column_for_each_option(importing):
    one, two = ([f"Tindakan {letter} untuk d{n}" for letter in "AB"] for n in (1, 2))
    rows = [
        ["Respondent ID", "[consent]", "", "Age", "[d1]", "", "[d2]", ""],
        ["", "Ya", "Tidak", "Response", *one, *two],
        ["1", "Ya", "", "&gt; 70", "", one[1], two[0], ""],
        ["2", "", "Tidak", "", one[0], "", two[0], ""],
    ]
    result, counted = importing(rows)
    assert ("1 added, 1 left out" in result.output, counted) == (True, ["B", "A"])
    assert importing.survey.participants()[0].demographics == {"age": "65_up"}


def test_an_attention_check_left_blank_is_failed_and_one_never_asked_is_not(importing):
    importing([["[check-1]", "d1", "d2"], ["", "A", "A"], ["D", "B", "B"]])
    importing([["d1", "d2"], "CC"])
    results = SurveyResults(importing.survey)
    flags = {importing.survey.answers(s.person.id)[1].choice: s.flags for s in results.standings()}
    assert flags == {"A": ["failed_check"], "B": [], "C": []}


@pytest.mark.parametrize("details", [["", ""], ["Bali", "Papua"]])
@pytest.mark.parametrize("leaver", [0, 1])
def test_after_one_of_two_alike_withdraws_the_other_still_counts_once(
    make_survey, tmp_path, details, leaver
):
    survey, header = make_survey(2), ["Daerah asal", "d1", "d2"]
    rows = [[detail, "A", "B"] for detail in details]
    receipts = import_responses(survey, [save(tmp_path / "r.csv", [header, *rows])]).receipts
    withdraw(survey, receipts.pop(leaver).code.replace("-", "").lower())
    del rows[leaver]
    again = import_responses(survey, [save(tmp_path / "r.csv", [header, *rows])])
    assert ([r.code for r in again.receipts], votes(survey)) == ([receipts[0].code], ["A", "B"])
