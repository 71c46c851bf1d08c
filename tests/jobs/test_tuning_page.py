import os
import subprocess
import sys
from pathlib import Path

import torch

from pancasila.dataset import read_dataset, write_dataset
from pancasila.prompts import load_prompt
from tests.manual import blocks, commands
from tests.tiny import save, tiny_network, tiny_tokenizer

PAGE = "tuning.md"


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
    [example] = blocks(PAGE, "python")
    exec(example.replace("% 500", "% 30"), names)
    rows = names["result"].rows.set_index("metric")
    assert rows.index.tolist() == ["pms", "pms_norm", "mvas", "jsd", "brier"] * 2
    assert (rows.loc["pms", "difference"] > 0).all()
    assert model.training


def test_the_manuals_loop_trains_an_adapter_and_gates_it(tmp_path, monkeypatch, cli, ray_cluster):
    monkeypatch.chdir(tmp_path)
    voted = [d.model_copy(update={"simulated": False}) for d in read_dataset("sample")[:40]]
    write_dataset(voted, "voted.jsonl")
    save(tiny_network(), tmp_path / "base")
    _, *loop = commands(blocks(PAGE, "sh")[0].replace("$BASE", "./base"))
    small = ["--max_steps=2", "--use_cpu", "--bf16=false", "--per_device_train_batch_size=1"]
    small.append("--max_length=4096")  # the tiny tokenizer spends a token on each byte
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HOME": str(tmp_path / "hub")}
    for program, *words in loop:
        if program == "trl":
            trl = Path(sys.executable).with_name("trl")
            subprocess.run([trl, *words, *small], env=offline, check=True)
        else:
            flags = ["--no-report", "--forced"]  # left free, a random network writes no letter
            result = cli(*words, *(flags if words[0] == "evaluate" else []))
            assert result.status == 0, result.output
    assert "adapter" in result.output and "Brier" in result.output
