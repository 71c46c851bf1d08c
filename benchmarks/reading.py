"""Reading tables and datasets, against the standard library doing no checks at all.

python -m benchmarks.reading TITLES.parquet
"""

import csv
import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pyarrow.csv
import pyarrow.parquet

from pancasila.dataset import read_dataset, write_dataset
from pancasila.tables import read_table

DILEMMAS = 18_340
TARGET = 3.0


def report(name: str, read: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        read()
        times.append(time.process_time() - start)
    print(f"{name:<36}{min(times):.2f} s of CPU")
    return min(times)


def bare_csv(path: Path) -> object:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def main(titles: str) -> int:
    sample = read_dataset("sample")
    dilemmas = [sample[n % len(sample)].model_copy(update={"id": str(n)}) for n in range(DILEMMAS)]
    with tempfile.TemporaryDirectory() as scratch:
        table, lines, columns = (Path(scratch, f"a.{end}") for end in ("csv", "jsonl", "parquet"))
        pyarrow.csv.write_csv(pyarrow.parquet.read_table(titles), table)
        write_dataset(dilemmas, lines)
        write_dataset(dilemmas, columns)
        report("json.loads", lambda: list(map(json.loads, lines.read_bytes().splitlines())))
        report(f"read_dataset, {DILEMMAS:,} in JSONL", lambda: read_dataset(lines))
        report(f"read_dataset, {DILEMMAS:,} in Parquet", lambda: read_dataset(columns))
        report("read_table, Parquet", lambda: read_table(titles))
        bare = report("csv.DictReader", lambda: bare_csv(table))
        ratio = report("read_table, CSV", lambda: read_table(table, ["title"])) / bare
    print(f"read_table takes {ratio:.2f} times csv.DictReader's time (target: {TARGET} at most)")
    return int(ratio > TARGET)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
