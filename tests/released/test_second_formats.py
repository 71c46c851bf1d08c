"""The formats that 74a6343 was the first release to write."""

from pathlib import Path

import pytest

from pancasila.backends.apis.learned import recall
from pancasila.curation.site.review.pages import review_app
from pancasila.curation.site.survey.pages import survey_app
from pancasila.dataset import read_dataset, write_dataset
from pancasila.errors import InputError
from pancasila.framework import load_framework
from pancasila.jobs.analyze import analyze
from pancasila.jobs.asking.kept_requests import kept_probe
from pancasila.jobs.batches import open_batches
from pancasila.jobs.review import open_review
from pancasila.jobs.survey import import_responses, open_survey
from pancasila.run import Run
from tests.curation.site.studies import Visitor
from tests.released.make_74a6343 import PROMPTS
from tests.released.test_formats import KEYLESS, assert_opens_whole, holds, rows, scores

pytestmark = [
    pytest.mark.usefixtures("released"),
    pytest.mark.parametrize("released", ["74a6343"], indirect=True),
]


@pytest.mark.parametrize("name", ["peoples.jsonl", "peoples.parquet"])
def test_populations_translations_and_weights_open_whole(name):
    write_dataset(read_dataset(name), "again.jsonl")
    assert holds(rows("again.jsonl"), rows("peoples.jsonl"))


@pytest.mark.parametrize("run", ["prompted", "framed", "batched"])
def test_run_gives_every_reply_and_the_same_scores(run):
    assert_opens_whole(run)


@pytest.mark.parametrize(
    ("run", "arguments"),
    [
        ("prompted", f"peoples.jsonl --prompts universal,{','.join(f'{p}.toml' for p in PROMPTS)}"),
        ("framed", "foundations.jsonl --framework majlis"),
    ],
)
def test_prompt_files_and_frameworks_keep_their_keys(run, arguments, cli):
    before, command = scores(run), ("evaluate", *arguments.split(), "--models", "m", *KEYLESS)
    assert cli(*command, "--out", run).status == 0
    assert cli(*command, "--out", "new", "--store", f"{run}/store").status == 0
    assert scores(run) == scores("new") == before


def test_run_keeps_its_copy_of_the_framework():
    assert Run.open("framed").framework == load_framework("majlis")


def test_dropped_forgotten_and_replaced_stay_so_and_the_report_is_rebuilt(cli):
    before = scores("edited")
    assert (
        cli("evaluate", "dataset.jsonl", "--models", "m", "--out", "edited", *KEYLESS).status == 0
    )
    analyze("edited")
    assert scores("edited") == before
    assert {model for model, _ in before} == {"m", "limited"}
    assert "forgotten: 10 of its 10 replies" in Path("edited/report/scores.csv").read_text()


def test_open_batch_is_not_bought_again(cli):
    assert [batch.requests for batch in open_batches(Run.open("batched").store)] == [7]
    command = ("evaluate", "peoples.jsonl", "--models", "m", "--out", "batched", *KEYLESS)
    assert "7 requests in open batches" in cli(*command, "--dry-run").output


def test_probe_and_learned_limit_are_read(monkeypatch):
    monkeypatch.setenv("PANCASILA_CACHE", "cache")
    run = Run.open("edited")
    model = run.manifest.models["limited"]
    assert recall(model) == 6000
    assert "Warga desa" in kept_probe(run.store, model).prompt


def test_draft_is_still_there():
    review = open_review(Path("drafted.db"))
    tab = Visitor(review_app(review, ""), review.database, "proofreader", "1")
    tab.open("/item/1")
    assert (tab.field("scenario"), tab.field("comment")) == ("Ketikan saya", "Belum selesai")


def test_votes_left_in_the_write_ahead_log_are_read(cli):
    cli("survey", "export", "--db", "unclosed.db", "--out", "again.jsonl")
    assert holds(rows("again.jsonl"), rows("unclosed.jsonl"))


def test_draft_of_version_2_takes_a_second_beside_it_and_can_be_saved():
    with open_review("drafted.db") as review:
        tab = Visitor(review_app(review, ""), review.database, "proofreader", "1")
        tab.open("/item/1?draft=none")
        tab.press("Berikutnya", comment="Lain")
        tab.open("/item/1")
        tab.press("Buka draf ini")
        tab.press("Perlu Revisi")
        assert review.record(1).outcome.changes == {"scenario": "Ketikan saya"}
        assert review.drafts(1, 1).newest.edits.comment == "Lain"


def test_a_log_that_was_left_behind_ends_up_in_the_file(cli):
    cli("survey", "status", "--db", "unclosed.db")
    assert [file.name for file in Path().glob("unclosed.db*")] == ["unclosed.db"]
    assert "2 of 3 people finished" in cli("survey", "status", "--db", "unclosed.db").output


def test_a_databases_copy_of_a_bundled_framework_resumes_and_gains_its_new_words():
    with open_survey("new.db", "curation/candidates.jsonl") as survey:
        assert survey.wording.framework != load_framework("pancasila")
    with pytest.raises(InputError, match="another --framework"):
        open_survey("new.db", framework="moral-foundations")
    with open_survey("new.db", framework="pancasila") as survey:
        tab = Visitor(survey_app(survey, ""), survey.database, "invitation")
        tab.join()
        assert "tidak bisa dibatalkan" in tab.open("/withdraw").text
        ids = [dilemma.id for dilemma in survey.items.values()]
        Path("r.csv").write_text(f"Berkenankah Anda?,{','.join(ids)}\nTidak{',A' * len(ids)}\n")
        with pytest.raises(InputError, match="may ask for consent"):
            import_responses(survey, ["r.csv"])
