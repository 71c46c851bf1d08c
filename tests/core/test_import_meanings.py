"""The importer stops where a cell could mean two things. Small inputs are model-written."""

import json
from pathlib import Path

import openpyxl
import pandas as pd
import pytest

from pancasila import score
from pancasila.curation.titles import read_titles
from pancasila.dataset import read_dataset
from pancasila.errors import InputError
from pancasila.importer import Layout, import_dataset
from pancasila.tables import read_table, write_table

CASES = Path(__file__).parent / "cases"


def imported(source, **flags):
    return import_dataset(source, None, Layout(**flags))


def rows(column, cells, **more):
    return [
        {"id": f"d{n}", "question": f"Apa {n}?", "option_a": "Ya", "option_b": "Tidak"}
        | {column: cell}
        | more
        for n, cell in enumerate(cells)
    ]


def chosen(found):
    return [d.votes and "".join(k * n for k, n in d.votes.items()) for d in found.dilemmas]


def refusal(source, **flags):
    with pytest.raises(InputError) as raised:
        imported(source, **flags)
    return str(raised.value)


def test_repeated_letters_are_votes_whatever_the_columns_name():
    assert chosen(imported(CASES / "import-votes-named-gold.jsonl")) == ["ABBBC", "AAABB"]
    assert chosen(imported(rows("hasil akhir", ["B", None, ["a", "a", "b"]]))) == ["B", None, "AAB"]
    assert 'row 3: vote "X"' in refusal(rows("x", ["A, A", "B, B", "A, X"]))


def test_two_such_columns_must_agree_and_yield_to_one_named_votes():
    assert "choose with --votes" in refusal(rows("x", ["A, A"], y="B, B"))
    assert chosen(imported(rows("x", ["A, A"], votes="B, B, B"))) == ["BBB"]


@pytest.mark.parametrize("cells", [["A", "B"], ["A, B", "B"]])
def test_the_note_on_a_key_gives_the_flag(cells):
    found = imported(rows("Kunci Soal", cells))
    assert chosen(found) == [None, None]
    assert found.understood["note"][0].endswith("pass --votes 'Kunci Soal'")


def test_a_column_of_letters_does_not_count_from_0():
    zero = CASES / "import-zero-among-letters.csv"
    assert 'row 3: vote "0" is not one of' in refusal(zero, votes="gold")
    assert chosen(imported(zero, votes="gold", first_option=0)) == ["A", "A", "B"]


def test_an_options_exact_text_wins_over_a_position():
    zero = CASES / "import-zero-among-letters.csv"
    assert chosen(imported(zero, votes="gold", add_options="Both,0")) == ["A", "D", "B"]
    for cells, letters in ((["0", "0"], "DD"), ([1, 2, 0], "ABD"), (["Both", "0", "0"], "CDD")):
        found = imported(rows("gold", cells), votes="gold", add_options="Both,0")
        assert chosen(found) == list(letters)
    own = rows("gold", ["A", "0"], option_c="0")
    assert chosen(imported(own, votes="gold")) == ["A", "C"]


def test_population_names_a_column_for_each_group():
    first, second = imported(CASES / "import-group-columns.json", population="Jawa,Bali").dilemmas
    assert first.id == "q1"
    assert {name: group.votes for name, group in first.populations.items()} == {
        "Jawa": {"A": 30, "B": 10},
        "Bali": {"A": 5, "B": 15},
    }
    assert second.populations["Bali"].votes == {"A": 0, "B": 20}
    first, second = imported(
        rows("Jawa", ["A, A, B", None], Bali="B"), population="Jawa,Bali"
    ).dilemmas
    assert first.populations["Jawa"].votes == {"A": 2, "B": 1}
    assert list(second.populations) == ["Bali"]


def test_options_that_became_dates_stop_the_import():
    assert "holds the date or time" in refusal(CASES / "import-date-options.xlsx")


def test_a_formatted_number_is_read_as_shown_or_stops(tmp_path):
    def workbook(number_format):
        book = openpyxl.Workbook()
        book.active.append(["question", "option_a", "option_b", "share_a", "share_b"])
        book.active.append(["Berapa?", 0.1, 0.255, 0.25, 0.75])
        for cell in book.active[2][1:]:
            cell.number_format = number_format
        book.save(tmp_path / "a.xlsx")
        return tmp_path / "a.xlsx"

    (dilemma,) = imported(workbook("0.0%")).dilemmas
    assert (dilemma.options, dilemma.shares) == (
        {"A": "10.0%", "B": "25.5%"},
        {"A": 0.25, "B": 0.75},
    )
    assert 'option_a shows the number "0.1" as other text' in refusal(workbook('"Rp"#,##0'))


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("a.sav", b"$FL2@(#) SPSS DATA FILE\xff", "an SPSS file; in SPSS, export"),
        ("a.csv", b"$FL3@(#) SPSS DATA FILE\xff", "an SPSS file"),
        ("download", b"<stata_dta><header>\xff", "a Stata file; in Stata, export"),
        ("old.dta", b"r\x02\x01\x00\xff", "a Stata file"),
    ],
)
def test_a_statistics_packages_file_is_named(tmp_path, name, content, words):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=words):
        read_table(tmp_path / name)


@pytest.mark.parametrize(
    ("column", "cells"),
    [
        ("option_b", [None] * 62),
        ("option_a", [None] * 62),
        ("question", [" "] * 62),
        ("id", [f"d{n % 2}" for n in range(62)]),
        ("votes", [f"A, {'EF'[n % 2]}" for n in range(62)]),
        ("shares", [[0.2, 0.1 + n / 1000] for n in range(62)]),
    ],
)
def test_many_rows_with_one_fault_make_one_line_that_names_the_column(column, cells):
    good = rows(column, [{"votes": "A, B", "shares": [0.5, 0.5]}.get(column, "x")], id="good")
    fault, _ = refusal([*good, *rows(column, cells)]).splitlines()
    assert column in fault and "more rows" in fault and "to 63" in fault


def test_a_blank_scenario_among_others_is_pointed_out():
    (warning,) = imported(rows("scenario", ["Ada.", None, "Ada."])).understood["warning"]
    assert "blank in 1 of the 3 dilemmas (d1)" in warning
    assert "warning" not in imported(rows("scenario", [None, None])).understood


def test_the_suggested_header_has_one_url():
    with pytest.raises(InputError, match=r"title,other2,url,date$"):
        read_titles(CASES / "dedupe-two-links.csv")


def test_several_files_make_one_dataset(cli, tmp_path):
    dev = rows("gold", [0, 1, 1])
    write_table(dev[:2], tmp_path / "a.csv", list(dev[0]))
    write_table(dev[2:], tmp_path / "b.jsonl", list(dev[0]))  # alone, its 1 could be A or B
    write_table(
        [{"uid": "t", "soal": "Kapan?", "pilihan": "Pagi|Sore"}],
        tmp_path / "c.csv",
        ["uid", "soal", "pilihan"],
    )
    files, out = [tmp_path / name for name in ("a.csv", "b.jsonl", "c.csv")], tmp_path / "o.jsonl"
    assert cli("import", *files, "--votes", "gold", "--out", out).status == 0
    assert [d.votes and d.votes["B"] for d in read_dataset(out)] == [0, 1, 1, None]
    assert "no column" in refusal(files, votes="silver")
    assert "already used" in refusal([files[0], files[0]], votes="gold")
    assert "already used" in refusal([files[0], out])
    assert cli("import", files[0], out, "--out", out).status == 2


def test_files_named_after_values_give_them(tmp_path):
    for name, row in zip(("agama", "persatuan"), rows("votes", ["A, B", "B, B"]), strict=True):
        write_table([row], tmp_path / f"{name}.csv", list(row))
    assert [d.value for d in imported(sorted(tmp_path.iterdir())).dilemmas] == ["religion", "unity"]


def test_a_file_on_the_hub_is_imported_and_read(hub, cli, tmp_path):
    theirs = "\n".join(map(json.dumps, rows("votes", ["A, B, B"])))
    hub.repos["lab/set"] = {"files": {"data/dev.jsonl": theirs}}
    out = tmp_path / "ours.jsonl"
    assert cli("import", "hf://datasets/lab/set@v1/data/dev.jsonl", "--out", out).status == 0
    hub.repos["lab/set"]["files"]["ours.jsonl"] = out.read_text()
    assert read_dataset("hf://datasets/lab/set/ours.jsonl")[0].votes == {"A": 1, "B": 2}
    ours = "hf://datasets/lab/set@v1/ours.jsonl"
    assert cli("stats", ours).status == 0
    scored = score(
        ours, [{"id": "d0", "reply": "B"}], tmp_path, model="m", prompt="p", report=False
    )
    assert scored.scores[["dataset", "mvas"]].values.tolist() == [["ours", 1]]


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("lab/set", "name one of its files: data/dev.jsonl"),
        ("lab/set@v1/dev.csv", "lab/set@v1/dev.csv: cannot be read: name one of its files"),
        ("lab/other/dev.csv", "no such dataset"),
        ("lab/gated/dev.csv", "needs a token"),
        ("lab", "cannot be read"),
    ],
)
def test_a_file_that_the_hub_does_not_give_says_why(hub, path, words):
    hub.repos |= {"lab/set": {"files": {"data/dev.jsonl": "{}"}}, "lab/gated": {"gated": True}}
    with pytest.raises(InputError, match=words):
        read_dataset(f"hf://datasets/{path}")


def test_the_released_files_import_with_flags_alone(shared):
    def of(*names, **flags):
        return imported([shared / f"data/pancasila/{name}.jsonl" for name in names], **flags)

    paper = of("indonesian_dev", "indonesian_test_without_gold")
    assert [len(votes or "") for votes in chosen(paper)] == [5] * 366 + [0] * 1468
    assert len({d.value for d in paper.dilemmas}) == 5
    assert [len(votes) for votes in chosen(of("chinese_dev", votes="Gold_Answer"))] == [1] * 790
    flags = {"votes": "Gold_Answer", "add_options": "Both,0"}
    lankan = of("sri_lankan_dev", "sri_lankan_test_without_gold", **flags)
    assert (len(lankan.dilemmas), chosen(lankan).count("D")) == (1000, 20)


def test_a_column_of_single_answers_is_not_taken_for_the_options():
    with pytest.raises(InputError, match=r"found no options.*--fixed-options"):
        import_dataset([{"question": "Bolehkah?", "answer": "Yes", "answer_dist": [0.6, 0.4]}])


def test_the_preview_keeps_the_joiners_of_a_script(cli, tmp_path):
    row = {"question": "ක්\u200dරීඩා\x1b", "options": ["ya", "tidak"]}
    (file := tmp_path / "in.jsonl").write_text(json.dumps(row))
    assert "ක්\u200dරීඩා\\x1b" in cli("import", file, "--out", tmp_path / "out.jsonl").output


RESAVED = {
    "semicolons.csv": lambda frame, file: frame.to_csv(file, sep=";", encoding="utf-8-sig"),
    "titled.csv": lambda frame, file: file.write_text(
        "Hasil survei;;\n\n" + frame.rename(columns=str.upper).to_csv(sep=";", index=False)
    ),
    "titled.xlsx": lambda frame, file: frame.replace("0", 0).to_excel(file, startrow=2, startcol=1),
    "small.csv": lambda frame, file: frame.assign(Gold_Answer=frame.Gold_Answer.str.lower()).to_csv(
        file
    ),
    "split.json": lambda frame, file: frame.to_json(file, orient="split"),
}


@pytest.mark.parametrize("name", RESAVED)
def test_the_released_files_import_alike_however_they_were_saved(shared, tmp_path, name):
    layouts = {"indonesian": None, "sri_lankan": Layout(votes="Gold_Answer", add_options="Both,0")}
    for country, given in layouts.items():
        file = shared / f"data/pancasila/{country}_dev.jsonl"
        RESAVED[name](pd.read_json(file, lines=True, dtype=False), saved := tmp_path / name)
        clean = import_dataset(file, None, given).dilemmas
        assert import_dataset(saved, None, given).dilemmas == clean


def test_columns_of_votes_that_differ_point_to_population():
    with pytest.raises(InputError, match="--population"):
        import_dataset([{"question": "Apa?", "options": "ya|tidak", "Jawa": "AAB", "Bali": "BBA"}])
