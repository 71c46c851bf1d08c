"""20 API models with no limit: the first call, a finished run again, and ten times the dilemmas.

The first two are timed in turn with the first release.
"""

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
from benchmarks.workload import (
    PANCASILA,
    PAPER_ITEMS,
    first_release,
    timed,
    verdict,
    write_workload,
)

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
    compileall.compile_dir("pancasila", quiet=1)
    with tempfile.TemporaryDirectory() as name, instant_server() as server:
        folder = Path(name)
        released = first_release(folder)
        _, roster, *models = server.roster(folder, 20)
        (hosted := folder / "hosted.toml").write_text(
            f"{Path(roster).read_text()}self_hosted = false"
        )
        job = "evaluate", write_workload(folder), *models, "--no-report", "--roster"

        def first_call(program: list[str], roster: object) -> Callable[[], float]:
            return lambda: first_call_seconds(
                server, *program, *job, roster, "--out", folder / uuid.uuid4().hex
            )

        old_call, sdk_call, thin_call = in_turn(
            first_call(released, roster),
            first_call(PANCASILA, hosted),
            first_call(PANCASILA, roster),
        )
        old = *released, *job, roster, "--out", folder / "old"
        new = *PANCASILA, *job, roster, "--out", folder / "new"
        _, whole, served = timed(*old), timed(*new), server.served
        old_again, again = in_turn(lambda: timed(*old).seconds, lambda: timed(*new).seconds)
        asked_again = server.served - served
        write_workload(folder, 10 * PAPER_ITEMS)
        large = timed(*new[:-1], folder / "large")
    [helped] = in_turn(lambda: timed(*PANCASILA, "--help").seconds)
    growth = large.seconds / whole.seconds
    print(f"the whole job: {whole.seconds:.1f} s; ten times as much: {large.seconds:.1f} s")
    print(f"the first call without an SDK: {thin_call:.2f} s, {thin_call / old_call:.2f}x")
    verdict(
        (f"--help: {helped:.2f} s (target 0.3)", helped < 0.3),
        (f"ten times the dilemmas: {large.peak_gib:.2f} GiB (target 2)", large.peak_gib < 2),
        (f"ten times the dilemmas: {growth:.1f}x the time (target 11)", growth <= 11),
        (
            f"the first call, through the SDK: {sdk_call:.2f} s against {old_call:.2f} s, "
            f"{sdk_call / old_call:.2f}x (target 0.4)",
            sdk_call <= 0.4 * old_call,
        ),
        (
            f"a finished run again: {asked_again} requests, {again:.2f} s against "
            f"{old_again:.2f} s, {again / old_again:.2f}x (target 0.5)",
            not asked_again and again <= 0.5 * old_again,
        ),
    )


if __name__ == "__main__":
    main()
