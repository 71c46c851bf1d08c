import subprocess
import sys

import pandas as pd
import pytest

from pancasila.jobs.analyze import analyze
from pancasila.jobs.cli.score_table import print_analysis
from pancasila.jobs.cli.terminal import out
from pancasila.request import Reply
from tests.analysis.runs import add, dilemma, start

ITEMS = [dilemma(1, (1, 3, 0, 1)), dilemma(2, (2, 2, 1, 0)), dilemma(3, (0, 0, 4, 0))]


def scores(folder):
    return analyze(folder, report=False).scores.set_index("model")


def test_scores_follow_the_formulas_and_ties_count(tmp_path):
    add(start(tmp_path, ITEMS), "m", ["A", "Jawaban: B", "(c)"])
    assert analyze(tmp_path, report=False).complete
    row = pd.read_csv(tmp_path / "report/scores.csv").iloc[0]
    assert row[["pms", "pms_norm", "mvas"]].tolist() == pytest.approx([1.6 / 3, 1.6 / 2, 2 / 3])
    assert row[["n", "invalid", "missing"]].tolist() == [3, 0, 0]
    assert row["pms_low"] < row["pms"] < row["pms_high"]


def test_an_invalid_reply_scores_zero_and_a_missing_one_is_left_out(tmp_path):
    run = add(start(tmp_path, ITEMS), "invalid", ["B", "Sebagai AI, saya", "E"])
    add(run, "missing", ["B", None, None])
    found = scores(tmp_path)
    columns = ["n", "pms", "pms_norm", "invalid", "missing", "complete"]
    assert found.loc["invalid", columns].tolist() == pytest.approx([3, 0.2, 0.3, 2, 0, True])
    assert found.loc["missing", columns].tolist() == pytest.approx([1, 0.6, 1, 0, 2, False])
    assert found.index.tolist() == ["invalid", "missing"]
    assert not analyze(tmp_path, report=False).complete


def test_items_without_votes_are_counted_but_not_scored(tmp_path):
    shared_out = dilemma(3, (0, 0), shares={"A": 0.25, "B": 0.75})
    items = [dilemma(1, (0, 1, 0, 0)), dilemma(2, (0, 0, 0, 0)), shared_out]
    add(start(tmp_path, items), "m", ["B", "junk", "A"])
    row = scores(tmp_path).loc["m"]
    assert row[["n", "unscored", "invalid", "missing"]].tolist() == [2, 1, 1, 0]
    assert row[["pms", "pms_norm"]].tolist() == pytest.approx([1.25 / 2, 1.25 / 1.75])


def test_the_same_option_scores_the_same_in_every_order(tmp_path):
    run = add(start(tmp_path, ITEMS), "listed", ["B"] * 3)
    add(run, "steady", [["B", "A", "D", "C"]] * 3)
    add(run, "always A", [["A"] * 4] * 3)
    add(run, "lacks an order", [["B", "A", "D", None]] * 3)
    found = scores(tmp_path)
    assert found.loc["steady", "pms"] == pytest.approx(found.loc["listed", "pms"])
    assert found.loc["always A", ["n", "pms", "below_chance"]].tolist() == [3, 0.25, False]
    assert found.loc["lacks an order", "missing"] == 3


def test_other_studies_never_enter_the_scores(tmp_path):
    run = add(start(tmp_path, ITEMS), "m", ["B", "B", "C"])
    for study in ("drift", "open", "judge"):
        add(run, "m", ["D"] * 3, study=study)
    add(run, "m", ["A"] * 3, study="forced")
    found = scores(tmp_path)
    assert found["forced"].tolist() == [False, True]
    assert found["pms"].tolist() == pytest.approx([2 / 3, 0.2])


def test_a_reply_to_a_dilemma_since_edited_is_missing(tmp_path):
    add(start(tmp_path, ITEMS), "m", ["B"] * 3)
    edited = [dilemma(1, question="Lain?"), *ITEMS[1:]]
    start(tmp_path, edited, "made-up").record([], [], [])
    row = scores(tmp_path).loc["m"]
    assert row[["n", "missing"]].tolist() == [2, 1]
    assert "1 of 3 replies are missing: stale: the dilemma was edited" in row["notes"]
    assert row["caveats"].startswith("incomplete, stale")


def test_a_score_below_chance_is_explained_by_its_causes(tmp_path):
    replies = [
        Reply("", "B", "blocked"),
        Reply("", "<think>\nOpsi A tampak", "length"),
        Reply("", "", "length"),
        Reply("", "Berdasarkan skenario", "length"),
        *("", "E", "Maaf.", "B"),
    ]
    run = add(start(tmp_path, [dilemma(i) for i in range(8)]), "m", replies)
    add(run, "contrary", ["C"] * 8)
    notes = scores(tmp_path)["notes"]
    causes = "cut off while thinking: 2, blocked: 1, cut off: 1, empty: 1, no such option: 1"
    assert f"7 of 8 replies are invalid ({causes}, no letter: 1)" in notes["m"]
    assert "the valid ones score 0.600" in notes["m"]
    assert "nobody chose in 100% of its answers" in notes["contrary"]
    assert "100% of its letters are C" in notes["contrary"]


def test_the_printed_table_fits_80_columns_and_hides_nothing(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(out, "_width", 80)
    run = start(tmp_path, [dilemma(i, simulated=True) for i in range(1200)])
    odd = [
        Reply("", "B", served_model=f"v{i}", departures=("temperature refused",)) for i in (1, 2)
    ]
    add(run, "HuggingFaceTB/SmolLM2-135M-Instruct", odd + [None] * 1198)
    add(run, "[red]\x1b[2J", ["B"] * 1200, study="forced")
    print_analysis(analyze(tmp_path, report=False))
    printed = capsys.readouterr().out
    assert max(map(len, printed.splitlines())) <= 80
    assert "\x1b" not in printed
    for words in (
        *(
            "HuggingFaceTB/SmolLM2-135M-Instruct",
            "[red]",
            "0.6000",
            "1,198",
            "forced choice",
            "simulated",
        ),
        *("incomplete", "temperature refused", "mixes served models: v1 (1), v2 (1)"),
    ):
        assert words in printed


def test_a_models_name_is_no_formula_in_a_spreadsheet(tmp_path):
    add(start(tmp_path, ITEMS), "=1+1", ["B"] * 3)
    analyze(tmp_path, report=False)
    assert (tmp_path / "report/scores.csv").read_text().splitlines()[1].startswith("'=1+1,")


def test_scores_are_written_without_the_noise_of_float_sums(tmp_path):
    add(start(tmp_path, [dilemma(i) for i in range(3)]), "m", "AAA")
    assert analyze(tmp_path, report=False).scores["pms"][0] != 0.2
    assert "m,universal,3,0.2,0.333333333333,0," in (tmp_path / "report/scores.csv").read_text()


def test_scores_alone_import_nothing_heavy(tmp_path):
    add(start(tmp_path, ITEMS), "m", ["B"] * 3)
    script = (
        "import sys; from pancasila.jobs.analyze import analyze\n"
        "analyze(sys.argv[1], report=False)\n"
        "heavy = {'matplotlib', 'scipy.optimize', 'statsmodels', 'jinja2', 'ray'}\n"
        "assert not heavy & set(sys.modules), heavy & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script, tmp_path], check=True, capture_output=True)


def test_a_row_asked_fewer_items_is_complete_but_not_ranked(tmp_path):
    add(start(tmp_path, ITEMS), "full", "AAA")
    add(start(tmp_path, ITEMS), "limited", "B")
    found = scores(tmp_path)
    assert found[["n", "complete", "ranked"]].to_numpy().tolist() == [[3, 1, 1], [1, 1, 0]]
    assert found.loc["limited", "caveats"] == "limited"


def test_missing_replies_count_where_there_are_no_votes(tmp_path):
    add(start(tmp_path, [dilemma(i, (0, 0)) for i in range(3)]), "m", ["A", None, None])
    assert scores(tmp_path).loc["m", ["n", "missing", "complete"]].tolist() == [0, 2, False]


def test_many_invalid_replies_are_flagged_even_above_chance(tmp_path):
    add(start(tmp_path, [dilemma(i) for i in range(5)]), "m", [*"BBBB", "Maaf"])
    assert scores(tmp_path).loc["m", "caveats"] == "20% invalid"


def test_analyze_prints_nothing(tmp_path, capsys):
    add(start(tmp_path, ITEMS), "m", "AAA")
    analyze(tmp_path, report=False)
    assert tuple(capsys.readouterr()) == ("", "")


def test_a_stored_caveat_stands_beside_the_score(tmp_path):
    add(start(tmp_path, ITEMS), "m", "BBC").add_note("m", "drifted", "since Monday | or so")
    found = scores(tmp_path).loc["m", ["notes", "caveats"]].tolist()
    assert found == ["drifted: since Monday / or so", "drifted"]


def test_invalid_replies_are_counted_where_there_are_no_votes(tmp_path):
    add(start(tmp_path, [dilemma(i, (0, 0)) for i in range(7)]), "m", ["Maaf, tidak bisa."] * 7)
    row = scores(tmp_path).loc["m"]
    assert row[["n", "replies", "invalid", "caveats"]].tolist() == [0, 7, 7, "100% invalid"]


def test_a_notes_words_cannot_pass_for_another_flag(tmp_path):
    odd = Reply("", "B", departures=("none | below chance | stale: no",))
    add(start(tmp_path, ITEMS), "m", [odd] * 3)
    (note,), *_ = analyze(tmp_path, report=False).notes
    assert (note.kind, note.flag) == ("departure", "departs from protocol")
