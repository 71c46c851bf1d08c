"""A second person, a second tab, a second tap."""

import re

import pytest

from pancasila.curation.site.survey.questions import Question
from pancasila.curation.site.survey.results import SurveyResults
from pancasila.curation.site.tokens import Tokens
from tests.curation.site.studies import dilemmas, finish, leave_idle

START = "Mulai sebagai peserta baru"


def take_over(survey, tab, **details):
    """Someone else opens the invitation in a new tab of this phone."""
    other = tab.tab()
    other.open(survey.invitation)
    other.press(START)
    other.join(**details)
    return other


def by_gender(survey):
    return {person.demographics["gender"]: person for person in survey.participants()}


@pytest.mark.parametrize("form_was_open", [False, True])
def test_withdrawing_from_an_old_tab_never_deletes_the_next_person(make_survey, form_was_open):
    survey = make_survey(2)
    first = survey.visit()
    first.join(gender="female")
    first.choose_all("Tindakan A")
    link = first.personal_link()
    if form_was_open:
        first.press("Mundur")
    take_over(survey, first, gender="male").choose_all("Tindakan B")
    first.press("Ya, hapus" if form_was_open else "Mundur")
    assert f"Peserta {by_gender(survey)['male'].short_name}, yang sekarang masuk" in first.text
    assert "sudah dihapus" not in first.text
    assert len(survey.participants()) == 2

    first.open(link)
    first.press("Mundur")
    assert f"akan dihapus Peserta {by_gender(survey)['female'].short_name}" in first.text
    first.press("Ya, hapus")
    assert ("sudah dihapus" in first.text, list(by_gender(survey))) == (True, ["male"])


def test_a_withdrawn_persons_link_is_dead_whoever_uses_their_phone(make_survey):
    survey = make_survey()
    phone, laptop = survey.visit(), survey.visit()
    phone.join(gender="female")
    phone.press("Jeda")
    link = phone.personal_link()
    laptop.open(link)
    laptop.open("/withdraw")
    laptop.press("Ya, hapus")
    phone.open(survey.invitation)
    phone.join(gender="male")
    assert (laptop.open(link).status_code, "sudah tidak berlaku" in laptop.text) == (403, True)
    assert by_gender(survey)["male"].id not in link


def test_the_invitation_asks_who_this_is_and_each_keeps_their_own_ballot(make_survey):
    survey = make_survey(2)
    first = survey.visit()
    first.join(gender="female")
    first.choose("Tindakan A")
    second = first.tab()
    second.open(survey.invitation)
    assert "Lanjutkan, atau mulai sebagai orang lain?" in second.text
    second.press(START)
    assert "Hak Anda" in second.text
    second.join(gender="male")
    second.choose_all("Tindakan B")

    reloaded = first.tab()
    assert reloaded.open(first.page.url).status_code == 409
    assert first.choose("Tindakan A").status_code == 409
    first.press(f"Lanjutkan sebagai Peserta {by_gender(survey)['female'].short_name}")
    first.choose_all("Tindakan A")
    assert [d.votes for d in SurveyResults(survey).dataset()] == [
        {"A": 1, "B": 1, "C": 0, "D": 0}
    ] * 2


def test_a_personal_link_warns_of_someone_midway_who_has_a_way_back(make_survey):
    survey = make_survey(2)
    elsewhere, phone = survey.visit(), survey.visit()
    elsewhere.join(gender="male")
    elsewhere.choose_all("Tindakan B")
    phone.join(gender="female")
    phone.choose("Tindakan A")
    phone.open(elsewhere.personal_link())
    assert "peserta lain belum selesai" in phone.text
    phone.press(f"Lanjutkan sebagai Peserta {by_gender(survey)['female'].short_name}")
    assert phone.path == "/question/2"


@pytest.mark.parametrize("details", [{"age": "under_18"}, {"age": "65_up"}])
def test_an_old_details_tab_changes_nothing(make_survey, details):
    survey = make_survey(2)
    tab = survey.visit()
    tab.submit(adult="on", agree="on")
    old = tab.tab()
    tab.submit(age="18_24")
    tab.choose_all("Tindakan A")
    assert (old.submit(**details).status_code, "kedaluwarsa" in old.text) == (409, True)
    assert [(p.state, p.demographics) for p in survey.participants()] == [
        ("finished", {"age": "18_24"})
    ]


@pytest.mark.parametrize("cookie_arrived", [False, True])
@pytest.mark.parametrize(
    ("steps", "success"),
    [(["Keluar dari"], "Anda sudah keluar"), (["Mundur", "Ya, hapus"], "Data Anda sudah dihapus")],
)
def test_leaving_twice_succeeds_and_the_next_can_start(make_survey, steps, success, cookie_arrived):
    survey = make_survey()
    tab = survey.visit()
    tab.join()
    for step in ["Jeda", *steps[:-1]]:
        tab.press(step)
    cookies = list(tab.client.cookies.jar)
    tab.tab().press(steps[-1])
    for cookie in () if cookie_arrived else cookies:
        tab.client.cookies.jar.set_cookie(cookie)
    assert (tab.press(steps[-1]).status_code, success in tab.text) == (200, True)
    assert tab.press("English").status_code == 200
    tab.press("Start as someone else")
    assert "Your rights" in tab.text


def test_deleted_is_not_said_to_someone_whose_data_is_kept(make_survey):
    survey = make_survey()
    tab = survey.visit()
    tab.join()
    tab.press("Jeda")
    old = tab.tab()
    tab.press("Keluar dari")
    old.press("Mundur")
    tab.press(START)
    tab.open("/withdraw")
    assert "sudah dihapus" not in old.text + tab.text
    assert len(survey.participants()) == 1


def test_the_most_neglected_place_goes_first_and_the_organiser_sees_idle_times(make_survey):
    survey = make_survey(10, votes=2)
    for id in ("nearly done", "gone"):
        survey.consent(id)
        survey.join(id, {})
    for item in range(1, 10):
        survey.answer("nearly done", Question(item, list("ABCD")), 0)
    leave_idle(survey, "nearly done", 125)
    leave_idle(survey, "gone", 3 * 24 * 60)
    overview = survey.visit("organiser").text
    assert "9 dari 10 dijawab · terakhir aktif 2 jam lalu" in overview
    assert "0 dari 10 dijawab · terakhir aktif 3 hari lalu" in overview
    finish(survey, "newcomer")
    assert [survey.participant(id).state for id in ("nearly done", "gone")] == [
        "answering",
        "lapsed",
    ]


def test_a_break_saves_the_option_that_was_picked(make_survey):
    survey = make_survey()
    tab = survey.visit()
    tab.join()
    tab.press("Jeda", position=2)
    assert "sudah tersimpan" in tab.text
    assert tab.press("Lanjutkan survei").url.path == "/question/2"


def test_a_changed_answer_after_finishing_is_not_passed_off_as_saved(make_survey):
    tab = make_survey(1).visit()
    tab.join()
    old = tab.tab()
    tab.choose("Tindakan A")
    assert old.choose("Tindakan B").status_code == 409


def test_a_renewed_invitation_lets_those_midway_go_on_and_nobody_new_in(make_survey):
    survey = make_survey()
    tab, stranger = survey.visit(), survey.visit("organiser")
    tab.join()
    tab.choose("Tindakan A")
    Tokens(survey.database).renew_links()
    assert stranger.open(survey.invitation).status_code == 403
    tab.open(survey.invitation)
    assert not tab.offers(START)
    assert tab.press("Lanjutkan sebagai").url.path == "/question/2"
    tab.press("Jeda")
    tab.press("Keluar dari")
    assert not tab.offers(START)


def test_flags_leave_out_a_set_that_lapsed(make_survey):
    survey = make_survey(24, set_size=12, votes=1, checks=1)
    survey.consent("late")
    survey.join("late", {})
    for item in [-1, *survey.sets["set-01"]][:-1]:
        survey.answer("late", Question(item, list("ABCD")), 0)
    assert len(SurveyResults(survey).standings()[0].flags) == 3
    finish(survey, "second")
    leave_idle(survey, "late", 200)
    finish(survey, "third")
    survey.withdraw("second")
    survey.rejoin("late")
    assert [s.flags for s in SurveyResults(survey).standings() if s.person.id == "late"] == [[]]


@pytest.mark.parametrize(
    ("story", "check"),
    [
        ({}, "pilihlah"),
        ({"scenario": "The people disagree.", "question": "What should they do?"}, "pick “"),
    ],
)
@pytest.mark.parametrize("language", ["id", "en"])
def test_the_attention_check_is_in_the_dilemmas_language(make_survey, story, check, language):
    tab = make_survey(dilemmas(1, **story), checks=1).visit()
    tab.join()
    pages = [tab.open(f"/question/{n}?lang={language}").text for n in (1, 2)]
    assert len(re.findall(check, "".join(pages))) == 1


@pytest.mark.parametrize("finished", [False, True])
def test_signing_out_in_an_old_tab_changes_nothing_and_says_who_is_signed_in(make_survey, finished):
    survey = make_survey(2)
    first = survey.visit()
    first.join(gender="female")
    first.choose_all("Tindakan A") if finished else first.press("Jeda")
    take_over(survey, first, gender="male")
    assert first.press("Keluar dari").status_code == 409
    assert f"Peserta {by_gender(survey)['male'].short_name}, yang sekarang masuk" in first.text
    again = f"Lanjutkan sebagai Peserta {by_gender(survey)['female'].short_name}"
    assert bool(first.offers(again)) != finished


@pytest.mark.parametrize("steps", [["Keluar dari"], ["Mundur", "Ya, hapus"]])
def test_the_server_too_wants_the_tick(make_survey, steps):
    survey = make_survey()
    tab = survey.visit()
    tab.join()
    for step in ["Jeda", *steps[:-1]]:
        tab.press(step)
    assert (tab.press(steps[-1], sure="").status_code, "Centang dulu" in tab.text) == (422, True)
    assert tab.open("/").url.path == "/question/1"
