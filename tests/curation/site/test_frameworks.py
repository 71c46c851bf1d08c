"""Both sites under a framework of the user's own. Its text is model-written."""

import shutil

import pytest

from pancasila.curation.site.review.pages import review_app
from pancasila.curation.site.survey.pages import survey_app
from pancasila.curation.site.survey.results import SurveyResults
from pancasila.curation.site.words import Wording, check_wording
from pancasila.dataset import write_dataset
from pancasila.errors import InputError
from pancasila.framework import load_framework
from pancasila.framework.framework import BUNDLED, bundled_names, save_framework
from pancasila.jobs.review import open_review
from pancasila.jobs.survey import open_survey
from pancasila.storage.folder import Folder
from tests.curation.site.studies import MARKUP, Visitor, dilemmas, write_candidates
from tests.curation.site.test_sheets import save

SITE = {
    "demographics.toml": '[home]\nchoices = ["coast", "desert"]\n',
    "ar.toml": f"""
        language.name = "العربية"
        site.name = '{MARKUP} {{t.__globals__}}'
        survey.consent.title = "ماذا تختار؟"
        survey.consent.yes = "نعم"
        survey.consent.no = "لا"
        demographics.home.name = "الموطن"
        demographics.home.choices = {{ coast = "الساحل", desert = "البادية" }}
    """,
}
ITEMS = dilemmas(
    2,
    value="كرم",
    scenario="وصل ضيف في الليل.",
    question="ماذا تفعل؟",
    options={"A": "أستقبله", "B": "أعتذر", "C": "أدله على جاري"},
    tki=None,
)


@pytest.fixture
def make_framework(tmp_path):
    def make(site=SITE):
        folder = shutil.copytree(BUNDLED / "pancasila", tmp_path / "own")
        settings = folder / "framework.toml"
        settings.write_text(settings.read_text().replace('language = "id"', 'language = "ar"'))
        shutil.rmtree(folder / "site")
        (folder / "site").mkdir()
        for name, text in site.items():
            (folder / "site" / name).write_text(text)
        return folder

    return make


@pytest.fixture
def source(tmp_path):
    write_dataset(ITEMS, tmp_path / "d.jsonl")
    return tmp_path / "d.jsonl"


def test_the_bundled_wording_is_sound_and_the_indonesian_whole():
    assert [check_wording(load_framework(name)) for name in bundled_names()] == [[], []]
    entries = Wording(load_framework())._entries
    assert entries["en"].keys() <= entries["id"].keys()


def test_a_survey_speaks_from_its_own_copy_right_to_left(make_framework, source, tmp_path):
    folder = make_framework()
    open_survey(tmp_path / "s.db", source, checks=1, framework=folder)
    shutil.rmtree(folder)
    survey = open_survey(tmp_path / "s.db")
    tab = Visitor(survey_app(survey, ""), survey.database, "invitation")
    assert '<html lang="ar" dir="rtl">' in tab.page.text
    assert all(words in tab.text for words in ("ماذا تختار؟", "Your rights", "الموطن", MARKUP))
    assert "{t.__globals__}" in tab.text and "<script" not in tab.page.text
    tab.join(home="desert")
    while options := tab.options():
        assert len(options) == 3
        tab.submit(position=0)
    assert SurveyResults(survey).dataset(demographics=True)[0].ballots[0].demographics == {
        "home": "desert"
    }
    tab.press("English")
    assert 'dir="ltr"' in tab.page.text
    assert "البادية" in Visitor(tab.client.app, survey.database, "organiser").text
    with pytest.raises(InputError, match="another --framework"):
        open_survey(tmp_path / "s.db", framework="pancasila")


def test_sheets_and_responses_use_the_frameworks_words(make_framework, source, cli, tmp_path):
    db = ("--db", tmp_path / "s.db")
    made = cli("survey", "sheets", source, "--framework", make_framework(), "--out", tmp_path, *db)
    assert made.status == 0
    assert (
        "not one of ar, en" in cli("survey", "sheets", "--out", "x", "--language", "id", *db).output
    )
    rows = [
        ["[consent]", "الموطن", "d1", "d2"],
        ["نعم", "الساحل", "\u200fأعتذر", "A"],
        ["لا", "", "A", "A"],
    ]
    assert (
        "1 added, 1 left out" in cli("survey", "import", save(tmp_path / "r.csv", rows), *db).output
    )
    assert [p.demographics for p in open_survey(db[1]).participants()] == [{"home": "coast"}]


def test_without_background_questions_none_is_asked_or_mentioned(make_framework, source, tmp_path):
    survey = open_survey(tmp_path / "s.db", source, votes=1, framework=make_framework({}))
    tab = Visitor(survey_app(survey, ""), survey.database, "invitation")
    assert "We ask about" not in tab.text
    tab.tab().submit(adult="on", agree="on")
    tab.submit(adult="on", agree="on")
    tab.choose_all("أعتذر")
    assert (SurveyResults(survey).complete, SurveyResults(survey).diversity()) == (True, None)
    assert "Diversity" not in Visitor(tab.client.app, survey.database, "organiser").text


def test_a_review_takes_its_curations_framework_and_any_values(make_framework, tmp_path):
    save_framework(Folder(tmp_path), load_framework(make_framework()))
    items = [ITEMS[0], ITEMS[1].model_copy(update={"value": "وفاء"})]
    review = open_review(
        tmp_path / "r.db", write_candidates(tmp_path / "c.jsonl", items), overlap=1
    )
    tab = Visitor(review_app(review, ""), review.database, "proofreader", "1")
    assert ('dir="rtl"' in tab.page.text, review.values) == (True, ["كرم", "وفاء"])
    tab.press("Needs Revision", value="وفاء", comment="x")
    assert review.record(1).opinions[1].changes == {"value": "وفاء"}


def test_faults_in_the_wording_are_named_by_file_and_key(make_framework, source, tmp_path):
    arabic = 'site.nmae = "x"\nsite.of = "{done}"\nreview.done = "{dne}"\nresponses.yes = "نعم"'
    folder = make_framework(SITE | {"ar.toml": arabic, "arabic.toml": ""})
    assert check_wording(load_framework(folder))[1:] == [
        "site/ar.toml: site.nmae: unknown key",
        "site/ar.toml: site.of: lacks {total}",
        "site/ar.toml: review.done: unknown field {dne}",
        "site/ar.toml: responses.yes: must be a list of words",
        "site/ar.toml: language.name: missing",
        "site/ar.toml: demographics.home.name: missing",
        "site/ar.toml: demographics.home.choices.coast: missing",
        "site/ar.toml: demographics.home.choices.desert: missing",
    ]
    with pytest.raises(InputError, match=r"site/arabic\.toml: unknown file"):
        open_survey(tmp_path / "s.db", source, framework=folder)
    assert not (tmp_path / "s.db").exists()
