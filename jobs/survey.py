"""The survey, from a dataset to its votes."""

import logging
from collections.abc import Sequence
from pathlib import Path

from rich.table import Table

from pancasila import files
from pancasila.curation.site.survey import responses, sheets
from pancasila.curation.site.survey.pages import survey_app
from pancasila.curation.site.survey.plan import PAPER_KAPPA, Plan, deal
from pancasila.curation.site.survey.results import Results
from pancasila.curation.site.survey.study import Survey
from pancasila.curation.site.tokens import Holder
from pancasila.curation.site.words import Language
from pancasila.dataset import read_dataset, write_dataset
from pancasila.errors import InputError
from pancasila.folder import check_output
from pancasila.jobs import study
from pancasila.jobs.cli.terminal import out

log = logging.getLogger(__name__)

_HOLDERS = [Holder("organiser"), Holder("invitation")]
_MAX_CONSENT_BYTES = 100_000


def open_survey(
    db: Path,
    dataset: str | Path | None = None,
    *,
    set_size: int | None = None,
    votes: int | None = None,
    checks: int | None = None,
    consent: Path | None = None,
) -> Survey:
    """The survey in `db`, made from `dataset` if it is new. What is given must match it."""
    words = _read_consent(consent) if consent else None
    given = {"set_size": set_size, "votes": votes, "checks": checks, "consent": words}
    dilemmas = None if dataset is None else read_dataset(dataset)
    if dilemmas and not db.exists():
        check_output(db)
        Survey.create(db, dilemmas, study.settings(Plan, given))
        if any(dilemma.votes or dilemma.shares for dilemma in dilemmas):
            log.info("The votes in %s are left out: this survey collects its own.", dataset)
    survey = Survey(db)
    study.require_unchanged(db, survey.plan, given)
    if dilemmas and deal(dilemmas, survey.plan) != list(survey.items.values()):
        raise InputError(f"{db} holds other dilemmas than {dataset}; use a new --db")
    return survey


def print_plan(items: int, *, set_size: int | None = None, votes: int | None = None) -> None:
    plan = study.settings(Plan, {"set_size": set_size, "votes": votes})
    out.print(
        f"{items:,} items in sets of up to {plan.set_size:,}, with {plan.votes:,} votes each, "
        f"need {plan.sets(items):,} sets and {plan.people(items):,} people.\n"
    )
    table = Table("", box=None, pad_edge=False)
    for heading in ("items", "votes", "sets", "people", "95% interval of a PMS"):
        table.add_column(heading, justify="right")
    for name, more_items, more_votes in (
        ("this plan", 1, 1),
        ("twice the votes", 1, 2),
        ("twice the items", 2, 1),
        ("four times the votes", 1, 4),
        ("four times the items", 4, 1),
    ):
        other, size = plan.model_copy(update={"votes": plan.votes * more_votes}), items * more_items
        counts = (size, other.votes, other.sets(size), other.people(size))
        table.add_row(name, *(f"{count:,}" for count in counts), f"±{other.margin(size):.4f}")
    out.print(table)
    out.print(f"\nAn estimate, for a PMS near 0.5, Fleiss' kappa {PAPER_KAPPA}, independent items.")


def serve(
    survey: Survey, host: str = "127.0.0.1", port: int = 8000, url: str | None = None
) -> None:
    study.serve(survey.database, lambda url: survey_app(survey, url), _HOLDERS, (host, port, url))


def print_links(survey: Survey, *, renew: bool = False) -> None:
    study.print_links(survey.database, _HOLDERS, renew=renew)


def print_status(survey: Survey) -> None:
    results = Results(survey)
    answering = sum(person.state == "answering" for person in results.people)
    flagged = sum(bool(s.flags) and s.person.state == "finished" for s in results.standings())
    out.print(
        f"{len(results.voters):,} of {results.places:,} people finished ({flagged:,} flagged), "
        f"{answering:,} answering; {len(results.full_sets):,} of {len(results.groups):,} sets full"
    )
    out.print(
        f"Diversity score {study.figure(results.diversity(), '.2%')}, "
        f"Fleiss' kappa {study.figure(results.agreement()[0], '.3f')}"
    )


def export_sheets(survey: Survey, folder: Path, language: Language = "id") -> None:
    check_output(folder)
    paths = sheets.write_sheets(survey, folder, language)
    out.print(f"Wrote a sheet for each set to {folder}: {len(paths):,} in all")


def import_responses(survey: Survey, sources: Sequence[str | Path]) -> bool:
    """Whether every response now counts."""
    receipts = responses.import_responses(survey, sources)
    for where, code, note in receipts:
        out.print(f"{where}: {note} ({code})" if code else f"{where}: left out: {note}")
    print_status(survey)
    return all(receipt.code for receipt in receipts)


def withdraw(survey: Survey, code: str) -> None:
    matches = [person for person in survey.participants() if person.code == code.strip().upper()]
    if not matches:
        raise InputError(f"no participant has the code {code!r}")
    survey.withdraw(matches[0].id)
    out.print("Deleted their answers and details. Earlier backups and exports still hold them.")


def export(survey: Survey, path: str | Path, *, demographics: bool = False) -> bool:
    """Write the dataset with the votes so far. Returns whether every item has all its votes."""
    check_output(path)
    results = Results(survey)
    if not results.voters:
        raise InputError(f"{survey.database.path} has no votes yet: nobody has finished a set")
    write_dataset(results.dataset(demographics=demographics), path)
    print_status(survey)
    out.print(f"Wrote {len(survey.items):,} dilemmas to {path}")
    if not results.complete:
        short = len(survey.items) - sum(len(survey.sets[name]) for name in results.full_sets)
        log.warning("%s of them have fewer than %s votes so far.", f"{short:,}", survey.plan.votes)
    return results.complete


def _read_consent(path: Path) -> str:
    text = files.decode(files.read_bytes(path, _MAX_CONSENT_BYTES), str(path))
    if not text.strip():
        raise InputError(f"{path} is empty")
    return "\n".join(text.strip().splitlines())
