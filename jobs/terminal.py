"""The terminal. Markup is off, so that text from users and models stays text."""

import logging

from rich.console import Console


class _Stderr(Console):
    def on_broken_pipe(self) -> None:
        """A job that is spending money must outlive whatever was reading its log."""
        self.quiet = True


out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
"""Results."""
err = _Stderr(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)
"""Progress, notices and errors."""


def harmless(message: str) -> str:
    """With control characters spelled out: a message may quote a file, a server or a model."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in message)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        err.print(
            harmless(record.getMessage()), style="yellow" if record.levelno > logging.INFO else None
        )


def show_notices() -> None:
    """Print what the package logs. Programs that import it configure logging themselves."""
    logger = logging.getLogger("pancasila")
    logger.handlers, logger.propagate = [_Notices()], False
    logger.setLevel(logging.INFO)
