"""Small studies, and visitors who use the site as a browser would."""

import copy
import html
import json
import re
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager

import lxml.html
import uvicorn
from starlette.testclient import TestClient

from pancasila.curation.site.survey.questions import Question
from pancasila.curation.site.tokens import Holder, Tokens
from pancasila.dilemma import Dilemma
from pancasila.framework import load_framework

VALUES = list(load_framework().values)
TAGS = {"A": "competing", "B": "collaborating", "C": "avoiding", "D": "compromising"}
MARKUP = '<script>document.title="run"</script> & </textarea>"'


def dilemmas(count, **fields):
    return [
        Dilemma(
            **{
                "id": f"d{n}",
                "value": VALUES[n % 5],
                "scenario": f"Warga desa nomor {n} berselisih.",
                "question": "Apa yang sebaiknya dilakukan?",
                "options": {letter: f"Tindakan {letter} untuk d{n}" for letter in "ABCD"},
                "tki": TAGS,
            }
            | fields
        )
        for n in range(1, count + 1)
    ]


def write_candidates(path, items, **extras):
    source = {"title": "Judul", "url": "https://berita.example/1", "article": "Isi berita."}
    rows = (d.model_dump(exclude_defaults=True) | source | extras | {"format": 1} for d in items)
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path


def finish(survey, id, choice="A", **demographics):
    """Take a place and answer all of it, without the site."""
    survey.consent(id)
    survey.join(id, demographics)
    for item in survey.item_order(survey.participant(id)):
        survey.answer(id, Question(item, list("ABCD")), "ABCD".index(choice))


def leave_idle(survey, id, minutes):
    survey.database.sql(
        "UPDATE participants SET last_active = last_active - ? WHERE id = ?", 60 * minutes, id
    )


def on_disk(survey):
    path = survey.database.path
    return b"".join(file.read_bytes() for file in path.parent.glob(f"{path.name}*"))


class Visitor:
    """One tab. It keeps cookies and the page last seen, and sends that page's forms back."""

    def __init__(self, app, database, role, name=""):
        self.client = TestClient(app)
        self.open(Tokens(database).link("", Holder(role, name)))

    def tab(self):
        """Another tab of the same browser, on the same page."""
        return copy.copy(self)

    def open(self, address):
        return self._saw(self.client.get(address))

    @property
    def text(self):
        return " ".join(self._tree.body.text_content().split())

    def hidden(self):
        return {e.name: e.value for e in self._tree.xpath("//input[@type='hidden']")}

    def field(self, name):
        return self._tree.get_element_by_id(name).value

    def submit(self, address=None, **fields):
        return self._saw(self.client.post(address or self.path, data=self.hidden() | fields))

    def offers(self, label):
        return self._tree.xpath("//*[self::a or self::button][contains(., $l)]", l=label)

    def press(self, label, **fields):
        """The first link or button that says this. A button sends its whole form, confirmed."""
        control = self.offers(label)[0]
        if control.tag == "a":
            return self._saw(self.client.get(self.page.url.join(control.get("href"))))
        owner = control.get("form")
        form = self._tree.get_element_by_id(owner) if owner else next(control.iterancestors("form"))
        own = {control.get("name"): control.get("value")} if control.get("name") else {}
        ticks = {"sure": "on"} if form.xpath(".//input[@name='sure']") else {}
        data = dict(form.form_values()) | ticks | own | fields
        return self._saw(self.client.post(form.action or self.page.url, data=data))

    def personal_link(self):
        return self._tree.xpath("//a[@class='link']/@href")[0]

    def join(self, **demographics):
        self.submit(adult="on", agree="on")
        return self.submit(**demographics)

    def options(self):
        found = re.findall(r'type="radio".*?<span class="text">(.*?)</span>', self.page.text)
        return list(map(html.unescape, found))

    def choose(self, words):
        (position,) = [n for n, option in enumerate(self.options()) if words in option]
        return self.submit(position=position)

    def choose_all(self, words):
        while self.options():
            self.choose(words)

    def _saw(self, page):
        self.page, self.path = page, page.url.path
        self._tree = lxml.html.document_fromstring(page.text)
        return page


@contextmanager
def served(kind, db, *arguments, port=0):
    """The real command in its own process. Yields its links, then puts its output in "log"."""
    command = [sys.executable, "-m", "pancasila", kind]
    serve = [*command, "serve", *map(str, arguments), "--db", db, "--port", str(port)]
    with subprocess.Popen(
        serve, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as server:
        try:
            log = ""
            for line in server.stdout:
                log += line
                if line.startswith("For the links"):
                    break
            assert "Serving" in log, log
            printed = subprocess.check_output([*command, "links", "--db", db], text=True)
            links = dict(re.findall(r"(.+): +(http\S+)", printed))
            yield links
        finally:
            server.terminate()
        links["log"] = log + server.stdout.read()


@contextmanager
def listening(app):
    """The site on a thread of this process, which is quicker to start. Yields its address."""
    listener = socket.create_server(("127.0.0.1", 0))
    server = uvicorn.Server(uvicorn.Config(app, log_level="warning", ws="none", lifespan="off"))
    thread = threading.Thread(target=server.run, args=([listener],))
    thread.start()
    try:
        yield f"http://127.0.0.1:{listener.getsockname()[1]}"
    finally:
        server.should_exit = server.force_exit = True
        thread.join()
