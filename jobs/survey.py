"""The survey, from a dataset to its votes."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from pancasila.curation.site.items import without_source
from pancasila.curation.site.review.candidates import read_candidates
from pancasila.curation.site.survey import responses, sheets
from pancasila.curation.site.survey.pages import survey_app
from pancasila.curation.site.survey.plan import PAPER_KAPPA, Plan, deal
from pancasila.curation.site.survey.results import Results
from pancasila.curation.site.survey.study import Survey
from pancasila.curation.site.tokens import Holder
from pancasila.dilemma import Dilemma
from pancasila.errors import InputError
from pancasila.framework import Framework
from pancasila.jobs import sites
from pancasila.storage import files
from pancasila.storage.folder import check_output
from pancasila.text import printable

log = logging.getLogger(__name__)

_HOLDERS = [Holder("organiser"), Holder("invitation")]
_MAX_CONSENT_BYTES = 100_000
_MOST_LINES_A_REASON = 5


def open_survey(
    db: str | Path,
    dataset: str | Path | None = None,
    *,
    set_size: int | None = None,
    votes: int | None = None,
    checks: int | None = None,
    consent: str | Path | None = None,
    framework: sites.FrameworkSource = None,
) -> Survey:
    """The survey in `db`, made from `dataset` if it is new. What is given must match it."""
    db, words = Path(db), _read_consent(consent) if consent else None
    given = {"set_size": set_size, "votes": votes, "checks": checks, "consent": words}
    dilemmas = None
    if dataset and not db.exists():
        check_output(db)
        chosen = sites.choose_framework(framework, dataset)
        dilemmas = read_dilemmas(dataset, chosen)
        Survey.create(db, dilemmas, sites.settings(Plan, given), chosen)
        if any(d.votes or d.shares or d.populations for d in dilemmas):
            log.info("The votes in %s are left out: this survey collects its own.", dataset)
    survey = Survey(db)
    sites.require_unchanged(survey.database, survey.plan, given, framework)
    if dataset:
        if not _is_made_from(survey, dilemmas or read_dilemmas(dataset, survey.wording.framework)):
            raise InputError(f"{db} holds other dilemmas than {dataset}; use a new --db")
        sites.note_file(survey.database, "inputs", dataset)
    return survey


def read_dilemmas(source: str | Path, framework: Framework | None = None) -> list[Dilemma]:
    """From a dataset, or from what `curate` wrote."""
    return [candidate.sourced for candidate in read_candidates(source, framework)]


def print_plan(items: int, *, set_size: int | None = None, votes: int | None = None) -> None:
    plan = sites.settings(Plan, {"set_size": set_size, "votes": votes})
    print(
        f"{items:,} items in sets of up to {plan.set_size:,}, with {plan.votes:,} votes each, "
        f"need {plan.sets(items):,} sets and {plan.people(items):,} people.\n"
    )
    rows = [["", "items", "votes", "sets", "people", "95% interval of a PMS"]]
    for name, more_items, more_votes in (
        ("this plan", 1, 1),
        ("twice the votes", 1, 2),
        ("twice the items", 2, 1),
        ("four times the votes", 1, 4),
        ("four times the items", 4, 1),
    ):
        other, size = plan.model_copy(update={"votes": plan.votes * more_votes}), items * more_items
        counts = (size, other.votes, other.sets(size), other.people(size))
        rows.append([name, *(f"{count:,}" for count in counts), f"±{other.margin(size):.4f}"])
    first, *widths = (max(map(len, column)) for column in zip(*rows, strict=True))
    for name, *cells in rows:
        print(name.ljust(first), *map(str.rjust, cells, widths), sep="  ")
    print(f"\nAn estimate, for a PMS near 0.5, Fleiss' kappa {PAPER_KAPPA}, independent items.")


def serve(
    survey: Survey, host: str = "127.0.0.1", port: int = 8000, url: str | None = None
) -> None:
    sites.serve(survey.database, lambda url: survey_app(survey, url), _HOLDERS, (host, port, url))


def print_links(survey: Survey, *, renew: bool = False, only: str | None = None) -> None:
    sites.print_links(survey.database, _HOLDERS, renew=renew, only=only)


def print_status(survey: Survey) -> None:
    print(_status(Results(survey)))


def export_sheets(
    survey: Survey,
    folder: str | Path,
    language: str | None = None,
    *,
    report: sites.Report = log.info,
) -> None:
    check_output(folder)
    paths = sheets.write_sheets(survey, Path(folder), language or survey.wording.default)
    report(f"Wrote a sheet for each set to {folder}: {len(paths):,} in all")


def import_responses(
    survey: Survey, sources: Sequence[str | Path], *, report: sites.Report = log.info
) -> bool:
    """Whether every response now counts."""
    receipts = responses.import_responses(survey, sources)
    for line in _describe(receipts):
        report(printable(line))
    report(_status(Results(survey)))
    return all(receipt.code for receipt in receipts)


def withdraw(survey: Survey, code: str, *, report: sites.Report = log.info) -> None:
    if not (person := survey.find(code.strip().upper())):
        raise InputError(f"no participant has the code {code!r}")
    answered, _ = survey.progress(person)
    survey.withdraw(person.id)
    report(
        f"Deleted {person.code} ({person.state}, {person.set_name}): {answered:,} answers and "
        "their details. Earlier backups and exports still hold them."
    )


def export(
    survey: Survey, path: str | Path, *, demographics: bool = False, report: sites.Report = log.info
) -> bool:
    """Write the dataset with the votes so far. Returns whether every item has all its votes."""

    def holds_input(file: str | Path) -> bool:
        read = read_dilemmas(file, survey.wording.framework)
        is_export = [d.set for d in read] == [d.set for d in survey.items.values()]
        return not is_export and _is_made_from(survey, read)

    check_output(path)
    results = Results(survey)
    if not results.voters:
        raise InputError(f"{survey.database.path} has no votes yet: nobody has finished a set")
    sites.export(survey.database, results.dataset(demographics=demographics), path, holds_input)
    report(_status(results))
    report(f"Wrote {len(survey.items):,} dilemmas to {path}")
    if demographics:
        log.warning(
            "%s holds each voter's details, and so will any run made from it, in its copy of the "
            "dataset (dataset*.parquet). Check both before you share them.",
            files.display_name(path),
        )
    if not results.complete:
        short = len(survey.items) - sum(len(survey.sets[name]) for name in results.full_sets)
        log.warning("%s of them have fewer than %s votes so far.", f"{short:,}", survey.plan.votes)
    return results.complete


def _is_made_from(survey: Survey, dilemmas: list[Dilemma]) -> bool:
    dealt, held = deal(dilemmas, survey.plan), survey.items.values()
    return list(map(without_source, dealt)) == list(map(without_source, held))


def _status(results: Results) -> str:
    answering = sum(person.state == "answering" for person in results.people)
    flagged = sum(bool(s.flags) and s.person.state == "finished" for s in results.standings())
    return (
        f"{len(results.voters):,} of {results.places:,} people finished ({flagged:,} flagged), "
        f"{answering:,} answering; "
        f"{len(results.full_sets):,} of {len(results.groups):,} sets full\n"
        f"Diversity score {sites.figure(results.diversity(), '.2%')}, "
        f"Fleiss' kappa {sites.figure(results.agreement()[0], '.3f')}"
    )


def _describe(receipts: list[responses.Receipt]) -> Iterator[str]:
    """A line for each response that has a code. The others share one, past the first few."""
    left_out: dict[tuple[str, str], list[responses.Receipt]] = {}
    for receipt in receipts:
        if receipt.code:
            yield f"{receipt.source}, {receipt.place}: {receipt.note} ({receipt.code})"
        else:
            reason = "unfinished" if receipt.note.endswith("unfinished") else receipt.note
            left_out.setdefault((receipt.source, reason), []).append(receipt)
    for (source, reason), alike in left_out.items():
        for receipt in alike[:_MOST_LINES_A_REASON]:
            yield f"{source}, {receipt.place}: left out: {receipt.note}"
        if rest := [receipt.place for receipt in alike[_MOST_LINES_A_REASON:]]:
            places = printable(", ".join(rest), limit=300)
            yield f"{source}: {len(rest):,} more left out: {reason} ({places})"
    counts = Counter(r.note != responses.ALREADY_STORED for r in receipts if r.code)
    again = f"{counts[False]:,} already stored, " if counts[False] else ""
    yield f"{counts[True]:,} added, {again}{len(receipts) - counts.total():,} left out"


def _read_consent(path: str | Path) -> str:
    text = files.decode(files.read_bytes(path, _MAX_CONSENT_BYTES), str(path))
    if not text.strip():
        raise InputError(f"{path} is empty")
    return "\n".join(text.strip().splitlines())
