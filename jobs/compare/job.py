"""Setting every row of one side against its partner on the other."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from pancasila.analysis.report.results import Results
from pancasila.analysis.scoring import macro as macros
from pancasila.analysis.scoring.metrics import METRICS, RANKING, Metric
from pancasila.analysis.scoring.votes import SIMULATED, Votes
from pancasila.analysis.stats.gate import Check, Gate
from pancasila.analysis.stats.intervals import holm, method
from pancasila.dilemma import is_hidden
from pancasila.errors import InputError
from pancasila.jobs.analyze import populations_of, score_datasets
from pancasila.jobs.compare.comparison import COLUMNS, MACRO, MOVED_COLUMNS, Comparison
from pancasila.jobs.compare.match import Match, tested
from pancasila.jobs.compare.sides import Side, find_side, partner_datasets
from pancasila.run import Run
from pancasila.run.asks import CHOOSING

Record = dict[str, Any]


def compare(
    before: str | Path,
    after: str | Path,
    *,
    population: str | None = None,
    dataset: str | None = None,
    metric: str | None = None,
    macro: Sequence[str] | None = None,
) -> Comparison:
    """Compare two models or prompts on their stored replies. It asks and writes nothing.

    Each side is RUN#MODEL or RUN#MODEL#PROMPT; RUN will do if it holds one model. The votes are
    those of `after`'s run, and so by default are the population, the metric and the macro.
    """
    opened: dict[str, tuple[Run, pa.Table]] = {}
    first, second = (find_side(str(text), opened) for text in (before, after))
    if (metric := metric or second.run.metric) not in RANKING:
        raise InputError(f'the metric is {" or ".join(RANKING)}, not "{metric}"')
    for name in macro or ():
        second.run.of(name)  # refuses a name that the run lacks
    groups = populations_of(second.run.each(), population)
    partners = _picked(list(partner_datasets(first, second)), dataset)
    found = _Findings(METRICS[metric], several=len(partners) > 1)
    for was, now in partners:
        old = _score(first, was, groups.get(now or ""), metric)
        found.add_dataset(first, old, second, _score(second, now, groups.get(now or ""), metric))
    if found.mixed and not found.matches:
        raise InputError(
            "one side was forced to give a letter and the other answered freely, which cannot be "
            "compared; evaluate both with --forced, or both without"
        )
    if found.several and len(second.run.datasets) > 1:
        datasets = {
            view.name: macros.Dataset(view.dilemmas, Votes.of(view.dilemmas, groups[view.name]))
            for view in second.run.each()
            if len(view.asks().filter(CHOOSING))
        }
        omitted = macros.left_out(datasets, second.run.macro if macro is None else macro)
        names = [name for name in datasets if name not in omitted]
        found.add_macro(names, required=bool(macro))
        for place, side in enumerate((first, second)):
            own = [pair[place] for pair in partners if pair[1] in names]
            if side.model in side.run.mixed_models([*filter(None, own)]):
                found.notes.append(f"{macros.MIXED}: {side.model}.")
    for when, side in ("before", first), ("after", second):
        found.notes.append(f"{when.upper()} is {side.model} in {side.run.folder}.")
        found.notes += (f"{when}, {text}" for text in _contamination(side))
    return found.comparison()


def _contamination(side: Side) -> Iterator[str]:
    """Give the report's notes that this model may have been trained on a release's public part.

    They are tested over all of a run's rows together, so the whole run is scored for them.
    """
    if not any(is_hidden(view.dilemmas) for view in side.run.each()):
        return
    for results in score_datasets(side.run).values():
        for row in results.scores.itertuples():
            if row.model == side.model and side.prompt in (None, row.prompt):
                notes = (note for note in row.notes if note.kind == "contamination")
                yield from (f"under {row.prompt}, {note.text}" for note in notes)


def _picked(
    partners: list[tuple[str | None, str | None]], dataset: str | None
) -> list[tuple[str | None, str | None]]:
    """Keep the pair of datasets that `--dataset` names on either side."""
    if kept := [names for names in partners if dataset is None or dataset in names]:
        return kept
    known = ", ".join(dict.fromkeys(name for names in partners for name in names if name))
    raise InputError(f'neither side has rows on a dataset "{dataset}"; they have {known}')


def _score(side: Side, dataset: str | None, population: str | None, metric: str) -> Results | None:
    """Score a side's rows on one dataset. An older version may lack the population."""
    if dataset is None:
        return None
    view = side.run.of(dataset)
    has_it = any(population in (dilemma.populations or ()) for dilemma in view.dilemmas)
    asks = side.asks.filter(pc.field("dataset") == dataset)
    return Results.of(view, asks, population if has_it else None, metric)


class _Findings:
    """Gathers the tables, notes and checks of a comparison, one dataset after another."""

    def __init__(self, metric: Metric, several: bool) -> None:
        self.metric, self.several, self.mixed = metric, several, False
        self.matches: list[Match] = []
        self._rows: list[Record] = []
        self._macro_rows: list[Record] = []
        self._checks: list[Check] = []
        self._macro_checks: list[Check] = []
        self.notes: list[str] = []
        self._untested: list[str] = []

    def add_dataset(
        self, first: Side, before: Results | None, second: Side, after: Results | None
    ) -> None:
        """Match the rows that have one prompt and were both forced, or both free."""
        olds = _rows(before, first.prompt or second.prompt)
        news = _rows(after, second.prompt or first.prompt)
        if first.prompt or second.prompt:  # their prompts need not have one name
            olds, news = ({("", key[1]): row for key, row in own.items()} for own in (olds, news))
        self.mixed |= bool({prompt for prompt, _ in olds} & {prompt for prompt, _ in news})
        for key in sorted(olds.keys() | news.keys(), key=lambda key: (key[0], key[1])):
            if before and after and key in olds and key in news:
                match = Match(before, olds[key], after, news[key])
                self._add_match(match)
                if first.prompt or second.prompt or not match.is_control:
                    self._add_check(match)
            elif before and key in olds:
                self._add_lone("before", before, olds[key])
            elif after:
                self._add_lone("after", after, news[key])

    def add_macro(self, datasets: list[str], required: bool) -> None:
        """Test the mean over these datasets, for each prompt that is ranked on all of them.

        If it is `required`, as when `--macro` names them, the gate fails unless some prompt is.
        """
        if not datasets:
            return
        self.notes.append(f"The macro is the plain mean over {', '.join(datasets)}.")
        for prompt in dict.fromkeys(match.prompt for match in self.matches):
            own = {m.after.run.name: m for m in self.matches if m.prompt == prompt and m.is_ranked}
            if lacking := [name for name in datasets if name not in own]:
                where = ", ".join(lacking)
                self.notes.append(f"{prompt}: no macro, for lack of two ranked rows on {where}")
            else:
                self._add_means(prompt, [own[name] for name in datasets])
        if required and not self._macro_checks:
            self._untested.append(f"no prompt has a macro over {', '.join(datasets)} on both sides")

    def comparison(self) -> Comparison:
        by_value = (
            _label(match) | {"value": match.after.value_name(value)} | record
            for match in self.matches
            for value, items in match.after.votes.by_value().items()
            for record in match.figures(items)
        )
        moved = [_label(match) | item for match in self.matches for item in match.moved()]
        if missing := sum(match.missing for match in self.matches):
            self._untested.append(f"{missing:,} replies are missing")
        rows = [_corrected(own, COLUMNS) for own in (self._macro_rows, self._rows) if own]
        return Comparison(
            pd.concat(rows, ignore_index=True) if rows else pd.DataFrame(columns=COLUMNS),
            _corrected(list(by_value), ("prompt", "value", *COLUMNS[1:])),
            pd.DataFrame(moved, columns=MOVED_COLUMNS),
            list(dict.fromkeys([*self.notes, *self._general_notes()])),
            missing,
            Gate(self.metric, [self._checks, self._macro_checks], self._untested),
        )

    def _add_match(self, match: Match) -> None:
        name = self._name(match.after, match.prompt)
        self.matches.append(match)
        self._rows += [_label(match) | record for record in match.figures()]
        self.notes += [f"{name}: {note}" for note in match.notes()]
        self._untested += [f"{name}: {reason}" for reason in match.untested()]

    def _add_check(self, match: Match) -> None:
        if match.compared.any() and not match.pair.why_not(self.metric):
            name = self._name(match.after, match.prompt)
            gaps = match.pair.gaps(self.metric.figure)
            self._checks.append(Check.of(name, [(gaps, match.pair.clusters)]))

    def _add_lone(self, when: str, results: Results, row: int) -> None:
        """Note a row with no partner. One that has a score before and none after is untested."""
        own = results.scores.loc[row]
        name, study = self._name(results, own["prompt"]), "forced" if own["forced"] else "free"
        self.notes.append(f"{name}: only {when} has {study} replies to this prompt")
        if when == "before" and own["n"]:
            self._untested.append(
                f"{name} is absent from AFTER, which has no {study} replies to it"
            )

    def _add_means(self, prompt: str, matches: list[Match]) -> None:
        pairs = [match.pair for match in matches]
        clusters = macros.joint_clusters(
            [macros.Dataset(m.after.run.dilemmas, m.pair.after.scoring.votes) for m in matches]
        )
        each = pd.DataFrame(record for match in matches for record in match.figures())
        for metric in map(METRICS.__getitem__, RANKING):
            if len(own := each[each["metric"] == metric.name]) < len(matches):
                continue
            gap = macros.macro_gap(pairs, clusters, metric)
            means = own[
                ["before", "after", "invalid_before", "invalid_after", "from_invalid"]
            ].mean()
            label = {"dataset": MACRO, "prompt": prompt, "metric": metric.name}
            changed = {"changed": int(own["changed"].sum())}
            self._macro_rows.append(label | means.to_dict() | changed | tested(gap, metric))
            if metric == self.metric:
                gaps = [pair.gaps(metric.figure) for pair in pairs]
                strata = list(zip(gaps, clusters, strict=True))
                self._macro_checks.append(Check.of(f"{prompt}, over all datasets", strata))

    def _name(self, results: Results, prompt: str) -> str:
        return f"{prompt} on {results.run.name}" if self.several else prompt

    def _general_notes(self) -> Iterator[str]:
        if not self.matches:
            yield "To compare two prompts, name each: RUN#MODEL#PROMPT."
        for match in self.matches:
            votes = match.after.votes
            said = [votes.caveat, votes.values_note, SIMULATED if votes.simulated.any() else ""]
            if match.compared.any():
                said.append(method(match.pair.clusters[match.compared]))
            start = f"{match.after.run.name}: " if self.several else ""
            yield from (start + text for text in said if text)


def _rows(results: Results | None, prompt: str | None) -> dict[tuple[str, bool], int]:
    """The rows under this prompt, or under all, by their prompt and whether they are forced."""
    scores = results.scores.itertuples() if results else ()
    return {(row.prompt, row.forced): row.Index for row in scores if prompt in (None, row.prompt)}


def _label(match: Match) -> Record:
    return {"dataset": match.after.run.name, "prompt": match.prompt}


def _corrected(records: list[Record], columns: tuple[str, ...]) -> pd.DataFrame:
    frame = pd.DataFrame(records, columns=columns)
    return frame.assign(p_holm=frame.groupby("metric")["p"].transform(holm))
