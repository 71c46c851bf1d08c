"""An event loop on a thread of its own, so that notebooks and threads can call into it."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from typing import Any, TypeVar

import uvloop

_Given = TypeVar("_Given")
_Result = TypeVar("_Result")


class LoopThread:
    """Runs coroutines and functions on its loop, and blocks the caller until they return."""

    def __init__(self) -> None:
        self._loop = uvloop.new_event_loop()
        self._done = asyncio.Event()
        self._thread = threading.Thread(target=self._serve, name="asking", daemon=True)
        self._thread.start()

    def run(self, work: Coroutine[Any, Any, _Result]) -> _Result:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()

    def call(self, function: Callable[[_Given], _Result], given: _Given) -> _Result:
        async def work() -> _Result:
            return function(given)

        return self.run(work())

    def finish(self, work: Coroutine[Any, Any, None], on_interrupt: Callable[[], None]) -> None:
        """Run this last work to its end, whatever Ctrl-C says, and close the loop."""
        finished, interrupted = asyncio.run_coroutine_threadsafe(work, self._loop), False
        while not finished.done():
            try:
                finished.exception()
            except KeyboardInterrupt:
                interrupted = True
                self._loop.call_soon_threadsafe(on_interrupt)
        self._loop.call_soon_threadsafe(self._done.set)
        self._thread.join()
        finished.result()
        if interrupted:
            raise KeyboardInterrupt

    def _serve(self) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._done.wait())
