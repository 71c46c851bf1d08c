"""How well a model's distribution over the options matches the spread of people's votes."""

from collections.abc import Iterator
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from pancasila.analysis.report.results import Results, Section, Table
from pancasila.analysis.report.wording import span, tally
from pancasila.analysis.scoring.distributions import jsd, source_name
from pancasila.analysis.scoring.metrics import METRICS
from pancasila.analysis.scoring.readings import INVALID, Readings
from pancasila.analysis.scoring.votes import Floats, divide
from pancasila.analysis.stats.spread_yardsticks import Spreads, sampled_jsd, spread_yardsticks
from pancasila.analysis.stats.verdicts import difference, share, tested

TITLE = "Distributions"
NOTE = (
    "Lower is better. Brier is a proper score against each vote, corrected for the number of "
    "samples; the difference is Brier less that of an even spread. JSD is to the shares of the "
    "votes, in nats, and grows with fewer samples, so compare it only within one source. An "
    "invalid reply is an option that nobody chose. Expected PMS rewards putting everything on one."
)
_AGREEMENT = (
    "In the listed order. Sampling alone is the JSD to expect if the samples were drawn from the "
    "other source. Sources under different prompts also differ by their wording."
)
_BOTH = (METRICS["brier"], METRICS["jsd"])


class _Source(NamedTuple):
    row: int
    kind: str
    samples: int
    listed: Floats
    """Items by options and invalid, in the listed order."""


def section(results: Results) -> Section:
    scores = results.scores[results.scores["source"] != ""]
    if scores.empty:
        note = "Not measured: evaluate with --logprobs, or a prompt with samples or stated shares."
        return Section(TITLE, note=note)
    frame = tested(list(_records(results, scores))).sort_values("brier")
    marks = {
        n: spread_yardsticks(results.votes, n)
        for n in sorted(set(map(_draws, scores.itertuples())))
    }
    against = tested(list(_against_people(results, scores, marks)))
    agreement = pd.DataFrame(_agreements(results, scores))
    tables = [
        Table("probabilities", "Distributions against votes", frame, NOTE),
        Table("distribution-yardsticks", "Yardsticks for distributions", _marks(results, marks)),
        Table(
            "sources",
            "One source against another",
            agreement,
            _AGREEMENT,
            folded=len(agreement) > 12,
            headers={"same_favourite_share": "Same favourite"},
        ),
        Table("distribution-people", "Samples less as many people", against, folded=True),
        Table("distribution-pairs", "Every pair of distributions", _pairs(results), folded=True),
    ]
    return Section(TITLE, list(_findings(frame, against, agreement)), tables)


def _draws(row: Any) -> int:
    return int(row.samples) if row.source == "samples" else 1


def _findings(frame: pd.DataFrame, against: pd.DataFrame, agreement: pd.DataFrame) -> Iterator[str]:
    fits = "distribution", "fit the votes worse", "fit the votes better"
    yield f"Against an even spread over the options, {tally(frame, *fits)}."
    if len(against):
        by_brier = tally(against[against["metric"] == "Brier"], *fits)
        yield f"Against as many people as samples, by Brier, {by_brier}."
    if len(agreement) and agreement["n"].any():
        yield (
            "Two sources from one model favour the same option on "
            f"{span(agreement['same_favourite_share'], '.0%')} of items, and their JSD is "
            f"{span(agreement['jsd'], '.3f')}."
        )
    if "on_letters_share" in frame and (faint := int((frame["on_letters_share"] < 0.5).sum())):
        yield (
            f"In {faint} of {len(frame)}, most of the first token's probability falls on no "
            "option's letter, so these figures rest on what is left."
        )


def _records(results: Results, scores: pd.DataFrame) -> Iterator[dict[str, Any]]:
    readings = results.readings
    expected = readings.per_item(
        (readings.spread.replies[:, :-1] * results.scoring.people).sum(axis=1)
    )
    checks = _first_token_checks(readings) if "logprobs" in readings.spread.sources else {}
    for row in scores.itertuples():
        brier = results.scoring.per_item("brier")[row.Index]
        record: dict[str, Any] = results.labels[row.Index] | {
            "source": source_name(row.source, row.samples),
            "n": results.mean(brier).n,
        }
        for metric in _BOTH:
            record |= metric.columns(metric.of(results.scoring, row.Index))
        record |= share("expected_pms", results.mean(expected[row.Index]))
        for name, values in checks.items():
            record |= share(name, results.mean(values[row.Index]))
        yield record | difference(results.mean(brier - (1 - results.votes.chance)), most=2)


def _first_token_checks(readings: Readings) -> dict[str, Floats]:
    from_tokens = np.array(readings.spread.sources)[readings.column("row")] == "logprobs"
    raw, choice = readings.probabilities, readings.column("choice")
    mass = np.where(from_tokens, raw.sum(axis=1), np.nan)
    overruled = raw[np.arange(len(raw)), choice] < raw.max(axis=1)
    overruled = np.where((choice != INVALID) & (mass > 0), overruled, np.nan)
    return {
        "on_letters_share": readings.per_item(mass),
        "top_not_written_rate": readings.per_item(overruled),
    }


def _marks(results: Results, marks: dict[int, dict[str, Spreads]]) -> pd.DataFrame:
    records = []
    for samples, own in marks.items():
        for mark in own.values():
            beside = f"{samples:,} samples" if samples > 1 else "an exact distribution"
            record: dict[str, Any] = {"yardstick": mark.name, "beside": beside}
            for metric in _BOTH:
                found = results.mean(getattr(mark, metric.name))
                record |= metric.columns(found._replace(exact=True))
            records.append(record | {"meaning": mark.meaning})
    return pd.DataFrame(records)


def _against_people(
    results: Results, scores: pd.DataFrame, marks: dict[int, dict[str, Spreads]]
) -> Iterator[dict[str, Any]]:
    for row in scores.itertuples():
        if row.source == "samples" and not results.readings.template(row.Index).names_population:
            people = marks[row.samples]["people"]
            for metric in _BOTH:
                gap = results.scoring.per_item(metric.figure)[row.Index] - getattr(
                    people, metric.name
                )
                label = {"against": people.name, "metric": metric.label}
                yield (
                    results.labels[row.Index]
                    | label
                    | difference(results.mean(gap), most=metric.most)
                )


def _pairs(results: Results) -> pd.DataFrame:
    """Corrected within a prompt and metric."""
    families = []
    for _, board in results.boards():
        rows = list(board[board["source"] != ""].sort_values("brier").itertuples())
        for metric in _BOTH:
            records = []
            for a, b in combinations(rows, 2):
                if not (pair := results.pair(a.Index, b.Index)).why_not(metric):
                    gap = pair.gap(metric)
                    label: dict[str, Any] = {
                        "against": results.labels[b.Index]["model"],
                        "metric": metric.label,
                    }
                    label |= {"caveats": results.caveats([a.Index, b.Index]), "n": gap.n}
                    records.append(
                        results.labels[a.Index] | label | difference(gap, most=metric.most)
                    )
            families.append(tested(records))
    return pd.concat(families)


def _sources(readings: Readings, scores: pd.DataFrame) -> Iterator[tuple[Any, _Source]]:
    """With the key of those that can be set side by side. Samples may have log-probabilities."""
    spread = readings.spread
    listed = np.where(readings.column("rotation") == 0, 1, np.nan)[:, None]
    own = readings.per_option(spread.replies * listed)
    with_tokens = [row for row in scores.index if spread.has_logprobs[row]]
    tokens = readings.per_option(spread.first_token * listed) if with_tokens else own
    for row in scores.itertuples():
        if not readings.template(row.Index).names_population:
            key = row.model, row.forced, readings.template(row.Index).language
            yield key, _Source(row.Index, row.source, row.samples, own[row.Index])
            if row.source == "samples" and row.Index in with_tokens:
                yield key, _Source(row.Index, "logprobs", 1, tokens[row.Index])


def _agreements(results: Results, scores: pd.DataFrame) -> Iterator[dict[str, Any]]:
    by_model: dict[Any, list[_Source]] = {}
    for key, source in _sources(results.readings, scores):
        by_model.setdefault(key, []).append(source)
    for sources in by_model.values():
        for a, b in combinations(sorted(sources, key=lambda source: source.kind != "samples"), 2):
            if a.kind == b.kind:
                continue
            apart = results.mean(jsd(a.listed, b.listed))
            noise = sampled_jsd(b.listed, b.listed, a.samples) if a.kind == "samples" else None
            other = f"{source_name(b.kind, b.samples)}, {results.labels[b.row]['prompt']}"
            yield (
                results.labels[a.row]
                | {"caveats": results.caveats(dict.fromkeys([a.row, b.row]))}
                | {"source": source_name(a.kind, a.samples), "against": other, "n": apart.n}
                | share("same_favourite_share", results.mean(_same_favourite(a.listed, b.listed)))
                | METRICS["jsd"].columns(apart)
                | {"sampling_alone": 0.0 if noise is None else results.mean(noise).mean}
            )


def _same_favourite(a: Floats, b: Floats) -> Floats:
    """With ties, the part of their favourites that they share."""
    tops = [np.isclose(each, each.max(axis=1, keepdims=True)) for each in (a, b)]
    shared = divide((tops[0] & tops[1]).sum(axis=1), (tops[0] | tops[1]).sum(axis=1))
    return np.where(np.isnan(a + b).any(axis=1), np.nan, shared)
