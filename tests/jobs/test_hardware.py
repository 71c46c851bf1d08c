"""Sizing and engine settings, with a scripted nvidia-smi."""

import json
import os

import psutil
import pytest

from pancasila.backends.engines.engine import Setup
from pancasila.backends.engines.vllm import engine_args
from pancasila.backends.weights import download
from pancasila.jobs.asking import models, runnable
from pancasila.jobs.asking.hardware import GIB, Node, pays_to_compile, this_machine
from pancasila.jobs.asking.hardware import why_it_cannot_fit as why_not
from pancasila.models.roster import load_roster

MODELS = load_roster().models
HEADER = "index, uuid, memory.total [MiB], compute_cap"
T4_AND_H100 = "0, GPU-aaaa, 15360, 7.5\n1, GPU-bbbb, 81920, 9.0"
MIG = "GPU 1: H100 (UUID: GPU-bbbb)\n  MIG 1g.10gb     Device  0: (UUID: MIG-cccc)"


@pytest.fixture
def gpus(tmp_path, monkeypatch):
    def install(rows, visible=None):
        script = f'#!/bin/sh\n[ "$1" = -L ] && echo "{MIG}" || echo "{HEADER}\n{rows}"\n'
        (path := tmp_path / "nvidia-smi").write_text(script)
        path.chmod(0o755)
        monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        if visible is not None:
            monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)

    return install


@pytest.fixture
def cuda_vllm(monkeypatch):
    for module in (models, runnable):
        monkeypatch.setattr(module, "vllm_needs_gpu", lambda: True)
        monkeypatch.setattr(module, "find_spec", lambda name: True)


@pytest.mark.parametrize(
    ("visible", "seen"),
    [
        (None, (2, 15, False)),
        ("1", (1, 80, True)),
        ("GPU-bb", (1, 80, True)),
        ("1,-1,0", (1, 80, True)),
        ("MIG-cccc", (1, 10e9 / GIB, True)),
        ("", (0, 0, True)),
    ],
)
def test_only_the_visible_gpus_are_read(gpus, visible, seen):
    gpus(T4_AND_H100, visible)
    assert this_machine() == Node("local", *seen)


def test_gpu_that_states_no_memory_has_the_machines(gpus):
    gpus("0, GPU-aaaa, [N/A], 12.1")
    assert this_machine() == Node("local", 1, psutil.virtual_memory().total / GIB)


@pytest.mark.parametrize(
    ("visible", "architecture", "dtype"),
    [("0", "qwen3", "float16"), ("0", "gemma3_text", "float32"), ("1", "gemma3_text", "bfloat16")],
)
def test_dtype_is_one_that_the_gpu_and_the_model_take(
    gpus, cuda_vllm, hub, visible, architecture, dtype
):
    gpus(T4_AND_H100, visible)
    hub.repos["lab/m"] = {"config": {"model_type": architecture}}
    [model] = models.choose_models(["lab/m"])
    assert (model.provider.api, model.dtype) == ("vllm", dtype)
    assert runnable.why_not_runnable(model, [this_machine()]) is None


def test_cluster_without_bfloat16_says_what_to_set():
    model = MODELS["Qwen3-0.6B-Base"].but(dtype="bfloat16")
    assert 'dtype = "float16"' in why_not(model, [Node("t4", 1, 15, has_bfloat16=False)])


def test_quantised_model_is_sized_by_its_files(hub):
    config = {"quantization_config": {"bits": 4}}
    hub.repos["lab/m"] = {"config": config, "params_b": 32.8, "files": {"model.safetensors": "w"}}
    [model] = models.choose_models(["lab/m"])
    assert model.weight_bytes == 1
    assert why_not(model.but(weight_bytes=19 * 10**9), [Node("n", 1, 24)]) is None


def test_model_sent_to_the_cpu_never_gets_vllms_gpu_build(gpus, cuda_vllm):
    gpus(T4_AND_H100)
    model = MODELS["Qwen3-0.6B-Base"].but(gpus=0)
    assert models.on_engine_here(model).provider.api == "transformers"
    assert "--engine transformers" in runnable.why_not_runnable(model, [this_machine()])


def test_code_is_downloaded_only_when_trusted(hub):
    names = "config.json", "tokenizer.json", "model.safetensors", "modeling_mine.py"
    hub.repos["lab/m"] = {"files": dict.fromkeys(names, "{}"), "params_b": 0.001}
    [model] = models.choose_models(["lab/m"])
    assert "modeling_mine.py" not in os.listdir(download.fetch(model).path)
    trusted = model.but(engine_args={"trust_remote_code": True})
    assert "modeling_mine.py" in os.listdir(download.fetch(trusted).path)


def test_only_a_long_job_compiles():
    model, requests = MODELS["Qwen3-8B"], 2 * 1834

    def pays(times=1, cap=8):
        return pays_to_compile(model, 1, times * requests * 450, times * requests * cap / 256)

    assert (pays(), pays(cap=1024), pays(times=20)) == (False, True, True)


def test_hybrid_model_gets_no_graphs_that_its_cache_may_not_hold(tmp_path):
    def args(layer, compiles=True):
        (tmp_path / "config.json").write_text(json.dumps({"text_config": {"layer_types": [layer]}}))
        return engine_args(MODELS["Qwen3-8B"], str(tmp_path), Setup(1, compile=compiles))

    assert args("linear_attention")["compilation_config"] == {"cudagraph_mode": "PIECEWISE"}
    assert "compilation_config" not in args("full_attention")
    assert args("linear_attention", compiles=False)["enforce_eager"]
