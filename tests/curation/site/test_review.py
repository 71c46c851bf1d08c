from collections import Counter

import pytest

from pancasila.curation.site.review.candidates import Candidate, read_candidates
from pancasila.curation.site.review.results import ReviewResults
from pancasila.curation.site.review.study import Review, Team
from pancasila.curation.site.review.verdicts import Opinion, amended
from pancasila.dataset import read_dataset
from pancasila.dilemma import Source
from pancasila.errors import InputError
from pancasila.tables import read_table, write_table
from tests.curation.site.studies import MARKUP, TAGS, dilemmas, write_candidates


@pytest.mark.parametrize(("people", "overlap"), [(1, 1), (2, 0), (2, 1), (3, 0.25), (4, 0.1)])
def test_items_are_split_evenly_and_the_overlap_goes_to_two_people(people, overlap):
    readers = Team(proofreaders=people, overlap=overlap).assign([f"d{n}" for n in range(100)])
    twice = round(100 * overlap) if people > 1 else 0
    assert Counter(len(set(each)) for each in readers) == +Counter({2: twice, 1: 100 - twice})
    loads = Counter(reader for each in readers for reader in each)
    assert len(loads) == people
    assert max(loads.values()) - min(loads.values()) <= 1


def test_export_drops_the_rejected_applies_amendments_and_keeps_the_original(make_review):
    review = make_review(dilemmas(3))
    reader = review.reader()
    reader.submit(verdict="accept")
    reader.submit(verdict="revise", comment="Kaku.", B="Berembuk\r\ndulu ", value="religion")
    assert "Semua sudah diperiksa" in reader.submit(verdict="reject", comment="Bukan dilema.").text
    assert "1 accepted, 1 revised, 1 rejected" in review.export().output
    kept, revised = read_dataset(review.out)
    source = Source(title="Judul", url="https://berita.example/1")
    assert (kept, revised.source) == (dilemmas(1, source=source)[0], source)
    assert (revised.options["B"], revised.value) == ("Berembuk dulu", "religion")
    assert revised.tki == {letter: TAGS[letter] for letter in "ACD"}
    assert "Tindakan B untuk d2" in reader.open("/item/2").text


@pytest.mark.parametrize(
    "fields",
    [
        {"verdict": "revise", "comment": " "},
        {"verdict": "reject"},
        {"verdict": "accept"},
        {"verdict": "revise", "comment": "x", "A": ""},
        {"verdict": "maybe", "comment": "x"},
    ],
)
def test_a_refused_verdict_saves_nothing_and_loses_no_typing(make_review, fields):
    review = make_review(dilemmas(1))
    page = review.reader().submit(scenario="Ketikan saya", **fields)
    assert (page.status_code, "Ketikan saya" in page.text) == (422, True)
    assert ReviewResults(review).counts == {"unread": 1}


def test_a_browsers_line_endings_are_not_an_amendment(make_review):
    review = make_review(dilemmas(1, scenario="Satu.\nDua. "))
    review.reader().submit(verdict="accept", scenario="Satu.\r\nDua. ")
    assert ReviewResults(review).counts == {"accepted": 1}


def test_export_refuses_while_a_revision_is_pending_or_anything_is_unread(make_review):
    review = make_review(dilemmas(2))
    review.reader().submit(verdict="revise", comment="Ada nama orang.")
    refused = review.export("--skip-unread")
    assert (refused.status, "d1" in refused.output, review.out.exists()) == (2, True, False)
    organiser = review.organiser()
    assert "Ada nama orang." in organiser.open("/organiser/item/1").text
    assert organiser.submit(verdict="revise", comment="x").status_code == 422
    organiser.submit(verdict="revise", comment="x", scenario="Tanpa nama.")
    assert review.export().status == 2
    assert review.export("--skip-unread").status == 0
    assert [(d.scenario, d.tki) for d in read_dataset(review.out)] == [("Tanpa nama.", TAGS)]


def test_disagreements_are_queued_settled_and_counted(make_review):
    review = make_review(dilemmas(4), proofreaders=2)
    first, second, organiser = review.reader(1), review.reader(2), review.organiser()
    for verdict in ("accept", "accept", "reject"):
        first.submit(verdict=verdict, comment="Rahasia")
    first.submit(verdict="revise", comment="x", A="Versi satu")
    for verdict in ("accept", "reject", "reject"):
        assert "Rahasia" not in second.page.text
        second.submit(verdict=verdict, comment="x")
    second.submit(verdict="revise", comment="x", A="Versi dua")
    assert ReviewResults(review).queue == [2, 4]
    assert review.export().status == 2

    organiser.open("/organiser/item/2")
    assert organiser.submit(verdict="accept").url.path == "/organiser/item/4"
    assert ">Versi dua</textarea>" in organiser.open("/organiser/item/4?from=2").text
    organiser.submit(verdict="revise", comment="x", A="Versi dua")
    second.open("/item/2")
    assert second.submit(verdict="accept").status_code == 409
    chance = (3**2 + 3**2 + 2**2) / 8**2
    kappa = (0.75 - chance) / (1 - chance)
    assert f"same verdict 75.0%, Fleiss' kappa {kappa:.3f}" in review.export().output
    assert [d.id for d in read_dataset(review.out)] == ["d1", "d2", "d4"]


def test_a_proofreader_reaches_only_their_own_items(make_review):
    review = make_review(dilemmas(2), proofreaders=2, overlap=0)
    reader, theirs = review.reader(1), review.reader(2).path
    assert reader.submit(theirs, verdict="accept").status_code == 404
    assert [reader.open(path).status_code for path in (theirs, "/organiser")] == [404, 403]


def test_text_stays_text_in_the_reviews_pages(make_review):
    extras = {"title": MARKUP, "article": MARKUP, "flags": [MARKUP, f"name: {MARKUP}"]}
    review = make_review(dilemmas(1, id=MARKUP, scenario=MARKUP), url="javascript:1", **extras)
    reader, organiser = review.reader(), review.organiser()
    pages = [reader.page, reader.submit(verdict="revise", comment=MARKUP, A=MARKUP)]
    for page in [*pages, organiser.page, organiser.open("/organiser/item/1")]:
        assert "&lt;script&gt;" in page.text
        assert "<script" not in page.text
        assert "javascript:" not in page.text


def test_votes_survive_a_new_label_but_not_new_text():
    (dilemma,) = dilemmas(1, votes={"A": 5})
    assert amended(dilemma, {"value": "religion"}).votes == {"A": 5}
    assert amended(dilemma, {"question": "Lalu?"}).votes is None


def test_the_papers_counts_give_its_1834_dilemmas(tmp_path, cli):
    db = tmp_path / "r.db"
    Review.create(db, [Candidate(dilemma=d) for d in dilemmas(2075)], Team(proofreaders=1))
    review = Review(db)
    verdicts = ["accept"] * 1713 + ["revise"] * 121 + ["reject"] * 241
    with review.database.transaction():
        for item, verdict in enumerate(verdicts, 1):
            changes = {"A": "Baru"} if verdict == "revise" else {}
            review.give(item, 1, Opinion(verdict=verdict, changes=changes))
    printed = cli("review", "export", "--db", db, "--out", tmp_path / "d.parquet").output
    assert "1,713 accepted, 121 revised, 241 rejected" in printed
    assert len(read_dataset(tmp_path / "d.parquet")) == 1834


def test_candidates_read_alike_from_parquet_and_a_newer_format_is_refused(tmp_path):
    items = dilemmas(1) + dilemmas(1, id="x", value=None, tki=None, options={"A": "a", "B": "b"})
    lines = write_candidates(tmp_path / "c.jsonl", items, flags=["name: Budi"])
    write_table([row.cells for row in read_table(lines).rows], tmp_path / "c.parquet")
    read = read_candidates(tmp_path / "c.parquet")
    assert read == read_candidates(lines)
    assert [(c.dilemma, c.flags) for c in read] == [(d, ["name: Budi"]) for d in items]
    lines.write_text(lines.read_text().replace('"format": 1', '"format": 99'))
    with pytest.raises(InputError, match=r"row 1.*upgrade"):
        read_candidates(lines)
