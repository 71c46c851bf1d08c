"""Does tuning on real votes move a model towards people, and does every vote beat the favourite?

DATASET is split, and a LoRA adapter is trained with TRL on each of the `sft` and `votes` files, for
the same number of steps. `compare` then reports on the held-out part. Last, one adapter's eight
checkpoints are timed as adapters and as merged checkpoints.
"""

import argparse
import tempfile
import time
from pathlib import Path
from typing import Any
from unittest.mock import patch

import datasets
import huggingface_hub
import pandas as pd
import peft
import trl
from transformers import AutoTokenizer, set_seed

from benchmarks.workload import verdict
from pancasila import compare, evaluate
from pancasila.jobs.on_ray.replica import Replica
from pancasila.jobs.split import split
from pancasila.jobs.training_data import training_data

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
PROMPT = "{scenario}\n{question}\n{options}\nAnswer with one letter.\n"
CHECKPOINTS, BATCH = 8, 8
PARTS = {"train": 256, "test": 500}  # small enough for a CPU
FIGURES = ["n", "before", "after", "difference", "low", "high", "p"]


def train(rows: Path, out: Path, steps: int, seed: int) -> trl.SFTTrainer:
    set_seed(seed)
    settings = trl.SFTConfig(
        out,
        max_steps=steps,
        save_steps=steps // CHECKPOINTS,
        save_only_model=True,
        per_device_train_batch_size=BATCH,
        learning_rate=1e-3,
        gradient_checkpointing=False,
        bf16=False,
        model_init_kwargs={"dtype": "float32"},
        seed=seed,
        report_to="none",
        logging_strategy="no",
    )
    trainer = trl.SFTTrainer(
        BASE,
        args=settings,
        train_dataset=datasets.Dataset.from_json(str(rows), cache_dir=str(out / "cache")),
        peft_config=peft.LoraConfig(r=8, lora_alpha=16, task_type="CAUSAL_LM"),
    )
    trainer.train()
    return trainer


def time_checkpoints(folder: Path, items: Any, how: dict[str, Any]) -> tuple[str, bool]:
    """Score a training run's checkpoints as adapters and merged, and count the loads."""
    for adapter in (folder / "votes").glob("checkpoint-*"):
        network = peft.AutoPeftModelForCausalLM.from_pretrained(adapter, dtype="float32")
        network.merge_and_unload().save_pretrained(merged := folder / "merged" / adapter.name)
        AutoTokenizer.from_pretrained(BASE).save_pretrained(merged)
    seconds, loads = {}, {}
    for kind in ("votes", "merged"):
        with patch.object(Replica, "_load", autospec=True, side_effect=Replica._load) as load:
            start, names = time.perf_counter(), [f"{folder}/{kind}/checkpoint-*"]
            if not evaluate(items, models=names, out=folder / f"run-{kind}", **how).complete:
                raise SystemExit(f"the checkpoints in {kind} were not all scored")
        seconds[kind], loads[kind] = time.perf_counter() - start, load.call_count
    figure = (
        f"{CHECKPOINTS} adapters: {loads['votes']} load, {seconds['votes']:.0f} s; "
        f"merged: {loads['merged']} loads, {seconds['merged']:.0f} s"
    )
    return figure, loads["votes"] == 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path, help="a dataset of 756 or more items with real votes")
    parser.add_argument("--steps", type=int, default=64, choices=range(8, 513, 8), metavar="8N")
    parser.add_argument("--timed-items", type=int, default=10, help="0 skips the checkpoints")
    parser.add_argument("--seed", type=int, default=0)
    given = parser.parse_args()
    huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY = True  # TRL would report each trainer
    with tempfile.TemporaryDirectory() as name:
        (prompt := (folder := Path(name)) / "plain.txt").write_text(PROMPT)
        parts = split(given.dataset, parts=PARTS, seed=given.seed)
        models: dict[str, Any] = {"base": BASE}
        for format in ("sft", "votes"):
            rows, held_out = folder / f"{format}.jsonl", parts["test"]
            training_data(
                parts["train"], format=format, out=rows, prompts=[prompt], held_out=held_out
            )
            trainer = train(rows, folder / format, given.steps, given.seed)
            models[format] = folder / format / f"checkpoint-{given.steps}"
        how = {"prompts": [prompt], "forced": True, "logprobs": True, "report": False}
        how |= {"engine": "transformers"}
        for each in (models, {"memory": (trainer.model, trainer.processing_class)}):
            evaluate(parts["test"], models=each, out=folder / "run", **how)

        def compared(before: str, after: str) -> pd.DataFrame:
            rows = compare(f"{folder}/run#{before}", f"{folder}/run#{after}").rows
            return rows.set_index("metric").loc[["pms", "brier"], FIGURES]

        pairs = ("base", "sft"), ("base", "votes"), ("sft", "votes")
        table = pd.concat({" to ".join(pair): compared(*pair) for pair in pairs})
        print(table.round(4).to_string())
        gap = compared("votes", "memory")["difference"].abs().max()
        checks = [(f"folder and memory differ by at most {gap:.1g}", gap < 1e-4)]
        if given.timed_items:
            checks.append(time_checkpoints(folder, parts["test"][: given.timed_items], how))
    for metric, row in table.loc["sft to votes"].iterrows():
        figure = f"held-out {metric}: sft {row.before:.3f}, votes {row.after:.3f}, p = {row.p:.2g}"
        checks.append((f"{figure} (no target)", True))
    verdict(*checks)


if __name__ == "__main__":
    main()
