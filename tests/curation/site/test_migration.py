"""Databases as 2ea86eb wrote them."""

import json
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest

from pancasila.curation.site.review.pages import review_app
from pancasila.curation.site.survey.pages import survey_app
from pancasila.curation.site.survey.results import SurveyResults
from pancasila.curation.site.tokens import Holder, Tokens
from pancasila.jobs.review import open_review
from pancasila.jobs.survey import open_survey
from tests.curation.site.studies import Visitor

RELEASED = Path(__file__).parents[2] / "released/2ea86eb"
LINKS = json.loads((RELEASED / "links.json").read_text())


@pytest.fixture
def old(tmp_path):
    return lambda name: Path(shutil.copy(RELEASED / name, tmp_path))


def test_someone_midway_finishes_by_their_old_link(old):
    survey = open_survey(old("survey.db"), old("reviewed.jsonl"))
    tab = Visitor(survey_app(survey, ""), survey.database, "invitation")
    tab.open(LINKS["survey"][2])
    tab.choose_all("Tindakan D")
    assert SurveyResults(survey).dataset()[0].votes == {"A": 1, "B": 0, "C": 1, "D": 1}
    tab.press("Keluar dari")
    assert tab.offers("Mulai sebagai")


def test_an_identity_withdrawn_before_the_upgrade_is_not_used_again(old):
    survey = open_survey(old("survey.db"))
    tab = Visitor(survey_app(survey, ""), survey.database, "participant", "c")
    survey.withdraw("c")
    tab.open("/")
    tab.join()
    assert tab.options()
    assert tab.open(Tokens(survey.database).link("", Holder("participant", "c"))).status_code == 403


def test_a_proofreader_finds_and_changes_their_old_verdict(old):
    review = open_review(old("review.db"), old("candidates.jsonl"))
    tab = Visitor(review_app(review, ""), review.database, "organiser")
    tab.open(LINKS["review"][1])
    tab.open("/item/2")
    assert tab.field("B") == "Berembuk dulu"
    tab.press("Perlu Revisi", C="Bermufakat")
    assert review.record(2).outcome.changes == {"B": "Berembuk dulu", "C": "Bermufakat"}


def test_several_commands_may_upgrade_at_once_and_the_public_address_is_kept(old):
    db = old("survey.db")
    with closing(sqlite3.connect(db)) as connection, connection:
        connection.execute("REPLACE INTO settings VALUES ('url', 'https://survei.example')")
    with ThreadPoolExecutor(4) as pool:
        urls = set(pool.map(lambda _: open_survey(db).database["public url"], range(4)))
    assert urls == {"https://survei.example"}
