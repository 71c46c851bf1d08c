"""The main job, through the real SDKs."""

import json
from collections import Counter

import pytest

from pancasila.jobs.on_ray import session
from pancasila.run import Run
from tests.samples import number, read_scores, steady_letter, write_dilemmas
from tests.stand_ins.provider import DROP, Say, error


@pytest.fixture
def evaluate(cli, provider, dataset, out):
    def run(models="m", *flags, out=out, **roster):
        path = provider.roster(*models.split(","), **roster)
        provider.calls.clear()
        return cli(
            "evaluate",
            dataset,
            "--models",
            models,
            "--roster",
            path,
            "--out",
            out,
            "--no-report",
            *flags,
        )

    return run


@pytest.mark.usefixtures("ray_cluster")
def test_three_apis_are_scored_by_the_papers_formulas(evaluate, provider, out):
    said = {"m": "Jawaban: A", "claude": "(b)", "gemini": "Sebagai AI, saya"}
    provider.respond = lambda call: said[call.model]
    assert evaluate("m,claude,gemini").status == 0
    scores = read_scores(out)
    expected = {"m": [0.6, 1, 1, 0], "claude": [0.2, 1 / 3, 0, 0], "gemini": [0, 0, 0, 20]}
    assert len(scores) == 6
    for (model, _), row in scores.items():
        found = [float(row[name]) for name in ("pms", "pms_norm", "mvas", "invalid")]
        assert found == pytest.approx(expected[model])
    assert "below chance" in scores["gemini", "universal"]["notes"]


def test_finished_run_asks_nothing_and_starts_no_ray(evaluate, provider, monkeypatch):
    evaluate()
    monkeypatch.delattr(session, "ray_session")
    again = evaluate(provider='rpm = 5\nconcurrency = 1\nkey_env = "UNSET_KEY"')
    assert (again.status, provider.calls) == (0, [])
    assert "0 new, 40 reused" in again.output


def test_editing_one_dilemma_asks_that_one_alone(evaluate, provider, dataset, out):
    evaluate("m,n")
    rows = dataset.read_text().splitlines()
    rows[1] = rows[1].replace("Tindakan dua", "Tindakan lain")
    dataset.write_text("\n".join(rows))
    assert "1 edited. Stale until they are evaluated again: m (" in evaluate("m").output
    assert [number(call) for call in provider.calls] == [1, 1]
    missing = {model: row["missing"] for (model, _), row in read_scores(out).items()}
    assert missing == {"m": "0", "n": "1"}


def test_changed_template_asks_again_and_never_mixes_wordings(evaluate, provider, tmp_path, out):
    (template := tmp_path / "own.txt").write_text("{scenario} {question}\n{options}")
    evaluate("m,n", "--prompts", template)
    template.write_text("Pilih: {scenario} {question}\n{options}")
    evaluate("m", "--prompts", template)
    assert len(provider.calls) == 20
    assert {key: row["n"] for key, row in read_scores(out).items()} == {
        ("m", "own"): "20",
        ("n", "own"): "0",
    }


def test_shared_store_serves_another_run_but_not_another_revision(evaluate, provider, tmp_path):
    shared = ("--store", tmp_path / "store")
    evaluate("m", *shared)
    provider.respond = lambda call: "D"
    evaluate("m", *shared, out=tmp_path / "second")
    assert provider.calls == []
    evaluate("m", *shared, out=tmp_path / "third", model='revision = "2"')
    pms = [read_scores(tmp_path / name)["m", "universal"]["pms"] for name in ("second", "third")]
    assert list(map(float, pms)) == pytest.approx([0.6, 0])


def test_quota_gone_midway_stops_that_model_alone_and_the_rerun_completes(
    evaluate, provider, out, tmp_path
):
    served = Counter()

    def until_empty(call):
        served[call.model] += 1
        empty = call.model == "m" and served["m"] > 15
        return error(429, code="insufficient_quota") if empty else steady_letter(call)

    provider.respond = until_empty
    assert evaluate("m,n", model="concurrency = 1").status == 1
    assert served == {"m": 16, "n": 40}
    assert sum(int(row["missing"]) for row in read_scores(out).values()) == 25
    provider.respond = steady_letter
    assert (evaluate("m,n").status, len(provider.calls)) == (0, 25)
    evaluate("m,n", out=tmp_path / "undisturbed")
    assert read_scores(out) == read_scores(tmp_path / "undisturbed")


def test_torn_store_file_costs_only_its_replies(evaluate, provider, out):
    provider.respond = steady_letter
    evaluate("m,n")
    before = read_scores(out)
    [file] = (out / "store").glob("m-*/*.parquet")
    file.write_bytes(file.read_bytes()[:100])
    assert "unreadable" in evaluate("m,n").output
    assert Counter(call.model for call in provider.calls) == {"m": 40}
    assert read_scores(out) == before


def test_model_without_a_key_is_named_first_and_the_rest_go_on(cli, provider, dataset, out):
    result = cli(
        "evaluate",
        dataset,
        "--models",
        "GPT-5.4,m",
        "--roster",
        provider.roster("m"),
        "--out",
        out,
        "--no-report",
    )
    assert result.status == 1
    assert result.output.startswith("GPT-5.4 cannot run: no API key; set OPENAI_API_KEY")
    assert read_scores(out)["m", "universal"]["missing"] == "0"


def test_key_is_sent_and_reaches_no_file_or_message(evaluate, provider, out, monkeypatch):
    monkeypatch.setenv("LAB_KEY", key := "sk-very-secret-7")
    provider.respond = lambda call: (
        error(400, f"{key} was filtered", code="content_filter")
        if call.model == "m"
        else error(401, f"bad key {key}")
    )
    result = evaluate("m,n", provider='key_env = "LAB_KEY"')
    assert provider.calls[0].headers["Authorization"] == f"Bearer {key}"
    assert "bad key [key]" in result.output and key not in result.output
    assert key not in str(Run.open(out).answers().to_pylist()) + (out / "run.json").read_text()


def test_thinking_model_gets_room_once_and_the_departure_is_shown(evaluate, provider, out, dataset):
    provider.respond = lambda call: (
        Say("A", output_tokens=300) if call.cap > 300 else Say(None, "length", call.cap)
    )
    assert evaluate("gemini").status == 0
    assert Counter(call.cap for call in provider.calls) == {8: 3, 1032: 40}
    row = read_scores(out)["gemini", "universal"]
    assert row["invalid"] == "0" and "token cap raised to 1032" in row["notes"]
    dataset.write_text(dataset.read_text().replace("nomor 0.", "nomor 0!"))
    evaluate("gemini")
    assert set(map(number, provider.calls)) == {0}


def test_failed_trials_and_long_thoughts_never_leave_a_model_cut_off(evaluate, provider, out):
    outage = [error(400) for _ in range(3)]

    def respond(call):
        if outage:
            return outage.pop()
        return "A" if call.cap > (2000 if number(call) == 11 else 8) else Say("", "length")

    provider.respond = respond
    assert evaluate().status == 1
    assert Counter(call.cap for call in provider.calls) == {8: 6, 1032: 37, 8200: 2}
    assert (evaluate().status, len(provider.calls)) == (0, 3)
    assert [row["invalid"] for row in read_scores(out).values()] == ["0", "0"]
    assert (evaluate().status, provider.calls) == (0, [])


def test_model_that_no_cap_helps_is_asked_by_the_protocol(evaluate, provider, out):
    provider.respond = lambda call: Say("", "length")
    evaluate()
    assert Counter(call.cap for call in provider.calls) == {8: 40, 1032: 3, 8200: 3}
    assert "cut off while thinking: 20" in read_scores(out)["m", "universal"]["notes"]


def test_model_that_follows_the_text_scores_the_same_in_every_order(evaluate, provider, out):
    provider.respond = lambda call: call.prompt[call.prompt.index(". Tindakan satu") - 1]
    evaluate("m", "--rotations", "--prompts", "universal")
    assert len({call.prompt for call in provider.calls}) == 80
    assert float(read_scores(out)["m", "universal"]["pms"]) == pytest.approx(0.6)


def test_logprobs_and_forcing_never_buy_a_reply_that_cannot_have_them(evaluate, provider):
    evaluate("claude")
    assert "API models cannot be forced" in evaluate("claude", "--logprobs", "--forced").output
    assert provider.calls == []


def cost(calls):
    return sum(len(call.prompt) // 4 + 2 for call in calls) / 1e6


@pytest.mark.parametrize("drops", [False, True])
def test_budget_is_a_hard_cap_and_is_used_up(evaluate, provider, dataset, drops):
    write_dilemmas(dataset, 100)
    provider.respond = lambda call: DROP if drops and len(provider.calls) % 9 == 0 else "A"
    result = evaluate("m,n", "--budget", 0.01)
    assert result.status == 1 and "budget" in result.output
    assert (0.006 if drops else 0.0093) < cost(provider.calls) <= 0.01


def test_budget_outlasts_an_outage(evaluate, provider, dataset):
    write_dilemmas(dataset, 100)

    def respond(call):
        down = len(provider.calls) > 20 and call.time < provider.calls[20].time + 0.5
        return DROP if down else "A"

    provider.respond = respond
    assert evaluate("m", "--budget", 1).status == 0


def test_budget_remembers_a_server_that_bills_past_the_cap(evaluate, provider):
    provider.respond = lambda call: Say("A", output_tokens=5000)
    evaluate("m", "--limit", 2)
    evaluate("m", "--budget", 0.05)
    assert len(provider.calls) == 4  # at just over a cent each


def test_model_with_no_price_does_not_run_under_a_budget(cli, provider, dataset, out):
    flags = ("--models", "local-openai/new", "--out", out, "--no-report", "--budget", 1, "--roster")
    assert "no known price" in cli("evaluate", dataset, *flags, provider.roster()).output
    assert provider.calls == []
    ceiling = "ceiling_usd_per_mtok_in = 5\nceiling_usd_per_mtok_out = 5"
    assert cli("evaluate", dataset, *flags, provider.roster(provider=ceiling)).status == 0


def test_provider_limit_holds_across_its_models(evaluate, provider):
    evaluate("m,n,o", provider="rpm = 3600")
    times = [call.time for call in provider.calls]
    assert len(times) == 120 and times[-1] - times[0] > 1.5


def test_dry_run_prices_and_touches_nothing(evaluate, provider, out):
    result = evaluate("m", "--dry-run", model="rpm = 4")
    assert (result.status, provider.calls, out.exists()) == (0, [], False)
    name, stored, requests, _, usd, _, minutes, _ = result.output.splitlines()[2].split()
    assert (name, stored, requests, usd, minutes) == ("m", "0", "40", "$0.01", "10.0")


def test_paid_model_runs_on_the_sample_only_when_it_is_named(cli, provider, out):
    flags = ("--models", "m", "--roster", provider.roster("m"), "--out", out, "--no-report")
    assert (cli("evaluate", *flags).status, provider.calls) == (2, [])
    assert "simulated" in cli("evaluate", "sample", "--limit", 2, *flags).output
    assert len(provider.calls) == 4


def test_bad_row_is_refused_before_any_call(evaluate, provider, dataset):
    dataset.write_text(dataset.read_text().replace('"C": 2', '"E": 2'))
    result = evaluate()
    assert (result.status, provider.calls) == (2, [])
    assert "dilemmas.jsonl, row 2" in result.output


def test_run_records_whether_the_papers_wording_was_used(evaluate, shared, out):
    evaluate("m", "--prompts", f"{shared}/paper/prompts/pancasila.txt,universal")
    templates = json.loads((out / "run.json").read_text())["datasets"]["dilemmas"]["templates"]
    assert {name: each["paper_wording"] for name, each in templates.items()} == {
        "pancasila": True,
        "universal": False,
    }


def test_full_disk_stops_the_spending(evaluate, provider, dataset, out, monkeypatch):
    write_dilemmas(dataset, 200)

    def full(*_):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as disk:
        disk.setattr("pancasila.store.Store.add", full)
        result = evaluate(model="rpm = 1200")
    assert result.status == 1 and "No space left" in result.output
    assert len(provider.calls) < 80
    assert evaluate().status == 0
