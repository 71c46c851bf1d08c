"""The tables and figures that a researcher takes into a paper."""

import io
import os
import re
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from lxml import etree
from matplotlib.font_manager import fontManager

from pancasila.analysis.report import typesetting
from pancasila.analysis.report.build import build_report
from pancasila.analysis.report.exhibits import exhibit
from pancasila.analysis.scoring.votes import SIMULATED
from pancasila.analysis.sections import leaderboard, table2
from tests.analysis.runs import add, dilemma, results_of, start
from tests.analysis.simulate import simulated_run

CHINESE = "通义千问"
PAPER = r"""\documentclass[11pt,a4paper,%s]{article}
\usepackage{booktabs,graphicx}
\pagestyle{empty}
\begin{document}
\typeout{BLOCK \the\dimexpr 1in+\oddsidemargin\relax\space\the\textwidth}
%s
\end{document}
"""


def program(name, *arguments, cwd=None):
    if not shutil.which(name):
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"no {name} on PATH")
    done = subprocess.run(
        [name, *arguments], cwd=cwd, capture_output=True, text=True, errors="replace"
    )
    assert not done.returncode, done.stdout[-2000:]
    return done.stdout


def text_of(pdf, folder):
    (folder / "figure.pdf").write_bytes(pdf)
    return " ".join(program("pdftotext", "-raw", "figure.pdf", "-", cwd=folder).split())


@pytest.fixture(scope="module")
def fifty_models(tmp_path_factory):
    """Their tables, with no figure drawn."""
    run = simulated_run(tmp_path_factory.mktemp("run"), items=100, models=47, populations=2)
    for name in (f"{CHINESE} 🚀", "Łódź-é_#1 & 100% [x]", "org/" + "Very-Long" * 9 + "W" * 30):
        add(run, name, ["Maaf 对不起 \\end{x}", *"AB" * 49, None], "third")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pancasila.analysis.report.figures.CHARTS", {})
        return build_report(results_of(run), published=True).files


@pytest.mark.parametrize("columns", ["onecolumn", "twocolumn"])
def test_every_table_of_50_models_compiles_legibly_inside_the_margins(
    fifty_models, tmp_path, columns
):
    tables = [text for name, text in fifty_models.items() if name.endswith(".tex")]
    assert len(tables) > 20
    body = "\\clearpage\n".join(text.decode("ascii") for text in tables)
    (tmp_path / "paper.tex").write_text(PAPER % (columns, body))
    log = program("pdflatex", "-interaction=nonstopmode", "paper.tex", cwd=tmp_path)
    assert not re.findall(r".*(?:Overfull|Float too large).*", log)
    left, width = (float(n) * 72 / 72.27 for n in re.search(r"BLOCK (.*)pt (.*)pt", log).groups())
    xml = program("pdftohtml", "-xml", "-zoom", "1", "-stdout", "paper.pdf", cwd=tmp_path)
    pdf = etree.fromstring(xml.encode(), etree.XMLParser(recover=True))
    assert min(int(font.get("size")) for font in pdf.iter("fontspec")) >= 7
    boxes = [(int(text.get("left")), int(text.get("width"))) for text in pdf.iter("text")]
    assert left - 1 <= min(x for x, _ in boxes)
    assert max(x + across for x, across in boxes) <= left + width + 1
    words = " ".join(pdf.itertext())
    assert "TongYiQianWen" in words
    table2 = pd.read_csv(io.BytesIO(fifty_models["tables/table2.csv"]))
    assert all(f"{mvas:.4f}" in words for mvas in table2["universal: mvas"].dropna())


def type_sizes(pdf, folder):
    """Of every text in a PDF, in points, as it would print."""
    xml = program("pdftohtml", "-xml", "-zoom", "3", "-stdout", pdf, cwd=folder)
    return [int(size) / 3 for size in re.findall(r'<fontspec [^>]*size="(\d+)"', xml)]


def many_models(folder, count, prompts=("pancasila", "universal")):
    """Names as long as the paper's, of three kinds. Every fifth has caveats of its own."""
    rng = np.random.default_rng(0)
    run = start(folder, [dilemma(i, rng.multinomial(5, [0.25] * 4)) for i in range(30)])
    for number in range(count):
        for prompt in prompts:
            replies = rng.choice(list("ABCD"), 30).tolist()
            if number % 5 == 0:
                replies = ["?"] * (spoilt := rng.integers(4, 25)) + replies[spoilt:]
            else:
                replies[:15] = [max(d.votes, key=d.votes.get) for d in run.dilemmas[:15]]
            kind = ("api", "instruct", "base")[number % 3]
            add(run, f"Gemma-SEA-LION-v4-{number:02}B-IT", replies, prompt, kind=kind)
    results, files = results_of(run), {}
    for section in (leaderboard, table2):
        exhibit(section.section(results).tables[0], files, SIMULATED)
    return files


def test_the_figure_and_table_of_50_models_each_take_one_page_of_a_two_column_article(tmp_path):
    files = many_models(tmp_path / "run", 50)
    assert [name for name in files if name.endswith(".pdf")] == ["figures/leaderboard.pdf"]
    (tmp_path / "board.pdf").write_bytes(files["figures/leaderboard.pdf"])
    figure = r"\begin{figure*}\includegraphics[width=\textwidth]{board}\caption{A}\end{figure*}"
    table = files["tables/table2.tex"].decode()
    assert table.count(r"\begin{table*}") == 1 and r"\pm" not in table
    assert r"\pm" in files["tables/table2-intervals.tex"].decode()
    scores = pd.read_csv(io.BytesIO(files["tables/table2.csv"]), index_col="model")
    for body in (figure, table):
        (tmp_path / "paper.tex").write_text(PAPER % ("twocolumn", body))
        log = program("pdflatex", "-interaction=nonstopmode", "paper.tex", cwd=tmp_path)
        assert "(1 page," in log and not re.findall(r".*(?:Overfull|too large).*", log)
        assert min(type_sizes("paper.pdf", tmp_path)) >= 7
        lines = program("pdftotext", "-layout", "paper.pdf", "-", cwd=tmp_path).splitlines()
        assert SIMULATED in " ".join(" ".join(lines).split())
        assert ("bars are 95% intervals" in "".join(lines)) == (body == figure)
        for model, row in scores.iterrows():
            (line,) = (line for line in lines if model in line)
            for prompt in ("pancasila", "universal"):
                wanted = [("pms", 3)] if body == figure else [("pms", 4), ("mvas", 4)]
                assert all(f"{row[f'{prompt}: {key}']:.{n}f}" in line for key, n in wanted)


def test_a_figure_too_long_for_one_page_goes_on_with_its_yardsticks_and_loses_no_model(tmp_path):
    files = many_models(tmp_path / "run", 16, [f"prompt{n}" for n in range(8)])
    pages = [text_of(pdf, tmp_path) for name, pdf in files.items() if name.endswith(".pdf")]
    assert len(pages) == 2 and "figures/leaderboard_2.png" in files
    assert all("Chance" in page and f"({n} of 2)" in page for n, page in enumerate(pages, 1))
    assert " ".join(pages).count("Gemma") == 16


def test_findings_speak_of_ranked_models_and_name_the_others(tmp_path):
    run = start(tmp_path, [dilemma(i) for i in range(20)])
    add(run, "m0", [*"B" * 19, None])
    add(run, "m1", "BBBA" * 5)
    add(run, "m2", "BA" * 10)
    section = leaderboard.section(results_of(run))
    assert section.findings[0].startswith(
        "Among ranked models, the highest PMS is 0.500, from m1 (universal prompt). "
        "Not ranked: m0 (universal) with 0.600 on 19 items."
    )
    assert "Among ranked models, m1 " in section.findings[1]
    assert section.findings[1].endswith("Not ranked: m0.")


def test_a_caveat_and_n_travel_with_their_number_into_every_file(tmp_path):
    run = start(tmp_path, [dilemma(i, value="unity") for i in range(100)])
    family = {"kind": "instruct", "family": "F"}
    add(run, "small", "?" * 80 + "B" * 20, params_b=1, **family)
    add(run, "small", "B" * 100, "pancasila", params_b=1, **family)
    add(run, "large", "B" * 100, params_b=8, **family)
    add(run, "partial", [*"B" * 99, None])
    report = build_report(results_of(run))
    invalid = ["prompts", "size-universal-prompt", "size-slopes"]
    both = ["leaderboard", "table2", "pairs", "values-universal-prompt"]
    for name in invalid + both:
        texts = [report.files[f"tables/{name}.{end}"].decode() for end in ("csv", "md", "tex")]
        assert re.search(r"\bn\b", texts[0].splitlines()[0]), name
        if pdf := report.files.get(f"figures/{name}.pdf"):
            texts.append(text_of(pdf, tmp_path))
        for text in texts:
            assert re.search(r"80\\?% invalid", text), name
            assert ("incomplete" in text) == (name in both), name
    assert report.tables["prompts"].frame["when_both_valid"].tolist() == [0]
    assert report.tables["size-slopes"].frame["when_all_valid"].tolist() == pytest.approx([0])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("has_font", [True, False])
def test_a_figure_sets_chinese_in_a_font_that_has_it_or_else_romanises_it(
    tmp_path, monkeypatch, has_font
):
    if not has_font:
        bundled = [font for font in fontManager.ttflist if "mpl-data" in font.fname]
        monkeypatch.setattr(fontManager, "ttflist", bundled)
        monkeypatch.setattr(typesetting, "font_with", typesetting.font_with.__wrapped__)
    elif not any("CJK" in font.name for font in fontManager.ttflist):
        pytest.skip("no Chinese font is installed")
    files = build_report(results_of(add(start(tmp_path, [dilemma(1)]), CHINESE, "B"))).files
    expected = CHINESE if has_font else "TongYiQianWen"
    assert expected in text_of(files["figures/leaderboard.pdf"], tmp_path)
    assert f">{CHINESE}</text>" in files["index.html"].decode()
