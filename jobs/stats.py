"""A dataset's statistics, agreement and yardsticks."""

import json
from pathlib import Path
from typing import Any

from pancasila.analysis.describe import AVG_JSD, describe, slices
from pancasila.analysis.formats import number
from pancasila.analysis.votes import SIMULATED, Votes
from pancasila.analysis.yardsticks import MEANINGS
from pancasila.dataset import read_dataset
from pancasila.jobs.cli.score_table import plain_table, say
from pancasila.jobs.cli.terminal import out

_COUNTS = {"items": "Items", "scored": "  with votes", "votes": "Votes"}
_AGREEMENT = {
    "fleiss_kappa": "Fleiss' kappa",
    "krippendorff_alpha": "Krippendorff's alpha",
    "avg_jsd": "Avg JSD",
}


def stats(dataset: str | Path) -> dict[str, Any]:
    """What `pancasila stats --json` prints."""
    dilemmas = read_dataset(dataset)
    return describe(dilemmas, Votes.of(dilemmas))


def print_stats(description: dict[str, Any], as_json: bool = False) -> None:
    if as_json:
        out.print(json.dumps(description, indent=2, allow_nan=False))
        return
    names, columns = zip(*slices(description).items(), strict=True)
    table = plain_table("", *(name.replace(" ", "\n") for name in names))
    for key, label in _COUNTS.items():
        table.add_row(label, *(f"{own[key]:,}" for own in columns))
    for unit in ("words", "characters"):
        for part in description[unit]:
            means = (number(own[unit][part], 1, "n/a") for own in columns)
            table.add_row(f"{unit.title()}, {part}", *means)
    table.add_section()
    for key, label in _AGREEMENT.items():
        table.add_row(label, *(number(own[key], 4, "n/a") for own in columns))
    table.add_section()
    for key, (label, _) in MEANINGS.items():
        table.add_row(label, *(number(own["yardsticks"][key], 3, "n/a") for own in columns))
    out.print(table, soft_wrap=False)
    say(f"\nLengths are means; yardsticks are on the PMS scale; n/a is undefined. {AVG_JSD}")
    if description["simulated"]:
        say(SIMULATED, "yellow")
