"""`--batch`, through the real SDKs."""

import subprocess
import sys
from collections import Counter

import pytest

from pancasila.backends.batches import openai
from pancasila.jobs.asking.batch_ledger import Ledger
from pancasila.jobs.asking.budget import Budget
from pancasila.jobs.batches import open_batches
from pancasila.run import Run
from tests.samples import number, read_scores, wait_until, write_dilemmas
from tests.stand_ins.provider import DROP, Say, error

ALL = "m,claude,gemini"


def paid(provider):
    """How many requests were billed once, twice, and so on. A submitted line will be billed."""
    for batch in provider.batches.values():
        if not batch.ending:
            provider.end(batch)
    billed = Counter((call.model, call.prompt) for call in provider.calls + provider.batched)
    return Counter(billed.values())


def test_batch_gives_the_live_scores_and_keys_at_half_the_price(evaluate, provider, out, tmp_path):
    assert evaluate(ALL, "--batch").status == 0
    assert (len(provider.calls), len(provider.batched)) == (9, 111)
    claude = next(call for call in provider.batched if call.api == "anthropic")
    assert (claude.body["temperature"], claude.headers["anthropic-version"]) == (0, "2023-06-01")
    assert "0 new" in evaluate(ALL).output
    evaluate(ALL, out=tmp_path / "live")
    assert read_scores(out) == read_scores(tmp_path / "live")
    batched, live = (Run.open(folder) for folder in (out, tmp_path / "live"))
    assert set(batched.answers()["key"]) == set(live.answers()["key"])
    assert batched.usage()["m"].usd / live.usage()["m"].usd == pytest.approx(0.54, abs=0.02)


@pytest.mark.parametrize("step", ["upload", "create", "after create", "poll", "download", "close"])
def test_kill_at_any_step_pays_for_nothing_twice(step, evaluate, command, provider, out):
    reached = set()

    def hang(at, api):
        provider.running = len(provider.batches) < 3
        if at == step or (step, at, api) == ("upload", "create", "anthropic"):
            reached.add(api)
            return "hang"
        return None

    provider.at = hang
    program = (
        "import os; from pancasila.jobs import cli; from pancasila.jobs.asking import batch_ledger;"
        "batch_ledger.Ledger.close = lambda *_: os.kill(os.getpid(), 9); cli.main()"
    )
    with subprocess.Popen([sys.executable, "-c", program, *command(ALL, "--batch")]) as process:
        wait_until(lambda: len(reached) == 3 or process.poll())
        process.kill()
    assert process.returncode == -9
    provider.at, provider.running = lambda *_: None, False
    assert evaluate(ALL, "--batch").status == 0
    assert paid(provider) == {1: 120} and not open_batches(Run.open(out).store)


def test_lost_answer_to_a_submission_is_found_not_resent(evaluate, provider):
    provider.at = lambda step, api: DROP if step == "after create" else None
    provider.add("anthropic", None, dict.fromkeys(map(str, range(37)))).ending = "expired"
    assert evaluate(ALL, "--batch").status == 0
    assert paid(provider) == {1: 120}


def test_two_commands_at_once_submit_each_request_once(evaluate, command, provider):
    evaluate("m", "--limit", 3)
    program = [sys.executable, "-m", "pancasila", *command("m", "--batch")]
    provider.running = True
    both = [subprocess.Popen([*program, "--no-wait"]) for _ in range(2)]
    assert [process.wait() for process in both] == [1, 1]
    assert paid(provider) == {1: 40}


def test_no_wait_leaves_and_any_later_command_collects(evaluate, cli, provider, out):
    provider.running = True
    for _ in range(2):
        left = evaluate(ALL, "--batch", "--no-wait")
        assert left.status == 1 and "claude: 37 requests are in batches" in left.output
    assert [batch.requests for batch in open_batches(Run.open(out).store)] == [37] * 3
    assert "37 requests in open batches" in evaluate(ALL, "--dry-run").output
    provider.running = False
    assert evaluate(ALL).status == 0
    assert paid(provider) == {1: 120} and not open_batches(Run.open(out).store)


def test_failed_lines_are_missing_then_asked_again(evaluate, provider, out):
    provider.respond = lambda call: error(500, "broke") if number(call) == 9 else "A"
    result = evaluate(ALL, "--batch")
    assert result.status == 1 and result.output.count("2 missing; in its batch") == 3
    provider.respond = lambda call: "A"
    assert evaluate(ALL, "--batch").status == 0
    assert paid(provider) == {1: 120}


def test_filtered_line_is_an_invalid_reply(evaluate, provider, out):
    provider.respond = lambda call: error(400, code="content_filter") if number(call) == 9 else "A"
    assert evaluate("m", "--batch").status == 0
    assert read_scores(out)["m", "universal"]["invalid"] == "1"


def test_cancelled_batch_keeps_what_had_finished(evaluate, cli, provider, out):
    provider.running = True
    evaluate(ALL, "--batch", "--no-wait")
    assert cli("runs", "cancel", out, "nobody").status == 2
    assert cli("runs", "cancel", out).status == 0
    provider.running = False
    assert evaluate(ALL, "--batch").status == 0
    assert [len(batch.lines) for batch in provider.batches.values()] == [37] * 3 + [32] * 3
    assert paid(provider) == {1: 120}


def test_refusals_and_the_cap_are_found_by_live_calls(evaluate, provider, out):
    def respond(call):
        if "temperature" in call.body:
            return error(400, "Unsupported parameter: temperature", param="temperature")
        return Say("A", output_tokens=300) if call.cap > 300 else Say("", "length", call.cap)

    provider.respond = respond
    assert evaluate("m", "--batch").status == 0
    assert Counter(call.cap for call in provider.batched) == {1032: 37}
    assert "temperature refused" in read_scores(out)["m", "universal"]["notes"]


def test_batches_are_split_by_the_providers_limits(evaluate, provider, monkeypatch):
    monkeypatch.setattr(openai.Batches, "most_lines", 20)
    provider.most_queued = 12
    assert evaluate("m", "--batch").status == 0
    assert len(provider.batches["b0"].lines) == 20 and paid(provider) == {1: 40}


def test_budget_counts_open_batches_and_sends_waves(evaluate, provider):
    provider.running = True
    first = evaluate("m", "--batch", "--no-wait", "--budget", 0.004)
    [wave] = provider.batches.values()
    assert 5 < len(wave.lines) < 30 and f"and {37 - len(wave.lines)} unsent" in first.output
    evaluate("m", "--batch", "--no-wait", "--budget", 0.003)
    assert len(provider.batches) == 1
    provider.running = False
    assert evaluate("m", "--batch", "--budget", 0.004).status == 0
    assert sum(len(call.prompt) // 4 + 2 for call in provider.batched) / 2e6 <= 0.004
    assert paid(provider) == {1: 40}


def test_submission_that_cannot_be_checked_is_sent_again_only_if_asked(
    evaluate, cli, provider, out
):
    faults = {"create": lambda: error(500), "list_batches": lambda: error(403, "not allowed")}
    provider.at = lambda step, api: faults.get(step, lambda: None)()
    assert "cannot be checked" in evaluate("m", "--batch").output
    del faults["create"]
    assert evaluate("m").status == 1 and paid(provider) == {1: 3}
    assert cli("runs", "cancel", out).status == 1
    assert cli("runs", "cancel", out, "m", "--abandon").status == 0
    assert evaluate("m", "--batch").status == 0


def test_server_without_batches_is_asked_as_usual(evaluate, provider):
    provider.at = lambda step, api: error(404, "no such route")
    result = evaluate("m", "--batch")
    assert result.status == 0 and "list price" in result.output and len(provider.calls) == 40


def test_dry_run_shows_both_prices(evaluate, tmp_path):
    write_dilemmas(tmp_path / "dilemmas.jsonl", 1000)
    output = evaluate("m", "--dry-run").output
    live, by_batch = (float(part.split()[0].strip(",")) for part in output.split("$")[2:4])
    assert by_batch == pytest.approx(live / 2, abs=0.01) and live > 0.1


@pytest.mark.timeout(120)
def test_live_calls_wait_for_the_money_that_their_own_batch_holds(evaluate, provider):
    provider.running = True
    evaluate("m", "--batch", "--no-wait", "--budget", 0.004)
    polls = iter([True, False])
    provider.at = lambda *_: setattr(provider, "running", next(polls, False))
    evaluate("m", "--budget", 0.003)
    assert len(provider.calls) > 3 and set(paid(provider)) == {1}


@pytest.mark.timeout(120)
def test_nobody_waits_for_a_batch_that_is_no_longer_polled(evaluate, provider):
    provider.running = True
    evaluate("m", "--prompts", "pancasila", "--limit", 19)
    evaluate("m", "--prompts", "universal", "--batch", "--no-wait")
    assert "budget" in evaluate("m,claude", "--prompts", "pancasila", "--budget", 0.0048).output


def test_batch_that_another_command_has_just_collected_is_not_bought_again(
    evaluate, command, provider, monkeypatch
):
    provider.running = True
    evaluate("m", "--batch", "--no-wait")
    provider.running, record = False, Run.record

    def meanwhile(*args, **options):
        subprocess.run([sys.executable, "-m", "pancasila", *command("m")], check=True)
        return record(*args, **options)

    monkeypatch.setattr(Run, "record", meanwhile)
    assert evaluate("m").status == 0 and paid(provider) == {1: 40}


def test_batch_that_failed_whole_is_reported_before_it_is_sent_again(evaluate, provider):
    provider.running = True
    evaluate("m", "--batch", "--no-wait")
    provider.running, provider.respond = False, lambda call: error(400, "no such field")
    assert "37 missing; in its batch: HTTP 400" in evaluate("m", "--batch", "--no-wait").output
    assert len(provider.batches) == 1


def test_queue_that_others_have_filled_ends_in_words(evaluate, provider):
    provider.most_queued = 100
    provider.add("openai", "theirs", dict.fromkeys(range(100)))
    assert "queue has no room" in evaluate("m", "--batch").output and len(provider.batches) < 9


def test_open_ended_study_counts_the_judges_open_batches(evaluate, cli, provider, out):
    evaluate("m,n,j")
    provider.running = True
    study = "tki", out, "--judge", "j", "--no-report", "--batch", "--no-wait", "--budget", 0.02
    cli(*study, "--models", "m")
    cli(*study, "--models", "m,n")
    store = Run.open(out).store
    intents = [each for shelf in store.shelves() for each in Ledger(store).open(shelf)]
    assert 0.01 < sum(Budget(1).at_most(r) for each in intents for r in each.requests) / 2 <= 0.02


def test_show_lists_batches_and_cancel_leaves_another_runs(evaluate, cli, provider, out, tmp_path):
    provider.running, shared = True, ("--store", tmp_path / "store")
    evaluate("m", *shared, "--prompts", "universal", out=tmp_path / "other")
    evaluate("m", *shared, "--prompts", "pancasila", "--batch", "--no-wait")
    [batch] = open_batches(Run.open(out).store)
    assert batch.tag in cli("runs", "show", out).output
    assert "no open batch" in cli("runs", "cancel", tmp_path / "other").output
    assert "is cancelled" in cli("runs", "cancel", out).output
