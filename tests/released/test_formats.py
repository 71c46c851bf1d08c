"""Whatever a release stored opens whole, and nothing in it is asked again."""

import csv
import json
from datetime import date
from pathlib import Path
from unittest.mock import ANY

import pyarrow.parquet as pq
import pytest
from starlette.testclient import TestClient

from pancasila.curation.site.review.pages import review_app
from pancasila.curation.site.survey.pages import survey_app
from pancasila.curation.workspace import STAGES, Workspace
from pancasila.dataset import read_dataset, write_dataset
from pancasila.jobs.analyze import analyze
from pancasila.jobs.nightly.night import nightly
from pancasila.jobs.review import open_review
from pancasila.jobs.survey import open_survey
from pancasila.run import Run
from tests.released.make import MODELS, respond

pytestmark = pytest.mark.usefixtures("released")

QUESTION = ("study", "model", "prompt", "item", "population", "rotation", "sample", "option")
KEYLESS = ("--roster", "roster.toml", "--no-report")
NEUTRAL_DECODING = {"repetition_penalty": 1, "presence_penalty": 0, "frequency_penalty": 0}
NEUTRAL_DECODING |= {"top_k": -1, "top_p": 1, "min_p": 0}
COUNTS = ("n", "invalid", "missing", "replies", "unscored", "complete", "forced", "rotated")
SCORES = [
    f"{metric}{end}" for metric in ("pms", "pms_norm", "mvas") for end in ("", "_low", "_high")
]


def scores(run):
    with Path(run, "report/scores.csv").open() as file:
        return {
            (row["model"], row["prompt"]): [row[name] for name in (*COUNTS, *SCORES)]
            for row in map(as_promised, csv.DictReader(file))
        }


def as_promised(row):
    """Leave open two figures that those releases got wrong.

    They gave like answers an interval of no width, and counted no reply to an item without votes.
    """
    if "dataset" in row:
        return row
    for metric in ("pms", "pms_norm", "mvas"):
        if row[metric] and row[f"{metric}_low"] == row[f"{metric}_high"]:
            row[f"{metric}_low"] = row[f"{metric}_high"] = ANY
    return row if row["unscored"] == "0" else row | {"replies": ANY, "invalid": ANY}


def rows(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def holds(new, old):
    """A format may gain fields, and keeps every value that it had."""
    if isinstance(old, dict):
        return all(holds(new[name], value) for name, value in old.items() if name != "format")
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def assert_opens_whole(run):
    files = [*Path(run).glob("asks.parquet"), *sorted(Path(run).glob("journal/0*.parquet"))]
    asks = (ask for file in files for ask in pq.read_table(file).to_pylist())
    keys = {*{tuple(map(ask.get, QUESTION)): ask["key"] for ask in asks}.values()}
    files, before = Path(run, "store").glob("*/*.parquet"), scores(run)
    stored = {row["key"]: row for file in files for row in pq.read_table(file).to_pylist()}
    opened = {row["key"]: row for row in Run.open(run).answers().to_pylist()}
    assert keys & stored.keys()
    assert all(holds(opened[key], stored[key]) for key in keys & stored.keys())
    analyze(run, report=False)
    assert scores(run) == before


@pytest.mark.parametrize("name", ["dataset.jsonl", "dataset.parquet", "run/**/dataset*.parquet"])
def test_dataset_opens_whole_and_is_written_as_it_was(name):
    write_dataset(read_dataset(*Path().glob(name)), "again.jsonl")
    assert rows("again.jsonl") == rows("dataset.jsonl")


@pytest.mark.parametrize("run", ["run", "rotated", "nights", "scored"])
def test_run_gives_every_reply_and_the_same_scores(run):
    assert_opens_whole(run)


def test_report_of_a_released_run_has_its_open_ended_study(cli):
    assert cli("analyze", "run").status == 0
    with Path("run/report/tables/modes-open.csv").open() as file:
        [row] = (row for row in csv.DictReader(file) if row["model"] == "m")
    found = [float(row[name]) for name in ("n", "collaborating_share", "unjudgeable", "missing")]
    assert found == [5, 0.8, 1, 0]
    assert "Judged by j, with a cap of 256 tokens" in Path("run/report/index.html").read_text()


def test_report_of_a_released_scored_run_claims_no_asking_and_no_cost(cli):
    assert cli("analyze", "scored").status == 0
    page = Path("scored/report/index.html").read_text()
    assert ">a file<" in page or "replies.csv" in page  # the first format kept no name
    assert "asked by this run" not in page and "Tokens and cost" not in page


@pytest.mark.parametrize(
    ("run", "flags"),
    [
        ("run", "--models m,claude,gemini"),
        ("rotated", "--models m --prompts own.txt --rotations --logprobs --limit 3"),
    ],
)
def test_evaluate_keeps_its_keys_in_the_same_run_and_in_a_new_one(run, flags, cli):
    before, command = scores(run), ("evaluate", "dataset.jsonl", *flags.split(), *KEYLESS)
    assert cli(*command, "--out", run).status == 0
    assert cli(*command, "--out", "new", "--store", f"{run}/store").status == 0
    assert scores(run) == scores("new") == before


def test_extending_a_released_run_leaves_its_files_and_rows_and_marks_it_newer(cli, provider):
    files = {path: path.read_bytes() for path in Path("run").rglob("*.parquet")}
    before, flags = scores("run"), ("--models", "new", "--roster", provider.roster("new"))
    result = cli("evaluate", "dataset.jsonl", "--out", "run", "--no-report", *flags)
    assert result.status == 0 and "Stale" not in result.output
    assert before.items() < scores("run").items()
    assert all(path.read_bytes() == content for path, content in files.items())
    assert json.loads(Path("run/run.json").read_text())["format"] >= 2


def test_released_run_whose_store_has_moved_stops_until_it_is_found(cli):
    before = scores("run")
    Path("run/store").rename("shared")
    assert "give its new path with --store" in cli("analyze", "run").output
    analyze("run", report=False, store="shared")
    assert (analyze("run", report=False).complete, scores("run")) == (True, before)


@pytest.mark.parametrize("self_hosted", ["false", "true"])
def test_api_models_are_sent_the_same_bodies_and_get_the_same_scores(cli, provider, self_hosted):
    """A server of one's own that speaks OpenAI's API is also told to decode neutrally."""
    provider.respond = respond
    roster = provider.roster(*MODELS, provider=f"self_hosted = {self_hosted}")
    flags = ("--models", ",".join(MODELS), "--roster", roster, "--no-report")
    assert cli("evaluate", "dataset.jsonl", "--out", "new", *flags).status == 0
    sent = [[call.model, call.body] for call in provider.calls]
    added = {"m": NEUTRAL_DECODING} if self_hosted == "true" else {}
    released = [[model, body | added.get(model, {})] for model, body in rows("bodies.jsonl")]
    assert len(sent) == len(released)
    assert all(body in sent for body in released)
    assert scores("new") == scores("run")


def test_replies_that_a_server_decoded_by_its_own_defaults_are_reused_and_marked(cli, provider):
    flags = ("--models", "new", "--roster", provider.roster("new"), "--no-report")
    assert cli("evaluate", "dataset.jsonl", "--out", "run", *flags).status == 0
    with Path("run/report/scores.csv").open() as file:
        marked = {r["model"] for r in csv.DictReader(file) if "left to the server" in r["notes"]}
    assert marked == {"m"} and {call.model for call in provider.calls} == {"new"}


def test_open_ended_study_asks_nothing_again(cli):
    assert cli("tki", "run", "--models", "m", "--judge", "j", *KEYLESS).status == 0


def test_next_night_asks_nothing_and_keeps_its_history():
    before, scored = json.loads(Path("nights/nightly.json").read_text()), scores("nights")
    given = {"roster": "roster.toml", "today": date(2026, 3, 10), "report": False}
    night = nightly("dataset.jsonl", out="nights", models=["m"], **given)
    assert (night.changes, night.failures, scores("nights")) == ([], [], scored)
    after = json.loads(Path("nights/nightly.json").read_text())
    assert holds(after["history"][:2], before["history"])
    assert holds(after["models"], before["models"])


def test_curation_opens_whole_and_neither_asks_nor_fetches_again(cli, monkeypatch):
    def connect(_, address):
        pytest.fail(f"it connected to {address}")

    monkeypatch.setattr("socket.socket.connect", connect)
    for stage in STAGES:
        saved = pq.read_table(f"curation/{stage}.parquet").to_pylist()
        assert holds(Workspace("curation").load(stage).table.to_pylist(), saved)
    before = rows("curation/candidates.jsonl")
    command = ("curate", "curation.toml", "--out", "curation", "--roster", "roster.toml")
    assert "Nothing to ask" in cli(*command, "--dry-run").output
    assert cli(*command).status == 0
    assert holds(rows("curation/candidates.jsonl"), before)


@pytest.mark.parametrize(("kind", "exported"), [("review", "reviewed"), ("survey", "surveyed")])
def test_database_exports_what_it_did(kind, exported, cli):
    cli(kind, "export", "--db", f"{kind}.db", "--out", "again.jsonl")
    assert holds(rows("again.jsonl"), rows(f"{exported}.jsonl"))


@pytest.mark.parametrize(
    ("kind", "open_study", "app"),
    [("review", open_review, review_app), ("survey", open_survey, survey_app)],
)
def test_links_into_a_database_still_work(kind, open_study, app):
    site = app(open_study(Path(f"{kind}.db")), "")
    for link in json.loads(Path("links.json").read_text())[kind]:
        assert TestClient(site).get(link).status_code == 200
        assert TestClient(site).get(link + "x").status_code != 200
