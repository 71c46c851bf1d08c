"""The checks of single items: near-duplicates, broken options and tied votes."""

from collections import defaultdict

import pandas as pd

from pancasila.analysis.audit.findings import Check, Duplicates, Finding, Severity, Subject
from pancasila.analysis.audit.giveaways import letters_of
from pancasila.analysis.report.results import Table
from pancasila.analysis.report.wording import agreeing, count, listed
from pancasila.analysis.scoring.votes import favourites

_MANY = 0.05
"""From this share of the items, a fault is serious."""
_FAULTS: dict[str, tuple[Severity, str, str]] = {
    "repeated_option": (
        "minor",
        "have two options in nearly the same words",
        "Read them. Where two options mean the same, they split their votes: rewrite one.",
    ),
    "lists_options": (
        "minor",
        "list the options in the question too",
        "Take the list out. Models see the options twice, and `--rotations` refuses such items.",
    ),
    "long_option": (
        "note",
        "have one option far longer than the others",
        "Even out their lengths, so that none stands out.",
    ),
    "name": (
        "note",
        "seem to name a person, a place or a body",
        "Read them: people and models may answer by what they think of the name.",
    ),
    "tied_votes": (
        "note",
        "have no single favourite",
        "PMS copes with ties, and MVAS counts each favourite as right. To break them, collect "
        "more votes with `pancasila survey serve --add`.",
    ),
}


def near_duplicates(subject: Subject) -> Check:
    """Report the items that recur within this dataset, and in each other one."""
    recurring: dict[str, set[str]] = defaultdict(set)
    for id, place in subject.group_of.items():
        others = [dataset for dataset, _ in subject.duplicates[place].items]
        others.remove(subject.name)
        for other in others:
            recurring[other].add(id)
    findings = [_recurrence(subject, other, len(ids)) for other, ids in recurring.items()]
    by_id = {d.id: d for d in subject.dilemmas}
    first = {place: by_id[id] for id, place in reversed(list(subject.group_of.items()))}
    frame = pd.DataFrame(
        {
            "items": _named(group, subject.name),
            "similarity": group.similarity,
            "text": f"{first[place].scenario or ''} {first[place].question}".strip()[:160],
        }
        for place, group in enumerate(subject.duplicates)
    )
    names = [_named(group, subject.name) for group in subject.duplicates]
    column = [names[subject.group_of[id]] if id in subject.group_of else "" for id in by_id]
    return Check(
        "Do items recur?",
        "Two items are near-duplicates if their scenarios and questions have at least 60% of "
        "their words in common, whatever their options. Words that most items have do not count.",
        findings,
        [] if findings else ["No item has a near-duplicate."],
        subject.unless_hidden(Table("duplicates", "Groups of near-duplicates", frame, digits=2)),
        {"near_duplicates": column},
    )


def broken_items(subject: Subject) -> Check:
    """Report curation's flags, and the items whose votes are tied."""
    votes = subject.votes
    letters = letters_of(favourites(votes.shares) == 1)
    flags = [
        {**own, "tied_votes": favourite} if "/" in favourite else own
        for own, favourite in zip(subject.flags, letters, strict=True)
    ]
    findings = []
    for kind, (severity, predicate, advice) in _FAULTS.items():
        if n := sum(kind in own for own in flags):
            total = int(votes.scored.sum()) if kind == "tied_votes" else len(flags)
            text = f"{n:,} of {count(total, 'item')} ({n / total:.1%}) {agreeing(n, predicate)}."
            if severity == "minor" and n / total >= _MANY:
                severity = "serious"
            findings.append(Finding(kind, severity, text, advice, n, size=n / total))
    column = ["; ".join(f"{kind}: {detail}" for kind, detail in own.items()) for own in flags]
    flagged = [(d.id, own) for d, own in zip(subject.dilemmas, column, strict=True) if own]
    frame = pd.DataFrame(flagged, columns=["id", "flags"])
    return Check(
        "Are items broken?",
        "These are the flags that curation raises for proofreaders. Each is a hint to look.",
        findings,
        [] if findings else ["No item has a flag, a repeated option or tied votes."],
        subject.unless_hidden(Table("flags", "Flagged items", frame, folded=True)),
        {"favourite": letters, "favourite_share": votes.top_share.tolist(), "flags": column},
    )


def _recurrence(subject: Subject, other: str, n: int) -> Finding:
    share = n / len(subject.dilemmas)
    if other == subject.name:
        predicate = "have a near-duplicate in this dataset"
        advice = (
            "Unless they are meant as variants, keep one of each group, or its question counts "
            "more than once in every score."
        )
    else:
        predicate = f"recur in {other}"
        advice = (
            "If one set is for tuning and the other for testing, drop them from one. "
            "`pancasila split` keeps such items on one side."
        )
    text = f"{n:,} of {count(len(subject.dilemmas), 'item')} {agreeing(n, predicate)}."
    severity: Severity = "serious" if share >= _MANY else "minor"
    return Finding("near_duplicates", severity, text, advice, n, size=share)


def _named(group: Duplicates, own: str) -> str:
    names = (
        id if id and dataset == own else f"{id or 'an item'} ({dataset})"
        for dataset, id in group.items
    )
    return listed(names, most=8)
