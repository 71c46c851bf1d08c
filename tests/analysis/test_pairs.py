"""The report and `compare` have one difference between two rows, so they cannot disagree."""

from itertools import permutations

import numpy as np
import pytest

from pancasila.analysis.sections import checkpoints, comparisons, leaderboard
from pancasila.jobs.compare import compare
from tests.analysis.asked import ask
from tests.analysis.runs import add, dilemma, results_of, start, table

REPORTED = ["n", "difference", "difference_low", "difference_high"]


def compared(folder, before, after):
    rows = compare(f"{folder}#{before}", f"{folder}#{after}").rows
    return rows[rows["metric"] == "pms"].iloc[0]


def test_one_function_is_no_worse_for_being_asked_in_every_order(tmp_path):
    run = start(tmp_path, [dilemma(i, (4 - i % 2, i % 2, 1, 0)) for i in range(40)])
    add(run, "step-0", "A" * 40, series="s", step=0)
    add(run, "step-100", [["A"] * 4] * 40, series="s", step=100)
    results = results_of(run)
    assert results.scores["pms"].tolist() == pytest.approx([0.7, 0.25])
    section = leaderboard.section(results)
    gains = table(checkpoints.section(results), "checkpoint-gains")
    for frame in (table(section, "pairs"), gains):
        assert frame[["difference", "p_holm"]].to_numpy().tolist() == [[0, 1]]
    assert compared(tmp_path, "step-0", "step-100")[["difference", "p"]].tolist() == [0, 1]
    assert table(section, "leaderboard")["ranks"].tolist() == ["1 to 2"] * 2
    assert "detectably the best" not in " ".join(section.findings)


def test_ranks_follow_the_pairs_where_the_higher_score_is_the_worse_model(tmp_path):
    run = start(tmp_path, [dilemma(i, (3, 2, 0, 0)) for i in range(20)])
    add(run, "listed", "B" * 20)
    add(run, "rotated", [["A", "B", "A", "A"]] * 20)
    results = results_of(run)
    ranks = results.ranks(results.scores, results.pairs(results.scores))
    assert dict(zip(results.scores["model"], ranks, strict=True)) == {"listed": "2", "rotated": "1"}


@pytest.mark.parametrize("seed", range(4))
def test_the_report_and_compare_agree_on_every_pair(tmp_path, seed):
    """Under mixed rotations, limits, samples, missing replies and numbers of options."""
    rng = np.random.default_rng(seed)
    votes = (rng.multinomial(5 * (i % 9 > 0), rng.dirichlet([1] * (3 + i % 2))) for i in range(30))
    sets = rng.integers(0, [1, 3, 10, 30][seed], 30)
    items = [dilemma(i, own, set=str(sets[i])) for i, own in enumerate(votes)]

    def says(*_):
        return rng.choice(["A", "B", "C", "Maaf", None], p=[0.4, 0.3, 0.2, 0.05, 0.05])

    for model in ("a", "b", "c"):
        for prompt in ("universal", "other"):
            run = start(tmp_path, items, limit=rng.choice([None, 12, 20]))
            samples = int(rng.integers(1, 4))
            ask(run, model, says, prompt, rotations=rng.random() < 0.5, samples=samples)
    results = results_of(run.reopened())
    pairs = table(leaderboard.section(results), "pairs")
    prompts = table(comparisons.section(results), "prompts")
    assert (len(pairs), len(prompts)) == (6, 3)
    sides = [(f"{r.against}#{r.prompt}", f"{r.model}#{r.prompt}", r) for r in pairs.itertuples()]
    sides += [(f"{r.model}#{r.against}", f"{r.model}#{r.prompt}", r) for r in prompts.itertuples()]
    for before, after, reported in sides:
        found = compared(tmp_path, before, after)[["n", "difference", "low", "high"]].tolist()
        assert found == pytest.approx([getattr(reported, name) for name in REPORTED])
    for a, b in permutations(results.scores.index[:3], 2):
        there, back = (results.pair(*rows).gap(results.metric) for rows in ((a, b), (b, a)))
        assert (there.mean, there.p) == pytest.approx((-back.mean, back.p))
