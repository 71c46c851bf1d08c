"""Ending a job tidily, however it is told to end."""

import contextlib
import signal
import threading
from collections.abc import Iterator


@contextlib.contextmanager
def signals_as_ctrl_c() -> Iterator[None]:
    """SIGTERM and SIGHUP, unless the program, or nohup, has said what they do."""
    is_main = threading.current_thread() is threading.main_thread()
    ours = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    with contextlib.ExitStack() as restore:
        for number in ours if is_main else ():
            restore.callback(
                signal.signal, number, signal.signal(number, signal.default_int_handler)
            )
        yield
