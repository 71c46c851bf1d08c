"""The review's routes."""

from collections.abc import Callable, Sequence
from typing import Annotated, Any

from fastapi import FastAPI, Response

from pancasila.curation.site.review.editor import Editor
from pancasila.curation.site.review.results import ReviewResults
from pancasila.curation.site.review.study import ORGANISER, Review
from pancasila.curation.site.review.verdicts import STATUSES
from pancasila.curation.site.tokens import Holder
from pancasila.curation.site.web import Site, Visit, redirect
from pancasila.curation.site.words import Refused

MAX_FORM_BYTES = 2_000_000
"""Room for the longest dilemma in any script, and for one too long to come back with why."""


def review_app(review: Review, url: str) -> FastAPI:
    site = Site(review.database, url, review.wording, MAX_FORM_BYTES)
    site.app.get("/go/{token}")(site.follow_link)
    _add_proofreader(site, review)
    _add_organiser(site, review)
    return site.app


def _add_proofreader(site: Site, review: Review) -> None:
    app, proofreader = site.app, site.visitor("proofreader")

    def next_page(visit: Visit, after: int = 0) -> str:
        left = [item for item, done in review.workload(int(visit.holder.name)).items() if not done]
        return f"/item/{_following(left, after)}" if left else "/items"

    @app.get("/")
    def home(visit: Annotated[Visit, proofreader]) -> Response:
        return redirect(next_page(visit))

    @app.get("/items")
    def own_items(visit: Annotated[Visit, proofreader]) -> Response:
        reader = int(visit.holder.name)
        return visit.page(
            "review/items",
            reader=reader,
            workload=review.workload(reader),
            records=review.records(),
            drafts=review.drafted(reader),
            just_saved=_just_saved(visit, review),
        )

    @app.api_route("/item/{item}", methods=["GET", "POST"])
    def proofread(visit: Annotated[Visit, proofreader], item: int) -> Response:
        if item not in (workload := review.workload(int(visit.holder.name))):
            raise Refused("site.not_found", 404)
        context = {"items": list(workload), "done": sum(workload.values())}
        return _edit(visit, review, item, "review/item", lambda: next_page(visit, item), context)


def _add_organiser(site: Site, review: Review) -> None:
    app, organiser = site.app, site.visitor("organiser")

    def next_page(after: int) -> str:
        queue = [item for item in ReviewResults(review).queue if item != after]
        return f"/organiser/item/{_following(queue, after)}" if queue else "/organiser"

    @app.get("/organiser")
    def overview(visit: Annotated[Visit, organiser]) -> Response:
        team = {
            n: (site.tokens.link(site.url, Holder("proofreader", str(n))), review.workload(n))
            for n in range(1, review.team.proofreaders + 1)
        }
        return visit.page(
            "review/organiser",
            results=ReviewResults(review),
            team=team,
            statuses=STATUSES,
            drafts=review.drafted(ORGANISER),
            just_saved=_just_saved(visit, review),
        )

    @app.api_route("/organiser/item/{item}", methods=["GET", "POST"])
    def settle(visit: Annotated[Visit, organiser], item: int) -> Response:
        if item not in review.candidates:
            raise Refused("site.not_found", 404)
        following = next_page(item)
        return _edit(visit, review, item, "review/settle", lambda: following, {"skip": following})


def _edit(
    visit: Visit,
    review: Review,
    item: int,
    template: str,
    next_page: Callable[[], str],
    context: dict[str, Any],
) -> Response:
    refusal = None
    if visit.request.method == "POST":
        with review.database.transaction():  # a refused form still leaves its draft
            try:
                response = Editor(visit, review, item).submit()
                return response or redirect(f"{next_page()}?saved={item}")
            except Refused as refused:
                refusal = refused
    editor = Editor(visit, review, item)
    return editor.page(template, refusal, just_saved=_just_saved(visit, review), **context)


def _just_saved(visit: Visit, review: Review) -> dict[str, Any] | None:
    """What is stored for the candidate that the address names, if this person said it."""
    named = visit.request.query_params.get("saved")
    for item in (item for item in review.candidates if str(item) == named):
        record, author = review.record(item), int(visit.holder.name or ORGANISER)
        if author in (ORGANISER, *record.opinions) and (opinion := record.said_by(author)):
            return {"item": item, "dilemma": record.dilemma, "opinion": opinion}
    return None


def _following(items: Sequence[int], after: int) -> int:
    return next((item for item in items if item > after), items[0])
