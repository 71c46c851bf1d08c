"""Proofreading, from candidates to a dataset."""

from pathlib import Path

from pancasila.curation.site.review.candidates import read_candidates
from pancasila.curation.site.review.pages import review_app
from pancasila.curation.site.review.results import Results
from pancasila.curation.site.review.study import Review, Team
from pancasila.curation.site.tokens import Holder
from pancasila.dataset import write_dataset
from pancasila.dilemma import Dilemma
from pancasila.errors import InputError
from pancasila.folder import check_output
from pancasila.jobs import study
from pancasila.jobs.cli.terminal import out
from pancasila.tables.table import printable


def open_review(
    db: Path,
    candidates: str | Path | None = None,
    *,
    proofreaders: int | None = None,
    overlap: float | None = None,
) -> Review:
    """The review in `db`, made from `candidates` if it is new. What is given must match it."""
    given = {"proofreaders": proofreaders, "overlap": overlap}
    read = None if candidates is None else read_candidates(candidates)
    if read and not db.exists():
        check_output(db)
        Review.create(db, read, study.settings(Team, given))
    review = Review(db)
    study.require_unchanged(db, review.team, given)
    if read and read != list(review.candidates.values()):
        raise InputError(f"{db} holds other candidates than {candidates}; use a new --db")
    return review


def serve(
    review: Review, host: str = "127.0.0.1", port: int = 8000, url: str | None = None
) -> None:
    study.serve(
        review.database, lambda url: review_app(review, url), _holders(review), (host, port, url)
    )


def print_links(review: Review, *, renew: bool = False) -> None:
    study.print_links(review.database, _holders(review), renew=renew)


def print_status(review: Review) -> None:
    results = Results(review)
    counts = results.counts
    out.print(
        f"{counts['accepted']:,} accepted, {counts['revised']:,} revised, "
        f"{counts['rejected']:,} rejected"
    )
    if counts["pending"] or counts["disputed"] or counts["unread"]:
        out.print(
            f"{counts['pending']:,} with a revision pending, {counts['disputed']:,} disputed, "
            f"{counts['unread']:,} unread"
        )
    read_twice, kappa, same = results.agreement()
    out.print(
        f"{read_twice:,} read by two: same verdict {study.figure(same, '.1%')}, "
        f"Fleiss' kappa {study.figure(kappa, '.3f')}"
    )


def export(review: Review, path: str | Path, *, skip_unread: bool = False) -> list[Dilemma]:
    """Write the accepted and the revised. Refuses while anything is undecided."""
    check_output(path)
    results = Results(review)
    print_status(review)
    if results.queue:
        ids = printable(", ".join(review.candidates[item].dilemma.id for item in results.queue))
        raise InputError(f"settle these on the organiser's page first: {ids}")
    if results.counts["unread"] and not skip_unread:
        raise InputError("some candidates are unread; --skip-unread leaves them out")
    if not (dilemmas := results.dataset()):
        raise InputError("no candidate has been accepted or revised")
    write_dataset(dilemmas, path)
    out.print(f"Wrote {len(dilemmas):,} dilemmas to {path}")
    return dilemmas


def _holders(review: Review) -> list[Holder]:
    numbers = range(1, review.team.proofreaders + 1)
    return [Holder("organiser"), *(Holder("proofreader", str(number)) for number in numbers)]
