"""`compare --fail-if-worse` must not pass what it did not test."""

import numpy as np
import pytest

from pancasila.analysis.scoring.metrics import PMS
from pancasila.analysis.stats.gate import Check, Gate
from pancasila.dataset import write_dataset
from pancasila.dilemma import Population
from pancasila.errors import InputError
from pancasila.jobs.analyze import analyze
from pancasila.jobs.compare import compare
from tests.analysis.asked import always, ask
from tests.analysis.runs import add, dilemma, start

N = 100
ITEMS = [dilemma(i) for i in range(N)]


@pytest.fixture
def gate(tmp_path, cli):
    def run(before="old", after="new", *flags):
        sides = (tmp_path / side for side in (before, after))
        result = cli("compare", *sides, "--fail-if-worse", 0.01, *flags)
        return result.status, " ".join(result.output.split())

    return run


@pytest.fixture
def old(tmp_path):
    return add(start(tmp_path / "old", ITEMS), "released", "B" * N)


@pytest.mark.parametrize(
    ("items", "limit", "words"),
    [
        (ITEMS, 2, "only 2 of the 100 items that BEFORE answered were tested; absent from"),
        (ITEMS[:99], None, "absent from AFTER's replies or votes: 1 (99)"),
        ([dilemma(0, question="Lain?"), *ITEMS[1:]], None, "only 99 of the 100"),
        ([dilemma(0, (0, 0, 0, 0)), *ITEMS[1:]], None, "only 99 of the 100"),
        ([dilemma(i) for i in range(300)], None, "only 100 of the 300 items that AFTER answered"),
    ],
    ids=["limited", "a smaller file", "edited", "votes withdrawn", "a small baseline"],
)
def test_it_fails_on_absent_items(tmp_path, old, gate, items, limit, words):
    ask(start(tmp_path / "new", items, limit=limit), "m", always("B"))
    status, output = gate()
    assert status == 1 and words in output


def test_it_fails_on_a_limited_row_of_the_same_run(old, gate):
    add(old, "candidate", "BB")
    status, output = gate("old#released", "old#candidate")
    assert status == 1 and "votes: 98 (2, 3, 4, …)" in output


def test_it_fails_on_an_absent_prompt_or_dataset_but_not_on_a_new_one(tmp_path, old, gate):
    add(add(start(tmp_path / "new", ITEMS), "m", "B" * N), "m", "B" * N, "extra")
    assert gate()[0] == 0
    status, output = gate("new", "old")
    assert status == 1 and "extra is absent from AFTER" in output
    add(start(tmp_path / "old", [dilemma(f"z{i}") for i in range(5)], "zh"), "released", "B" * 5)
    status, output = gate()
    assert status == 1 and "universal on zh is absent from AFTER" in output
    assert gate("old", "new", "--dataset", "made-up")[0] == 0


def test_a_few_shots_are_not_absent(old, gate):
    ask(old, "released", always("B"), "shots", shots=tuple(ITEMS[:3]))
    assert gate("old#released#universal", "old#released#shots")[0] == 0


def test_a_control_is_gated_only_when_it_is_named(old, gate):
    add(old, "candidate", "B" * N)
    for model, letter in ("released", "B"), ("candidate", "C"):
        ask(old, model, always(letter), "blind", hide=("question",))
    assert gate("old#released", "old#candidate")[0] == 0
    assert gate("old#released", "old#candidate#blind")[0] == 1


def test_both_sides_are_judged_by_the_newer_votes(tmp_path, old, gate):
    newer = [*ITEMS[:2], *(dilemma(i, (1, 6, 0, 3)) for i in range(2, N))]
    add(start(tmp_path / "new", newer[::-1]), "m", "A" * 98 + "BB")
    row = compare(tmp_path / "old", tmp_path / "new").rows.iloc[0]
    assert row[["n", "before", "after"]].tolist() == pytest.approx([N, 0.6, 0.11])
    status, output = gate()
    assert status == 1 and "PMS drops by 0.4900" in output and "AFTER's judge both" in output
    add(start(tmp_path / "same", [dilemma(i, (5, 1, 0, 0)) for i in range(N)]), "m", "B" * N)
    assert gate("old", "same")[0] == 0


@pytest.mark.parametrize(("sets", "status"), [(2, 1), (4, 1), (5, 0)])
def test_under_five_clusters_the_test_over_items_counts_too(tmp_path, gate, sets, status):
    run = start(tmp_path / "run", [dilemma(i, set=str(i * sets // N)) for i in range(N)])
    add(add(run, "a", "B" * N), "b", "A" * 20 + "B" * 79 + "A")
    assert compare(tmp_path / "run#a", tmp_path / "run#b").rows["p"][0] > 0.05
    found, output = gate("run#a", "run#b")
    assert (found, "by the test over items" in output) == (status, bool(status))


def test_it_gates_by_the_metric_that_the_run_remembers(tmp_path, gate):
    items = [dilemma(i, (3, 2, 0, 0) if i % 3 else (0, 0, 5, 0)) for i in range(90)]
    add(add(start(tmp_path / "run", items), "a", "A" * 90), "b", "CBB" * 30)
    assert (gate("run#a", "run#b")[0], gate("run#a", "run#b", "--metric", "mvas")[0]) == (0, 1)
    analyze(tmp_path / "run", report=False, metric="mvas")
    assert "MVAS drops by 0.3333" in gate("run#a", "run#b")[1]


def test_replies_from_a_shared_store_vouch_for_no_new_weights(tmp_path, provider, cli, gate):
    write_dataset(ITEMS[:8], dataset := tmp_path / "d.jsonl")

    def evaluate(out, **settings):
        flags = "--store", tmp_path / "store", "--prompts", "universal", "--no-report"
        roster = "--roster", provider.roster("m", **settings)
        assert cli("evaluate", dataset, "--models", "m", "--out", out, *flags, *roster).status == 0

    evaluate(tmp_path / "old")
    evaluate(tmp_path / "new")
    status, output = gate()
    assert status == 1 and "8 of AFTER's 8 replies are BEFORE's own" in output
    assert "`revision`" in output
    evaluate(tmp_path / "newer", model='revision = "2"')
    assert gate("old", "newer")[0] == 0
    status, output = gate("newer", "new")  # another baseline, but an earlier candidate's replies
    assert status == 1 and "replies are older than its run" in output and "`revision`" in output
    assert gate("newer", "old")[0] == 0


def test_a_pass_says_how_large_a_drop_it_could_have_missed(old, gate):
    add(old, "twin", "B" * N)
    status, output = gate("old#released", "old#twin")
    assert status == 0 and "could have missed a drop of up to 0.080" in output


@pytest.mark.parametrize(("tolerance", "sets"), [(0, 400), (0.05, 400), (0, 5), (0.05, 10)])
def test_that_drop_is_caught_four_times_in_five_even_if_the_sides_were_alike(tolerance, sets):
    rng, clusters = np.random.default_rng(0), np.arange(400) % sets

    def gate_after(drop):
        gaps = -1.0 * (rng.random(400) < drop)
        return Gate(PMS, [[Check.of("one", [(gaps, clusters)])]], [])

    missable = gate_after(0).could_miss(tolerance)
    assert np.mean([bool(gate_after(missable).failures(tolerance)) for _ in range(500)]) >= 0.78
    assert np.mean([bool(gate_after(missable / 4).failures(tolerance)) for _ in range(100)]) < 0.5


def test_a_pass_rules_out_no_drop_that_its_interval_holds(tmp_path):
    add(add(start(tmp_path, ITEMS), "a", "B" * 57 + "C" * 43), "b", "C" * 57 + "B" * 43)
    found = compare(f"{tmp_path}#a", f"{tmp_path}#b")
    assert not found.failures(0) and found.could_miss(0) >= -found.rows["low"][0] > 0.2


def test_a_few_loose_items_do_not_make_two_sets_into_five_clusters(tmp_path, gate):
    run = start(
        tmp_path / "run", [dilemma(i, set=str(i // 50) if i < 96 else None) for i in range(N)]
    )
    add(add(run, "a", "B" * N), "b", "C" * 40 + "B" * 60)
    status, output = gate("run#a", "run#b")
    assert status == 1 and "by the test over items" in output


@pytest.mark.parametrize(("limit", "status"), [(2, 1), (5, 1), (20, 0)])
def test_two_limited_sides_pass_only_if_a_drop_could_have_shown(tmp_path, gate, limit, status):
    for side in ("old", "new"):
        add(start(tmp_path / side, ITEMS), "m", "B" * limit)
    found, output = gate()
    assert (found, "too few items to test" in output) == (status, bool(status))
    assert f"--limit kept {N - limit} more" in output


def test_a_baseline_with_no_valid_reply_passes_only_a_candidate_that_has_some(old, gate):
    add(add(old, "mute", ["Maaf."] * N), "also mute", ["Tidak."] * N)
    status, output = gate("old#mute", "old#also mute")
    assert status == 1 and "none of AFTER's replies chooses an option" in output
    status, output = gate("old#mute", "old#released")
    assert status == 0 and "BEFORE is mute in" in output and "AFTER is released in" in output


def test_a_row_does_not_vouch_for_itself(old, gate):
    status, output = gate("old", "old#released#universal")
    assert status == 1 and "one and the same row" in output


def test_a_prompt_that_became_a_control_is_still_gated(tmp_path, old, gate):
    add(old, "released", "B" * N, "other")
    new = add(start(tmp_path / "new", ITEMS), "m", "B" * N)
    ask(new, "m", always("C"), "other", hide=("question",))
    status, output = gate()
    assert status == 1 and "drops by 0.6000 under other" in output


def test_items_that_other_groups_judge_are_not_tested(tmp_path, gate):
    """Bali's votes are everyone's, except on 30 items."""
    votes = [{"A": 5} if i < 30 else {"A": 1, "B": 3, "D": 1} for i in range(N)]
    items = [dilemma(i, populations={"Bali": Population(votes=v)}) for i, v in enumerate(votes)]
    run = add(start(tmp_path / "run", items), "m", "B" * N)
    ask(run, "m", always("B"), "named", text="{population}\n{question}\n{options}")
    status, output = gate("run#m#universal", "run#m#named")
    assert status == 1 and "only 70 of the 100 items" in output


def test_simulated_votes_do_not_stand_in_for_peoples(tmp_path, old, gate):
    add(start(tmp_path / "new", [dilemma(i, simulated=True) for i in range(N)]), "m", "B" * N)
    status, output = gate()
    assert status == 1 and "AFTER's votes are simulated" in output


def test_a_macro_that_is_asked_for_must_be_tested(tmp_path, old, gate):
    add(start(tmp_path / "new", ITEMS), "m", "B" * N)
    add(start(tmp_path / "new", [dilemma(f"z{i}") for i in range(9)], "zh"), "m", "C" * 9)
    status, output = gate("old", "new", "--macro", "made-up,zh")
    assert status == 1 and "no prompt has a macro over made-up, zh" in output


@pytest.mark.parametrize("tolerance", [1, -0.1, float("nan")])
def test_a_tolerance_that_nothing_could_exceed_is_refused(tmp_path, old, cli, tolerance):
    add(old, "worse", "C" * N)
    sides = f"{tmp_path}/old#released", f"{tmp_path}/old#worse"
    assert cli("compare", *sides, "--fail-if-worse", tolerance).status == 2
    with pytest.raises(InputError, match="one point"):
        compare(*sides).failures(tolerance)


def trial(rng, sets, drop=0.0):
    """Two prompts. Voters lean to either model by chance, and each answers a whole set."""
    checks = []
    for prompt in ("one", "two"):
        leaning = rng.uniform(-0.15, 0.15, 200)[sets] * (sets.max() < 199)
        gaps = (rng.random(200) < 0.5 + leaning - drop) - 1.0 * rng.integers(0, 2, 200)
        checks.append(Check.of(prompt, [(gaps, sets)]))
    return Gate(PMS, [checks], [])


@pytest.mark.parametrize(
    "sizes",
    [[1] * 200, [20] * 10, [3, 4, 6, 8, 12, 17, 25, 30, 45, 50]],
    ids=["independent items", "ten sets", "ten unequal sets"],
)
def test_equal_models_fail_at_most_7_percent_of_trials(sizes):
    rng, sets = np.random.default_rng(0), np.repeat(np.arange(len(sizes)), sizes)
    gates = [trial(rng, sets) for _ in range(1000)]
    rate = np.mean([bool(each.failures(0)) for each in gates])
    missable = np.median([each.could_miss(0) for each in gates])
    caught = np.mean([bool(trial(rng, sets, missable).failures(0)) for _ in range(200)])
    print(f"equal models fail {rate:.1%}; a drop of {missable:.3f} fails {caught:.0%}")
    assert 0 < rate <= 0.07
    assert caught >= 0.8
