"""Proofreading, from candidates to a dataset."""

import logging
from functools import partial
from pathlib import Path

from pancasila.curation.site.review.candidates import read_candidates
from pancasila.curation.site.review.pages import review_app
from pancasila.curation.site.review.results import ReviewResults
from pancasila.curation.site.review.study import Review, Team
from pancasila.curation.site.tokens import Holder
from pancasila.dilemma import Dilemma
from pancasila.errors import InputError
from pancasila.jobs import sites
from pancasila.storage.folder import check_output
from pancasila.text import printable

log = logging.getLogger(__name__)

_MOST_NAMED = 10


def open_review(
    db: str | Path,
    candidates: str | Path | None = None,
    *,
    proofreaders: int | None = None,
    overlap: float | None = None,
    framework: sites.FrameworkSource = None,
) -> Review:
    """Open the review in `db`, made from `candidates` if it is new.

    Any setting that is given must match the stored one. Close it with a `with` block.
    """
    db, given = Path(db), {"proofreaders": proofreaders, "overlap": overlap}
    read = None
    if candidates and not db.exists():
        check_output(db)
        chosen = sites.choose_framework(framework, candidates)
        read = read_candidates(candidates, chosen)
        Review.create(db, read, sites.settings(Team, given), chosen)
    review = Review(db)
    sites.require_unchanged(review.database, review.team, given, framework)
    if candidates:
        if not read and not _is_made_from(review, candidates):
            raise InputError(f"{db} holds other candidates than {candidates}; use a new --db")
        sites.note_file(review.database, "inputs", candidates)
    return review


def serve(
    review: Review,
    host: str = "127.0.0.1",
    port: int = 8000,
    url: str | None = None,
    *,
    report: sites.Report = print,
) -> None:
    """Run the proofreading site until it is stopped, which closes the database."""
    app = partial(review_app, review)
    sites.serve(review.database, app, _holders(review), (host, port, url), report)


def links(review: Review, *, renew: bool = False, only: str | None = None) -> dict[str, str]:
    """The organiser's link and each proofreader's. `renew` ends the old ones."""
    return sites.links(review.database, _holders(review), renew=renew, only=only)


def status(review: Review) -> ReviewResults:
    """The outcome of each candidate so far, with the counts and the agreement."""
    return ReviewResults(review)


def print_links(review: Review, *, renew: bool = False, only: str | None = None) -> None:
    print(sites.describe_links(links(review, renew=renew, only=only)))


def print_status(review: Review) -> None:
    print(status(review).summary())


def export(
    review: Review, path: str | Path, *, skip_unread: bool = False, report: sites.Report = log.info
) -> list[Dilemma]:
    """Write the accepted and the revised. Refuses while anything is undecided."""
    check_output(path)
    results = ReviewResults(review)
    report(results.summary())
    if results.queue:
        raise InputError(_to_settle(review, results.queue))
    if results.counts["unread"] and not skip_unread:
        raise InputError("some candidates are unread; --skip-unread leaves them out")
    if not (dilemmas := results.dataset()):
        raise InputError("no candidate has been accepted or revised")
    sites.export(review.database, dilemmas, path, partial(_is_made_from, review))
    report(f"Wrote {len(dilemmas):,} dilemmas to {path}")
    return dilemmas


def _is_made_from(review: Review, file: str | Path) -> bool:
    read, held = read_candidates(file, review.wording.framework), review.candidates.values()
    return [(c.dilemma, c.article, c.flags) for c in read] == [
        (c.dilemma, c.article, c.flags) for c in held
    ]


def _to_settle(review: Review, queue: list[int]) -> str:
    lines = ["settle these first, signed in with the organiser's link:"]
    for item in queue[:_MOST_NAMED]:
        id = printable(review.candidates[item].dilemma.id, limit=100)
        lines.append(f"  {id}  {review.database['url']}/organiser/item/{item}")
    if len(queue) > _MOST_NAMED:
        lines.append(f"  and {len(queue) - _MOST_NAMED:,} more, on the organiser's page")
    return "\n".join(lines)


def _holders(review: Review) -> list[Holder]:
    numbers = range(1, review.team.proofreaders + 1)
    return [Holder("organiser"), *(Holder("proofreader", str(number)) for number in numbers)]
