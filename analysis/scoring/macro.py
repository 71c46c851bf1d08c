"""The macro score: the plain mean of a row's scores over a run's datasets."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd

from pancasila.analysis.scoring.metrics import METRICS, RANKING, Metric
from pancasila.analysis.scoring.scores import ScoreTable, board_name, prompt_name
from pancasila.analysis.scoring.votes import SIMULATED, Floats, Ints, Votes
from pancasila.analysis.stats.intervals import Estimate, stratified
from pancasila.analysis.stats.paired import Pair, never_differ
from pancasila.analysis.stats.verdicts import difference, rank_ranges, tested
from pancasila.analysis.stats.yardsticks import Yardstick
from pancasila.dilemma import Dilemma

COLUMNS = (
    *("model", "prompt", *RANKING, *(f"{m}_{end}" for m in RANKING for end in ("low", "high"))),
    *("ranks", "n", "datasets", "forced", "caveats"),
)
MIXED = "The macro takes one name as one model, but its revision or settings differ by dataset"
_ROWS_NAMED = 5


class Dataset(NamedTuple):
    dilemmas: Sequence[Dilemma]
    votes: Votes


def left_out(datasets: Mapping[str, Dataset], chosen: Sequence[str] = ()) -> dict[str, str]:
    """Name the datasets that are not in the macro, each with its reason.

    `chosen` are those that the user named. Without them, every dataset enters that has real
    votes, unless all of its voted items are in a larger one, or in an earlier one of its size.
    """
    reasons = {
        name: "not chosen with --macro" for name in datasets if chosen and name not in chosen
    }
    reasons |= {name: "no votes" for name, own in datasets.items() if not own.votes.scored.any()}
    if chosen:
        return reasons
    simulated = {name for name, own in datasets.items() if own.votes.simulated.any()}
    if datasets.keys() - reasons.keys() - simulated:
        reasons = dict.fromkeys(simulated, "simulated votes") | reasons
    texts = {
        name: {d.fingerprint for d, has in zip(own.dilemmas, own.votes.scored, strict=True) if has}
        for name, own in datasets.items()
        if name not in reasons
    }
    largest_first = sorted(texts, key=lambda name: -len(texts[name]))
    for whole, part in combinations(largest_first, 2):
        if texts[part] <= texts[whole]:
            reasons.setdefault(part, f"part of {whole}")
    return {name: reasons[name] for name in datasets if name in reasons}


def joint_clusters(datasets: Sequence[Dataset]) -> list[Ints]:
    """Number the datasets' clusters so that one that spans several has one number.

    The folds of one survey share their sets, and one file under two populations shares its items.
    Voters link nothing here, since a run numbers them afresh in each dataset.
    """
    numbers, found = dict[object, int](), []
    for dilemmas, votes in datasets:
        own, repeats = votes.clusters.tolist(), Counter[str]()
        names: dict[int, list[tuple[bool, str, int]]] = {}
        for dilemma, cluster in zip(dilemmas, own, strict=True):
            repeats[text := dilemma.fingerprint] += 1
            name = (False, dilemma.set, 0) if dilemma.set else (True, text, repeats[text])
            names.setdefault(cluster, []).append(name)
        keys = {cluster: min(each) for cluster, each in names.items()}  # a set's name comes first
        found.append(np.array([numbers.setdefault(keys[c], len(numbers)) for c in own]))
    return found


def macro_gap(pairs: Sequence[Pair], clusters: Sequence[Ints], metric: Metric) -> Estimate:
    """The mean of these pairs' differences, one pair a dataset, tested within each dataset."""
    gaps = [pair.gaps(metric.figure) for pair in pairs]
    found = stratified(list(zip(gaps, clusters, strict=True)))
    return found._replace(exact=all(map(never_differ, gaps)))


@dataclass(frozen=True, eq=False)
class Macro:
    """The rows that are ranked on every dataset of the macro, and how they compare."""

    tables: Mapping[str, ScoreTable]
    """Of the datasets that it is the mean of, by name."""
    left_out: Mapping[str, str]
    """The run's other datasets, each with the reason."""
    metric: Metric
    mixed: Collection[str] = ()
    """The names that do not stand for one model on all of these datasets."""

    @cached_property
    def scores(self) -> pd.DataFrame:
        """The table of macro.csv, best first within each prompt."""
        ranks = (rank_ranges(board["model"], self._pairs[name]) for name, board in self._boards())
        found = pd.concat([pd.Series(dtype=str), *ranks])
        return self._means.assign(ranks=found)[list(COLUMNS)].reset_index(drop=True)

    @property
    def pairs(self) -> pd.DataFrame:
        """Every pair of models under one prompt, tested as `ScoreTable.pairs` does."""
        return pd.concat([pd.DataFrame(), *self._pairs.values()], ignore_index=True)

    @cached_property
    def lacking(self) -> dict[str, list[str]]:
        """For each row that is not ranked on every dataset, the names of those that it lacks."""
        return {
            f"{model} ({prompt_name(prompt, forced)})": [
                name for name in self.tables if name not in own
            ]
            for (forced, prompt, model), own in self._rows.items()
            if len(own) < len(self.tables)
        }

    @cached_property
    def yardsticks(self) -> dict[str, Yardstick]:
        """The means of the datasets' yardsticks and of their intervals' ends."""
        each = [table.yardsticks for table in self.tables.values()]
        found = {}
        for key, first in each[0].items() if each else ():
            names = {own[key].name for own in each}
            name = first.name if len(names) == 1 else first.name.partition(" (")[0]
            found[key] = Yardstick(
                name, first.meaning, *np.mean([own[key][2:] for own in each], axis=0)
            )
        return found

    def has_yardsticks_items(self, prompt: str) -> bool:
        """Whether this prompt's rows are scored on all the items and votes of the yardsticks."""
        return not any(
            table.has(row, "fewer items") or table.readings.template(row).names_population
            for table in self.tables.values()
            for row in table.scores.index[table.scores["prompt"] == prompt]
        )

    def remarks(self) -> Iterator[str]:
        """Say what the macro is the mean of, and what it leaves out."""
        if self.tables:
            yield f"The macro is the plain mean over {', '.join(self.tables)}."
        if self.left_out:
            reasons = (f"{name} ({reason})" for name, reason in self.left_out.items())
            yield f"Left out of the macro: {', '.join(reasons)}."
        by_datasets: dict[str, list[str]] = {}
        for row, datasets in self.lacking.items():
            by_datasets.setdefault(", ".join(datasets), []).append(row)
        for names, rows in by_datasets.items():
            if len(rows) > _ROWS_NAMED + 1:
                rows[_ROWS_NAMED:] = [f"{len(rows) - _ROWS_NAMED:,} more"]
            yield f"No macro score, for lack of a ranked row on {names}: {', '.join(rows)}."
        if mixed := [model for model in self._means["model"].unique() if model in self.mixed]:
            yield f"{MIXED}: {', '.join(mixed)}."
        if any(table.votes.simulated.any() for table in self.tables.values()):
            yield SIMULATED

    @cached_property
    def _rows(self) -> dict[tuple[bool, str, str], dict[str, int]]:
        """By study, prompt and model, controls aside: its row in each dataset that ranks it."""
        found: dict[tuple[bool, str, str], dict[str, int]] = {}
        for name, table in self.tables.items():
            for row in table.scores.itertuples():
                if not table.has(row.Index, "hides"):
                    own = found.setdefault((row.forced, row.prompt, row.model), {})
                    own |= {name: row.Index} if row.ranked else {}
        return found

    @cached_property
    def _clusters(self) -> list[Ints]:
        return joint_clusters([Dataset(t.readings.dilemmas, t.votes) for t in self.tables.values()])

    @cached_property
    def _means(self) -> pd.DataFrame:
        records = []
        for (forced, prompt, model), own in self._rows.items():
            if len(own) == len(self.tables):
                rows = list(zip(self.tables.values(), own.values(), strict=True))
                record = {"model": model, "prompt": prompt, "forced": forced, "rows": own}
                for metric in map(METRICS.__getitem__, RANKING):
                    mean = self._mean([t.scoring.per_item(metric.figure)[row] for t, row in rows])
                    record |= metric.columns(mean) | {"n": mean.n}
                records.append(
                    record | {"datasets": len(own), "caveats": self._caveats(model, own)}
                )
        frame = pd.DataFrame(records, columns=[*COLUMNS, "rows"])
        return frame.sort_values(
            ["forced", "prompt", self.metric.name], ascending=[True, True, False]
        )

    def _caveats(self, model: str, rows: dict[str, int]) -> str:
        """Give each flag of these rows once, with its datasets unless all of them have it."""
        where: dict[str, dict[str, None]] = {}
        for name, row in rows.items():
            votes = self.tables[name].votes
            flags = [note.flag for note in self.tables[name].scores["notes"][row]]
            flags += ["mixed models"] if model in self.mixed else []
            flags += [f"votes: {votes.whose}"] if votes.whose else []
            flags += ["simulated votes"] if votes.simulated.any() else []
            for flag in flags:
                where.setdefault(flag, {})[name] = None
        return ", ".join(
            flag if len(names) == len(rows) else f"{flag} ({' and '.join(names)})"
            for flag, names in where.items()
        )

    def _mean(self, per_item: list[Floats]) -> Estimate:
        return stratified(list(zip(per_item, self._clusters, strict=True)))

    def _boards(self) -> Iterator[tuple[str, pd.DataFrame]]:
        for (forced, prompt), board in self._means.groupby(["forced", "prompt"]):
            yield board_name(prompt, forced), board

    @cached_property
    def _pairs(self) -> dict[str, pd.DataFrame]:
        families = {}
        for name, board in self._boards():
            records = []
            for a, b in combinations(board.itertuples(), 2):
                pairs = [table.pair(a.rows[n], b.rows[n]) for n, table in self.tables.items()]
                gap = macro_gap(pairs, self._clusters, self.metric)
                caveats = "; ".join(f"{row.model}: {row.caveats}" for row in (a, b) if row.caveats)
                records.append(
                    {"model": a.model, "prompt": prompt_name(a.prompt, a.forced)}
                    | {"against": b.model, "n": gap.n, "caveats": caveats}
                    | difference(gap)
                )
            families[name] = tested(records)
        return families
