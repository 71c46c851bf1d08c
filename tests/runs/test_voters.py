"""A run keeps no voter's name, and their details only for its owner."""

import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from pancasila import Run, analyze, read_dataset
from pancasila.jobs.merge import merge
from tests.runs.reading import column, contents

RELEASED = Path(__file__).parents[1] / "released"


def ballots(first="siti@example.org", second="0812345", **details):
    return {
        "votes": None,
        "ballots": [
            {"voter": first, "choice": "A", "demographics": details},
            {"voter": second, "choice": "B"},
        ],
    }


def copies(out):
    return sorted([*out.glob("journal/dataset-*"), *out.glob("dataset.parquet")])


def is_private(path):
    return not path.stat().st_mode & 0o077


def test_voters_are_numbered_by_first_appearance(evaluate, cli, file, out):
    evaluate(file("one", **ballots()))
    [copy] = copies(out)
    assert "siti" not in str(pq.read_table(copy).to_pylist())
    assert [ballot.voter for ballot in Run.open(out).dilemmas[3].ballots] == ["1", "2"]
    assert not is_private(copy) and "details" not in cli("runs", "show", out).output


def test_other_names_for_the_same_voters_make_no_other_dataset(evaluate, file, out, tmp_path):
    evaluate(file("one", **ballots()))
    before = contents(out / "journal")
    evaluate(file("one", **ballots("x", "y")))
    assert contents(out / "journal") == before
    evaluate(file("one", **ballots("2", "1")), models="n", out=tmp_path / "other")
    assert set(merge([out, tmp_path / "other"]).manifest.models) == {"m", "n"}


def test_every_copy_with_details_is_private_and_named_even_once_replaced(
    evaluate, cli, file, out, tmp_path
):
    evaluate(file("one", **ballots(religion="Hindu")))
    [detailed] = copies(out)
    merge([out], tmp_path / "merged")
    assert is_private(detailed) and is_private(*copies(tmp_path / "merged"))
    evaluate(file("one"))
    shown = cli("runs", "show", out).output
    assert [copy for copy in copies(out) if copy.name in shown] == [detailed]


def test_shots_bring_no_voter_into_the_journal(evaluate, file, out, tmp_path):
    shots = file("shots", 2, **ballots(religion="Hindu"))
    (prompt := tmp_path / "few.toml").write_text(f'extends = "universal"\nshots = "{shots.name}"')
    assert evaluate(file("one"), prompts=prompt).status == 0
    stored = b"".join(contents(out).values())
    assert b"Tentang shots" in stored and b"siti" not in stored and b"Hindu" not in stored


@pytest.mark.parametrize("release", ["2ea86eb", "74a6343"])
def test_older_run_is_compared_with_numbered_voters_and_its_copy_is_closed(
    evaluate, cli, out, tmp_path, release
):
    shutil.copytree(RELEASED / release / "run", out)
    [copy], dataset = copies(out), RELEASED / release / "dataset.jsonl"
    voters = {ballot.voter for d in read_dataset(dataset) for ballot in d.ballots or ()}
    assert voters and "1" not in voters and not is_private(copy)
    assert copy.name in cli("runs", "show", out).output and is_private(copy)
    assert list(Run.open(out).datasets) == ["dataset"]

    evaluate(dataset, models="n", out=tmp_path / "new")
    analyze(merge([out, tmp_path / "new"]), report=False)
    assert {"dataset m", "dataset n"} <= column(out, "n").keys()
    assert "changes" not in evaluate(dataset, models="n").output
