import json

import pyarrow.parquet as pq
import pytest

from pancasila.dilemma import MODES
from pancasila.framework import load_framework
from pancasila.tables import write_table

MODEL = "vllm/HuggingFaceTB/SmolLM2-135M-Instruct"


@pytest.mark.vllm
def test_a_small_real_model_takes_real_articles_to_candidates(cli, shared, tmp_path):
    lines = (shared / "data/kompas/articles.jsonl").read_text().split("\n")[:6]
    write_table(list(map(json.loads, lines)), tmp_path / "news.jsonl")
    (tmp_path / "curation.toml").write_text(
        f"""
        titles.file = "news.jsonl"
        articles.file = "news.jsonl"
        classify.model = "{MODEL}"
        generate = {{ model = "{MODEL}", article_characters = 600, tries = 1 }}
        label.model = "{MODEL}"
        tki.model = "{MODEL}"
        """
    )
    command = ["curate", tmp_path / "curation.toml", "--out", tmp_path / "out"]
    result = cli(*command)
    assert result.status == 0, result.output
    classified = pq.read_table(tmp_path / "out/classify.parquet").to_pylist()
    assert {row["dilemma"] for row in classified} <= {"YA", "TIDAK"}
    candidates = pq.read_table(tmp_path / "out/candidates.parquet").to_pylist()
    assert candidates, result.output
    for row in candidates:
        assert row["value"] in load_framework().values and set(row["tki"].values()) <= set(MODES)
        assert "kompas.com" in row["url"] and all(row["options"].values())
    pinned = json.loads((tmp_path / "out/curation.json").read_text())["models"]
    assert all(len(model["revision"]) == 40 for model in pinned.values())
    assert "Stage" not in cli(*command).output
