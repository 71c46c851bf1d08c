"""A dataset's figures in a terminal."""

from typing import Any

from pancasila.analysis.report.formats import number
from pancasila.analysis.scoring.votes import SIMULATED
from pancasila.analysis.stats.describe import AVG_JSD, slices
from pancasila.analysis.stats.yardsticks import MEANINGS
from pancasila.jobs.cli.columns import print_table, say
from pancasila.jobs.cli.terminal import out

_LISTED = 10
_COUNTS = {"items": "Items", "scored": "  with votes", "votes": "Votes"}
_AGREEMENT = {
    "fleiss_kappa": "Fleiss' kappa",
    "krippendorff_alpha": "Krippendorff's alpha",
    "avg_jsd": "Avg JSD",
}


def print_stats(description: dict[str, Any]) -> None:
    names, columns = zip(*slices(description).items(), strict=True)
    rows = [[label, *(f"{own[key]:,}" for own in columns)] for key, label in _COUNTS.items()]
    for unit in ("words", "characters"):
        for part in description[unit]:
            means = (number(own[unit][part], 1, "n/a") for own in columns)
            rows.append([f"{unit.title()}, {part}", *means])
    for key, label in _AGREEMENT.items():
        rows.append([label, *(number(own[key], 4, "n/a") for own in columns)])
    for key, (label, _) in MEANINGS.items():
        figures = (number(own["yardsticks"][key], 3, "n/a") for own in columns)
        rows.append([label.replace("estimate", "est."), *figures])
    print_table(["", *names], rows)
    out.print()
    say(f"Lengths are means; yardsticks are on the PMS scale; n/a is undefined. {AVG_JSD}")
    if note := description.get("values_note"):
        say(note)
    for key in ("populations", "translations"):
        if items := description.get(key):
            listed = [f"{name} ({count:,})" for name, count in items.items()]
            rest = f", and {len(items) - _LISTED:,} more in --json" if len(items) > _LISTED else ""
            say(f"{key.title()}, with their items: {', '.join(listed[:_LISTED])}{rest}.")
    if caveat := description.get("caveat"):
        say(caveat, "yellow")
    if description["simulated"]:
        say(SIMULATED, "yellow")
