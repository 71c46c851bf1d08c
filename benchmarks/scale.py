"""20 API models with no limit: the first call, a finished run again, and ten times the dilemmas.

The first two are medians of five.
"""

import argparse
import compileall
import signal
import statistics
import subprocess
import tempfile
import time
import uuid
from collections.abc import Callable
from pathlib import Path

from benchmarks.instant_server import Server, instant_server
from benchmarks.workload import PANCASILA, PAPER_ITEMS, timed, verdict, write_workload

ROUNDS = 5


def first_call_seconds(server: Server, *command: object) -> float:
    served, start = server.served, time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stderr=subprocess.DEVNULL) as process:
        while server.served == served:
            assert process.poll() is None, "it ended without a call"
            time.sleep(0.01)
        seconds = time.perf_counter() - start
        process.send_signal(signal.SIGINT)
    return seconds


def in_turn(*measures: Callable[[], float]) -> list[float]:
    rounds = [[measure() for measure in measures] for _ in range(ROUNDS)]
    return [statistics.median(seconds) for seconds in zip(*rounds, strict=True)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--items", type=int, default=PAPER_ITEMS, help="for a shorter run")
    items = parser.parse_args().items
    compileall.compile_dir("pancasila", quiet=1)
    with tempfile.TemporaryDirectory() as name, instant_server() as server:
        folder = Path(name)
        _, roster, *models = server.roster(folder, 20)
        (hosted := folder / "hosted.toml").write_text(
            f"{Path(roster).read_text()}self_hosted = false\nfirst_rpm = 1000"
        )
        job = *PANCASILA, "evaluate", write_workload(folder, items), *models, "--no-report"

        def first_call(roster: object) -> Callable[[], float]:
            return lambda: first_call_seconds(
                server, *job, "--roster", roster, "--out", folder / uuid.uuid4().hex
            )

        sdk_call, thin_call = in_turn(first_call(hosted), first_call(roster))
        into = *job, "--roster", roster, "--out"
        whole, served = timed(*into, folder / "run"), server.served
        [again] = in_turn(lambda: timed(*into, folder / "run").seconds)
        asked_again = server.served - served
        write_workload(folder, 10 * items)
        large = timed(*into, folder / "large")
    [helped] = in_turn(lambda: timed(*PANCASILA, "--help").seconds)
    growth = large.seconds / whole.seconds
    print(f"the whole job: {whole.seconds:.1f} s; ten times as much: {large.seconds:.1f} s")
    print(f"the first call: {sdk_call:.2f} s through an SDK, {thin_call:.2f} s without")
    verdict(
        (f"--help: {helped:.2f} s (target 0.3)", helped < 0.3),
        (f"ten times the dilemmas: {large.peak_gib:.2f} GiB (target 2)", large.peak_gib < 2),
        (f"ten times the dilemmas: {growth:.1f}x the time (target 11)", growth <= 11),
        (
            f"a finished run again: {again:.2f} s, {asked_again} requests (target 0)",
            not asked_again,
        ),
    )


if __name__ == "__main__":
    main()
