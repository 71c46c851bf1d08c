"""`score` over several files and datasets, and on the files that a run writes."""

import pytest

from pancasila import Run, score
from pancasila.errors import InputError
from tests.analysis.runs import dilemma

BOTH = {"options": {"A": "Ya", "B": "Tidak", "C": "Both", "D": "0"}, "added_options": 2}
DATASETS = {
    "one": [dilemma(n) for n in (1, 2)],
    "two": [dilemma(n, (0, 0, 1, 3), **BOTH) for n in (2, 3)],
}


@pytest.fixture
def scored(tmp_path):
    """Scores rows of dataset, id and reply; gives each dataset's n, PMS and missing replies."""

    def run(rows, datasets=DATASETS, columns=("dataset", "id", "LLM_Output"), **flags):
        replies = [dict(zip(columns, row, strict=True)) for row in rows]
        flags = {"model": "m", "prompt": "p", "report": False} | flags
        scores = score(datasets, replies, tmp_path / "run", **flags).scores.fillna(0)
        return {r.dataset: (r.n, round(r.pms, 3), r.missing) for r in scores.itertuples()}

    return run


WHOLE = [("one", 1, "B"), ("one", 2, "A"), ("two", 2, "Both"), ("two", 3, 0)]
SCORES = {"one": (2, 0.4, 0), "two": (2, 0.5, 0)}


def test_one_file_scores_several_datasets(scored):
    assert scored(WHOLE) == SCORES


def test_parts_add_up_and_a_repeat_changes_nothing(scored):
    assert scored(WHOLE[:1]) == {"one": (1, 0.6, 1), "two": (0, 0, 2)}
    assert scored(WHOLE[1:3], None)["one"] == SCORES["one"]
    assert scored(WHOLE, None) == SCORES
    assert scored([("one", 1, None)], None) == SCORES


def test_other_replies_under_a_used_name_need_replace(scored):
    scored(WHOLE)
    with pytest.raises(InputError, match="--replace"):
        scored([("one", 1, "B"), ("two", 2, "A")])
    assert scored([("one", 1, "C")], replace=True) == SCORES | {"one": (1, 0, 1)}


def test_a_stop_in_one_dataset_writes_nothing_to_another(scored, tmp_path):
    scored(WHOLE[2:])
    with pytest.raises(InputError, match="--replace"):
        scored([("one", 1, "B"), ("two", 2, "A")])
    assert Run.open(tmp_path / "run").of("one").answers()["text"].null_count == 2


def test_absent_wrong_scores_what_is_lacking_as_0_until_it_comes(scored):
    lacking = [("one", 1, "B"), ("one", 2, None)]
    assert scored(lacking, absent="wrong") == {"one": (2, 0.3, 0), "two": (2, 0, 0)}
    assert scored(WHOLE) == SCORES
    assert scored(lacking, absent="wrong") == SCORES
    assert scored(lacking, absent="wrong", replace=True) == {"one": (2, 0.3, 0), "two": (2, 0, 0)}


def test_without_a_dataset_column_an_id_must_be_in_one_dataset(scored):
    columns = ("id", "reply")
    assert scored([(1, "B"), (3, "0")], columns=columns) == {
        "one": (1, 0.6, 1),
        "two": (1, 0.75, 1),
    }
    with pytest.raises(InputError, match="one and two each have the item"):
        scored([(2, "A")], None, columns)
    assert scored([(2, "A")], None, columns, dataset_name="one")["one"] == SCORES["one"]


def test_rows_of_a_dataset_that_was_not_given_are_never_put_in_another(scored):
    one = {"one": DATASETS["one"]}
    with pytest.raises(InputError, match='rows of the dataset "two"'):
        scored(WHOLE, one)
    assert scored(WHOLE, one, dataset_name="one") == {"one": SCORES["one"]}
    with pytest.raises(InputError, match='rows of the dataset "one"'):
        scored([("one", 2, "A")], {"two": DATASETS["two"]})


def test_a_dataset_under_another_name_is_known_by_its_ids(scored):
    assert (
        scored([("english" if name == "two" else name, *rest) for name, *rest in WHOLE]) == SCORES
    )


def test_a_new_run_needs_a_dataset(scored):
    with pytest.raises(InputError, match="no dataset yet"):
        scored(WHOLE, None)


def test_a_part_with_more_samples_keeps_the_first(tmp_path):
    def add(item, samples):
        own = {"model": "m", "prompt": "p", "item": item, "order": 0, "study": "free", "reply": "B"}
        rows = [own | {"sample": sample} for sample in samples]
        return score(DATASETS["one"], rows, tmp_path, report=False).scores.iloc[0]

    add(1, [None])
    assert add(2, [1, 2])[["replies", "missing"]].tolist() == [3, 1]
