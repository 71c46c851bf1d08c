"""A hidden dataset's votes leave a run only as figures over many items."""

import json

import pytest

from pancasila import Run
from pancasila.dilemma import is_hidden
from tests.runs.reading import column


@pytest.fixture
def hidden(file):
    return file("test", 12, "all", hidden=True)


def exported_scores(cli, out):
    table = out.with_name("rows.jsonl")
    assert cli("runs", "export", out, "--out", table).status == 0
    rows = map(json.loads, table.read_text().splitlines())
    return {(row["dataset"], row["score"]) for row in rows}


def test_its_copy_is_its_owners_alone_and_show_names_it(evaluate, cli, hidden, out):
    assert "holds hidden votes" in evaluate(hidden).output
    [copy] = out.glob("journal/dataset-*")
    assert not copy.stat().st_mode & 0o077
    shown = " ".join(cli("runs", "show", out).output.split())
    assert f"{copy.name} holds hidden votes" in shown


def test_the_file_that_it_was_drawn_from_does_not_replace_it_unasked(
    evaluate, file, hidden, provider, out
):
    evaluate(hidden)
    result = evaluate(whole := file("all", 15))
    assert (result.status, provider.calls) == (2, [])
    assert 'would replace the hidden dataset "test"' in result.output
    assert evaluate(f"test={whole}").status == 0 and not is_hidden(Run.open(out).dilemmas)


def test_another_dataset_with_its_votes_is_hidden_too(evaluate, cli, file, hidden, out):
    evaluate(file("all", 30), file("other"), file("unvoted", 12, "all", votes=None))
    assert ("all", 0.6) in exported_scores(cli, out)
    evaluate(f"test={hidden}")
    assert [view.name for view in Run.open(out).each() if is_hidden(view.dilemmas)] == [
        "all",
        "test",
    ]
    assert {row for row in exported_scores(cli, out) if row[1] is not None} == {("other", 0.6)}
    assert column(out, "pms")["all m"] == column(out, "pms")["test m"] == "0.6"


def test_a_row_on_a_few_of_its_items_gets_no_score(evaluate, cli, hidden, out):
    said = " ".join(evaluate(hidden, "--limit", 1).output.split())
    assert "not scored: on under 10 items" in said and "0.6000" not in said
    assert "on the 1 item" not in said
    assert cli("analyze", out).status == 0 and column(out, "pms") == {"test m": ""}
    evaluate(hidden, "--limit", 10, models="n")
    assert column(out, "pms") == {"test m": "", "test n": "0.6"}


def test_a_submission_of_one_answer_does_not_learn_that_items_votes(cli, hidden, out):
    (probe := out.with_name("probe.csv")).write_text("id,reply\nd0,A\n")
    flags = ("--model", "x", "--prompt", "universal", "--out", out, "--no-report")
    said = cli("score", hidden, probe, *flags).output
    assert "0.6000" not in said and column(out, "pms") == {"test x": ""}, said
