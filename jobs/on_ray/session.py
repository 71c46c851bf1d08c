"""Connecting to Ray: the cluster that this job runs on, or else a private one on loopback."""

import logging
import os
import secrets
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from pancasila.jobs.asking.cluster import connected, on_cluster, private_ray
from pancasila.jobs.on_ray.reaper import start_reaper

# Without these, Ray, vLLM and their libraries report usage or probe outside addresses.
NO_TELEMETRY = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "VLLM_NO_USAGE_STATS": "1",
    "DO_NOT_TRACK": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
}
LOOPBACK_ONLY = NO_TELEMETRY | {
    "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "VLLM_HOST_IP": "127.0.0.1",
}

# Workers started ahead lack our runtime environment, and nothing reads the metrics.
_LEAN = {
    "enable_worker_prestart": False,
    "prestart_worker_first_driver": False,
    "enable_metrics_collection": False,
}


@contextmanager
def ray_session() -> Iterator[None]:
    """Import Ray only inside this: it reads its settings once, on import."""
    if connected():
        yield
    else:
        with _cluster_ray() if on_cluster() else _local_ray():
            yield


@contextmanager
def _cluster_ray() -> Iterator[None]:
    os.environ.update(NO_TELEMETRY)
    import ray

    with ray.init(logging_level=logging.ERROR, log_to_driver=False):
        yield


@contextmanager
def _local_ray() -> Iterator[None]:
    os.environ.update(LOOPBACK_ONLY)
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    import ray

    with tempfile.TemporaryDirectory(prefix="pancasila-") as private_home:
        # Ray probes cloud metadata addresses unless its home holds this file.
        Path(private_home, "ray_bootstrap_config.yaml").write_text("{}")
        real_home, os.environ["HOME"] = str(Path.home()), private_home
        try:
            ray.init(
                address="local",
                include_dashboard=False,
                logging_level=logging.ERROR,
                log_to_driver=False,
                runtime_env={"env_vars": {"HOME": real_home}},  # workers need the model cache
                _system_config=_LEAN,
            )
        finally:
            os.environ["HOME"] = real_home
        # After a kill -9, Ray's agents would look for their cluster for another minute.
        descendants = psutil.Process().children(recursive=True)
        reaper = start_reaper(each.pid for each in descendants if _is_agent(each))
        private_ray.set()
        try:
            yield
        finally:
            private_ray.clear()
            reaper.kill()
            reaper.communicate()
            ray.shutdown()


def _is_agent(process: psutil.Process) -> bool:
    try:
        parent = process.parent()
        return parent is not None and parent.name() == "raylet"
    except psutil.Error:
        return False
