"""Writing replies to the store as they arrive."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

from pancasila.jobs.asking.kept_requests import keep_probe
from pancasila.jobs.asking.queue import ModelQueue
from pancasila.store import Store

_FILES_A_MERGE = 20

_Result = TypeVar("_Result")


class Saver:
    """Writes the queues' new replies to small files, and merges those as they add up."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._small_files: dict[str, list[str]] = defaultdict(list)
        self._with_probe: set[str] = set()
        self._one_at_a_time = asyncio.Lock()
        # Gemini's SDK takes one of the loop's own threads for each call. Behind a slow disk its
        # calls would bunch up, and then break the rate limit that had spaced them.
        self._threads = ThreadPoolExecutor(thread_name_prefix="saving")

    async def save(self, queues: Iterable[ModelQueue]) -> None:
        """Store these queues' unsaved replies. Raises OSError if any cannot be written."""
        async with self._one_at_a_time:
            saves = [self._save(queue) for queue in queues if queue.unsaved]
            for error in filter(None, await asyncio.gather(*saves, return_exceptions=True)):
                raise OSError(f"cannot save replies in {self._store.folder}: {error}")

    async def merge(self) -> None:
        """Merge each shelf that this job has added to into one file."""
        await asyncio.gather(*(self._in_thread(self._store.merge, s) for s in self._small_files))

    async def _save(self, queue: ModelQueue) -> None:
        shelf, count = queue.model.shelf, len(queue.unsaved)
        name = await self._in_thread(self._store.add, shelf, queue.unsaved[:count])
        del queue.unsaved[:count]
        queue.known.files.add(name)
        if shelf not in self._with_probe and (answered := queue.silence.answered_before):
            self._with_probe.add(shelf)
            await self._in_thread(keep_probe, self._store, answered)
        (files := self._small_files[shelf]).append(name)
        if len(files) >= _FILES_A_MERGE:
            self._small_files[shelf] = []
            if merged := await self._in_thread(self._store.merge, shelf, files):
                queue.known.files.add(merged)

    def _in_thread(self, work: Callable[..., _Result], *given: Any) -> asyncio.Future[_Result]:
        return asyncio.get_running_loop().run_in_executor(self._threads, work, *given)
