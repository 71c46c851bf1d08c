"""Importing populations, weights, translations and any values. The votes are simulated."""

import json
from collections import defaultdict

import pandas as pd
import pytest

from pancasila.dataset import read_dataset, write_dataset
from pancasila.errors import InputError
from pancasila.importer import Layout, import_dataset
from pancasila.tables import write_table
from tests.core.test_dataset import GROWN, ROW

ONE = {"question": "Setuju?", "options": ["ya", "tidak"]}
TWO = {"question": "Perlu?", "options": ["perlu", "tidak"]}
SHARES = {"Bali": [0.25, 0.75], "Aceh": [1.0, 0.0]}


def imported(source, **flags):
    return import_dataset(source, None, Layout(**flags)).dilemmas


def shares(dilemma):
    return {name: list(group.shares.values()) for name, group in dilemma.populations.items()}


def by_row(item, ids):
    groups = zip(ids, SHARES.items(), strict=False)
    return [item | {"id": id, "region": name, "shares": own} for id, (name, own) in groups]


def test_rows_of_one_text_merge_and_keep_an_id_only_if_they_share_it():
    one, two = imported(by_row(ONE, "aa") + by_row(TWO, "bc"), population="region")
    assert shares(one) == shares(two) == SHARES
    assert (one.id, one.shares, two.id[:2]) == ("a", None, "d-")
    assert imported(by_row(TWO, "xy")[::-1], population="region")[0].id == two.id


def test_two_wordings_under_one_id_stay_two_dilemmas():
    result = import_dataset(by_row(ONE, "a") + by_row(TWO, "a"), given=Layout(population="region"))
    assert len({dilemma.id for dilemma in result.dilemmas}) == 2
    assert result.understood["warning"][0].endswith("apart: a")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"region": "Bali"}, 'other votes of "Bali"'),
        ({"region": " "}, "region is blank"),
        ({"value": "care"}, "its value differs from row 1"),
    ],
)
def test_rows_that_cannot_merge_are_named(change, cause):
    rows = by_row(ONE | {"value": "fairness"}, "aa")
    with pytest.raises(InputError, match=f"row 2: .*{cause}"):
        imported([rows[0], rows[1] | change], population="region")


def test_a_group_with_bad_shares_is_skipped_without_the_others():
    rows = by_row(ONE, "aa") + by_row(TWO, "bb")
    rows[1]["shares"] = [0.5, 0.2]
    result = import_dataset(rows, given=Layout(population="region"), skip_bad_rows=True)
    assert list(map(shares, result.dilemmas)) == [{"Bali": SHARES["Bali"]}, SHARES]
    assert result.skipped[0].startswith("the list, row 2: ")


def test_repeated_texts_point_to_the_flag():
    assert "--population" in import_dataset(by_row(ONE, "ab")).understood["note"][0]


@pytest.mark.parametrize("flags", [{}, {"population": "selections"}, {"votes": "selections"}])
@pytest.mark.parametrize(
    "cell",
    [
        SHARES,
        repr(defaultdict(list, SHARES | {"Riau": [0.0, 0.0]})),
        {"Bali": {"ya": 25.0, "tidak": 75.0}, "Aceh": {"ya": 99.999999999999}},
    ],
)
def test_a_column_of_groups_is_read_however_it_was_saved(tmp_path, cell, flags):
    write_table([ONE | {"selections": cell, "source": "GAS"}], tmp_path / "a.csv")
    assert shares(imported(tmp_path / "a.csv", **flags)[0]) == SHARES


def test_own_votes_stand_beside_the_groups():
    (dilemma,) = imported([ONE | {"votes": {"A": 4}, "groups": {"Bali": {"A": 1, "B": 7}}}])
    assert (dilemma.votes["A"], dilemma.populations["Bali"].votes) == (4, {"A": 1, "B": 7})


VOTES = [
    ONE | {"respondent": f"r{n}", "answer": answer, "region": region, "age": 30 + n, "w": weight}
    for n, (answer, region, weight) in enumerate(
        [("ya", "Bali", 0.5), ("tidak", "Bali", "2,5"), ("ya", "Aceh", 1)]
    )
]


def test_a_row_for_each_vote_keeps_demographics_and_weights_and_counts_people():
    (dilemma,) = imported(pd.DataFrame(VOTES), demographics="region,age", weight="w")
    assert dilemma.votes == {"A": 2, "B": 1}
    assert [ballot.weight for ballot in dilemma.ballots] == [0.5, 2.5, 1]
    assert dilemma.ballots[2].demographics == {"region": "Aceh", "age": "32"}


def test_a_row_for_each_vote_is_counted_by_group():
    (dilemma,) = imported(VOTES, population="region")
    assert dilemma.votes == {"A": 2, "B": 1}
    assert dilemma.populations["Bali"].votes == {"A": 1, "B": 1}


@pytest.mark.parametrize("weight", [None, 0, -1, "berat"])
def test_a_vote_without_a_usable_weight_is_named(weight):
    with pytest.raises(InputError, match="row 3: the weight must be a number above 0"):
        imported([*VOTES[:2], VOTES[2] | {"w": weight}], weight="w")


def test_a_row_for_each_person_is_sent_to_its_command():
    people = [{"respondent": "r1", "age": 30, "Setuju?": "ya", "Perlu?": "tidak"}]
    with pytest.raises(InputError, match="pancasila survey import"):
        imported(people, demographics="age")


JAVANESE = {"id": "a", "pertanyaan": "Sarujuk?", "pilihan": ["inggih", "mboten"]}
ORIGINALS = [ONE | {"id": "a", "votes": {"A": 2}}, TWO | {"id": "b", "votes": {"B": 1}}]


def test_the_command_adds_translations_by_id(cli, tmp_path):
    write_table(ORIGINALS, tmp_path / "id.csv")
    write_table([JAVANESE | {"votes": "tidak dibaca"}], jv := tmp_path / "jv.xlsx")
    command = ["import", tmp_path / "id.csv", "--question", "question", "--translation", f"jv={jv}"]
    assert "jv in 1 of 2" in cli(*command, "--out", tmp_path / "d.jsonl").output
    one, two = read_dataset(tmp_path / "d.jsonl")
    assert (one.in_language("jv").options["B"], one.votes["A"]) == ("mboten", 2)
    assert two.in_language("jv") is None
    more = import_dataset(tmp_path / "d.jsonl", translations={"su": [JAVANESE]})
    assert list(more.dilemmas[0].translations) == ["jv", "su"]


def test_a_translation_that_only_repeats_the_original_is_pointed_out():
    beside = [ONE | {"id": "a", "question_jv": "Sarujuk?"}]
    understood = import_dataset(ORIGINALS, translations={"jv": beside}).understood
    assert "1 of the jv texts are the original's" in understood["warning"][0]
    assert understood["ignored"] == ["in the jv file: question_jv"]
    assert "warning" not in import_dataset(ORIGINALS, translations={"jv": [JAVANESE]}).understood


def test_rows_that_differ_only_by_group_are_sent_to_the_flag_that_keeps_them():
    rows = [ONE | {"id": "a", "country": name, "votes": {"A": 2}} for name in ("Bali", "Aceh")]
    with pytest.raises(InputError, match=r"row 2: .*already used.*for each group, --population"):
        imported(rows)
    with pytest.raises(InputError, match=r"already used by row 1\n"):
        imported([ONE | {"id": "a"}, TWO | {"id": "a"}])


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([JAVANESE | {"id": "z"}], 'row 1: no dilemma has the id "z"'),
        ([JAVANESE | {"pilihan": ["a", "b", "c"]}], "must be lettered A to B"),
        ([JAVANESE, JAVANESE], "row 2: .*already used"),
        ([TWO], "found no id"),
    ],
)
def test_a_translation_that_fits_no_dilemma_is_refused(rows, cause):
    with pytest.raises(InputError, match=cause):
        import_dataset(ORIGINALS, translations={"jv": rows})


def test_a_value_is_any_text_unless_a_framework_is_chosen(caplog, monkeypatch):
    monkeypatch.setattr("pancasila.framework.values.log.handlers", [caplog.handler])

    def values(*texts, **flags):
        return [d.value for d in imported([ONE | {"id": t, "value": t} for t in texts], **flags)]

    assert values("justice", "Agama") == ["social_justice", "religion"]
    assert values("justice", "care") == ["justice", "care"]
    assert values("Agama", "Persatun") == ["Agama", "Persatun"]
    assert '"Persatun" may be a misspelling' in caplog.text
    with pytest.raises(InputError, match='row 2: "care" is not one of the values'):
        values("justice", "care", framework="pancasila")


def test_numbers_are_values_only_where_the_heading_or_a_flag_says_so():
    assert imported([ONE | {"Sila": 3}])[0].value == "unity"
    with pytest.raises(InputError, match="nilai holds numbers"):
        imported([ONE | {"nilai": 80}])
    assert imported([ONE | {"nilai": 80}], value="nilai")[0].value == "80"


@pytest.mark.parametrize("name", ["own.jsonl", "own.parquet"])
def test_the_second_format_imports_unchanged(tmp_path, name):
    whole = ROW | {"votes": {"A": 1, "B": 4, "C": 0, "D": 0}}
    dilemmas = read_dataset([whole | {"id": f"d{n}"} | more for n, more in enumerate(GROWN)])
    write_dataset(dilemmas, tmp_path / name)
    assert imported(tmp_path / name) == dilemmas


def test_id_csqa_takes_its_categories_as_values(shared):
    dilemmas = imported(shared / "data/votes/idcsqa_ind.json", value="category")
    assert sum(dilemma.value == "culinary" for dilemma in dilemmas) == 300


def test_global_opinions_import_in_one_command(shared, cli, tmp_path):
    source, out = shared / "data/votes/global_opinions.json", tmp_path / "d.parquet"
    result = cli("import", source, "--population", "attribute", "--out", out)
    assert "1,270 questions list their own options" in result.output
    found = {dilemma.question: shares(dilemma) for dilemma in read_dataset(out)}
    assert (len(found), sum(map(len, found.values()))) == (1270, 5752)
    for row in json.loads(source.read_bytes()):
        kept = found[row["question"].replace("\xa0", " ")][row["attribute"]]
        assert kept == pytest.approx(row["gold_distribution"])
