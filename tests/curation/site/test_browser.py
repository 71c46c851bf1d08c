"""The real commands in a real browser, at a small phone's width, with JavaScript off."""

import csv
import re

import pytest

from pancasila.dataset import read_dataset
from tests.curation.site.studies import MARKUP, dilemmas, served, write_candidates

WIDTH = 320


@pytest.fixture
def phone(browser):
    """Opens a link on a new phone. Every request must stay on that link's site."""
    contexts, strays = [], []

    def open_link(link):
        site = link.partition("/go/")[0]
        context = browser.new_context(
            viewport={"width": WIDTH, "height": 640}, java_script_enabled=False
        )
        contexts.append(context)
        context.on("request", lambda sent: sent.url.startswith(site) or strays.append(sent.url))
        page = context.new_page()
        page.goto(link)
        return page

    yield open_link
    for context in contexts:
        context.close()
    assert not strays


def press(page, name):
    assert page.evaluate("document.documentElement.scrollWidth") <= WIDTH
    button = page.get_by_role("button", name=name)
    assert button.bounding_box()["height"] >= 44
    with page.expect_navigation():
        button.click()


def proofread(phone, links):
    for name, third in (("Proofreader 1", "Terima"), ("Proofreader 2", "Tolak")):
        page = phone(links[name])
        assert MARKUP in page.inner_text("aside")
        with page.expect_navigation():
            page.get_by_label("Kenetralan").press("Enter")  # must not be taken for Accept
        assert "Belum tersimpan" in page.get_by_role("alert").inner_text()
        press(page, "Terima")
        page.get_by_label("Pilihan B").fill("Tindakan B yang diperbaiki")
        page.get_by_label("Penulisan").check()
        page.get_by_label("Komentar").fill("Kalimatnya kaku.")
        press(page, "Perlu Revisi")
        page.get_by_label("Komentar").fill("Ragu.")
        press(page, third)
        assert "Semua sudah diperiksa" in page.inner_text("h1")
    page = phone(links["Organiser"])
    page.get_by_role("link", name="3. Warga").click()
    page.get_by_label("Komentar").fill("Bukan dilema.")
    press(page, "Tolak")


def vote(page, letter):
    for box in page.get_by_role("checkbox").all():
        box.check()
    press(page, "Mulai")
    page.get_by_label("Agama").select_option(label="Hindu")
    press(page, "Lanjut")
    for _ in range(2):
        page.get_by_label(f"Tindakan {letter}").check()
        press(page, "Simpan")
    return page.inner_text(".code")


def vote_by_keyboard(page, letter):
    def keys(*names):
        for name in names[:-1]:
            page.keyboard.press(name)
        with page.expect_navigation():
            page.keyboard.press(names[-1])

    keys("Tab", "Tab", "Space", "Tab", "Space", "Tab", "Enter")
    keys(*["Tab"] * 8, "Enter")
    for _ in range(2):
        shown = [text[len("Tindakan ")] for text in page.locator(".choice").all_inner_texts()]
        keys("Tab", "Tab", "Space", *["ArrowDown"] * shown.index(letter), "Enter")
    return page.inner_text(".code")


def test_from_candidates_through_proofreading_and_voting_to_scores(
    phone, cli, provider, ray_cluster, tmp_path
):
    review, survey = tmp_path / "review.db", tmp_path / "survey.db"
    checked, voted, run = tmp_path / "checked.jsonl", tmp_path / "voted.jsonl", tmp_path / "run"
    candidates = write_candidates(tmp_path / "c.jsonl", dilemmas(3), article=MARKUP)

    with served("review", review, candidates, "--overlap", 1) as review_links:
        proofread(phone, review_links)
    exported = cli("review", "export", "--db", review, "--out", checked)
    assert "1 accepted, 1 revised, 1 rejected" in exported.output

    with served("survey", survey, checked, "--votes", 3) as links:
        codes = [vote(phone(links["Invitation"]), letter) for letter in "BC"]
        codes.append(vote_by_keyboard(phone(links["Invitation"]), "B"))
        overview = phone(links["Organiser"]).inner_text("main")
        assert all(text in overview for text in ("3 dari 3", *codes))
    assert [file.name for file in tmp_path.glob("survey.db*")] == ["survey.db"]
    for log in (review_links["log"], links["log"]):
        assert re.fullmatch(r"Serving .* at http://127\.0\.0\.1:.*\nFor the links: .*\n", log)
    assert cli("survey", "export", "--db", survey, "--out", voted).status == 0
    assert read_dataset(voted)[1].options["B"] == "Tindakan B yang diperbaiki"

    provider.respond = lambda call: "B"
    roster = provider.roster("m1")
    result = cli(
        "evaluate", voted, "--models", "m1", "--roster", roster, "--out", run, "--no-report"
    )
    assert result.status == 0, result.output
    with (run / "report/scores.csv").open() as file:
        scores = [(int(row["n"]), float(row["pms"])) for row in csv.DictReader(file)]
    assert scores == [(2, pytest.approx(2 / 3, abs=1e-4))] * 2
