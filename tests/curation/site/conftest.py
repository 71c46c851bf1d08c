import pytest

from pancasila.curation.site.review.pages import review_app
from pancasila.curation.site.survey.pages import survey_app
from pancasila.curation.site.survey.plan import Plan
from pancasila.curation.site.survey.study import Survey
from pancasila.curation.site.tokens import Holder, Tokens
from pancasila.jobs.review import open_review
from tests.curation.site.studies import Visitor, dilemmas, write_candidates


@pytest.fixture
def make_survey(tmp_path):
    """`survey.visit(role)` opens that role's link in a new browser."""

    def make(items=4, **plan):
        path = tmp_path / "survey.db"
        Survey.create(path, dilemmas(items) if isinstance(items, int) else items, Plan(**plan))
        survey = Survey(path)
        app = survey_app(survey, "http://testserver")
        survey.visit = lambda role="invitation": Visitor(app, survey.database, role)
        survey.invitation = Tokens(survey.database).link("", Holder("invitation"))
        return survey

    return make


@pytest.fixture
def make_review(tmp_path, cli):
    def make(items, proofreaders=1, overlap=1, **extras):
        source, db = write_candidates(tmp_path / "c.jsonl", items, **extras), tmp_path / "r.db"
        review = open_review(db, source, proofreaders=proofreaders, overlap=overlap)
        app, review.out = review_app(review, ""), tmp_path / "out.jsonl"
        review.reader = lambda n=1: Visitor(app, review.database, "proofreader", str(n))
        review.organiser = lambda: Visitor(app, review.database, "organiser")
        review.export = lambda *a: cli("review", "export", "--db", db, "--out", review.out, *a)
        return review

    return make
