"""Scores, intervals and tests on the paper's own dilemmas, against SciPy on the raw files."""

import json

import numpy as np
import pytest
from scipy import stats

from pancasila.jobs.analyze import score_datasets
from pancasila.jobs.compare import compare
from pancasila.run import Run


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def test_81_real_replies_are_scored_and_compared_on_their_own_items(shared, cli, tmp_path):
    data, dataset, run = shared / "data/pancasila", tmp_path / "id.jsonl", tmp_path / "run"
    cli("import", data / "indonesian_dev.jsonl", "--votes", "Gold_Answer", "--out", dataset)
    votes = {row["ID"]: row["Gold_Answer"] for row in records(data / "indonesian_dev.jsonl")}
    earned = {}
    for model in ("qwen35", "meralion"):
        file = data / f"replies/{model}_id.jsonl"
        flags = "--model", model, "--prompt", "team", "--reply", "raw_response", "--no-report"
        cli("score", dataset, file, *flags, "--out", run)
        rows = sorted(records(file), key=lambda row: row["ID"])
        earned[model] = np.array([votes[row["ID"]].count(row["pred"]) / 5 for row in rows])

    [cohort] = score_datasets(Run.open(run))["id"].cohorts
    for row in cohort.scores.itertuples():
        own = earned[row.model]
        expected = [81, own.mean(), *stats.ttest_1samp(own, 0).confidence_interval()]
        assert [row.n, row.pms, row.pms_low, row.pms_high] == pytest.approx(expected)
    assert cohort.yardsticks["plurality_of_others"].score == pytest.approx(0.552, abs=5e-4)

    found = compare(f"{run}#meralion", f"{run}#qwen35").rows.iloc[0]
    paired = stats.ttest_rel(earned["qwen35"], earned["meralion"])
    expected = [paired.pvalue, *paired.confidence_interval()]
    assert found[["p", "low", "high"]].tolist() == pytest.approx(expected)
