"""The terminal. Markup is off, so that text from users and models stays text."""

import errno
import logging
import os
from typing import Any

from rich.console import Console

from pancasila.text import printable


class _Console(Console):
    """A job that is spending money must outlive whatever was reading its output."""

    def print(self, *objects: Any, **options: Any) -> None:
        try:
            super().print(*objects, **options)
        except OSError as error:
            if error.errno != errno.EIO:  # a closed terminal
                raise
            self.on_broken_pipe()

    def on_broken_pipe(self) -> None:
        self.quiet = True
        os.dup2(os.open(os.devnull, os.O_WRONLY), self.file.fileno())  # for the flush at exit


out = _Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
"""Results."""
err = _Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)
"""Progress, notices and errors."""


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        err.print(
            printable(record.getMessage(), keep="\n"),
            style="yellow" if record.levelno > logging.INFO else None,
        )


def show_notices() -> None:
    """Print what the package logs. Programs that import it configure logging themselves."""
    logger = logging.getLogger("pancasila")
    logger.handlers, logger.propagate = [_Notices()], False
    logger.setLevel(logging.INFO)
