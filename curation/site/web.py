"""What every page shares: signing in by link, binding forms to people, language and headers."""

import hashlib
import logging
import secrets
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from typing import Annotated, Any, NamedTuple
from urllib.parse import urlencode

import jinja2
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from pancasila.curation.site.database import Database
from pancasila.curation.site.tokens import Holder, Role, Tokens, same
from pancasila.curation.site.words import Refused, Wording

log = logging.getLogger(__name__)

MAX_FORM_BYTES = 200_000
_COOKIE_SECONDS = 180 * 24 * 3600
_MOST_IN_A_COOKIE = 40  # browsers drop a cookie past 4 kB
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src data:; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-Robots-Tag": "noindex",
    "Cache-Control": "no-store",
}
_STYLE = (files(__package__) / "style.css").read_bytes()
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.globals["style_version"] = hashlib.sha256(_STYLE).hexdigest()[:8]


class Device(NamedTuple):
    """Whose tokens one browser holds, for one role."""

    current: Holder | None
    others: tuple[Holder, ...] = ()
    """Not signed in, but able to come back on this browser."""

    @property
    def everyone(self) -> list[Holder]:
        return [holder for holder in (self.current, *self.others) if holder]

    def find(self, tag: str) -> Holder | None:
        return next((holder for holder in self.everyone if holder.tag == tag), None)

    def signed_in_as(self, holder: Holder) -> "Device":
        return Device(holder, tuple(other for other in self.everyone if other != holder))

    def without(self, *holders: Holder) -> "Device":
        current = None if self.current in holders else self.current
        return Device(current, tuple(other for other in self.others if other not in holders))


@dataclass(frozen=True)
class Visit:
    """A request from the person whom its page was shown to. Its form passed the CSRF check."""

    site: "Site"
    request: Request
    holder: Holder
    form: dict[str, str]

    def page(self, template: str, status: int = 200, **context: Any) -> Response:
        own = {"holder": self.holder, "at": partial(address, self.holder)}
        return self.site.page(self.request, template, status, **own, **context)

    def redirect(self, path: str) -> Response:
        return redirect(address(self.holder, path))


class Site:
    def __init__(
        self, database: Database, url: str, wording: Wording, max_form_bytes: int = MAX_FORM_BYTES
    ) -> None:
        self.url, self.tokens, self.wording = url, Tokens(database), wording
        self._kind, self._max_form_bytes = database.kind, max_form_bytes
        # Browsers share cookies between the ports of a host, so each study names its own.
        self._cookie_prefix = self.tokens.digest("cookie", "")[:8]
        self.app = app = FastAPI(
            openapi_url=None, redirect_slashes=False, on_shutdown=[database.close]
        )
        self.form: Any = Depends(self._read_form)
        app.middleware("http")(self._finish_response)
        app.add_middleware(GZipMiddleware, compresslevel=6)
        app.get("/style.css")(_style)
        app.get("/clear.css")(self._clear_cache)
        for kind in (Refused, HTTPException, RequestValidationError, ClientDisconnect, OSError):
            app.add_exception_handler(kind, self.refusal)

    def visitor(self, role: Role) -> Any:
        """The dependency that admits only this role, and gives the route its Visit."""

        def admit(request: Request, form: Annotated[dict[str, str], self.form]) -> Visit:
            if not (holder := self.device(request, role).current):
                raise Refused("site.need_link", 403)
            return self.visit(request, form, holder)

        return Depends(admit)

    def visit(self, request: Request, form: dict[str, str], holder: Holder) -> Visit:
        if shown_to(request, form) not in ("", holder.tag):
            raise Refused("site.someone_else", 409)
        if request.method == "POST" and not same(form.get("csrf", ""), self.csrf(request, holder)):
            form["csrf"] = self.csrf(request, holder)  # for a refusal that offers to send it again
            raise Refused("site.stale_form", 403)
        return Visit(self, request, holder, form)

    def csrf(self, request: Request, holder: Holder) -> str:
        """The token for this person's forms. Where links are renewed, it follows the browser."""
        browser = request.cookies.get(self._cookie(f"{holder.role}-browser"))
        secret = f"{holder.claim} {browser}" if browser else self.tokens.issue(holder)
        return self.tokens.digest("csrf", secret)

    def follow_link(self, request: Request, token: str) -> Response:
        """Move the token to a cookie, so that an address copied from the browser gives nothing."""
        if not (holder := self.tokens.holder(token)):
            raise Refused("site.bad_link", 403)
        response = redirect("/organiser" if holder.role == "organiser" else "/")
        browser = self._cookie(f"{holder.role}-browser")
        self._set_cookie(response, browser, request.cookies.get(browser) or secrets.token_hex(16))
        before = request.cookies.get(self._cookie(holder.role))
        if before and before.rpartition(".")[0] != holder.claim:
            self._set_cookie(response, self._cookie("changed"), "yes")
        return self.remember(response, holder.role, Device(holder))

    def device(self, request: Request, role: Role) -> Device:
        tokens = request.cookies.get(self._cookie(role), "").split("~")
        held = map(self.tokens.holder, tokens[:_MOST_IN_A_COOKIE])
        current, *others = (each if each and each.role == role else None for each in held)
        return Device(current, tuple(filter(None, others)))

    def remember(self, response: Response, role: Role, device: Device) -> Response:
        holders = (device.current, *device.others)[:_MOST_IN_A_COOKIE]
        tokens = "~".join(self.tokens.issue(holder) if holder else "" for holder in holders)
        self._set_cookie(response, self._cookie(role), tokens)
        return response

    def language(self, request: Request) -> str:
        """The chosen language, or the framework's. The browser's own is often just English."""
        chosen = request.query_params.get("lang", request.cookies.get("lang", ""))
        return chosen if chosen in self.wording.languages else self.wording.default

    def page(self, request: Request, template: str, status: int = 200, **context: Any) -> Response:
        wording, lang = self.wording, self.language(request)
        html = _TEMPLATES.get_template(f"{template}.html").render(
            {"holder": None, "person": None} | context,
            lang=lang,
            wording=wording,
            person_changed=self._cookie("changed") in request.cookies,
            t=partial(wording.say, lang),
            num=partial(wording.number, lang),
            csrf=partial(self.csrf, request),
            in_language=lambda code: "?" + urlencode({**request.query_params, "lang": code}),
        )
        return HTMLResponse(html, status)

    def refusal(self, request: Request, error: Exception) -> Response:
        if isinstance(error, OSError):
            log.error("A request failed: %s", error)
            error = Refused("site.unavailable", 503)
        elif not isinstance(error, Refused):
            error = Refused("site.not_found", getattr(error, "status_code", 404))
        home = "/organiser" if request.url.path.startswith("/organiser") else "/"
        lost = error.key in ("site.need_link", "site.bad_link", "survey.dead_link")
        form = getattr(request.state, "form", {})
        # Only proofreaders type, and they get their typing back.
        template = "review/unsaved" if self._kind == "review" and "comment" in form else "refusal"
        context = {"why": error.key, "home": None if lost else home, "form": form}
        return self.page(request, template, error.status, **context)

    async def _read_form(self, request: Request) -> dict[str, str]:
        if request.method != "POST":
            return {}
        size = request.headers.get("content-length")
        if size is None or int(size) > self._max_form_bytes:
            raise Refused("site.too_long", 413)
        sent = await request.form(max_files=0, max_part_size=self._max_form_bytes)
        request.state.form = form = {name: str(value) for name, value in sent.items()}
        return form

    def _clear_cache(self) -> Response:
        """Make the browser forget the last person's pages, which Back would show.

        The first page after a change of person loads this. On the link's own response the header
        would come too early, before the page that is being left has been put aside.
        """
        response = Response(media_type="text/css", headers={"Clear-Site-Data": '"cache"'})
        self._set_cookie(response, self._cookie("changed"), "")
        return response

    def _cookie(self, name: str) -> str:
        return f"{self._cookie_prefix}-{name}"

    def _set_cookie(self, response: Response, name: str, value: str) -> None:
        secure, seconds = self.url.startswith("https:"), _COOKIE_SECONDS if value else 0
        response.set_cookie(name, value, seconds, secure=secure, httponly=True)

    async def _finish_response(
        self, request: Request, respond: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = await respond(request)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        if "lang" in request.query_params:
            self._set_cookie(response, "lang", self.language(request))
        return response


def shown_to(request: Request, form: dict[str, str]) -> str:
    """The tag of the person whose page sent this. Empty for an address that was typed."""
    return form.get("who") or request.query_params.get("who", "")


def address(holder: Holder, path: str) -> str:
    """Bind an address to a person, so that Back or a reload never shows another's page."""
    return f"{path}?who={holder.tag}"


def redirect(path: str) -> Response:
    return RedirectResponse(path, 303)


def _style() -> Response:
    cache = {"Cache-Control": "max-age=31536000, immutable"}  # its address holds its version
    return Response(_STYLE, media_type="text/css", headers=cache)
