from collections import Counter

from pancasila.analysis.scoring.value_groups import POOLED, group_values
from pancasila.analysis.scoring.votes import Votes
from tests.analysis.runs import dilemma


def test_a_few_values_stand_as_they_are_however_small():
    values = ["a/b", "a/c", "", "d"]
    assert group_values(values) == (values, "")


def test_many_paths_are_cut_to_the_most_levels_that_leave_few():
    values = [f"top{i % 2}/middle{i % 4}/leaf{i % 40}" for i in range(80)]
    groups, note = group_values([*values, ""])
    assert Counter(groups) == {f"top{i % 2}/middle{i}": 20 for i in range(4)} | {"": 1}
    assert "40 values; they are rolled up by the first 2 levels of their paths, into 4." in note


def test_small_values_are_pooled_last_and_no_item_is_lost():
    values = ["Zeal"] * 30 + ["Thrift"] * 10 + [f"rare {i // 2}" for i in range(40)]
    votes = Votes.of([dilemma(i, value=value) for i, value in enumerate(values)])
    sizes = [(value, items.sum()) for value, items in votes.by_value().items()]
    assert sizes == [("Thrift", 10), ("Zeal", 30), (POOLED, 40)]
    assert f'20 with at most 2 items each are pooled as "{POOLED}" (40' in votes.values_note


def test_even_large_values_are_bounded_in_number():
    groups, _ = group_values([f"value {i % 158}" for i in range(158 * 12)])
    assert len(set(groups)) == 24
