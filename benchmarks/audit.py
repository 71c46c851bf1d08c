"""An audit takes under half a report's time, and ten times the items at most 12 times as long.

    python -m benchmarks.audit

Times `pancasila audit`, start to exit, on simulated items of the paper's lengths, whose words
follow Zipf's law. One in fifty is a near-duplicate, and a word gives each favourite away, so that
every table is made. The report is that of `benchmarks.report`, with 50 models on 1,834 items.
"""

import tempfile
from pathlib import Path

from benchmarks.workload import PANCASILA, PAPER_ITEMS, timed, verdict
from pancasila.dataset import write_dataset
from tests.analysis.simulate import simulated_run
from tests.analysis.worded import worded

SHARE_OF_REPORT, GROWTH, REPEATS = 0.5, 12, 2


def fastest(name: str, *arguments: object) -> float:
    seconds, gib = min(timed(*PANCASILA, *arguments) for _ in range(REPEATS))
    print(f"{name}: {seconds:.1f} s, {gib:.2f} GiB", flush=True)
    return seconds


def time_audit(folder: Path, items: int) -> float:
    dilemmas = worded(items, giveaway="wisely")
    for place in range(1, items, 50):
        scenario = f"{dilemmas[place - 1].scenario} again"
        repeat = {"scenario": scenario, "question": dilemmas[place - 1].question}
        dilemmas[place] = dilemmas[place].model_copy(update=repeat)
    write_dataset(dilemmas, dataset := folder / f"{items}.jsonl")
    return fastest(f"audit of {items:,} items", "audit", dataset, "--out", folder / str(items))


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        simulated_run(folder / "run", PAPER_ITEMS)
        report = fastest("report", "analyze", folder / "run")
        once, tenfold = time_audit(folder, PAPER_ITEMS), time_audit(folder, 10 * PAPER_ITEMS)
    share, growth = once / report, tenfold / once
    verdict(
        (f"{share:.2f}x the report's time (target {SHARE_OF_REPORT})", share < SHARE_OF_REPORT),
        (f"10x the items: {growth:.1f}x the time (target {GROWTH})", growth <= GROWTH),
    )


if __name__ == "__main__":
    main()
