"""20 API models with no limit: a finished run again, ten times the dilemmas, and --help."""

import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from benchmarks.instant_server import instant_server
from benchmarks.workload import PANCASILA, PAPER_ITEMS, timed, verdict, write_workload


def help_seconds() -> float:
    start = time.perf_counter()
    subprocess.run([*PANCASILA, "--help"], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def main() -> None:
    with tempfile.TemporaryDirectory() as name, instant_server() as server:
        folder = Path(name)
        flags = *server.roster(folder, 20), "--no-report", "--out"
        command = *PANCASILA, "evaluate", write_workload(folder), *flags
        first, served = timed(*command, folder / "run"), server.served
        again, asked_again = timed(*command, folder / "run"), server.served - served
        write_workload(folder, 10 * PAPER_ITEMS)
        large = timed(*command, folder / "large")
    print(f"{served:,} requests: {first.seconds:.1f} s; ten times as many: {large.seconds:.1f} s")
    helped, growth = (
        statistics.median(help_seconds() for _ in range(9)),
        large.seconds / first.seconds,
    )
    verdict(
        (f"--help: {helped:.2f} s (target 0.3)", helped < 0.3),
        (
            f"a finished run again: {asked_again} requests, {again.seconds:.1f} s (target 5)",
            not asked_again and again.seconds < 5,
        ),
        (
            f"ten times the dilemmas: driver memory {large.peak_gib:.2f} GiB (target 2)",
            large.peak_gib < 2,
        ),
        (f"ten times the dilemmas: {growth:.1f}x the time (target 11)", growth <= 11),
    )


if __name__ == "__main__":
    main()
