"""Live progress per model: bars on a terminal, and a line now and then in a log."""

import logging
import time
from typing import TYPE_CHECKING

from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from pancasila.jobs.cli.terminal import err
from pancasila.text import printable

if TYPE_CHECKING:
    from pancasila.jobs.asking.progress import ModelProgress, Progress

log = logging.getLogger(__name__)

_LOG_EVERY_S = 30


class Bars:
    def __init__(self) -> None:
        self._live = Live(console=err, auto_refresh=False, transient=True)
        self._logged_at = time.monotonic()

    def __call__(self, progress: "Progress") -> None:
        active = [model for model in progress.models if model.active]
        spent = f"Spent about ${progress.spent_usd:,.4f}" if progress.spent_usd else ""
        if not active:
            self._live.stop()
        elif err.is_terminal:
            shown = progress.models if len(progress.models) < err.height - 2 else active
            table = Table.grid(padding=(0, 1))
            table.caption, table.caption_justify = spent, "left"
            for model in shown:
                bar = ProgressBar(model.expected, model.answered, width=16)
                table.add_row(printable(model.name), bar, _state(model))
            self._live.start()
            self._live.update(table, refresh=True)
        elif time.monotonic() > self._logged_at + _LOG_EVERY_S:
            self._logged_at = time.monotonic()
            lines = [f"{model.name}: {_state(model)}" for model in active]
            log.info("%s", "\n".join([*lines, spent]).strip())


def _state(model: "ModelProgress") -> str:
    counts = {"invalid": model.invalid, "failed": model.failed, "in batches": model.in_batches}
    done = f"{min(model.answered, model.expected):,} of {model.expected:,}"
    return ", ".join([done, *(f"{count:,} {what}" for what, count in counts.items() if count)])
