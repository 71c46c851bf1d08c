"""Writing replies to the store as they arrive."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable

from pancasila.jobs.asking.kept_requests import keep_probe
from pancasila.jobs.asking.queue import ModelQueue
from pancasila.store import Store

_FILES_A_MERGE = 20


class Saver:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._small_files: dict[str, list[str]] = defaultdict(list)
        self._with_probe: set[str] = set()
        self._one_at_a_time = asyncio.Lock()

    async def save(self, queues: Iterable[ModelQueue]) -> None:
        async with self._one_at_a_time:
            saves = [self._save(queue) for queue in queues if queue.unsaved]
            for error in filter(None, await asyncio.gather(*saves, return_exceptions=True)):
                raise OSError(f"cannot save replies in {self._store.folder}: {error}")

    async def merge(self) -> None:
        """Leave one file a model."""
        await asyncio.gather(*(asyncio.to_thread(self._store.merge, s) for s in self._small_files))

    async def _save(self, queue: ModelQueue) -> None:
        shelf, count = queue.model.shelf, len(queue.unsaved)
        name = await asyncio.to_thread(self._store.add, shelf, queue.unsaved[:count])
        del queue.unsaved[:count]
        if shelf not in self._with_probe and (answered := queue.silence.answered_before):
            self._with_probe.add(shelf)
            await asyncio.to_thread(keep_probe, self._store, answered)
        (files := self._small_files[shelf]).append(name)
        if len(files) >= _FILES_A_MERGE:
            self._small_files[shelf] = []
            await asyncio.to_thread(self._store.merge, shelf, files)
