"""The check of whether a dataset can be answered without reading its dilemmas."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pancasila.analysis.audit.findings import Check, Finding, Severity, Subject
from pancasila.analysis.audit.options_alone import FOLDS, OptionsAlone
from pancasila.analysis.audit.shortcuts import Shortcut
from pancasila.analysis.report.results import Table
from pancasila.analysis.report.wording import listed
from pancasila.analysis.scoring.votes import Mask
from pancasila.analysis.stats.intervals import estimate, method
from pancasila.analysis.stats.verdicts import share
from pancasila.dilemma import LETTERS

TITLE = "Can it be answered without reading the dilemma?"
_METHOD = (
    "The bag of words is a ridge regression from the TF-IDF of an option's words (or pairs of "
    "characters, in a script without spaces) to its share of the votes. It is scored on items that "
    f"it has not learned from, in {FOLDS} folds, with near-duplicates in one fold. Each rule is "
    "tested against a guess among the options that it can pick, and the tests are corrected "
    "together. The bag of words leaves out added options, and any that all items share."
)
_ADVICE = {
    "options_alone": (
        "Rewrite options so that their wording does not show which is liked, or keep the items "
        "that it fails on: filter items.csv, and give it to `pancasila split --ids`. Until then, "
        "credit a model only with what it scores above this."
    ),
    "longest_option": (
        "Even out the options' lengths. Rotations do not remove this: a model that likes long "
        "texts gains in every order."
    ),
    "best_letter": (
        "Evaluate with `--rotations`, so that a model's own taste for a letter earns nothing, or "
        "shuffle the options before people vote."
    ),
}
_ONE_ANSWER = (
    "Every item has the same options, so one answer is simply the commonest, and rotations do not "
    "change that. Add items on which people choose the others. Until then, credit a model only "
    "with what it scores above this."
)
_WORDS_SHOWN, _WORDS_NAMED = 12, 4


def check(subject: Subject, rules: dict[str, Shortcut], alone: OptionsAlone | None) -> Check:
    """Report each rule that beats a guess. `rules` are by their keys in the JSON."""
    if not rules:
        return Check(TITLE, "", remarks=["No item has votes, so no rule can be scored."])
    findings = [
        _finding(key, rule, subject, alone) for key, rule in rules.items() if rule.is_detected
    ]
    remarks = [f"{rule}: {_why_not(rule)}." for rule in rules.values() if not rule.is_detected]
    columns: dict[str, Sequence[Any]] = {"longest_option": letters_of(subject.votes.longest)}
    tables = [_rules_table(subject, rules)]
    if alone:
        columns["options_alone_pick"] = letters_of(alone.picks)
        columns["options_alone"] = alone.earned.tolist()
        if alone.shortcut.is_detected:
            tables += subject.unless_hidden(_words_table(alone))
    elif subject.own_options.any() or len(subject.dilemmas) == 1:
        remarks.append("The options alone were not tried: too few items have votes to learn from.")
    else:
        remarks.append("The options alone were not tried: all items share them.")
    return Check(TITLE, f"{_METHOD} {method(subject.votes)}", findings, remarks, tables, columns)


def letters_of(options: Mask) -> list[str]:
    """Spell each item's marked options, as "B" or "A/C"."""
    return [
        "/".join(LETTERS[o] for o, marked in enumerate(own) if marked) for own in options.tolist()
    ]


def _finding(key: str, rule: Shortcut, subject: Subject, alone: OptionsAlone | None) -> Finding:
    text, advice, votes = str(rule), _ADVICE[key], subject.votes
    if key == "options_alone" and alone:
        person = estimate(np.where(np.isnan(alone.earned), np.nan, votes.agreement), votes.clusters)
        if person.n == rule.score.n:
            text += f" and another person {person.mean:.3f}"
        if not subject.is_hidden:  # what it learned is a part of the key
            words = (f'"{word.word}"' for word in alone.words[:_WORDS_NAMED])
            text += f". It leans on {listed(words)}"
    elif all(d.options == subject.dilemmas[0].options for d in subject.dilemmas):
        advice = _ONE_ANSWER
    elif key == "best_letter" and (votes.orders < votes.options).any():
        advice += " Rotations leave added options in place, so they remove only a part of it."
    severity: Severity = "serious" if rule.is_large else "minor"
    interval = rule.score.share_interval
    return Finding(key, severity, f"{text}.", advice, rule.score.mean, interval, rule.lead.mean)


def _why_not(rule: Shortcut) -> str:
    return "too few items to test" if np.isnan(rule.p) else "no detectable lead"


def _rules_table(subject: Subject, rules: dict[str, Shortcut]) -> Table:
    rows = [
        {"rule": rule.rule, **share("pms", rule.score), "guess": rule.guess, "n": rule.score.n}
        | {"verdict": "beats a guess" if rule.is_detected else _why_not(rule)}
        for rule in rules.values()
    ]
    marks = {
        key: subject.yardsticks[key] for key in ("chance", "one_more_person", "fitted_ceiling")
    }
    title = f"{subject.name}: rules that never read the dilemma"
    return Table("rules", title, pd.DataFrame(rows), view="rules", yardsticks=marks)


def _words_table(alone: OptionsAlone) -> Table:
    shown = min(_WORDS_SHOWN, len(alone.words) // 2)
    sides = zip(alone.words[:shown], reversed(alone.words), strict=False)
    names = ["draws", "draws_weight", "draws_in", "repels", "repels_weight", "repels_in"]
    headers = ["Draws votes", "Weight", "Options", "Repels votes", "Weight", "Options"]
    return Table(
        "words",
        "The words that it leans on",
        pd.DataFrame([[*draws, *repels] for draws, repels in sides], columns=names),
        "Weights come from a fit to all items, and are not tested one by one.",
        headers=dict(zip(names, headers, strict=True)),
    )
