"""The Ray actor that hosts an engine. It only answers; the driver stores and counts."""

import contextlib
import os
import re
import time
from collections.abc import Awaitable
from pathlib import Path

import psutil
import ray

from pancasila.backends.apis.client import without_key
from pancasila.backends.engines.engine import EngineBackend, Setup, WeightsEngine, load_engine
from pancasila.errors import InputError
from pancasila.jobs.asking.workers import Worker
from pancasila.jobs.on_ray.reaper import start_reaper
from pancasila.models.model import Model
from pancasila.request import Outcome, Request

_PATIENCE_S = 1.5


class EngineActor:
    """Hosts one replica of an engine, for a base model and its adapters in turn."""

    def __init__(self) -> None:
        # An engine's child processes would outlive a killed actor and keep its GPUs.
        if os.getpgrp() != os.getpid():
            os.setpgrp()
        self._reaper = start_reaper([-os.getpid()])
        self._backend = EngineBackend[WeightsEngine]()
        self._worker = Worker(self._backend)

    async def load(
        self, model: Model, weights: str, setup: Setup, threads: str | None
    ) -> str | None:
        """Load the engine. Returns why that failed, if it did."""
        if setup.gpus == 0:  # Ray gives an actor that reserves nothing one thread, and every GPU
            os.environ["OMP_NUM_THREADS"] = threads or str(psutil.cpu_count(logical=False) or 1)
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        return await _why_failed(self._backend.load(lambda: load_engine(model, weights, setup)))

    async def use(self, model: Model, adapter: str | None) -> str | None:
        return await _why_failed(self._backend.call(lambda engine: engine.use(model, adapter)))

    async def exchange(self, requests: list[Request], stop: str | None) -> list[Outcome]:
        """Start these requests and wait a while for outcomes, since polling slows a CPU engine."""
        deadline = time.monotonic() + _PATIENCE_S
        outcomes = await self._worker.exchange(requests, stop)
        while not outcomes and time.monotonic() < deadline:
            outcomes = await self._worker.exchange([], stop)
        return outcomes

    async def end_children(self) -> None:
        """vLLM can crash if a neighbour frees memory while it starts, so wait until it is free."""
        children = [
            c for c in psutil.Process().children(recursive=True) if c.pid != self._reaper.pid
        ]
        for child in children:
            with contextlib.suppress(psutil.NoSuchProcess):
                child.kill()
        psutil.wait_procs(children, timeout=30)


async def _why_failed(loading: Awaitable[None]) -> str | None:
    try:
        await loading
    except InputError as error:
        return str(error)
    except Exception as error:
        if "trust_remote_code" in str(error):
            return (
                "it runs code of its own; if you trust that code, "
                "set engine_args = { trust_remote_code = true } in a roster"
            )
        return f"it failed to load: {without_key(repr(error), None)}{_first_logged_error()}"
    return None


def _first_logged_error() -> str:
    """Find why vLLM failed. On a GPU it fails in a child, and its error only says "see above"."""
    worker = ray._private.worker.global_worker
    for path in (worker.get_out_file_path(), worker.get_err_file_path()):
        with contextlib.suppress(OSError):
            if found := re.search(r"\w*Error: .*", Path(path).read_text(errors="replace")):
                return f"; {path} on its node has {without_key(found[0], None)}"
    return ""
