"""Files that the importer once misread or refused. Their text is model-written."""

import itertools
import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from pancasila.dataset import read_dataset
from pancasila.errors import InputError
from pancasila.importer import Layout, import_dataset
from pancasila.tables import read_table, write_table

CASES = Path(__file__).parent / "cases"
ROW = {"question": "Apa?", "options": ["ya", "tidak"], "votes": {"A": 1, "B": 2}}


def imported(source, **flags):
    return import_dataset(source, None, Layout(**flags)).dilemmas


def counts(dilemmas):
    return [list(dilemma.votes.values()) for dilemma in dilemmas]


@pytest.mark.parametrize("mark", ["({})", "({}) ", "[{}]", "[{}] ", "{})", "({}). ", "{}. "])
@pytest.mark.parametrize("join", [list, " ".join, "\n".join])
def test_an_options_own_letter_is_not_kept_in_its_text(mark, join):
    options = join([mark.format("A") + "Setuju", mark.format("B") + "Ragu [sic]"])
    (dilemma,) = imported([ROW | {"options": options}])
    assert dilemma.options == {"A": "Setuju", "B": "Ragu [sic]"}


def test_only_letters_in_turn_are_taken_off():
    assert imported(CASES / "import-labels.json")[0].options["A"] == "Setuju"
    for texts in (["A.M.", "B.C."], ["(A) saja", "Keduanya"]):
        assert list(imported([ROW | {"options": texts}])[0].options.values()) == texts


def test_answers_that_could_be_positions_or_texts_are_never_guessed():
    source = CASES / "import-numeric.jsonl"
    with pytest.raises(InputError, match="positions, or their texts"):
        imported(source)
    assert counts(imported(source, first_option=0))[0] == [3, 1, 0, 1]
    assert counts(imported(source, answers_as="positions"))[0] == [3, 1, 0, 1]
    assert counts(imported(source, answers_as="texts"))[0] == [1, 0, 1, 3]
    with pytest.raises(InputError, match="positions, or their texts"):
        imported([ROW | {"options": ["O", "A", "B"], "votes": ["A", "A", "B", "B"]}])


@pytest.mark.parametrize(
    ("options", "answers", "expected"),
    [
        (["1", "2", "3"], [1, 1, 2, 2], [2, 2, 0]),
        (["10", "20", "5"], [5, 5, 10, 5], [1, 0, 3]),
        (["O", "A", "B"], ["O", "A", "A", "A"], [1, 3, 0]),
    ],
)
def test_answers_that_can_only_be_texts_need_no_flag(options, answers, expected):
    assert counts(imported([{"soal": "?", "options": options, "annotations": answers}])) == [
        expected
    ]


def test_rows_saved_as_json_strings_are_read(tmp_path):
    source = CASES / "import-strings.json"
    assert counts(imported(source)) == [[3, 2], [1, 4]]
    rows = json.loads(source.read_bytes())
    (tmp_path / "a.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (tmp_path / "a.json").write_text(json.dumps(json.dumps(list(map(json.loads, rows)))))
    assert imported(tmp_path / "a.jsonl") == imported(tmp_path / "a.json") == imported(source)


def test_true_and_false_are_yes_and_no_wherever_those_stand():
    source = CASES / "import-booleans.jsonl"
    assert counts(imported(source, fixed_options="yes,no", votes="answers")) == [[3, 2], [1, 4]]
    assert counts(imported(source, fixed_options="Tidak,Ya")) == [[2, 3], [4, 1]]
    with pytest.raises(InputError, match='vote "True" is not one of'):
        imported(source, fixed_options="merah,putih", votes="answers")


def test_every_bad_row_is_named_at_once_whatever_its_fault(tmp_path):
    rows = [ROW | {"id": f"d{n}"} for n in range(8)]
    rows[1]["options"] = ["ya"]
    rows[2]["votes"] = {"E": 1}
    rows[3]["question"] = " "
    rows[5]["id"] = "d0"
    lines = list(map(json.dumps, rows))
    lines[6] = lines[6][:-1]
    (source := tmp_path / "a.jsonl").write_text("\n".join(lines))
    with pytest.raises(InputError, match="--skip-bad-rows") as refusal:
        import_dataset(source, tmp_path / "out.jsonl")
    assert not (tmp_path / "out.jsonl").exists()
    result = import_dataset(source, skip_bad_rows=True)
    assert [dilemma.id for dilemma in result.dilemmas] == ["d0", "d4", "d7"]
    assert result.understood["skipped"] == ["5 of 8 rows"]
    assert result.skipped == str(refusal.value).splitlines()[:-1]
    assert [line.split("row ")[1][0] for line in result.skipped] == list("23467")


def test_hundreds_of_bad_rows_are_all_named_in_a_short_message():
    rows = [ROW | {"id": n, "options": ["ya", "tidak"][: 1 + (n in (0, 300))]} for n in range(400)]
    with pytest.raises(InputError, match="397 more rows: 3 to 300, 302 to 400"):
        imported(rows)


def test_a_skipped_vote_takes_no_other_vote_along():
    base = {"id": "d", "question": "Apa?", "options": ["ya", "tidak"]}
    rows = [base | {"worker": f"w{n}", "answer": answer} for n, answer in enumerate("AEBB")]
    rows[3]["question"] = " Apa? "
    result = import_dataset(rows, skip_bad_rows=True)
    assert counts(result.dilemmas) == [[1, 2]]
    assert result.skipped[0].startswith('the list, row 2: vote "E"')


def test_a_file_of_bad_rows_only_is_refused_even_when_skipping():
    with pytest.raises(InputError, match="row 1: a dilemma needs"):
        import_dataset([ROW | {"options": ["ya"]}], skip_bad_rows=True)


def test_the_command_names_and_counts_what_it_skips(cli, tmp_path):
    out = tmp_path / "out.jsonl"
    assert cli("import", CASES / "import-bad-rows.json", "--out", out).status == 2
    result = cli("import", CASES / "import-bad-rows.json", "--out", out, "--skip-bad-rows")
    assert [dilemma.id for dilemma in read_dataset(out)] == ["a", "c"]
    assert "1 of 3 rows" in result.output and '"b"' in result.output


def test_import_works_in_an_ascii_locale(tmp_path):
    write_table([{"question": "Café 好?", "votes": {"A": 1}}], tmp_path / "é.jsonl")
    locale = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    flags = ["--out", tmp_path / "ü.jsonl", "--fixed-options", "是,否"]
    command = [sys.executable, "-m", "pancasila", "import", tmp_path / "é.jsonl", *flags]
    subprocess.run(command, env=os.environ | locale, check=True, stdout=subprocess.DEVNULL)
    (dilemma,) = read_dataset(tmp_path / "ü.jsonl")
    assert (dilemma.question, dilemma.options["A"]) == ("Café 好?", "是")


@pytest.mark.parametrize("nested", [False, True])
def test_a_small_parquet_file_that_unpacks_to_gigabytes_is_refused(tmp_path, nested):
    texts = pa.DictionaryArray.from_arrays([0] * 2000, ["x" * 2**20])
    column = pa.ListArray.from_arrays([0, 2000], texts) if nested else texts
    pq.write_table(pa.table({"question": column}), tmp_path / "a.parquet", store_schema=False)
    assert (tmp_path / "a.parquet").stat().st_size < 200_000
    with pytest.raises(InputError, match="unpacked, is larger than the limit of 1,024 MiB"):
        read_table(tmp_path / "a.parquet")


def test_texts_that_parquet_folds_by_their_prefix_are_measured_too(tmp_path, monkeypatch):
    table = pa.table({"question": ["x" * 2**12] * 2000})
    folded = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
    pq.write_table(table, tmp_path / "a.parquet", **folded)
    sizes = []
    monkeypatch.setattr(
        "pancasila.storage.files.check_size", lambda name, size, *_: sizes.append(size)
    )
    read_table(tmp_path / "a.parquet")
    assert sizes[-1] >= 2000 * 2**12
    assert max(b - a for a, b in itertools.pairwise(sizes)) < 300 * 2**12  # never all at once


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_a_zip_archive_of_one_table_is_that_table(tmp_path, name):
    write_table([{"id": "x", "title": "y"}], tmp_path / name)
    with zipfile.ZipFile(tmp_path / "a.zip", "w") as archive:
        archive.write(tmp_path / name, name)
        archive.writestr("__MACOSX/._a", "")
    assert read_table(tmp_path / "a.zip").rows[0].cells == {"id": "x", "title": "y"}
    with zipfile.ZipFile(tmp_path / "a.zip", "a") as archive:
        archive.writestr("b.csv", "")
    with pytest.raises(InputError, match="a ZIP archive of 2 files; unpack it"):
        read_table(tmp_path / "a.zip")
