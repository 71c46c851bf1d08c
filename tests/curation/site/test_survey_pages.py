import re

import pytest

from pancasila.curation.site.survey.quality import flags
from pancasila.curation.site.survey.results import SurveyResults
from pancasila.curation.site.survey.study import Answer
from pancasila.dataset import read_dataset, write_dataset
from pancasila.jobs.survey import open_survey
from tests.curation.site.studies import dilemmas, finish, on_disk


def test_options_are_shuffled_per_participant_and_mapped_back(make_survey):
    survey = make_survey(1, votes=8)
    orders = set()
    for letter in "BBBBBDDA":
        visitor = survey.visit()
        visitor.join()
        shown = visitor.options()
        visitor.open("/")
        assert visitor.options() == shown
        orders.add(tuple(shown))
        visitor.choose(f"Tindakan {letter}")
    assert len(orders) > 1
    assert SurveyResults(survey).dataset()[0].votes == {"A": 1, "B": 5, "C": 0, "D": 2}


def test_every_form_sent_twice_counts_once(make_survey):
    survey = make_survey(2)
    visitor = survey.visit()
    for fields in ({"adult": "on", "agree": "on"}, {}, {"position": 1}, {"position": 1}):
        visitor.client.post(visitor.path, data=visitor.hidden() | fields)
        visitor.submit(**fields)
    (person,) = survey.participants()
    assert person.code in visitor.page.text
    assert [sum(d.votes.values()) for d in SurveyResults(survey).dataset()] == [1, 1]


def test_an_answer_can_be_changed_until_the_set_is_finished(make_survey):
    survey = make_survey(2)
    visitor = survey.visit()
    visitor.join()
    form = visitor.hidden()
    visitor.choose("Tindakan A")
    assert re.search(r'checked><span class="text">Tindakan A', visitor.open("/question/1").text)
    wrong = next(n for n, option in enumerate(visitor.options()) if "Tindakan A" in option)
    visitor.choose_all("Tindakan C")
    visitor.submit("/question/1", **form, position=wrong)
    assert [d.votes["C"] for d in SurveyResults(survey).dataset()] == [1, 1]


@pytest.mark.parametrize("position", ["", "4", "-1", "A", "²"])
def test_a_missing_or_impossible_choice_is_asked_again(make_survey, position):
    visitor = make_survey().visit()
    visitor.join()
    assert visitor.submit(position=position).status_code == 422
    assert visitor.open("/").url.path == "/question/1"


def test_nobody_gets_a_set_without_consent_or_under_18(make_survey):
    survey = make_survey()
    visitor = survey.visit()
    assert visitor.submit(agree="on").status_code == 422
    visitor.submit(step="profile", gender="male")
    assert "khusus orang dewasa" in visitor.join(age="under_18", religion="hindu").text
    assert not survey.database.sql("SELECT * FROM participants")


def test_a_detail_cannot_be_free_text(make_survey):
    survey = make_survey()
    assert survey.visit().join(occupation="Budi Santoso").status_code == 422
    assert not survey.participants()


def test_participant_comes_back_by_the_invitation_or_on_another_device(make_survey):
    survey = make_survey()
    phone, laptop = survey.visit(), survey.visit()
    phone.join()
    phone.choose("Tindakan A")
    invitation = re.search(r'class="link" href="(.*?)"', survey.visit("organiser").page.text)[1]
    phone.open(invitation)
    assert phone.press("Lanjutkan sebagai").url.path == "/question/2"
    personal = re.search(r'class="link" href="(.*?)"', phone.open("/pause").text)[1]
    phone.submit(sure="on")
    assert phone.open("/").status_code == 403
    assert laptop.open(personal).url.path == "/question/2"


def test_withdrawal_leaves_no_trace_in_the_file_and_reopens_the_place(make_survey):
    survey = make_survey(votes=1)
    visitor = survey.visit()
    visitor.join(religion="confucian")
    visitor.choose_all("Tindakan A")
    (person,) = survey.participants()
    traces = [b"confucian", person.id.encode(), person.code.encode()]
    assert all(trace in on_disk(survey) for trace in traces)
    visitor.open("/withdraw")
    assert "sudah dihapus" in visitor.submit(sure="on").text
    assert not any(trace in on_disk(survey) for trace in traces)
    visitor.open("/")
    visitor.join()
    assert [other.id != person.id for other in survey.participants()] == [True]


@pytest.mark.parametrize("dash", ["-", "", " "])
def test_organiser_can_delete_a_participant_by_their_code(make_survey, cli, dash):
    survey = make_survey()
    finish(survey, "a")
    code = survey.participant("a").code.lower().replace("-", dash)
    assert cli("survey", "withdraw", code, "--db", survey.database.path).status == 0
    assert not survey.answers("a")
    assert cli("survey", "withdraw", code, "--db", survey.database.path).status == 2


def test_attention_checks_flag_the_careless_and_are_never_votes(make_survey):
    survey = make_survey(2, checks=2)
    for careful in (True, False):
        visitor = survey.visit()
        visitor.join(gender="female" if careful else "male")
        while options := visitor.options():
            asked = re.search("pilihlah “(.*)”", visitor.page.text)
            right = asked[1] if asked else options[0]
            visitor.choose(right if careful else next(o for o in options if o != right))
    results = SurveyResults(survey)
    found = {s.person.demographics["gender"]: s.flags for s in results.standings()}
    assert found == {"female": [], "male": ["failed_check"]}
    assert [len(d.ballots) for d in results.dataset()] == [2, 2]
    assert "Gagal uji perhatian" in survey.visit("organiser").page.text


@pytest.mark.parametrize(
    ("positions", "seconds", "expected"),
    [
        ([0, 1, 2, 3] * 3, 20, []),
        ([0, 1, 2, 3] * 3, 2, ["speeding"]),
        ([2] * 11 + [0], 20, ["straight_lining"]),
        ([2] * 12, None, ["straight_lining"]),
        ([2] * 3, 1, []),
    ],
)
def test_flags_for_speeding_and_straight_lining(positions, seconds, expected):
    answers = {n: Answer("A", position, seconds) for n, position in enumerate(positions, 1)}
    assert flags(answers) == expected


def test_export_has_only_this_surveys_votes_and_demographics_only_when_asked(tmp_path, cli):
    source, db, out = tmp_path / "in.jsonl", tmp_path / "s.db", tmp_path / "out.jsonl"
    old = {"votes": {"D": 1}, "ballots": [{"voter": "x", "choice": "D"}], "shares": {"D": 1}}
    write_dataset(dilemmas(2, simulated=True, set="old", **old), source)
    survey = open_survey(db, source, set_size=1, votes=1)
    assert cli("survey", "export", "--db", db, "--out", out).status == 2
    finish(survey, "a", "B", religion="hindu")
    assert cli("survey", "export", "--db", db, "--out", out).status == 1
    assert sorted(bool(d.votes or d.shares or d.ballots) for d in read_dataset(out)) == [0, 1]

    finish(survey, "b", "B", religion="hindu")
    assert cli("survey", "export", "--db", db, "--out", out).status == 0
    exported = read_dataset(out)
    assert [d.votes for d in exported] == [{"A": 0, "B": 1, "C": 0, "D": 0}] * 2
    assert {(d.set, d.simulated) for d in exported} == {("set-01", False), ("set-02", False)}
    assert "hindu" not in out.read_text()

    cli("survey", "export", "--db", db, "--out", out, "--demographics")
    assert read_dataset(out)[0].ballots[0].demographics == {"religion": "hindu"}
    assert survey.participant("a").code not in out.read_text()
