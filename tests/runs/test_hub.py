"""Every command that reads a dataset takes one from the Hugging Face Hub."""

import json

import pytest

from pancasila.jobs.review import open_review
from pancasila.jobs.survey import open_survey
from tests.runs.reading import column

ADDRESS = "hf://datasets/lab/set@v1/data/dev.jsonl"


@pytest.fixture(autouse=True)
def on_the_hub(hub, file):
    hub.repos["lab/set"] = {"files": {"data/dev.jsonl": file("local", 12).read_text()}}


def test_evaluate_names_it_by_its_file_or_as_told(evaluate, provider, out):
    assert evaluate(ADDRESS).status == 0
    assert (evaluate(f"named={ADDRESS}").status, provider.calls) == (0, [])
    assert column(out, "n") == {"dev m": "12", "named m": "12"}


def test_score_and_a_night_read_it(cli, provider, out, tmp_path):
    replies = tmp_path / "replies.jsonl"
    replies.write_text("".join(json.dumps({"id": f"d{n}", "reply": "A"}) + "\n" for n in range(12)))
    flags = ("--model", "x", "--prompt", "universal", "--out", out, "--no-report")
    assert cli("score", ADDRESS, replies, *flags).status == 0
    assert column(out, "pms") == {"dev x": "0.6"}
    flags = ("--models", "m", "--roster", provider.roster("m"), "--dry-run")
    assert cli("nightly", ADDRESS, "--out", tmp_path / "nights", *flags).status == 0


@pytest.mark.parametrize(
    "command",
    [
        "stats {}",
        "audit {} --out audit",
        "split {} --parts all=1.0 --out parts",
        "release {} --hidden 0 --out release",
        "training-data {} --format sft --out train.jsonl",
        "survey plan {}",
    ],
)
def test_commands_without_a_run_read_it(cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    result = cli(*command.format(ADDRESS).split())
    assert result.status == 0 and "12" in result.output


@pytest.mark.parametrize("open_site", [open_survey, open_review])
def test_sites_start_from_it(tmp_path, open_site):
    with open_site(tmp_path / "site.db", ADDRESS):
        assert b"Skenario nomor 11" in b"".join(p.read_bytes() for p in tmp_path.glob("site.db*"))
