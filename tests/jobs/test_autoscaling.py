"""Ray's real autoscaler, with its own provider of loopback nodes, growing from no GPU at all."""

import json
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest

from tests.samples import read_scores, wait_until
from tests.stand_ins.cluster import (
    SIMULATED_VLLM,
    engine_events,
    free_port,
    quiet_env,
    simulated_checkpoint,
)

pytestmark = pytest.mark.cluster

HEAD = "f" * 51 + "00000"
PROVIDER = {
    "type": "external",
    "module": "ray.autoscaler._private.fake_multi_node.node_provider.FakeMultiNodeProvider",
    "head_node_id": HEAD,
    "disable_node_updaters": True,
    "disable_launch_config_check": True,
    "launch_multiple": True,
}


def config(port):
    def kind(most, **resources):
        return {"resources": resources, "node_config": {}, "min_workers": 0, "max_workers": most}

    kinds = {
        "ray.head.default": kind(0, CPU=2),
        "one": kind(1, CPU=0, GPU=1, gpu_gib=44),
        "two": kind(1, CPU=0, GPU=2, gpu_gib=44),
    }
    steps = (
        "initialization",
        "setup",
        "head_setup",
        "worker_setup",
        "head_start_ray",
        "worker_start_ray",
    )
    return {f"{step}_commands": [] for step in steps} | {
        "cluster_name": "test",
        "provider": PROVIDER | {"gcs_address": f"127.0.0.1:{port}"},
        "max_workers": 2,
        "head_node_type": "ray.head.default",
        "available_node_types": kinds,
        "auth": {},
        "file_mounts": {},
        "cluster_synced_files": [],
    }


@pytest.fixture
def cluster_env(tmp_path):
    env, port = quiet_env(tmp_path / "home", PYTHONPATH=str(SIMULATED_VLLM)), free_port()
    (path := tmp_path / "cluster.yaml").write_text(json.dumps(config(port)))
    autoscaling = {
        "AUTOSCALER_UPDATE_INTERVAL_S": "1",
        "RAY_FAKE_CLUSTER": "1",
        "RAY_enable_autoscaler_v2": "1",
        "RAY_CLOUD_INSTANCE_ID": HEAD,
        "RAY_OVERRIDE_NODE_ID_FOR_TESTING": HEAD,
    }
    flags = (
        "--num-cpus=2",
        f"--port={port}",
        "--include-dashboard=false",
        f"--autoscaling-config={path}",
    )
    with (log := tmp_path / "head.log").open("w") as file:
        head = psutil.Popen(
            ["ray", "start", "--head", "--block", *flags],
            env=env | autoscaling,
            stdout=file,
            stderr=file,
        )
    try:
        wait_until(lambda: "runtime started" in log.read_text())
        yield env | {
            "RAY_ADDRESS": f"127.0.0.1:{port}",
            "PANCASILA_GPU_NODES": "1 of 1x44, 1 of 2x44",
        }
    finally:
        for process in (*head.children(recursive=True), head):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        head.wait()


def test_nodes_are_added_for_what_can_fit_and_the_rest_is_refused(
    cluster_env, dataset, out, tmp_path
):
    sizes = {"small": 1, "medium": 8, "wide": 27, "huge": 70}
    entries = (simulated_checkpoint(tmp_path, name, params_b=size) for name, size in sizes.items())
    (roster := tmp_path / "r.toml").write_text("".join(entries))
    flags = "--models", ",".join(sizes), "--roster", roster, "--out", out, "--no-report"
    command = [sys.executable, "-m", "pancasila", "evaluate", dataset, *flags]
    result = subprocess.run(command, env=cluster_env, capture_output=True, text=True, timeout=240)
    assert "huge cannot run: it needs about 158 GiB" in result.stderr
    assert "the largest node has 2 x 44 GiB" in result.stderr
    complete = {model for (model, _), row in read_scores(out).items() if row["missing"] == "0"}
    assert complete == {"small", "medium", "wide"}
    assert all(load["gpus"] and load["node"] != HEAD for load in engine_events(tmp_path, "load"))
