"""Finding things in a page by the CSS selectors of the config."""

import warnings
from functools import cache

from lxml import html
from lxml.cssselect import CSSSelector

from pancasila.curation.links import resolve, same_site

with warnings.catch_warnings(action="ignore"):  # of SOCKS proxies, for a downloader we do not use
    import trafilatura


def decode(body: bytes) -> str:
    return str(trafilatura.utils.decode_file(body))


def all_text(page: str) -> str:
    return str(trafilatura.html2txt(page))


def main_text(tree: html.HtmlElement) -> str:
    return trafilatura.extract(tree, favor_recall=True, include_comments=False) or ""


def parse(text: str) -> html.HtmlElement:
    """Even an empty page gives a tree."""
    return html.document_fromstring(f"{text}<p>".encode(), html.HTMLParser(encoding="utf-8"))


def select(tree: html.HtmlElement, css: str) -> list[html.HtmlElement]:
    return list(_compiled(css)(tree)) if css else []


def next_page(tree: html.HtmlElement, url: str, css: str) -> str | None:
    for link in select(tree, css):
        target = resolve(url, link.get("href", "")).partition("#")[0]
        if target != url and same_site(url, target):
            return target
    return None


@cache
def _compiled(css: str) -> CSSSelector:
    return CSSSelector(css, translator="html")
