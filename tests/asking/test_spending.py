"""What live calls cost when the server, the store or a second command gets in the way."""

import asyncio
import errno
import json
import re
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pyarrow.parquet as pq
import pytest

from pancasila.jobs.asking import claims
from pancasila.jobs.hosts import open_asker
from pancasila.request import Reply, Request
from pancasila.run import Run
from pancasila.storage.folder import Folder
from pancasila.store import Store
from tests.asking.test_batches import paid
from tests.samples import api_model, number, read_scores, wait_until, write_dilemmas
from tests.stand_ins.provider import DROP, Say, error


def requests_to(provider, numbers, **fields):
    prices = {"usd_per_mtok_in": 10, "usd_per_mtok_out": 40}
    model = api_model(provider, **prices | fields)
    return [Request(model, f"question {n}") for n in numbers]


def ask(store, requests, budget=None):
    with open_asker(Store(store), budget) as asker:
        return asker.ask(requests), asker.spent


async def slowly(call):
    await asyncio.sleep(0.05)
    return "A"


@pytest.mark.parametrize(("from_call", "past"), [(4, 2000), (1, 2000), (60, 500), (4, 8000)])
@pytest.mark.parametrize("models", [1, 5])
def test_server_that_starts_to_overbill_ends_within_a_call_of_the_cap(
    provider, tmp_path, from_call, past, models
):
    bills = []

    def respond(call):
        tokens = 1 + past * (len(provider.calls) >= from_call)
        bills.append((len(call.prompt) // 4 * 10 + tokens * 40) / 1e6)
        return Say("A", output_tokens=tokens)

    provider.respond = respond
    requests = [r for m in range(models) for r in requests_to(provider, range(200), id=f"m{m}")]
    _, spent = ask(tmp_path, requests, budget=0.5)
    assert spent == pytest.approx(sum(bills))
    assert 0.5 - max(bills) * 1.1 < spent <= 0.5 + max(bills)


def test_ample_budget_keeps_calls_in_flight_for_every_model(provider, tmp_path):
    provider.respond = slowly
    requests = [r for m in range(4) for r in requests_to(provider, range(30), id=f"m{m}")]
    ask(tmp_path, requests, budget=7)  # room for 21 calls
    later = provider.calls[12:32]
    assert {call.model for call in later} == {"m0", "m1", "m2", "m3"}


@pytest.mark.parametrize("budget", [None, 5])
def test_each_call_that_timed_out_counts_as_spent(provider, tmp_path, budget):
    async def respond(call):
        await asyncio.sleep(5)

    provider.respond = respond
    requests = requests_to(provider, range(3), timeout_s=0.2)
    outcomes, spent = ask(tmp_path, requests, budget)
    assert len(provider.calls) == 18 and all("no response" in each.reason for each in outcomes)
    assert spent == pytest.approx(18 * (42 * 10 + 8 * 40) / 1e6)


def test_lost_call_counts_though_the_next_is_answered(provider, tmp_path):
    provider.respond = lambda call: DROP if len(provider.calls) == 1 else "A"
    [reply], spent = ask(tmp_path, requests_to(provider, [0]))
    assert reply.text == "A" and spent == pytest.approx((42 * 10 + 8 * 40 + 2 * 10 + 40) / 1e6)


def test_api_that_gives_only_empty_replies_is_missing_and_not_ranked(evaluate, provider):
    provider.respond = lambda call: ""
    result = evaluate("m")
    assert result.status == 1 and "40 missing" in result.output and len(provider.calls) == 6


def test_thinker_behind_a_server_with_no_reasoning_parser_is_scored(evaluate, provider, out):
    thought = "Okay, the user asks about B.\n</think>\n\nA"
    provider.respond = lambda call: thought if call.cap > 8 else Say("Okay, the user", "length", 8)
    assert evaluate("m").status == 0 and len(provider.calls) == 43
    assert float(read_scores(out)["m", "universal"]["pms"]) == pytest.approx(0.6)


@pytest.mark.parametrize("way", ["another run", "after drop", "in an open batch"])
def test_reply_with_logprobs_is_not_bought_again_without(way, evaluate, cli, provider, out):
    provider.respond = lambda call: Say("A", logprobs={"A": -0.1, "B": -2.0})
    shared, provider.running = ("--store", out.with_name("store")), True
    evaluate("m", "--logprobs", *shared, *["--batch", "--no-wait"] * (way == "in an open batch"))
    provider.running = False
    if way == "after drop":
        cli("runs", "drop", out, "m", "--no-report")
    second = out if way == "after drop" else out.with_name("second")
    assert evaluate("m", *shared, out=second).status == 0 and paid(provider) == {1: 40}


def test_another_runs_logprobs_change_no_score(evaluate, provider, out):
    shared = "--store", out.with_name("store")
    evaluate("m", *shared, "--limit", 10)
    provider.respond = lambda call: Say("D", logprobs={"D": -0.1})
    evaluate("m", *shared, "--logprobs", out=out.with_name("second"))
    before = Run.open(out).answers()["key"].to_pylist()
    evaluate("m", *shared)
    assert set(before) < set(Run.open(out).answers()["key"].to_pylist())
    assert len(provider.calls) == 60


def test_flipped_bit_in_the_store_makes_replies_missing_and_never_another_score(
    evaluate, cli, provider, out
):
    evaluate("m")
    before, [file] = read_scores(out), (out / "store").glob("m-*/*.parquet")
    content = bytearray(file.read_bytes())
    content[len(content) // 3] ^= 1
    file.write_bytes(content)
    noticed = cli("analyze", out)
    assert noticed.status == 1 and "checksum" in noticed.output
    assert evaluate("m").status == 0 and read_scores(out) == before


@pytest.mark.parametrize("flags", [(), ("--batch",)])
def test_key_that_replies_and_errors_quote_reaches_no_file_and_no_output(
    flags, cli, provider, out, tmp_path, monkeypatch
):
    monkeypatch.setenv("LAB_KEY", key := "lab-0123456789abcdef")

    def respond(call):
        if number(call) == 9:
            return error(400, f"{key} may not ask that")
        return Say(f"A ({key})" if number(call) % 2 else f"Bad key {key}", served_model=key)

    provider.respond, dataset = respond, write_dilemmas(tmp_path / "dilemmas.jsonl", 10)
    roster = provider.roster("m", provider='key_env = "LAB_KEY"')
    result = cli("evaluate", dataset, "--models", "m", "--roster", roster, "--out", out, *flags)
    assert "[key] may not" in result.output and key not in result.output
    assert "Bad key [key]" in (out / "report/index.html").read_text()
    for file in filter(Path.is_file, out.rglob("*")):
        is_table = file.suffix == ".parquet"
        assert key not in str(pq.read_table(file).to_pydict() if is_table else file.read_bytes())


@pytest.fixture
def read_only(monkeypatch):
    """File modes do not bind root, so the file system's answer is given here."""

    def make(store):
        for name in ("write", "delete"):
            real = getattr(Folder, name)

            def refuse(folder, *given, real=real, **options):
                if str(folder).startswith(str(store)):
                    raise OSError(errno.EROFS, "Read-only file system")
                return real(folder, *given, **options)

            monkeypatch.setattr(Folder, name, refuse)

    return make


def test_read_only_store_scores_what_it_has_and_buys_nothing(evaluate, provider, out, read_only):
    shared = "--store", out.with_name("store")
    evaluate("m", *shared, "--limit", 10, "--batch")
    read_only(shared[1])
    assert evaluate("m", *shared, "--limit", 10, out=out.with_name("second")).status == 0
    assert read_scores(out.with_name("second")) == read_scores(out)
    for models in ("m", "n"):
        refused = evaluate(models, *shared, out=out.with_name("second"))
        assert refused.status == 1 and "make it writable" in " ".join(refused.output.split())
    assert paid(provider) == {1: 20}


def test_same_command_twice_at_once_pays_once(command, provider, out, tmp_path):
    write_dilemmas(tmp_path / "dilemmas.jsonl", 50)
    program, logs = [sys.executable, "-m", "pancasila", *command("m")], [tmp_path / n for n in "ab"]

    async def respond(call):
        while not any("Another command" in log.read_text() for log in logs):
            await asyncio.sleep(0.05)
        return "A"

    provider.respond = respond
    with logs[0].open("w") as first, logs[1].open("w") as second:
        both = [subprocess.Popen(program, stdout=log, stderr=log) for log in (first, second)]
        assert [process.wait() for process in both] == [0, 0]
    assert len(provider.calls) == 100 == Run.open(out).usage()["m"].replies
    assert sorted(re.search(r"(\d+) new", log.read_text())[1] for log in logs) == ["0", "100"]
    assert not list((out / "store/asking").iterdir())


def test_commands_that_overlap_share_the_work_and_the_bill(provider, tmp_path):
    provider.respond = slowly
    parts = [requests_to(provider, range(start, start + 30)) for start in (0, 0, 15, 40)]
    with ThreadPoolExecutor(4) as threads:
        results = list(threads.map(lambda part: ask(tmp_path, part), parts))
    assert paid(provider) == {1: 70}
    assert all(isinstance(each, Reply) for outcomes, _ in results for each in outcomes)
    assert sum(spent for _, spent in results) == pytest.approx(70 * (2 * 10 + 40) / 1e6)


def claim_as(store, requests, **command):
    (folder := store / "asking").mkdir(parents=True)
    (folder / "other").write_text(json.dumps({"format": 1, "renewed": time.time()} | command))
    (folder / f"other_1_{requests[0].model.shelf}").write_text("\n".join(r.key for r in requests))


def test_claim_of_a_killed_command_holds_nobody_up(provider, tmp_path):
    requests = requests_to(provider, range(5))
    with subprocess.Popen([sys.executable, "-c", "input()"], stdin=subprocess.PIPE) as other:
        claim_as(tmp_path, requests[:2], pid=other.pid)
        with ThreadPoolExecutor() as thread:
            asking = thread.submit(ask, tmp_path, requests)
            wait_until(lambda: len(provider.calls) == 3)
            assert not asking.done()
            other.kill()
            asking.result(timeout=20)
    assert paid(provider) == {1: 5}


def test_command_on_another_machine_is_named_and_waited_for_while_it_renews(
    provider, tmp_path, monkeypatch, caplog
):
    monkeypatch.setattr(claims, "LEASE_S", 1)
    requests, start = requests_to(provider, range(2)), time.monotonic()
    claim_as(tmp_path, requests, host="node-7", pid=1)
    ask(tmp_path, requests)
    assert "process 1 on node-7" in caplog.text and provider.calls[0].time > start + 0.9


def test_no_wait_does_not_wait_for_a_command_that_waits_for_its_batch(command, evaluate, provider):
    provider.running = True
    with subprocess.Popen([sys.executable, "-m", "pancasila", *command("m", "--batch")]) as first:
        wait_until(lambda: provider.batches)
        left = evaluate("m", "--batch", "--no-wait")
        provider.running = False
    assert (first.returncode, left.status) == (0, 1) and "waiting in a batch" in left.output
    assert paid(provider) == {1: 40}
