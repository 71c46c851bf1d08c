import json

import numpy as np
import pytest


@pytest.fixture(scope="session")
def real_counts(shared):
    """Vote counts that people cast, items by options, by dataset."""
    folder = shared / "data/votes"
    counts = {
        name: [json.loads(line)["label_count"] for line in path.read_bytes().splitlines()]
        for name in ("alphanli", "mnli_m", "snli")
        for path in [folder / f"chaosNLI_{name}.jsonl"]
    }
    counts["scruples"] = json.loads(
        (folder / "scruples_dilemmas_dev_label_counts.json").read_bytes()
    )
    counts["idcsqa"] = [
        [list(item["answers"].values()).count(letter) for letter in "ABCDE"]
        for item in json.loads((folder / "idcsqa_ind.json").read_bytes())
    ]
    return {name: np.array(rows) for name, rows in counts.items()}


@pytest.fixture
def no_figures(monkeypatch):
    """Drawing takes most of a small report's time."""
    monkeypatch.setattr("pancasila.analysis.report.figures.CHARTS", {})
