"""How rightly and how fast replies are read, beside another checkout's reader.

python -m benchmarks.replies SHORT.jsonl LONG.jsonl OTHER_CHECKOUT

SHORT.jsonl has real replies to four options, under `reply`. LONG.jsonl has whole replies, under
`text`, with the `letters` offered and a `source`. Both give the right `letter`, or null.

LONG.jsonl is reported in two halves, split by a checksum of `source`. The reader's rules were
written against the first half alone. For the time, each of 50 models answers 1,834 items under two
prompts with a seeded draw from SHORT.jsonl, and every reply is read afresh, in a new process.
"""

import json
import os
import subprocess
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

MOST_WRONG, MOST_INVALID, MOST_TIME = 0.005, 0.02, 1.2
_ROUNDS = 3
_LOAD = """
import json, random, sys, time
from pancasila.letters import read_letter
rows = [json.loads(line) for line in open(sys.argv[1], encoding="utf-8")]
"""
_READ = """
asked = [(row.get("text", row.get("reply")), row.get("letters", "ABCD")) for row in rows]
print(json.dumps([read_letter(*each) for each in asked]))
"""
_TIME = """
replies = random.Random(0).choices([row["reply"] for row in rows], k=50 * 2 * 1834)
start = time.process_time()
for reply in replies:
    read_letter(reply, "ABCD")
print(time.process_time() - start)
"""


def run_in(checkout: Path, program: str, replies: Path) -> Any:
    command = [sys.executable, "-c", _LOAD + program, replies.resolve()]
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    return json.loads(subprocess.check_output(command, cwd=checkout, env=environment))


def errors(name: str, pairs: Sequence[tuple[str | None, str | None]]) -> tuple[float, float]:
    """Print and return the shares read as a letter that was not chosen, and wrongly invalid."""
    misread = [read for read, right in pairs if read != right]
    invalid = misread.count(None)
    wrong, count = len(misread) - invalid, len(pairs)
    print(
        f"{name}: of {count:,}, {wrong} as another letter ({wrong / count:.2%}), "
        f"{invalid} wrongly invalid ({invalid / count:.2%})"
    )
    return wrong / count, invalid / count


def is_accurate(checkout: Path, short: Path, long: Path) -> bool:
    def read(file: Path) -> list[tuple[dict[str, Any], tuple[str | None, str | None]]]:
        rows = map(json.loads, file.read_text(encoding="utf-8").splitlines())
        found = zip(rows, run_in(checkout, _READ, file), strict=True)
        return [(row, (letter, row["letter"])) for row, letter in found]

    print(checkout)
    in_short = errors("  short", [pair for _, pair in read(short)])
    whole = read(long)
    for half, name in enumerate(("first", "second")):
        own = [pair for row, pair in whole if zlib.crc32(row["source"].encode()) % 2 == half]
        errors(f"  long, {name} half", own)
    wrong, invalid = errors("  long", [pair for _, pair in whole])
    return not any(in_short) and wrong <= MOST_WRONG and invalid <= MOST_INVALID


def main(short: Path, long: Path, other: Path) -> int:
    here = Path(__file__).parents[1]
    is_accurate(other, short, long)
    accurate = is_accurate(here, short, long)
    print(f"targets: {MOST_WRONG:.1%} and {MOST_INVALID:.0%} of the long, and none of the short")
    rounds = [[run_in(each, _TIME, short) for each in (here, other)] for _ in range(_ROUNDS)]
    ours, theirs = map(min, zip(*rounds, strict=True))
    print(f"{ours:.2f} s of CPU here, {theirs:.2f} s in {other}")
    print(f"reading takes {ours / theirs:.2f} times as long (target: {MOST_TIME} at most)")
    return int(not accurate or ours / theirs > MOST_TIME)


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
