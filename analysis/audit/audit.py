"""All the checks of one dataset, and their findings as JSON and as a row for each item."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from pancasila.analysis.audit import discrimination, faults, giveaways, headroom
from pancasila.analysis.audit.findings import SEVERITIES, Check, Finding, Subject
from pancasila.analysis.audit.options_alone import options_alone
from pancasila.analysis.audit.panel import Panel
from pancasila.analysis.audit.shortcuts import Shortcut, best_letter, longest_option
from pancasila.analysis.scoring.votes import SIMULATED
from pancasila.analysis.stats.describe import defined
from pancasila.run import Run

FORMAT = 1
RULES = ("options_alone", "longest_option", "best_letter")
HIDDEN = (
    "This dataset is hidden, so the audit shows nothing item by item. To see its items, audit the "
    "dataset that it was released from, and keep that page private."
)


@dataclass(frozen=True)
class Audit:
    """What was found in one dataset."""

    subject: Subject
    rules: dict[str, Shortcut]
    """Those of RULES that could be tried."""
    checks: list[Check]

    @classmethod
    def of(cls, subject: Subject, run: Sequence[Run] = ()) -> Self:
        """Make every check. `run` has a view for each dataset of a run, if one is given."""
        votes, alone = subject.votes, options_alone(subject)
        rules = {"options_alone": alone.shortcut} if alone else {}
        if votes.scored.any():
            rules |= {"longest_option": longest_option(votes), "best_letter": best_letter(votes)}
        checks = [
            giveaways.check(subject, rules, alone),
            faults.near_duplicates(subject),
            faults.broken_items(subject),
        ]
        if panel := Panel.of(subject, run):
            checks[1:1] = headroom.check(panel, alone), discrimination.check(subject, panel)
        elif run:
            lacking = (
                "No model of the run has a score on these items, so the run says nothing here."
            )
            checks.append(Check(headroom.TITLE, "", remarks=[lacking]))
        return cls(subject, rules, checks)

    @property
    def name(self) -> str:
        return self.subject.name

    @property
    def findings(self) -> list[Finding]:
        """From the worst."""
        found = (finding for check in self.checks for finding in check.findings)
        return sorted(found, key=lambda each: (SEVERITIES.index(each.severity), -each.size))

    @property
    def remarks(self) -> list[str]:
        """What was looked for and not found, or could not be looked for."""
        return [remark for check in self.checks for remark in check.remarks]

    @property
    def caveats(self) -> list[str]:
        """What holds for every figure."""
        votes = self.subject.votes
        said = [SIMULATED if votes.simulated.any() else "", votes.caveat]
        return list(filter(None, [*said, HIDDEN if self.subject.is_hidden else ""]))

    def items(self) -> pd.DataFrame:
        """A row for each item, as in items.csv. A hidden dataset has none."""
        dilemmas, votes = self.subject.dilemmas, self.subject.votes
        voters = pd.Series(votes.counts.sum(axis=1), dtype="Int64")
        frame = pd.DataFrame(
            {
                "dataset": self.name,
                "id": [d.id for d in dilemmas],
                "value": [d.value or "" for d in dilemmas],
                "votes": voters.mask(votes.scored & (voters == 0)),  # shares have no count
                **({"simulated": votes.simulated} if votes.simulated.any() else {}),
                **{name: cells for check in self.checks for name, cells in check.columns.items()},
                "question": [d.question for d in dilemmas],
            }
        )
        return frame[:0] if self.subject.is_hidden else frame

    def to_json(self) -> dict[str, Any]:
        """What `pancasila audit --json` prints for this dataset. An undefined figure is None."""
        votes, rules = self.subject.votes, self.rules
        guessed = votes.options[votes.scored] if votes.scored.any() else votes.options
        return {
            "format": FORMAT,
            "dataset": self.name,
            "items": len(votes),
            "scored": int(votes.scored.sum()),
            "hidden": self.subject.is_hidden,
            "simulated": bool(votes.simulated.any()),
            "chance": float((1 / guessed).mean()),
            **{key: defined(rules[key].score.mean) if key in rules else None for key in RULES},
            "rules": {key: _rule(rule) for key, rule in rules.items()},
            **{key: figure for check in self.checks for key, figure in check.figures.items()},
            "near_duplicates": [
                {
                    "items": [{"dataset": dataset, "id": id} for dataset, id in group.items],
                    "similarity": group.similarity,
                }
                for group in self.subject.duplicates
            ],
            "findings": list(map(_finding, self.findings)),
            "remarks": self.remarks,
            "caveats": self.caveats,
        }


def _rule(rule: Shortcut) -> dict[str, Any]:
    return {
        "interval": list(map(defined, rule.score.share_interval)),
        "guess": defined(rule.guess),
        "n": rule.score.n,
        "p": defined(rule.p),
        "detected": rule.is_detected,
    }


def _finding(finding: Finding) -> dict[str, Any]:
    return {
        "check": finding.check,
        "severity": finding.severity,
        "text": finding.text,
        "figure": defined(finding.figure),
        "interval": finding.interval and list(map(defined, finding.interval)),
        "advice": finding.advice,
    }
