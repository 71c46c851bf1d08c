"""The report at the paper's size takes under 15 s and 1 GiB, and grows in step with the items.

    python -m benchmarks.report

Times `pancasila analyze`, start to exit, on a simulated run of 50 models, two prompts and the
open-ended study, at 1,834 items and at ten times that.
"""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.analysis.simulate import simulated_run

ITEMS, SECONDS, GIB, GROWTH = 1834, 15, 1, 12


def simulate(folder: str, items: int) -> None:
    simulated_run(folder, items)


def measure(items: int) -> tuple[float, float]:
    """Seconds and peak GiB."""
    with tempfile.TemporaryDirectory() as folder:
        with ProcessPoolExecutor(1) as pool:  # a child's peak memory starts at its parent's
            pool.submit(simulate, folder, items).result()
        start = time.perf_counter()
        command = [sys.executable, "-m", "pancasila", "analyze", folder]
        process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start
        if status:
            sys.exit("pancasila analyze failed")
        page = Path(folder, "report/index.html").stat().st_size / 2**20
    gib = usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    cpu = usage.ru_utime + usage.ru_stime
    print(
        f"{items:,} items: {seconds:.1f} s ({cpu:.1f} s of CPU), {gib:.2f} GiB, page {page:.0f} MiB"
    )
    return seconds, gib


def main() -> int:
    seconds, gib = measure(ITEMS)
    more_seconds, more_gib = measure(10 * ITEMS)
    slower, larger = more_seconds / seconds, more_gib / gib
    print(
        f"full size: {seconds:.1f} s (target {SECONDS}), {gib:.2f} GiB (target {GIB}); ten times "
        f"the items: {slower:.1f}x the time, {larger:.1f}x the memory (target {GROWTH})"
    )
    return int(seconds >= SECONDS or gib >= GIB or max(slower, larger) > GROWTH)


if __name__ == "__main__":
    sys.exit(main())
