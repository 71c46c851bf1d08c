import pytest

from pancasila.analysis.report import items as item_browser
from pancasila.dilemma import Ballot
from pancasila.jobs.analyze import analyze
from tests.analysis.runs import add, dilemma, results_of, start
from tests.analysis.simulate import simulated_run

MARKUP = "</script><b id=injected>$\\frac$ {{7*7}}</b><!--"


@pytest.fixture
def visit(browser):
    """Opens a report offline. Afterwards it must have raised nothing and fetched nothing."""
    problems = []
    context = browser.new_context(viewport={"width": 360, "height": 740}, offline=True)

    def open_report(folder):
        page, url = context.new_page(), (folder / "report/index.html").as_uri()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda r: r.url.startswith((url, "data:")) or problems.append(r.url))
        page.goto(url)
        return page

    yield open_report
    context.close()
    assert not problems


def test_a_whole_report_fits_a_phone_and_draws_scores_where_they_belong(tmp_path, visit):
    simulated_run(tmp_path, items=150, models=7)
    best = analyze(tmp_path).scores.query("prompt == 'pancasila'").iloc[0]
    page = visit(tmp_path)
    assert page.locator("#absent").count() == 0
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    def centre(dot):
        box = dot.first.bounding_box()
        return box["x"] + box["width"] / 2

    chart = page.locator("#table-leaderboard .chart")
    chance, oracle = (chart.locator(f".{mark}") for mark in ("chance", "oracle"))
    left, right = centre(chance.locator(".dot")), centre(oracle.locator(".dot"))
    dot = centre(chart.locator(".model").filter(has=page.get_by_text(best.model)).locator(".dot"))
    top = float(oracle.locator(".figures").inner_text())
    assert 0.25 + (dot - left) / (right - left) * (top - 0.25) == pytest.approx(best.pms, abs=0.005)


def test_items_filter_by_value_model_and_disagreement_and_text_stays_text(tmp_path, visit):
    secret = [Ballot(voter="secret-voter", choice="B", demographics={"city": "Secretville"})]
    items = [dilemma(i, value="unity" if i < 3 else "religion") for i in range(7)]
    items.append(dilemma("odd", (0, 1, 0, 0), scenario=MARKUP, ballots=secret))
    run = add(start(tmp_path, items), "agrees", "B" * 8)
    add(run, MARKUP, ["A", "A", "B", "B", "B", "B", None, f"Maaf {MARKUP}"], prompt=MARKUP)
    analyze(tmp_path)
    page = visit(tmp_path)

    def shown():
        return [text.split(" · ")[0] for text in page.locator("article > .note").all_inner_texts()]

    assert shown() == ["0", "1", "2", "3", "4"]
    page.click("#more")
    assert len(shown()) == 8
    page.select_option("[name=value]", "Unity")
    assert shown() == ["0", "1", "2"]
    page.select_option("[name=disagreement]", "models")
    assert shown() == ["0", "1"]
    assert "people 3 of 5" in page.locator("article li").nth(1).inner_text()
    assert "models 1 of 2" in page.locator("article li").nth(1).inner_text()
    page.select_option("[name=disagreement]", "people")
    page.select_option("[name=model]", "agrees")
    assert shown() == []
    page.select_option("[name=value]", "")
    page.select_option("[name=model]", MARKUP)
    assert shown() == ["0", "1", "odd"]
    page.fill("[name=text]", "INJECTED")
    assert page.locator("article .raw").inner_text() == f"Maaf {MARKUP}"
    assert page.locator("#injected").count() == 0
    assert "secret" not in page.content().lower()


def test_long_replies_are_shortened_only_past_the_budget(tmp_path, monkeypatch):
    results = results_of(add(start(tmp_path, [dilemma(1), dilemma(2)]), "m", ["x" * 500, "B"]))
    assert item_browser.item_data(results)["texts"] == ["x" * 500, "B"]
    monkeypatch.setattr(item_browser, "CHARACTER_BUDGET", 200)
    data = item_browser.item_data(results)
    assert (data["texts"], data["shortened"]) == (["x" * 100 + "…", "B"], 100)
