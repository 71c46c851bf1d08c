import hashlib
import json
import os
import subprocess
import sys

import numpy as np
import pyarrow.parquet as pq
import pytest
import yaml

from pancasila.analysis.scoring.votes import Votes
from pancasila.dataset import read_dataset, write_dataset
from pancasila.dilemma import Ballot, Population
from pancasila.errors import InputError
from pancasila.importer import import_dataset
from pancasila.jobs.release import release
from tests.analysis.runs import dilemma
from tests.analysis.worded import with_shuffled_votes, worded

LOAD = """
import json, sys, datasets
print(json.dumps({name: own.to_list() for name, own in datasets.load_dataset(sys.argv[1]).items()}))
"""


def surveyed(items=40):
    """Each item has a count that no other has, and a named voter. Ten items share that voter."""
    return [
        d.model_copy(
            update={
                "votes": {"A": 700_001 + 13 * n, "B": 2},
                "populations": {"Bali": Population(votes={"C": 900_001 + 13 * n})},
                "ballots": [
                    Ballot(voter=f"siti{n // 10}@mail", choice="B", demographics={"agama": "Hindu"})
                ],
                "simulated": False,
            }
        )
        for n, d in enumerate(worded(items, lengths=(8, 4, 6)))
    ]


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def card(out):
    _, header, text = (out / "public/README.md").read_text().split("---\n", 2)
    return yaml.safe_load(header), text


def test_public_holds_no_hidden_vote_no_ballot_and_no_voter(tmp_path, cli):
    write_dataset(source := surveyed(), tmp_path / "d.jsonl")
    assert cli("release", tmp_path / "d.jsonl", "--out", tmp_path / "r").status == 0
    key = read_dataset(tmp_path / "r/private/test.parquet")
    dev, test = (read_dataset(tmp_path / f"r/public/{name}.parquet") for name in ("dev", "test"))
    by_id = {d.id: d for d in source}
    assert (len(dev), len(key)) == (8, 32)
    assert (tmp_path / "r/private/test.parquet").stat().st_mode & 0o077 == 0
    assert all(d.hidden and d.votes == by_id[d.id].votes for d in key)
    assert [d.fingerprint for d in test] == [d.fingerprint for d in key]
    assert not any(d.has_votes or d.hidden for d in test)
    assert len({(d.release, d.canary) for d in dev + test + key}) == 1
    assert [own[0].part for own in (dev, test, key)] == ["dev", "test", "test"]

    public = "".join(
        json.dumps(pq.read_table(file).to_pylist())
        if file.suffix == ".parquet"
        else file.read_text()
        for file in (tmp_path / "r/public").iterdir()
    ).replace(",", "")

    def counts(own):
        return [str(n) for d in own for n in (d.votes["A"], d.populations["Bali"].votes["C"])]

    assert all(count in public for count in counts(dev))
    assert not [secret for secret in (*counts(key), "siti", "Hindu", "agama") if secret in public]


def test_public_is_the_same_byte_for_byte_whatever_the_hidden_votes_are(tmp_path):
    dilemmas = worded(100, giveaway="bijak", lengths=(8, 4, 6))
    hidden = {d.id for d in release(dilemmas, tmp_path / "a", hidden=0.5).hidden}
    pairs = zip(dilemmas, with_shuffled_votes(dilemmas, 1), strict=True)
    release([new if d.id in hidden else d for d, new in pairs], tmp_path / "b", hidden=0.5)
    assert contents(tmp_path / "a/public") == contents(tmp_path / "b/public")
    assert contents(tmp_path / "a/private") != contents(tmp_path / "b/private")
    assert "**Serious.** A bag of words" in card(tmp_path / "a")[1]


def test_the_datasets_library_loads_a_release_and_it_reads_back(tmp_path):
    words = {"question": "Apa ta?", "options": {"A": "siji", "B": "loro"}}
    odd = [
        dilemma(f"two{n}", (1, 2)).model_dump() | {"translations": {"jv": words}} for n in (1, 2)
    ]
    made = release([*surveyed(18), *odd], tmp_path / "r", hidden=0.5, licence="CC-BY-4.0")
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "cache")}
    command = [sys.executable, "-c", LOAD, tmp_path / "r/public"]
    loaded = json.loads(
        subprocess.run(command, env=offline, capture_output=True, check=True).stdout
    )
    assert {name: len(rows) for name, rows in loaded.items()} == {"dev": 10, "test": 10}
    dev = read_dataset(loaded["dev"])
    np.testing.assert_array_equal(Votes.of(dev).counts, Votes.of(made.public).counts)
    assert {row["canary"] for rows in loaded.values() for row in rows} == {made.canary}
    assert not any(d.has_votes for d in read_dataset(loaded["test"]))
    assert import_dataset(tmp_path / "r/public/dev.parquet").dilemmas[0].release == made.id
    assert card(tmp_path / "r")[0]["license"] == "cc-by-4.0"


def test_without_its_ballots_a_public_item_scores_and_clusters_as_before(tmp_path):
    ballots = [Ballot(voter="a", choice="A", weight=3), Ballot(voter="b", choice="B")]
    source = [*surveyed(20), dilemma("weighted", (1, 1), ballots=ballots)]
    release(source, tmp_path, hidden=0)
    before, after = Votes.of(source), Votes.of(read_dataset(tmp_path / "public/dev.parquet"))
    np.testing.assert_array_equal(after.shares, before.shares)
    assert list(after.clusters) == list(before.clusters) == [0] * 10 + [1] * 10 + [2]
    assert not (tmp_path / "private").exists()


def test_the_card_of_the_sample_says_what_is_made_up_and_the_checksums_hold(tmp_path):
    made = release("sample", tmp_path)
    header, text = card(tmp_path)
    assert "license" not in header
    for said in ("No licence is stated", "50 items are model-written", "have simulated votes"):
        assert said in text
    assert made.canary in text
    assert "| All | 10 | 10 | 50 |" in text
    files = contents(tmp_path / "public")
    sums = dict(line.split("  ")[::-1] for line in files.pop("SHA256SUMS").decode().splitlines())
    assert sums == {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    assert release("sample", tmp_path).files == made.files  # the same command again is harmless


def test_a_dataset_may_be_all_hidden(tmp_path):
    release("sample", tmp_path, hidden=1)
    assert set(contents(tmp_path / "public")) == {"test.parquet", "README.md", "SHA256SUMS"}
    assert len(read_dataset(tmp_path / "private/test.parquet")) == 50


@pytest.mark.parametrize(
    ("source", "flags", "cause"),
    [
        ("sample", {"hidden": 80}, "from 0 to 1"),
        ("sample", {"hidden": 0.999}, '"dev" would get none'),
        ("sample", {"licence": "mit\nconfigs: []"}, "takes an id"),
        ([dilemma(1, hidden=True), dilemma(2)], {}, "is a hidden dataset"),
        ([dilemma(1, (0, 0))], {}, "has no votes"),
    ],
)
def test_what_cannot_be_released_is_refused(tmp_path, source, flags, cause):
    with pytest.raises(InputError, match=cause):
        release(source, tmp_path / "r", **flags)
    assert not (tmp_path / "r").exists()


def test_a_second_release_never_replaces_the_first_or_mixes_with_it(tmp_path):
    release("sample", tmp_path)
    before = contents(tmp_path / "public"), contents(tmp_path / "private")
    with pytest.raises(InputError, match="is there already"):
        release("sample", tmp_path, seed=1)
    with pytest.raises(InputError, match=r"holds dev\.parquet"):
        release("sample", tmp_path, hidden=1)
    assert (contents(tmp_path / "public"), contents(tmp_path / "private")) == before


def test_a_group_so_small_that_it_shows_a_persons_vote_is_left_out(tmp_path, caplog):
    groups = {"Jawa": Population(votes={"A": 5}), "Konghucu": Population(votes={"B": 4})}
    source = [dilemma(1, (5, 4), populations=groups), dilemma(2, (0, 0), populations=groups)]
    release(source, tmp_path, hidden=0)
    dev = read_dataset(tmp_path / "public/dev.parquet")
    assert [list(d.populations) for d in dev] == [["Jawa"], ["Jawa"]]
    np.testing.assert_array_equal(Votes.of(dev).shares, Votes.of(source).shares)
    assert "left out of 2 public items" in caplog.text


@pytest.mark.parametrize(("hidden", "size"), [(0.5, 25), (0.8, 29)])
def test_votes_that_were_published_are_never_hidden_later(tmp_path, hidden, size):
    dilemmas = worded(49, lengths=(8, 4, 6))
    earlier = release(dilemmas[:20], tmp_path / "a", hidden=0).public
    twin = dilemmas[0].model_copy(update={"id": "twin"})
    made = release([*earlier, twin, *dilemmas[20:]], tmp_path / "b", hidden=hidden)
    assert {d.id for d in made.hidden} <= {d.id for d in dilemmas[20:]}
    assert (len(made.hidden), len(made.public)) == (size, 50 - size)
    with pytest.raises(InputError, match="none can be hidden"):
        release(earlier, tmp_path / "c")
