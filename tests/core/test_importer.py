import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pancasila.dataset import read_dataset, write_dataset
from pancasila.dilemma import Dilemma
from pancasila.errors import InputError
from pancasila.importer import Layout, import_dataset
from pancasila.tables import write_table

TEXTS = ["Menolak, tegas", "Mengalah", "Menunda", "Berunding"]
OPTIONS = dict(zip("ABCD", TEXTS, strict=True))
ANSWERS = ["ABBBD", "CCCCC", "AABCD"]
COUNTS = [{letter: row.count(letter) for letter in "ABCD"} for row in ANSWERS]
BASE = {"question": "Apa?", "options": OPTIONS}


@pytest.fixture
def run(tmp_path):
    def save_and_import(rows, name="in.jsonl", **flags):
        if name.endswith(".json"):
            (tmp_path / name).write_text(json.dumps(rows))
        else:
            write_table(rows, tmp_path / name)
        return import_dataset(tmp_path / name, None, Layout(**flags))

    return save_and_import


def rows_of(fields, items=ANSWERS):
    return [BASE | {"question": f"Apa {n}?"} | fields(item) for n, item in enumerate(items)]


def counts(answers):
    return [answers.count(letter) for letter in "ABCD"]


def columns(pattern, cells, marks="ABCDE"):
    return {pattern.format(mark): cell for mark, cell in zip(marks, cells, strict=False)}


def votes(imported):
    return [dilemma.votes for dilemma in imported.dilemmas]


@pytest.mark.parametrize("name", ["in.jsonl", "in.csv"])
@pytest.mark.parametrize(
    "options",
    [
        OPTIONS,
        dict(reversed(columns("Pilihan {}", TEXTS).items())),
        columns("option_{}", [*TEXTS, None], "12345"),
        columns("jawaban_{}", TEXTS, "abcd"),
        {"pilihan_jawaban": TEXTS},
        {"pilihan_jawaban": dict(reversed(columns("{}", TEXTS, "abcd").items()))},
        {"answers": TEXTS},
        {"choices": [f"{letter}. {text}" for letter, text in reversed(OPTIONS.items())]},
        {"choices": {"label": list("DCBA"), "text": TEXTS[::-1]}},
        {"choices": [{"label": letter, "text": text} for letter, text in OPTIONS.items()]},
        {"opsi": "\n".join(f"({letter}) {text}" for letter, text in OPTIONS.items())},
        {"opsi": " ".join(f"{letter}. {text}" for letter, text in OPTIONS.items())},
        {"opsi": " | ".join(TEXTS)},
        {"options": repr(TEXTS)},
        {"options": "[" + " ".join(map(repr, TEXTS)) + "]"},
    ],
)
def test_options_in_any_layout_are_the_same_options(run, options, name):
    (dilemma,) = run([{"pertanyaan": "Apa?"} | options], name).dilemmas
    assert dilemma.options == OPTIONS


@pytest.mark.parametrize("name", ["in.jsonl", "in.csv"])
@pytest.mark.parametrize(
    "fields",
    [
        lambda a: {"votes": Counter(a)},
        lambda a: {"votes": counts(a)},
        lambda a: {"votes": Counter(OPTIONS[letter] for letter in a)},
        lambda a: {"votes": ", ".join(f"{k}: {n}" for k, n in Counter(a).items())},
        lambda a: {"human_distribution": counts(a)},
        lambda a: columns("votes_{}", counts(a)),
        lambda a: columns("{}_count", counts(a)),
        lambda a: columns("votes_{}", counts(a), "1234"),
        lambda a: columns("Jumlah {}", [n or None for n in counts(a)]),
        lambda a: columns("{}", counts(a)),
        lambda a: {"jawaban_responden": list(a.lower())},
        lambda a: {"human_answers": "; ".join(a)},
        lambda a: {"answers": a},
        lambda a: {"labels": [OPTIONS[letter] for letter in a]},
        lambda a: {"votes": ["ABCD".index(letter) for letter in a]},
        lambda a: {"votes": ["ABCD".index(letter) + 1 for letter in a]},
        lambda a: {"annotations": [{"annotator": n, "answer": x} for n, x in enumerate(a)]},
        lambda a: {"answers": columns("annotator_{}", a, "12345")},
        lambda a: columns("annotator_{}", a, "12345") | {"answer": "A", "annotator_1_age": 30},
        lambda a: columns("Responden {}", [f"{x}. {OPTIONS[x]}" for x in a], "12345"),
        lambda a: columns("rater{}", ["ABCD".index(x) + 1 for x in a], "12345"),
        lambda a: columns("vote_{}", a, "12345"),
        lambda a: columns("rater_{}", ["ABCD".index(x) + 1 for x in a]),
        lambda a: {"survey_responses": "; ".join(OPTIONS[letter] for letter in a)},
        lambda a: {"votes": list(a), "shares": [n / 5 for n in counts(a)], "total_votes": 5},
        lambda a: {"options": [{"text": OPTIONS[x], "votes": a.count(x)} for x in "ABCD"]},
    ],
)
def test_votes_in_any_layout_are_the_same_counts_and_no_ballots(run, fields, name):
    imported = run(rows_of(fields), name)
    assert votes(imported) == COUNTS
    assert not any(dilemma.ballots for dilemma in imported.dilemmas)


@pytest.mark.parametrize(
    "fields",
    [
        lambda a: {"votes": {x: a.count(x) / 5 for x in a}},
        lambda a: {"distribusi": [f"{20 * n}%" for n in counts(a)]},
        lambda a: columns("persen_{}", [20 * n for n in counts(a)]),
        lambda a: columns("share_{}", [str(n / 5).replace(".", ",") for n in counts(a)]),
    ],
)
def test_shares_stay_shares(run, fields):
    first = run(rows_of(fields), "in.csv").dilemmas[0]
    assert (first.votes, first.shares) == (None, {"A": 0.2, "B": 0.6, "C": 0, "D": 0.2})


@pytest.mark.parametrize("name", ["in.csv", "in.tsv", "in.xlsx", "in.json", "in.parquet"])
def test_an_indonesian_table_imports_from_every_format(run, name):
    row = {
        "No": 7,
        "Nilai": "Keadilan Sosial",
        "Skenario": "Ada.",
        "Pertanyaan": "Apa?",
        "URL": "x",
    }
    modes = {"TKI": ["Competing", "akomodasi", "avoiding", "Kolaborasi"]}
    imported = run([row | OPTIONS | modes | columns("Suara {}", [1, 3, 0, 1])], name)
    tki = {"A": "competing", "B": "accommodating", "C": "avoiding", "D": "collaborating"}
    assert imported.dilemmas == [
        Dilemma(id="7", value="social_justice", scenario="Ada.", votes=COUNTS[0], tki=tki, **BASE)
    ]
    assert imported.understood["ignored"] == ["URL"]


def test_the_value_may_be_a_key_a_marked_column_or_the_files_name(run):
    one, other = rows_of(lambda a: {})[:2]
    marked = [one | {"agama": 1, "persatuan": 0}, other | {"agama": None, "persatuan": "x"}]
    for rows in ({"agama": [one], "persatuan": [other]}, marked):
        assert [d.value for d in run(rows, "in.json").dilemmas] == ["religion", "unity"]
    assert run([one], "keadilan_sosial.csv").dilemmas[0].value == "social_justice"


def test_rows_may_differ_in_options_and_votes(run):
    rows = rows_of(lambda a: columns("annotator_{}", a, "12345"), ["ABBBD", "AB-BD", "B", ""])
    rows[2]["options"] = ["ya", "tidak"]
    imported = run(rows, "in.csv")
    assert votes(imported) == [COUNTS[0], COUNTS[0] | {"B": 2}, {"A": 0, "B": 1}, None]


def test_named_people_become_ballots_and_slots_only_on_request(run):
    people = [{"ani": "A", "budi": "B"}, {"budi": "B", "citra": "C"}]
    imported = run(rows_of(lambda cell: {"answers": cell}, people))
    assert [{b.voter: b.choice for b in d.ballots} for d in imported.dilemmas] == people
    slots = rows_of(lambda a: columns("annotator_{}", a, "12345"))
    assert "--votes-as ballots" in run(slots).understood["votes"][-1]
    assert run(slots, votes_as="ballots").dilemmas[0].ballots[4].voter == "annotator_5"


def test_a_row_for_each_vote_becomes_a_row_for_each_dilemma(run):
    rows = [
        BASE | {"id": n, "worker_id": f"w{n}{k}", "answer": letter, "seconds": k}
        for n, answers in enumerate(ANSWERS)
        for k, letter in enumerate(answers)
    ]
    imported = run(rows, "in.csv")
    assert votes(imported) == COUNTS
    assert imported.dilemmas[1].ballots[0].voter == "w10"
    rows[3]["question"] = "Lain?"
    with pytest.raises(InputError, match="row 5: question differs"):
        run(rows, "in.csv")


@pytest.mark.parametrize(
    "key", [{"answer": "B"}, {"label": 2}, {"answers": ["A", "C"]}, {"labels": [0, 1, 0, 0]}]
)
def test_an_answer_key_is_not_taken_for_votes(run, key):
    imported = run([BASE | key])
    assert votes(imported) == [None]
    assert "answer key" in imported.understood["note"][0]


@pytest.mark.parametrize(
    ("row", "flag", "flags", "expected"),
    [
        (BASE | {"votes": [1, 2, 2]}, "--first-option", {"first_option": 1}, [1, 2, 0, 0]),
        (BASE | {"votes": [1, 2, 2]}, "--first-option", {"first_option": 0}, [0, 1, 2, 0]),
        (BASE | {"votes": [1, 3, 0, 1]}, "--votes-as", {"votes_as": "counts"}, [1, 3, 0, 1]),
        (BASE | {"votes": [1, 3, 0, 1]}, "--votes-as", {"votes_as": "answers"}, [1, 2, 0, 1]),
        (BASE | {"votes": [70, 30, 0, 0]}, "--votes-as", {"votes_as": "counts"}, [70, 30, 0, 0]),
        (BASE | {"votes": "AB", "answers": "BB"}, "--votes", {"votes": "answers"}, [0, 2, 0, 0]),
        ({"soal": "Apa?", "A": 2, "B": 3}, "--options", {"fixed_options": "ya,tidak"}, [2, 3]),
    ],
)
def test_what_is_ambiguous_is_refused_until_a_flag_settles_it(run, row, flag, flags, expected):
    with pytest.raises(InputError, match=flag):
        run([row])
    assert list(run([row], **flags).dilemmas[0].votes.values()) == expected


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"votes": {"E": 1}}, r'vote "E" is not one of this dilemma\'s options \(A to D\)'),
        ({"votes": {"A": 2.5}}, '"2.5" is not a plain whole number'),
        ({"votes": {"A": "1.000"}}, '"1.000" is not a plain whole number'),
        ({"votes": {"A": "dua"}}, '"dua" is not a number'),
        ({"votes": {"A": 1, "a": 2}}, "one option twice"),
        ({"votes": [1, 4]}, "4 options but 2 vote figures"),
        ({"options": ["x", "", "y", "z"]}, "option B is blank"),
        ({"options": {"A": "x", "C": "y"}}, "without a gap"),
        ({"options": ["x", "#NAME?"]}, "spreadsheet error"),
        ({"options": '{"A": "x", "A": "y", "B": "z"}'}, "repeat a key"),
        ({"question": None}, "question"),
        ({"question": "Apa 0?"}, "same dilemma as row 2"),
    ],
)
def test_a_bad_row_is_refused_with_file_row_and_cause(run, change, cause):
    rows = rows_of(lambda a: {"votes": Counter(a)})
    rows[2] |= change
    with pytest.raises(InputError, match=f"in.csv, row 4: .*{cause}"):
        run(rows, "in.csv")


def test_four_answers_to_four_options_are_not_taken_for_counts(run):
    numbers = [[1, 2, 2, 4], [3, 3, 2, 1]]
    raters = run(rows_of(lambda row: columns("annotator_{}", row), numbers))
    assert votes(raters)[0] == {"A": 1, "B": 2, "C": 0, "D": 1}
    with pytest.raises(InputError, match="--votes-as"):
        run(rows_of(lambda row: {"answers": row}, numbers))


def test_nested_fields_are_found(run):
    row = {"data": BASE | {"annotations": {"answers": list("ABBBD"), "majority": "B"}}}
    assert votes(run([row])) == COUNTS[:1]


def test_a_question_in_two_languages_needs_a_choice(run):
    with pytest.raises(InputError, match="choose with --question"):
        run([BASE | {"pertanyaan": "Apa?"}])


def test_a_blank_count_is_not_zero_in_a_file_that_writes_its_zeros(run):
    rows = rows_of(lambda a: columns("votes_{}", counts(a)))
    rows[2]["votes_A"] = "n/a"
    with pytest.raises(InputError, match="row 4: a count is missing"):
        run(rows, "in.csv")
    assert votes(run(rows, "in.csv", votes_as="counts"))[2] == COUNTS[2] | {"A": 0}


def test_flags_map_any_column_in_any_order(run):
    row = {"k": "x1", "t": {"q": "Apa?"}, "o": TEXTS} | columns("tally {}", [1, 0, 3, 1], "DCBA")
    imported = run([row], id="k", question="t.q", options="o", votes="tally*")
    assert imported.dilemmas == [Dilemma(id="x1", votes=COUNTS[0], **BASE)]
    with pytest.raises(InputError, match='--question: there is no column "nope"'):
        run([row], question="nope")


def test_invented_ids_survive_sorting_new_votes_and_another_format(run):
    before = run(rows_of(lambda a: {})).dilemmas
    after = run(rows_of(lambda a: {"votes": a})[:0:-1], "in.xlsx").dilemmas
    assert [d.id for d in after] == [before[2].id, before[1].id]


@pytest.mark.parametrize("name", ["own.jsonl", "own.parquet"])
def test_our_own_format_imports_unchanged(tmp_path, name):
    ballots = [{"voter": "v1", "choice": "B", "demographics": {"age": "30"}}]
    voted = Dilemma(
        id="v", set="s1", ballots=ballots, votes={"A": 0, "B": 1, "C": 0, "D": 0}, **BASE
    )
    shared = Dilemma(id="s", shares={"A": 0.5, "B": 0.5, "C": 0, "D": 0}, **BASE)
    write_dataset(dilemmas := [*read_dataset("sample")[:3], voted, shared], tmp_path / name)
    assert import_dataset(tmp_path / name).dilemmas == dilemmas
    with pytest.raises(InputError, match="the file being imported"):
        import_dataset(tmp_path / name, tmp_path / name)


def test_the_command_writes_a_dataset_and_says_what_it_understood(cli, tmp_path):
    rows = rows_of(lambda a: {"suara": a, "sumber": "x", "skenario": "[red]\x1b[2J"})
    write_table(rows, tmp_path / "in.csv")
    result = cli("import", str(tmp_path / "in.csv"), "--out", str(tmp_path / "out.parquet"))
    assert result.status == 0
    assert [d.votes for d in read_dataset(tmp_path / "out.parquet")] == COUNTS
    for said in ("suara (each person's answer", "ignored   sumber", "3 dilemmas", r"[red]\x1b[2J"):
        assert said in result.output


def test_id_csqa_imports_with_no_flag_and_its_workers_ballots(shared):
    source = shared / "data/votes/idcsqa_ind.json"
    dilemmas = import_dataset(source).dilemmas
    assert len(dilemmas) == 1498
    for dilemma, raw in zip(dilemmas, json.loads(source.read_bytes()), strict=True):
        assert {ballot.voter: ballot.choice for ballot in dilemma.ballots} == raw["answers"]
        assert list(dilemma.options.values()) == [text.strip() for text in raw["choices"]["text"]]


NLI = Layout(
    scenario="example.premise",
    question="example.hypothesis",
    fixed_options="entailment,neutral,contradiction",
    votes="label_count",
)
ABDUCTIVE = Layout(scenario="example.obs*", fixed_question="Why?", options="example.hyp*")


@pytest.mark.parametrize(
    ("name", "flags"), [("snli", NLI), ("mnli_m", NLI), ("alphanli", ABDUCTIVE)]
)
def test_chaos_nli_imports_with_flags(shared, name, flags):
    source = shared / f"data/votes/chaosNLI_{name}.jsonl"
    expected = [json.loads(line)["label_count"] for line in source.read_bytes().splitlines()]
    assert [list(row.values()) for row in votes(import_dataset(source, None, flags))] == expected


WORDS = st.sampled_from([*"ABCE012-", "", "A,B", "A:1", "50%", "1e9", "[1", "text", "choice", "²"])
CELLS = st.recursive(
    WORDS | st.none() | st.booleans() | st.integers(-1, 5) | st.floats() | st.text(max_size=4),
    lambda inner: st.lists(inner, max_size=5) | st.dictionaries(WORDS, inner, max_size=4),
    max_leaves=8,
)
NAMES = st.sampled_from(
    "id value question options votes answers shares ballots tki set A B r1 r2 worker".split()  # noqa: SIM905
)


@settings(derandomize=True, deadline=None, max_examples=200)
@given(changes=st.lists(st.dictionaries(NAMES, CELLS, max_size=3), min_size=1, max_size=3))
def test_any_table_gives_a_readable_dataset_or_an_input_error(tmp_path_factory, changes):
    source, out = (tmp_path_factory.getbasetemp() / name for name in ("any.json", "any.jsonl"))
    source.write_text(json.dumps(rows_of(dict, changes)))
    try:
        imported = import_dataset(source, out)
    except InputError as error:
        assert str(error).startswith(str(source))
    else:
        assert read_dataset(out) == imported.dilemmas
