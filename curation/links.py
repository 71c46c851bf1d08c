"""Web addresses, as they come from pages and files that nobody has checked."""

import re
from urllib.parse import urljoin, urlsplit

_TRACKING = re.compile(r"(utm_\w+|source|jxrecoid|fbclid|gclid)=")
_SHARED_SUFFIX = re.compile(r"\.(ac|co|com|edu|go|gob|gov|my|ne|net|or|org|web)\.\w\w$")


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
        _ = parts.port  # raises on a bad one
    except ValueError:
        return False
    plain = url.isprintable() and not re.search(r"[@\\\s]", parts.netloc)
    return parts.scheme in ("http", "https") and bool(parts.hostname) and plain


def resolve(page: str, link: str) -> str:
    """A link on a page as a whole address; empty where it is none."""
    try:
        url = urljoin(page, link.strip())
    except ValueError:
        return ""
    return url if is_web_address(url) else ""


def canonical(url: str) -> str:
    """Without the fragment, and without the tracking that feeds and share buttons add."""
    parts = urlsplit(url)
    query = "&".join(pair for pair in parts.query.split("&") if not _TRACKING.match(pair))
    return parts._replace(query=query, fragment="").geturl()


def with_query(url: str, pair: str) -> str:
    """With `name=value` in place of any other value for that name."""
    parts, name = urlsplit(url), pair.partition("=")[0]
    others = [each for each in parts.query.split("&") if each.partition("=")[0] not in ("", name)]
    return parts._replace(query="&".join(filter(None, [*others, pair]))).geturl()


def same_site(url: str, other: str) -> bool:
    """A page may lead the crawler to its outlet's other hosts, and nowhere else."""
    return _domain(url) == _domain(other)


def _domain(url: str) -> str:
    host = urlsplit(url).hostname or ""
    if not host[-1:].isalpha():  # an IP address
        return host
    return ".".join(host.split(".")[-3 if _SHARED_SUFFIX.search(host) else -2 :])
