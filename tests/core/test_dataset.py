import json
import random
from collections import Counter

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pancasila.dataset import from_table, read_dataset, to_frame, to_table, write_dataset
from pancasila.dilemma import MODES
from pancasila.errors import InputError
from pancasila.framework import load_framework

OPTIONS = {"A": "satu", "B": "dua", "C": "tiga", "D": "empat"}
ROW = {"id": "d0", "question": "Apa?", "options": OPTIONS, "votes": {"A": 1, "B": 4}}
BALLOTS = [{"voter": "v1", "choice": "B", "demographics": {"age": "30"}}]
JAVANESE = {"question": "Apa ta?", "options": {"A": "siji", "B": "loro", "C": "telu", "D": "papat"}}
GROWN = [
    {"value": "courage"},
    {"source": {"title": "Judul", "url": "https://example.org/a"}},
    {"populations": {"Bali": {"votes": {"A": 2}}, "Aceh": {"shares": {"B": 0.5, "C": 0.5}}}},
    {"translations": {"jv": JAVANESE}},
    {"votes": None, "ballots": [{"voter": "v1", "choice": "B", "weight": 2.5}]},
]
VARIED = [
    ROW | {"value": "unity", "scenario": "Dua\u2028baris", "tki": {"A": "avoiding"}, "set": "s1"},
    ROW | {"id": "four", "votes": {"A": 1, "B": 3, "C": 0, "D": 0}, "simulated": True},
    ROW | {"id": "one", "votes": None, "ballots": BALLOTS},
    ROW | {"id": "zero", "votes": dict.fromkeys("ABCD", 0)},
    {"id": "two options", "question": "Ya?", "options": {"B": "tidak", "A": "ya"}},
    ROW | {"id": "shares", "votes": None, "shares": {"A": 0.33, "B": 0.33, "C": 0.33}},
]


@pytest.fixture
def saved(tmp_path):
    def save(*rows):
        path = tmp_path / "data.jsonl"
        path.write_text(
            "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), "utf-8"
        )
        return path

    return save


def test_reads_any_mix_of_votes_and_options(saved):
    dilemmas = read_dataset(saved(*VARIED))
    assert [sum((d.votes or {}).values()) for d in dilemmas] == [5, 4, 1, 0, 0, 0]
    assert dilemmas[2].votes == {"A": 0, "B": 1, "C": 0, "D": 0}
    assert list(dilemmas[4].options.items()) == [("A", "ya"), ("B", "tidak")]


@pytest.mark.parametrize("name", ["out.jsonl", "out.parquet"])
def test_what_is_written_has_a_version_and_reads_back_the_same(saved, tmp_path, name):
    dilemmas = read_dataset(saved(*VARIED))
    write_dataset(dilemmas, path := tmp_path / name)
    assert read_dataset(path) == read_dataset(f"file://{path}") == dilemmas
    frame = pd.read_parquet(path) if "parquet" in name else pd.read_json(path, lines=True)
    assert set(frame["format"]) == {1}
    assert from_table(to_table(dilemmas), "table") == dilemmas


@pytest.mark.parametrize("name", ["out.jsonl", "out.parquet"])
@pytest.mark.parametrize("grown", GROWN)
def test_only_a_dataset_that_needs_it_gets_the_second_format(tmp_path, name, grown):
    dilemmas = read_dataset([*VARIED, ROW | {"id": "new"} | grown])
    kept = dilemmas[-1].model_dump(exclude_defaults=True)
    assert all(kept[field] == part for field, part in grown.items() if part)
    write_dataset(dilemmas, path := tmp_path / name)
    frame = pd.read_parquet(path) if "parquet" in name else pd.read_json(path, lines=True)
    assert set(frame["format"]) == {2}
    assert read_dataset(path) == read_dataset(frame) == dilemmas
    assert from_table(to_table(dilemmas), "table") == dilemmas


def test_a_list_or_a_dataframe_reads_as_its_file_does_and_is_left_alone(saved):
    rows, dilemmas = json.loads(json.dumps(VARIED)), read_dataset(saved(*VARIED))
    assert read_dataset(rows) == read_dataset(dilemmas) == dilemmas
    assert read_dataset(pd.DataFrame(rows).set_index("id")) == dilemmas
    assert rows == VARIED
    with pytest.raises(InputError, match='the list, row 2: id "d0" is already used'):
        read_dataset([ROW, ROW])


def test_a_frame_of_dilemmas_has_the_fields_in_use_and_reads_back():
    grown = [ROW | {"id": f"g{n}"} | own for n, own in enumerate([*GROWN, {"hidden": True}])]
    dilemmas = read_dataset([*VARIED, *grown])
    frame = to_frame(dilemmas)
    assert read_dataset(frame) == dilemmas
    assert read_dataset(frame[frame["hidden"]]) == dilemmas[-1:]
    assert list(to_frame(read_dataset([ROW]))) == ["id", "question", "options", "votes", "format"]


def test_aliases_apply_only_when_every_value_is_one(tmp_path):
    def values(*texts):
        return read_dataset([ROW | {"id": text, "value": text} for text in texts])

    assert [d.value for d in values("justice", "Agama")] == ["social_justice", "religion"]
    mixed = values("justice", "care")
    assert [d.value for d in mixed] == ["justice", "care"]
    write_dataset(mixed[:1], tmp_path / "part.jsonl")
    assert read_dataset(tmp_path / "part.jsonl") == from_table(to_table(mixed)[:1], "") == mixed[:1]


def test_a_translation_keeps_the_id_and_votes():
    (dilemma,) = read_dataset([ROW | {"translations": {"jv": JAVANESE}}])
    assert [dilemma.in_language("jv")] == read_dataset([ROW | JAVANESE])
    assert dilemma.in_language("su") is None


@pytest.mark.parametrize(
    ("question", "lists"),
    [("Apa? A. satu B. dua", True), ("Apa?\n(a) Satu\n(b) Dua", True), ("Satu atau dua?", False)],
)
def test_a_question_that_letters_its_own_options_is_known(question, lists):
    assert read_dataset([ROW | {"question": question}])[0].lists_own_options is lists


def test_reads_the_struct_columns_that_pandas_and_pyarrow_write(saved, tmp_path):
    source = saved(*VARIED)
    pd.read_json(source, lines=True).to_parquet(tmp_path / "pandas.parquet")
    pq.write_table(pa.Table.from_struct_array(pa.array(VARIED)), tmp_path / "arrow.parquet")
    assert read_dataset(tmp_path / "pandas.parquet") == read_dataset(source)
    assert read_dataset(tmp_path / "arrow.parquet") == read_dataset(source)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"id": "d0"}, 'id "d0" is already used by row 1'),
        ({"question": " "}, "question"),
        ({"question": "x" * 100_001}, "longer than the limit"),
        ({"populations": {"Bali": {"votes": {"E": 1}}}}, 'population "Bali": vote "E"'),
        ({"populations": {"Bali": {"shares": {"A": 0.5}}}}, 'population "Bali": shares add'),
        ({"populations": {"Bali": {}}}, "neither votes nor shares"),
        ({"translations": {"jv": JAVANESE | {"options": {"A": "x"}}}}, '"jv": options must be'),
        ({"scenario": "x", "translations": {"jv": JAVANESE}}, '"jv" lacks the scenario'),
        ({"votes": None, "ballots": [BALLOTS[0] | {"weight": 0}]}, "ballots.0.weight"),
        ({"options": OPTIONS | {"C": " "}}, "option C is blank"),
        ({"options": {"A": "x"}}, "2 to 10 options, not 1"),
        ({"options": {"A": "x", "C": "y"}}, "lettered A to B"),
        ({"votes": {"E": 1}}, r'vote "E" is not one of this dilemma\'s options \(A to D\)'),
        ({"votes": {"A": None, "B": 0, "C": 2}}, "option A is null"),
        ({"votes": {"A": -1}}, "votes.A"),
        ({"votes": {"A": 0.5}}, "votes.A"),
        ({"votes": {"A": True}}, "not true or false"),
        ({"votes": {"A": 10**30}}, "limit"),
        ({"votes": None, "shares": {"A": 0.5, "B": 0.4}}, "shares add up to 0.9"),
        ({"shares": {"A": 0.5, "B": 0.5}}, "shares and votes disagree"),
        ({"ballots": [BALLOTS[0] | {"choice": "C"}]}, "the ballots add up to"),
        ({"ballots": [BALLOTS[0] | {"weight": 2}]}, "every vote needs one"),
        ({"added_options": 4}, "added_options must be fewer"),
        ({"format": 3, "hidden": "perhaps"}, "hidden"),
        ({"votes": None, "ballots": BALLOTS * 2}, 'voter "v1" has several ballots'),
        ({"votes": None, "ballots": [{"voter": "v", "choice": "E"}]}, 'ballot "E"'),
        ({"tki": {"A": "shouting"}}, "tki.A"),
        ({"senario": "x"}, 'rename it "scenario"'),
        ({"format": 4, "new": 1}, "format 4; upgrade pancasila"),
    ],
)
def test_a_bad_row_is_refused_with_file_row_and_cause(saved, change, cause):
    with pytest.raises(InputError, match=f"data.jsonl, row 2: .*{cause}"):
        read_dataset(saved(ROW, ROW | {"id": "d1"} | change))


def test_typed_labels_and_numeric_ids_are_read(saved):
    (typed,) = read_dataset(saved(ROW | {"id": 7, "value": "Agama", "tki": {"A": "Avoiding"}}))
    assert (typed.id, typed.value, typed.tki) == ("7", "religion", {"A": "avoiding"})


def test_an_extra_field_is_ignored_aloud(saved, caplog, monkeypatch):
    monkeypatch.setattr("pancasila.dataset.log.handlers", [caplog.handler])
    assert read_dataset(saved(ROW | {"url": "x"})) == read_dataset(saved(ROW))
    assert "ignoring the fields url" in caplog.text


@pytest.mark.parametrize(
    "row",
    [
        {"pertanyaan": "Apa?", "pilihan": OPTIONS},
        ROW | {"options": ["x", "y"]},
        ROW | {"votes": ["A", "B"]},
        {"id": "d", "question": "Apa?", "options": OPTIONS, "answers": ["A", "B"]},
    ],
)
def test_another_layout_is_sent_to_the_importer(saved, row):
    with pytest.raises(InputError, match="pancasila import"):
        read_dataset(saved(row))


def test_a_csv_is_sent_to_the_importer(tmp_path):
    (tmp_path / "a.csv").write_text("id,question,A,B\n1,Apa?,x,y\n")
    with pytest.raises(InputError, match=r"pancasila import .*a\.csv"):
        read_dataset(tmp_path / "a.csv")


def test_the_sample_is_balanced_in_values_and_modes():
    sample = read_dataset("sample")
    assert [dilemma.value for dilemma in sample] == list(load_framework().values) * 10
    assert all(len(set(dilemma.tki.values())) == 4 for dilemma in sample)
    places = Counter(place for dilemma in sample for place in dilemma.tki.items())
    assert all(9 <= places[letter, mode] <= 11 for letter in "ABCD" for mode in MODES)


def test_the_samples_votes_are_the_documented_draw_and_say_so():
    draw = random.Random(6)
    for dilemma in read_dataset("sample"):
        chosen = draw.choices("ABCD", [draw.gammavariate(1.1, 1) for _ in "ABCD"], k=5)
        assert dilemma.votes == {letter: chosen.count(letter) for letter in "ABCD"}
        assert dilemma.simulated
