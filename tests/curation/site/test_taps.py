"""Double taps, the Back button and text direction, in a real browser on a phone's screen."""

import shutil
from contextlib import ExitStack

import pytest

from pancasila.curation.site.review.pages import review_app
from pancasila.curation.site.survey.pages import survey_app
from pancasila.curation.site.survey.results import SurveyResults
from pancasila.dataset import write_dataset
from pancasila.jobs import review, survey
from tests.curation.site.studies import dilemmas, listening, write_candidates
from tests.curation.site.test_behind_https import answer, begin, press, visit
from tests.frameworks.newsroom import MAJLIS

CHROMIUM = ("chromium", "chromium-browser", "google-chrome")
ARABIC = dilemmas(
    2,
    value=None,
    tki=None,
    scenario="WhatsApp مجموعة في الحي تنشر خبرا كاذبا عن جارك.",
    question="Facebook أم المسجد: ماذا تفعل؟",
    options={"A": "SMS أرسل إليه رسالة.", "B": "أسكت."},
)
# The left edge of the first place where each of these texts stands inside an element.
LEFT_EDGES = """(element, texts) => texts.map(text => {
    const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
    while (!walker.nextNode().data.includes(text));
    const range = document.createRange(), start = walker.currentNode.data.indexOf(text);
    range.setStart(walker.currentNode, start);
    range.setEnd(walker.currentNode, start + text.length);
    return range.getBoundingClientRect().left;
})"""


@pytest.fixture
def stack():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def phone(browser, stack):
    def make(width=360, height=616, browser=browser):
        size = {"width": width, "height": height}
        return stack.enter_context(browser.new_context(viewport=size, has_touch=True))

    return make


@pytest.fixture
def serve(stack, tmp_path):
    """Starts a site, and gives it with its links."""

    def start(job, items, **settings):
        if job is survey:
            write_dataset(items, source := tmp_path / "d.jsonl")
            study = survey.open_survey(tmp_path / "s.db", source, **settings)
        else:
            source = write_candidates(tmp_path / "c.jsonl", items)
            study = review.open_review(tmp_path / "r.db", source, **settings)
        app = (survey_app if job is survey else review_app)(stack.enter_context(study), "")
        study.database["url"] = stack.enter_context(listening(app))
        return study, job.links(study)

    return start


def centre(control):
    control.scroll_into_view_if_needed()
    box = control.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


def tap_at(page, spot):
    """Tap, and wait for the next page if the tap leads to one."""
    sent, loaded = [], []
    page.once("request", lambda request: sent.append(request))
    page.once("load", lambda _: loaded.append(True))
    page.touchscreen.tap(*spot)
    page.wait_for_timeout(400)
    if sent and not loaded:
        page.wait_for_event("load")


def tap_twice(page, control):
    """The second tap comes once the next page is there, however slow this machine is."""
    spot = centre(control)
    with page.expect_navigation():
        page.touchscreen.tap(*spot)
    page.wait_for_timeout(200)
    tap_at(page, spot)


def tap(page, name):
    tap_at(page, centre(page.get_by_role("button", name=name)))


def test_deleting_needs_a_tick_wherever_a_second_tap_lands(serve, phone):
    study, links = serve(survey, dilemmas(1))
    page = visit(phone(360, 616), links["Invitation"])
    begin(page)
    answer(page, "A")
    tap_twice(page, page.get_by_role("link", name="Mundur"))
    assert len(study.participants()) == 1
    page.goto(study.database["url"] + "/withdraw")
    tap(page, "Ya, hapus")
    assert len(study.participants()) == 1
    page.get_by_role("checkbox").tap()
    press(page, "Ya, hapus")
    assert (study.participants(), "sudah dihapus" in page.inner_text("h1")) == ([], True)


@pytest.mark.parametrize("button", ["Jeda dulu", "Simpan dan selesai"])
def test_signing_out_needs_a_tick_wherever_a_second_tap_lands(serve, phone, button):
    study, links = serve(survey, dilemmas(1))
    page = visit(phone(412, 839), links["Invitation"])
    begin(page)
    page.get_by_label("Tindakan A").tap()
    tap_twice(page, page.get_by_role("button", name=button))
    assert page.goto(study.database["url"] + "/pause").ok
    tap(page, "Keluar dari")
    assert "/go/participant" in page.inner_text(".link")
    page.get_by_role("checkbox").tap()
    press(page, "Keluar dari")
    assert "sudah keluar" in page.inner_text("h1")


def test_back_shows_the_terms_again_and_previous_and_a_break_save_without_ending(serve, phone):
    study, links = serve(survey, dilemmas(2))
    page = visit(phone(), links["Invitation"])
    for _ in range(2):
        for box in page.get_by_role("checkbox").all():
            box.check()
        press(page, "Mulai")
        assert page.go_back().ok
        assert "Hak Anda" in page.inner_text("main")
    begin(page)
    assert len(study.database.sql("SELECT id FROM participants")) == 1

    answer(page, "A")
    answer(page, "B", "Jeda dulu")
    (person,) = study.participants()
    assert (person.state, "baru dihitung" in page.inner_text("main")) == ("answering", True)
    page.get_by_role("link", name="Lanjutkan survei").click()
    answer(page, "C", "Sebelumnya")
    answer(page, "C", "Simpan dan lanjut")
    assert page.get_by_label("Tindakan C").is_checked()
    press(page, "Simpan dan selesai")
    assert [d.votes["C"] for d in SurveyResults(study).dataset()] == [1, 1]


@pytest.mark.parametrize("keeps_pages_alive", [False, True])
def test_back_never_shows_the_proofreader_before(serve, phone, browser, stack, keeps_pages_alive):
    if keeps_pages_alive:  # as phones do, and as Playwright does not by default
        browser = stack.enter_context(
            browser.browser_type.launch(
                executable_path=next(filter(None, map(shutil.which, CHROMIUM))),
                ignore_default_args=["--disable-back-forward-cache"],
            )
        )
    study, links = serve(review, dilemmas(2), overlap=1)
    page = visit(phone(browser=browser), links["Proofreader 1"])
    page.fill("#comment", "Rahasia")
    press(page, "Tolak")
    press(page, "Sebelumnya")
    page.goto(links["Proofreader 2"])
    for _ in range(3):
        page.evaluate("history.back()")
        page.wait_for_timeout(700)
        assert "Masuk sebagai Pemeriksa 2" in page.inner_text("body")
        assert page.input_value("#comment") == ""
        assert "Rahasia" not in page.content()
    assert study.record(1).opinions[1].comment == "Rahasia"


def test_a_tab_that_goes_back_never_replaces_what_another_tab_typed(serve, phone):
    _, links = serve(review, dilemmas(2), proofreaders=1)
    first = visit(device := phone(), links["Proofreader 1"])
    first.fill("#comment", "Satu")
    press(first, "Berikutnya")
    second = visit(device, links["Proofreader 1"])
    second.fill("#comment", "Lain sama sekali")
    press(second, "Berikutnya")
    press(second, "Sebelumnya")

    first.go_back()
    first.fill("#comment", first.input_value("#comment") + " dua")
    press(first, "Berikutnya")
    press(second, "Tolak")
    assert "berubah" in second.get_by_role("alert").inner_text()
    assert second.input_value("#comment") == "Lain sama sekali"
    tap_twice(second, second.get_by_role("button", name="Buka draf ini"))
    assert second.input_value("#comment") == "Satu dua"
    assert "Lain sama sekali" in second.inner_text(".flags")


@pytest.mark.parametrize("framework", [MAJLIS, None], ids=["arabic", "indonesian"])
def test_arabic_that_starts_with_a_latin_word_runs_from_the_right(serve, phone, framework):
    device, direction = phone(), "all => all.map(each => getComputedStyle(each).direction)"
    _, links = serve(review, ARABIC, framework=framework)
    page = visit(device, links["Proofreader 1"])
    assert page.eval_on_selector_all("#scenario, #question, #A", direction) == ["rtl"] * 3

    _, links = serve(survey, ARABIC, framework=framework)
    page = visit(device, links["Invitation"])
    for _ in range(2):
        for box in page.get_by_role("checkbox").all():
            box.check()
        with page.expect_navigation():
            page.get_by_role("button").click()
    for words in (["WhatsApp", "مجموعة"], ["Facebook", "المسجد"], ["SMS", "أرسل"]):
        first, second = page.locator("main").evaluate(LEFT_EDGES, words)
        assert first > second


def test_english_in_a_right_to_left_page_keeps_its_order(serve, phone):
    _, links = serve(review, ARABIC, framework=MAJLIS, proofreaders=1)
    page = visit(phone(), links["Proofreader 1"])
    edges = page.locator("fieldset").evaluate(LEFT_EDGES, ["Label", "The value"])
    assert edges == sorted(edges)
    press(page, "All dilemmas")
    edges = page.locator(".lead").evaluate(LEFT_EDGES, ["2", "من", "0", "done", "Open"])
    assert edges == sorted(edges)
