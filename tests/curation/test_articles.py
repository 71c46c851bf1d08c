import json
import re

import pytest

from pancasila.curation.articles import ArticleSource, clean, extract
from pancasila.curation.config import Articles
from pancasila.curation.fetch import Unavailable
from pancasila.curation.markup import parse
from pancasila.curation.wording import wording_of
from pancasila.errors import InputError
from pancasila.tables import write_table
from tests.stand_ins.news import CHALLENGE, FOOTER, Answer, NewsSite, Story


def kompas(**settings):
    return Articles(**wording_of().outlet.articles.model_dump() | settings)


def rows_of(site, count=1):
    site.stories = [Story(f"Berita {n}", "2024-03-01") for n in range(count)]
    return [{"id": site.address(s), "title": s.title, "url": site.address(s)} for s in site.stories]


@pytest.mark.parametrize("settings", [{}, {"whole": ""}])
def test_the_body_is_all_of_the_article_and_nothing_else(site, new_fetcher, settings):
    (row,) = ArticleSource(kompas(**settings), new_fetcher()).add_articles(rows_of(site))
    assert row["article"].split("\n") == site.stories[0].paragraphs
    assert row["article_origin"].startswith(row["url"])


def test_an_unknown_layout_is_left_to_the_extractor(site, new_fetcher):
    (row,) = ArticleSource(kompas(body=".other"), new_fetcher()).add_articles(rows_of(site))
    assert all(paragraph in row["article"] for paragraph in site.stories[0].paragraphs)
    assert "Beranda" not in row["article"]


def test_linked_words_stay_in_their_sentence():
    sentence = 'Presiden <a class="inner-link-tag" href="/t">Wira Utama</a> tiba di kota itu.'
    page = parse(f'<div class="read__content"><p>{sentence}</p></div>')
    assert extract(page, kompas()) == "Presiden Wira Utama tiba di kota itu."


def test_a_lost_page_is_dropped_but_a_failing_one_is_missing(site, new_fetcher):
    rows = rows_of(site, 3)
    answers = {"0": Answer(status=404), "1": Answer(status=500), "2": Answer("<p>Foto</p>")}
    site.intercept = lambda path: answers.get(path.split("/")[-2])
    lost, failing, empty = ArticleSource(kompas(), new_fetcher()).add_articles(rows)
    assert lost["dropped"] == "no article: HTTP 404"
    assert failing["missing"] == "HTTP 500" and "dropped" not in failing
    assert "characters of text" in empty["dropped"]
    answers.clear()
    assert all(row["article"] for row in ArticleSource(kompas(), new_fetcher()).add_articles(rows))


def test_bodies_from_a_file_are_found_by_address_or_title(site, new_fetcher, tmp_path):
    rows, path = rows_of(site, 3), tmp_path / "bodies.xlsx"
    saved = [
        {"Link": rows[0]["url"] + "?page=all&utm_source=rss", "Isi": "nol " * 60},
        {"Judul": "BERITA 1", "Isi": "satu " * 60 + FOOTER},
    ]
    write_table(saved, path)
    found = list(ArticleSource(kompas(file=str(path)), new_fetcher()).add_articles(rows))
    assert [set(row["article"].split()) for row in found[:2]] == [{"nol"}, {"satu"}]
    assert found[1]["article_origin"] == "bodies.xlsx, row 3"
    assert found[2]["dropped"] == "no article: not in the file" and not site.visits
    fetching = ArticleSource(kompas(file=str(path), fetch=True), new_fetcher())
    assert "Bagian 4" in list(fetching.add_articles(rows))[2]["article"]


def test_the_check_fetches_one_page_a_host_and_names_the_titles_of_a_stopped_one(site, new_fetcher):
    with NewsSite() as guarded:
        guarded.intercept = lambda path: Answer(CHALLENGE, 202) if "read" in path else None
        open_rows, closed_rows = rows_of(site, 4), rows_of(guarded, 2)
        stopped = ArticleSource(kompas(), new_fetcher()).check(open_rows + closed_rows)
        with pytest.raises(Unavailable, match="bot challenge"):
            ArticleSource(kompas(), new_fetcher()).check(closed_rows)
    assert set(stopped) == {row["id"] for row in closed_rows}
    assert len(site.visits) == 2


def test_the_check_refuses_titles_without_any_article(site, new_fetcher):
    source = ArticleSource(kompas(), new_fetcher())
    with pytest.raises(InputError, match="have no url"):
        source.check([{"id": "1", "title": "Satu", "url": None}])
    site.intercept = lambda path: Answer(status=404)
    with pytest.raises(InputError, match="HTTP 404"):
        source.check(rows_of(site, 2))


@pytest.mark.parametrize(
    "between",
    [
        "\nBaca juga: Harga cabai naik lagi\n",
        " Baca juga: Harga Cabai di Pasar Naik 10 Persen  ",
        " Baca juga:Harga Cabai dan Bawang Naik, Pedagang: Sepi ",
        "\nBaca juga:\nHarga Cabai yang Naik\n",
        "&amp;nbsp; Baca juga: ",
    ],
)
def test_baca_juga_goes_and_the_sentences_around_it_stay(between):
    text = f"BOGOR, KOMPAS.com \u2013Warga menolak.{between}Lurah menjawab hal itu."
    assert " ".join(clean(text, kompas()).split()) == "Warga menolak. Lurah menjawab hal itu."


def test_users_add_patterns_of_their_own():
    assert clean("Isi. Ikuti kami!", kompas(more_boilerplate=("Ikuti kami!",))) == "Isi."


def test_real_bodies_lose_their_boilerplate_and_little_else(shared):
    for line in (shared / "data/kompas/articles.jsonl").read_text().strip().split("\n"):
        body = json.loads(line)["body"]
        cleaned = clean(body, kompas())
        assert not re.search(r"Baca juga|t\.me/|whatsapp\.com/channel|&\w+;|tayang di K", cleaned)
        assert len(cleaned) > 0.5 * len(body)


def test_a_real_page_in_the_old_layout_gives_its_whole_body(shared):
    page = parse((shared / "data/kompas/old_layout_article_2016.html").read_text())
    text = clean(extract(page, kompas()), kompas())
    assert text.startswith("Pendiri Facebook") and text.endswith("di bawah 40 tahun.")
