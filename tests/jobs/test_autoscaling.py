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

# As Ray Data's coordinator does after a `curate`, only more often.
OVERWRITES_REQUESTS = """
import time, ray, ray.autoscaler.sdk
ray.init()
while True:
    ray.autoscaler.sdk.request_resources(bundles=[])
    time.sleep(0.2)
"""
# Ends once there has been a demand for nodes, and it has gone with its driver.
KILLS_A_DRIVER = """
import subprocess, sys, time, ray
ray.init()
def until(holds):
    while not holds({group["state"] for group in ray.util.placement_group_table().values()}):
        time.sleep(0.2)
driver = subprocess.Popen(sys.argv[1:])
until(lambda states: "PENDING" in states)
driver.kill()
until(lambda states: states == {"REMOVED"})
"""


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
    with subprocess.Popen([sys.executable, "-c", OVERWRITES_REQUESTS], env=cluster_env) as other:
        try:
            result = subprocess.run(
                command, env=cluster_env, capture_output=True, text=True, timeout=400
            )
        finally:
            other.kill()
    assert "huge cannot run: it needs about 158 GiB" in result.stderr
    assert "the largest node has 2 x 44 GiB" in result.stderr
    complete = {model for (model, _), row in read_scores(out).items() if row["missing"] == "0"}
    assert complete == {"small", "medium", "wide"}
    assert all(load["gpus"] and load["node"] != HEAD for load in engine_events(tmp_path, "load"))


def test_killed_driver_leaves_no_demand_for_nodes(cluster_env, dataset, out, tmp_path):
    (roster := tmp_path / "r.toml").write_text(simulated_checkpoint(tmp_path, "m", params_b=70))
    job = "-m", "pancasila", "evaluate", dataset, "--models", "m", "--roster", roster, "--out", out
    never_comes = cluster_env | {"PANCASILA_GPU_NODES": "1 of 8x80"}
    command = [sys.executable, "-c", KILLS_A_DRIVER, sys.executable, *job]
    subprocess.run(command, env=never_comes, check=True, timeout=240)
