"""Connecting to Ray: the cluster that this job runs on, or else a private one on loopback."""

import logging
import os
import secrets
import signal
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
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


_TOKEN = secrets.token_hex(32)  # Ray reads it once in a process


@contextmanager
def ray_session() -> Iterator[None]:
    """Connect to Ray for the block. Import Ray only inside it, as it reads its settings once."""
    if connected():
        yield
        return
    # Ray's processes end with the thread that started them, and Ray would take over SIGTERM
    # from the main one.
    with ExitStack() as stack, ThreadPoolExecutor(1, "ray") as thread:
        try:
            thread.submit(_connect, stack).result()
            yield
        finally:
            thread.submit(stack.close).result()


def _connect(stack: ExitStack) -> None:
    before, hook, is_private = dict(os.environ), sys.excepthook, not on_cluster()
    changed: set[str] = set()
    stack.callback(_restore, before, changed)
    try:
        os.environ.update(LOOPBACK_ONLY if is_private else NO_TELEMETRY)
        os.environ["RAY_DISABLE_FAILURE_SIGNAL_HANDLER"] = "1"  # it takes SIGTERM for a crash
        import ray

        stack.callback(ray.shutdown)
        if is_private:
            _start_private_ray(stack)
        else:
            ray.init(logging_level=logging.ERROR, log_to_driver=False)
    finally:
        changed.update(name for name, _ in before.items() ^ os.environ.items())
        sys.excepthook = hook


def _restore(before: dict[str, str], changed: set[str]) -> None:
    for name in changed:
        os.environ.pop(name, None)
    os.environ.update({name: before[name] for name in changed & before.keys()})


def _start_private_ray(stack: ExitStack) -> None:
    import ray

    os.environ.setdefault("RAY_AUTH_TOKEN", _TOKEN)
    # A closing terminal hangs up on Ray's processes too, while they hold paid replies.
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGHUP])
    private_home = stack.enter_context(tempfile.TemporaryDirectory(prefix="pancasila-"))
    # Ray probes cloud metadata addresses unless its home holds this file.
    Path(private_home, "ray_bootstrap_config.yaml").write_text("{}")
    real_home, os.environ["HOME"] = str(Path.home()), private_home
    private_ray.set()
    stack.callback(private_ray.clear)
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
    stack.callback(reaper.communicate)
    stack.callback(reaper.kill)


def _is_agent(process: psutil.Process) -> bool:
    try:
        parent = process.parent()
        return parent is not None and parent.name() == "raylet"
    except psutil.Error:
        return False
