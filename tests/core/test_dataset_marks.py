"""What format 3 brought: hidden items, releases, added options and votes without ballots."""

import json

import pandas as pd
import pytest

from pancasila.dataset import from_table, read_dataset, to_table, write_dataset
from pancasila.errors import InputError
from pancasila.importer import Layout, import_dataset
from pancasila.prompts.shots import people_shares

OPTIONS = {"A": "satu", "B": "dua", "C": "tiga", "D": "empat"}
VOTES = {"A": 1, "B": 4, "C": 0, "D": 0}
ROW = {"id": "d0", "question": "Apa?", "options": OPTIONS, "votes": VOTES}
MARKED = [
    {"hidden": True},
    {"hidden": True, "release": "r1", "part": "test", "canary": "canary 123"},
    {"added_options": 2},
    {"ballots": [{"voter": "v1", "choice": "B"}]},
]


@pytest.mark.parametrize("name", ["out.jsonl", "out.parquet"])
@pytest.mark.parametrize("marks", MARKED)
def test_a_mark_survives_every_copy_and_an_import(tmp_path, name, marks):
    dilemmas = read_dataset([ROW | marks, ROW | {"id": "d1", "question": "Lain?"}])
    assert dilemmas[0].model_dump(exclude_defaults=True) == ROW | marks
    write_dataset(dilemmas, path := tmp_path / name)
    frame = pd.read_parquet(path) if "parquet" in name else pd.read_json(path, lines=True)
    assert set(frame["format"]) == {3}
    assert read_dataset(path) == read_dataset(frame) == read_dataset(dilemmas) == dilemmas
    assert from_table(to_table(dilemmas), "table") == dilemmas
    assert import_dataset(path).dilemmas == dilemmas


def test_a_hidden_dataset_saved_as_csv_is_imported_as_hidden(tmp_path):
    row = {name: json.dumps(ROW[name]) for name in ("options", "votes")}
    pd.DataFrame([ROW | row | MARKED[1]]).to_csv(tmp_path / "a.csv", index=False)
    assert import_dataset(tmp_path / "a.csv").dilemmas == read_dataset([ROW | MARKED[1]])


def test_an_older_file_that_used_these_names_otherwise_still_opens():
    others = {"format": 2, "part": 3, "hidden": "a note", "release": {"year": 2024}}
    assert read_dataset([ROW | others]) == read_dataset([ROW])


def test_added_options_keep_their_place_in_every_order():
    plain, added = read_dataset([ROW, ROW | {"id": "d1", "added_options": 2}])
    assert plain.orders == ("ABCD", "BCDA", "CDAB", "DABC")
    assert added.orders == ("ABCD", "BACD")
    assert list(added.rotated_options(1).values()) == ["dua", "satu", "tiga", "empat"]
    assert added.fingerprint != plain.fingerprint  # their second orders are different questions


def test_import_adds_options_and_reads_votes_for_them():
    rows = [
        {"id": n, "question": f"Q{n}?", "option_a": "ya", "option_b": "tidak", "gold": gold}
        for n, gold in enumerate(["A", "Both", "0", "B"])
    ]
    given = Layout(votes="gold", add_options="Both,0", answers_as="texts")
    dilemmas = import_dataset(rows, given=given).dilemmas
    assert [max(d.votes, key=d.votes.get) for d in dilemmas] == list("ACDB")
    assert {(d.options["C"], d.options["D"], d.orders) for d in dilemmas} == {
        ("Both", "0", ("ABCD", "BACD"))
    }
    with pytest.raises(InputError, match='already has the option "Both"'):
        import_dataset(dilemmas, given=Layout(add_options="Both"))
    with pytest.raises(InputError, match="11 options"):
        import_dataset([ROW], given=Layout(add_options="a,b,c,d,e,f,g"))


def test_votes_without_ballots_count():
    (dilemma,) = read_dataset([ROW | MARKED[3] | {"shares": {"A": 0.2, "B": 0.8}}])
    assert people_shares(dilemma) == {"A": 0.2, "B": 0.8, "C": 0, "D": 0}
