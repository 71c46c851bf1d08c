import gzip
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise

import pytest

from pancasila.curation.fetch import MAX_PAGE_BYTES, Gone, Stopped, Unavailable
from pancasila.curation.links import canonical, is_web_address, same_site
from tests.stand_ins.news import CHALLENGE, Answer, NewsSite


def serve(site, *answers):
    """These answers in turn, and the last from then on, for all but robots.txt."""
    queue = list(answers)

    def intercept(path):
        if path != "/robots.txt":
            return queue.pop(0) if len(queue) > 1 else queue[0]
        return None

    site.intercept = intercept


def test_a_page_is_fetched_once_under_our_own_name(site, new_fetcher):
    serve(site, Answer("<p>café — “kutip”</p>"))
    for _ in range(2):
        page = new_fetcher(contact="lab@example.org").get(f"{site.url}/a")
        assert page.html == "<p>café — “kutip”</p>"
    assert site.asked == {"/robots.txt": 1, "/a": 1}
    assert all(v.agent.startswith("pancasila/") and "lab@example" in v.agent for v in site.visits)


def test_a_torn_cached_page_is_fetched_again(site, new_fetcher, tmp_path):
    serve(site, Answer("isi"))
    new_fetcher().get(f"{site.url}/a")
    (cached,) = tmp_path.rglob("*.gz")
    cached.write_bytes(cached.read_bytes()[:15])
    assert new_fetcher().get(f"{site.url}/a").html == "isi"


@pytest.mark.parametrize("path", ["/komentar/1", "/a?utm_source=rss", "/moved"])
def test_robots_txt_is_obeyed_with_wildcards_and_after_redirects(site, new_fetcher, path):
    serve(site, Answer(status=302, headers={"Location": "/komentar/2"}))
    with pytest.raises(Gone, match=r"robots\.txt"):
        new_fetcher().get(site.url + path)
    assert set(site.asked) <= {"/robots.txt", "/moved"}


def test_rules_for_our_name_outrank_those_for_all(site, new_fetcher):
    site.robots = "\ufeffUser-agent: pancasila\nDisallow: /\n\nUser-agent: *\nAllow: /\n"
    with pytest.raises(Gone, match=r"robots\.txt"):
        new_fetcher().get(f"{site.url}/a")


def test_no_robots_txt_allows_all_but_a_failing_one_allows_nothing(site, new_fetcher):
    site.intercept = lambda path: Answer(status=404) if path == "/robots.txt" else Answer("isi")
    assert new_fetcher().get(f"{site.url}/a").html == "isi"
    site.intercept = lambda path: Answer(status=503) if path == "/robots.txt" else Answer("isi")
    with pytest.raises(Stopped, match=r"robots\.txt"):
        new_fetcher().get(f"{site.url}/b")
    assert "/b" not in site.asked


@pytest.mark.parametrize(("rate", "robots"), [(10, ""), (1000, "User-agent: *\nCrawl-delay: 0.1")])
def test_a_host_is_asked_no_faster_than_allowed_by_any_number_of_threads(
    site, new_fetcher, rate, robots
):
    site.robots = robots
    serve(site, Answer("isi"))
    with ThreadPoolExecutor(4) as pool:
        list(
            pool.map(new_fetcher(requests_per_second=rate).get, [f"{site.url}/{n}" for n in "abc"])
        )
    assert len(site.visits) == 4
    assert min(later.at - earlier.at for earlier, later in pairwise(site.visits)) >= 0.1


def test_passing_faults_are_retried_and_retry_after_is_kept(site, new_fetcher):
    broken_off = Answer("is", headers={"Content-Length": "99"})
    junk_wait = Answer(status=503, headers={"Retry-After": "soon"})
    serve(site, broken_off, junk_wait, Answer("", 429, {"Retry-After": "1"}), Answer("isi"))
    assert new_fetcher(retries=3).get(f"{site.url}/a").html == "isi"
    assert site.visits[-1].at - site.visits[-2].at >= 1


def test_a_failure_is_not_cached(site, new_fetcher):
    site.intercept = lambda path: time.sleep(0.6) if path == "/a" else None
    with pytest.raises(Unavailable, match="Timeout"):
        new_fetcher(retries=0, timeout=0.4).get(f"{site.url}/a")
    serve(site, Answer("isi"))
    assert new_fetcher().get(f"{site.url}/a").html == "isi"


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (Answer(CHALLENGE, 202), "bot challenge"),
        (Answer(CHALLENGE, 200), "bot challenge"),
        (Answer("", 503, {"cf-mitigated": "challenge"}), "bot challenge"),
        (Answer("", 403), "refuses this crawler"),
        (Answer("", 429, {"Retry-After": "86400"}), "stay away"),
    ],
)
def test_a_challenge_or_a_ban_stops_that_host_only(site, new_fetcher, tmp_path, answer, cause):
    serve(site, answer)
    fetcher = new_fetcher()
    for path in ("/a", "/b"):
        with pytest.raises(Stopped, match=cause):
            fetcher.get(site.url + path)
    assert site.asked == {"/robots.txt": 1, "/a": 1}
    assert not list(tmp_path.rglob("*.gz"))
    with NewsSite() as other:
        serve(other, Answer("isi"))
        assert fetcher.get(f"{other.url}/a").html == "isi"


def test_an_article_about_challenges_is_not_one(site, new_fetcher):
    serve(
        site, Answer(f"<html><body><p>{'Tentang awsWafCookieDomainList. ' * 20}</p></body></html>")
    )
    assert "Tentang" in new_fetcher().get(f"{site.url}/a").html


def test_a_page_that_unpacks_past_the_limit_is_refused(site, new_fetcher):
    packed = gzip.compress(b"a" * (MAX_PAGE_BYTES + 1))
    serve(site, Answer(packed, headers={"Content-Encoding": "gzip"}))
    with pytest.raises(Gone, match="larger"):
        new_fetcher().get(f"{site.url}/a")


def test_a_redirect_to_another_site_is_not_followed(site, new_fetcher):
    with NewsSite() as other:
        elsewhere = other.url.replace("127.0.0.1", "localhost")
        serve(site, Answer(status=301, headers={"Location": elsewhere}))
        with pytest.raises(Gone, match="another site"):
            new_fetcher().get(f"{site.url}/a")
        assert not other.visits


def test_addresses():
    assert same_site("https://indeks.berita.example/", "http://uang.berita.example/read/1")
    assert not same_site("https://satu.co.id/", "https://dua.co.id/")
    assert not any(map(is_web_address, ["file:///a", "http://a:b/", "http://[", "http://a@b/", ""]))
    assert canonical("http://a.example/x?utm_source=rss&id=2#top") == "http://a.example/x?id=2"
