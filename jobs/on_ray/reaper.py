"""Ending processes that would outlive this one, even if this one is killed outright."""

import subprocess
from collections.abc import Iterable


def start_reaper(targets: Iterable[int]) -> "subprocess.Popen[bytes]":
    """A shell that waits for our end of a pipe to close. A negative target is a process group.

    Keep the result, and kill it to call the reaping off.
    """
    command = ["sh", "-c", 'read _; kill -9 "$@"', "reaper", *map(str, targets)]
    return subprocess.Popen(
        command, stdin=subprocess.PIPE, stderr=subprocess.DEVNULL, start_new_session=True
    )
