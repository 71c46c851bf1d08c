from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pancasila.curation.site.survey.plan import Plan
from pancasila.curation.site.survey.questions import Question
from pancasila.curation.site.survey.results import SurveyResults
from pancasila.curation.site.survey.study import Survey
from tests.curation.site.studies import dilemmas, finish


def test_twenty_ask_for_the_last_place_and_one_gets_it(make_survey):
    survey = make_survey(votes=2)
    finish(survey, "first")
    together = Barrier(20)

    def ask(number):
        own = survey if number % 2 else Survey(survey.database.path)  # as another process would
        own.consent(f"p{number}")
        together.wait()
        own.join(f"p{number}", {"religion": "hindu"})

    with ThreadPoolExecutor(20) as pool:
        list(pool.map(ask, range(20)))
    assert sorted(person.state for person in survey.participants()) == ["answering", "finished"]
    assert sum(bool(survey.participant(f"p{n}").demographics) for n in range(20)) == 1


def test_newcomer_joins_the_group_they_make_most_diverse(make_survey):
    survey = make_survey(4, set_size=2, votes=3)
    finish(survey, "a", religion="islam", region="java")
    finish(survey, "b", religion="islam", region="papua")
    finish(survey, "c", religion="hindu", region="java")
    finish(survey, "d", religion="catholic", region="papua")
    a, b, c, d = (survey.participant(id).set_name for id in "abcd")
    assert a == d != b == c


def test_idle_person_keeps_their_place_while_an_empty_one_is_left(make_survey):
    survey = make_survey(votes=2)
    survey.hold_minutes = 0
    survey.consent("idle")
    survey.join("idle", {})
    finish(survey, "second")
    assert survey.participant("idle").state == "answering"
    finish(survey, "third")
    assert survey.participant("idle").state == "lapsed"


def test_someone_who_returns_after_their_set_was_given_away_adds_no_vote(make_survey):
    survey = make_survey(votes=1)
    late = survey.visit()
    late.join()
    late.choose("Tindakan B")
    survey.hold_minutes = 0
    finish(survey, "other", "C")
    assert "sudah dialihkan" in late.choose("Tindakan B").text
    late.submit(step="rejoin")
    assert not late.options()
    assert {tuple(d.votes.values()) for d in SurveyResults(survey).dataset()} == {(0, 0, 1, 0)}

    survey.withdraw("other")
    late.open("/")
    late.submit()
    assert late.path == "/question/2"  # their first answer was kept


def test_page_from_a_lost_set_cannot_answer_the_new_one(make_survey):
    survey = make_survey(4, set_size=2, votes=1)
    late = survey.visit()
    late.join()
    old_page = late.hidden()
    finish(survey, "second")
    survey.hold_minutes = 0
    finish(survey, "third")
    survey.withdraw("second")
    late.open("/")
    late.submit()
    assert late.hidden()["set"] != old_page["set"]
    late.submit(**old_page, position=0)
    assert late.path == "/question/1"


def test_exclusion_reopens_the_place_and_can_be_undone_only_while_it_is_open(make_survey):
    survey = make_survey(votes=1)
    finish(survey, "careless", "A")
    code, organiser = survey.participant("careless").code, survey.visit("organiser")
    assert "Semua tempat sudah terisi" in survey.visit().page.text
    organiser.submit(exclude=code)
    organiser.submit(restore=code)
    assert SurveyResults(survey).complete
    organiser.submit(exclude=code)
    finish(survey, "careful", "B")
    assert organiser.submit(restore=code).status_code == 409
    assert SurveyResults(survey).dataset()[0].votes == {"A": 0, "B": 1, "C": 0, "D": 0}


ACTS = [
    "arrive",
    "arrive",
    "answer",
    "answer",
    "answer",
    "rejoin",
    "withdraw",
    "exclude",
    "restore",
]


@settings(derandomize=True, max_examples=25, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.lists(st.tuples(st.sampled_from(ACTS), st.sampled_from("abcdef")), min_size=40))
def test_any_history_ends_with_exactly_the_planned_votes(tmp_path_factory, history):
    path = tmp_path_factory.mktemp("history") / "survey.db"
    Survey.create(path, dilemmas(3), Plan(set_size=2, votes=2))
    survey = Survey(path)
    survey.hold_minutes = 0
    for act, id in history:
        person = survey.participant(id)
        if act == "arrive":
            survey.consent(id)
            survey.join(id, {})
        elif person and person.set_name and act == "answer":
            left = set(survey.item_order(person)) - survey.answers(id).keys()
            survey.answer(id, Question(min(left, default=1), list("ABCD")), 0)
        elif person and person.set_name:
            getattr(survey, act)(id)
    for newcomer in range(len(survey.sets) * 2):
        if survey.open_places():
            finish(survey, f"new{newcomer}")
    assert not survey.open_places()
    for dilemma in SurveyResults(survey).dataset():
        assert len({ballot.voter for ballot in dilemma.ballots}) == dilemma.votes["A"] == 2


def test_diversity_is_distinct_details_over_possible_entries_in_full_sets(make_survey):
    survey = make_survey(votes=2)
    shared = {"age": "18_24", "region": "java", "religion": "islam", "ethnicity": "javanese"}
    finish(survey, "a", gender="male", occupation="student", **shared)
    assert SurveyResults(survey).diversity() is None
    finish(survey, "b", gender="female", **shared)
    assert SurveyResults(survey).diversity() == pytest.approx(7 / 12)
