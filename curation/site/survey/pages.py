"""The survey's routes."""

from typing import Annotated

from fastapi import FastAPI, Response

from pancasila.curation.site.survey.demographics import CHOICES, MINOR
from pancasila.curation.site.survey.places import Participant
from pancasila.curation.site.survey.questions import Question, attention_check, shuffled
from pancasila.curation.site.survey.results import Results
from pancasila.curation.site.survey.study import Survey
from pancasila.curation.site.tokens import Holder, newcomer
from pancasila.curation.site.web import Site, Visit, language, redirect
from pancasila.curation.site.words import Refused
from pancasila.dilemma import Dilemma


def survey_app(survey: Survey, url: str) -> FastAPI:
    site = Site(survey.database, url)
    _add_arrival(site, survey)
    _add_questions(site, survey)
    _add_leaving(site, survey)
    _add_organiser(site, survey)
    return site.app


def _add_arrival(site: Site, survey: Survey) -> None:
    app, participant = site.app, site.visitor("participant")

    def consent_page(visit: Visit, error: str | None = None) -> Response:
        size = max(map(len, survey.sets.values())) + survey.plan.checks
        return visit.page(
            "survey/consent", 422 if error else 200, plan=survey.plan, size=size, error=error
        )

    @app.get("/")
    def home(visit: Annotated[Visit, participant]) -> Response:
        """Whatever comes next for this person."""
        person = survey.participant(visit.holder.name)
        if person is None or person.state == "consented":
            if not survey.open_places():
                return visit.page("survey/notice", notice="full")
            return visit.page("survey/profile", choices=CHOICES) if person else consent_page(visit)
        if person.state == "answering":
            return _to_next_question(survey, person)
        return visit.page(
            "survey/ended",
            person=person,
            link=site.tokens.link(site.url, visit.holder),
            room=person.state == "lapsed" and bool(survey.open_places()),
        )

    @app.post("/")
    def consent_or_join(visit: Annotated[Visit, participant]) -> Response:
        id, step = visit.holder.name, visit.form.get("step")
        if step == "consent":
            if not (visit.form.get("adult") and visit.form.get("agree")):
                return consent_page(visit, "survey.consent.needed")
            survey.consent(id)
        elif step == "rejoin":
            survey.rejoin(id)
        elif step == "profile":
            given = {detail: visit.form[detail] for detail in CHOICES if visit.form.get(detail)}
            if any(choice not in CHOICES[detail] for detail, choice in given.items()):
                raise Refused("site.stale_form")
            if given.get("age") == MINOR:
                survey.withdraw(id)
                return visit.page("survey/notice", notice="adults_only")
            survey.join(id, given)
        return redirect("/")


def _add_questions(site: Site, survey: Survey) -> None:
    app, participant = site.app, site.visitor("participant")

    def look_up(visit: Visit, person: Participant, number: int) -> tuple[Dilemma, Question]:
        order = survey.item_order(person)
        if not 1 <= number <= len(order):
            raise Refused("site.not_found", 404)
        item = order[number - 1]
        dilemma = survey.items.get(item) or attention_check(item, language(visit.request))
        return dilemma, shuffled(person.id, item, dilemma.letters)

    @app.get("/question/{number}")
    def show(visit: Annotated[Visit, participant], number: int) -> Response:
        person = survey.participant(visit.holder.name)
        if not person or person.state != "answering":
            return redirect("/")
        dilemma, question = look_up(visit, person, number)
        return visit.page(
            "survey/question",
            422 if visit.form else 200,
            number=number,
            total=len(survey.item_order(person)),
            person=person,
            dilemma=dilemma,
            letters=question.letters,
            answer=survey.answers(person.id).get(question.item),
            error="survey.question.choose" if visit.form else None,
        )

    @app.post("/question/{number}")
    def answer(visit: Annotated[Visit, participant], number: int) -> Response:
        person = survey.participant(visit.holder.name)
        # A page left open since before they changed sets shows another question.
        if not person or person.state != "answering" or visit.form.get("set") != person.set_name:
            return redirect("/")
        _, question = look_up(visit, person, number)
        position = visit.form.get("position", "")
        if position not in map(str, range(len(question.letters))):
            return show(visit, number)
        survey.answer(person.id, question, int(position))
        return _to_next_question(survey, person)


def _add_leaving(site: Site, survey: Survey) -> None:
    app, participant = site.app, site.visitor("participant")

    @app.get("/pause")
    def pause(visit: Annotated[Visit, participant]) -> Response:
        link = site.tokens.link(site.url, visit.holder)
        return visit.page("survey/pause", link=link, minutes=survey.hold_minutes)

    @app.post("/pause")
    def sign_out(visit: Annotated[Visit, participant]) -> Response:
        return site.sign_out(visit.page("survey/notice", notice="signed_out"), "participant")

    @app.get("/withdraw")
    def confirm_withdrawal(visit: Annotated[Visit, participant]) -> Response:
        if not survey.participant(visit.holder.name):
            return visit.page("survey/notice", notice="withdrawn")
        return visit.page("survey/withdraw")

    @app.post("/withdraw")
    def withdraw(visit: Annotated[Visit, participant]) -> Response:
        survey.withdraw(visit.holder.name)
        # Their personal link must not open the answers of whoever uses this device next.
        return site.sign_in(redirect("/withdraw"), newcomer())


def _add_organiser(site: Site, survey: Survey) -> None:
    app, organiser = site.app, site.visitor("organiser")

    @app.get("/organiser")
    def overview(visit: Annotated[Visit, organiser]) -> Response:
        invitation = site.tokens.link(site.url, Holder("invitation"))
        return visit.page("survey/organiser", results=Results(survey), invitation=invitation)

    @app.post("/organiser")
    def exclude_or_restore(visit: Annotated[Visit, organiser]) -> Response:
        for person in survey.participants():
            if person.code == visit.form.get("exclude"):
                survey.exclude(person.id)
            elif person.code == visit.form.get("restore") and not survey.restore(person.id):
                raise Refused("survey.organiser.place_taken", 409)
        return redirect("/organiser#participants")


def _to_next_question(survey: Survey, person: Participant) -> Response:
    answers = survey.answers(person.id)
    for number, item in enumerate(survey.item_order(person), 1):
        if item not in answers:
            return redirect(f"/question/{number}")
    return redirect("/")
