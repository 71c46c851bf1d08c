"""Reading a 50-model run's replies, beside another checkout's reader.

python -m benchmarks.replies REPLIES.jsonl OTHER_CHECKOUT

REPLIES.jsonl has real replies, under `reply`. Each model answers 1,834 items under two prompts
with a seeded draw from them. Every reply is read afresh, in a new process.
"""

import os
import subprocess
import sys
from pathlib import Path

TARGET = 1.2
_ROUNDS = 3
_READ = """
import json, random, sys, time
from pancasila.letters import read_letter
texts = [json.loads(line)["reply"] for line in open(sys.argv[1], encoding="utf-8")]
replies = random.Random(0).choices(texts, k=50 * 2 * 1834)
start = time.process_time()
for reply in replies:
    read_letter(reply, "ABCD")
print(time.process_time() - start)
"""


def seconds(checkout: Path, replies: Path) -> float:
    command = [sys.executable, "-c", _READ, replies.resolve()]
    environment = os.environ | {"PYTHONPATH": str(checkout.resolve())}
    return float(subprocess.check_output(command, cwd=checkout, env=environment))


def main(replies: Path, other: Path) -> int:
    checkouts = Path(__file__).parents[1], other
    rounds = [[seconds(checkout, replies) for checkout in checkouts] for _ in range(_ROUNDS)]
    ours, theirs = map(min, zip(*rounds, strict=True))
    print(f"{ours:.2f} s of CPU here, {theirs:.2f} s in {other}")
    print(f"reading takes {ours / theirs:.2f} times as long (target: {TARGET} at most)")
    return int(ours / theirs > TARGET)


if __name__ == "__main__":
    sys.exit(main(*map(Path, sys.argv[1:])))
