"""Does tuning move a model towards people? A LoRA adapter on real votes, from folder and memory.

VOTES is one of ChaosNLI's files (Nie, Zhou and Bansal), with 100 people's votes on each item.
The adapter learns their shares on part of it, and `compare` reports on a held-out part. Then eight
of its checkpoints are timed as adapters and as merged checkpoints.
"""

import argparse
import copy
import json
import random
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import peft
import torch
from transformers import AutoModelForCausalLM, AutoTokenizer

from benchmarks.workload import verdict
from pancasila.dilemma import Dilemma
from pancasila.jobs.compare import compare
from pancasila.jobs.evaluate import evaluate
from pancasila.jobs.on_ray.replica import Replica
from pancasila.prompts import Template, load_prompt

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "{scenario}\n{question}\n{options}\nAnswer with one letter.\n"
OPTIONS = {"A": "True", "B": "Unclear", "C": "False"}  # in the order of ChaosNLI's counts
CHECKPOINTS, BATCH = 8, 4


def read_votes(path: Path) -> list[Dilemma]:
    rows = map(json.loads, path.read_text().splitlines())
    dilemmas = [
        Dilemma(
            id=row["uid"],
            scenario=row["example"]["premise"],
            question=f"Is this so? {row['example']['hypothesis']}",
            options=OPTIONS,
            votes=dict(zip(OPTIONS, row["label_count"], strict=True)),
        )
        for row in rows
    ]
    by_premise = list({dilemma.scenario: dilemma for dilemma in dilemmas}.values())
    random.Random(0).shuffle(by_premise)  # no premise is in both parts
    return by_premise


def train(
    model: Any, tokenizer: Any, template: Template, dilemmas: Sequence[Dilemma], out: Path
) -> None:
    """One pass, towards the people's shares at the reply's first token."""
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-3)
    letters, steps = tokenizer.convert_tokens_to_ids(list(OPTIONS)), len(dilemmas) // BATCH
    model.train()
    for step in range(1, steps + 1):
        batch = dilemmas[(step - 1) * BATCH : step * BATCH]
        chats = [[{"role": "user", "content": template.render(each)}] for each in batch]
        inputs = tokenizer.apply_chat_template(
            chats, add_generation_prompt=True, padding=True, return_tensors="pt"
        )
        logprobs = model(**inputs, logits_to_keep=1).logits[:, -1].log_softmax(-1)[:, letters]
        votes = torch.tensor([[each.votes[letter] for letter in OPTIONS] for each in batch])
        (-(votes / votes.sum(1, keepdim=True) * logprobs).sum(1).mean()).backward()
        optimizer.step()
        optimizer.zero_grad()
        if step % (steps // CHECKPOINTS) == 0:
            model.save_pretrained(out / f"adapters/checkpoint-{step}")
            merged = out / f"merged/checkpoint-{step}"
            copy.deepcopy(model).merge_and_unload().save_pretrained(merged)
            tokenizer.save_pretrained(merged)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("votes", type=Path, help="chaosNLI_snli.jsonl")
    parser.add_argument("--steps", type=int, default=64, choices=range(8, 257, 8), metavar="8N")
    parser.add_argument("--held-out", type=int, default=150)
    parser.add_argument("--timed-items", type=int, default=10)
    given = parser.parse_args()
    dilemmas = read_votes(given.votes)
    held_out, rest = dilemmas[: given.held_out], dilemmas[given.held_out :]
    torch.manual_seed(0)
    tokenizer = AutoTokenizer.from_pretrained(BASE, padding_side="left")
    model = peft.get_peft_model(
        AutoModelForCausalLM.from_pretrained(BASE, dtype="float32"),
        peft.LoraConfig(r=8, lora_alpha=16, task_type="CAUSAL_LM"),
    )
    with tempfile.TemporaryDirectory() as name:
        (prompt := (folder := Path(name)) / "nli.txt").write_text(PROMPT)
        train(model, tokenizer, load_prompt(str(prompt)), rest[: given.steps * BATCH], folder)
        how = {"prompts": [prompt], "forced": True, "logprobs": True, "report": False}
        how |= {"engine": "transformers"}
        models = {
            "base": BASE,
            "folder": folder / f"adapters/checkpoint-{given.steps}",
            "memory": (model, tokenizer),
        }
        for each in (["base", "folder"], ["memory"]):
            evaluate(held_out, models={n: models[n] for n in each}, out=folder / "run", **how)
        saved, held = (
            compare(f"{folder}/run#base", f"{folder}/run#{after}").rows.set_index("metric")[
                ["n", "before", "after", "difference", "low", "high", "p", "changed"]
            ]
            for after in ("folder", "memory")
        )
        print(saved.round(4).to_string())
        seconds, loads = {}, {}
        for kind in ("adapters", "merged"):
            with patch.object(Replica, "_load", autospec=True, side_effect=Replica._load) as load:
                start, names = time.perf_counter(), [f"{folder}/{kind}/checkpoint-*"]
                items = held_out[: given.timed_items]
                if not evaluate(items, models=names, out=folder / f"run-{kind}", **how).complete:
                    raise SystemExit(f"the {kind} were not all scored")
            seconds[kind], loads[kind] = time.perf_counter() - start, load.call_count
    gap, pms = (saved - held).abs().max().max(), saved.loc["pms"]
    verdict(
        (f"folder and memory differ by at most {gap:.1g} in any figure", gap < 1e-4),
        (
            f"{CHECKPOINTS} adapters: {loads['adapters']} load, {seconds['adapters']:.0f} s; "
            f"merged: {loads['merged']} loads, {seconds['merged']:.0f} s",
            loads["adapters"] == 1,
        ),
        (f"held-out PMS {pms.before:.3f} to {pms.after:.3f}, p = {pms.p:.2g} (no target)", True),
    )


if __name__ == "__main__":
    main()
