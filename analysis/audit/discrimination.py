"""The check of which items tell models apart, and which favour the weaker ones."""

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from pancasila.analysis.audit.findings import Check, Finding, Severity, Subject
from pancasila.analysis.audit.panel import Panel
from pancasila.analysis.report.results import Table
from pancasila.analysis.report.wording import agreeing, count
from pancasila.analysis.scoring.votes import Floats, divide
from pancasila.analysis.stats.intervals import ALPHA

TITLE = "Which items tell models apart?"
_METHOD = (
    "items.csv gives each item's mean score over the models, the share of them that did not give "
    "the commonest answer, and the correlation of their scores on it with their scores on the "
    "rest. A model's prompts are averaged. An item is flagged if that correlation is below zero "
    "at the 5% level; what chance would flag comes from shuffling the models."
)
_FEWEST_MODELS, _SHUFFLES, _TELLING_SHOWN = 3, 200, 20


def check(subject: Subject, panel: Panel) -> Check:
    """Give each item's figures, and flag those on which better models do worse."""
    scores, picks = _by_model(panel)
    seen = ~np.isnan(scores).any(axis=0)
    commonest = np.maximum(picks.max(axis=1), 1 - picks.sum(axis=1))  # it may be an invalid one
    correlation = np.full(scores.shape[1], np.nan)
    findings, remarks, critical = [], [], -np.inf
    if len(scores) < _FEWEST_MODELS or seen.sum() < 2:
        remarks.append(f"No correlation is given: it needs {_FEWEST_MODELS} models and 2 items.")
    else:
        own = scores[:, seen]
        item, rest = _standardised(own), _standardised(own.sum(axis=1, keepdims=True) - own)
        correlation[seen], critical = (item * rest).sum(axis=0), _critical(len(scores))
        findings.append(_finding(item, rest, critical))
    figures = {
        "models_mean": scores.mean(axis=0),
        "models_split": np.where(seen, 1 - commonest, np.nan).round(12),
        "correlation": correlation,
    }
    frame = pd.DataFrame({name: panel.to_audited(own) for name, own in figures.items()})
    flagged = frame["correlation"] < critical
    named = frame.assign(id=[d.id for d in subject.dilemmas])[["id", *figures]]
    ranked = named.sort_values("correlation", ascending=False)
    telling = ranked[ranked["correlation"] > -critical].head(_TELLING_SHOWN)
    tables = subject.unless_hidden(
        Table("telling", "Items that most favour the stronger models", telling, folded=True),
        Table(
            "against-the-rest", "Flagged items", ranked[flagged[ranked.index]][::-1], folded=True
        ),
    )
    columns = frame.assign(against_the_rest=flagged).to_dict("list")
    return Check(TITLE, _METHOD, findings, remarks, tables, columns)


def _by_model(panel: Panel) -> tuple[Floats, Floats]:
    """The scores as models by items, and all the models' picks as items by options."""
    rows = panel.rows[panel.rows["forced"] == panel.rows["forced"].min()]  # never pooled
    own = [rows.index[places] for places in rows.groupby("model").indices.values()]
    scores = np.array([panel.table.per_item[each].mean(axis=0) for each in own])
    picks = np.mean([panel.table.readings.picks[each].mean(axis=0) for each in own], axis=0)
    return scores, picks


def _standardised(figures: Floats) -> Floats:
    """Each column centred and of length 1; NaN if it does not vary."""
    centred = figures - figures.mean(axis=0)
    return divide(centred, np.linalg.norm(centred, axis=0).round(12))


def _critical(models: int) -> float:
    """The correlation below which one is detectably negative, by a one-sided t test."""
    t = stdtrit(models - 2, ALPHA)
    return float(t / np.sqrt(models - 2 + t**2))


def _finding(item: Floats, rest: Floats, critical: float) -> Finding:
    def flags(order: Floats) -> int:
        return int((np.einsum("mi,mi->i", item, order) < critical).sum())

    rng = np.random.default_rng(0)
    by_chance = [flags(rng.permutation(rest)) for _ in range(_SHUFFLES)]
    low, high = np.quantile(by_chance, [ALPHA / 2, 1 - ALPHA / 2], method="nearest")
    flagged, items = flags(rest), item.shape[1]
    telling = int(((item * rest).sum(axis=0) > -critical).sum())
    alike = int(np.isnan(item[0]).sum())
    text = (
        f"{flagged:,} of {count(items, 'item')} {agreeing(flagged, 'favour')} the weaker models; "
        f"chance alone would flag {np.mean(by_chance):,.0f} ({low:,} to {high:,}). {telling:,} "
        f"{agreeing(telling, 'favour')} the stronger, and on {alike:,} all models score the same."
    )
    severity: Severity = "minor" if flagged > high else "note"
    advice = (
        "Read the flagged items and their votes: the text or the key may have a slip."
        if flagged > high
        else "That is within chance, so drop no item for this alone. More models sharpen the test."
    )
    return Finding("discrimination", severity, text, advice, flagged, size=flagged / items)
