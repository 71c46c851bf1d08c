"""What every page shares: signing in by link, CSRF checks, language and security headers."""

import hashlib
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from typing import Annotated, Any

import jinja2
from fastapi import Depends, FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.middleware.gzip import GZipMiddleware
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from pancasila.curation.site.database import Database
from pancasila.curation.site.tokens import Holder, Role, Tokens, newcomer, same
from pancasila.curation.site.words import Language, Refused, say, write_number

log = logging.getLogger(__name__)

MAX_FORM_BYTES = 200_000
_COOKIE_SECONDS = 180 * 24 * 3600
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


@dataclass(frozen=True)
class Visit:
    """A request from someone who is signed in. Its form has passed the CSRF check."""

    request: Request
    holder: Holder
    form: dict[str, str]
    csrf: str

    def page(self, template: str, status: int = 200, **context: Any) -> Response:
        return _page(self.request, template, status, csrf=self.csrf, **context)


class Site:
    def __init__(self, database: Database, url: str) -> None:
        self.url, self.tokens = url, Tokens(database)
        # Browsers share cookies between the ports of a host, so each study names its own.
        self._cookie_prefix = self.tokens.digest("cookie", "")[:8]
        self.app = app = FastAPI(
            openapi_url=None, redirect_slashes=False, on_shutdown=[database.close]
        )
        app.middleware("http")(self._finish_response)
        app.add_middleware(GZipMiddleware, compresslevel=6)
        app.get("/style.css")(_style)
        app.get("/go/{token}")(self._follow_link)
        for kind in (Refused, HTTPException, RequestValidationError, ClientDisconnect, OSError):
            app.add_exception_handler(kind, _refusal)

    def visitor(self, role: Role) -> Any:
        """The dependency that admits only this role, and gives the route its Visit."""

        def admit(request: Request, form: Annotated[dict[str, str], Depends(_form)]) -> Visit:
            if not (holder := self._signed_in(request, role)):
                raise Refused("site.need_link", 403)
            csrf = self.tokens.digest("csrf", self.tokens.issue(holder))
            if request.method == "POST" and not same(form.get("csrf", ""), csrf):
                raise Refused("site.stale_form", 403)
            return Visit(request, holder, form, csrf)

        return Depends(admit)

    def sign_in(self, response: Response, holder: Holder) -> Response:
        self._remember(response, self._cookie(holder.role), self.tokens.issue(holder))
        return response

    def sign_out(self, response: Response, role: Role) -> Response:
        response.delete_cookie(self._cookie(role))
        return response

    def _follow_link(self, request: Request, token: str) -> Response:
        """Move the token to a cookie, so that an address copied from the browser gives nothing."""
        if not (holder := self.tokens.holder(token)):
            raise Refused("site.bad_link", 403)
        if holder.role == "invitation":
            holder = self._signed_in(request, "participant") or newcomer()
        return self.sign_in(redirect("/organiser" if holder.role == "organiser" else "/"), holder)

    def _signed_in(self, request: Request, role: Role) -> Holder | None:
        holder = self.tokens.holder(request.cookies.get(self._cookie(role), ""))
        return holder if holder and holder.role == role else None

    def _cookie(self, role: Role) -> str:
        return f"{self._cookie_prefix}-{role}"

    def _remember(self, response: Response, name: str, value: str) -> None:
        secure = self.url.startswith("https:")
        response.set_cookie(name, value, _COOKIE_SECONDS, secure=secure, httponly=True)

    async def _finish_response(
        self, request: Request, respond: Callable[[Request], Awaitable[Response]]
    ) -> Response:
        response = await respond(request)
        for name, value in _HEADERS.items():
            response.headers.setdefault(name, value)
        if "lang" in request.query_params:
            self._remember(response, "lang", language(request))
        return response


def language(request: Request) -> Language:
    """Indonesian unless chosen otherwise: many Indonesians' phones are set to English."""
    return "en" if request.query_params.get("lang", request.cookies.get("lang")) == "en" else "id"


def redirect(path: str) -> Response:
    return RedirectResponse(path, 303)


async def _form(request: Request) -> dict[str, str]:
    if request.method != "POST":
        return {}
    size = request.headers.get("content-length")
    if size is None or int(size) > MAX_FORM_BYTES:
        raise Refused("site.too_long", 413)
    return {name: str(value) for name, value in (await request.form(max_files=0)).items()}


def _page(request: Request, template: str, status: int, **context: Any) -> Response:
    lang = language(request)
    html = _TEMPLATES.get_template(f"{template}.html").render(
        context, lang=lang, t=partial(say, lang), num=partial(write_number, lang)
    )
    return HTMLResponse(html, status)


def _style() -> Response:
    cache = {"Cache-Control": "max-age=31536000, immutable"}  # its address holds its version
    return Response(_STYLE, media_type="text/css", headers=cache)


def _refusal(request: Request, error: Exception) -> Response:
    if isinstance(error, OSError):
        log.error("A request failed: %s", error)
        error = Refused("site.unavailable", 503)
    elif not isinstance(error, Refused):
        error = Refused("site.not_found", getattr(error, "status_code", 404))
    home = "/organiser" if request.url.path.startswith("/organiser") else "/"
    lost = error.key in ("site.need_link", "site.bad_link")
    return _page(request, "refusal", error.status, why=error.key, home=None if lost else home)
