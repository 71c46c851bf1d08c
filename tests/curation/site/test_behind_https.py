"""Both sites in a real browser, behind nginx with a certificate, and with the server going down."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest

from pancasila.curation.site.review.results import ReviewResults
from pancasila.dataset import write_dataset
from pancasila.jobs.review import open_review
from pancasila.jobs.survey import open_survey
from tests.curation.site.studies import dilemmas, finish, served, write_candidates

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr crit;
events {{}}
http {{
    access_log off;
    client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp;
    uwsgi_temp_path temp; scgi_temp_path temp;
    server {{
        listen 127.0.0.1:{outer} ssl;
        ssl_certificate cert.pem; ssl_certificate_key key.pem;
        client_max_body_size 2m;
        location / {{ proxy_pass http://127.0.0.1:{inner}; }}
    }}
}}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


@contextmanager
def nginx(folder, outer, inner):
    if not (program := shutil.which("nginx", path=os.environ["PATH"] + ":/usr/sbin")):
        (pytest.fail if os.environ.get("CI") else pytest.skip)("no nginx on PATH")
    certify = "openssl req -x509 -newkey rsa:2048 -nodes -subj /CN=127.0.0.1 -keyout key.pem"
    subprocess.run(
        [*certify.split(), "-out", "cert.pem"], cwd=folder, check=True, capture_output=True
    )
    (folder / "nginx.conf").write_text(NGINX.format(outer=outer, inner=inner))
    with subprocess.Popen([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            while not (folder / "nginx.pid").exists():
                assert process.poll() is None
                time.sleep(0.02)
            yield
        finally:
            process.terminate()


@pytest.fixture
def proxy(browser, tmp_path):
    """The public address, the port behind it, and a phone."""
    outer, inner = free_port(), free_port()
    size = {"width": 360, "height": 640}
    with (
        nginx(tmp_path, outer, inner),
        browser.new_context(viewport=size, ignore_https_errors=True) as phone,
    ):
        yield f"https://127.0.0.1:{outer}", inner, phone


def visit(phone, link):
    page = phone.new_page()
    page.goto(link)
    return page


def press(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name).first.click()


def press_access_key(page, key):
    """Playwright's own Alt+1 sends no character, which is what an access key answers to."""
    event = {"type": "keyDown", "modifiers": 1, "key": key, "text": key, "unmodifiedText": key}
    with page.expect_navigation():
        page.context.new_cdp_session(page).send("Input.dispatchKeyEvent", event)


def begin(page):
    for box in page.get_by_role("checkbox").all():
        box.check()
    press(page, "Mulai")
    press(page, "Lanjut")


def answer(page, letter, button="Simpan"):
    page.get_by_label(f"Tindakan {letter}").check()
    press(page, button)


def test_two_people_share_a_phone_and_exclude_is_tapped_twice(proxy, tmp_path):
    url, port, phone = proxy
    db, source = tmp_path / "s.db", tmp_path / "d.jsonl"
    write_dataset(dilemmas(2), source)
    with served("survey", db, source, "--url", url, port=port) as links:
        first = visit(phone, links["Invitation"])
        begin(first)
        answer(first, "A", "Jeda dulu")
        second = visit(phone, links["Invitation"])
        press(second, "Mulai sebagai peserta baru")
        begin(second)
        for _ in range(2):
            answer(second, "B")
        first.go_back()
        assert "Tidak ada yang disimpan" in first.get_by_role("alert").inner_text()
        with first.expect_navigation():
            first.locator("form", has_text="Sedang mengisi").get_by_role("button").click()
        answer(first, "A")
        assert first.locator(".link").inner_text().startswith(f"{url}/go/")
        assert all(cookie["secure"] for cookie in phone.cookies())

        survey = open_survey(db)
        ballots = [[a.choice for a in survey.answers(p.id).values()] for p in survey.participants()]
        assert ballots == [["A", "A"], ["B", "B"]]
        finish(survey, "third")
        organiser = visit(phone, links["Organiser"])
        button = organiser.get_by_role("button", name="Keluarkan").first
        button.scroll_into_view_if_needed()
        code, box = button.get_attribute("value"), button.bounding_box()
        for _ in range(2):
            organiser.mouse.click(box["x"] + 10, box["y"] + 10)
            organiser.wait_for_timeout(400)
        assert f"{code} sudah dikeluarkan" in organiser.get_by_role("status").inner_text()
        assert [p.code for p in survey.participants() if p.state == "excluded"] == [code]


def test_typing_outlasts_back_a_language_and_a_server_that_is_down(proxy, tmp_path):
    url, port, phone = proxy
    db, source = tmp_path / "r.db", write_candidates(tmp_path / "c.jsonl", dilemmas(3))
    with served("review", db, source, "--proofreaders", 1, "--url", url, port=port) as links:
        page = visit(phone, links["Proofreader 1"])
        press_access_key(page, "1")
        # As if the page had only just opened, however slow this machine is.
        page.evaluate("document.forms[0].opened.value = (Date.now() / 1000 + 60).toFixed(1)")
        press_access_key(page, "1")
        assert "Baca dulu" in page.get_by_role("alert").inner_text()

        scenario = page.locator("#scenario")
        scenario.fill("Satu")
        press(page, "English")
        assert scenario.input_value() == "Satu"
        scenario.fill("Satu dua")
        press(page, "Previous")
        page.go_back()
        assert scenario.input_value() == "Satu dua"
    scenario.fill("Satu dua tiga")
    page.locator("#comment").fill("Kaku.")
    press(page, "Needs Revision")
    assert "502" in page.title()
    with served("review", db, port=port):
        page.go_back()
        assert scenario.input_value() == "Satu dua tiga"
        press(page, "Needs Revision")
        assert "Just saved" in page.get_by_role("status").inner_text()
    outcomes = list(ReviewResults(open_review(db)).outcomes.values())
    assert [status for status, _ in outcomes] == ["accepted", "revised", "unread"]
    assert outcomes[1].changes == {"scenario": "Satu dua tiga"}


def test_typing_outlasts_a_refused_connection(browser, tmp_path):
    source = write_candidates(tmp_path / "c.jsonl", dilemmas(1))
    with browser.new_context(java_script_enabled=False) as phone:
        with served("review", tmp_path / "r.db", source) as links:
            page = visit(phone, links["Proofreader 1"])
        page.locator("#comment").fill("Ketikan saya")
        page.get_by_role("button", name="Tolak").click()
        page.locator("body.neterror").wait_for(state="attached")
        page.go_back()
        assert page.locator("#comment").input_value() == "Ketikan saya"
