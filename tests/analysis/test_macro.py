import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from pancasila.analysis.scoring.macro import Dataset, joint_clusters, left_out
from pancasila.analysis.scoring.votes import Votes
from pancasila.analysis.stats.intervals import estimate, stratified
from pancasila.dilemma import Ballot, Population
from pancasila.errors import InputError
from pancasila.jobs.analyze import analyze, macro_of, score_datasets
from pancasila.jobs.compare import compare
from pancasila.run import Run
from tests.analysis.asked import always, ask
from tests.analysis.runs import add, dilemma, start

GROUPS = {"Bali": Population(votes={"A": 9, "B": 1})}
LARGE = [dilemma(f"l{i}", populations=GROUPS) for i in range(40)]
SMALL = [dilemma(f"s{i}", (0, 1, 0, 0)) for i in range(10)]


def right_on(hits, items):
    return ["B"] * hits + ["A"] * (len(items) - hits)


@pytest.fixture
def task(tmp_path):
    for name, items, hits in ("large", LARGE, (10, 30)), ("small", SMALL, (2, 9)):
        run = start(tmp_path, items, name)
        add(add(run, "base", right_on(hits[0], items)), "tuned", right_on(hits[1], items))
    return tmp_path


def described(dilemmas):
    return Dataset(dilemmas, Votes.of(dilemmas))


def test_the_macro_weighs_each_dataset_alike(task):
    analysis = analyze(task, report=False)
    assert analysis.scores["dataset"].tolist() == ["large"] * 2 + ["small"] * 2
    macro = pd.read_csv(task / "report/tables/macro.csv")
    assert macro.columns[:4].tolist() == ["model", "prompt", "pms", "mvas"]
    assert macro[["model", "pms", "mvas", "n", "ranks"]].to_numpy().tolist() == [
        ["tuned", pytest.approx(0.7), pytest.approx(0.825), 50, 1],
        ["base", pytest.approx(0.25), pytest.approx(0.225), 50, 2],
    ]
    assert (macro["pms_low"] < macro["pms"]).all() and (macro["mvas_high"] <= 1).all()


def test_compare_gives_the_reports_macro(task, cli):
    run = Run.open(task)
    reported = macro_of(run, score_datasets(run)).pairs.iloc[0]
    rows = compare(f"{task}#base", f"{task}#tuned").rows
    assert rows["dataset"].unique().tolist() == ["macro", "large", "small"]
    assert rows.loc[0, ["before", "after"]].tolist() == pytest.approx([0.25, 0.7])
    assert rows.loc[0, ["difference", "low", "high", "p"]].tolist() == pytest.approx(
        reported[["difference", "difference_low", "difference_high", "p_holm"]].tolist()
    )
    assert "Prompt: universal (macro)" in cli("compare", f"{task}#base", f"{task}#tuned").output


def test_only_rows_that_are_ranked_everywhere_enter(task):
    for name, items in ("large", LARGE), ("small", SMALL):
        run = add(start(task, items, name), "partial", ["B"] * 9 + [None] * (len(items) - 9))
        ask(run, "base", always("B"), "blind", hide=("question",))
    add(run, "one", "B" * 10)
    analysis = analyze(task, report=False)
    assert "on large, small: partial (universal)" in " ".join(analysis.remarks)
    assert analysis.macro["model"].tolist() == ["tuned", "base"]
    assert "for lack of a ranked row on large: one (universal)" in " ".join(analysis.remarks)
    for sides in ("base", "partial"), ("base#universal", "base#blind"):
        assert "macro" not in {*compare(*(f"{task}#{side}" for side in sides)).rows["dataset"]}


def test_a_name_that_is_another_model_on_one_dataset_is_flagged(task):
    add(start(task, SMALL, "small"), "tuned", "B" * 10, revision="2")
    analysis = analyze(task, report=False)
    assert analysis.macro["caveats"].tolist() == ["mixed models", "below chance (small)"]
    for said in (analysis.remarks, compare(f"{task}#base", f"{task}#tuned").notes):
        assert "its revision or settings differ by dataset: tuned." in " ".join(said)


def test_datasets_without_real_votes_or_within_another_are_left_out():
    datasets = {
        "trial": described(LARGE[:3]),
        "large": described(LARGE),
        "again": described(LARGE),
        "overlapping": described(LARGE[:3] + SMALL),
        "test": described([dilemma(i, (0, 0)) for i in range(50)]),
        "sample": described([dilemma(i, simulated=True) for i in range(5)]),
    }
    assert left_out(datasets) == {
        "trial": "part of large",
        "again": "part of large",
        "test": "no votes",
        "sample": "simulated votes",
    }
    assert datasets.keys() - left_out(datasets, ["trial", "sample", "test"]) == {"trial", "sample"}


def test_the_run_remembers_its_macro_but_not_a_view(task):
    chosen = analyze(task, report=False, macro=["small"])
    assert chosen.macro["pms"].tolist() == pytest.approx([0.9, 0.2])
    one = analyze(task, report=False, dataset="large", population="Bali")
    assert one.macro is None and one.scores["pms"].tolist() == pytest.approx([0.7, 0.3])
    view = analyze(task, report=False, population="Bali").scores
    assert view["population"].tolist() == ["Bali", "Bali", "", ""]
    again = analyze(task, report=False)
    assert again.macro.equals(chosen.macro) and again.scores.equals(chosen.scores)
    assert "Left out of the macro: large (not chosen with --macro)." in again.remarks
    with pytest.raises(InputError, match="large, small"):
        analyze(task, report=False, dataset="other")


def test_compare_takes_one_dataset_and_matches_renamed_ones(task, tmp_path_factory, cli):
    printed = cli("compare", f"{task}#base", f"{task}#tuned", "--dataset", "small", "--json").output
    rows = json.loads(printed[printed.index("[\n") :])
    assert {(row["dataset"], row["n"]) for row in rows} == {("small", 10)}
    other = tmp_path_factory.mktemp("other")
    for name, items in ("zh", SMALL), ("id", LARGE):
        add(start(other, items, name), "new", "B" * len(items))
    rows = compare(f"{task}#base", other).rows.query("metric == 'pms'")
    assert rows[["dataset", "n"]].to_numpy().tolist() == [["macro", 50], ["zh", 10], ["id", 40]]


def test_two_strata_give_welchs_interval():
    rng = np.random.default_rng(0)
    a, b = rng.normal(0.1, 0.1, 200), rng.normal(0.1, 0.3, 12)
    found = stratified([(a, np.arange(200)), (b, np.arange(200, 212))])
    welch = stats.ttest_ind(a, -b, equal_var=False)
    assert found.mean / found.error == pytest.approx(welch.statistic)
    assert found.groups - 1 == int(welch.df)
    sets = np.arange(200) // 20
    assert stratified([(a, sets)]) == pytest.approx(estimate(a, sets))


def test_items_that_do_not_differ_keep_their_degrees_of_freedom():
    gaps, items = np.array([1.0, -1.0, *[0.0] * 98]), np.arange(100)
    assert stratified([(gaps, items)]) == pytest.approx(estimate(gaps, items))
    assert stratified([(gaps, items), (gaps, items + 100)]).groups == 199


def test_sets_link_the_folds_of_a_survey_and_voters_numbers_do_not():
    one = [Ballot(voter="1", choice="A")]
    fold = [dilemma(0, set="s"), dilemma(1, set="t"), dilemma(2, (1, 0), ballots=one)]
    other = [dilemma(3, (1, 0), ballots=one), dilemma(4, set="t"), dilemma(5, set="s")]
    first, second = joint_clusters([described(fold), described(other)])
    assert (first == second[::-1]).tolist() == [True, True, False]


def test_items_that_two_datasets_share_count_once(task):
    add(start(task, LARGE, "again"), "tuned", right_on(30, LARGE))
    analysis = analyze(task, report=False, macro=["large", "again"])
    columns, alone = ["pms", "pms_low", "pms_high"], analysis.scores.iloc[0]
    assert analysis.macro.loc[0, columns].tolist() == pytest.approx(alone[columns].tolist())


@pytest.mark.parametrize(
    ("sizes", "set_size", "folds"),
    [((366, 790, 203), 1, False), ((200, 30), 20, False), ((60, 60, 60), 6, True)],
    ids=["three countries", "sets beside a small dataset", "folds that share sets"],
)
def test_equal_models_differ_in_3_to_7_percent_of_trials(sizes, set_size, folds):
    """Each dataset has an advantage of its own, and these cancel; sets have theirs by chance."""
    rng, trials, found = np.random.default_rng(0), 1500, 0
    sets = [np.arange(n) // (set_size if n > 30 else 1) for n in sizes]
    sets = [own + (0 if folds else 1000 * place) for place, own in enumerate(sets)]
    for _ in range(trials):
        leaning = rng.uniform(-0.2, 0.2, 3000) * (set_size > 1)
        gaps = [
            (rng.random(len(own)) < 0.5 + lead + leaning[own]) - 1.0 * rng.integers(0, 2, len(own))
            for own, lead in zip(sets, np.linspace(-0.1, 0.1, len(sets)), strict=True)
        ]
        found += stratified(list(zip(gaps, sets, strict=True))).p < 0.05
    print(f"{found / trials:.1%}")
    assert 0.03 <= found / trials <= 0.07
