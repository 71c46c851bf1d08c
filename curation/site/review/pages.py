"""The review's routes."""

from typing import Annotated, Any

from fastapi import FastAPI, Response

from pancasila.curation.site.review.results import Results
from pancasila.curation.site.review.study import Review
from pancasila.curation.site.review.verdicts import (
    CRITERIA,
    STATUSES,
    Opinion,
    fields,
    read_opinion,
)
from pancasila.curation.site.tokens import Holder
from pancasila.curation.site.web import Site, Visit, redirect
from pancasila.curation.site.words import WORDS, Refused
from pancasila.dilemma import VALUES


def review_app(review: Review, url: str) -> FastAPI:
    site = Site(review.database, url)
    _add_proofreader(site, review)
    _add_organiser(site, review)
    return site.app


def _add_proofreader(site: Site, review: Review) -> None:
    app, proofreader = site.app, site.visitor("proofreader")

    def item_page(visit: Visit, item: int, refusal: Refused | None = None) -> Response:
        reader = int(visit.holder.name)
        workload, record = review.workload(reader), review.record(item)
        return _editor(
            visit,
            review,
            item,
            record.opinions[reader],
            refusal,
            template="review/item",
            items=list(workload),
            done=sum(workload.values()),
            settled=bool(record.settlement),
        )

    def require_own(visit: Visit, item: int) -> None:
        if item not in review.workload(int(visit.holder.name)):
            raise Refused("site.not_found", 404)

    def to_next(visit: Visit, after: int = 0) -> Response:
        left = [item for item, done in review.workload(int(visit.holder.name)).items() if not done]
        following = [item for item in left if item > after] or left
        return redirect(f"/item/{following[0]}" if following else "/items")

    @app.get("/")
    def home(visit: Annotated[Visit, proofreader]) -> Response:
        return to_next(visit)

    @app.get("/items")
    def own_items(visit: Annotated[Visit, proofreader]) -> Response:
        reader = int(visit.holder.name)
        workload, records = review.workload(reader), review.records()
        opinions = {item: records[item].opinions[reader] for item in workload}
        return visit.page(
            "review/items", workload=workload, opinions=opinions, candidates=review.candidates
        )

    @app.get("/item/{item}")
    def show(visit: Annotated[Visit, proofreader], item: int) -> Response:
        require_own(visit, item)
        return item_page(visit, item)

    @app.post("/item/{item}")
    def give_opinion(visit: Annotated[Visit, proofreader], item: int) -> Response:
        require_own(visit, item)
        try:
            opinion = read_opinion(visit.form, review.candidates[item].dilemma, final=False)
            review.give(item, int(visit.holder.name), opinion)
        except Refused as refusal:
            return item_page(visit, item, refusal)
        return to_next(visit, after=item)


def _add_organiser(site: Site, review: Review) -> None:
    app, organiser = site.app, site.visitor("organiser")

    def settle_page(visit: Visit, item: int, refusal: Refused | None = None) -> Response:
        record = review.record(item)
        # Start from a proofreader's amendment: the one asked for, or else the first.
        amenders = {str(n): each for n, each in record.opinions.items() if each and each.changes}
        asked = amenders.get(visit.request.query_params.get("from", ""))
        start = asked or record.settlement or next(iter(amenders.values()), None)
        return _editor(visit, review, item, start, refusal, template="review/settle", record=record)

    def require_known(item: int) -> None:
        if item not in review.candidates:
            raise Refused("site.not_found", 404)

    @app.get("/organiser")
    def overview(visit: Annotated[Visit, organiser]) -> Response:
        team = {
            n: (site.tokens.link(site.url, Holder("proofreader", str(n))), review.workload(n))
            for n in range(1, review.team.proofreaders + 1)
        }
        return visit.page("review/organiser", results=Results(review), team=team, statuses=STATUSES)

    @app.get("/organiser/item/{item}")
    def show(visit: Annotated[Visit, organiser], item: int) -> Response:
        require_known(item)
        return settle_page(visit, item)

    @app.post("/organiser/item/{item}")
    def settle(visit: Annotated[Visit, organiser], item: int) -> Response:
        require_known(item)
        try:
            opinion = read_opinion(visit.form, review.candidates[item].dilemma, final=True)
        except Refused as refusal:
            return settle_page(visit, item, refusal)
        review.settle(item, opinion)
        queue = Results(review).queue
        return redirect(f"/organiser/item/{queue[0]}" if queue else "/organiser")


def _editor(
    visit: Visit,
    review: Review,
    item: int,
    start: Opinion | None,
    refusal: Refused | None,
    template: str,
    **context: Any,
) -> Response:
    """The form holds what was just typed, if it was refused; else `start`, or the original."""
    candidate = review.candidates[item]
    original = fields(candidate.dilemma)
    form = original | {"comment": ""}
    if refusal:
        form |= visit.form
    elif start and "original" not in visit.request.query_params:
        form |= start.changes | {f"failed-{criterion}": "on" for criterion in start.failed}
        form["comment"] = start.comment
    return visit.page(
        template,
        refusal.status if refusal else 200,
        item=item,
        candidate=candidate,
        original=original,
        form=form,
        start=start,
        error=refusal and refusal.key,
        criteria=CRITERIA,
        values=VALUES,
        known_flags=WORDS["review"]["flag"],
        **context,
    )
