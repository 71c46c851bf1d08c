"""The terminal. Markup is off, so that text from users and models stays text."""

import logging

from rich.console import Console

from pancasila.text import printable


class _Stderr(Console):
    def on_broken_pipe(self) -> None:
        """A job that is spending money must outlive whatever was reading its log."""
        self.quiet = True


out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
"""Results."""
err = _Stderr(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)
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
