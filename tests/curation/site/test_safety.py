import re
import socket
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from starlette.testclient import TestClient

from pancasila.curation.site import web
from pancasila.curation.site.database import Database, Schema
from pancasila.curation.site.survey.pages import survey_app
from pancasila.curation.site.survey.study import SCHEMA, Survey
from pancasila.curation.site.tokens import Holder, Tokens
from pancasila.curation.site.web import MAX_FORM_BYTES
from pancasila.dataset import write_dataset
from pancasila.errors import InputError
from pancasila.jobs.survey import open_survey
from tests.curation.site.studies import MARKUP, dilemmas, finish


def test_only_the_organisers_link_opens_the_organisers_page(make_survey):
    survey = make_survey()
    finish(survey, "other")
    participant, organiser = survey.visit(), survey.visit("organiser")
    participant.join()
    form = participant.hidden() | {"exclude": survey.participant("other").code}
    (name,) = [name for name in organiser.client.cookies if name.endswith("organiser")]
    (token,) = participant.client.cookies.values()
    participant.client.cookies.set(name, token)
    assert participant.open("/organiser").status_code == 403
    assert participant.submit("/organiser", **form).status_code == 403
    assert survey.participant("other").state == "finished"

    signature = token.rpartition(".")[2]
    for altered in (f"organiser.{signature}", f"participant.other.{signature}", token[:-1], "é"):
        assert participant.open(f"/go/{altered}").status_code == 403


def test_a_form_needs_its_own_visitors_csrf_token(make_survey):
    survey = make_survey()
    visitor, other = survey.visit(), survey.visit()
    visitor.join()
    for csrf in ("", other.hidden()["csrf"], "é"):
        assert visitor.submit("/withdraw", csrf=csrf).status_code == 403
    assert len(survey.participants()) == 1


def test_renewing_ends_the_organisers_links_but_not_the_participants(make_survey, cli):
    survey = make_survey()
    participant, organiser = survey.visit(), survey.visit("organiser")
    printed = cli("survey", "links", "--renew", "--db", survey.database.path).output
    assert organiser.open("/organiser").status_code == 403
    assert organiser.open(re.search(r"/go/organiser\S+", printed)[0]).status_code == 200
    assert participant.open("/").status_code == 200


def test_behind_https_the_token_moves_to_a_secure_cookie(make_survey):
    survey = make_survey()
    client = TestClient(survey_app(survey, "https://survei.example"), follow_redirects=False)
    reply = client.get(Tokens(survey.database).link("", Holder("organiser")))
    assert reply.headers["location"] == "/organiser"
    assert {"HttpOnly", "Secure", "SameSite=lax"} <= set(reply.headers["set-cookie"].split("; "))
    assert reply.headers["cache-control"] == "no-store"


def test_text_stays_text_in_the_surveys_pages(make_survey):
    options = {"A": MARKUP, "B": "{{ 7 * 7 }} {x}"}
    items = dilemmas(1, scenario=MARKUP, question=MARKUP, options=options, tki=None)
    visitor = make_survey(items, consent=MARKUP).visit()
    for page in (visitor.page, visitor.join()):
        assert "&lt;script&gt;" in page.text
        assert "<script" not in page.text
    assert sorted(visitor.options()) == sorted(options.values())


def test_wrong_addresses_and_huge_forms_get_a_page(make_survey):
    visitor = make_survey().visit()
    visitor.join()
    assert visitor.submit(position="0" * MAX_FORM_BYTES).status_code == 413
    for address in ("/question/0", "/question/99", "/question/x", "/docs", "/openapi.json"):
        page = visitor.open(address)
        assert (page.status_code, "tidak ditemukan" in page.text) == (404, True)


def test_an_answer_that_could_not_be_written_is_not_acknowledged(make_survey):
    survey = make_survey()
    visitor = survey.visit()
    visitor.join()
    survey.database.sql("PRAGMA query_only = ON")
    page = visitor.submit(position=0)
    assert (page.status_code, "belum tersimpan" in page.text) == (503, True)
    survey.database.sql("PRAGMA query_only = OFF")
    assert visitor.open("/").url.path == "/question/1"
    assert visitor.submit(position=0).url.path == "/question/2"


def test_language_is_indonesian_until_english_is_chosen(make_survey):
    visitor = make_survey().visit()
    assert "Hak Anda" in visitor.page.text
    visitor.open("/?lang=en")
    assert "Story 1 of 4" in visitor.join().text


def test_backup_is_private_whole_and_never_overwrites(make_survey, cli, tmp_path):
    survey, copy = make_survey(), tmp_path / "backups/monday.db"
    finish(survey, "a")
    assert cli("survey", "backup", "--db", survey.database.path, "--out", copy).status == 0
    assert Survey(copy).answers("a") == survey.answers("a") != {}
    assert {path.stat().st_mode & 0o777 for path in (copy, survey.database.path)} == {0o600}
    assert cli("survey", "backup", "--db", survey.database.path, "--out", copy).status == 2


def test_later_release_migrates_the_file_and_this_one_then_refuses_it(make_survey):
    survey = make_survey()
    finish(survey, "a")
    later = Schema("survey", (*SCHEMA.steps, "ALTER TABLE answers ADD note TEXT DEFAULT 'new'"))
    for _ in range(2):
        with closing(Database(survey.database.path, later)) as database:
            assert [note for (note,) in database.sql("SELECT note FROM answers")] == ["new"] * 4
    with pytest.raises(InputError, match="schema version 4; upgrade"):
        Survey(survey.database.path)


def test_a_file_that_is_not_this_studys_is_refused_untouched(make_survey, cli, tmp_path):
    text, other = tmp_path / "notes.txt", tmp_path / "other.db"
    text.write_text("not a database\n" * 20)
    with closing(sqlite3.connect(other)) as connection:
        connection.execute("CREATE TABLE mine (x)")
    for db in (text, other, make_survey().database.path):
        before = db.read_bytes()
        assert cli("review", "serve", "sample", "--db", db).status == 2
        assert db.read_bytes() == before
    assert cli("review", "status", "--db", tmp_path / "typo.db").status == 2
    assert not (tmp_path / "typo.db").exists()


def test_the_same_command_resumes_but_another_plan_or_dataset_is_refused(tmp_path):
    db, other = tmp_path / "s.db", tmp_path / "other.jsonl"
    write_dataset(dilemmas(3), other)
    finish(open_survey(db, "sample", votes=3), "a")
    assert open_survey(db, "sample", votes=3).participant("a")
    assert open_survey(db).plan.votes == 3
    with pytest.raises(InputError, match="another --votes"):
        open_survey(db, votes=5)
    with pytest.raises(InputError, match="other dilemmas"):
        open_survey(db, other)


def test_a_busy_port_or_a_url_with_a_path_is_explained(make_survey, cli):
    serve = ("survey", "serve", "--db", make_survey().database.path)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "cannot listen" in cli(*serve, "--port", taken.getsockname()[1]).output
    assert "with no path" in cli(*serve, "--url", "https://survei.example/a").output


def test_no_page_of_either_site_has_a_script_or_may_run_one(make_survey, make_review):
    templates = list(Path(web.__file__).with_name("templates").rglob("*.html"))
    scripted = re.compile(r"<script|javascript:|\son[a-z]+=", re.IGNORECASE)
    assert templates and not [page.name for page in templates if scripted.search(page.read_text())]
    for tab in (make_survey().visit(), make_review(dilemmas(1)).reader()):
        policy = tab.page.headers["Content-Security-Policy"]
        assert policy.startswith("default-src 'none'") and "script" not in policy
