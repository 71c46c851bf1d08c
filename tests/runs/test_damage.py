"""A damaged file of a run never changes a score in silence, and each has its remedy."""

import json
import shutil

import pytest

from pancasila import Run, analyze
from pancasila.errors import InputError
from pancasila.jobs import runs
from tests.runs.reading import column


def torn(path):
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])


def emptied(path):
    path.write_bytes(b"")


def flipped(path, place=None):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 if place is None else place] ^= 1
    path.write_bytes(content)


def lost(path):
    path.unlink()


DAMAGE = [torn, emptied, flipped, lost]


def entries(out):
    return sorted(out.glob("journal/0*.parquet"))


def test_a_flipped_bit_anywhere_in_an_entry_or_a_dataset_is_noticed(evaluate, file, out):
    evaluate(file("one"))
    for path in (entries(out)[0], *out.glob("journal/dataset-*")):
        for place in range(0, path.stat().st_size, path.stat().st_size // 15):
            flipped(path, place)
            with pytest.raises(InputError, match="damaged"):
                Run.open(out).answers()
            flipped(path, place)


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_dataset_is_written_anew_by_the_command_that_is_named(
    evaluate, cli, file, provider, out, damage
):
    evaluate(dataset := file("one"))
    damage(*out.glob("journal/dataset-*"))
    for result in cli("analyze", out), evaluate(models="n"):
        assert result.status == 2 and "with one=one.jsonl, which writes it anew" in result.output
    assert (evaluate(dataset).status, provider.calls) == (0, [])
    assert analyze(out, report=False).complete


def test_damaged_framework_is_written_anew(evaluate, cli, file, provider, out):
    evaluate(*(command := (file("one"), "--framework", "moral-foundations")))
    flipped(*out.glob("journal/framework-*/*"))
    assert "with --framework, which writes it anew" in cli("analyze", out).output
    assert (evaluate(*command).status, provider.calls) == (0, [])
    assert analyze(out, report=False).complete


@pytest.mark.parametrize("damage", [torn, emptied, lost])
def test_damaged_summary_is_rebuilt(evaluate, cli, file, out, damage):
    evaluate(file("one"))
    before = (out / "run.json").read_text()
    damage(out / "run.json")
    assert analyze(out, report=False).complete
    assert (out / "run.json").read_text() == before


def test_summary_of_a_later_release_is_not_taken_for_damage(evaluate, cli, file, out):
    evaluate(file("one"))
    (out / "run.json").write_text(json.dumps({"format": 99}))
    assert "upgrade pancasila" in cli("analyze", out).output


@pytest.mark.parametrize("damage", DAMAGE)
def test_damaged_entry_stops_every_command_and_its_remedy_buys_nothing(
    evaluate, cli, file, provider, out, tmp_path, damage
):
    evaluate(file("one"), "--store", store := tmp_path / "shared")
    evaluate(file("one"), models="n")
    damage(entries(out)[1])
    for result in cli("analyze", out), cli("runs", "show", out), evaluate(file("one")):
        assert result.status == 2 and f"a new --out and --store {store}" in result.output
    again = evaluate(file("one"), "--store", store, models="m,n", out=tmp_path / "new")
    assert (again.status, provider.calls) == (0, [])


def test_lost_last_entry_is_noticed(evaluate, cli, file, out):
    evaluate(file("one"), models="m,n")
    runs.drop(out, ["n"])
    lost(entries(out)[-1])
    result = cli("analyze", out)
    assert result.status == 2 and f"delete {out}/run.json" in result.output
    lost(out / "run.json")
    assert cli("runs", "drop", out, "n", "--no-report").status == 0
    assert list(column(out, "n")) == ["one m"]


def test_lost_entry_that_shared_its_number_with_another_is_noticed(evaluate, file, out):
    evaluate(file("one"))
    for run, kind in zip([Run.open(out), Run.open(out)], "ab", strict=True):
        with run.journal.writing(refresh=False):
            run.add_note("m", kind, "text")
    run.changed()
    assert entries(out)[-1].name[:8] == entries(out)[-2].name[:8]
    lost(entries(out)[-2])
    with pytest.raises(InputError, match="is missing"):
        Run.open(out)


def test_show_gives_the_whole_bill_where_two_commands_bought_the_same_replies(
    evaluate, file, out, tmp_path
):
    evaluate(file("one"))
    evaluate(file("one"), out=tmp_path / "elsewhere")
    once = runs.show(out).models.iloc[0]
    shutil.copytree(tmp_path / "elsewhere/store", out / "store", dirs_exist_ok=True)
    run = Run.open(out)
    run.store.merge(run.manifest.models["m"].shelf)
    twice = runs.show(out).models.iloc[0]
    assert (twice["replies"], twice["usd"]) == (12, pytest.approx(2 * once["usd"]))
