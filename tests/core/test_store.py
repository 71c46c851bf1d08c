from concurrent.futures import ThreadPoolExecutor

import pytest

from pancasila.errors import InputError
from pancasila.request import Reply
from pancasila.storage.folder import Folder
from pancasila.store import SCHEMA, Store


def test_reply_comes_back_whole(tmp_path):
    reply = Reply("k", " B\0é", "length", "MAX_TOKENS", 3, 8, "m", "{}", ("why",), (("B", -0.5),))
    Store(tmp_path).add("m", [reply])
    assert Store(tmp_path).replies("m") == {"k": reply}


def test_earliest_reply_wins_before_and_after_a_merge(tmp_path):
    store = Store(tmp_path)
    for text, created in (("B", 2), ("A", 1), ("C", 3)):
        store.add("m", [Reply("k", text, created=created)])
    assert store.replies("m")["k"].text == "A"
    store.merge("m")
    assert store.replies("m")["k"].text == "A"
    assert len(list((tmp_path / "m").iterdir())) == 1


def test_torn_file_is_reported_skipped_and_kept(tmp_path, cli, capsys):
    cli("--help")  # routes notices to the terminal
    store = Store(tmp_path)
    for key in "ab":
        store.add("m", [Reply(key, "A")])
    (torn := tmp_path / "m/torn.parquet").write_bytes(
        next((tmp_path / "m").iterdir()).read_bytes()[:-9]
    )
    store.merge("m")
    assert set(store.replies("m")) == {"a", "b"}
    assert torn.exists() and capsys.readouterr().err.count("torn.parquet is unreadable") == 1


def test_read_error_that_may_pass_is_never_taken_for_an_empty_shelf(tmp_path, monkeypatch):
    def timed_out(*_):
        raise TimeoutError

    Store(tmp_path).add("m", [Reply("k", "A")])
    monkeypatch.setattr("pancasila.storage.folder.Folder.read", timed_out)
    with pytest.raises(TimeoutError):
        Store(tmp_path).replies("m")


def test_two_writers_that_both_merge_lose_nothing(tmp_path):
    def write(name):
        store = Store(tmp_path)
        for n in range(25):
            store.add("m", [Reply(f"{name}{n}", "A")])
            assert f"{name}0" in store.replies("m")
            store.merge("m")

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, "xy"))
    assert len(Store(tmp_path).replies("m")) == 50


def test_shelf_never_looks_empty_while_its_files_are_being_replaced(tmp_path):
    (shelf := tmp_path / "m").mkdir()
    (shelf / "0.parquet").touch()

    def replace_files():
        for n in range(10_000):
            (shelf / f"{n + 1}.parquet").touch()
            (shelf / f"{n}.parquet").unlink()

    with ThreadPoolExecutor() as pool:
        store, replacing = Store(tmp_path), pool.submit(replace_files)
        while not replacing.done():
            assert store.has("m")
        replacing.result()


def test_merge_between_two_pages_of_a_listing_hides_no_reply(tmp_path, monkeypatch):
    store = Store(tmp_path)
    first, *merged = (store.add("m", [Reply(key, "A")]) for key in "abc")
    store.merge("m", merged)
    torn, whole = [[first]], Folder.names
    monkeypatch.setattr(Folder, "names", lambda folder: torn.pop() if torn else whole(folder))
    assert set(store.replies("m")) == {"a", "b", "c"}


def test_file_from_before_a_column_or_after_one_opens_whole_and_merges(tmp_path):
    store = Store(tmp_path)
    store.add("m", [Reply("old", "A"), Reply("new", "B", served_model="m-1")])
    table = store.table("m")
    store.add("n", table.slice(0, 1).drop_columns(["served_model", "logprobs"]))
    store.add("n", table.slice(1).append_column("later", [["kept"]]))
    assert store.replies("n") == store.replies("m")
    assert "kept" in (store.folder / "n").read_table(store.merge("n"))["later"].to_pylist()


def test_half_a_surrogate_pair_costs_no_reply(tmp_path):
    Store(tmp_path).add("m", [Reply("k", "A\ud83d", logprobs=(("\ud83d", -1.0),)), Reply("l", "B")])
    assert [reply.text for reply in Store(tmp_path).replies("m").values()] == ["A?", "B"]


def test_newer_format_is_refused_not_skipped(tmp_path):
    store = Store(tmp_path)
    newer = SCHEMA.empty_table().replace_schema_metadata({"pancasila.store": "2"})
    (store.folder / "m").write_table("new.parquet", newer)
    with pytest.raises(InputError, match="upgrade pancasila"):
        store.replies("m")


def test_no_flipped_bit_changes_a_reply_in_silence(tmp_path, caplog):
    name = Store(tmp_path).add("m", [Reply(f"k{n}", "ABCD"[n % 4], "length") for n in range(12)])
    whole = (file := tmp_path / "m" / name).read_bytes()
    for place in range(0, len(whole), 7):
        file.write_bytes(whole[:place] + bytes([whole[place] ^ 4]) + whole[place + 1 :])
        assert not Store(tmp_path).table("m")
    assert "Restore it from a copy" in caplog.text


def test_renamed_file_is_still_checked_by_its_pages(tmp_path):
    name = Store(tmp_path).add("m", [Reply("k", "Jawaban: B")])
    content = (tmp_path / "m" / name).read_bytes()
    (tmp_path / "m" / name).unlink()
    (tmp_path / "m/mine.parquet").write_bytes(content.replace(b"Jawaban: B", b"Jawaban: C", 1))
    assert not Store(tmp_path).table("m")


def test_reply_bought_twice_stays_on_the_bill_and_a_copied_one_counts_once(tmp_path):
    store, first = Store(tmp_path), Reply("k", "A")
    for reply in (first, first, Reply("k", "B", created=first.created + 1e-6)):
        store.add("m", [reply])
    for _ in range(2):
        assert store.paid("m")["text"].to_pylist() == ["A", "B"] and len(store.table("m")) == 1
        store.merge("m")
