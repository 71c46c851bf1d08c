"""A run's scores as the nights show and remember them: the macro's, then each dataset's."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pancasila.analysis.report.results import Results
from pancasila.analysis.scoring.macro import Macro
from pancasila.analysis.scoring.metrics import METRICS, Metric
from pancasila.analysis.scoring.scores import board_name
from pancasila.analysis.stats.yardsticks import Yardstick
from pancasila.run.nights import MACRO, Standing

_MARKS = ("chance", "one_more_person", "fitted_ceiling", "oracle")


class Board(NamedTuple):
    """The rows that are ranked together, best first."""

    name: str
    rows: list[dict[str, Any]]
    """As in scores.csv, with lists of `flags` and of `notes`."""
    yardsticks: list[Yardstick]
    """On the items and votes of its ranked rows, lowest first."""


class Part(NamedTuple):
    """The boards of one dataset, or of the macro."""

    dataset: str
    boards: list[Board]
    remarks: list[str]


@dataclass(frozen=True, eq=False)
class NightScores:
    datasets: Mapping[str, Results]
    macro: Macro | None

    @property
    def metric(self) -> Metric:
        return next((each.metric for each in self.datasets.values()), METRICS["pms"])

    @property
    def simulated(self) -> list[str]:
        """The datasets whose votes are simulated."""
        return [name for name, each in self.datasets.items() if each.votes.simulated.any()]

    @cached_property
    def parts(self) -> list[Part]:
        parts = [_dataset_part(name, each) for name, each in self.datasets.items()]
        return [_macro_part(self.macro), *parts] if self.macro else parts

    def rows(self) -> Iterator[tuple[str, dict[str, Any]]]:
        """Every row of every board, with the name of its dataset."""
        for part in self.parts:
            yield from ((part.dataset, row) for board in part.boards for row in board.rows)

    @cached_property
    def standings(self) -> list[Standing]:
        unused = {} if self.metric.name == "mvas" else {"mvas": None}
        return [
            Standing.model_validate(row | unused | {"dataset": dataset})
            for dataset, row in self.rows()
            if row["ranked"]
        ]

    @cached_property
    def editions(self) -> dict[str, str]:
        """By dataset, a hash that two nights share only if their scores can be compared."""
        editions = {name: _edition(each) for name, each in self.datasets.items()}
        if self.macro:
            editions[MACRO] = _digest(editions[name] for name in self.macro.tables)
        return editions


def _dataset_part(name: str, results: Results) -> Part:
    if not results.votes.scored.any():
        return Part(name, [], ["No item has votes, so nothing is scored."])
    boards = []
    for board, scores in results.boards():
        rows, first = scores.to_dict("records"), scores.index[0]
        for row in rows:
            row["flags"] = list(dict.fromkeys(note.flag for note in row["notes"]))
            row["notes"] = [note.text for note in row["notes"]]
        own = results.on(~np.isnan(results.per_item[first])) if rows[0]["ranked"] else results
        has_own_votes = results.readings.template(first).names_population
        boards.append(Board(board, rows, [] if has_own_votes else _shown(own.yardsticks)))
    return Part(name, boards, [results.votes.caveat] if results.votes.caveat else [])


def _macro_part(macro: Macro) -> Part:
    boards = []
    for (forced, prompt), scores in macro.scores.groupby(["forced", "prompt"]):
        rows = [
            row | {"ranked": True, "notes": [], "flags": [row["caveats"]] if row["caveats"] else []}
            for row in scores.to_dict("records")
        ]
        marks = macro.yardsticks if macro.has_yardsticks_items(prompt) else {}
        boards.append(Board(board_name(prompt, forced), rows, _shown(marks)))
    return Part(MACRO, boards, list(macro.remarks()))


def _shown(yardsticks: Mapping[str, Yardstick]) -> list[Yardstick]:
    marks = (mark for key, mark in yardsticks.items() if key in _MARKS and pd.notna(mark.score))
    return sorted(marks, key=lambda mark: mark.score)


def _edition(results: Results) -> str:
    texts = (dilemma.fingerprint for dilemma in results.run.dilemmas)
    return _digest(zip(texts, map(bytes, results.votes.shares), strict=True))


def _digest(parts: Iterable[Any]) -> str:
    return hashlib.sha256(repr(sorted(parts)).encode()).hexdigest()[:16]
