"""Typing that reached the server is kept until its author discards it or saves it."""

import random
import re
from collections import Counter, defaultdict

import pytest

from pancasila.curation.site.review.pages import review_app
from pancasila.curation.site.review.results import ReviewResults
from pancasila.curation.site.tokens import Holder, Tokens
from pancasila.dataset import read_dataset
from pancasila.jobs.review import open_review
from tests.curation.site.studies import Visitor, dilemmas

CONFLICT = "berubah sejak halaman tadi dibuka"


def another_tab(tab, address="/item/1"):
    other = tab.tab()
    other.open(address)
    return other


@pytest.mark.parametrize("then", ["Daftar dilema", "Terima", "English"])
def test_a_verdict_in_another_tab_never_deletes_a_draft(make_review, then):
    review = make_review(dilemmas(2))
    first = review.reader()
    second = another_tab(first)
    first.press("Berikutnya", scenario="Ketikan A")
    assert (second.press("Terima").status_code, "Ketikan A" in second.text) == (409, True)
    conflict = second.tab()
    second.press(then)
    assert "Ketikan A" in another_tab(second).text
    conflict.press("Buka draf ini")
    assert conflict.field("scenario") == "Ketikan A"


def test_typing_added_after_going_back_is_a_conflict_for_a_tab_that_showed_the_old(make_review):
    review = make_review(dilemmas(2))
    first = review.reader()
    back = first.tab()
    first.press("Berikutnya", comment="Satu")
    second = another_tab(first)
    assert back.press("Berikutnya", comment="Satu dua").url.path == "/item/2"
    assert (second.press("Tolak").status_code, "Satu dua" in second.text) == (409, True)
    assert ReviewResults(review).counts == {"unread": 2}


def test_two_tabs_keep_a_draft_each_and_a_verdict_ends_only_its_own(make_review):
    review = make_review(dilemmas(2))
    first = review.reader()
    second = another_tab(first)
    first.press("Berikutnya", comment="Versi satu")
    second.press("Berikutnya", comment="Versi dua")
    second.open("/item/1")
    assert (second.field("comment"), "Versi satu" in second.text) == ("Versi dua", True)
    assert second.press("Tolak", comment="Versi tiga").status_code == 200
    second.open("/item/1")
    assert (second.field("comment"), "Versi dua" in second.text) == ("Versi satu", False)
    second.press("Buang draf")
    assert (second.field("comment"), review.drafted(1)) == ("Versi tiga", set())


def test_a_cut_is_not_taken_for_part_of_a_longer_text(make_review):
    review = make_review(dilemmas(2))
    first = review.reader()
    second = another_tab(first)
    first.press("Berikutnya", scenario="Warga desa")
    second.press("Berikutnya", scenario="Warga desa nomor 1 bertengkar.")
    assert len(review.drafts(1, 1).by_id) == 2


@pytest.mark.parametrize("said", [{}, {"comment": "x", "failed-label": "on", "value": "unity"}])
def test_next_on_a_settled_dilemma_leads_on_and_makes_no_draft(make_review, said):
    review = make_review(dilemmas(2))
    tab = review.reader()
    if said:
        tab.press("Perlu Revisi", **said)
    another_tab(review.organiser(), "/organiser/item/1").press("Tolak", comment="y")
    tab.open("/item/1")
    page = tab.press("Berikutnya")
    assert (page.status_code, page.url.path, review.drafted(1)) == (200, "/item/2", set())


def test_the_organisers_draft_of_an_older_amendment_is_a_conflict(make_review):
    review = make_review(dilemmas(1))
    reader = review.reader()
    reader.press("Perlu Revisi", comment="x", A="Versi lama", partial="on")
    organiser = another_tab(review.organiser(), "/organiser/item/1")
    organiser.press("Halaman penyelenggara", B="Tambahan")
    another_tab(reader).press("Perlu Revisi", A="Versi baru")
    organiser.open("/organiser/item/1")
    assert "dimulai dari perbaikan" not in organiser.text
    assert organiser.press("Simpan Revisi").status_code == 409
    assert all(words in organiser.text for words in (CONFLICT, "Versi baru", "Tambahan"))
    assert not review.record(1).settlement
    organiser.press("Simpan Revisi", A="Versi baru")
    assert review.record(1).outcome.changes == {"A": "Versi baru", "B": "Tambahan"}


def test_the_organisers_form_does_not_start_from_a_rejecters_amendment(make_review):
    review = make_review(dilemmas(1), proofreaders=2)
    review.reader(1).press("Tolak", comment="x", A="Tidak dipakai")
    review.reader(2).press("Terima")
    tab = another_tab(review.organiser(), "/organiser/item/1")
    assert (tab.field("A"), tab.field("comment")) == ("Tindakan A untuk d1", "")
    assert tab.press("Terima").status_code == 200


@pytest.mark.parametrize(
    "fields",
    [{"A": "\u200f"}, {"A": " \u2066\u3164\u2069"}, {"B": "Tindakan A untuk d1\u200f"}],
    ids=ascii,
)
def test_characters_that_take_no_ink_neither_fill_nor_set_apart_an_option(make_review, fields):
    tab = make_review(dilemmas(1)).reader()
    assert tab.press("Perlu Revisi", comment="x", **fields).status_code == 422


def test_an_option_is_exported_on_one_line_and_a_scenario_as_typed(make_review):
    review = make_review(dilemmas(1))
    review.reader().press(
        "Perlu Revisi", comment="x", A="Satu \r\n\r\ndua\u2028tiga", scenario="a\r\nb"
    )
    review.export()
    (dilemma,) = read_dataset(review.out)
    assert (dilemma.options["A"], dilemma.scenario) == ("Satu dua tiga", "a\nb")


def test_renewing_the_organisers_link_ends_those_that_their_page_showed(
    make_review, make_survey, cli
):
    review, survey = make_review(dilemmas(1), proofreaders=2), make_survey()
    for study, tab in ((review, review.organiser()), (survey, survey.visit("organiser"))):
        shown = re.findall(r'href="[^"]*(/go/[^"]+)', tab.page.text)
        database = study.database
        printed = cli(
            database.kind, "links", "--renew", "--only", "organiser", "--db", database.path
        )
        tab.client.cookies.clear()
        assert {tab.open(link).status_code for link in shown} == {403}
        new = re.findall(r"/go/\S+", printed.output)
        assert [tab.open(link).status_code for link in new] == [200] * (len(shown) + 1)


def test_a_form_of_an_ended_link_is_no_use_against_another_browser(make_review):
    review = make_review(dilemmas(1))
    leaked = review.reader().hidden()["csrf"]
    Tokens(review.database).renew_links()
    assert review.reader().press("Terima", csrf=leaked).status_code == 403


class World:
    """Two proofreaders and the organiser, with old tabs, double taps, new links and restarts.

    Each word that is typed is new. It may vanish only if its author erases it from a form,
    discards a form that holds it, or replaces a saved verdict on a page that shows it.
    """

    WORD = re.compile(r"kata\d+x")
    FIELDS = ("comment", "A")
    BUTTONS = (
        *("Berikutnya", "Sebelumnya", "Daftar dilema", "Halaman penyelenggara", "Buka draf ini"),
        *("Terima", "Revisi", "Revisi", "Tolak", "Buang draf", "Kembalikan ke teks asli"),
        *("Pakai perbaikan ini", "Batalkan keputusan", "Batalkan keputusan"),
    )

    def __init__(self, path, seed):
        self.path, self.random = path, random.Random(seed)
        self.restart()
        self.holders = [Holder("organiser"), Holder("proofreader", "1"), Holder("proofreader", "2")]
        self.browsers = [Visitor(self.serve, self.review.database, *each) for each in self.holders]
        self.tabs, self.owed, self.seen = defaultdict(list), defaultdict(set), Counter()

    def restart(self):
        self.review = open_review(self.path)
        self.app = review_app(self.review, "")

    async def serve(self, *call):
        await self.app(*call)

    def open(self, author, item):
        return another_tab(self.browsers[author], "/organiser" * (not author) + f"/item/{item}")

    def words(self, *texts):
        return set(self.WORD.findall(" ".join(texts)))

    def turn(self):
        if self.random.random() < 0.05:
            self.review.database.close()
            self.restart()
        author, item = self.random.choice([0, 1, 1, 2]), self.random.choice([1, 1, 1, 2])
        old = self.tabs[author, item][-4:]
        # An old tab may have been gone back to, and then still holds what was typed in it.
        tab, typed = self.random.choice([*old, *[(None, {})] * 2])
        tab = tab.tab() if tab else self.open(author, item)
        while self.press(author, item, tab, dict(typed)) > 400 and self.random.random() < 0.7:
            typed = {}
        shown = self.words(self.open(author, item).text)
        assert self.owed[author, item] <= shown, "typing was lost"

    def press(self, author, item, tab, typed):
        before = {name: tab.field(name) or "" for name in self.FIELDS}
        new = set()
        if not tab.hidden()["locked"] and self.random.random() < 0.7:
            self.seen["word"] += 1
            name, new = self.random.choice(self.FIELDS), {f"kata{self.seen['word']}x"}
            kept = self.random.choice(["", *[(before | typed)[name]] * 2])
            typed[name] = " ".join([kept, *new])
        label = self.random.choice([*filter(tab.offers, self.BUTTONS)])
        self.tabs[author, item].append((tab.tab(), typed))
        saved, on_page = self.review.record(item).said_by(author), self.words(tab.text)
        sent = before | typed
        if self.random.random() < 0.2:
            tab.tab().press(label, **typed)
        status = self.send(author, tab, label, typed)

        owed = self.owed[author, item]
        owed -= self.words(*before.values()) - self.words(*sent.values())
        owed |= new
        if label == "Buang draf":
            owed -= self.words(*sent.values())
        elif label == "Kembalikan ke teks asli":
            owed -= self.words(sent["A"])
        elif saved and self.review.record(item).said_by(author) not in (None, saved):
            owed -= self.words(saved.comment, *saved.changes.values()) & on_page
        self.seen.update([status, label])
        self.seen["two drafts"] += len(self.review.drafts(item, author).by_id) > 1
        return status

    def send(self, author, tab, label, typed):
        tokens, holder = Tokens(self.review.database), self.holders[author]
        if self.random.random() < 0.95:
            return tab.press(label, **typed).status_code
        tokens.renew_links(holder)
        assert tab.press(label, **typed).status_code == 403
        tab.tab().open(tokens.link("", holder))
        return tab.press("Kirim lagi").status_code


@pytest.mark.parametrize("seed", range(2))
def test_no_typing_that_reached_the_server_is_lost(make_review, seed):
    world = World(make_review(dilemmas(2), proofreaders=2).database.path, seed)
    for _ in range(70):
        world.turn()
    assert not any(isinstance(status, int) and status >= 500 for status in world.seen)
    assert all(world.seen[event] for event in (409, 422, "two drafts", "Buang draf")), world.seen
