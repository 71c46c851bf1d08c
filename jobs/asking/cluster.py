"""Whether a job runs on a Ray cluster, found without importing Ray."""

import os
import sys
import threading
from importlib import import_module

private_ray = threading.Event()
"""Set while the connected Ray is one that a job started for itself."""


def on_cluster() -> bool:
    """Whether the job joins a Ray that it did not start, as under `ray job submit`."""
    named = os.environ.get("RAY_ADDRESS", "local") != "local"
    return named or (connected() and not private_ray.is_set())


def connected() -> bool:
    """Whether Ray is connected. If another thread is importing Ray, this waits for it."""
    return "ray" in sys.modules and bool(import_module("ray").is_initialized())
