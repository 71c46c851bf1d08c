import html
import re

import pandas as pd
import pyarrow.parquet as pq
import pytest

from pancasila.analysis.report import formats
from pancasila.analysis.report.latex import to_latex
from pancasila.analysis.scoring.votes import SIMULATED
from pancasila.dataset import write_dataset
from pancasila.dilemma import Ballot
from pancasila.errors import InputError
from pancasila.framework import Framework, load_framework
from pancasila.framework.published import read_findings, read_scores
from pancasila.jobs.analyze import analyze
from pancasila.jobs.score import score
from pancasila.request import Reply
from tests.analysis.runs import add, dilemma, start

TAGS = {"A": "competing", "B": "collaborating", "C": "avoiding", "D": "compromising"}


def words(folder):
    page = (folder / "report/index.html").read_text()
    return html.unescape(re.sub(r"(?s)<(script|style).*?</\1>", "", page))


def varied(i, **fields):
    return dilemma(i, [(1, 3, 0, 1), (2, 2, 1, 0), (0, 0, 4, 1)][i % 3], **fields)


@pytest.mark.parametrize(
    ("items", "replies", "expected"),
    [
        ([varied(i) for i in range(9)], "BACBACBAC", ["does not say which value", "no TKI tags"]),
        ([varied(i, value="unity") for i in range(9)], "BACBACBAC", ["concerns Unity"]),
        (
            [varied(i, value=["unity", "religion"][i % 2], tki=TAGS) for i in range(9)],
            "?" * 9,
            [
                "9 of 9 replies are invalid",
                "No complete row reaches chance",
                "no answer has a mode",
            ],
        ),
        ([varied(0, value="unity", tki=TAGS)], "B", ["too few items to test"]),
        (
            [varied(i, value="unity", tki=TAGS) for i in range(3)],
            [None] * 3,
            ["No model is ranked"],
        ),
        ([dilemma(i, (0, 0), value="unity") for i in range(3)], "ABA", ["No item has votes"]),
        (
            [dilemma(i, (0, 0), shares={"A": i / 5, "B": 1 - i / 5}) for i in range(5)],
            "BBBAA",
            ["and the oracle 0.760"],
        ),
    ],
    ids=["no values", "one value", "only invalid", "one item", "no reply", "no votes", "shares"],
)
@pytest.mark.filterwarnings("error")
def test_a_thin_run_gives_a_sensible_report(tmp_path, items, replies, expected):
    add(start(tmp_path, items), "only", list(replies))
    analyze(tmp_path, published=True)
    page = words(tmp_path)
    assert not re.search(r"\b(nan|None|inf)\b(?! of)", page)
    for phrase in expected:
        assert phrase in page


def test_every_file_is_linked_says_simulated_and_goes_when_stale(tmp_path):
    add(start(tmp_path, [varied(i, value="unity", simulated=True) for i in range(9)]), "m", "B" * 9)
    analyze(tmp_path)
    report = tmp_path / "report"
    files = {path.relative_to(report).as_posix() for path in report.rglob("*.*")}
    assert set(re.findall(r'<a href="([^#"]+)"', words(tmp_path))) == files - {"index.html"}
    assert {"figures/leaderboard.png", "figures/leaderboard.pdf", "tables/table1.tex"} <= files
    assert all(pd.read_csv(path)["simulated"].all() for path in report.rglob("*.csv"))
    for pattern in ("*.md", "*.tex"):
        assert all(SIMULATED in path.read_text() for path in report.rglob(pattern))

    (report / "mine.txt").write_text("kept")
    analyze(tmp_path, report=False)
    assert {path.name for path in report.rglob("*.*")} == {"scores.csv", "mine.txt"}


def test_pancasila_and_its_paper_are_spoken_of_only_where_they_apply(tmp_path):
    for folder, values in {
        "ours": ["unity", "religion"],
        "other": ["unity", "n", "tax_low"],
    }.items():
        items = [varied(i, value=values[i % len(values)], tki=TAGS) for i in range(9)]
        add(start(tmp_path / folder, items), "m", "BAC" * 3)
        analyze(tmp_path / folder)
    assert "Pancasila report" in words(tmp_path / "ours")
    assert "The paper's “human baseline”" in words(tmp_path / "ours")
    assert not re.findall(r".{30}(?:Pancasila|paper|Religion).{30}", words(tmp_path / "other"))
    heat = pd.read_csv(tmp_path / "other/report/tables/values-universal-prompt.csv")
    assert heat.loc[0, ["n", "unity", "n: pms", "tax_low: pms"]].tolist() == [9, 0.6, 0.4, 0.8]


def test_replies_made_elsewhere_are_not_said_to_be_asked_or_paid_for_here(tmp_path):
    write_dataset([varied(0)], tmp_path / "data.jsonl")
    (tmp_path / "replies.csv").write_text("id,model,prompt,reply\n0,m,universal,B\n")
    score(tmp_path / "data.jsonl", tmp_path / "replies.csv", tmp_path / "run")
    page = words(tmp_path / "run")
    assert "were made elsewhere" in page and "replies.csv" in page
    assert not re.findall(f"Asked with|Tokens and cost|asked by this run|{tmp_path}", page)


def test_the_report_gives_the_cost_and_says_where_voters_details_are(tmp_path):
    ballots = [Ballot(voter="v", choice="A", demographics={"religion": "Secret"})]
    run = start(tmp_path, [dilemma(i, (1, 0), ballots=ballots) for i in range(2)])
    reply = Reply("", "A", input_tokens=500_000, output_tokens=10_000)
    add(run, "priced", [reply] * 2, usd_per_mtok_in=2, usd_per_mtok_out=10)
    add(run, "unpriced", [reply] * 2)
    analyze(tmp_path)
    cost = pd.read_csv(tmp_path / "report/tables/cost.csv", index_col="model")
    assert cost.loc["priced", "cost_usd"] == pytest.approx(2.2)
    assert cost.loc["unpriced", "caveats"] == "no known price"
    assert "In all, at least $2.20" in words(tmp_path)
    where = re.search(r"voter's details \(religion\), in (\S+)\. ", words(tmp_path))[1]
    assert "Secret" in str(pq.read_table(tmp_path / where).to_pylist())
    assert not any(b"Secret" in file.read_bytes() for file in (tmp_path / "report").rglob("*.*"))


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("published.toml", 'source = "x"\nhardest = ["faith"]', 'hardest: "faith" is not one'),
        ("published.csv", "model,prompt,pms\nm,p,0.5\nm,q,51", "published.csv, row 3: pms"),
    ],
)
def test_faulty_published_findings_are_named_by_file_and_key(file, text, message):
    framework = Framework(load_framework().files | {file: text})
    with pytest.raises(InputError, match=message):
        read_findings(framework)
        read_scores(framework)


def test_a_run_on_another_file_system_gets_its_report(tmp_path):
    uri = (tmp_path / "run").as_uri()
    add(start(uri, [varied(i) for i in range(3)]), "m", "BAC")
    analyze(uri)
    assert "The only ranked PMS is 0.600" in words(tmp_path / "run")


def test_names_stay_text_in_markdown_and_latex():
    frame = pd.DataFrame({"model": ["[a|b_<i>\\x%\n"], "pms": 0.5, "pms_low": 0.4, "pms_high": 0.6})
    columns = formats.columns(frame)
    assert r"| \[a\|b\_\<i\>\\x%\\n | 0.500 ±0.100 |" in formats.to_markdown(columns, "")
    assert formats.columns(frame.assign(pms_low=0.0))[1].cells == [("0.500", "[0.000, 0.600]")]
    escaped = (
        r"{[}a\textbar{}b\_\textless{}i\textgreater{}\textbackslash{}x\%\textbackslash{}n & 0.500"
    )
    assert escaped in to_latex(columns, "")
