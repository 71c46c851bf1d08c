"""TRL's own trainers take the training files unchanged."""

import datasets
import pytest
import torch
import trl

from pancasila import reward
from pancasila.jobs.training_data import training_data
from tests.samples import write_dilemmas
from tests.tiny import save, tiny_network

STEPS = 3


@pytest.mark.parametrize(
    ("format", "suffix", "method"),
    [
        ("sft", "jsonl", "SFT"),
        ("votes", "parquet", "SFT"),
        ("dpo", "jsonl", "DPO"),
        ("grpo", "jsonl", "GRPO"),
    ],
)
def test_a_trainer_takes_a_few_steps(tmp_path, format, suffix, method, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)
    out, source = tmp_path / f"rows.{suffix}", write_dilemmas(tmp_path / "d.jsonl", 4)
    training_data(source, format=format, out=out, prompts=["universal"])
    load = datasets.Dataset.from_json if suffix == "jsonl" else datasets.Dataset.from_parquet
    settings = {"max_steps": STEPS, "use_cpu": True, "bf16": False, "report_to": "none"}
    settings |= {"per_device_train_batch_size": 4, "logging_steps": 1, "learning_rate": 1e-2}
    more = {}
    if method == "GRPO":
        # A network with random weights would hardly ever write a letter by itself.
        others = [token for token in range(264) if token not in range(32, 36)]
        settings |= {"num_generations": 4, "max_completion_length": 1}
        settings |= {"generation_kwargs": {"suppress_tokens": others}, "temperature": 2.0}
        more = {"reward_funcs": reward}
    trainer = getattr(trl, f"{method}Trainer")(
        str(save(before := tiny_network(), tmp_path / "model")),
        args=getattr(trl, f"{method}Config")(tmp_path / "out", save_strategy="no", **settings),
        train_dataset=load(str(out), cache_dir=str(tmp_path / "cache")),
        **more,
    )
    assert trainer.train().global_step == STEPS
    assert not torch.equal(before.lm_head.weight, trainer.model.lm_head.weight)
    if method == "GRPO":
        assert 0 < max(step.get("reward", 0) for step in trainer.state.log_history) < 0.601
