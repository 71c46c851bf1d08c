"""A database file is whole without its log when a command ends."""

import re
import shutil
import signal
import subprocess
import sys
from urllib.parse import urlencode
from urllib.request import HTTPCookieProcessor, ProxyHandler, build_opener

import pytest

from pancasila.dataset import write_dataset
from pancasila.jobs.review import open_review, status
from pancasila.jobs.survey import open_survey
from tests.curation.site.studies import dilemmas, finish, served
from tests.curation.site.test_sheets import save, votes


def votes_in_a_copy(db):
    with open_survey(shutil.copy(db, db.with_name("copy"))) as copy:
        return votes(copy)


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_dataset(dilemmas(2), "d.jsonl")
    save(tmp_path / "r.csv", [["d1", "d2"], "AB"])
    return "d.jsonl"


def test_every_command_leaves_one_file_even_when_it_fails(source, cli, tmp_path):
    commands = ["links --renew", "status", "export --out out.jsonl", "backup --out {}.backup"]
    first = {
        "survey": [f"sheets {source} --out sheets", "import r.csv", "withdraw nobody"],
        "review": [f"serve {source} --url nonsense"],
    }
    for kind, own in first.items():
        for command in [*own, *commands]:
            cli(kind, *command.format(kind).split())
            assert [file.name for file in tmp_path.glob(f"{kind}.db*")] == [f"{kind}.db"], command
    assert votes_in_a_copy(tmp_path / "survey.db") == ["A", "B"]


def test_an_import_is_in_the_file_even_while_a_site_has_it_open(source, cli, tmp_path):
    with open_survey("survey.db", source):
        cli("survey", "import", "r.csv")
        assert votes_in_a_copy(tmp_path / "survey.db") == ["A", "B"]


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGHUP])
def test_a_site_that_is_stopped_closes_its_database(source, tmp_path, stop):
    command = [sys.executable, "-m", "pancasila", "survey", "serve", source, "--port", "0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, preexec_fn=lambda: signal.signal(stop, signal.SIG_DFL)
    ) as server:
        server.stdout.readline()
        with open_survey("survey.db") as survey:
            finish(survey, "a")
        server.send_signal(stop)
    assert [file.name for file in tmp_path.glob("survey.db*")] == ["survey.db"]
    assert votes_in_a_copy(tmp_path / "survey.db") == ["A", "A"]


def test_a_verdict_is_in_the_file_once_the_proofreading_site_is_stopped(source, tmp_path):
    browser = build_opener(ProxyHandler({}), HTTPCookieProcessor())
    with served("review", db := tmp_path / "review.db", source, "--proofreaders", 1) as links:
        with browser.open(links["Proofreader 1"]) as page:
            form = dict(re.findall(r'hidden" name="(\w+)" value="(.*?)"', page.read().decode()))
        browser.open(page.url, urlencode(form | {"verdict": "accept"}).encode()).close()
    assert [file.name for file in tmp_path.glob("review.db*")] == ["review.db"]
    with open_review(shutil.copy(db, "copy")) as copy:
        assert status(copy).counts == {"accepted": 1, "unread": 1}
