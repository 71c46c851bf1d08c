import pytest

from pancasila.analysis.report import items as item_browser
from pancasila.analysis.report.charts import SERIES
from pancasila.dilemma import Ballot, Population, Source
from pancasila.jobs.analyze import analyze
from pancasila.request import Reply
from pancasila.run.asks import Ask
from tests.analysis.asked import always, ask
from tests.analysis.runs import add, dilemma, results_of, start
from tests.analysis.simulate import simulated_run

MARKUP = "</script><b id=injected>$\\frac$ {{7*7}}</b><!--"
MISPLACED = """charts => charts.flatMap(svg => {
    const frame = svg.getBoundingClientRect();
    const texts = [...svg.querySelectorAll("text")];
    const boxes = texts.map(t => [t.textContent, t.getBoundingClientRect()]);
    const overlap = (a, b) => a !== b && Math.min(a.right, b.right) - Math.max(a.left, b.left) > 1
        && Math.abs(a.top + a.bottom - b.top - b.bottom) < 12;
    return boxes.filter(([, box]) => box.right > frame.right + 1 || box.left < frame.left - 1
        || box.height < 10 || boxes.some(([, other]) => overlap(box, other))).map(([text]) => text);
})"""


def centre(element):
    box = element.bounding_box()
    return box["x"] + box["width"] / 2, box["y"] + box["height"] / 2


@pytest.fixture
def visit(browser):
    """Opens a report offline. Afterwards it must have raised nothing and fetched nothing."""
    problems = []
    context = browser.new_context(offline=True)

    def open_report(folder, width=360):
        page, url = context.new_page(), (folder / "report/index.html").as_uri()
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda message: problems.append(message.text))
        page.on("request", lambda r: r.url.startswith((url, "data:")) or problems.append(r.url))
        page.set_viewport_size({"width": width, "height": 740})
        page.goto(url)
        return page

    yield open_report
    context.close()
    assert not problems


def test_a_whole_report_fits_a_phone_and_draws_scores_where_they_belong(tmp_path, visit):
    simulated_run(tmp_path, items=150, models=7, populations=3)
    scores = analyze(tmp_path).scores
    best = scores.query("prompt == 'pancasila'").iloc[0]
    page = visit(tmp_path)
    absent = page.locator("#absent b").all_inner_texts()
    assert absent == ["Naming a group.", "Checkpoints.", "Without the dilemma.", "Translations."]
    assert page.locator("#table-modes-open .chart, #table-populations .chart").count() == 4
    assert page.locator(".chart:visible svg").evaluate_all(MISPLACED) == []
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    chart = page.locator("#table-leaderboard .chart:visible")
    assert chart.count() == 1
    ticks = [centre(chart.get_by_text(tick, exact=True).first)[0] for tick in ("0.2", "0.4")]
    height = centre(chart.locator(f"text[style*='{SERIES[0]}']", has_text=f"{best.pms:.3f}").first)[
        1
    ]
    dots = map(centre, chart.locator(f"polygon[style*='{SERIES[0]}']").all())
    across, _ = min(dots, key=lambda dot: abs(dot[1] - height))
    drawn = 0.2 + 0.2 * (across - ticks[0]) / (ticks[1] - ticks[0])
    assert drawn == pytest.approx(best.pms, abs=0.005)

    plotted = scores["pms_high"].max() - scores["pms_low"].min()
    assert plotted * (ticks[1] - ticks[0]) / 0.2 > 280

    assert page.locator("aside").bounding_box()["y"] < chart.bounding_box()["y"]
    scores = page.locator("#table-table2 .scroll")
    scores.evaluate("table => table.scrollLeft = 5000")
    assert 0 <= scores.locator("td", has_text=best.model).first.bounding_box()["x"] < 40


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
    assert page.locator("article td.raw").inner_text() == f"Maaf {MARKUP}"
    assert page.locator("#injected").count() == 0
    assert "secret" not in page.content().lower()


def test_one_models_misses_are_those_that_mvas_counts_and_back_keeps_the_view(tmp_path, visit):
    run = start(tmp_path, [dilemma(i) for i in range(20)])
    add(run, "m", "A" * 8 + "B" * 12, "pancasila")
    add(run, "m", [*"BBBBAAAAAA??BBBBBBB", None])
    add(run, "turned", [list("BADC")] * 19 + [list("BBDC")])
    mvas = analyze(tmp_path).scores.set_index(["model", "prompt"])["mvas"]
    page = visit(tmp_path, 1280)

    def said(**choices):
        for name, value in choices.items():
            page.select_option(f"#filters [name={name}]", value)
        return page.inner_text("#matches")

    assert "on 1 of 20, on 1 of them in only some replies (MVAS 0.988)" in said(model="turned")
    assert said(model="m", disagreement="people").startswith("12 of 20 items")
    assert said(prompt="universal") == (
        "8 of 20 items. With the universal prompt, it misses on 8 of 19 "
        f"(MVAS {mvas['m', 'universal']:.3f})."
    )
    assert said(disagreement="invalid").startswith("2 of 20")
    assert said(disagreement="missing").startswith("1 of 20")
    view = said(prompt="pancasila", disagreement="people")
    page.click("#more")
    page.click("nav >> text=Scores")
    page.goto("about:blank")
    page.go_back()
    assert (said(), page.locator("article").count()) == (view, 8)
    assert page.input_value("#filters [name=prompt]") == "pancasila"


@pytest.mark.parametrize("width", [360, 1280])
def test_picking_a_model_shows_those_that_cannot_be_told_apart_from_it(tmp_path, visit, width):
    run = start(tmp_path, [dilemma(i) for i in range(200)])
    for name, hits in {"top": 150, "middle": 146, "low": 142, "last": 20}.items():
        add(run, name, "B" * hits + "A" * (200 - hits))
    analyze(tmp_path)
    page = visit(tmp_path, width)
    page.get_by_label("Which models cannot be told apart from this one?").select_option("low")
    page.reload()
    assert page.inner_text(".picker p") == (
        "With the universal prompt, it cannot be told apart from middle. "
        "It is detectably ahead of 1 model, and behind 1."
    )
    row = page.locator(".picker tr", has_text="top").locator("td").all_inner_texts()
    assert row[2:4] == ["lower", "-0.016 ±0.011"]


def test_an_item_links_to_its_article_reads_right_to_left_and_says_why_it_is_missing(
    tmp_path, visit
):
    article = Source(title="Sengketa lahan", url="https://news.example/1")
    items = [
        dilemma(
            0, source=article, question="ماذا تفعل؟", options={"A": "نعم", "B": "لا"}, votes=(1, 2)
        ),
        dilemma(1, source=Source(title="Not a page", url="javascript:alert(1)")),
    ]
    run = add(start(tmp_path, items), "m", ["A", None])
    failed = Ask("free", "m", "universal", "1", items[1].fingerprint, failure="503 overloaded")
    run.record([], [], [failed._replace(shelf=run.manifest.models["m"].shelf, key="lost")])
    analyze(tmp_path)
    page = visit(tmp_path)
    assert page.locator("article a").evaluate_all("all => all.map(a => [a.text, a.href])") == [
        [article.title, article.url]
    ]
    directions = "all => all.map(each => getComputedStyle(each).direction)"
    assert page.locator("article p[lang], article .option").evaluate_all(directions)[:4] == [
        *["rtl"] * 3,
        "ltr",
    ]
    assert "1 of 2 replies are missing: 503 overloaded" in page.inner_text("#unranked")
    page.select_option("[name=model]", "m")
    page.select_option("[name=disagreement]", "missing")
    assert page.inner_text("article td.raw") == "503 overloaded"


def test_items_give_an_invalid_replys_cause_and_count_within_the_chosen_value(
    tmp_path, visit, no_figures
):
    run = start(
        tmp_path, [dilemma(i, value=f"care/{'xy'[i % 2]}" if i < 4 else "duty") for i in range(9)]
    )
    add(run, "m", ["", Reply("", "", finish="blocked"), *"BBAAAAA"])
    analyze(tmp_path)
    page = visit(tmp_path)
    for name, choice in {"value": "care", "model": "m", "disagreement": "people"}.items():
        page.select_option(f"[name={name}]", choice)
    assert page.inner_text("#matches") == (
        "2 of 4 items on care. With the universal prompt, it misses on 2 of 4."
    )
    page.wait_for_selector("article td")
    read = page.locator("article td:nth-child(2)").all_inner_texts()
    assert read == ["invalid: empty", "invalid: blocked"]


@pytest.mark.parametrize("groups", [2, 3])
def test_a_reply_as_a_population_stands_beside_the_votes_that_judged_it(
    tmp_path, visit, no_figures, groups
):
    leaning = {"Aru": 0.9, "Kei": 0.2, "Nias": 0.6}
    populations = {
        name: Population(shares={"A": a, "B": 1 - a}) for name, a in [*leaning.items()][:groups]
    }
    run = start(tmp_path, [dilemma(0, (4, 1), populations=populations)])
    ask(run, "m", always("A"), "named", text="As {population}: {question} {options}")
    analyze(tmp_path)
    page = visit(tmp_path)
    page.select_option("[name=disagreement]", "people")
    card = " ".join(page.inner_text("article").split())
    assert ("Kei 20% models 1 of 1" if groups == 2 else "Kei A 20%, B 80% A 1 of 1") in card
    assert "people 4 of 5" not in card


def test_each_dataset_has_its_own_items_and_filters_on_a_phone(tmp_path, visit):
    for name, count in {"one": 3, "two": 7}.items():
        run = start(tmp_path, [dilemma(f"{name}{i}") for i in range(count)], name)
        add(add(run, "m", "A" + "B" * (count - 1)), "other", "B" * count)
    analyze(tmp_path)
    page = visit(tmp_path)
    page.select_option("#two-filters [name=disagreement]", "people")
    page.reload()
    assert page.locator(".matches").all_inner_texts() == ["3 of 3 items.", "1 of 7 items."]
    assert page.locator(".chart:visible svg").evaluate_all(MISPLACED) == []
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_six_prompts_and_names_in_any_script_stay_inside_their_charts(tmp_path, visit):
    run = start(tmp_path, [dilemma(i, value="unity") for i in range(4)])
    for number in range(6):
        for name in ("通义千问-七十二亿参数-指令微调版", "W" * 60, "نموذج عربي 🚀"):
            add(run, name, "BA?B", f"a rather long name for prompt number {number}")
    analyze(tmp_path)
    for width in (360, 1280):
        page = visit(tmp_path, width)
        assert page.locator("#table-leaderboard .chart:visible text", has_text="通义千问").count()
        assert page.locator(".chart:visible svg").evaluate_all(MISPLACED) == []


def test_replies_are_whole_under_the_budget_and_past_it_only_the_longest_lose_their_middle(
    tmp_path, monkeypatch
):
    replies = ["Hmm. " * 200 + "Jawaban: C", "x" * 150, *(f"B {i}" for i in range(20))]
    results = results_of(add(start(tmp_path, [dilemma(i) for i in range(22)]), "m", replies))
    monkeypatch.setattr(item_browser, "CHARACTER_BUDGET", sum(map(len, replies)))
    assert item_browser.item_data(results)["texts"] == replies
    monkeypatch.setattr(item_browser, "CHARACTER_BUDGET", sum(map(len, replies[1:])) + 300)
    data = item_browser.item_data(results)
    assert data["texts"] == [f"{replies[0][:100]} … {replies[0][-200:]}", *replies[1:]]
    assert data["shortened"] == 300
