"""With 100 populations, the report takes at most twice the time and memory of the first release's.

    python -m benchmarks.report [--baseline CHECKOUT] [--growth]

Times `pancasila analyze`, start to exit, on a simulated run of 50 models, two prompts, the
open-ended study and 1,834 items. Each population has shares on every item. The baseline has no
populations, and is taken from this repository's history unless a checkout is given. `--growth`
also checks that ten times the items cost at most twelve times as much.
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

ROOT, BASELINE = Path(__file__).parent.parent, "2ea86eb"
ITEMS, POPULATIONS, REPEATS = 1834, 100, 2
TARGET, GROWTH = 2, 12


class Cost(NamedTuple):
    seconds: float
    gib: float

    def over(self, other: "Cost") -> tuple[float, float]:
        return self.seconds / other.seconds, self.gib / other.gib


def python(source: Path, *arguments: str) -> Cost:
    start, environment = time.perf_counter(), os.environ | {"PYTHONPATH": str(source)}
    command = [sys.executable, *arguments]
    process = subprocess.Popen(command, cwd=source, env=environment, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{' '.join(arguments)} failed")
    gib = usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)
    return Cost(time.perf_counter() - start, gib)


def measure(name: str, source: Path, repeats: int = REPEATS, **size: int) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        simulate = f"simulated_run({folder!r}, **{size})"
        python(source, "-c", f"from tests.analysis.simulate import simulated_run; {simulate}")
        cost = min(python(source, "-m", "pancasila", "analyze", folder) for _ in range(repeats))
        page = Path(folder, "report/index.html").stat().st_size / 2**20
    print(f"{name}: {cost.seconds:.1f} s, {cost.gib:.2f} GiB, page {page:.0f} MiB", flush=True)
    return cost


def baseline(checkout: Path | None) -> Cost:
    with tempfile.TemporaryDirectory() as folder:
        if not checkout:
            archive = f"{folder}/source.tar"
            subprocess.run(["git", "archive", "-o", archive, BASELINE], cwd=ROOT, check=True)
            shutil.unpack_archive(archive, folder, filter="data")
        return measure(BASELINE, (checkout or Path(folder)).resolve(), items=ITEMS)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--baseline", type=Path)
    parser.add_argument("--growth", action="store_true")
    options = parser.parse_args()
    before, plain = baseline(options.baseline), measure("no populations", ROOT, items=ITEMS)
    many = measure(f"{POPULATIONS} populations", ROOT, items=ITEMS, populations=POPULATIONS)
    missed = False
    if options.growth:
        slower, larger = measure("ten times the items", ROOT, 1, items=10 * ITEMS).over(plain)
        print(f"10x the items: {slower:.1f}x the time, {larger:.1f}x the memory (target {GROWTH})")
        missed = max(slower, larger) > GROWTH
    slower, larger = many.over(before)
    print(
        f"{POPULATIONS} populations against {BASELINE}: {slower:.2f}x the time, "
        f"{larger:.2f}x the memory (target {TARGET})"
    )
    return int(missed or max(slower, larger) > TARGET)


if __name__ == "__main__":
    sys.exit(main())
