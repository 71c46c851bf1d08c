"""Titles from an outlet's date index."""

from collections.abc import Iterable
from datetime import date

from lxml.html import HtmlElement

from pancasila.curation.fetch import Fetcher, Gone, Page, Stopped, Unavailable
from pancasila.curation.links import canonical, resolve, same_site
from pancasila.curation.markup import next_page, parse, select
from pancasila.curation.outlet import Index
from pancasila.curation.rows import Row, one_line
from pancasila.curation.titles import MAX_TITLE_LENGTH
from pancasila.errors import InputError

MAX_PAGES_A_DAY = 1000


def crawl_titles(days: Iterable[date], index: Index, fetcher: Fetcher) -> list[Row]:
    """All of these days or none: dedupe would keep other titles from a part of them."""
    rows: list[Row] = []
    failed = []
    for day in days:
        try:
            rows += _crawl_day(day, index, fetcher)
        except Stopped:
            raise
        except Unavailable as error:
            failed.append(f"{day} ({error})")
    if failed:
        raise Unavailable(f"the index failed on {len(failed)} of the days, first on {failed[0]}")
    return rows


def _crawl_day(day: date, index: Index, fetcher: Fetcher) -> list[Row]:
    url: str | None = index.url.format(date=day, page=1)
    rows: list[Row] = []
    visited: set[str] = set()
    while url:
        if url in visited or len(visited) == MAX_PAGES_A_DAY:
            raise InputError(f"{url}: the pages of {day} never end; check next under [index]")
        visited.add(url)
        try:
            page = fetcher.get(url)
        except Gone as error:
            raise InputError(f"{url}: {error}; check url under [index]") from None
        tree = parse(page.html)
        found = [_read_link(link, page, day, index) for link in select(tree, index.link)]
        if not any(row["title"] and row["url"] for row in found) and not select(tree, index.empty):
            fetcher.forget(url)
            raise InputError(
                f"{url}: no titles on this page. If the layout has changed, set link and title "
                "under [index]; if the day has no news, set empty to what marks such a page"
            )
        rows += found
        url = next_page(tree, page.url, index.next)
    return rows


def _read_link(link: HtmlElement, page: Page, day: date, index: Index) -> Row:
    url = canonical(resolve(page.url, link.get("href", ""))) if link.get("href") else ""
    heading = next(iter(select(link, index.title)), link)
    return {
        "title": one_line(heading.text_content())[:MAX_TITLE_LENGTH],
        "url": url or None,
        "date": day.isoformat(),
        "origin": page.url,
        "dropped": None if same_site(page.url, url) else "links to another site",
    }
