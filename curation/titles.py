"""Titles from a file, as people save them."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from pancasila import tables
from pancasila.curation.dates import date_in, read_dates
from pancasila.curation.links import canonical, is_web_address
from pancasila.curation.rows import FATE, Row, one_line, to_table, unescape
from pancasila.errors import InputError
from pancasila.framework import Framework, load_framework
from pancasila.framework.scripts import count_words

TITLE = ("title", "judul", "headline", "judul berita", "judul artikel", "titles", "news title")
URL = ("url", "link", "tautan", "href", "link berita", "article url")
DATE = ("date", "tanggal", "tanggal upload", "tanggal terbit", "published", "publish date", "tgl")
COLUMNS = ("id", "title", "url", "date", "origin", *FATE)
MAX_TITLE_LENGTH = 1000
_IMAGE = re.compile(
    r"\.(jpe?g|png|gif|webp|avif|svg)\b|//(img|images?|assets?|cdn)\b", re.IGNORECASE
)


@dataclass(frozen=True)
class TitleFile:
    table: tables.Table
    column: str
    language: str
    """Of the months' names in its dates, besides English."""

    def titles(self) -> pa.Table:
        """The columns `title` and `date`."""
        titles = []
        for row in self.table.rows:
            title = row.text(self.column)
            if len(title) > MAX_TITLE_LENGTH:
                raise row.error(f"a title may have at most {MAX_TITLE_LENGTH:,} characters")
            titles.append(one_line(unescape(title)))
        dates = read_dates(self._texts(*DATE), self.table.source, self.language)
        dates = [day or date_in(url) for day, url in zip(dates, self._texts(*URL), strict=True)]
        return pa.table([titles, dates], pa.schema({"title": pa.string(), "date": pa.string()}))

    def rows(self) -> list[Row]:
        rows = []
        for row, read, url in zip(
            self.table.rows, self.titles().to_pylist(), self._texts(*URL), strict=True
        ):
            address = url if is_web_address(url) else None
            rows.append(read | {"url": address, "origin": origin_of(row)})
        return rows

    @property
    def names(self) -> dict[str, str]:
        """The file's columns, and their names once the titles' is called `title`."""
        return {name: "title" if name == self.column else name for name in self.table.columns}

    def _texts(self, *aliases: str) -> list[str]:
        column = self.table.find(*aliases)
        return [row.text(column) if column else "" for row in self.table.rows]


def read_titles(source: str | Path, framework: Framework | None = None) -> TitleFile:
    table = tables.read_table(source, (*TITLE, *URL, *DATE))
    column = table.find(*TITLE)
    if column is None and any(map(_is_a_cell, table.columns)):
        raise InputError(
            f"{table.source} has no header. Add a first line that names its columns: "
            f"{','.join(_likely_header(table.columns))}"
        )
    if column is None and len(table.columns) == 1:
        column = table.columns[0]
    if not table.rows:
        raise InputError(f"{table.source} holds no titles")
    column = column or table.require(*TITLE[:3])
    return TitleFile(table, column, load_framework(framework).language)


def _is_a_cell(name: str) -> bool:
    return count_words(name) > 3 or is_web_address(name) or bool(date_in(name))


def _likely_header(cells: Sequence[str]) -> list[str]:
    """A name for each cell of a first row. Of several links, the article's is not a picture's."""
    names = [f"other{place}" for place in range(1, len(cells) + 1)]
    links = [place for place, cell in enumerate(cells) if is_web_address(cell)]
    dates = [place for place, cell in enumerate(cells) if place not in links and date_in(cell)]
    if links:
        names[min(links, key=lambda place: bool(_IMAGE.search(cells[place])))] = "url"
    if dates:
        names[dates[0]] = "date"
    others = [place for place in range(len(cells)) if place not in (*links, *dates)]
    if others:
        names[next((p for p in others if count_words(cells[p]) > 2), others[-1])] = "title"
    return names


def origin_of(row: tables.Row) -> str:
    return f"{Path(row.source).name}, row {row.number}"


def title_stage(rows: list[Row], skip: Sequence[str]) -> pa.Table:
    """Give each row an id that other rows cannot change, and drop blanks and repeats."""
    seen = set()
    for row in rows:
        row["url"] = row["url"] and canonical(row["url"])
        facts = f"{row['title']}\n{row['url'] or row['date']}"
        row["id"] = hashlib.sha256(facts.encode()).hexdigest()[:16]
        if not row["title"]:
            row["dropped"] = "no title"
        elif row["url"] and any(re.search(pattern, row["url"]) for pattern in skip):
            row["dropped"] = "skipped address"
        elif not row.get("dropped"):
            row["dropped"] = "listed twice" if row["id"] in seen else None
            seen.add(row["id"])
    return to_table(rows, COLUMNS)
