"""The Ray actor that hosts an engine. It only answers; the driver stores and counts."""

import contextlib
import os
import re
from pathlib import Path

import psutil
import ray

from pancasila.backends.client import without_key
from pancasila.backends.engine import EngineBackend
from pancasila.errors import InputError
from pancasila.jobs.asking.workers import OutcomeBuffer
from pancasila.jobs.on_ray.reaper import start_reaper
from pancasila.model import Model
from pancasila.request import Outcome, Request


class EngineActor:
    """Hosts one replica of one open model."""

    def __init__(self) -> None:
        # An engine's child processes would outlive a killed actor and keep its GPUs.
        if os.getpgrp() != os.getpid():
            os.setpgrp()
        self._reaper = start_reaper([-os.getpid()])
        self._backend = EngineBackend()
        self._mailbox = OutcomeBuffer(self._backend)

    async def load(self, model: Model, weights: str, gpus: int, threads: str | None) -> str | None:
        """Returns why it failed, if it did."""
        if gpus == 0:  # Ray gives an actor that reserves no CPU one thread
            os.environ["OMP_NUM_THREADS"] = threads or str(psutil.cpu_count(logical=False) or 1)
        try:
            await self._backend.load(model, weights, gpus)
        except InputError as error:
            return str(error)
        except Exception as error:
            return f"it failed to load: {without_key(repr(error), None)}{_first_logged_error()}"
        return None

    async def exchange(self, requests: list[Request], stop: str | None) -> list[Outcome]:
        if stop:
            self._backend.stop(stop)
        return await self._mailbox.exchange(requests)

    async def end_children(self) -> None:
        """vLLM can crash if a neighbour frees memory while it starts, so wait until it is free."""
        children = [
            c for c in psutil.Process().children(recursive=True) if c.pid != self._reaper.pid
        ]
        for child in children:
            with contextlib.suppress(psutil.NoSuchProcess):
                child.kill()
        psutil.wait_procs(children, timeout=30)


def _first_logged_error() -> str:
    """On a GPU vLLM fails in a child process, and its own error only says "see above"."""
    worker = ray._private.worker.global_worker
    for path in (worker.get_out_file_path(), worker.get_err_file_path()):
        with contextlib.suppress(OSError):
            if found := re.search(r"\w*Error: .*", Path(path).read_text(errors="replace")):
                return f"; {path} on its node has {without_key(found[0], None)}"
    return ""
