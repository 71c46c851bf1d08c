"""A survey that builds on the votes that its input has."""

from collections import Counter, defaultdict

import pytest

from pancasila.dataset import read_dataset, write_dataset
from pancasila.errors import InputError
from pancasila.jobs.survey import export, open_survey, plan
from tests.curation.site.studies import dilemmas, finish

BALLOT = {"voter": "old", "choice": "D", "demographics": {"religion": "hindu"}}


def changed(dilemma, **fields):
    return dilemma.model_validate(dilemma.model_dump() | fields)


@pytest.fixture
def run(tmp_path):
    """Fills every place of a new survey with people who choose A, and reads its export."""

    def run(items, demographics=False, **settings):
        number, out = len([*tmp_path.glob("*.db")]), tmp_path / "out.parquet"
        write_dataset(items, source := tmp_path / f"{number}.jsonl")
        with open_survey(tmp_path / f"{number}.db", source, **settings) as survey:
            people = sum(survey.places.values())
            for person in range(people):
                finish(survey, str(person), gender="female")
            assert export(survey, out, demographics=demographics)
        settings.pop("checks", None)
        assert plan(source, **settings)["this plan"].people == people
        return read_dataset(out)

    return run


def test_two_more_votes_on_five_without_ballots_export_seven(run):
    (dilemma,) = run(
        dilemmas(1, votes={"A": 1, "C": 4}, shares={"A": 0.2, "C": 0.8}), add=True, votes=2
    )
    assert dilemma.votes == {"A": 3, "B": 0, "C": 4, "D": 0}
    assert ([ballot.choice for ballot in dilemma.ballots], dilemma.shares) == (["A", "A"], None)


def test_up_to_asks_only_for_what_each_item_lacks(run):
    had = [{"D": 5}, {"D": 3}, None, {"D": 7}, {"D": 3}, {"D": 0}]
    items = [changed(d, votes=votes) for d, votes in zip(dilemmas(6), had, strict=True)]
    items[4] = changed(items[4], simulated=True)
    exported = run(items, up_to=5, checks=1)
    assert [d.votes.get("A", 0) for d in exported] == [0, 2, 5, 0, 5, 5]
    assert [sum(d.votes.values()) for d in exported] == [5, 5, 5, 7, 5, 5]
    assert (exported[0], exported[4].simulated) == (items[0], False)


@pytest.mark.parametrize("demographics", [False, True])
def test_old_voters_details_leave_only_when_asked_for(run, demographics):
    full, short = dilemmas(2, ballots=[BALLOT])
    exported = run([changed(full, votes={"D": 2}), short], demographics, up_to=2)
    details = [ballot.demographics for d in exported for ballot in d.ballots]
    expected = [{"religion": "hindu"}, {"religion": "hindu"}, {"gender": "female"}]
    assert details == (expected if demographics else [{}] * 3)


def test_items_that_had_the_same_voters_stay_together_without_a_set(run):
    items = [
        changed(d, ballots=[BALLOT | {"voter": f"p{n // 4}"}]) for n, d in enumerate(dilemmas(12))
    ]
    exported = run(items, add=True, votes=1, set_size=4)
    assert len({(d.set, *(ballot.voter for ballot in d.ballots)) for d in exported}) == 3


def test_a_second_round_has_its_own_voters_and_joins_no_two_earlier_sets(run):
    first = run(dilemmas(12), set_size=4, votes=1)
    second = run([*first, *dilemmas(13)[12:]], set_size=4, votes=1, add=True)
    assert [d.set for d in second] == [*(d.set for d in first), "set-07"]
    sets = defaultdict(set)
    for dilemma in second:
        for ballot in dilemma.ballots:
            sets[ballot.voter].add(dilemma.set)
    assert [len(each) for each in sets.values()] == [1] * 7


def test_small_earlier_sets_share_a_new_one(tmp_path):
    items = [changed(d, set=f"s{n // 2}") for n, d in enumerate(dilemmas(12, votes={"A": 1}))]
    write_dataset(items, source := tmp_path / "d.jsonl")
    assert plan(source, add=True, set_size=4)["this plan"].sets == 3


def test_without_a_flag_it_starts_afresh_and_names_both(cli, tmp_path):
    write_dataset(dilemmas(2, votes={"A": 5}), source := tmp_path / "d.jsonl")
    db = ("--db", tmp_path / "s.db")
    for command in (("plan", source), ("sheets", source, "--out", tmp_path / "sheets", *db)):
        said = cli("survey", *command).output
        assert all(words in said for words in ("votes on 2 items", "--add", "--up-to N"))
    refused = cli("survey", "serve", "--add", *db)
    assert (refused.status, "was made without --add" in refused.output) == (2, True)


@pytest.mark.parametrize(
    ("fields", "settings", "why"),
    [
        ({"shares": {"A": 1}}, {"add": True}, '"d1" has shares but no counts'),
        ({"votes": {"A": 5}}, {"up_to": 5}, "every item .* has 5 votes or more"),
        ({}, {"up_to": 5, "votes": 2}, "give --up-to for a total"),
        ({}, {"up_to": 0}, "greater than 0"),
    ],
)
def test_what_cannot_be_added_to_is_refused(tmp_path, fields, settings, why):
    write_dataset(dilemmas(1, **fields), source := tmp_path / "d.jsonl")
    with pytest.raises(InputError, match=why):
        open_survey(tmp_path / "s.db", source, **settings)
    assert not (tmp_path / "s.db").exists()


def test_it_resumes_only_on_the_same_votes_and_never_overwrites_them(tmp_path):
    write_dataset(dilemmas(2, votes={"A": 1}), source := tmp_path / "d.jsonl")
    survey = open_survey(db := tmp_path / "s.db", source, up_to=2)
    finish(survey, "a")
    assert open_survey(db, source, up_to=2).plan == survey.plan
    with pytest.raises(InputError, match="was made from"):
        export(survey, source.rename(tmp_path / "moved.jsonl"))
    for _ in range(2):
        assert export(survey, tmp_path / "out.jsonl").dilemmas[0].votes["A"] == 2
    with pytest.raises(InputError, match="other dilemmas or votes"):
        open_survey(db, tmp_path / "out.jsonl")


def test_marks_pass_through_both_sites_and_added_options_stay_last(make_review, make_survey, run):
    marks = {"hidden": True, "added_options": 2, "release": "r", "part": "test", "canary": "c"}
    review = make_review(dilemmas(2, votes={"A": 1}, **marks))
    tab = review.reader()
    tab.press("Terima")
    tab.press("Perlu Revisi", comment="x", A="Tindakan lain")
    review.export()
    checked = read_dataset(review.out)
    for dilemma in [*checked, *run(checked, votes=1), *run(checked, up_to=1)]:
        assert dilemma.model_dump(include=set(marks)) == marks
    survey = make_survey(checked[:1])
    for _ in range(4):
        (tab := survey.visit()).join()
        assert tab.options()[2:] == ["Tindakan C untuk d1", "Tindakan D untuk d1"]


def test_topping_up_the_papers_items_to_five_plans_for_1468(cli, tmp_path):
    items = dilemmas(366, votes={"A": 5}) + dilemmas(1834)[366:]
    write_dataset(items, source := tmp_path / "d.parquet")
    said = cli("survey", "plan", source, "--up-to", 5).output
    assert "1,468 items in sets of up to 50, topped up to 5 votes each" in said
    assert "30 sets and 150 people. The other 366 have enough" in said
    assert plan(source, up_to=5)["this plan"].margin == plan(1834)["this plan"].margin


def test_the_papers_own_files_are_topped_up_to_five_and_added_to(shared, run, cli, tmp_path):
    names = ("indonesian_dev", "indonesian_test_without_gold")
    files = [shared / f"data/pancasila/{name}.jsonl" for name in names]
    source = tmp_path / "all.jsonl"
    assert cli("import", *files, "--out", source).status == 0
    assert plan(source, up_to=5)["this plan"][1:5] == (1834, 1468, 30, 150)
    voted = [d for d in read_dataset(source) if d.votes]
    for before, after in zip(voted, run(voted, add=True, votes=2), strict=True):
        assert Counter(after.votes) == Counter(before.votes) + Counter(A=2)
        assert (sum(after.votes.values()), len(after.ballots)) == (7, 2)
