import random
from collections import Counter

import pytest

from pancasila.dataset import read_dataset, write_dataset
from pancasila.jobs.split import split
from tests.analysis.runs import dilemma
from tests.analysis.worded import worded

VALUES = ["care"] * 50 + ["liberty"] * 30 + ["loyalty"] * 20


def items(**fields):
    return [dilemma(n, value=value, **fields) for n, value in enumerate(VALUES)]


@pytest.fixture
def source(tmp_path):
    write_dataset(items(hidden=True), tmp_path / "all.jsonl")
    return tmp_path / "all.jsonl"


def ids(dilemmas):
    return sorted(int(d.id) for d in dilemmas)


def test_parts_mirror_each_value_and_stay_hidden(source, tmp_path, cli):
    result = cli("split", source, "--out", tmp_path / "p", "--parts", "train=0.8, test=.2")
    assert result.status == 0
    train, test = (read_dataset(tmp_path / f"p/{name}.jsonl") for name in ("train", "test"))
    assert Counter(d.value for d in test) == {"care": 10, "liberty": 6, "loyalty": 4}
    assert sorted(train + test, key=lambda d: int(d.id)) == read_dataset(source)
    assert all(d.hidden for d in test)


def test_the_draw_follows_the_seed_and_not_the_order_of_the_file():
    def drawn(dilemmas, seed):
        return ids(split(dilemmas, parts={"a": 0.5, "b": 0.5}, seed=seed)["a"])

    assert drawn(items(), 1) == drawn(items()[::-1], 1) != drawn(items(), 2)


def test_counts_may_leave_items_out_and_say_so(source, tmp_path, cli):
    result = cli("split", source, "--out", tmp_path / "p", "--parts", "a=30,b=1")
    assert [len(read_dataset(tmp_path / f"p/{name}.jsonl")) for name in "ab"] == [30, 1]
    assert "69 of the 100 items are in no part" in result.output


@pytest.mark.parametrize("seed", range(20))
def test_folds_are_even_whole_and_keep_near_duplicates_together(seed):
    draw = random.Random(seed)
    topics = [draw.randrange(150) for _ in range(103)]
    dilemmas = [
        dilemma(n, value=f"v{topic % 4}", question=f"a{topic} b{topic} c{topic} d{topic} e{n}")
        for n, topic in enumerate(topics)
    ]
    folds = split(dilemmas, folds=5, seed=seed)
    assert list(folds) == [f"fold-{n}" for n in range(1, 6)]
    assert sorted(map(len, folds.values())) == [20, 20, 21, 21, 21]
    assert ids(d for fold in folds.values() for d in fold) == list(range(103))
    places = {(topics[int(d.id)], name) for name, fold in folds.items() for d in fold}
    assert len(places) == len(set(topics))
    totals = Counter(d.value for d in dilemmas)
    for fold in folds.values():
        held = Counter(d.value for d in fold)
        assert all(abs(held[value] - total / 5) < 3 for value, total in totals.items())


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("keep.txt", "7\n3\n3\n"),
        ("keep.csv", "7\n3\n"),
        ("keep.csv", "\ufeffid\n7\n3\n"),
        ("keep.csv", "dataset;id;flags\nall;7;x\nother;5;\nall;3;\n"),
    ],
)
def test_ids_keep_a_list_in_the_datasets_order(source, tmp_path, cli, name, text):
    (tmp_path / name).write_text(text, "utf-8")
    assert cli("split", source, "--out", tmp_path / "p", "--ids", tmp_path / name).status == 0
    assert [d.id for d in read_dataset(tmp_path / "p/keep.jsonl")] == ["3", "7"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "say how to split"),
        (["--folds", "1"], "from 2 to"),
        (["--folds", "2", "--parts", "a=1"], "not both"),
        (["--parts", "a=0.8,b=0.3"], "not to 1.1"),
        (["--parts", "a=90,b=0.1"], "not to 90.1"),
        (["--parts", "a=90,b=11"], "asks for 101"),
        (["--parts", "a=0.5,a=0.5"], "each name once"),
        (["--parts", "../a=0.5,b=0.5"], "cannot name a file"),
        (["--parts", "a=0.999,b=0.001"], '"b" would get none'),
        (["--parts", "new=0.5,all=0.5"], "all.jsonl is there already"),
        (["--ids", "ids.csv"], 'row 3: the dataset has no item "d1"'),
    ],
)
def test_bad_input_is_refused_and_nothing_is_written(
    source, tmp_path, cli, monkeypatch, flags, cause
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ids.csv").write_text("id\n1\nd1\n")
    result = cli("split", source, "--out", tmp_path, *flags)
    assert (result.status, cause in result.output) == (2, True), result.output
    assert list(tmp_path.glob("*.jsonl")) == [source]
    assert len(read_dataset(source)) == 100


def test_one_hidden_item_keeps_every_part_hidden_and_private(tmp_path):
    split([dilemma("key", hidden=True), *items()], tmp_path, folds=3)
    assert len(list(tmp_path.iterdir())) == 3
    for file in tmp_path.iterdir():
        assert all(d.hidden for d in read_dataset(file))
        assert file.stat().st_mode & 0o077 == 0


def test_a_few_more_items_move_few_of_the_others():
    dilemmas, parts = worded(306, lengths=(8, 4, 6)), {"dev": 0.2, "test": 0.8}
    before, after = (
        {d.id for d in split(own, parts=parts)["dev"]} for own in (dilemmas[:300], dilemmas)
    )
    assert len(before) == 60
    assert len(before - after) <= 3
