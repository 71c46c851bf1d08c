"""The survey, from a dataset to its votes."""

import logging
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from pancasila.curation.site.items import without_source
from pancasila.curation.site.review.candidates import read_candidates
from pancasila.curation.site.survey import responses, sheets
from pancasila.curation.site.survey.consent import Consent
from pancasila.curation.site.survey.pages import survey_app
from pancasila.curation.site.survey.places import Participant
from pancasila.curation.site.survey.plan import Estimate, Plan, deal, estimate, has_real_votes
from pancasila.curation.site.survey.results import SurveyResults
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
_MAX_PLANNED_ITEMS = 10**9
_MOST_LINES_A_REASON = 5
_ALTERNATIVES = {
    "this plan": (1, 1),
    "twice the votes": (1, 2),
    "twice the items": (2, 1),
    "four times the votes": (1, 4),
    "four times the items": (4, 1),
}


@dataclass(frozen=True)
class Imported:
    """What became of each response. It is true if every one now counts."""

    receipts: list[responses.Receipt]

    def __bool__(self) -> bool:
        return all(receipt.code for receipt in self.receipts)


@dataclass(frozen=True)
class Exported:
    """The dataset that was written. It is true if every item has all its votes."""

    dilemmas: list[Dilemma]
    unfinished: int
    """How many items still lack votes."""

    def __bool__(self) -> bool:
        return not self.unfinished


def open_survey(
    db: str | Path,
    dataset: str | Path | None = None,
    *,
    set_size: int | None = None,
    votes: int | None = None,
    add: bool = False,
    up_to: int | None = None,
    checks: int | None = None,
    consent: str | Path | None = None,
    framework: sites.FrameworkSource = None,
) -> Survey:
    """Open the survey in `db`, made from `dataset` if it is new.

    Any setting that is given must match the stored one. Close it with a `with` block.
    """
    db, words = Path(db), _read_consent(consent) if consent else None
    given = _plan_settings(set_size, votes, add, up_to) | {"checks": checks, "consent": words}
    dilemmas = None
    if dataset and not db.exists():
        check_output(db)
        chosen = sites.choose_framework(framework, dataset)
        dilemmas, settings = read_dilemmas(dataset, chosen), sites.settings(Plan, given)
        _check_earlier_votes(dataset, dilemmas, settings)
        if not estimate(settings, dilemmas).asked:
            raise InputError(f"every item of {dataset} has {up_to:,} votes or more; raise --up-to")
        Survey.create(db, dilemmas, settings, chosen)
    survey = Survey(db)
    sites.require_unchanged(survey.database, survey.plan, given, framework)
    if dataset:
        if not _is_made_from(survey, dilemmas or read_dilemmas(dataset, survey.wording.framework)):
            other = "other dilemmas or votes" if survey.plan.add else "other dilemmas"
            raise InputError(f"{db} holds {other} than {dataset}; use a new --db")
        sites.note_file(survey.database, "inputs", dataset)
    return survey


def read_dilemmas(source: str | Path, framework: Framework | None = None) -> list[Dilemma]:
    """Read a dataset, or the candidates that `curate` wrote."""
    return [candidate.sourced for candidate in read_candidates(source, framework)]


def plan(
    items: int | str | Path,
    *,
    set_size: int | None = None,
    votes: int | None = None,
    add: bool = False,
    up_to: int | None = None,
) -> dict[str, Estimate]:
    """Estimate a survey of a dataset or a number of items, as "this plan", and four larger ones."""
    settings = sites.settings(Plan, _plan_settings(set_size, votes, add, up_to))
    if isinstance(items, int):
        if not 1 <= items <= _MAX_PLANNED_ITEMS:
            raise InputError("the number of items must be from 1 to a billion")
        dilemmas, size = [], items
    else:
        size = len(dilemmas := read_dilemmas(items))
        _check_earlier_votes(items, dilemmas, settings)
    field = "up_to" if up_to else "votes"
    return {
        name: estimate(
            settings.model_copy(update={field: getattr(settings, field) * more_votes}),
            dilemmas,
            unvoted=size * more_items - len(dilemmas),
        )
        for name, (more_items, more_votes) in _ALTERNATIVES.items()
    }


def serve(
    survey: Survey,
    host: str = "127.0.0.1",
    port: int = 8000,
    url: str | None = None,
    *,
    report: sites.Report = print,
) -> None:
    """Run the survey's site until it is stopped, which closes the database."""
    sites.serve(survey.database, partial(survey_app, survey), _HOLDERS, (host, port, url), report)


def links(survey: Survey, *, renew: bool = False, only: str | None = None) -> dict[str, str]:
    """The organiser's link and the invitation. `renew` ends the old ones."""
    return sites.links(survey.database, _HOLDERS, renew=renew, only=only)


def status(survey: Survey) -> SurveyResults:
    """The participants and their votes so far, with the diversity and the agreement."""
    return SurveyResults(survey)


def print_plan(items: int, *, set_size: int | None = None, votes: int | None = None) -> None:
    for name, each in plan(items, set_size=set_size, votes=votes).items():
        print(f"{name}: {each.summary()} The 95% interval of a PMS is ±{each.margin:.4f}.")


def print_links(survey: Survey, *, renew: bool = False, only: str | None = None) -> None:
    print(sites.describe_links(links(survey, renew=renew, only=only)))


def print_status(survey: Survey) -> None:
    print(status(survey).summary())


def export_sheets(
    survey: Survey,
    folder: str | Path,
    language: str | None = None,
    *,
    report: sites.Report = log.info,
) -> list[Path]:
    """Write each set as a spreadsheet, and return the files."""
    check_output(folder)
    paths = sheets.write_sheets(survey, Path(folder), language or survey.wording.default)
    report(f"Wrote a sheet for each set to {folder}: {len(paths):,} in all")
    return paths


def import_responses(
    survey: Survey,
    sources: Sequence[str | Path],
    *,
    consent_column: str | None = None,
    consent_yes: Sequence[str] = (),
    report: sites.Report = log.info,
) -> Imported:
    """Add the responses in these files. Bad input in any of them adds nothing."""
    also_yes = [consent_yes] if isinstance(consent_yes, str) else consent_yes
    consent = Consent(survey.wording, consent_column, also_yes)
    receipts = responses.import_responses(survey, sources, consent)
    for line in _describe(receipts):
        report(printable(line))
    report(status(survey).summary())
    return Imported(receipts)


def withdraw(survey: Survey, code: str, *, report: sites.Report = log.info) -> Participant:
    """Delete all that is stored about the participant with this code, and return who it was."""
    if not (person := survey.find(code)):
        raise InputError(f"no participant has the code {code!r}")
    (answered, _), was_imported = survey.progress(person), survey.is_imported(person)
    survey.withdraw(person.id)
    report(
        f"Deleted {person.code} ({person.state}, {person.set_name}): {answered:,} answers and "
        "their details. Earlier backups and exports still hold them."
    )
    if was_imported:
        report("Delete the response from its form or sheet too, or the next import adds it again.")
    return person


def export(
    survey: Survey, path: str | Path, *, demographics: bool = False, report: sites.Report = log.info
) -> Exported:
    """Write the dataset with the votes so far."""

    def holds_input(file: str | Path) -> bool:
        read = read_dilemmas(file, survey.wording.framework)
        is_export = [d.set for d in read] == [d.set for d in survey.dealt.values()]
        return not is_export and _is_made_from(survey, read)

    check_output(path)
    results = status(survey)
    if not results.voters:
        raise InputError(f"{survey.database.path} has no votes yet: nobody has finished a set")
    dilemmas = results.dataset(demographics=demographics)
    sites.export(survey.database, dilemmas, path, holds_input)
    report(results.summary())
    kept = f"; {len(survey.earlier):,} of them keep earlier votes" if survey.earlier else ""
    report(f"Wrote {len(dilemmas):,} dilemmas to {path}{kept}")
    if demographics:
        log.warning(
            "%s holds each voter's details, and so will any run made from it, in its copy of the "
            "dataset (dataset*.parquet). Check both before you share them.",
            files.display_name(path),
        )
    unfinished = len(survey.items) - sum(len(survey.sets[name]) for name in results.full_sets)
    if unfinished:
        log.warning("%s of them have fewer votes than planned so far.", f"{unfinished:,}")
    return Exported(dilemmas, unfinished)


def _plan_settings(
    set_size: int | None, votes: int | None, add: bool, up_to: int | None
) -> dict[str, Any]:
    """The fields of a Plan, with None for each that was not given."""
    if up_to is not None and votes is not None:
        raise InputError("give --up-to for a total, or --add with --votes for that many more")
    keeps = add or up_to is not None
    return {"set_size": set_size, "votes": votes, "up_to": up_to, "add": keeps or None}


def _check_earlier_votes(source: str | Path, dilemmas: Sequence[Dilemma], settings: Plan) -> None:
    """Say what becomes of the input's votes, and refuse those that cannot be added to."""
    real = [dilemma for dilemma in dilemmas if has_real_votes(dilemma)]
    if simulated := sum(dilemma.simulated for dilemma in dilemmas):
        log.info("The simulated votes on %s items of %s are left out.", f"{simulated:,}", source)
    if real and not settings.add:
        log.warning(
            "The votes on %s items of %s are left out: this survey starts afresh. To keep them, "
            "create it with --add, which collects --votes more, or with --up-to N.",
            *(f"{len(real):,}", source),
        )
        return
    for dilemma in real:
        if dilemma.shares and not dilemma.votes:
            raise InputError(
                f'{source}: item "{printable(dilemma.id, limit=100)}" has shares but no counts, '
                "so no vote can be added to it; give its `votes`, or leave out --add and --up-to"
            )
    if any(dilemma.is_weighted for dilemma in real):
        log.warning("The ballots of %s have weights. Each new ballot will weigh 1.", source)


def _is_made_from(survey: Survey, dilemmas: list[Dilemma]) -> bool:
    def texts(numbered: Mapping[int, Dilemma]) -> dict[int, Dilemma]:
        return {number: without_source(dilemma) for number, dilemma in numbered.items()}

    dealt = dict(enumerate(deal(dilemmas, survey.plan), 1))
    earlier = {number: d for number, d in enumerate(dilemmas, 1) if survey.plan.keeps(d)}
    return texts(dealt) == texts(survey.dealt) and texts(earlier) == texts(survey.earlier)


def _describe(receipts: list[responses.Receipt]) -> Iterator[str]:
    """Give a line to each response that has a code. The others share one, past the first few."""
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
