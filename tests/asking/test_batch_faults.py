"""Batches that end badly, and batches whose run or store is merged, moved or damaged."""

import shutil
from datetime import UTC, datetime, timedelta

import pytest
from aiohttp import web

from pancasila.jobs.batches import open_batches
from pancasila.run import Run
from pancasila.store import Store
from tests.asking.test_batches import ALL, paid
from tests.backends.test_faults import FILTERED
from tests.samples import number, read_scores, steady_letter
from tests.stand_ins.provider import error


def still_open(out):
    return open_batches(Run.open(out).store)


@pytest.fixture
def left_open(evaluate, provider):
    provider.running = True
    said = evaluate("m", "--batch", "--no-wait").output
    provider.running = False
    return said


@pytest.mark.parametrize("fault", ["no file", "short", "cut in a line"])
def test_ended_batch_stays_open_until_all_its_results_are_read(fault, evaluate, provider, out):
    provider.names_its_files = fault != "no file"
    provider.file_of = lambda lines: (
        lines[:20] + [line[:30] for line in lines[20:21]] * (fault != "short")
    )
    for _ in range(2):
        left = evaluate(ALL, "--batch", "--no-wait")
        assert left.status == 1 and "results have not come" in left.output
    assert len(still_open(out)) == 3 == len(provider.batches)
    stored = len(Run.open(out).answers()["text"].drop_null())
    assert stored == 3 * (3 if fault == "no file" else 23)
    provider.names_its_files, provider.file_of = True, list
    assert evaluate(ALL, "--batch").status == 0
    assert paid(provider) == {1: 120} and not still_open(out)


def test_waiting_command_reads_a_short_batch_again_and_counts_each_line_once(evaluate, provider):
    cuts = iter([0, 10])
    provider.file_of = lambda lines: lines[: next(cuts, None)]
    result = evaluate("claude", "--batch")
    tokens = sum(len(c.prompt) // 4 for c in provider.calls) + 0.5 * sum(
        len(c.prompt) // 4 for c in provider.batched
    )
    assert result.status == 0 and paid(provider) == {1: 40}
    assert float(result.output.split("spent about $")[1].split()[0]) == pytest.approx(
        tokens / 1e6, abs=0.00012
    )


def test_batch_whose_results_never_come_can_be_given_up(evaluate, cli, provider, out):
    provider.names_its_files = False
    evaluate("m", "--batch", "--no-wait")
    assert cli("runs", "cancel", out).status == 1
    assert cli("runs", "cancel", out, "--abandon").status == 0 and not still_open(out)


@pytest.mark.parametrize("broken", ['{"custom_id": "ab', "[]", '{"response": null}'])
def test_one_broken_line_loses_only_itself(broken, evaluate, provider, out):
    provider.file_of = lambda lines: lines and [*lines[:5], broken + "\n", *lines[6:]]
    result = evaluate(ALL, "--batch")
    assert result.status == 1 and result.output.count("1 missing; in its batch") == 3
    assert not still_open(out)


def test_line_that_one_download_broke_is_not_lost(evaluate, provider):
    cuts = iter([-9])
    provider.file_of = lambda lines: [*lines[:-1], lines[-1][: next(cuts, None)]]
    assert evaluate("claude", "--batch").status == 0 and paid(provider) == {1: 40}


def test_batch_of_empty_replies_is_missing_and_stops_the_model(evaluate, provider, out):
    provider.respond = lambda call: "A" if call in provider.calls else ""
    provider.most_queued = 20
    result = evaluate(ALL, "--batch")
    assert result.status == 1 and result.output.count("37 missing") == 3
    assert set(Run.open(out).answers()["text"].drop_null().to_pylist()) == {"A"}
    assert len(provider.batched) <= 3 * 20


def test_some_empty_replies_in_a_batch_are_invalid(evaluate, provider, out):
    provider.respond = lambda call: "" if number(call) == 9 else "A"
    assert evaluate("m", "--batch").status == 0
    assert read_scores(out)["m", "universal"]["invalid"] == "1"


@pytest.mark.parametrize(
    ("model", "block"),
    [
        ("claude", lambda: error(400, FILTERED, type="invalid_request_error")),
        ("m", lambda: error(400, code="bio_policy")),
        ("gemini", lambda: web.json_response({"candidates": [{"finishReason": "ESCALATION"}]})),
    ],
)
def test_line_that_a_filter_blocks_is_invalid_and_leaves_its_model_ranked(
    model, block, evaluate, provider, out
):
    provider.respond = lambda call: block() if number(call) == 9 else "A"
    assert evaluate(model, "--batch").status == 0
    assert read_scores(out)[model, "universal"]["invalid"] == "1"


def test_batch_over_geminis_enqueued_tokens_is_halved(evaluate, provider):
    provider.most_queued = 12
    assert evaluate("gemini", "--batch").status == 0
    assert [len(batch.lines) for batch in provider.batches.values()] == [9, 9, 9, 9, 1]
    assert paid(provider) == {1: 40}


@pytest.mark.parametrize("fails", ["whole", "in each line"])
def test_model_whose_batch_is_not_found_is_asked_live(fails, left_open, evaluate, provider):
    [batch] = provider.batches.values()
    if fails == "whole":
        batch.ending, batch.fault = "failed", "model_not_found"
    else:
        provider.respond = lambda call: error(404, "no m-batch", code="model_not_found")
        provider.end(batch)
        provider.respond = steady_letter
    result = evaluate("m", "--batch")
    assert result.status == 0 and "list price" in result.output
    assert len(provider.calls) == 40 and len(provider.batches) == 1


def test_deadline_for_collecting_is_shown(left_open, cli, out):
    deadline = datetime.now(UTC) + timedelta(days=30)
    [batch] = still_open(out)
    assert abs(batch.collect_by - deadline) < timedelta(minutes=5)
    assert f"Collect them before {batch.collect_by:%Y-%m-%d}" in left_open
    assert f"{batch.collect_by:%Y-%m-%d}" in cli("runs", "show", out).output


def test_batch_moves_with_its_shelf(left_open, evaluate, provider, out, tmp_path):
    [shelf] = Store(out / "store").shelves()
    shutil.move(out / "store" / shelf, tmp_path / "shared" / shelf)
    shutil.rmtree(out / "store")
    assert evaluate("m", "--store", tmp_path / "shared").status == 0
    assert paid(provider) == {1: 40} and not still_open(out)


def test_new_store_that_lacks_an_open_batch_is_refused(left_open, evaluate, out, tmp_path):
    shutil.copytree(
        out / "store", tmp_path / "shared", ignore=shutil.ignore_patterns("*.json", "*.id")
    )
    refused = evaluate("m", "--store", tmp_path / "shared")
    assert refused.status == 2 and "open batch" in refused.output


def test_batch_goes_along_to_another_store_once(left_open, evaluate, provider, out, tmp_path):
    source, target = Store(out / "store"), Store(tmp_path / "shared")
    [shelf] = source.shelves()
    source.copy_batches(shelf, target)
    target.add(shelf, source.table(shelf))
    assert evaluate("m", "--store", target.folder, out=tmp_path / "other").status == 0
    source.copy_batches(shelf, target)
    assert paid(provider) == {1: 40} and not open_batches(target)


@pytest.mark.parametrize("pattern", ["batches/*.json", "m-*/*.json", "batches/*.id"])
def test_torn_record_of_a_batch_is_read_from_its_copy(pattern, left_open, evaluate, provider, out):
    [file] = (out / "store").glob(pattern)
    file.write_bytes(file.read_bytes()[:1])
    assert evaluate("m").status == 0 and paid(provider) == {1: 40}


def test_intent_with_no_whole_copy_names_its_batch_and_the_remedy(left_open, evaluate, out):
    for file in (files := list((out / "store").glob("*/m-*.*.json"))):
        file.write_bytes(b"{")
    refused = evaluate("m")
    assert refused.status == 2 and "is b0. Restore it" in " ".join(refused.output.split())
    for file in files:
        file.unlink()
    assert evaluate("m").status == 0
