"""A merge brings each row as it was, and leaves each row that is there as it is."""

import shutil

import pytest

from pancasila import Run, analyze
from pancasila.jobs import runs
from pancasila.jobs.batches import open_batches
from pancasila.jobs.merge import merge
from tests.runs.reading import column, contents
from tests.stand_ins.batches import BatchProvider
from tests.stand_ins.provider import error


@pytest.fixture
def provider(tmp_path):
    with BatchProvider(tmp_path) as server:
        yield server


@pytest.fixture
def side(tmp_path):
    return tmp_path / "side"


@pytest.fixture
def says(evaluate, provider, file):
    """Evaluates a model that gives one letter: A scores 0.6, B 0.2 and D 0."""

    def run(letter, *arguments, **more):
        provider.respond = letter if callable(letter) else lambda call: letter
        return evaluate(*arguments or [file("one")], **more)

    return run


def merged(*folders, out=None):
    analyze(merge(folders, out), report=False)
    return column(out or folders[0], "pms")


def noted(out):
    return [row for row, notes in column(out, "notes").items() if "forgotten" in notes]


def test_row_that_is_dropped_redone_and_merged_counts_its_new_replies(says, provider, out, side):
    says("D")
    runs.drop(out, ["m"])
    says("A", out=side)
    assert merged(out, side) == {"one m": "0.6"}
    journal = contents(out / "journal")
    assert merged(out, side) == {"one m": "0.6"} and contents(out / "journal") == journal
    assert (says("B").status, provider.calls, column(out, "pms")) == (0, [], {"one m": "0.6"})
    assert merged(out, out=side.with_name("third")) == {"one m": "0.6"}
    runs.forget(out, "m", Run.open(side).answers()["created"].to_numpy().min())
    assert (says("B").status, len(provider.calls), column(out, "pms")) == (0, 6, {"one m": "0.2"})


def test_dropped_reply_does_not_fill_a_gap_in_the_redone_row(says, out, side):
    says("D")
    runs.drop(out, ["m"])
    says(lambda call: error(400) if "nomor 5" in call.prompt else "A", out=side)
    assert (merged(out, side), column(out, "missing")) == ({"one m": "0.6"}, {"one m": "1"})


def test_datasets_that_share_items_each_keep_their_own_replies(says, file, out, side):
    says("D")
    says("A", file("trial", 2, "one"), out=side)
    assert merged(out, side) == {"one m": "0", "trial m": "0.6"}


@pytest.mark.parametrize("shared", [False, True])
def test_time_forgotten_in_the_other_run_leaves_this_ones_rows(
    says, file, provider, out, side, tmp_path, shared
):
    store = ["--store", tmp_path / "store"] * shared
    says("A", file("one"), *store)
    says("D", file("one"), *store, out=side, prompts="universal,pancasila")
    runs.forget(side, "m", 0)
    says("B", out=side, prompts="universal,pancasila")
    expected = {"one m": "0.6", "one m pancasila": "0.2"}
    assert (merged(out, side), noted(out)) == (expected, ["one m pancasila"])
    assert (says("D", prompts="universal,pancasila").status, provider.calls) == (0, [])
    assert column(out, "pms") == expected


def test_replies_forgotten_in_the_other_run_stay_missing_until_asked_again(says, out, side):
    says("A", models="n")
    says("D", out=side)
    runs.forget(side, "m", 0)
    merged(out, side)
    assert (column(out, "missing"), noted(out)) == ({"one m": "6", "one n": "0"}, ["one m"])
    says("B")
    assert column(out, "pms")["one m"] == "0.2"


def test_time_forgotten_in_this_run_leaves_the_others_replies(says, provider, out, side):
    says("D")
    says("A", out=side)
    shutil.copytree(out, copy := side.with_name("copy"))
    runs.forget(out, "m", 0)
    merged(out, copy)
    assert column(out, "missing") == {"one m": "6"}
    assert (merged(out, side), noted(out)) == ({"one m": "0.6"}, ["one m"])
    assert (says("B").status, provider.calls, column(out, "pms")) == (0, [], {"one m": "0.6"})


def test_merge_brings_datasets_with_their_settings_and_knows_one_by_its_items(
    says, cli, file, out, side
):
    groups = {"Bali": {"votes": {"A": 9, "B": 1}}}
    says("A")
    says("A", file("renamed", topic="one"), out=side, models="n")
    flags = ("--framework", "moral-foundations", "--population", "Bali", "--metric", "mvas")
    says("A", file("two", populations=groups), *flags, "--macro", "renamed,two", out=side)
    assert merged(out, side) == {"one m": "0.6", "one n": "0.6", "two m": "0.9"}
    run = Run.open(out)
    assert (run.metric, run.macro) == ("pms", [])  # as it was
    led_by_side = merge([side, out], side.with_name("both"))
    assert (led_by_side.metric, led_by_side.macro) == ("mvas", ["renamed", "two"])
    assert run.of("two").framework.name == "moral-foundations"

    says("A", file("two", populations=groups), *flags[:2], out=(third := side.with_name("third")))
    before = contents(out)
    assert "different populations" in cli("runs", "merge", out, third).output
    assert contents(out) == before


def test_merge_takes_one_dataset_and_only_its_models(says, cli, file, out, side):
    says("A")
    says("B", file("one", 6, "another"), file("two"), "--macro", "one,two", out=side, models="n")
    says("B", "one", out=side, models="j")
    assert "different datasets" in cli("runs", "merge", out, side).output
    assert 'no dataset "zh"' in cli("runs", "merge", out, side, "--dataset", "zh").output
    assert cli("runs", "merge", out, side, "--dataset", "two", "--no-report").status == 0
    assert column(out, "pms") == {"one m": "0.6", "two n": "0.2"}
    run = Run.open(out)
    assert (list(run.manifest.models), len(run.store.shelves()), run.macro) == (["m", "n"], 2, [])


def test_cancel_leaves_another_datasets_batch(says, cli, file, provider, out):
    provider.running = True
    for name in "one", "two":
        says("A", file(name, 12), "--batch", "--no-wait")
    one, two = sorted(open_batches(Run.open(out).store), key=lambda batch: batch.submitted)
    said = cli("runs", "cancel", out, "--dataset", "two").output
    assert f"{two.tag} of m is cancelled" in said and one.tag not in said


def test_open_batch_goes_along_and_is_not_bought_again(says, file, provider, out, side):
    says("A", models="n")
    provider.running = True
    assert says("A", file("one", 12), "--batch", "--no-wait", out=side).status == 1
    merge([out, side])
    shutil.rmtree(side)
    provider.running = False
    assert (says("A", file("one", 12)).status, provider.calls) == (0, [])
    assert len(provider.batches) == 1 and column(out, "n")["one m"] == "12"
