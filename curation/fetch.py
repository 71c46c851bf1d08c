"""Fetching pages politely: robots.txt, one request at a time a host, retries, and a cache."""

import gzip
import hashlib
import json
import logging
import re
import threading
import time
import zlib
from dataclasses import dataclass, field
from email.utils import parsedate_to_datetime
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

import httpx2
import tenacity
from protego import Protego

from pancasila.curation.config import Crawl
from pancasila.curation.links import is_web_address, resolve, same_site
from pancasila.curation.markup import all_text, decode
from pancasila.storage.folder import Folder
from pancasila.version import __version__

log = logging.getLogger(__name__)

AGENT = "pancasila"
MAX_PAGE_BYTES = 10_000_000
_MAX_REDIRECTS = 5
_LONGEST_WAIT = 300
_FAILURES_IN_A_ROW = 5
_CHALLENGE = re.compile(r"awsWafCookieDomainList|_cf_chl_opt|captcha-delivery\.com|g-recaptcha")


class Page(NamedTuple):
    url: str
    """After redirects."""
    html: str


class Gone(Exception):
    """This page cannot be had, and trying again will not change that."""


class Unavailable(Exception):
    """This page could not be had just now. The next run tries again."""


class Stopped(Unavailable):
    """Nothing more is asked of this host in this run."""


class _Busy(Unavailable):
    def __init__(self, cause: str, too_fast: bool = False) -> None:
        super().__init__(cause)
        self.too_fast = too_fast


@dataclass
class _Host:
    name: str
    delay: float
    lock: threading.Lock = field(default_factory=threading.Lock)
    robots: dict[str, Protego] = field(default_factory=dict)
    robots_lock: threading.Lock = field(default_factory=threading.Lock)
    free_at: float = 0
    failures: int = 0
    stopped: str = ""


class Fetcher:
    def __init__(self, cache: Folder, settings: Crawl, *, offline: bool = False) -> None:
        self._cache, self._settings, self._offline = cache / "v1", settings, offline
        self._hosts: dict[str, _Host] = {}
        self._closed = threading.Event()
        about = "; ".join(filter(None, ["research crawler", settings.contact]))
        agent = f"{AGENT}/{__version__} ({about})"
        self._client = httpx2.Client(headers={"User-Agent": agent}, timeout=settings.timeout)

    def get(self, url: str) -> Page:
        name = _cache_name(url)
        try:
            return Page(**json.loads(gzip.decompress(self._cache.read(name))))
        except (OSError, EOFError, ValueError, zlib.error):  # absent or torn
            if self._offline:
                raise Unavailable("not fetched yet") from None
        page = self._follow(url, obey=True)
        self._cache.write(name, gzip.compress(json.dumps(page._asdict()).encode()))
        return page

    def forget(self, url: str) -> None:
        """The page was not what was asked for, so the next run should fetch it again."""
        self._cache.delete(_cache_name(url))

    def close(self) -> None:
        """Threads that wait for their turn give up at once."""
        self._closed.set()
        self._client.close()

    def _follow(self, url: str, obey: bool) -> Page:
        for _ in range(_MAX_REDIRECTS + 1):
            if not is_web_address(url):
                raise Gone("not a web address")
            if obey and not self._rules(url).can_fetch(url, AGENT):
                raise Gone("forbidden by robots.txt")
            location, html = self._request(url)
            if location is None:
                return Page(url, html)
            if not same_site(url, location):
                raise Gone("redirects to another site")
            url = location
        raise Gone("too many redirects")

    def _rules(self, url: str) -> Protego:
        address, host = urljoin(url, "/robots.txt"), self._host(url)
        with host.robots_lock:
            if address not in host.robots:
                try:
                    text = self._follow(address, obey=False).html
                except Gone as error:
                    if not str(error).startswith("HTTP 4"):
                        raise _stop(host, f"has a robots.txt that {error}") from None
                    text = ""
                except Unavailable as error:  # unknown rules allow nothing (RFC 9309)
                    raise _stop(host, f"gave no robots.txt ({error})") from None
                rules = host.robots[address] = Protego.parse(text.removeprefix("\ufeff"))
                slower = max(0, (rules.crawl_delay(AGENT) or 0) - host.delay)
                host.delay, host.free_at = host.delay + slower, host.free_at + slower
            return host.robots[address]

    def _host(self, url: str) -> _Host:
        name = urlsplit(url).netloc.lower()
        return self._hosts.setdefault(name, _Host(name, 1 / self._settings.requests_per_second))

    def _request(self, url: str) -> tuple[str | None, str]:
        """Where the page redirects to, or its text."""
        host = self._host(url)
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(_Busy),
            stop=tenacity.stop_after_attempt(self._settings.retries + 1),
            wait=tenacity.wait_exponential(multiplier=host.delay, max=60),
            sleep=lambda seconds: self._wait(time.monotonic() + seconds),
            reraise=True,
        )
        with host.lock:
            try:
                answer = retrying(self._request_once, url, host)
            except _Busy as error:
                host.failures += 1
                if error.too_fast or host.failures >= _FAILURES_IN_A_ROW:
                    raise _stop(host, f"keeps failing ({error})") from None
                raise
            host.failures = 0
            return answer

    def _request_once(self, url: str, host: _Host) -> tuple[str | None, str]:
        if host.stopped:
            raise Stopped(host.stopped)
        self._wait(host.free_at)
        try:
            with self._client.stream("GET", url) as reply:
                text = _read(reply, time.monotonic() + self._settings.timeout)
        except (httpx2.InvalidURL, UnicodeError):
            raise Gone("not a web address") from None
        except httpx2.HTTPError as error:
            raise _Busy(type(error).__name__) from None
        finally:
            host.free_at = time.monotonic() + host.delay
        status = reply.status_code
        if _is_challenge(reply, text):
            raise _stop(host, "answered with a bot challenge, which is never worked around")
        if status in (401, 403, 451):
            raise _stop(host, f"refuses this crawler (HTTP {status}), which is never worked around")
        if status in (408, 429) or status >= 500:
            if (wait := _retry_after(reply)) > _LONGEST_WAIT:
                raise _stop(host, f"asks us to stay away for {wait / 60:.0f} minutes")
            host.free_at = max(host.free_at, time.monotonic() + wait)
            raise _Busy(f"HTTP {status}", too_fast=status == 429)
        if reply.has_redirect_location:
            return resolve(url, reply.headers["Location"]), ""
        if status >= 400:
            raise Gone(f"HTTP {status}")
        if status != 200:
            raise _Busy(f"HTTP {status}")
        return None, text

    def _wait(self, until: float) -> None:
        if self._closed.wait(max(0, until - time.monotonic())):
            raise Stopped("interrupted")


def _stop(host: _Host, cause: str) -> Stopped:
    if not host.stopped:
        host.stopped = f"{host.name} {cause}"
        log.warning("%s. The crawl of this host has stopped.", host.stopped)
    return Stopped(host.stopped)


def _read(reply: httpx2.Response, deadline: float) -> str:
    body = bytearray()
    for chunk in reply.iter_bytes():
        body += chunk
        if len(body) > MAX_PAGE_BYTES:
            raise Gone(f"is larger than {MAX_PAGE_BYTES:,} bytes")
        if time.monotonic() > deadline:
            raise httpx2.ReadTimeout("the page came too slowly")
    return decode(bytes(body))


def _is_challenge(reply: httpx2.Response, text: str) -> bool:
    """A challenge may come as a 2xx. An article that only mentions one has text of its own."""
    if "x-amzn-waf-action" in reply.headers or reply.headers.get("cf-mitigated") == "challenge":
        return True
    return bool(_CHALLENGE.search(text)) and (reply.status_code != 200 or len(all_text(text)) < 300)


def _retry_after(reply: httpx2.Response) -> float:
    wait = reply.headers.get("Retry-After", "")
    try:
        return (
            int(wait) if wait.isdigit() else parsedate_to_datetime(wait).timestamp() - time.time()
        )
    except ValueError:
        return 0


def _cache_name(url: str) -> str:
    return f"{hashlib.sha256(url.encode()).hexdigest()[:32]}.json.gz"
