"""Dedupe on a running Ray, against the plain datasketch loop and rensa, on a file of real titles.

python -m benchmarks.dedupe TITLES
"""

import random
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import psutil
import pyarrow as pa
import rensa
from datasketch import MinHash, MinHashLSH

from pancasila.curation.dedupe import bands
from pancasila.curation.sketch import PERMUTATIONS, lot, words
from pancasila.curation.titles import read_titles
from pancasila.jobs.dedupe import THRESHOLD, match_titles
from pancasila.jobs.on_ray.session import ray_session

SPEEDUP, MEMORY_GIB = 5, 2


def deciding_order(table: pa.Table) -> list[int]:
    titles, dates = table["title"].to_pylist(), table["date"].to_pylist()
    places = [
        (lot(0, t), lot(0, f"{t}{d}") if d else 0) for t, d in zip(titles, dates, strict=True)
    ]
    return sorted((row for row, t in enumerate(titles) if words(t)), key=places.__getitem__)


def datasketch_loop(titles: Sequence[str], order: Sequence[int]) -> list[int]:
    index, kept = MinHashLSH(THRESHOLD, PERMUTATIONS), []
    sets = ([word.encode() for word in words(titles[row])] for row in order)
    for row, minhash in zip(order, MinHash.generator(sets, num_perm=PERMUTATIONS), strict=True):
        if not index.query(minhash):
            index.insert(row, minhash)
            kept.append(row)
    return kept


def rensa_loop(titles: Sequence[str], order: Sequence[int]) -> list[int]:
    ranges, kept = bands(THRESHOLD), []
    width = ranges[-1][1]
    index = rensa.RMinHashLSH(THRESHOLD, width, len(ranges))
    for row in order:
        minhash = rensa.RMinHash(width, 1)
        minhash.update(list(words(titles[row])))
        if not index.query(minhash):
            index.insert(row, minhash)
            kept.append(row)
    return kept


def ten_times(table: pa.Table) -> pa.Table:
    """The titles, and nine new ones for each: its first half with the second half of another."""
    halves = [title.split() for title in table["title"].to_pylist()]
    parts = [table]
    for seed in range(9):
        others = random.Random(seed).sample(halves, len(halves))
        pairs = zip(halves, others, strict=True)
        spliced = [" ".join(a[: len(a) // 2] + b[len(b) // 2 :]) for a, b in pairs]
        parts.append(table.set_column(0, "title", pa.array(spliced)))
    return pa.concat_tables(parts)


def memory_gib() -> float:
    """Of this process and all of Ray's, with shared pages counted once."""
    total, driver = 0, psutil.Process()
    for process in (driver, *driver.children(recursive=True)):
        with suppress(psutil.Error):
            total += process.memory_full_info().pss
    return total / 2**30


def peak_gib(work: Callable[[], object]) -> float:
    """Sampling takes time of its own, so memory is measured in a run that is not timed."""
    thread, peak = threading.Thread(target=work), 0.0
    thread.start()
    while thread.is_alive():
        peak = max(peak, memory_gib())
        time.sleep(0.02)
    return peak


def timed(name: str, work: Callable[[], Any]) -> tuple[list[int], float]:
    start = time.perf_counter()
    kept = work()
    seconds = time.perf_counter() - start
    print(f"{name:34} keeps {len(kept):7,} in {seconds:6.2f} s", flush=True)
    return list(kept), seconds


def main(path: str) -> int:
    table = read_titles(path).titles()
    titles, order = table["title"].to_pylist(), deciding_order(table)
    print(
        f"{len(titles):,} titles, threshold {THRESHOLD}; every time includes splitting into words"
    )
    with ray_session():
        match_titles(table.slice(0, 1000), blocks=4)  # starts Ray's workers
        idle = memory_gib()
        memory = peak_gib(lambda: match_titles(table)) - idle
        ours, seconds = timed("pancasila", lambda: match_titles(table).kept)
        plain, peer = timed("datasketch, MinHash.generator", lambda: datasketch_loop(titles, order))
        timed("rensa (its own hashes)", lambda: rensa_loop(titles, order))
        timed("pancasila --verify", lambda: match_titles(table, verify=True).kept)
        large = ten_times(table)
        large_memory = peak_gib(lambda: match_titles(large)) - idle
        timed(f"pancasila, {len(large):,} titles", lambda: match_titles(large).kept)
    same = ours == sorted(plain)
    print(f"memory at ten times, above the idle {idle:.2f} GiB of Ray: {large_memory:.2f} GiB")
    print(
        f"{'the same' if same else 'OTHER'} titles as datasketch, {peer / seconds:.1f}x as fast "
        f"(target {SPEEDUP}x), in {memory:.2f} GiB (target {MEMORY_GIB})"
    )
    return 0 if same and peer / seconds >= SPEEDUP and memory < MEMORY_GIB else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]) if len(sys.argv) == 2 else __doc__)
