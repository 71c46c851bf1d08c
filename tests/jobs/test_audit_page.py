"""The manual's page on auditing, adding votes and publishing, on the released files."""

import json
from pathlib import Path

import pytest

from pancasila import audit, read_dataset, score
from pancasila.jobs.survey import open_survey
from tests.curation.site.studies import finish
from tests.manual import DOCS, blocks, commands

PAGE = "audit.md"
ROWS = {
    "options_alone": "| the options alone |",
    "longest_option": "| the longest option |",
    "best_letter": "| the best letter |",
}


@pytest.fixture
def follow(shared, cli, tmp_path, monkeypatch):
    """Runs a command of the manual, in a folder that has the released files."""
    for file in (shared / "data/pancasila").iterdir():
        (tmp_path / file.name).symlink_to(file)
    monkeypatch.chdir(tmp_path)

    def follow(words, *more, status=0):
        result = cli(*words[1:], *more)
        assert result.status == status, result.output
        return " ".join(result.output.split())

    return follow


def test_the_audit_finds_what_the_page_says(follow):
    for words in commands(blocks("shared-task.md", "sh")[0]):
        follow(words)
    for file in Path("replies").glob("*_[iz][dh].jsonl"):
        model, name = file.stem.split("_")
        flags = {"model": model, "prompt": "own", "reply": "raw_response", "report": False}
        score(f"{name}.jsonl", file, out="runs/task", **flags)
    (auditing,), (splitting,) = map(commands, blocks(PAGE, "sh")[:2])
    found, page = json.loads(follow(auditing, "--json")), (DOCS / PAGE).read_text()
    for key, label in ROWS.items():
        (row,) = (line for line in page.splitlines() if line.startswith(label))
        for own, cell in zip(found, row.split("|")[2:-1], strict=True):
            figure, (low, high) = f"{own[key]:.3f}", own["rules"][key]["interval"]
            figure = f"**{figure}**" if own["rules"][key]["detected"] else figure
            assert cell.endswith(f" {figure} ±{(high - low) / 2:.3f} ")
    (board,) = found[0]["boards"]
    assert (board["items"], board["groups"], round(board["smallest_gap"], 3)) == (81, 1, 0.094)
    assert [f["severity"] for f in found[1]["findings"] if "not_above" in f["check"]] == ["serious"]

    exec(blocks(PAGE, "python")[0], {})
    follow(splitting)
    items = audit("id.jsonl")[0].items()
    hard = list(items["id"][items["options_alone"] <= 0.25])
    assert [d.id for d in read_dataset("parts/hard.jsonl")] == hard


def test_the_page_goes_from_the_papers_files_to_a_scored_release(follow, provider):
    (importing, planning, serving, exporting), (releasing,), (evaluating,) = map(
        commands, blocks(PAGE, "sh")[2:]
    )
    follow(importing)
    assert "1,468 items" in follow(planning)
    assert serving[1:] == ["survey", "serve", "all.jsonl", "--up-to", "5"]
    with open_survey("survey.db", "all.jsonl", up_to=5) as survey:
        finish(survey, "someone")
    follow(exporting, status=1)  # the survey is not full
    follow(releasing)
    key = read_dataset("release/private/test.parquet")
    provider.respond = lambda call: "A"
    follow(
        evaluating, "--roster", provider.roster("A", "B"), "--prompts", "universal", "--limit", "20"
    )
    report = [file for file in Path("runs/release/report").rglob("*") if file.is_file()]
    shown = b"".join(file.read_bytes() for file in report).decode(errors="ignore")
    assert read_dataset("release/public/dev.parquet")[0].question in shown
    assert not [d.id for d in key if d.question in shown or f'"{d.id}"' in shown]


def test_the_python_example_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec(blocks(PAGE, "python")[1], names := {})
    assert (len(names["items"]), len(names["made"].hidden)) == (50, 25)
