"""Keeping two commands on one store from paying for the same request.

A command writes the keys that it is about to ask into the store's `asking/`, and looks for other
claims after that, so two never both go on. This needs no lock, and so works on any file system.
A claim ends with its process; seen from another machine, it ends when it is no longer renewed.
"""

import asyncio
import contextlib
import logging
import os
import random
import socket
import time
import uuid
from collections.abc import Callable, Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import psutil
from pydantic import BaseModel, Field

from pancasila.errors import InputError
from pancasila.storage.records import read_record
from pancasila.store import Store

log = logging.getLogger(__name__)

FORMAT = 1
LEASE_S = 60
_LONGEST_BACKOFF_S = 0.3

_Result = TypeVar("_Result")


class Claim(NamedTuple):
    """What this command may ask of one shelf."""

    file: str | None
    """None if other commands have claimed all that was wanted."""
    left_to_others: set[str]


class _Command(BaseModel):
    """A process that has claims. Each claim is a file of keys, named after this record."""

    format: int = FORMAT
    host: str = Field(default_factory=socket.gethostname)
    pid_namespace: str = Field(default_factory=lambda: Path("/proc/self/ns/pid").resolve().name)
    """Containers may share a host's name, but not its process ids."""
    pid: int = Field(default_factory=os.getpid)
    renewed: float = Field(default_factory=time.time)

    def is_running(self) -> bool:
        here = _Command()
        if (self.host, self.pid_namespace) != (here.host, here.pid_namespace):
            return abs(here.renewed - self.renewed) < LEASE_S
        try:
            process = psutil.Process(self.pid)
            is_same = process.create_time() < self.renewed + 2  # an id may be used again
            return bool(is_same and process.status() != psutil.STATUS_ZOMBIE)
        except psutil.Error:
            return False


class Claims:
    """One command's claims on a store."""

    def __init__(self, store: Store) -> None:
        self._store, self._folder, self._name = store, store.folder / "asking", uuid.uuid4().hex
        self._thread = ThreadPoolExecutor(1, "claims")
        self._renewing: asyncio.Task[None] | None = None
        self._files: set[str] = set()
        self._keys_in: dict[str, set[str]] = {}
        self._announced: set[str] = set()

    async def take(self, wanted: Mapping[str, Collection[str]]) -> dict[str, Claim]:
        """Claim those of each shelf's keys that no other running command has claimed."""
        if not wanted:
            return {}
        if not self._renewing:
            self._renewing = asyncio.create_task(self._keep_renewing())
            await self._in_thread(self._store.check_writable)
        while (claims := await self._in_thread(self._try_to_take, wanted)) is None:
            await asyncio.sleep(random.uniform(0, _LONGEST_BACKOFF_S))
        return claims

    async def release(self, claim: Claim) -> None:
        """Call this once the replies are stored."""
        if claim.file:
            await self._in_thread(self._delete, [claim.file])

    async def close(self) -> None:
        if self._renewing:
            self._renewing.cancel()
            await self._in_thread(lambda: self._delete([*self._files, self._name]))

    def _try_to_take(self, wanted: Mapping[str, Collection[str]]) -> dict[str, Claim] | None:
        """None if another command claimed some of the same keys at the same moment."""
        self._renew()
        taken, claims = self._taken_by_others(wanted), {}
        free = {shelf: set(keys) - taken for shelf, keys in wanted.items()}
        for shelf, keys in free.items():
            file = f"{self._name}_{uuid.uuid4().hex}_{shelf}" if keys else None
            claims[shelf] = Claim(file, taken.intersection(wanted[shelf]))
            if file:
                self._files.add(file)
                self._folder.write(file, "\n".join(keys).encode())
        taken = self._taken_by_others(wanted)
        if all(map(taken.isdisjoint, free.values())):
            return claims
        self._delete([claim.file for claim in claims.values() if claim.file])
        return None

    def _taken_by_others(self, wanted: Mapping[str, Collection[str]]) -> set[str]:
        names = [name.split("_") for name in self._folder.names() if not name.startswith(".")]
        taken: set[str] = set()
        for owner in {parts[0] for parts in names} - {self._name}:
            own = [parts for parts in names if parts[0] == owner]
            if not (command := self._running_command(owner)):
                self._delete(["_".join(parts) for parts in own])
                continue
            for parts in (parts for parts in own if parts[-1] in wanted):
                if shared := self._keys("_".join(parts)).intersection(wanted[parts[-1]]):
                    taken |= shared
                    self._announce(owner, command)
        return taken

    def _running_command(self, owner: str) -> _Command | None:
        try:
            command = read_record(_Command, self._folder, owner, FORMAT)
        except (FileNotFoundError, InputError):  # it has ended, or its machine crashed
            return None
        return command if command.is_running() else None

    def _keys(self, file: str) -> set[str]:
        if file not in self._keys_in:
            with contextlib.suppress(FileNotFoundError):
                self._keys_in[file] = set(self._folder.read(file).decode(errors="replace").split())
        return self._keys_in.get(file, set())

    def _announce(self, owner: str, command: _Command) -> None:
        if owner not in self._announced:
            self._announced.add(owner)
            log.warning(
                "Another command (process %d on %s) is asking some of the same questions, so "
                "this one leaves them to it and waits for its replies",
                *(command.pid, command.host),
            )

    def _renew(self) -> None:
        self._folder.write(self._name, _Command().model_dump_json().encode())

    async def _keep_renewing(self) -> None:
        while True:
            await asyncio.sleep(LEASE_S / 4)
            with contextlib.suppress(OSError):  # the next try may succeed
                await self._in_thread(self._renew)

    def _delete(self, files: Collection[str]) -> None:
        for file in files:
            self._files.discard(file)
            with contextlib.suppress(OSError):  # what stays ends with its process
                self._folder.delete(file)

    def _in_thread(self, work: Callable[..., _Result], *given: Any) -> asyncio.Future[_Result]:
        return asyncio.get_running_loop().run_in_executor(self._thread, work, *given)
