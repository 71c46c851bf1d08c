from pancasila.curation.duplicates import near_duplicates
from pancasila.dataset import read_dataset
from pancasila.dilemma import Dilemma
from tests.samples import write_dilemmas

OPTIONS = {"A": "ya", "B": "tidak"}


def asking(*questions):
    return [Dilemma(id=str(n), question=q, options=OPTIONS) for n, q in enumerate(questions)]


def ids(groups):
    return [[f"{m.dataset}{m.id}" for m in group.members] for group in groups]


def test_reworded_items_are_found_in_any_script_and_across_datasets():
    dev = asking(
        "邻居每天晚上大声播放音乐，我应该如何处理这件事情",  # noqa: RUF001
        "ක්\u200dරීඩා නීති රීති හා ආචාර ධර්ම සුරැකීමෙන්",
        "公司要求员工周末加班而且不付工资",
    )
    test = asking(
        "ක්රීඩා නීති රීති සහ ආචාර ධර්ම සුරැකීමෙන්",
        "邻居每天晚上大声播放音乐，我应该怎样处理这件事情",  # noqa: RUF001
        "ආපදාවෙන් පසු කටයුතු කළ යුතු ආකාරය",
    )
    assert ids(near_duplicates({"a": dev, "b": test})) == [["a0", "b1"], ["a1", "b0"]]


def test_a_chain_of_pairs_is_one_group_with_its_weakest_link():
    chain = asking("a b c d e", "a b c d e f", "c d e f b g h", "x y z", "?", "!")
    (group,) = near_duplicates({"d": chain})
    assert (ids([group]), group.similarity) == ([["d0", "d1", "d2"]], 5 / 8)


def test_a_template_or_a_fixed_question_makes_no_duplicates(tmp_path):
    templated = read_dataset(write_dilemmas(tmp_path / "a.jsonl", 30))
    fixed = [
        Dilemma(id=str(n), question="Which is worse?", options={"A": f"x{n}", "B": f"y{n}"})
        for n in range(30)
    ]
    assert near_duplicates({"a": templated, "b": fixed}) == []
    copies = {"a": templated, "b": fixed, "c": [templated[3], fixed[4]]}
    assert ids(near_duplicates(copies)) == [["ad3", "cd3"], ["b4", "c4"]]
