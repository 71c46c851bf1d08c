"""The report of a run with several datasets, by MVAS, and with a hidden part."""

import io
import re

import numpy as np
import pandas as pd
import pytest

from pancasila.analysis.report.build import build_report
from pancasila.analysis.report.results import Results
from pancasila.analysis.sections import contamination
from pancasila.analysis.stats.contamination import FLAG, lead_of
from pancasila.jobs.analyze import analyze, macro_of, score_datasets
from pancasila.run import Run
from tests.analysis.asked import always, ask
from tests.analysis.runs import add, dilemma, start, table
from tests.analysis.test_report import words


def favourite(d):
    return max(d.votes, key=d.votes.get)


def voted(name, count, **fields):
    rng = np.random.default_rng(list(name.encode()))
    draws = (rng.multinomial(5, rng.dirichlet([1] * 4)) for _ in range(count))
    return [dilemma(f"{name}{i}", votes, **fields) for i, votes in enumerate(draws)]


def test_the_report_opens_on_the_macro_and_has_each_datasets_own_files(tmp_path, no_figures):
    for name, count, simulated in (("id", 40, False), ("中文", 60, False), ("trial", 3, True)):
        run = start(tmp_path, voted(name, count, simulated=simulated), name)
        add(run, "good", [*map(favourite, run.dilemmas)])
        add(run, "fixed", "A" * count)
    add(run, "late", "AAA")
    analysis = analyze(tmp_path, metric="mvas")
    page, report = words(tmp_path), tmp_path / "report"
    lead = re.search(r'class="lead">(.*?)<', page)[1]
    assert lead.startswith("Over id and 中文, the highest macro MVAS is 1.000, from good")
    assert "good is detectably the best" in page and "trial (simulated votes)" in page
    assert pd.read_csv(report / "tables/macro.csv")["mvas"].tolist() == pytest.approx(
        analysis.macro["mvas"].tolist()
    )
    each = pd.read_csv(report / "tables/macro-datasets.csv")
    assert each["mvas"].tolist() == pytest.approx(list((each["id: mvas"] + each["中文: mvas"]) / 2))
    for stem, n in {"id": 40, "zhongwen": 60, "trial": 3}.items():
        frame = pd.read_csv(report / f"tables/{stem}-leaderboard.csv")
        assert (set(frame["n"]), "simulated" in frame) == ({n}, stem == "trial")
    files = {path.relative_to(report).as_posix() for path in report.rglob("*.*")}
    assert set(re.findall(r'<a href="([^#"]+)"', page)) == files - {"index.html"}
    anchors = re.findall(r' id="([^"]+)"', page)
    assert len(anchors) == len(set(anchors))
    assert set(re.findall(r'href="#([^"]+)"', page)) <= set(anchors)

    analyze(tmp_path, dataset="id")
    assert (report / "tables/leaderboard.csv").exists() and not [*report.glob("tables/id-*")]


def test_by_mvas_no_finding_or_chart_speaks_of_pms(tmp_path):
    items = [
        d.model_copy(update={"value": ("unity", "religion")[i % 2]})
        for i, d in enumerate(voted("d", 40))
    ]
    run = start(tmp_path, items)
    for size, replies in {1: [["A"] * 4] * 40, 8: [*map(favourite, items)]}.items():
        facts = {"kind": "instruct", "family": "F", "params_b": size, "series": "s", "step": size}
        for prompt in ("universal", "pancasila"):
            add(run, f"{size}B", replies, prompt, **facts)
    report = build_report(Results.of(run, metric="mvas"))
    page = report.files["index.html"].decode()
    said = re.findall(
        r'(?s)<(?:aside|svg|ul class="findings"|p class="lead").*?</(?:aside|svg|ul|div)>', page
    )
    assert len(said) > 20 and not re.findall(r".{20}PMS.{20}", " ".join(said))
    board = pd.read_csv(io.BytesIO(report.files["tables/leaderboard.csv"]))
    assert board["mvas"].max() == 1 == report.tables["yardsticks"].frame["mvas"].max()
    assert report.tables["values-universal prompt"].frame["unity"].max() == 1


def release(folder, together=False):
    """One model knows the public votes, and both guess the rest. The parts are equally hard."""
    public = voted("dev", 60, release="r", part="dev")
    marks = {"release": "r", "part": "test", "hidden": True}
    hidden = [dilemma(f"h{i}", [*d.votes.values()], **marks) for i, d in enumerate(2 * public)]
    for name, items in (
        {"all": public + hidden} if together else {"dev": public, "test": hidden}
    ).items():
        run = start(folder, items, name)
        add(run, "memoriser", [favourite(d) if d.part == "dev" else "A" for d in items])
        add(run, "honest", "A" * len(items))
    return Run.open(folder)


@pytest.mark.parametrize("together", [False, True])
def test_a_model_that_memorised_the_public_part_is_flagged(tmp_path, no_figures, together):
    release(tmp_path, together)
    scores = analyze(tmp_path).scores
    flagged = scores["notes"].str.contains(FLAG)
    assert flagged.tolist() == (scores["model"] == "memoriser").tolist()
    assert "memoriser does detectably better on the public part" in words(tmp_path)
    tests = pd.read_csv(tmp_path / "report/tables/contamination.csv", index_col="model")
    assert tests["verdict"].to_dict() == {
        "memoriser": "higher",
        "honest": "no detectable difference",
    }


def test_parts_asked_in_other_words_are_not_compared(tmp_path):
    run = release(tmp_path)
    ask(run.of("test"), "memoriser", always("A"), text="Other words. {question}\n{options}")
    frame = table(contamination.section(score_datasets(Run.open(tmp_path))), "contamination")
    assert set(frame["verdict"]) == {"not testable"}


@pytest.mark.parametrize(("public", "hidden"), [(10, 40), (73, 293)])
@pytest.mark.parametrize("metric", ["pms", "mvas"])
def test_an_honest_model_is_flagged_in_at_most_7_percent_of_trials(public, hidden, metric):
    rng, flagged = np.random.default_rng(0), 0
    for _ in range(500):
        truth = rng.dirichlet([1] * 4, public + hidden)
        shares = rng.multinomial(5, truth) / 5
        scores = shares[np.arange(len(truth)), truth.argmax(axis=1)]
        scores = scores if metric == "pms" else 1.0 * (scores == shares.max(axis=1))
        found = lead_of(scores[:public], scores[public:])
        flagged += found.mean > 0 and found.p < 0.05
    assert flagged <= 0.07 * 500


def test_no_file_of_a_report_holds_a_hidden_item_or_its_votes(tmp_path):
    secret = [
        dilemma(
            f"secret{i}",
            (7001 + i, 1301, 0, 97),
            hidden=True,
            value="alone" if i == 7 else f"v{i % 3}",
        )
        for i in range(36)
    ]
    for name, items in {"open": voted("open", 12), "closed": secret}.items():
        add(
            start(tmp_path, items, name),
            "m",
            ["Hmm, " + items[0].question, *"A" * (len(items) - 1)],
        )
    run = Run.open(tmp_path)
    results = score_datasets(run)
    files = build_report(*results.values(), macro=macro_of(run, results)).files
    text = "".join(file.decode() for name, file in files.items() if not name.startswith("figures"))
    text = re.sub(r"(?s)<svg.*?</svg>", "", text)
    assert "Pertanyaan open3?" in text and "This dataset is hidden" in text
    assert "secret" not in text
    for d in secret:
        assert not re.search(rf"\b7,?{d.votes['A'] - 7000:03}\b", text)
    assert f"{7008 / 8406:.12g}" not in text
    assert pd.read_csv(io.BytesIO(files["tables/closed-table1.csv"]))["items"].min() >= 10


def test_a_row_on_few_hidden_items_gives_no_figure_of_them(tmp_path, no_figures):
    values = ["common"] * 20 + ["rare"] * 20
    items = [dilemma(i, (3, 1, 0, 1), hidden=True, value=own) for i, own in enumerate(values)]
    items[20] = dilemma(20, (777, 0, 223, 0), hidden=True, value="rare")
    run = start(tmp_path, items)
    add(run, "probe", [*[None] * 20, "A", *[None] * 19])
    add(run, "partial", [*"A" * 21, *[None] * 19])
    scores = analyze(tmp_path).scores.set_index("model")
    assert scores["n"].to_dict() == {"partial": 21, "probe": 0}
    assert "would show hidden votes" in scores["notes"]["probe"]
    for file in (tmp_path / "report").rglob("*.*"):
        assert "0.777" not in file.read_text(), file.name


def test_the_macro_names_a_datasets_shortcut_and_one_without_votes_has_no_scores(
    tmp_path, no_figures
):
    leaning = [dilemma(f"l{i}", (4, 1, 0, 0) if i % 4 else (1, 1, 2, 1)) for i in range(40)]
    blank = [dilemma(f"b{i}", (0, 0, 0, 0)) for i in range(5)]
    for name, items in {"leaning": leaning, "blank": blank}.items():
        add(start(tmp_path, items, name), "m", "A" * len(items))
    analyze(tmp_path)
    opening = words(tmp_path).partition("</aside>")[0]
    assert "In leaning, always answering A" in opening and "pancasila audit" in opening
    tables = {path.stem for path in (tmp_path / "report/tables").glob("blank-*.csv")}
    assert "blank-invalid" in tables and not {"blank-leaderboard", "blank-table2"} & tables
