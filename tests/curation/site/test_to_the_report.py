import json

from pancasila.jobs.survey import export, open_survey
from tests.curation.site.studies import dilemmas, finish


def test_the_report_names_each_items_article_and_where_voters_details_are(
    make_review, cli, tmp_path
):
    review = make_review(dilemmas(2))
    tab = review.reader()
    tab.press("Terima")
    tab.press("Perlu Revisi", comment="x", A="Lebih jelas")
    review.export()
    survey = open_survey(tmp_path / "s.db", review.out, votes=2)
    for id in "ab":
        finish(survey, id, religion="hindu")
    export(survey, voted := tmp_path / "voted.jsonl", demographics=True)
    replies = tmp_path / "replies.jsonl"
    rows = ({"model": "m", "prompt": "p", "id": id, "reply": "A"} for id in ("d1", "d2"))
    replies.write_text("\n".join(map(json.dumps, rows)))
    assert cli("score", voted, replies, "--out", tmp_path / "run").status == 0
    pages = "".join(page.read_text() for page in (tmp_path / "run/report").glob("*.html"))
    assert "berita.example" in pages
    assert "details (religion)" in pages
