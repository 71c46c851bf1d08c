"""The body of each title's article, from a file of bodies or from its pages."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar
from urllib.parse import urlsplit

from lxml import html

from pancasila.curation.config import Articles
from pancasila.curation.fetch import Fetcher, Gone, Stopped, Unavailable
from pancasila.curation.links import canonical, is_web_address, with_query
from pancasila.curation.markup import main_text, next_page, parse, select
from pancasila.curation.rows import Row, one_line, unescape
from pancasila.curation.titles import TITLE, URL, origin_of
from pancasila.errors import InputError
from pancasila.tables import read_table

BODY = ("article", "body", "text", "content", "isi", "isi berita", "teks", "konten", "artikel")
COLUMNS = ("article", "article_origin")
MAX_PAGES = 50
_PROBES_A_HOST = 5
_THREADS = 8

T = TypeVar("T")
U = TypeVar("U")


class ArticleSource:
    def __init__(self, settings: Articles, fetcher: Fetcher) -> None:
        self._settings, self._fetcher = settings, fetcher
        self._fetches = settings.file is None if settings.fetch is None else settings.fetch
        self.bodies = _read_bodies(settings.file) if settings.file else {}

    def add_articles(self, rows: Sequence[Row]) -> Iterator[Row]:
        return _in_threads(self._with_article, rows)

    def why_no_article(self, row: Row) -> str | None:
        """Why this title has no article, where that is known without fetching."""
        if self._saved(row) or (self._fetches and row["url"]):
            return None
        return "no article: " + ("not in the file" if self._settings.file else "no url")

    def check(self, rows: Sequence[Row], dry_run: bool = False) -> dict[str, str]:
        """Raise unless some article can be had. Returns, by id, the titles of hosts that stopped.

        Fetches until each host has given one article, which as a rule is one page a host.
        """
        by_host: dict[str, list[Row]] = defaultdict(list)
        for row in sorted(rows, key=lambda row: row["id"]):  # ids are hashes: a fixed shuffle
            if not self.why_no_article(row):
                by_host["" if self._saved(row) else urlsplit(row["url"]).netloc].append(row)
        if dry_run and by_host:
            return {}
        errors = dict(zip(by_host, _in_threads(self._probe, by_host.values()), strict=True))
        if all(errors.values()):
            if passing := [error for error in errors.values() if isinstance(error, Unavailable)]:
                raise Unavailable(f"no article can be had, so nothing was classified: {passing[0]}")
            cause = next(iter(errors.values()), None) or (
                "no title is in the file of bodies" if self.bodies else "the titles have no url"
            )
            raise InputError(
                f"no article can be had, so nothing was classified ({cause}). Under [articles], "
                "give a file of bodies, mend the selectors, or set check = false"
            )
        return {
            row["id"]: f"no article: {error}"
            for host, error in errors.items()
            if isinstance(error, Stopped)
            for row in by_host[host]
        }

    def _probe(self, rows: Sequence[Row]) -> Exception | None:
        failure = None
        for row in rows[:_PROBES_A_HOST]:
            try:
                self._article(row)
            except (Gone, Unavailable) as error:
                failure = error
            else:
                return None
        return failure

    def _with_article(self, row: Row) -> Row:
        if cause := self.why_no_article(row):
            return row | {"dropped": cause}
        try:
            return row | self._article(row)
        except Gone as error:
            return row | {"dropped": f"no article: {error}"}
        except Unavailable as error:
            return row | {"missing": str(error)}

    def _article(self, row: Row) -> Row:
        body, origin = self._saved(row) or self._fetch(row["url"])
        article = clean(body, self._settings)
        if len(article) < self._settings.min_characters:
            if not self._saved(row):  # it may have been an error page
                self._fetcher.forget(with_query(row["url"], self._settings.whole))
            raise Gone(f"only {len(article)} characters of text in {origin}")
        return {"article": article, "article_origin": origin}

    def _saved(self, row: Row) -> tuple[str, str] | None:
        return self.bodies.get(_url_key(row["url"] or "")) or self.bodies.get(row["title"].lower())

    def _fetch(self, url: str) -> tuple[str, str]:
        page = self._fetcher.get(with_query(url, self._settings.whole))
        origin, path = page.url, urlsplit(page.url).path.rstrip("/").removesuffix(".html")
        texts: dict[str, str] = {}
        while len(texts) < MAX_PAGES:
            tree = parse(page.html)
            following = next_page(tree, page.url, self._settings.next)
            texts[page.url] = extract(tree, self._settings)
            if not following or following in texts or not urlsplit(following).path.startswith(path):
                # A later page may repeat what the whole-article page already had.
                lines = (line for text in texts.values() for line in text.split("\n"))
                return "\n".join(dict.fromkeys(lines)), origin
            page = self._fetcher.get(following)
        raise Gone(f"more than {MAX_PAGES} pages")


def extract(tree: html.HtmlElement, settings: Articles) -> str:
    """The main text of a page. Where the body's selector finds nothing, the extractor decides."""
    if bodies := select(tree, settings.body):
        tree = parse("<article></article>")
        for body in bodies:
            body.tail = None
            if not any(parent in bodies for parent in body.iterancestors()):
                tree.find(".//article").append(body)
    for element in select(tree, settings.remove):
        if element.getparent() is not None and element not in bodies:
            element.drop_tree()
    return main_text(tree)


def clean(text: str, settings: Articles) -> str:
    text = unescape(text).replace("\xa0", " ").replace("\r\n", "\n")
    for pattern in (*settings.boilerplate, *settings.more_boilerplate):
        text = re.sub(pattern, " ", text)
    return "\n".join(filter(None, map(one_line, text.split("\n"))))


def _read_bodies(source: str) -> dict[str, tuple[str, str]]:
    """Each body and its place in the file, under its address and under its title."""
    table = read_table(source, (*BODY, *URL, *TITLE))
    body, url = table.find(*BODY) or table.require(*BODY[:3]), table.find(*URL)
    title = table.find(*TITLE) if url else table.find(*TITLE) or table.require("url", "title")
    bodies: dict[str, tuple[str, str]] = {}
    for row in table.rows:
        keys = [
            url and _url_key(row.text(url)),
            title and one_line(unescape(row.text(title))).lower(),
        ]
        for key in filter(None, keys if row.text(body) else []):
            bodies.setdefault(key, (row.text(body), origin_of(row)))
    return bodies


def _url_key(url: str) -> str:
    if not is_web_address(url):
        return ""
    return with_query(canonical(url), "page=all").partition("://")[2]


def _in_threads(function: Callable[[T], U], items: Iterable[T]) -> Iterator[U]:
    """Hosts are fetched side by side; the fetcher takes each host's requests in turn."""
    pool = ThreadPoolExecutor(_THREADS)
    try:
        yield from pool.map(function, items)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
