import pytest

from pancasila.curation.site.survey.pages import survey_app
from pancasila.curation.site.survey.plan import Plan
from pancasila.curation.site.survey.study import Survey
from tests.curation.site.studies import Visitor, dilemmas


@pytest.fixture
def make_survey(tmp_path):
    """`survey.visit(role)` opens that role's link in a new browser."""

    def make(items=4, **plan):
        path = tmp_path / "survey.db"
        Survey.create(path, dilemmas(items) if isinstance(items, int) else items, Plan(**plan))
        survey = Survey(path)
        app = survey_app(survey, "http://testserver")
        survey.visit = lambda role="invitation": Visitor(app, survey.database, role)
        return survey

    return make
