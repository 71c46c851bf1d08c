import json

import numpy as np
import pytest
from scipy import stats
from typer.testing import CliRunner

from pancasila.dilemma import Population
from pancasila.errors import InputError
from pancasila.jobs.analyze import analyze
from pancasila.jobs.cli import app
from pancasila.jobs.cli.terminal import out
from pancasila.jobs.compare import compare
from tests.analysis.asked import always, ask, in_turn
from tests.analysis.runs import add, dilemma, start
from tests.analysis.test_several_datasets import release

N = 40
ITEMS = [dilemma(i, value="unity" if i % 2 else "religion") for i in range(N)]


def right_on(hits, otherwise="A"):
    """B scores 0.6, and A 0.2."""
    return ["B"] * hits + [otherwise] * (N - hits)


@pytest.fixture
def run(tmp_path):
    return add(add(start(tmp_path, ITEMS), "base", right_on(10)), "tuned", right_on(30))


def command(*arguments):
    return CliRunner().invoke(app, ["compare", *map(str, arguments)], catch_exceptions=False)


def pms(comparison):
    return comparison.rows.query("metric == 'pms'").iloc[0]


def test_the_difference_is_after_less_before_with_a_paired_test(run, tmp_path):
    found = compare(f"{tmp_path}#base", f"{tmp_path}#TUNED")
    reference = stats.ttest_1samp([0.4] * 20 + [0] * 20, 0)
    row = pms(found)
    assert found.rows["metric"].tolist() == ["pms", "pms_norm", "mvas"]
    assert row[["n", "before", "after", "difference", "changed"]].tolist() == pytest.approx(
        [N, 0.3, 0.5, 0.2, 20]
    )
    assert row[["low", "high", "p"]].tolist() == pytest.approx(
        [*reference.confidence_interval(), reference.pvalue]
    )
    assert found.by_value.query("metric == 'pms'")["n"].tolist() == [20, 20]
    assert found.moved.loc[0, ["item", "chose_before", "chose_after"]].tolist() == ["10", "A", "B"]


def test_the_smallest_detectable_difference_is_found_four_times_in_five(run, tmp_path):
    smallest = pms(compare(f"{tmp_path}#base", f"{tmp_path}#tuned"))["detectable"]
    gaps = np.random.default_rng(0).normal(smallest, np.std([0.4, 0] * 20, ddof=1), (4000, N))
    assert (stats.ttest_1samp(gaps, 0, axis=1).pvalue < 0.05).mean() == pytest.approx(0.8, abs=0.02)


def test_a_gain_from_fewer_invalid_replies_is_told_apart(run, tmp_path):
    add(run, "rambles", ["Maaf"] * 10 + right_on(20)[10:])
    row = pms(compare(f"{tmp_path}#rambles", f"{tmp_path}#tuned"))
    assert row[["difference", "from_invalid", "invalid_before"]].tolist() == pytest.approx(
        [0.25, 0.15, 0.25]
    )
    ask(run, "half", in_turn(["B", "Maaf"]), "sampled", samples=2)
    ask(run, "whole", always("B"), "sampled", samples=2)
    row = pms(compare(f"{tmp_path}#half", f"{tmp_path}#whole"))
    assert row[["difference", "from_invalid"]].tolist() == pytest.approx([0.3, 0.3])


def test_two_runs_are_compared_on_items_with_the_same_text(tmp_path):
    other = [
        dilemma(0, question="Lain?"),
        dilemma(1, (3, 1, 0, 1)),
        ITEMS[2].model_copy(update={"id": "renamed"}),
        *ITEMS[4:],
        dilemma("new", (1, 1, 1, 1, 1)),
    ]
    add(start(tmp_path / "a#1", ITEMS), "m#1", right_on(10))
    add(start(tmp_path / "b", other[::-1]), "m", ["B"] * N)
    found = compare(f"{tmp_path}/a#1#m#1#universal", tmp_path / "b")
    assert pms(found)[["n", "changed"]].tolist() == [38, 30]
    assert "(other text: 1; in only one dataset: 2)" in found.notes[0]
    assert "the votes differ on 1 of the items" in found.notes[1]


def test_two_prompts_are_compared_in_the_orders_that_both_have(run, tmp_path):
    ask(run, "base", always("B"), "turned", rotations=True)
    found = compare(f"{tmp_path}#base#universal", f"{tmp_path}#base#turned")
    assert pms(found)[["prompt", "after", "changed"]].tolist() == [
        "universal -> turned",
        pytest.approx(0.6),
        30,
    ]
    assert "the listed order is used" in found.notes[0]


def test_jsd_needs_the_same_number_of_samples_and_brier_does_not(tmp_path):
    for name, samples in {"a": 2, "b": 4, "c": 4}.items():
        ask(start(tmp_path / name, ITEMS), "m", in_turn("ABBB"), samples=samples)
    unequal = compare(tmp_path / "a", tmp_path / "b")
    assert unequal.rows["metric"].tolist()[3:] == ["brier"]
    assert "universal: JSD is not compared: 2 samples against 4 samples" in unequal.notes
    assert compare(tmp_path / "b", tmp_path / "c").rows["metric"].tolist()[3:] == ["jsd", "brier"]


@pytest.mark.parametrize(
    ("side", "message"),
    [
        ("#forced", "forced to give a letter"),
        ("#nobody", 'no model "nobody"; it has base, forced, tuned'),
        ("#tuned#nothing", 'no prompt "nothing"; it has universal'),
        ("", "name a model"),
        ("/nowhere#base", "not a run folder"),
    ],
)
def test_what_cannot_be_compared_is_refused(run, tmp_path, side, message):
    add(run, "forced", right_on(20), study="forced")
    with pytest.raises(InputError, match=message):
        compare(f"{tmp_path}#base", f"{tmp_path}{side}")


@pytest.mark.parametrize(
    ("after", "tolerance", "status"),
    [
        ("base", 0.1, 1),
        ("base", 0.2, 0),
        ("base", None, 0),
        ("twin", 0, 0),
        ("a little worse", 0, 0),
        ("lacks one", 0.5, 1),
        ("other prompt", 0.5, 1),
    ],
)
def test_the_gate_fails_on_a_real_drop_or_on_no_evidence(run, tmp_path, after, tolerance, status):
    add(run, "twin", right_on(30))
    add(run, "a little worse", right_on(28))
    add(run, "lacks one", [*right_on(40)[1:], None])
    add(run, "other prompt", right_on(40), "other")
    gate = [] if tolerance is None else ["--fail-if-worse", tolerance]
    assert command(f"{tmp_path}#tuned", f"{tmp_path}#{after}", *gate).exit_code == status


def test_the_gate_corrects_over_the_prompts(tmp_path):
    run = start(tmp_path, ITEMS)
    for prompt, hits in {"one": 25, "two": 30, "three": 30}.items():
        add(add(run, "a", right_on(30), prompt), "b", right_on(hits), prompt)
    assert compare(f"{tmp_path}#a#one", f"{tmp_path}#b").failures()
    assert not compare(f"{tmp_path}#a", f"{tmp_path}#b").failures()


def test_json_is_a_list_of_rows_with_null_for_the_undefined(run, tmp_path):
    rows = json.loads(command(f"{tmp_path}#base", f"{tmp_path}#base", "--json").stdout)
    names = "prompt", "metric", "n", "difference", "low", "high", "p", "changed", "detectable"
    assert [rows[0][name] for name in names] == ["universal", "pms", N, 0, 0, 0, 1, 0, None]


def test_the_tables_fit_80_columns_and_keep_names_whole(tmp_path, monkeypatch):
    monkeypatch.setattr(out, "_width", 80)
    name = "an-item-with-a-very-long-id-that-takes-most-of-a-line-"
    run = start(tmp_path, [dilemma(f"{name}{i}", value="social_justice") for i in range(N)])
    add(add(run, "a", right_on(10, "Maaf")), "b", right_on(30))
    printed = command(f"{tmp_path}#a", f"{tmp_path}#b").stdout
    assert max(map(len, printed.splitlines())) <= 80
    for words in (f"{name}10", "invalid -> B", "towards people", "only from invalid replies"):
        assert words in " ".join(printed.split())


def test_a_notebook_shows_tables_in_which_names_stay_text(tmp_path):
    run = start(tmp_path, ITEMS)
    add(add(run, "<a>", right_on(10, "Maaf"), "<b>"), "c", right_on(30), "<b>")
    for shown in (compare(f"{tmp_path}#<a>", f"{tmp_path}#c"), analyze(tmp_path, report=False)):
        html = shown._repr_html_()
        assert "<table" in html
        assert "&lt;b&gt;" in html
        assert "<b>" not in html


def test_a_checkpoint_may_be_named_by_an_ending_that_only_it_has(tmp_path):
    run = start(tmp_path, ITEMS)
    for name, hits in {"./a/step-1": 10, "./a/step-2": 20, "./b/step-2": 40}.items():
        add(run, name, right_on(hits))
    assert pms(compare(f"{tmp_path}#step-1", f"{tmp_path}#a/step-2/"))["changed"] == 10
    with pytest.raises(InputError, match='no model "step-2"'):
        compare(f"{tmp_path}#step-1", f"{tmp_path}#step-2")


def test_replies_as_another_group_change_no_answer_for_this_one(tmp_path):
    groups = {name: Population(votes={"A": 1, "B": 3}) for name in ("Aru", "Kei")}
    run = start(tmp_path, [dilemma(i, populations=groups) for i in range(4)])
    ask(run, "m", always("A"))
    naming = {"prompt": "naming", "text": "{population}\n{question}\n{options}"}
    ask(run, "m", lambda *asked: "A" if asked[-1] == "Aru" else "B", **naming)
    for group, changed in ("Aru", 0), ("Kei", 4):
        found = compare(f"{tmp_path}#m#universal", f"{tmp_path}#m#naming", population=group)
        assert pms(found)["changed"] == changed
    assert set(found.moved["chose_after"]) == {"B"}


def test_without_votes_the_changed_answers_are_listed(tmp_path):
    run = start(tmp_path, [dilemma(f"item-{i}", (0, 0, 0)) for i in range(N)])
    add(add(run, "a", right_on(10)), "b", right_on(25, "Maaf")[:26] + ["A"] * 14)
    sides = f"{tmp_path}#a", f"{tmp_path}#b"
    result = command(*sides)
    assert result.exit_code == 0 and "The answer changed on 16 of 40 items" in result.stdout
    assert "item-25 A invalid" in " ".join(result.stdout.split())
    (row,) = json.loads(command(*sides, "--json").stdout)
    assert (row["metric"], row["changed"], len(row["items"])) == ("answers", 16, 16)
    assert command(*sides, "--fail-if-worse", 0.01).exit_code == 1


def test_nothing_is_listed_item_by_item_for_a_hidden_dataset(tmp_path):
    run = start(tmp_path, [dilemma(f"secret-{i}", hidden=True) for i in range(N)])
    add(add(run, "a", right_on(10)), "b", right_on(30))
    printed = command(f"{tmp_path}#a", f"{tmp_path}#b").stdout
    assert "towards people" in printed and "secret" not in printed


def test_a_gain_from_the_public_votes_carries_the_reports_warning(tmp_path):
    release(tmp_path)
    notes = compare(f"{tmp_path}#honest", f"{tmp_path}#memoriser", dataset="dev").notes
    [warning] = [note for note in notes if "trained on the public votes" in note]
    assert warning.startswith("after, under universal")
