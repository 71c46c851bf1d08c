import re
from pathlib import Path

import torch

from pancasila.dataset import read_dataset, write_dataset
from pancasila.prompts import load_prompt
from tests.tiny import tiny_network, tiny_tokenizer

PAGE = Path(__file__).parents[2] / "docs/tuning.md"


def test_the_manuals_training_loop_runs_and_finds_what_was_learned(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    all_for_b = {"scenario": None, "votes": {"B": 5}, "ballots": None}
    short = {"options": dict(zip("AB", ("Ya", "Tidak"), strict=True)), "tki": None}
    items = [d.model_copy(update=all_for_b | short) for d in read_dataset("sample")[:8]]
    write_dataset(items, "held-out.jsonl")
    model, tokenizer = tiny_network().train(), tiny_tokenizer()
    turns = [{"role": "user", "content": load_prompt("universal").render(items[0])}]
    text = tokenizer.apply_chat_template(turns, tokenize=False, add_generation_prompt=True)
    tokens = torch.tensor([[*tokenizer.encode(text + "B"), tokenizer.eos_token_id]])
    labels = torch.where(torch.arange(tokens.shape[1]) < tokens.shape[1] - 2, -100, tokens)
    names = {"model": model, "tokenizer": tokenizer}
    names["batches"] = [{"input_ids": tokens, "labels": labels}] * 30
    names["optimizer"] = torch.optim.Adam(model.parameters(), 0.02)
    [example] = re.findall(r"```python\n(.*?)```", PAGE.read_text(), re.DOTALL)
    exec(example.replace("% 500", "% 30"), names)
    rows = names["result"].rows.set_index("metric")
    assert rows.index.tolist() == ["pms", "pms_norm", "mvas", "jsd", "brier"] * 2
    assert (rows.loc["pms", "difference"] > 0).all()
    assert model.training
