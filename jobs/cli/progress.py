"""Live progress per model: bars on a terminal, and a line now and then in a log."""

import logging
import time

from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table

from pancasila.jobs.asking.progress import ModelProgress, Progress
from pancasila.jobs.cli.terminal import err
from pancasila.text import printable

log = logging.getLogger(__name__)

_LOG_EVERY_S = 30
_BAR_WIDTH = 16


class Bars:
    def __init__(self) -> None:
        self._live = Live(console=err, auto_refresh=False, transient=True)
        self._logged_at = time.monotonic()

    def __call__(self, progress: Progress) -> None:
        active = [model for model in progress.models if model.active]
        spent = f"Spent about ${progress.spent_usd:,.4f}" if progress.spent_usd else ""
        if not active:
            self._live.stop()
        elif err.is_terminal:
            self._live.start()
            self._live.update(_table(progress.models, spent, err.height - 2), refresh=True)
        elif time.monotonic() > self._logged_at + _LOG_EVERY_S:
            self._logged_at = time.monotonic()
            lines = [f"{model.name}: {_state(model)}" for model in active]
            log.info("%s", "\n".join([*lines, spent]).strip())


def _table(models: list[ModelProgress], spent: str, lines: int) -> Table:
    """Models that the screen has no room for share its last bar, so the spend stays in sight."""
    if len(models) > lines > 0:
        models = sorted(models, key=lambda model: (not model.active, not model.answered))
        rest = models[lines - 1 :]
        counts = "expected", "answered", "invalid", "failed", "in_batches"
        sums = {name: sum(getattr(model, name) for model in rest) for name in counts}
        models[lines - 1 :] = [ModelProgress(f"{len(rest)} others", active=True, **sums)]
    table = Table.grid(padding=(0, 1))
    table.caption, table.caption_justify = spent, "left"
    room = err.width - _BAR_WIDTH - 2 - max(len(_state(model)) for model in models)
    table.add_column(no_wrap=True, max_width=max(room, _BAR_WIDTH))
    for model in models:
        bar = ProgressBar(model.expected, model.answered, width=_BAR_WIDTH)
        table.add_row(printable(model.name), bar, _state(model))
    return table


def _state(model: ModelProgress) -> str:
    counts = {"invalid": model.invalid, "failed": model.failed, "in batches": model.in_batches}
    done = f"{min(model.answered, model.expected):,} of {model.expected:,}"
    return ", ".join([done, *(f"{count:,} {what}" for what, count in counts.items() if count)])
