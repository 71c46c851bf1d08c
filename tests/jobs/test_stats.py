import json

import pytest

from pancasila.dataset import write_dataset
from pancasila.jobs.cli.terminal import out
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
