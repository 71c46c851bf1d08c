"""Several people on one phone: arriving by link, changing places, signing out and withdrawing.

The invitation gives a browser a ticket: a token that nobody's data belongs to. Consent trades it
for a new identity, so no link ever opens the data of a later person.

Signing out and withdrawing each need a tick, since the second half of a double tap lands on
whatever the next page has in that spot.
"""

from typing import Annotated, Any
from urllib.parse import urlencode

from fastapi import Depends, Request, Response

from pancasila.curation.site.survey.places import Participant
from pancasila.curation.site.survey.study import Survey
from pancasila.curation.site.tokens import Holder, newcomer
from pancasila.curation.site.web import Device, Site, Visit, address, redirect, shown_to
from pancasila.curation.site.words import Refused

Form = dict[str, str]


class NotSignedIn(Exception):
    """The page that sent this belongs to someone who is not the browser's current person."""


class Devices:
    def __init__(self, site: Site, survey: Survey) -> None:
        self._site, self._survey = site, survey

        def admit(request: Request, form: Annotated[Form, site.form]) -> Visit:
            return self.admit(request, form)

        self.participant: Any = Depends(admit)
        """The dependency that gives a participant's route its Visit."""
        site.app.add_exception_handler(NotSignedIn, self._say_who_is_signed_in)

    def of(self, request: Request) -> Device:
        return self._site.device(request, "participant")

    def save(self, response: Response, device: Device) -> Response:
        return self._site.remember(response, "participant", device)

    def admit(self, request: Request, form: Form) -> Visit:
        current = self.of(request).current
        if not current or shown_to(request, form) not in ("", current.tag):
            raise NotSignedIn
        return self._site.visit(request, form, current)

    def people(self, device: Device) -> dict[Holder, Participant]:
        found = {holder: self._survey.participant(holder.name) for holder in device.everyone}
        return {holder: person for holder, person in found.items() if person}

    def ticket(self, device: Device) -> Holder | None:
        people = self.people(device)
        return next((holder for holder in device.everyone if holder not in people), None)

    def with_ticket(self, device: Device) -> Device:
        if self.ticket(device):
            return device
        return Device(device.current, (newcomer(), *device.others))

    def enrol(self, visit: Visit) -> Response:
        """Sign in the person who just consented. Those who have finished leave the device."""
        holder = Holder("participant", self._survey.enrol(visit.holder.tag))
        people = self.people(self.of(visit.request))
        midway = tuple(h for h, other in people.items() if not other.has_ended and h != holder)
        return self.save(redirect(address(holder, "/")), Device(holder, midway))

    def chooser(self, request: Request, why: str | None = None, status: int = 200) -> Response:
        """The page that offers to go on as someone who has used this device, or to start anew."""
        device = self.of(request)
        people = self.people(device)
        if any(map(self._survey.invitation_stands, people.values())):
            device = self.with_ticket(device)
        current = people.get(device.current) if device.current else None
        if why in ("someone_else", "midway") and not current:
            why = "nobody"
        page = self._site.page(
            request,
            "survey/switch",
            status,
            why=why,
            current=current,
            people=people,
            ticket=self.ticket(device),
            survey=self._survey,
        )
        return self.save(page, device)

    def _say_who_is_signed_in(self, request: Request, error: Exception) -> Response:
        device = self.of(request)
        if not device.everyone:
            return self._site.refusal(request, Refused("site.need_link", 403))
        return self.chooser(request, "someone_else", 409 if device.current else 403)


def add_links(site: Site, survey: Survey, devices: Devices) -> None:
    app = site.app

    @app.get("/go/{token}")
    def follow_link(request: Request, token: str) -> Response:
        holder, device = site.tokens.holder(token), devices.of(request)
        people = devices.people(device)
        if holder and holder.role == "invitation":
            if people:
                return devices.save(redirect("/switch"), devices.with_ticket(device))
            return devices.save(redirect("/"), Device(devices.ticket(device) or newcomer()))
        if not holder and token.startswith("invitation.") and device.everyone:
            return redirect("/switch" if people else "/")  # they came before it was renewed
        if not holder or holder.role != "participant":
            return site.follow_link(request, token)
        if not survey.participant(holder.name):
            raise Refused("survey.dead_link", 403)
        before = people.get(device.current) if device.current else None
        interrupts = before and before.id != holder.name and not before.has_ended
        goal = "/switch?why=midway" if interrupts else address(holder, "/")
        return devices.save(redirect(goal), device.signed_in_as(holder))

    @app.get("/switch")
    def choose(request: Request, why: str = "") -> Response:
        if not devices.of(request).everyone:
            raise Refused("site.need_link", 403)
        return devices.chooser(request, "midway" if why == "midway" else None)

    @app.post("/switch")
    def switch(request: Request, form: Annotated[Form, site.form]) -> Response:
        device = devices.of(request)
        if not (holder := device.find(shown_to(request, form))):
            return devices.chooser(request, "stale", 409)
        return devices.save(
            site.visit(request, form, holder).redirect("/"), device.signed_in_as(holder)
        )


def add_leaving(site: Site, survey: Survey, devices: Devices) -> None:
    app = site.app

    def leave(request: Request, holder: Holder, person: Participant | None) -> Device:
        """The device without this person. It gets a ticket, unless the invitation has ended."""
        device = devices.of(request).without(holder)
        invited = not person or survey.invitation_stands(person)
        return devices.with_ticket(device) if invited else device

    def pause_page(visit: Visit, error: str | None = None) -> Response:
        if not (person := survey.participant(visit.holder.name)):
            return visit.redirect("/")
        answered, total = survey.progress(person)
        return visit.page(
            "survey/pause",
            422 if error else 200,
            person=person,
            link=site.tokens.link(site.url, visit.holder),
            minutes=survey.hold_minutes,
            all_answered=0 < answered == total,
            error=error,
        )

    def refuse_if_another_is_signed_in(device: Device, tag: str) -> None:
        if device.current in devices.people(device) and device.current != device.find(tag):
            raise NotSignedIn

    @app.get("/pause")
    def pause(visit: Annotated[Visit, devices.participant]) -> Response:
        return pause_page(visit)

    @app.post("/pause")
    def sign_out(request: Request, form: Annotated[Form, site.form]) -> Response:
        device, tag = devices.of(request), shown_to(request, form)
        refuse_if_another_is_signed_in(device, tag)
        if not (holder := device.find(tag)):
            return redirect(f"/signed-out?{urlencode({'who': tag})}")  # they already are
        visit = site.visit(request, form, holder)
        if not form.get("sure"):
            return pause_page(visit, "survey.tick")
        done = visit.redirect("/signed-out")
        return devices.save(done, leave(request, holder, survey.participant(holder.name)))

    @app.get("/signed-out")
    def signed_out(request: Request, who: str = "") -> Response:
        refuse_if_another_is_signed_in(device := devices.of(request), who)
        return devices.chooser(request, None if device.find(who) else "signed_out")

    @app.api_route("/withdraw", methods=["GET", "POST"])
    def withdraw(request: Request, form: Annotated[Form, site.form]) -> Response:
        if (tag := shown_to(request, form)) and not survey.holds(tag):
            return devices.chooser(request, "withdrawn")
        visit = devices.admit(request, form)
        if not (person := survey.participant(visit.holder.name)):
            return visit.redirect("/")
        if not form.get("sure"):
            error = "survey.tick" if request.method == "POST" else None
            context = {"person": person, "survey": survey, "error": error}
            return visit.page("survey/withdraw", 422 if error else 200, **context)
        survey.withdraw(person.id)
        device = leave(request, visit.holder, person)
        ticket = devices.ticket(device)
        return devices.save(
            visit.redirect("/withdraw"), device.signed_in_as(ticket) if ticket else device
        )
