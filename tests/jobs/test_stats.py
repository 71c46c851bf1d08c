import json

import pytest

from pancasila.dataset import write_dataset
from pancasila.jobs.cli.terminal import out
from pancasila.jobs.stats import stats
from tests.analysis.runs import dilemma


def test_json_has_every_figure_overall_and_per_value(tmp_path, cli):
    items = [dilemma(1, (5, 0, 0, 0), value="unity", scenario="satu dua tiga"), dilemma(2)]
    write_dataset(items, tmp_path / "d.jsonl")
    result = cli("stats", tmp_path / "d.jsonl", "--json")
    found = json.loads(result.output, parse_constant=pytest.fail)
    assert (found["items"], found["words"]["scenario"]) == (2, 3)
    assert found["yardsticks"]["one_more_person"] == pytest.approx(0.65)
    unity = found["per_value"]["unity"]
    assert (unity["fleiss_kappa"], unity["avg_jsd"], unity["yardsticks"]["oracle"]) == (None, 0, 1)


def test_the_table_of_the_sample_fits_80_columns_and_says_simulated(cli, monkeypatch):
    monkeypatch.setattr(out, "_width", 80)
    result = cli("stats", "sample")
    assert max(map(len, result.output.splitlines())) <= 80
    assert "…" not in result.output
    assert "simulated" in result.output


def test_many_values_are_rolled_up_by_their_paths_and_that_is_said(tmp_path, cli):
    paths = [f"{top}/{n % 7}/{n}" for top in ("safety", "honour") for n in range(78)]
    items = [dilemma(n, value=path) for n, path in enumerate([*paths, "art/1/1", "sport/1/1"])]
    write_dataset(items, tmp_path / "d.jsonl")
    found = stats(tmp_path / "d.jsonl")
    sizes = {name: own["items"] for name, own in found["per_value"].items()}
    assert sizes == {"honour": 78, "safety": 78, "Other values": 2}
    printed = cli("stats", tmp_path / "d.jsonl").output
    assert len(printed.splitlines()) < 40
    assert found["values_note"] in " ".join(printed.split())
    assert all(said in found["values_note"] for said in ("158 values", "rolled up", "pooled"))
