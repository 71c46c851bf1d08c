from datetime import date

import pytest

from pancasila.curation.crawl import crawl_titles
from pancasila.curation.dates import read_dates
from pancasila.curation.fetch import Unavailable
from pancasila.curation.rows import kept
from pancasila.curation.titles import read_titles, title_stage
from pancasila.curation.wording import wording_of
from pancasila.errors import InputError
from tests.stand_ins.news import Answer, Story

DAYS = [date(2024, 1, 31), date(2024, 2, 1)]


def crawl(site, fetcher, days=DAYS, **index):
    outlet = wording_of().outlet
    index = outlet.index.model_copy(update={"url": site.index_url} | index)
    return title_stage(crawl_titles(days, index, fetcher), outlet.titles.skip).to_pylist()


def test_every_page_of_every_day_is_read(site, new_fetcher):
    site.stories = [Story(f"Judul <{n}> & lain", str(DAYS[n > 6])) for n in range(9)]
    rows = crawl(site, new_fetcher())
    assert [(row["title"], row["date"], row["url"], row["dropped"]) for row in rows] == [
        (story.title, story.day, site.address(story), None) for story in site.stories
    ]
    assert rows[6]["origin"].endswith("date=2024-01-31&page=3")


def test_a_page_without_titles_is_an_error_and_is_not_cached(site, new_fetcher):
    site.stories = [Story("Satu", "2024-01-31")]
    with pytest.raises(InputError, match="date=2024-02-01&page=1: no titles"):
        crawl(site, new_fetcher())
    site.stories.append(Story("Dua", "2024-02-01"))
    assert len(crawl(site, new_fetcher())) == 2


def test_a_failed_day_fails_the_crawl_and_only_it_is_fetched_again(site, new_fetcher):
    site.stories = [Story("Satu", "2024-01-31"), Story("Dua", "2024-02-01")]
    site.intercept = lambda path: Answer(status=500) if "01-31" in path else None
    with pytest.raises(Unavailable, match="2024-01-31"):
        crawl(site, new_fetcher())
    site.intercept = lambda path: None
    assert len(crawl(site, new_fetcher())) == 2
    assert site.asked["/?site=all&date=2024-02-01&page=1"] == 1


def test_another_outlet_takes_a_few_settings(site, new_fetcher):
    pages = {
        "/arsip/31-01-2024": '<li><a href="/n/1?utm_source=x">Satu</a><li><a href="/watch/7">Klip'
        '</a><li><a href="/n/1">Satu</a><li><a href="https://iklan.example/">Iklan</a>',
        "/arsip/01-02-2024": '<p class="kosong">Tidak ada berita</p>',
    }
    site.intercept = lambda path: Answer(pages[path]) if path in pages else None
    url = site.url + "/arsip/{date:%d-%m-%Y}"
    rows = crawl(site, new_fetcher(), url=url, link="li a", empty=".kosong")
    assert rows[0]["url"] == f"{site.url}/n/1"
    causes = [None, "skipped address", "listed twice", "links to another site"]
    assert [row["dropped"] for row in rows] == causes


def test_pages_that_lead_in_a_circle_are_an_error(site, new_fetcher):
    page = '<a class="t" href="/n/1">Satu</a><a class="n" href="/{}">Next</a>'
    site.intercept = lambda path: Answer(page.format("b" if path == "/a" else "a"))
    with pytest.raises(InputError, match="never end"):
        crawl(site, new_fetcher(), link=".t", next=".n")


def test_the_default_selectors_read_a_real_index_card(site, new_fetcher, shared):
    card = (shared / "data/kompas/index_card_2024-12-26.html").read_text()
    card = card.replace("https://nasional.kompas.com", site.url)
    site.intercept = lambda path: Answer(card) if "date" in path else None
    (row,) = crawl(site, new_fetcher(), DAYS[:1])
    assert row["title"].startswith("Donny Tri") and row["title"].endswith("Harun Masiku")
    assert row["url"].startswith(f"{site.url}/read/2024/12/26/") and not row["dropped"]


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", 'title\n"Warga, Lurah Berdamai"\nHarga A & B Naik\n'),
        ("a.csv", "\ufeffEkspor\n\nNo;JUDUL\n1;Warga, Lurah  Berdamai\n;\n2;Harga A & B Naik"),
        ("a.csv", "name\nWarga, Lurah Berdamai\nHarga A &amp; B Naik\n"),
        ("a.txt", "Warga, Lurah Berdamai\r\n\r\nHarga A & B Naik\r\n"),
        ("a.jsonl", '{"headline": "Warga, Lurah Berdamai"}\n{"headline": "Harga A & B Naik"}'),
    ],
)
def test_a_file_gives_the_same_titles_however_it_was_saved(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    titles = read_titles(tmp_path / name).titles()["title"].to_pylist()
    assert titles == ["Warga, Lurah Berdamai", "Harga A & B Naik"]


@pytest.mark.parametrize("header", ["", "title\n"])
@pytest.mark.parametrize(
    "title", ["Film: Sinopsis, Judul, dan Pemain", "CPNS, Tanggal, Link, Cara"]
)
def test_a_headline_that_holds_a_columns_name_is_no_header(tmp_path, header, title):
    titles = ["Banjir di kota tua", title, "Harga beras naik"]
    (tmp_path / "a.txt").write_text(header + "\n".join(titles))
    assert read_titles(tmp_path / "a.txt").titles()["title"].to_pylist() == titles


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a,b\n1,2\n", 'no column "title"'),
        ("Warga dan Lurah Akhirnya Berdamai\nHarga Naik\n", "no header"),
        (
            "0,Warga Tolak Relokasi,https://berita.example/a,2025-01-02\n1,Harga Turun,,\n",
            "no header.* other1,title,url,date",
        ),
        ("市政府宣布明年将提高最低工资\n工人抗议\n", "no header.*: title"),
        ("title\n", "no titles"),
        (f"title\nSatu\n{'a' * 1001}\n", "row 3"),
    ],
)
def test_a_file_that_cannot_be_read_says_why(tmp_path, content, cause):
    (tmp_path / "a.csv").write_text(content)
    with pytest.raises(InputError, match=cause):
        read_titles(tmp_path / "a.csv").titles()


def test_real_files_are_read_with_their_dates_and_addresses(shared):
    for path in (shared / "data/titles/as-saved").iterdir():
        rows = kept(title_stage(read_titles(path).rows(), ())).to_pylist()
        assert len(rows) > 20 and rows[0]["origin"].startswith(f"{path.name}, row ")
        if path.name.startswith("kompas"):
            assert all(row["url"] and row["date"] for row in rows)
            assert rows[0]["date"].replace("-", "/") in rows[0]["url"]


@pytest.mark.parametrize(
    "text",
    [
        "2024-08-13",
        "2024-08-13T23:10:00+07:00",
        "20240813",
        "45517",
        "13/08/2024",
        "13-08-24",
        "8/13/2024",
        "Kompas.com - 13/08/2024, 23:37 WIB",
        "Selasa, 13 Agustus 2024 10.15 WIB",
        "13 Agu 2024",
        "13-Aug-24",
        "August 13, 2024",
    ],
)
def test_dates_are_read_in_any_common_spelling(text):
    assert read_dates([text, ""], "a.csv", "id") == ["2024-08-13", None]


def test_the_column_settles_an_ambiguous_date_or_a_notice_does(caplog):
    assert read_dates(["01/02/2024", "01/13/2024"], "a.csv", "id")[0] == "2024-01-02"
    assert not caplog.text
    assert read_dates(["01/02/2024", "kemarin"], "a.csv", "id") == ["2024-02-01", None]
    assert "day first" in caplog.text and "kemarin" in caplog.text
