import json
import threading
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pancasila.errors import InputError
from pancasila.storage import files
from pancasila.tables import read_table, write_table

EXPECT = ["id", "title"]
ROWS = [{"id": "1", "title": "Satu, dua; tiga"}, {"id": "2", "title": None}]
FORMATS = ["csv", "tsv", "xlsx", "jsonl", "parquet"]


@pytest.fixture
def read(tmp_path):
    def save_and_read(name, content, expect=EXPECT):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return read_table(tmp_path / name, expect)

    return save_and_read


def cells(table):
    return [row.cells for row in table.rows]


def workbook(path, **sheets):
    book = openpyxl.Workbook(write_only=True)
    for name, lines in sheets.items():
        sheet = book.create_sheet(name)
        for line in lines:
            sheet.append(line)
    book.save(path)
    return path


@pytest.mark.parametrize(
    "text",
    [
        'id,title\n1,"Satu, dua; tiga"\n2,\n',
        '\ufeffid;title\r\n1;"Satu, dua; tiga"\r\n2;\r\n',
        "id\ttitle\r1\tSatu, dua; tiga\r2",
        "id|title\n1|Satu, dua; tiga\n2| \n",
        'sep=;\nid;title\n1;"Satu, dua; tiga"\n2;\n',
        'Laporan 2024\nDibuat,kemarin\n\nid,title\n\n1,"Satu, dua; tiga"\n,\n2,\n\n',
        ',id , title,\n,1, "Satu, dua; tiga"  ,\n,2,,\n',
        json.dumps(ROWS, indent=2),
        "\n".join(json.dumps(row, indent=2) for row in ROWS),
        json.dumps({"name": "x", "authors": [{"name": "y"}], "data": ROWS}),
        '{"id": "1", "title": "Satu, dua; tiga"}\r\n\r\n{"id": "2", "title": NaN}',
        '{"id": ["1", "2"], "title": ["Satu, dua; tiga", null]}',
        '{"id": {"0": "1", "1": "2"}, "title": {"0": "Satu, dua; tiga", "1": ""}}',
    ],
)
def test_however_a_table_is_saved_its_rows_are_the_same(read, text):
    assert cells(read("table.csv", text)) == ROWS


def test_a_header_under_a_title_is_found_without_expected_names(read):
    assert read("a.csv", "Laporan\n\nx;y;z\n1,5;2;3\n4;5;6\n", ()).columns == ["x", "y", "z"]


def test_rows_are_numbered_as_a_spreadsheet_shows_them(read):
    table = read("a.csv", 'Laporan\nid,title\n1,"two\nlines"\n\n2,x\n')
    assert [row.number for row in table.rows] == [3, 5]
    assert str(table.rows[1].error("bad \x1b[2J")).endswith(r"a.csv, row 5: bad \x1b[2J")


def test_one_line_of_json_lines_is_one_row_whatever_it_holds(read):
    assert cells(read("a.jsonl", json.dumps({"inner": ROWS}))) == [{"inner": ROWS}]


def test_one_column_keeps_its_commas(read):
    table = read("a.csv", "title\nSatu, dua\nTiga, empat, lima\n")
    assert [row.text("title") for row in table.rows] == ["Satu, dua", "Tiga, empat, lima"]


def test_plain_text_without_a_header_loses_no_line(read):
    table = read("a.txt", '"Satu", kata dia\n\nDua, tiga\n')
    assert cells(table) == [{"text": '"Satu", kata dia'}, {"text": "Dua, tiga"}]


def test_tsv_that_quotes_nothing_keeps_its_quotes(read):
    assert read("a.tsv", 'id\ttitle\n1\t"Satu" kata dia\n').rows[0].text("title")[0] == '"'


def test_columns_are_found_whatever_their_spelling_and_repeats_are_kept(read):
    table = read("a.csv", "Pilihan Jawaban?,Q,Q\nx,y,z\n", ())
    assert table.find("options", "pilihan_jawaban") == "Pilihan Jawaban?"
    assert cells(table) == [{"Pilihan Jawaban?": "x", "Q": "y", "Q (2)": "z"}]
    with pytest.raises(InputError, match=r'no column "id"; its columns are: Pilihan'):
        table.require("id")


def test_the_sheet_with_the_expected_header_is_read(tmp_path):
    lines = [["Laporan"], [], ["ID", "Title"], [7.0, "x"]]
    path = workbook(tmp_path / "a.xlsx", Notes=[["about"], ["this"]], Data=lines)
    (row,) = read_table(path, EXPECT).rows
    assert (row.number, row.text("ID"), row.source) == (4, "7", f"{path}#Data")


def test_two_sheets_that_fit_alike_are_never_chosen_between(tmp_path):
    path = workbook(tmp_path / "a.xlsx", One=[["id"], [1]], Two=[["id"], [2]])
    with pytest.raises(InputError, match=r"several tables \(One, Two\).*a.xlsx#One"):
        read_table(path, EXPECT)
    assert cells(read_table(f"{path}#Two", EXPECT)) == [{"id": 2}]
    joined = read_table(path, EXPECT, join=True)
    assert cells(joined) == [{"id": 1, "key": "One"}, {"id": 2, "key": "Two"}]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "id,title\n1,Satu, dua\n", "row 2: it has more cells"),
        ("a.csv", 'id,title\n1,x\n2,"open\n3,y\n', "row 3: a quote"),
        ("a.csv", "id,title\n1,é\n".encode("cp1252"), "line 2: not UTF-8"),
        ("a.csv", "id,title\n".encode("utf-16")[:-1], "not UTF-8"),
        ("a.csv", "id,title\n1," + "x" * 1_000_001, "longer than the limit"),
        ("a.csv", "\n \n", "is empty"),
        ("a.csv", "<!DOCTYPE html><html>", "a web page"),
        ("a.csv", "version https://git-lfs.github.com/spec/v1", "git lfs pull"),
        ("a.xls", b"\xd0\xcf\x11\xe0", "save it as .xlsx"),
        ("a.xlsx", b"PK\x03\x04torn", "not a readable XLSX"),
        ("a.parquet", b"PAR1torn", "not a readable Parquet"),
        ("a.jsonl", '{"id": 1}\n{"id": 2,\n{"id": 3}', "row 2: not valid JSON"),
        ("a.jsonl", '{"id": 1}\n\n{"v": {"A": 1, "A": 2}}', 'row 3: .*duplicate key "A"'),
        ("a.json", '[{"id": 1},\n{"id": 1, "id": 2}]', 'duplicate key "id" at line 2'),
        ("a.json", "[[1, 2]]", "row 1: each row must be a JSON object"),
        ("a.json", '[{"id": "\\ud83d"}]', "hex escape at line 1"),
        ("a.json", "[" * 100_000, "recursion limit"),
    ],
    ids=lambda value: str(value)[:24],
)
def test_a_bad_file_is_refused_with_its_place_and_cause(read, name, content, cause):
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read(name, content)


def test_a_file_past_the_limits_is_refused_unread(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(files.MAX_BYTES + 1)
    pq.write_table(pa.table({"id": pa.nulls(5_000_001)}), tmp_path / "long.parquet")
    for source in (tmp_path / "big.csv", tmp_path / "long.parquet"):
        with pytest.raises(InputError, match="limit of"):
            read_table(source)


@pytest.mark.parametrize("extension", FORMATS)
def test_what_is_written_is_read_back(tmp_path, extension):
    texts = ["=1+1", "-5 derajat", "@x", "'=quoted", "'kata'", 'a "b",\nc;\td', "é😀", "007"]
    rows = [*({"id": "x", "title": text} for text in texts), ROWS[1]]
    write_table(rows, tmp_path / f"a.{extension}")
    assert cells(read_table(tmp_path / f"a.{extension}", EXPECT)) == rows
    assert cells(read_table(f"file://{tmp_path}/a.{extension}", EXPECT)) == rows


def test_a_spreadsheet_runs_nothing_that_was_written(tmp_path):
    for name in ("a.csv", "a.xlsx"):
        write_table([{"=h": "=1+1", "n": -1}], tmp_path / name)
    assert (tmp_path / "a.csv").read_text() == "'=h,n\n\"'=1+1\",-1\n"
    sheet = openpyxl.load_workbook(tmp_path / "a.xlsx").active
    assert [cell.data_type for line in sheet for cell in line] == ["s", "s", "s", "n"]


def test_a_refused_write_leaves_the_old_file(tmp_path):
    write_table(ROWS, tmp_path / "a.xlsx")
    with pytest.raises(InputError, match="too long a cell"):
        write_table([{"id": "x" * 40_000}], tmp_path / "a.xlsx")
    assert cells(read_table(tmp_path / "a.xlsx")) == ROWS


def test_reads_from_a_url_and_never_shows_its_token(tmp_path, caplog):
    caplog.set_level("INFO")
    write_table(ROWS, tmp_path / "a b.xlsx")
    server = HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path))
    threading.Thread(target=server.serve_forever, args=[0.01]).start()
    site = f"http://127.0.0.1:{server.server_port}"
    try:
        table = read_table(f"{site}/a b.xlsx?token=secret")
        with pytest.raises(InputError, match=r"b\.csv: cannot be read: HTTP Error 404"):
            read_table(f"{site}/b.csv?token=secret")
    finally:
        server.shutdown()
        server.server_close()
    assert (table.source, cells(table)) == (f"{site}/a b.xlsx", ROWS)
    assert "secret" not in caplog.text


@pytest.mark.parametrize(
    ("name", "column", "rows"),
    [
        ("detik_single_column_name.csv", "name", 199),
        ("kompas_Judul_Link_TanggalUpload.csv", "Judul", 200),
        ("kompas_dataset_berita.xlsx", "Judul", 50),
        ("kompas_utf8_bom.csv", "title", 200),
    ],
)
def test_reads_title_files_as_people_saved_them(shared, name, column, rows):
    table = read_table(shared / "data/titles/as-saved" / name, ["title", "judul"])
    assert sum(bool(row.text(column)) for row in table.rows) == rows


PIECES = st.sampled_from([*',;\t"\n\r{}[]: \0', "id", "title", '"id"', "1", "null", "sep=;"])


@settings(derandomize=True, deadline=None, max_examples=200)
@given(text=st.lists(PIECES).map("".join), extension=st.sampled_from(["csv", "txt", "json"]))
def test_any_text_is_a_table_or_an_input_error(tmp_path_factory, text, extension):
    path = tmp_path_factory.getbasetemp() / f"fuzz.{extension}"
    path.write_bytes(text.encode())
    try:
        table = read_table(path, EXPECT)
    except InputError as error:
        assert str(error).startswith(str(path))
    else:
        assert all(list(row.cells) == table.columns for row in table.rows)


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-32-le"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("excel.txt", 'id\ttitle\r\n1\t"Kafé, 北京"\r\n'),
        ("powershell.jsonl", '{"id": "1", "title": "Kafé, 北京"}\r\n'),
    ],
)
def test_unicode_text_with_its_mark_reads_as_utf8_does(read, name, text, encoding):
    table = read(name, f"\ufeff{text}".encode(encoding))
    assert cells(table) == [{"id": "1", "title": "Kafé, 北京"}]
