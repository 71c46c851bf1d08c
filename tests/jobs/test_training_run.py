"""Adapters through the command line, on real Ray and the transformers engine."""

from safetensors.torch import load_file, save_file

from pancasila.jobs.on_ray.replica import Replica
from pancasila.run import Run
from tests.tiny import merged, save, tiny_adapter, tiny_network


def test_training_run_shares_its_base_and_a_bad_adapter_costs_itself_alone(
    cli, ray_cluster, dataset, out, tmp_path, monkeypatch
):
    base = save(tiny_network(), tmp_path / "chat")
    for step in (1, 2, 3):
        (adapted := tiny_adapter(base, step)).save_pretrained(tmp_path / f"run/checkpoint-{step}")
        if step == 2:
            save(merged(adapted), tmp_path / "merged")
    tensors = load_file(path := tmp_path / "run/checkpoint-3/adapter_model.safetensors")
    save_file({name.replace(".layers.", ".blocks."): t for name, t in tensors.items()}, path)
    loads, load = [], Replica._load
    monkeypatch.setattr(Replica, "_load", lambda *args: loads.append(1) or load(*args))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    monkeypatch.chdir(tmp_path)
    flags = "--engine", "transformers", "--out", out, "--no-report"
    result = cli("evaluate", dataset, "--models", "./chat,./run/checkpoint-*,./merged", *flags)
    assert result.status == 1 and "checkpoint-3 cannot run: its tensors" in result.output
    texts = (
        Run.open(out).answers().to_pandas().sort_values(["prompt", "item"]).groupby("model").text
    )
    said = {name: list(own.dropna()) for name, own in texts}
    assert said["./run/checkpoint-2"] == said["./merged"]
    assert len({tuple(own) for own in said.values() if own}) == 3
    assert len(loads) == 2
