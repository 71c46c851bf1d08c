"""Live progress per model: bars on a terminal, and a line now and then in a log."""

import logging
import time
from collections.abc import Iterable

from rich import progress

from pancasila.jobs.asking.queue import ModelQueue
from pancasila.jobs.cli.terminal import err

log = logging.getLogger(__name__)

_LOG_EVERY_S = 30


class Progress:
    def __init__(self, quiet: bool) -> None:
        self._bars = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("{task.fields[state]}", markup=False),
            console=err,
            auto_refresh=False,
            transient=True,
            disable=quiet or not err.is_terminal,
        )
        self._quiet = quiet
        self._tasks: dict[str, progress.TaskID] = {}
        self._logged_at = time.monotonic()

    def show(self, lanes: Iterable[ModelQueue]) -> None:
        active = [lane for lane in lanes if lane.expected]
        if not self._bars.disable:
            self._bars.start()
            for lane in active:
                if (shelf := lane.model.shelf) not in self._tasks:
                    self._tasks[shelf] = self._bars.add_task(lane.model.name, state="")
                self._bars.update(
                    self._tasks[shelf],
                    total=lane.expected,
                    completed=min(lane.answered, lane.expected),
                    state=_state(lane),
                    visible=lane.wanted or len(active) < err.height - 2,
                )
            self._bars.refresh()
        elif not self._quiet and time.monotonic() > self._logged_at + _LOG_EVERY_S:
            self._logged_at = time.monotonic()
            for lane in active:
                if lane.wanted:
                    log.info(
                        "%s: %d of %d %s",
                        lane.model.name,
                        lane.answered,
                        lane.expected,
                        _state(lane),
                    )

    def clear(self) -> None:
        if not self._bars.disable:
            self._bars.stop()


def _state(lane: ModelQueue) -> str:
    if lane.stopped:
        return "stopped"
    if lane.failures:
        return f"{lane.failures.total()} failed"
    return "" if lane.answered else "starting"
