"""Dedupe: Ray Data sketches the titles in any number of blocks, and the driver decides in turn."""

import logging
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa

from pancasila.curation.dedupe import Matches, bands, match_by_minhash, match_exactly
from pancasila.curation.sketch import PERMUTATIONS, Sketches, sketch
from pancasila.curation.titles import read_titles
from pancasila.errors import InputError
from pancasila.jobs.curate.blocks import map_blocks
from pancasila.storage.folder import check_output
from pancasila.tables import write_table

log = logging.getLogger(__name__)

THRESHOLD = 0.2
SWEEP = (0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_BLOCK_ROWS = 75_000


def dedupe(
    titles: str | Path,
    output: str | Path,
    *,
    threshold: float | None = None,
    verify: bool = False,
    target: int | None = None,
    seed: int = 0,
    tell: Callable[[str], object] = log.info,
) -> Matches:
    """Write the kept rows to `output`, and the others beside it with what they matched."""
    check_output(output)
    if os.path.exists(output) and os.path.exists(titles) and os.path.samefile(titles, output):
        raise InputError(f"{output} is the file being deduped; choose another --out")
    source = read_titles(titles)
    table, names = source.titles(), source.names
    matches = match_titles(table, threshold, verify=verify, target=target, seed=seed)
    rows = [{names[name]: cell for name, cell in row.cells.items()} for row in source.table.rows]
    write_table([rows[row] for row in matches.kept], output, list(names.values()))
    reasons = matches.reasons(table["title"])
    write_table(
        [row | why for row, why in zip(rows, reasons.to_pylist(), strict=True) if why["dropped"]],
        re.sub(r"\.\w+(\?.*)?$", r".dropped\g<0>", str(output), count=1),
        list(dict.fromkeys([*names.values(), *reasons.column_names])),
    )
    tell(f"Kept {len(matches.kept):,} of {len(rows):,} titles.")
    tell("\n".join(describe(matches, table["date"].to_pylist())))
    return matches


def sweep(
    titles: str | Path,
    *,
    verify: bool = False,
    seed: int = 0,
    tell: Callable[[str], object] = log.info,
) -> dict[float, int]:
    """How many titles each threshold keeps."""
    decide = _decider(read_titles(titles).titles(), verify, seed, PERMUTATIONS)
    tell("threshold       kept  dropped under the threshold")
    counts = {}
    for threshold in SWEEP:
        matches = decide(threshold)
        counts[threshold] = len(matches.kept)
        share = matches.below_threshold / max(len(matches.matched), 1)
        tell(f"{threshold:9.2f} {counts[threshold]:10,}  {share:.0%}")
    return counts


def match_titles(
    titles: pa.Table,
    threshold: float | None = None,
    *,
    verify: bool = False,
    target: int | None = None,
    seed: int = 0,
    blocks: int | None = None,
) -> Matches:
    """Decide on a table with the columns `title` and `date`."""
    if target is not None:
        if threshold is not None:
            raise InputError("give a threshold or a target, not both")
        return _nearest(_decider(titles, verify, seed, PERMUTATIONS, blocks), target)
    threshold = THRESHOLD if threshold is None else threshold
    if not 0 < threshold <= 1:
        raise InputError(f"the threshold must be above 0 and at most 1, not {threshold:g}")
    width = 1 if verify else bands(threshold)[-1][1]
    return _decider(titles, verify, seed, width, blocks)(threshold)


def describe(matches: Matches, dates: Sequence[str | None]) -> list[str]:
    kept, matched, below = matches.kept, len(matches.matched), matches.below_threshold
    wordless = len(dates) - len(kept) - matched
    lines = [f"Threshold {matches.threshold:g}; {wordless:,} titles had no words."]
    if matched:
        lines.append(
            f"{below / matched:.0%} of the {matched:,} dropped as similar matched only titles "
            f"under the threshold (median similarity {np.nanmedian(matches.similarity):.2f})."
            + (" To drop true matches only, use verify." if below else "")
        )
    if any(dates):
        months = [date[:7] if date else "no date" for date in dates]
        survivors = Counter(months[row] for row in kept)
        lines.append("month       titles      kept   share")
        lines += [
            f"{month:8} {count:9,} {survivors[month]:9,} {survivors[month] / count:7.1%}"
            for month, count in sorted(Counter(months).items())
        ]
    return lines


def _decider(
    titles: pa.Table, verify: bool, seed: int, width: int, blocks: int | None = None
) -> Callable[[float], Matches]:
    """Sketch once, to decide at any threshold whose bands fit in `width` min-hashes."""
    count = len(titles)
    numbered = titles.select(["title", "date"]).append_column("row", pa.array(np.arange(count)))
    sketch_block = partial(sketch, seed=seed, width=width)
    blocks = blocks or math.ceil(count / _BLOCK_ROWS)
    empty = sketch_block(numbered.slice(0, 0))
    sketches = Sketches.join([empty, *map_blocks(numbered, sketch_block, blocks)])

    def decide(threshold: float) -> Matches:
        if verify:
            return match_exactly(sketches.words, threshold).placed(sketches.rows, count)
        return match_by_minhash(sketches, threshold).placed(sketches.rows, count)

    return decide


def _nearest(decide: Callable[[float], Matches], target: int) -> Matches:
    """Bisect in hundredths. Bands change in steps, so the count may stay some way off."""
    low, high, tried = 1, 95, []
    while low <= high:
        middle = (low + high) // 2
        tried.append(decide(middle / 100))
        low, high = (middle + 1, high) if len(tried[-1].kept) < target else (low, middle - 1)
    return min(tried, key=lambda matches: abs(len(matches.kept) - target))
