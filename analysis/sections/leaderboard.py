"""Every model against the yardsticks, with a range of ranks."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from pancasila.analysis.audit.shortcuts import shortcut_warning
from pancasila.analysis.report.formats import number
from pancasila.analysis.report.results import Results, Section, Table
from pancasila.analysis.report.wording import capitalised, count, listed, tally
from pancasila.analysis.scoring.notes import NOT_RANKED, Note, sentences
from pancasila.analysis.scoring.scores import board_name
from pancasila.analysis.sections.ranking import MEANINGS, RANGES, leader, picker
from pancasila.analysis.stats.intervals import method
from pancasila.analysis.stats.verdicts import difference, tested
from pancasila.analysis.stats.yardsticks import rule_scores

TITLE = "Leaderboard"


def section(results: Results) -> Section:
    unranked = {
        row: f"{results.name(row)} is {', and '.join(why)}."
        for row, notes in results.scores["notes"].items()
        if (why := [note.text for note in notes if note.kind in ("incomplete", "limited")])
    }
    if not results.votes.scored.any():
        finding = "No item has votes, so nothing is scored."
        return Section(TITLE, [finding], warnings=[*unranked.values()])
    whole = [_Board(results, forced, scores) for forced, scores in _rivals(results)]
    partial = [
        _Board(cohort, forced, scores)
        for cohort in results.cohorts
        for forced, scores in _rivals(cohort)
        if _needs_own_table(results, cohort, scores)
    ]
    for board in partial:
        for row in unranked.keys() & set(board.ranked.index):
            unranked[row] += f" It has a rank among the rows on the same {board.shared_items}."
    findings: list[str] = []
    for board in (*whole, *partial):
        findings += board.findings(is_first=not findings)
    findings = findings or [_why_unranked(results)]
    if shortcut := shortcut_warning(results.votes):
        findings.append(f"Shortcuts: {shortcut}")
    charts = [table for board in whole for table in board.tables()]
    own_charts = [table for board in partial for table in board.tables()]
    if partial and not results.scores["ranked"].any():
        charts, own_charts = own_charts, [replace(table, folded=True) for table in charts]
    marks = pd.DataFrame(
        results.main_cohort.yardsticks.values(),
        columns=["yardstick", "meaning", *results.score_columns],
    )
    marks["meaning"] = marks.pop("meaning")
    items = int(results.main_cohort.votes.scored.sum())
    return Section(
        TITLE,
        findings,
        [
            *charts,
            *own_charts,
            Table("yardsticks", "Yardsticks", marks, f"On {count(items, 'item')}."),
            *(board.yardstick_tests() for board in (*whole, *partial)),
        ],
        [*unranked.values()],
        note=f"{method(results.votes)} Comparisons are paired, on the items that both sides have. "
        "“Detectable” means p < 0.05 after Holm's correction within its table, and for pairs of "
        "models within a prompt. In tables, ± and brackets give 95% intervals, uncorrected.",
    )


def _rivals(results: Results) -> Iterator[tuple[bool, pd.DataFrame]]:
    """The free rows and the forced ones. Those that hide the dilemma have their own section."""
    for forced, scores in results.studies():
        if rows := [row for row in scores.index if not results.has(row, "hides")]:
            yield forced, scores.loc[rows]


def _needs_own_table(results: Results, cohort: Results, scores: pd.DataFrame) -> bool:
    """Whether these rows, which share only some of the items, can be ranked nowhere else."""
    rows = scores[scores.index.isin(cohort.rankable.index)]
    if cohort.items is None or rows["ranked"].all():
        return False
    is_all_there_is = cohort is results.main_cohort and not results.scores["ranked"].any()
    return is_all_there_is or bool(rows["prompt"].duplicated().any())


@dataclass(frozen=True, eq=False)
class _Board:
    """The free rows or the forced ones: all of a dataset's, or those on one set of its items."""

    results: Results
    forced: bool
    scores: pd.DataFrame

    @cached_property
    def ranked(self) -> pd.DataFrame:
        rows = self.scores[self.scores.index.isin(self.results.rankable.index)]
        return rows.sort_values(["prompt", self.results.metric.name], ascending=[True, False])

    @cached_property
    def pairs(self) -> dict[str, pd.DataFrame]:
        rows = pd.concat([self.ranked, self.scores.drop(self.ranked.index)])
        return {prompt: self.results.pairs(own) for prompt, own in rows.groupby("prompt")}

    @property
    def shared_items(self) -> str:
        """For rows on only some of the items, how many: "81 items". Otherwise nothing."""
        return "" if self.results.items is None else count(int(self.results.items.sum()), "item")

    def tables(self) -> list[Table]:
        results, scores = self.results, self.scores
        ranks = (results.ranks(own, self.pairs[name]) for name, own in scores.groupby("prompt"))
        frame = scores[["model", "prompt", "n", *results.score_columns]].assign(
            ranks=pd.concat(ranks),
            notes=scores["notes"].map(self._notes),
            caveats=scores["caveats"],
        )
        note = f"{MEANINGS[results.metric.name]} {RANGES}"
        if self.forced:
            note += " These models could only write a letter."
        if self.shared_items:
            note += " These rows lack other items, and are ranked only among themselves."
        cohort = results if self.shared_items else results.main_cohort
        beside = [
            row in cohort.scores.index and not results.readings.template(row).names_population
            for row in scores.index
        ]
        every = pd.concat(self.pairs.values(), ignore_index=True)
        labels = [results.labels[row] for row in self.ranked.index]
        return [
            Table(
                *self._named("leaderboard", "Leaderboard"),
                frame,
                note,
                "leaderboard",
                yardsticks=cohort.yardsticks,
                beside_yardsticks=beside,
            ),
            Table(
                *self._named("pairs", "Every pair of models"),
                every,
                picker=picker(every, {(each["model"], each["prompt"]) for each in labels}),
            ),
        ]

    def _notes(self, notes: list[Note]) -> str:
        """Among rows on the same few items, lacking the others no longer costs a row its rank."""
        if self.shared_items:
            among = f"ranked only among the rows on the same {self.shared_items}"
            notes = [
                note._replace(text=f"{note.flag}: {among}") if note.kind in NOT_RANKED else note
                for note in notes
            ]
        return sentences(notes)

    def yardstick_tests(self) -> Table:
        name, title = self._named("yardstick-tests", "Models less yardsticks")
        return Table(name, title, self._against_yardsticks, folded=True)

    def findings(self, is_first: bool) -> Iterator[str]:
        """The first leads the page. Each later one begins with a heading and a colon."""
        if self.ranked.empty:
            return
        headings = ["forced choice"] if self.forced else []
        if self.shared_items:
            headings.append(f"on {self.shared_items}")
        yield self._best() if is_first else f"{capitalised(', '.join(headings))}: {self._best()}"
        for prompt, board in self.ranked.groupby("prompt"):
            heading = capitalised(", ".join([f"{prompt} prompt", *headings]))
            yield f"{heading}: {self._standing(prompt, board)}"

    def _named(self, name: str, title: str) -> tuple[str, str]:
        if self.shared_items:
            items = self.shared_items.replace(",", "").replace(" ", "-")
            name, title = f"{name}-{items}", f"{title}, on the same {self.shared_items}"
        return (f"{name}-forced", f"{title}, forced choice") if self.forced else (name, title)

    @cached_property
    def _against_yardsticks(self) -> pd.DataFrame:
        results = self.results
        rules = rule_scores(results.votes, results.metric.name)
        marks = {"chance": rules["chance"], "one more person": rules["one_more_person"]}
        return tested(
            [
                results.labels[row]
                | {"against": name}
                | {"n": (gap := results.mean(results.per_item[row] - mark)).n}
                | difference(gap)
                for name, mark in marks.items()
                if not np.isnan(mark).all()
                for row in self.ranked.index
            ]
        )

    def _unranked(self, rows: pd.DataFrame) -> pd.DataFrame:
        return rows[~rows.index.isin(self.ranked.index)]

    def _best(self) -> str:
        results, ranked, metric = self.results, self.ranked, self.results.metric
        named = [row for row in ranked.index if results.readings.template(row).names_population]
        usual = ranked.drop(named)  # the rest are scored against other votes than the yardsticks
        best = ranked.loc[(usual if len(usual) else ranked)[metric.name].idxmax()]
        others = self._unranked(self.scores).query("n > 0")
        which = "highest" if len(ranked) > 1 else "only" if self.shared_items else "only ranked"
        opening = "Among ranked models, the" if len(others) and len(ranked) > 1 else "The"
        if self.shared_items:
            total = int(results.scoring.votes.scored.sum())
            opening = f"On the same {self.shared_items} of the {total:,} with votes, the"
        about = "; ".join(filter(None, [board_name(best.prompt, best.forced), best.caveats]))
        text = (
            f"{opening} {which} {metric.label} is {number(best[metric.name])}, from "
            f"{best.model} ({about}). "
        )
        if named and len(usual):
            text += "Prompts that name a group are judged by other votes, and left aside here. "
        if len(others):
            each = (
                f"{results.name(row)} with {number(score)} on {count(others['n'][row], 'item')}"
                for row, score in others[metric.name].sort_values(ascending=False).items()
            )
            text += f"Not ranked: {listed(each, 3)}. "
        return text + _room(results, best) if len(usual) else text.strip()

    def _standing(self, prompt: str, board: pd.DataFrame) -> str:
        tests = self._against_yardsticks
        own = tests[tests["prompt"] == self.results.labels[board.index[0]]["prompt"]]
        said = [
            f"Against {mark}, {tally(each, 'model', 'score higher', 'score lower')}."
            for mark, each in own.groupby("against")
        ]
        if len(board) > 1:
            said.insert(0, leader(board, self.pairs[prompt], self.results.metric.name))
        if len(others := self._unranked(self.scores[self.scores["prompt"] == prompt])):
            first = said[0] if len(board) > 1 else "a" + said[0][1:]
            said[0] = f"Among ranked models, {first}"
            said.append(f"Not ranked: {listed(others['model'])}.")
        return " ".join(said)


def _room(results: Results, best: pd.Series) -> str:
    """Set the best score against the yardsticks of its own items."""
    marks = results.on(~np.isnan(results.per_item[best.name])).yardsticks
    score, low, high = best[results.score_columns]
    person, ceiling = marks["one_more_person"], marks.get("fitted_ceiling")
    text = f"Chance scores {number(marks['chance'].score)}"
    if best.below_chance and best.invalid:
        invalid = best.invalid / best.replies
        return f"{text}, which is more: {invalid:.0%} of that model's replies are invalid."
    if not ceiling or np.isnan(ceiling.low):
        beside = "" if np.isnan(person.score) else f", one more person {number(person.score)}"
        return f"{text}{beside} and the oracle {number(marks['oracle'].score)}."
    text += (
        f" and one more person {number(person.score)}. A model that knew each item's true "
        f"favourite would score an estimated {number(ceiling.low, 2)} to {number(ceiling.high, 2)}"
    )
    if high < ceiling.low:
        return f"{text}, so there is room to improve."
    if low > ceiling.high:
        return f"{text}. This score is higher: the estimate is off, or the model saw the votes."
    if score > ceiling.high:
        return f"{text}. This score is higher, though the two intervals overlap."
    if score < person.score:
        return f"{text}. The intervals are too wide to say how much room is left."
    return f"{text}, so the best may be close to the ceiling, though an estimate cannot prove it."


def _why_unranked(results: Results) -> str:
    if all(results.has(row, "hides") for row in results.scores.index):
        return "No model is ranked, because every prompt hides a part of the dilemma."
    return "No model is ranked, because each lacks replies to some items."
