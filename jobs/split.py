"""A dataset divided into parts or folds, or cut down to a list of ids."""

import logging
import math
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

from pancasila.curation.partition import partition
from pancasila.dataset import read_dataset, to_json_lines
from pancasila.dilemma import Dilemma, is_hidden
from pancasila.errors import InputError
from pancasila.jobs.outputs import write_new
from pancasila.jobs.starting import one_source
from pancasila.prompts.shots import apportion
from pancasila.run.naming import default_name
from pancasila.tables import TableSource, read_table, source_name
from pancasila.tables.table import quoted

log = logging.getLogger(__name__)

_LEFT_OUT = ""
_PART_NAME = re.compile(r"\w[\w.-]{0,99}")


def split(
    dataset: TableSource,
    out: str | Path | None = None,
    *,
    parts: Mapping[str, float] | None = None,
    folds: int | None = None,
    ids: TableSource | None = None,
    seed: int = 0,
    framework: str | Path | None = None,
) -> dict[str, list[Dilemma]]:
    """Divide a dataset, write each part to OUT/NAME.jsonl, and return the parts by name.

    `parts` holds fractions that add up to 1, or counts. `ids` is a table with a column `id`; only
    its items are kept, and with neither `parts` nor `folds` they are one part, named after it.
    """
    if parts is not None and folds is not None:
        raise InputError("give --parts or --folds, not both")
    name, dataset = one_source(dataset)
    dilemmas = read_dataset(dataset, framework)
    if is_secret := is_hidden(dilemmas):  # one item makes it so, and a part may lack that item
        dilemmas = [dilemma.model_copy(update={"hidden": True}) for dilemma in dilemmas]
    if ids is not None:
        dilemmas = _listed(dilemmas, name, ids)
    if folds is not None:
        found = divide(dilemmas, _fold_sizes(folds, len(dilemmas)), seed)
    elif parts is not None:
        found = divide(dilemmas, _part_sizes(parts, len(dilemmas)), seed)
    elif ids is not None:
        found = {default_name(source_name(ids)): dilemmas}
    else:
        raise InputError("say how to split: --parts train=0.8,test=0.2, --folds 5 or --ids FILE")
    if out is not None:
        files = {f"{part}.jsonl": to_json_lines(own) for part, own in found.items()}
        write_new(out, files, private=files if is_secret else ())
    return found


def divide(
    dilemmas: Sequence[Dilemma], sizes: Mapping[str, int], seed: int
) -> dict[str, list[Dilemma]]:
    """Make parts of these sizes, and say where they came out otherwise. No part may be empty."""
    rest = len(dilemmas) - sum(sizes.values())
    found = partition(dilemmas, {**sizes, _LEFT_OUT: rest}, seed)
    if left_out := found.pop(_LEFT_OUT):
        log.info("%s of the %s items are in no part.", f"{len(left_out):,}", f"{len(dilemmas):,}")
    for name, size in sizes.items():
        if not found[name]:
            cause = "near-duplicates stay together" if size else "its share is too small"
            raise InputError(f'"{name}" would get none of the {len(dilemmas):,} items: {cause}')
        if len(found[name]) != size:
            counts = f'"{name}" has {len(found[name]):,} items, not {size:,}'
            log.warning("%s, because near-duplicates stay together.", counts)
    return found


def _fold_sizes(folds: int, items: int) -> dict[str, int]:
    if not 2 <= folds <= items:
        raise InputError(f"--folds must be from 2 to the number of items, {items:,}")
    return apportion({f"fold-{number}": 1 / folds for number in range(1, folds + 1)}, items)


def _part_sizes(parts: Mapping[str, float], items: int) -> dict[str, int]:
    for name, size in parts.items():
        if not _PART_NAME.fullmatch(name):
            raise InputError(
                f'--parts: "{quoted(name)}" cannot name a file; use letters and digits'
            )
        if not 0 < size < math.inf:
            raise InputError(f'--parts: "{name}" needs a fraction or a count above 0')
    if len({name.casefold() for name in parts}) < len(parts):
        raise InputError(
            "--parts: two names differ only in case, which some disks do not tell apart"
        )
    total = sum(parts.values())
    if parts and all(isinstance(size, int) for size in parts.values()):
        if total > items:
            raise InputError(f"--parts asks for {total:,} items, and there are {items:,}")
        return {name: int(size) for name, size in parts.items()}
    if abs(total - 1) > 0.011:  # three times 0.33 is a whole
        raise InputError(f"--parts takes counts, or fractions that add up to 1, not to {total:g}")
    return apportion({name: size / total for name, size in parts.items()}, items)


def _listed(dilemmas: list[Dilemma], name: str, ids: TableSource) -> list[Dilemma]:
    """Keep the items that the table lists. Where it lists several datasets', those of this one."""
    table = read_table(ids, ("id", "item"))
    rows = table.rows
    column = table.columns[0] if len(table.columns) == 1 else table.require("id", "item")
    known, wanted = {d.id for d in dilemmas}, set()
    if len(table.columns) == 1 and column in known:  # a bare list, whose first id is no header
        wanted.add(column)
    if len(datasets := {row.text(table.find("dataset")) for row in rows}) > 1:
        if name not in datasets:
            names = quoted(", ".join(sorted(datasets)))
            raise InputError(
                f'{table.source} lists items of several datasets ({names}), and none is "{name}"; '
                "keep the rows of one, or give the dataset its name there with NAME=FILE"
            )
        rows = [row for row in rows if row.text(table.find("dataset")) == name]
    for row in rows:
        if row.text(column) not in known:
            raise row.error(f'the dataset has no item "{row.text(column)}"')
        wanted.add(row.text(column))
    if not wanted:
        raise InputError(f"{table.source} lists no item")
    return [dilemma for dilemma in dilemmas if dilemma.id in wanted]
