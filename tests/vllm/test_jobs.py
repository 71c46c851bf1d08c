"""Whole jobs with real vLLM on the CPU."""

import subprocess
import sys
from contextlib import suppress

import httpx2
import pytest

from pancasila.backends.engines.vllm import CPU_VARIABLES
from pancasila.run import Run
from tests.engine_checks import BASE, CHAT, downloaded
from tests.samples import read_scores, steady_letter, wait_until, write_dilemmas
from tests.stand_ins.cluster import LocalCluster, free_port, quiet_env

pytestmark = pytest.mark.vllm


def test_submitted_job_holds_vllm_and_all_three_apis(provider, tmp_path):
    provider.respond = steady_letter
    dataset, out = write_dilemmas(tmp_path / "d.jsonl", 5), tmp_path / "run"
    roster = provider.roster("m", "claude", "gemini")
    with LocalCluster(tmp_path, [], simulated=False) as cluster:
        job = cluster.submit(
            "evaluate",
            dataset,
            "--models",
            f"{BASE},m,claude,gemini",
            "--forced",
            "--roster",
            roster,
            "--out",
            out,
            "--no-report",
        )
        logs = job.communicate()[0]
    assert job.returncode == 0, logs
    assert Run.open(out).manifest.models[BASE].provider.api == "vllm"
    assert [(row["n"], row["invalid"]) for row in read_scores(out).values()] == [("5", "0")] * 8


def test_openai_backend_works_against_vllms_own_server(cli, tmp_path):
    port, out = free_port(), tmp_path / "run"
    flags = {
        "model": downloaded(CHAT, "vllm")[1],
        "served-model-name": "smol",
        "host": "127.0.0.1",
        "port": port,
        "dtype": "float32",
        "max-model-len": 512,
        "block-size": 32,
    }
    command = [
        sys.executable,
        "-m",
        "vllm.entrypoints.openai.api_server",
        "--enforce-eager",
        *(f"--{name}={value}" for name, value in flags.items()),
    ]
    (roster := tmp_path / "r.toml").write_text(
        f'[providers.lab]\napi = "openai"\nbase_url = "http://127.0.0.1:{port}/v1"\n'
    )

    def ready():
        assert server.poll() is None
        with suppress(httpx2.TransportError):
            return httpx2.get(f"http://127.0.0.1:{port}/health").is_success

    with subprocess.Popen(command, env=quiet_env(tmp_path / "home", **CPU_VARIABLES)) as server:
        try:
            wait_until(ready, 400)
            result = cli(
                "evaluate",
                write_dilemmas(tmp_path / "d.jsonl", 4),
                "--models",
                "lab/smol,lab/absent",
                "--logprobs",
                "--roster",
                roster,
                "--out",
                out,
                "--no-report",
            )
        finally:
            server.terminate()
    assert "lab/absent stopped: HTTP 404" in result.output
    replies = [row for row in Run.open(out).answers().to_pylist() if row["model"] == "lab/smol"]
    assert len(replies) == 8
    for reply in replies:
        assert reply["text"] and reply["served_model"] == "smol" and not reply["departures"]
        assert reply["output_tokens"] <= 8 < reply["input_tokens"] and len(reply["logprobs"]) == 20
