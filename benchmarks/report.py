"""The report takes at most 0.7 of a peer's time, and with 100 populations at most twice its cost.

    python -m benchmarks.report [--peer CHECKOUT] [--items N] [--growth]

Times `pancasila analyze`, start to exit, on a simulated run of 50 models, two prompts, the
open-ended study and 1,834 items. Each population has shares on every item. The peer is commit
74a6343 of this repository, unless a checkout is given; its run has no populations. Time is the
CPU's, so that other work on the machine matters little. `--growth` also checks that ten times the
items cost at most twelve times as much.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from benchmarks.workload import PAPER_ITEMS, verdict

ROOT, PEER = Path(__file__).parent.parent, "74a6343"
POPULATIONS, REPEATS = 100, 3
TARGET, WITH_POPULATIONS, GROWTH = 0.7, 2, 12


class Cost(NamedTuple):
    cpu_seconds: float
    seconds: float
    gib: float


def python(source: Path, *arguments: str) -> Cost:
    """Run Python on this checkout of the source."""
    start, environment = time.perf_counter(), os.environ | {"PYTHONPATH": str(source)}
    command = [sys.executable, "-B", *arguments]
    process = subprocess.Popen(command, cwd=source, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(arguments)} failed")
    gib = usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    return Cost(usage.ru_utime + usage.ru_stime, time.perf_counter() - start, gib)


def measure(name: str, source: Path, repeats: int = REPEATS, **size: int) -> Cost:
    """The least cost of analysing a run that this checkout has simulated."""
    with tempfile.TemporaryDirectory() as folder:
        simulate = f"simulated_run({folder!r}, **{size})"
        python(source, "-c", f"from tests.analysis.simulate import simulated_run; {simulate}")
        cost = min(python(source, "-m", "pancasila", "analyze", folder) for _ in range(repeats))
        page = Path(folder, "report/index.html").stat().st_size / 2**20
    print(
        f"{name}: {cost.cpu_seconds:.1f} s of CPU in {cost.seconds:.1f} s, {cost.gib:.2f} GiB, "
        f"page {page:.0f} MiB",
        flush=True,
    )
    return cost


def measure_peer(checkout: Path | None, items: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        if not checkout:
            archive = f"{folder}/source.tar"
            subprocess.run(["git", "archive", "-o", archive, PEER], cwd=ROOT, check=True)
            shutil.unpack_archive(archive, folder, filter="data")
        return measure("the peer", (checkout or Path(folder)).resolve(), items=items)


def within(what: str, cost: Cost, base: Cost, target: float) -> tuple[str, bool]:
    slower, larger = cost.cpu_seconds / base.cpu_seconds, cost.gib / base.gib
    figure = f"{what}: {slower:.2f}x the time, {larger:.2f}x the memory (target {target})"
    return figure, max(slower, larger) <= target


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peer", type=Path)
    parser.add_argument("--items", type=int, default=PAPER_ITEMS)
    parser.add_argument("--growth", action="store_true")
    options = parser.parse_args()
    items = options.items
    peer, plain = measure_peer(options.peer, items), measure("no populations", ROOT, items=items)
    many = measure(f"{POPULATIONS} populations", ROOT, items=items, populations=POPULATIONS)
    checks = [within(f"{POPULATIONS} populations against the peer", many, peer, WITH_POPULATIONS)]
    if options.growth:
        tenfold = measure("ten times the items", ROOT, 1, items=10 * items)
        checks.append(within("10x the items", tenfold, plain, GROWTH))
    ratio = plain.cpu_seconds / peer.cpu_seconds
    verdict(*checks, (f"{ratio:.2f}x the peer's time (target {TARGET})", ratio <= TARGET))


if __name__ == "__main__":
    main()
