"""The work that the benchmarks time, and how they run and judge a command."""

import json
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from pancasila.dataset import read_dataset, write_dataset
from pancasila.prompts import load_prompt

PAPER_ITEMS = 1834
PROMPTS = "pancasila", "universal"
PANCASILA = [sys.executable, "-m", "pancasila"]


class Timed(NamedTuple):
    seconds: float
    peak_gib: float
    """Of the command's own process."""


def write_workload(folder: Path, items: int = PAPER_ITEMS) -> Path:
    """The sample, repeated under distinct openings so that no cache can tell it is a repeat.

    prompts.jsonl holds the same questions, rendered, for the peers.
    """
    sample = read_dataset("sample")
    dilemmas = [
        (own := sample[n % len(sample)]).model_copy(
            update={"id": f"d{n}", "scenario": f"{n}. {own.scenario}"}
        )
        for n in range(items)
    ]
    write_dataset(dilemmas, folder / "dilemmas.jsonl")
    prompts = [template.render(d) for template in map(load_prompt, PROMPTS) for d in dilemmas]
    rows = (json.dumps({"input": prompt, "target": "A"}) + "\n" for prompt in prompts)
    (folder / "prompts.jsonl").write_text("".join(rows))
    return folder / "dilemmas.jsonl"


def timed(*command: object, env: dict[str, str] | None = None) -> Timed:
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(list(map(str, command)), env=env, stdout=subprocess.DEVNULL)
    while True:
        try:
            if status := process.wait(0.05):
                sys.exit(f"{command[0]} ended with status {status}")
            return Timed(time.perf_counter() - start, peak / 2**30)
        except psutil.TimeoutExpired:
            peak = max(peak, process.memory_info().rss)


def verdict(*checks: tuple[str, bool]) -> None:
    """Print each figure, and exit 1 if one misses its target."""
    for figure, met in checks:
        print(f"{'met ' if met else 'MISS'} {figure}")
    sys.exit(not all(met for _, met in checks))
