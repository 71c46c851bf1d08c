"""No typing is lost, and nothing that a proofreader objected to is exported unseen."""

import re
import shutil

import pytest

from pancasila.curation.site.review.results import ReviewResults
from pancasila.curation.site.review.verdicts import Opinion
from pancasila.curation.site.tokens import Holder, Tokens
from pancasila.curation.site.words import write_number
from pancasila.dataset import read_dataset
from pancasila.jobs.review import export, open_review
from tests.curation.site.studies import dilemmas, served

STORY = "Warga desa nomor 1 berselisih."
DRAFT = "masih draf"


@pytest.mark.parametrize(
    "fields",
    [
        {"scenario": STORY.replace(" ", "  \n")},
        {"scenario": STORY.replace(".", " .")},
        {"A": "Lebih jelas", "partial": "on"},
    ],
)
def test_spacing_or_a_partial_fix_goes_to_the_organiser(make_review, fields):
    review = make_review(dilemmas(1))
    review.reader().press("Perlu Revisi", comment="Nama asli, tolong hapus", **fields)
    refused = review.export()
    assert (refused.status, review.out.exists()) == (2, False)
    organiser = review.organiser()
    organiser.open(re.search(r"d1 +http://.*?(/organiser\S+)", refused.output)[1])
    assert "Nama asli, tolong hapus" in organiser.text
    organiser.press("Simpan Revisi", scenario="Tanpa nama.", comment="y")
    review.export()
    (dilemma,) = read_dataset(review.out)
    assert (dilemma.scenario, dilemma.options["A"]) == (
        "Tanpa nama.",
        fields.get("A", "Tindakan A untuk d1"),
    )


@pytest.mark.parametrize("scenario", [STORY.replace(" ", "  "), "x" * 110_000], ids=len)
def test_an_unfit_amendment_that_is_already_stored_is_pending(make_review, scenario):
    review = make_review(dilemmas(1))
    review.give(1, 1, Opinion(verdict="revise", comment="x", changes={"scenario": scenario}))
    assert ReviewResults(review).queue == [1]


@pytest.mark.parametrize("way", ["English", "Berikutnya", "Daftar dilema"])
def test_leaving_the_page_keeps_the_typing_and_counts_nothing(make_review, way):
    review = make_review(dilemmas(2))
    tab = review.reader()
    tab.press(way, scenario="Ketikan saya", comment="Belum selesai")
    tab.open("/item/1?lang=id")
    assert (tab.field("scenario"), tab.field("comment")) == ("Ketikan saya", "Belum selesai")
    assert (DRAFT in tab.text, ReviewResults(review).counts) == (True, {"unread": 2})
    tab.press("Buang draf")
    assert (tab.field("scenario"), DRAFT in tab.text) == (STORY, False)


@pytest.mark.parametrize("mishap", ["renewed", "someone else", "disk"])
def test_a_form_that_cannot_be_saved_comes_back_and_can_be_sent_again(make_review, mishap):
    review = make_review(dilemmas(1), proofreaders=2)
    tab, tokens = review.reader(1), Tokens(review.database)
    if mishap == "renewed":
        tokens.renew_links()
    elif mishap == "someone else":
        tab.tab().open(tokens.link("", Holder("proofreader", "2")))
    review.database.sql(f"PRAGMA query_only = {mishap == 'disk'}")
    assert tab.press("Perlu Revisi", scenario="Ketikan saya", comment="x").status_code > 400
    assert (tab.field("scenario"), "belum tersimpan" in tab.text) == ("Ketikan saya", True)

    review.database.sql("PRAGMA query_only = OFF")
    tab.tab().open(tokens.link("", Holder("proofreader", "1")))
    assert tab.press("Kirim lagi").status_code == 200
    first, second = review.record(1).opinions.values()
    assert (first.changes, second) == ({"scenario": "Ketikan saya"}, None)


def test_one_link_is_renewed_alone_and_a_backup_says_to_renew(make_review, cli, tmp_path):
    review, copy = make_review(dilemmas(1), proofreaders=2), tmp_path / "copy.db"
    tabs, db = [review.reader(1), review.reader(2), review.organiser()], review.database.path
    assert "links --renew" in cli("review", "backup", "--db", db, "--out", copy).output
    printed = cli("review", "links", "--renew", "--only", 2, "--db", db).output
    assert [tab.open(tab.path).status_code for tab in tabs] == [200, 403, 200]
    (link,) = re.findall(r"/go/\S+", printed)
    assert "Masuk sebagai Pemeriksa 2" in tabs[1].open(link).text
    assert cli("review", "links", "--renew", "--only", 3, "--db", db).status == 2
    cli("review", "links", "--renew", "--db", db)
    assert tabs[1].open(link).status_code == 403
    with served("review", copy) as links:
        pass
    assert "is a backup" in links["log"]


def test_the_chosen_amendment_is_named_and_outlasts_a_change_of_language(make_review):
    review = make_review(dilemmas(1), proofreaders=2)
    for number in (1, 2):
        review.reader(number).press("Perlu Revisi", comment="x", A=f"Versi {number}")
    tab = review.organiser()
    tab.open("/organiser/item/1")
    assert "dari perbaikan Pemeriksa 1" in tab.text
    tab.submit(go="/organiser/item/1?from=2", A="Versi 1", comment="x")
    tab.press("English")
    assert (tab.field("A"), "amendment of Proofreader 2" in tab.text) == ("Versi 2", True)
    tab.press("Bahasa Indonesia", B="Tambahan")
    assert (tab.field("A"), tab.field("B")) == ("Versi 2", "Tambahan")
    assert "dari perbaikan Pemeriksa 2" in tab.text


def test_a_stale_tab_shows_the_amendment_before_replacing_it(make_review):
    review = make_review(dilemmas(2))
    tab = review.reader()
    stale, again = tab.tab(), tab.tab()
    for each in (tab, again):  # a double tap
        each.press("Perlu Revisi", comment="x", A="Lebih jelas")
        assert f"Baru disimpan: Perlu Revisi {STORY} d1" in each.text
    assert (stale.press("Terima").status_code, "Lebih jelas" in stale.text) == (409, True)
    assert ReviewResults(review).outcomes[1].status == "revised"
    stale.press("Terima")
    assert ReviewResults(review).outcomes[1].status == "accepted"


def test_a_rejection_keeps_the_amendment_unused(make_review):
    review = make_review(dilemmas(1), proofreaders=2)
    tab = review.reader(1)
    tab.press("Perlu Revisi", comment="x", A="Lebih jelas")
    tab.open("/item/1")
    tab.press("Tolak")
    review.reader(2).press("Tolak", comment="x")
    tab.open("/item/1")
    assert (tab.field("A"), ReviewResults(review).counts) == ("Lebih jelas", {"rejected": 1})


@pytest.mark.parametrize(
    ("fields", "why"),
    [
        ({"scenario": " "}, "dikosongkan"),
        ({"B": "tindakan A  untuk d1."}, "dua pilihan yang sama"),
        ({"value": ""}, "Label tidak boleh"),
        ({"scenario": "é" * 110_000}, "100.000 karakter"),
    ],
    ids=["scenario", "option", "label", "length"],
)
def test_an_amendment_is_checked_as_a_dataset_is(make_review, fields, why):
    review = make_review(dilemmas(1))
    tab = review.reader()
    assert tab.press("Perlu Revisi", comment="Ketikan saya", **fields).status_code == 422
    assert (why in tab.text, tab.field("comment")) == (True, "Ketikan saya")
    assert ReviewResults(review).counts == {"unread": 1}


def test_export_never_overwrites_the_candidates_even_when_moved(make_review, cli, tmp_path):
    review, source = make_review(dilemmas(1)), tmp_path / "c.jsonl"
    review.reader().press("Terima")
    for file in (source, shutil.copy(source, tmp_path / "moved.jsonl")):
        before = file.read_bytes()
        assert cli("review", "export", "--db", review.database.path, "--out", file).status == 2
        assert file.read_bytes() == before
    assert [review.export().status for _ in range(2)] == [0, 0]


def test_agreement_is_100_percent_only_when_it_is_whole(make_review):
    review = make_review(dilemmas(208), proofreaders=2)
    with review.database.transaction():
        for item in review.candidates:
            review.give(item, 1, Opinion(verdict="accept"))
            review.give(item, 2, Opinion(verdict="accept" if item > 1 else "reject"))
    assert "99.5%" in review.organiser().open("/organiser?lang=en").text
    assert [write_number(share, ".1%") for share in (0.9999, 1)] == ["99.9%", "100.0%"]


def test_going_back_to_the_original_says_that_it_is_not_saved(make_review):
    review = make_review(dilemmas(1))
    tab = review.reader()
    tab.press("Perlu Revisi", comment="x", scenario="Baru.")
    tab.open("/item/1")
    tab.press("Kembalikan ke teks asli")
    assert (tab.field("scenario"), DRAFT in tab.text, "Baru." in tab.text) == (STORY, True, True)
    tab.press("Terima")
    assert ReviewResults(review).counts == {"accepted": 1}


def test_the_organiser_can_skip_see_and_undo_and_the_settled_cannot_be_edited(make_review):
    review = make_review(dilemmas(2))
    reader, tab = review.reader(), review.organiser()
    for _ in range(2):
        reader.press("Perlu Revisi", comment="x")
    tab.open("/organiser/item/1")
    assert tab.press("Lewati dulu").url.path == "/organiser/item/2"
    tab.press("Simpan Revisi", comment="y", A="Final")
    page = reader.open("/item/2").text
    assert page.count("<textarea") == page.count(" readonly>") > 0
    assert not reader.offers("Terima")
    assert "Sudah diputuskan" in tab.open("/organiser").text
    assert "Anda sudah memutuskan" in tab.open("/organiser/item/2").text
    tab.press("Batalkan keputusan")
    assert (ReviewResults(review).queue, tab.field("A")) == ([1, 2], "Final")


def test_flags_are_translated_and_lead_to_the_dilemma_that_they_name(make_review):
    flags = ["near_duplicate: d2 (0.71)", "long_option: A is 1.7 times as long as the next"]
    review = make_review(dilemmas(2), flags=[*flags, "repeated_option: A and B", "no_value: junk"])
    text = review.reader().text
    for words in ("d2 (kemiripan 0,71) Warga desa nomor 2", "A 1,7 kali", "A dan B", "Alt + 1"):
        assert words in text
    tab = review.organiser()
    tab.open("/organiser/item/1")
    assert tab.press("Buka dilema itu").url.path == "/organiser/item/2"


def test_paths_may_be_text_and_a_library_call_prints_nothing(make_review, capsys):
    review = make_review(dilemmas(1))
    review.reader().press("Terima")
    assert len(export(open_review(str(review.database.path)), str(review.out))) == 1
    assert not capsys.readouterr().out
