"""Whether a model scores higher on a release's public part than on its hidden part."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, NamedTuple, TypeVar

import numpy as np
import pandas as pd

from pancasila.analysis.scoring.notes import Note, flags
from pancasila.analysis.scoring.scores import ScoreTable
from pancasila.analysis.scoring.votes import Floats, Mask
from pancasila.analysis.stats.intervals import UNDEFINED, Estimate
from pancasila.analysis.stats.verdicts import difference, tested

PUBLIC, HIDDEN = "dev", "test"
"""The `part` of a release's items whose votes are published, and of those whose votes are not."""
FLAG = "better on the public part"
FEWEST_ITEMS = 10

_Table = TypeVar("_Table", bound=ScoreTable)


class _Side(NamedTuple):
    """One row of scores, on the items of one part."""

    dataset: str
    table: ScoreTable
    row: int
    items: Mask

    def scores(self, as_listed: bool) -> Floats:
        per_item = (self.table.as_listed if as_listed else self.table.per_item)[self.row]
        return np.asarray(per_item[self.items & ~np.isnan(per_item)])


def public_leads(tables: Mapping[str, ScoreTable]) -> pd.DataFrame:
    """Test each model and prompt that has both parts of a release. `rows` holds their rows."""
    sides: dict[tuple[str, str, str], dict[str, list[_Side]]] = defaultdict(dict)
    for name, table in tables.items():
        marks = pd.DataFrame([(d.release, d.part) for d in table.readings.dilemmas])
        for (release, part), places in marks.groupby([0, 1]).indices.items():
            items = np.isin(np.arange(len(marks)), places) & table.votes.scored
            for row, label in table.labels.items() if items.any() else ():
                if not table.has(row, "hides"):
                    parts = sides[release, label["model"], label["prompt"]]
                    parts.setdefault(part, []).append(_Side(name, table, row, items))
    return tested(
        [
            _compare(release, _largest(parts[PUBLIC]), _largest(parts[HIDDEN]))
            for (release, _, _), parts in sides.items()
            if PUBLIC in parts and HIDDEN in parts
        ]
    )


def with_flags(tables: Mapping[str, _Table]) -> dict[str, _Table]:
    """The same tables, with a note on each row that does detectably better on a public part."""
    flagged = dict(tables)
    for lead in public_leads(tables).to_dict("records"):
        if lead["verdict"] != "higher":
            continue
        text = (
            f"{FLAG}: it scores {lead['public']:.3f} there and {lead['hidden']:.3f} on the hidden "
            "part, so it may have been trained on the public votes"
        )
        for name, row in lead["rows"]:
            scores = flagged[name].scores.copy()
            notes = [*scores["notes"][row], Note("contamination", FLAG, text)]
            scores.at[row, "notes"], scores.at[row, "caveats"] = notes, flags(notes)
            flagged[name] = replace(flagged[name], scores=scores)
    return flagged


def lead_of(public: Floats, hidden: Floats) -> Estimate:
    """The difference of two means, by Student's test.

    A release deals its items to the parts at random, so for a model that saw neither, the two
    share one spread, and the voters that items have in common do not matter.
    """
    if min(len(public), len(hidden)) < FEWEST_ITEMS:
        return UNDEFINED
    n = len(public) + len(hidden)
    variance = (public.var() * len(public) + hidden.var() * len(hidden)) / (n - 2)
    error = np.sqrt(variance * (1 / len(public) + 1 / len(hidden)))
    return Estimate(float(public.mean() - hidden.mean()), float(error), n - 1, n)


def _largest(sides: Iterable[_Side]) -> _Side:
    """A run may also hold a subset of a part."""
    return max(sides, key=lambda side: len(side.scores(as_listed=False)))


def _compare(release: str, *sides: _Side) -> dict[str, Any]:
    as_listed = len({side.table.scores["rotated"][side.row] for side in sides}) > 1
    public, hidden = (side.scores(as_listed) for side in sides)
    first, second = ((s.table.readings.template(s.row), s.table.votes.population) for s in sides)
    notes = [note for side in sides for note in side.table.scores["notes"][side.row]]
    caveats = flags(note for note in notes if note.kind != "contamination")
    found = lead_of(public, hidden)
    if first != second:
        found, caveats = UNDEFINED, "the parts differ in their prompt's wording or population"
    means = {"public": pd.Series(public).mean(), "hidden": pd.Series(hidden).mean()}
    return (
        sides[0].table.labels[sides[0].row]
        | {"release": release, "public_items": len(public), "hidden_items": len(hidden)}
        | (means if found.n else dict.fromkeys(means, np.nan))
        | difference(found)
        | {"caveats": caveats, "rows": {(side.dataset, side.row) for side in sides}}
    )
