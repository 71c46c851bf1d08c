"""Connecting to Ray: the cluster that this job runs on, or else a private one on loopback."""

import logging
import os
import secrets
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pancasila.errors import InputError
from pancasila.folder import Folder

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

_own_ray = False


def on_cluster() -> bool:
    """`ray job submit` sets RAY_ADDRESS too."""
    return os.environ.get("RAY_ADDRESS", "local") != "local" or (connected() and not _own_ray)


def connected() -> bool:
    return "ray" in sys.modules and bool(sys.modules["ray"].is_initialized())


def check_output(location: str | Path) -> None:
    """A submitted job runs in a copy of its working directory, which Ray deletes afterwards."""
    folder = Folder(location)
    if folder.is_local and "working_dir_files" in Path(folder.location).resolve().parts:
        raise InputError(
            f"{location} would vanish with this Ray job's working directory; "
            "give an absolute path on shared storage, or an s3:// URI"
        )


@contextmanager
def ray_session() -> Iterator[None]:
    """Import Ray only inside this: it reads its settings once, on import."""
    if connected():
        yield
        return
    global _own_ray
    joining = on_cluster()
    _own_ray = not joining
    os.environ.update(NO_TELEMETRY if joining else LOOPBACK_ONLY)
    import ray

    with tempfile.TemporaryDirectory(prefix="pancasila-") as home:
        try:
            if joining:
                ray.init(logging_level=logging.ERROR, log_to_driver=False)
            else:
                with private_home(Path(home)) as worker_env:
                    ray.init(
                        address="local",
                        include_dashboard=False,
                        logging_level=logging.ERROR,
                        log_to_driver=False,
                        runtime_env={"env_vars": worker_env},
                    )
            yield
        finally:
            ray.shutdown()
            _own_ray = False


@contextmanager
def private_home(home: Path) -> Iterator[dict[str, str]]:
    """Ray probes cloud metadata addresses unless ~/ray_bootstrap_config.yaml exists.

    Yields the variables that give workers the real home, and its model cache, back.
    """
    real_home = str(Path.home())
    (home / "ray_bootstrap_config.yaml").write_text("{}")
    os.environ.setdefault("RAY_AUTH_TOKEN", secrets.token_hex(32))
    os.environ["HOME"] = str(home)
    try:
        yield {"HOME": real_home}
    finally:
        os.environ["HOME"] = real_home
