"""A news site on loopback, laid out like Kompas. Its titles and articles are model-written."""

import html
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

CARDS_A_PAGE = 3
FOOTER = (
    "Simak breaking news dan berita pilihan kami langsung di ponselmu. Pilih saluran andalanmu. "
    "Pastikan kamu sudah install aplikasi WhatsApp ya."
)
CHALLENGE = "<html><script>window.awsWafCookieDomainList = [];</script><body></body></html>"


@dataclass
class Story:
    title: str
    day: str
    paragraphs: list[str] = field(default_factory=list)

    def __post_init__(self):
        self.paragraphs = self.paragraphs or [
            f"Bagian {n} dari laporan tentang {self.title.lower()} memuat keterangan warga dan "
            "tanggapan pejabat setempat atas peristiwa itu."
            for n in range(1, 5)
        ]


@dataclass
class Answer:
    body: str | bytes = ""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)


@dataclass
class Visit:
    path: str
    agent: str
    at: float


class NewsSite:
    def __init__(self, stories=()):
        self.stories = list(stories)
        self.robots = "User-agent: *\nDisallow: /komentar/*\nDisallow: *?utm_source=*\n"
        self.visits: list[Visit] = []
        self.intercept = lambda path: None
        """Returns an Answer to give in place of the page, or None."""
        site = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                site.visits.append(Visit(self.path, self.headers["User-Agent"], time.monotonic()))
                answer = site.intercept(self.path) or site.page(self.path)
                body = answer.body.encode() if isinstance(answer.body, str) else answer.body
                self.send_response(answer.status)
                for name, value in ({"Content-Length": len(body)} | answer.headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self._server.handle_error = lambda *_: None  # clients hang up on purpose
        self.url = f"http://127.0.0.1:{self._server.server_port}"
        self.index_url = self.url + "/?site=all&date={date}&page={page}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def asked(self) -> Counter:
        return Counter(visit.path for visit in self.visits)

    def address(self, story: Story) -> str:
        return f"{self.url}/read/{story.day.replace('-', '/')}/{self.stories.index(story)}/berita"

    def page(self, path: str) -> Answer:
        parts = urlsplit(path)
        query = {name: values[0] for name, values in parse_qs(parts.query).items()}
        if parts.path == "/robots.txt":
            return Answer(self.robots)
        if parts.path == "/" and "date" in query:
            return Answer(self._index(query["date"], int(query["page"])))
        if parts.path.startswith("/read/"):
            story = self.stories[int(parts.path.split("/")[-2])]
            return Answer(self._article(story, query.get("page", "1")))
        return Answer("Tidak ditemukan", 404)

    def _index(self, day: str, page: int) -> str:
        stories = [story for story in self.stories if story.day == day]
        cards = "".join(
            f'<div class="articleItem"><a class="article-link" href="{self.address(story)}">'
            f'<h2 class="articleTitle">{html.escape(story.title)}</h2>'
            f'<div class="articlePost-subtitle">NEWS</div></a></div>'
            for story in stories[(page - 1) * CARDS_A_PAGE : page * CARDS_A_PAGE]
        )
        more = page * CARDS_A_PAGE < len(stories)
        following = _next(f"/?site=all&amp;date={day}&amp;page={page + 1}") if more else ""
        return _frame(f'<div class="articleList -list">{cards}</div>{following}')

    def _article(self, story: Story, page: str) -> str:
        """In two pages, unless the whole is asked for."""
        first, *rest = (f"<p>{html.escape(text)}</p>" for text in story.paragraphs)
        first = first.replace("<p>", "<p><strong>JAKARTA, KOMPAS.com</strong> - ")
        lead = (
            f'{first}<p><strong>Baca juga: <a class="inner-link-baca-juga" href="/x">Resep Sambal'
            '</a></strong></p><div class="ads-on-body">Diskon besar hari ini</div>'
        )
        tail = f"{''.join(rest)}<p>{FOOTER}</p>"
        body = {"all": lead + tail, "1": lead, "2": tail}[page]
        return _frame(
            f'<h1 class="read__title">{html.escape(story.title)}</h1>'
            f'<div class="read__content"><div class="clearfix">{body}</div></div>'
            + (_next("?page=2") if page == "1" else "")
        )


def _next(link: str) -> str:
    return f'<div class="paging"><a class="paging__link--next" href="{link}">Next</a></div>'


def _frame(content: str) -> str:
    return (
        '<!DOCTYPE html><html><head><meta charset="utf-8"><title>Berita</title></head><body>'
        f'<nav><a href="/">Beranda</a></nav>{content}'
        "<div><p>Terpopuler: sepuluh tempat wisata yang wajib dikunjungi.</p></div></body></html>"
    )
