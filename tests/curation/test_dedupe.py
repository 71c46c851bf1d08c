import random
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from datasketch import MinHash, MinHashLSH
from hypothesis import given, settings
from hypothesis import strategies as st

from pancasila.curation.dedupe import KEPT, NO_WORDS, match_by_minhash, match_exactly
from pancasila.curation.sketch import PERMUTATIONS, Sketches, sketch, words
from pancasila.jobs.dedupe import match_titles
from pancasila.tables import read_table, write_table


def made_up(count, vocabulary=400):
    rng, every = random.Random(0), [f"kata{n}" for n in range(vocabulary)]
    weights = [1 / (n + 5) for n in range(vocabulary)]
    return [" ".join(rng.choices(every, weights, k=rng.randint(1, 11))) for _ in range(count)]


def table_of(titles, dates=None):
    schema = pa.schema({"title": pa.string(), "date": pa.string()})
    return pa.table([titles, dates or [None] * len(titles)], schema)


def sketches_of(titles, dates=None):
    numbered = table_of(titles, dates).append_column("row", pa.array(np.arange(len(titles))))
    return Sketches.join([sketch(numbered, 0, PERMUTATIONS)])


def similarity(one, other):
    return len(words(one) & words(other)) / len(words(one) | words(other))


@pytest.mark.parametrize("threshold", [0.05, 0.2, 0.5, 0.8])
def test_minhash_keeps_and_matches_what_the_datasketch_loop_does(threshold, monkeypatch):
    monkeypatch.setattr("pancasila.curation.dedupe._BLOCK", 16)
    titles = made_up(900)
    sketches = sketches_of(titles)
    matches = match_by_minhash(sketches, threshold).placed(sketches.rows, len(titles))
    index, empty = MinHashLSH(threshold, PERMUTATIONS), MinHash(PERMUTATIONS)
    for row in sketches.rows:
        minhash = empty.copy()
        minhash.update_batch([word.encode() for word in words(titles[row])])
        if found := {
            other: similarity(titles[row], titles[other]) for other in index.query(minhash)
        }:
            assert matches.similarity[row] == found[matches.match[row]] == max(found.values())
        else:
            index.insert(row, minhash)
            assert matches.match[row] == KEPT
    assert 0 < len(matches.kept) < len(titles)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.lists(st.sets(st.sampled_from("abcdefghijkl"), min_size=1).map(" ".join), max_size=40),
    st.sampled_from([0.1, 0.2, 0.3, 1 / 3, 0.5, 0.6, 0.7, 1.0]),
)
def test_verify_drops_a_title_exactly_when_a_kept_one_reaches_the_threshold(titles, threshold):
    sketches = sketches_of(titles)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("pancasila.curation.dedupe._BLOCK", 7)
        matches = match_exactly(sketches.words, threshold).placed(sketches.rows, len(titles))
    kept = []
    for row in sketches.rows:
        if all(similarity(titles[row], titles[other]) < threshold for other in kept):
            kept.append(row)
        else:
            assert matches.match[row] in kept
            true = similarity(titles[row], titles[matches.match[row]])
            assert matches.similarity[row] == true >= threshold
    assert list(matches.kept) == sorted(kept)


def test_no_month_is_favoured_even_by_titles_that_run_every_month():
    titles = made_up(1000, vocabulary=3000) * 4
    dates = [f"2024-0{1 + row // 1000}-01" for row in range(4000)]
    sketches = sketches_of(titles, dates)
    kept = match_by_minhash(sketches, 0.2).placed(sketches.rows, 4000).kept
    months = Counter(dates[row] for row in kept)
    assert all(0.18 < count / len(kept) < 0.32 for count in months.values())


@pytest.mark.usefixtures("ray_cluster")
def test_the_result_is_the_same_for_any_blocks_and_any_input_order():
    titles = list(dict.fromkeys(made_up(600)))
    whole, split = (match_titles(table_of(titles), blocks=count) for count in (1, 7))
    assert np.array_equal(whole.match, split.match)
    backwards = match_titles(table_of(titles[::-1]))
    assert {titles[-1 - row] for row in backwards.kept} == {titles[row] for row in whole.kept}


@pytest.mark.usefixtures("ray_cluster")
@pytest.mark.parametrize("verify", [False, True])
def test_short_titles_stay_apart_and_wordless_ones_are_set_aside(verify):
    wordless = [None, "", "  ", "!!!"]
    matches = match_titles(table_of([*wordless, "a", "b", "Banjir", "中"]), verify=verify, blocks=2)
    assert list(matches.match) == [NO_WORDS] * 4 + [KEPT] * 4
    assert not len(match_titles(table_of(wordless), verify=verify).kept)


@pytest.mark.usefixtures("ray_cluster")
def test_the_command_writes_kept_rows_in_input_order_and_explains_the_others(cli, tmp_path):
    titles = ["=Harga naik", "Banjir di kota tua", "banjir di KOTA tua lagi", "!!!", "Zebra lepas"]
    rows = [{"Judul": t, "Tanggal": f"13/0{1 + n // 3}/2024", "n": n} for n, t in enumerate(titles)]
    write_table(rows, tmp_path / "titles.xlsx")
    result = cli("dedupe", tmp_path / "titles.xlsx", "--out", tmp_path / "kept.csv", "--verify")
    assert result.status == 0 and "Kept 3 of 5" in result.output
    assert ["2024-01", "3", "2", "66.7%"] in [line.split() for line in result.output.split("\n")]
    first, flood, last = (row.cells for row in read_table(tmp_path / "kept.csv").rows)
    assert first == {"title": titles[0], "Tanggal": "13/01/2024", "n": "0"} and last["n"] == "4"
    similar, wordless = (row.cells for row in read_table(tmp_path / "kept.dropped.csv").rows)
    assert (similar["matched_title"], similar["similarity"]) == (flood["title"], "0.8")
    assert wordless["dropped"] == "no words"


@pytest.mark.usefixtures("ray_cluster")
def test_a_target_does_at_least_as_well_as_any_threshold_of_the_sweep(cli, tmp_path):
    source, output = tmp_path / "titles.csv", tmp_path / "kept.parquet"
    write_table([{"title": title} for title in made_up(500)], source)
    result = cli("dedupe", source, "--sweep", "--verify", "--target", "300", "--out", output)
    counts = [int(line.split()[1]) for line in result.output.split("\n") if line.startswith("  ")]
    assert len(counts) == 11 and counts == sorted(counts)
    assert abs(len(read_table(output).rows) - 300) <= min(abs(count - 300) for count in counts)


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--threshold", "0"], "above 0"),
        (["--threshold", "nan"], "above 0"),
        (["--threshold", "1"], "verify"),
        (["--threshold", "0.3", "--target", "5"], "not both"),
    ],
)
def test_an_impossible_threshold_is_refused(cli, tmp_path, flags, cause):
    (tmp_path / "a.txt").write_text("Satu judul\n")
    result = cli("dedupe", tmp_path / "a.txt", "--out", tmp_path / "b.csv", *flags)
    assert result.status == 2 and cause in result.output


def test_the_file_of_titles_is_never_overwritten(cli, tmp_path):
    (path := tmp_path / "titles.csv").write_text(text := "title\nBanjir\nbanjir\n")
    assert cli("dedupe", path, "--out", path).status == 2
    assert path.read_text() == text
