"""The survey's routes."""

from typing import Annotated

from fastapi import FastAPI, Request, Response

from pancasila.curation.site.demographics import turned_away_for
from pancasila.curation.site.survey.devices import Devices, Form, add_leaving, add_links
from pancasila.curation.site.survey.places import Participant
from pancasila.curation.site.survey.questions import Question, shuffled
from pancasila.curation.site.survey.results import SurveyResults
from pancasila.curation.site.survey.study import Survey
from pancasila.curation.site.tokens import Holder
from pancasila.curation.site.web import Site, Visit, address, redirect, shown_to
from pancasila.curation.site.words import Refused
from pancasila.dilemma import Dilemma


def survey_app(survey: Survey, url: str) -> FastAPI:
    site = Site(survey.database, url, survey.wording)
    devices = Devices(site, survey)
    for add in (add_links, _add_arrival, _add_questions, add_leaving):
        add(site, survey, devices)
    _add_organiser(site, survey)
    return site.app


def _add_arrival(site: Site, survey: Survey, devices: Devices) -> None:
    app, details = site.app, survey.wording.details

    def consent_page(visit: Visit, error: str | None = None) -> Response:
        return visit.page(
            "survey/consent",
            422 if error else 200,
            plan=survey.plan,
            size=max(map(len, survey.sets.values())) + survey.plan.checks,
            person=survey.participant(visit.holder.name),
            error=error,
        )

    @app.get("/")
    def home(request: Request, who: str = "") -> Response:
        """Show whatever comes next for this person, or the terms if they went back to them."""
        current = devices.of(request).current
        if current and (person := survey.participant(current.name)) and who == person.ticket:
            return consent_page(Visit(site, request, current, {}))
        visit = devices.admit(request, {})
        if not shown_to(visit.request, visit.form):
            return visit.redirect("/")
        person = survey.participant(visit.holder.name)
        if person is None or person.state == "consented":
            if not survey.open_places():
                return visit.page("survey/notice", notice="full")
            return visit.page("survey/profile", person=person) if person else consent_page(visit)
        if person.state == "answering":
            return _to_next_question(visit, survey, person)
        return visit.page(
            "survey/ended",
            person=person,
            link=site.tokens.link(site.url, visit.holder),
            room=person.state == "lapsed" and bool(survey.open_places()),
        )

    @app.post("/")
    def take_step(request: Request, form: Annotated[Form, site.form]) -> Response:
        step = form.get("step")
        if step == "consent" and (same := survey.just_enrolled(shown_to(request, form))):
            holder = Holder("participant", same.id)
            if devices.of(request).current == holder:  # a double tap
                return redirect(address(holder, "/"))
        visit = devices.admit(request, form)
        if step == "consent" and not survey.participant(visit.holder.name):
            agreed = form.get("adult") and form.get("agree")
            return devices.enrol(visit) if agreed else consent_page(visit, "survey.consent.needed")
        if step == "profile":
            return give_details(visit)
        if step == "rejoin":
            survey.rejoin(visit.holder.name)
        return visit.redirect("/")

    def give_details(visit: Visit) -> Response:
        id, given = visit.holder.name, {n: visit.form[n] for n in details if visit.form.get(n)}
        if any(choice not in details[name].choices for name, choice in given.items()):
            raise Refused("site.stale_form")
        turned_away = turned_away_for(given, details)
        if not (survey.turn_away(id) if turned_away else survey.join(id, given)):
            return devices.chooser(visit.request, "stale", 409)
        return redirect("/adults-only") if turned_away else visit.redirect("/")

    @app.get("/adults-only")
    def adults_only(request: Request) -> Response:
        return site.page(request, "survey/notice", notice="adults_only")


def _add_questions(site: Site, survey: Survey, devices: Devices) -> None:
    app, participant = site.app, devices.participant

    def look_up(person: Participant, number: int) -> tuple[Dilemma, Question]:
        order = survey.item_order(person)
        if not 1 <= number <= len(order):
            raise Refused("site.not_found", 404)
        item = order[number - 1]
        dilemma = survey.items.get(item) or survey.checks[item]
        return dilemma, shuffled(person.id, item, dilemma)

    @app.get("/question/{number}")
    def show(visit: Annotated[Visit, participant], number: int) -> Response:
        person = survey.participant(visit.holder.name)
        if not person or person.state != "answering":
            return visit.redirect("/")
        dilemma, question = look_up(person, number)
        return visit.page(
            "survey/question",
            422 if visit.form else 200,
            number=number,
            total=len(survey.item_order(person)),
            person=person,
            dilemma=dilemma,
            story_language=survey.language,
            letters=question.letters,
            is_last=survey.would_finish(person, question.item),
            answer=survey.answers(person.id).get(question.item),
            error="survey.question.choose" if visit.form else None,
        )

    @app.post("/question/{number}")
    def answer(visit: Annotated[Visit, participant], number: int) -> Response:
        person = survey.participant(visit.holder.name)
        # A page left open since before they changed sets shows another question.
        if not person or not person.set_name or visit.form.get("set") != person.set_name:
            return visit.redirect("/")
        _, question = look_up(person, number)
        position, aside = visit.form.get("position", ""), None
        if "pause" in visit.form:
            aside = "/pause"
        elif "previous" in visit.form:
            aside = f"/question/{max(1, number - 1)}"
        if position in map(str, range(len(question.letters))):
            saved = survey.answer(person.id, question, int(position), may_finish=not aside)
            if not saved and person.state == "finished":
                raise Refused("survey.too_late", 409)
        elif not aside:
            return show(visit, number)
        person = survey.participant(person.id)
        if not person or person.state != "answering":
            return visit.redirect("/")
        return visit.redirect(aside) if aside else _to_next_question(visit, survey, person)


def _add_organiser(site: Site, survey: Survey) -> None:
    app, organiser = site.app, site.visitor("organiser")

    @app.get("/organiser")
    def overview(visit: Annotated[Visit, organiser], participant: str = "") -> Response:
        if participant:
            subject = survey.find(participant)
            return visit.page("survey/excluded", subject=subject, survey=survey)
        invitation = site.tokens.link(site.url, Holder("invitation"))
        return visit.page("survey/organiser", results=SurveyResults(survey), invitation=invitation)

    @app.post("/organiser")
    def exclude_or_restore(visit: Annotated[Visit, organiser]) -> Response:
        """Act, and lead to a page about this one person, where a second tap finds no button."""
        if not (person := survey.find(visit.form.get("exclude") or visit.form.get("restore", ""))):
            raise Refused("survey.organiser.gone", 404)
        if "exclude" in visit.form:
            survey.exclude(person.id)
        elif not survey.restore(person.id):
            raise Refused("survey.organiser.place_taken", 409)
        return redirect(f"/organiser?participant={person.code}")


def _to_next_question(visit: Visit, survey: Survey, person: Participant) -> Response:
    """Lead to the first dilemma without an answer, or else to the last, which ends the set."""
    answers, order = survey.answers(person.id), survey.item_order(person)
    left = (number for number, item in enumerate(order, 1) if item not in answers)
    return visit.redirect(f"/question/{next(left, len(order))}")
