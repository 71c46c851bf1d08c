"""One night at a time in a folder."""

import contextlib
import threading
import time
import uuid
from collections.abc import Iterator
from pathlib import Path

import filelock

from pancasila.storage.folder import Folder

LEASE_S = 120
_LONGEST_SKEW_S = 86_400


def _busy(folder: Folder) -> OSError:
    return OSError(f"another night is still running in {folder}")


@contextlib.contextmanager
def only_night(folder: Folder) -> Iterator[None]:
    if not folder.is_local:
        with _lease(folder):
            yield
        return
    lock = filelock.FileLock(Path(folder.location, ".nightly.lock"))
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout:
        raise _busy(folder) from None
    try:
        yield
    finally:
        lock.release()


@contextlib.contextmanager
def _lease(folder: Folder) -> Iterator[None]:
    """An object store has no locks. Each night writes its lease first and looks for others
    after, so two can never both go on; a killed night's lease runs out."""
    leases, own, done = folder / "leases", uuid.uuid4().hex, threading.Event()

    def renew() -> None:
        leases.write(own, str(time.time() + LEASE_S).encode())

    def keep_renewing() -> None:
        while not done.wait(LEASE_S / 4):
            with contextlib.suppress(OSError):
                renew()

    renew()
    (renewing := threading.Thread(target=keep_renewing, daemon=True)).start()
    try:
        for other in set(leases.names()) - {own}:
            with contextlib.suppress(FileNotFoundError):
                # One that ends much later is from a clock that was wrong.
                if 0 < float(leases.read(other)) - time.time() < _LONGEST_SKEW_S:
                    raise _busy(folder)
                leases.delete(other)
        yield
    finally:
        done.set()
        renewing.join()
        leases.delete(own)
