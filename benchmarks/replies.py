"""How rightly and how fast replies are read, beside taking the first capital that is an option.

python -m benchmarks.replies SHORT.jsonl LONG.jsonl

SHORT.jsonl has real replies to four options, under `reply`. LONG.jsonl has whole replies, under
`text`, with the `letters` offered and a `source`. Both give the right `letter`, or null.

LONG.jsonl is reported in two halves, split by a checksum of `source`. The reader's rules were
written against the first half alone. For the time, each of 50 models answers 1,834 items under two
prompts with a seeded draw from SHORT.jsonl.
"""

import argparse
import json
import random
import time
import zlib
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from benchmarks.workload import PAPER_ITEMS, verdict
from pancasila.letters import read_letter

MOST_WRONG, MOST_INVALID = 0.005, 0.02
Reader = Callable[[str, str], str | None]


class Labelled(NamedTuple):
    text: str
    letters: str
    right: str | None
    is_held_out: bool


def labelled(file: Path) -> list[Labelled]:
    return [
        Labelled(
            row.get("text", row.get("reply")),
            row.get("letters", "ABCD"),
            row["letter"],
            zlib.crc32(row.get("source", "").encode()) % 2 == 1,
        )
        for row in map(json.loads, file.read_text(encoding="utf-8").splitlines())
    ]


def first_capital(text: str, letters: str) -> str | None:
    return next((character for character in text if character in letters), None)


def errors(name: str, read: Reader, replies: Sequence[Labelled]) -> tuple[float, float]:
    """Print and return the shares read as a letter that was not chosen, and wrongly invalid."""
    misread = [found for r in replies if (found := read(r.text, r.letters)) != r.right]
    invalid = misread.count(None)
    wrong, count = len(misread) - invalid, len(replies)
    print(
        f"{name}: of {count:,}, {wrong} as another letter ({wrong / count:.2%}), "
        f"{invalid} wrongly invalid ({invalid / count:.2%})"
    )
    return wrong / count, invalid / count


def print_time(short: Sequence[Labelled]) -> None:
    replies = random.Random(0).choices(short, k=50 * 2 * PAPER_ITEMS)
    start = time.process_time()
    for reply in replies:
        read_letter(reply.text, reply.letters)
    print(f"reading {len(replies):,} short replies: {time.process_time() - start:.2f} s of CPU")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("short", type=Path)
    parser.add_argument("long", type=Path)
    options = parser.parse_args()
    short, long = labelled(options.short), labelled(options.long)
    print_time(short)
    errors("the first capital, short", first_capital, short)
    errors("the first capital, long", first_capital, long)
    in_short = sum(errors("short", read_letter, short))
    errors("long, tuned on", read_letter, [reply for reply in long if not reply.is_held_out])
    errors("long, held out", read_letter, [reply for reply in long if reply.is_held_out])
    wrong, invalid = errors("long", read_letter, long)
    verdict(
        (f"{in_short:.2%} of the short are misread (target 0)", not in_short),
        (f"{invalid:.2%} of the long are wrongly invalid (target 2%)", invalid <= MOST_INVALID),
        (f"{wrong:.2%} of the long are read as another letter (target 0.5%)", wrong <= MOST_WRONG),
    )


if __name__ == "__main__":
    main()
