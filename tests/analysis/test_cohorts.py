"""A score, its yardsticks and its n come from the same items."""

import numpy as np
import pytest

from pancasila.analysis.report.results import Results
from pancasila.analysis.scoring.votes import Votes
from pancasila.analysis.sections import dataset, leaderboard, published
from pancasila.analysis.stats.yardsticks import yardsticks
from pancasila.jobs.analyze import analyze
from pancasila.run import Run
from tests.analysis.asked import always, ask
from tests.analysis.runs import add, dilemma, results_of, start, table

UNITED = [dilemma(i, (0, 5 - i % 2, i % 2, 0), value="unity") for i in range(20)]
DIVIDED = [dilemma(i, (2, 1, 1, 1), value=("unity", "religion")[i % 2]) for i in range(20, 60)]


def on_the_united(hits):
    return ["B"] * hits + ["A"] * (20 - hits) + [None] * 40


def test_a_partial_row_has_the_yardsticks_of_its_own_items(tmp_path):
    results = results_of(add(start(tmp_path, UNITED + DIVIDED), "m", on_the_united(15)))
    own = [mark.score for mark in yardsticks(Votes.of(UNITED)).values()]
    assert table(leaderboard.section(results), "yardsticks")["pms"].tolist() == pytest.approx(own)
    by_value = table(dataset.section(results), "yardsticks-by-value").set_index("value")
    assert by_value.loc["Unity", ["n", "oracle"]].tolist() == pytest.approx([20, 0.9])
    assert "divided by 0.900 on 20 items" in " ".join(published.section(results).warnings)


def test_the_footer_gives_yardsticks_for_each_set_of_items(tmp_path):
    run = add(start(tmp_path, UNITED + DIVIDED), "part", on_the_united(15))
    add(run, "whole", "B" * 60)
    assert [r for r in analyze(tmp_path, report=False).remarks if "yardsticks" in r] == [
        "PMS yardsticks: chance 0.250, one more person 0.333, oracle 0.567.",
        "PMS yardsticks on the 20 items of part (universal): "
        "chance 0.250, one more person 0.800, oracle 0.900.",
    ]


def test_rows_on_identical_items_are_ranked_together_and_stay_incomplete(tmp_path):
    run = add(start(tmp_path, UNITED + DIVIDED), "whole", "B" * 60)
    for name, hits in {"good": 20, "close": 19, "poor": 2}.items():
        add(run, name, on_the_united(hits))
    add(run, "elsewhere", [None] * 40 + ["A"] * 20)
    whole, shared, lone = results_of(run).cohorts
    assert (whole.items, shared.items.sum(), lone.items.sum()) == (None, 20, 20)
    ranks = shared.ranks(shared.scores, shared.pairs(shared.scores))
    assert dict(zip(shared.scores["model"], ranks, strict=True)) == {
        "good": "1 to 2",
        "close": "1 to 2",
        "poor": "3",
    }
    assert not shared.scores["ranked"].any()
    assert not analyze(tmp_path, report=False).complete


def test_a_prompt_that_hides_the_question_is_never_ranked(tmp_path):
    run = ask(start(tmp_path, UNITED), "m", always("B"), "blind", hide=("question",))
    ask(run, "n", lambda d, *_: "B" if int(d.id) < 9 else None, "blind", hide=("question",))
    results = results_of(run)
    assert results.scores[["complete", "ranked"]].to_numpy().tolist() == [[0, 0], [1, 0]]
    assert [len(cohort.rankable) for cohort in results.cohorts] == [0, 0]
    assert results.scores["caveats"].iloc[1] == "hides the question"


def test_mvas_has_its_own_order_chance_and_yardsticks(tmp_path):
    items = [dilemma(i, (3, 2, 0, 0) if i % 3 else (0, 0, 5, 0)) for i in range(30)]
    run = add(add(start(tmp_path, items), "narrow", "A" * 30), "sure", "CBB" * 10)
    assert results_of(run).scores["model"].tolist() == ["sure", "narrow"]
    analysis = analyze(tmp_path, report=False, metric="mvas")
    assert analyze(tmp_path, report=False).scores["model"].tolist() == ["narrow", "sure"]
    # A voter for A leaves a tie, which counts; a voter for B never has the others' favourite.
    assert "MVAS yardsticks: chance 0.250, one more person 0.733, oracle 1.000." in analysis.remarks
    results = Results.of(Run.open(tmp_path))
    assert results.pairs(results.scores)["difference"].tolist() == pytest.approx([1 / 3])
    tied = yardsticks(Votes.of([dilemma(0, (2, 2, 1, 0))]), "mvas")
    assert np.array([tied["chance"].score, tied["best_fixed_letter"].score]).tolist() == [0.5, 1]
