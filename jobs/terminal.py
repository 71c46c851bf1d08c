"""The terminal. Markup is off, so that text from users and models stays text."""

import logging

from rich.console import Console

out = Console(markup=False, highlight=False, emoji=False, soft_wrap=True)
"""Results."""
err = Console(markup=False, highlight=False, emoji=False, soft_wrap=True, stderr=True)
"""Progress, notices and errors."""


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        err.print(record.getMessage(), style="yellow" if record.levelno > logging.INFO else None)


def show_notices() -> None:
    """Print what the package logs. Programs that import it configure logging themselves."""
    logger = logging.getLogger("pancasila")
    logger.handlers, logger.propagate = [_Notices()], False
    logger.setLevel(logging.INFO)
