import html
import re

import pandas as pd
import pytest

from pancasila.analysis import formats
from pancasila.analysis.report.latex import to_latex
from pancasila.analysis.votes import SIMULATED
from pancasila.jobs.analyze import analyze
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
