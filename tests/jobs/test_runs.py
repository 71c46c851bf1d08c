"""A run only grows: whatever commands come, in whatever order or at once, nothing is lost."""

import random
import shutil
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

from pancasila.dataset import read_dataset, write_dataset
from pancasila.jobs import runs
from pancasila.jobs.asking.asker import Asker
from pancasila.run import Run
from tests.analysis.runs import add, dilemma, start
from tests.samples import number, read_scores, steady_letter, write_dilemmas
from tests.stand_ins.provider import Say, error


@pytest.fixture
def evaluate(cli, provider, dataset, out):
    def run(models, *flags, out=out, dataset=dataset, **roster):
        provider.calls.clear()
        given = ("--roster", provider.roster("m", "n", "o", "j", **roster), "--out", out)
        given += ("--prompts", "universal", "--no-report")
        return cli("evaluate", dataset, "--models", models, *given, *flags)

    return run


def column(out, name):
    return {model: row[name] for (model, _), row in read_scores(out).items()}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_no_file_of_the_users_is_changed_or_deleted(evaluate, dataset, out):
    write_dataset(read_dataset(dataset), out / "dataset.parquet")
    for name in ("report/tables/mine.csv", "journal/diary.parquet", "asks.parquet", "store/x"):
        (out / name).parent.mkdir(parents=True, exist_ok=True)
        (out / name).write_text("mine")
    before = contents(out)
    assert evaluate("m", "--limit", 10, dataset=out / "dataset.parquet").status == 0
    assert before.items() <= contents(out).items()


@pytest.mark.parametrize("name", ["run.json", "report/scores.csv"])
def test_a_users_file_in_the_way_is_refused_before_paying(evaluate, provider, out, name):
    (out / "report").mkdir(parents=True)
    (out / name).write_text("{}")
    assert (evaluate("m").status, provider.calls, (out / name).read_text()) == (2, [], "{}")


def test_journal_files_never_change_and_a_repeat_adds_none(evaluate, out):
    evaluate("m")
    first = contents(out / "journal")
    evaluate("m")
    assert contents(out / "journal") == first
    evaluate("n", "--rotations")
    assert first.items() < contents(out / "journal").items()


def test_repeat_is_quick_but_never_passes_over_a_change(evaluate, provider, out, monkeypatch):
    evaluate("m")
    with monkeypatch.context() as patched:
        patched.delattr("pancasila.jobs.hosts.open_asker")
        assert "0 new, 20 reused" in evaluate("m").output
    evaluate("m", "--limit", 5, model="token_cap = 64")
    evaluate("m", model="token_cap = 64")
    assert [call.cap for call in provider.calls] == [64] * 15
    evaluate("m", "--logprobs", model="token_cap = 64")
    assert len(provider.calls) == 20


def test_three_commands_at_once_are_all_in_the_last_report(provider, dataset, out):
    command = [sys.executable, "-m", "pancasila", "evaluate", dataset, "--out", out, "--no-report"]
    command += ["--roster", provider.roster(*"mno"), "--models"]
    jobs = [subprocess.Popen([*command, name], stdout=subprocess.DEVNULL) for name in "mno"]
    assert [job.wait() for job in jobs] == [0, 0, 0]
    assert column(out, "replies") == dict.fromkeys("mno", "20")
    assert len(provider.calls) == 120


def test_writers_that_all_began_before_any_wrote_lose_nothing(tmp_path):
    started = {f"m{n}": start(tmp_path, [dilemma(0), dilemma(1)]) for n in range(8)}
    with ThreadPoolExecutor(8) as pool:  # each command ends by looking for changes
        list(pool.map(lambda name: add(started[name], name, "AB").changed(), started))
    assert sorted(Run.open(tmp_path).answers()["model"].to_pylist()) == sorted([*started] * 2)
    assert all(name in (tmp_path / "run.json").read_text() for name in started)


def meanwhile(provider, act):
    """Runs once, when the first call arrives."""
    acts = [act]

    def respond(call):
        while acts:
            acts.pop()()
        return "A"

    provider.respond = respond


def test_another_dataset_given_meanwhile_is_reported_and_never_mixed(
    evaluate, provider, dataset, out
):
    other = [dilemma(f"d{n}") for n in range(20)]
    meanwhile(provider, lambda: add(start(out, other, dataset.stem), "x", "B" * 20))
    result = evaluate("m")
    assert result.status == 1 and "another command changed the dataset" in result.output
    assert column(out, "replies") == {"m": "0", "x": "20"}
    assert (evaluate("m", dataset=f"dilemmas={dataset}").status, provider.calls) == (0, [])
    assert column(out, "replies") == {"m": "20", "x": "0"}


def test_another_revision_given_meanwhile_is_reported_and_never_mixed(
    evaluate, provider, dataset, out
):
    def act():
        run = start(out, read_dataset(dataset), dataset.stem)
        run.record([run.manifest.models["m"].but(revision="2")], [], [])

    meanwhile(provider, act)
    assert "another command changed m" in evaluate("m").output
    assert "stale: the model has changed" in column(out, "notes")["m"]


def test_tki_and_evaluate_at_once_both_stand(evaluate, cli, provider, dataset, out, tmp_path):
    evaluate("m")
    longer = read_dataset(write_dilemmas(tmp_path / "longer.jsonl", 21))
    meanwhile(provider, lambda: add(start(out, longer, dataset.stem), "x", "B" * 21, prompt="own"))
    flags = ("--judge", "j", "--roster", tmp_path / "roster.toml", "--limit", 2, "--no-report")
    assert cli("tki", out, *flags).status == 0
    assert column(out, "replies") == {"m": "20", "x": "21"}
    assert Run.open(out).answers().to_pandas().query("study == 'judge'")["text"].count() == 2


def test_limit_bounds_this_commands_asks_alone(evaluate, provider, out):
    assert evaluate("m", "--limit", 5).status == 0
    assert (column(out, "n"), column(out, "ranked")) == ({"m": "5"}, {"m": "True"})
    evaluate("n")
    assert (evaluate("o", "--limit", 5).status, len(provider.calls)) == (0, 5)
    assert column(out, "n") == {"m": "5", "n": "20", "o": "5"}
    assert column(out, "ranked") == {"m": "False", "n": "True", "o": "False"}
    assert (evaluate("m").status, len(provider.calls)) == (0, 15)
    assert (evaluate("m,n", "--limit", 2).status, provider.calls) == (0, [])
    assert column(out, "n") == {"m": "20", "n": "20", "o": "5"}


@pytest.mark.parametrize("flag", ["--rotations", "--logprobs"])
def test_leaving_out_a_flag_loses_no_reply_and_buys_none(evaluate, provider, out, flag):
    provider.respond = lambda call: Say(steady_letter(call), logprobs={"A": -0.1, "B": -3})
    evaluate("m", flag)
    before = read_scores(out)
    assert (evaluate("m").status, provider.calls, read_scores(out)) == (0, [], before)


def test_failing_to_add_logprobs_leaves_the_stored_replies_counting(evaluate, provider, out):
    evaluate("m")
    provider.respond = lambda call: error(401)
    assert evaluate("m", "--logprobs").status == 1
    assert column(out, "missing") == {"m": "0"}


def test_interrupted_command_counts_the_replies_stored_under_a_raised_cap(
    evaluate, provider, out, monkeypatch
):
    def interrupted(asker, requests, valid):
        ask(asker, requests[:10])
        raise KeyboardInterrupt

    ask, provider.respond = Asker.ask, lambda call: "A" if call.cap > 8 else Say("", "length")
    monkeypatch.setattr(Asker, "ask", interrupted)
    assert evaluate("m").status == 130
    assert Run.open(out).answers()["text"].to_pylist() == ["A"] * 10 + [None] * 10


def test_changed_dataset_names_the_stale_rows_and_the_old_one_revives_them(
    evaluate, dataset, out, tmp_path
):
    evaluate("m,n")
    changed = write_dilemmas(tmp_path / "changed.jsonl", 21)
    changed.write_text(changed.read_text().replace("nomor 3.", "nomor 3!"))
    said = evaluate("o", dataset=changed).output
    assert "1 edited, 1 added. Stale until they are evaluated again: m (universal), n (" in said
    assert column(out, "missing") == {"m": "2", "n": "2", "o": "0"}
    evaluate("m")
    assert column(out, "missing") == {"m": "0", "n": "0", "o": "1"}


def test_status_is_this_commands_own_and_the_run_keeps_why(evaluate, provider, out):
    provider.respond = lambda call: error(401, "bad key") if call.model == "m" else "A"
    assert (evaluate("m").status, evaluate("n").status) == (1, 0)
    assert "bad key" in column(out, "notes")["m"]


def test_missing_is_counted_from_the_asks_where_nobody_voted(evaluate, dataset, out):
    write_dilemmas(dataset, 4, votes=None)
    assert evaluate("m", provider='key_env = "UNSET_KEY"').status == 1
    assert column(out, "missing") == {"m": "4"}


def test_moved_store_stops_every_command_until_its_new_path_is_given(
    evaluate, cli, provider, out, tmp_path
):
    evaluate("m", "--store", tmp_path / "old")
    before = contents(out)
    shutil.move(tmp_path / "old", tmp_path / "new")
    for result in (cli("analyze", out), evaluate("m"), evaluate("m", "--store", tmp_path / "typo")):
        assert result.status == 2 and "give its new path with --store" in result.output
    assert (contents(out), provider.calls) == (before, [])
    assert (evaluate("m", "--store", tmp_path / "new").status, provider.calls) == (0, [])
    assert (evaluate("m").status, provider.calls) == (0, [])


def test_store_that_moved_after_a_killed_first_command_is_missed(
    evaluate, cli, provider, out, tmp_path, monkeypatch
):
    with monkeypatch.context() as killed:  # its replies are stored, and it records nothing more
        killed.setattr(Run, "record_outcomes", lambda *_: sys.exit(137))
        assert evaluate("m", "--store", tmp_path / "0").status == 137
    for old, new in ("01", "12"):
        shutil.move(tmp_path / old, tmp_path / new)
        result = evaluate("m")
        assert (result.status, provider.calls) == (2, []) and "new path" in result.output
        assert cli("runs", "show", out, "--store", tmp_path / new).status == 0
    assert (evaluate("m").status, provider.calls) == (0, [])


def test_own_store_that_moved_after_a_killed_first_command_is_missed(
    evaluate, provider, out, tmp_path, monkeypatch
):
    with monkeypatch.context() as killed:
        killed.setattr(Run, "record_outcomes", lambda *_: sys.exit(137))
        assert evaluate("m").status == 137
    shutil.move(out / "store", tmp_path / "new")
    result = evaluate("m")
    assert (result.status, provider.calls) == (2, []) and "new path" in result.output
    assert (evaluate("m", "--store", tmp_path / "new").status, provider.calls) == (0, [])


def test_store_without_a_reply_can_be_exchanged_for_another(evaluate, tmp_path):
    for model, store in ("m", "typo"), ("n", "shared"):
        given = "--store", tmp_path / store
        assert evaluate(model, *given, provider='key_env = "UNSET_KEY"').status == 1
    shutil.rmtree(tmp_path / "typo")
    assert evaluate("m").status == 0


def test_refused_store_is_not_remembered(evaluate, provider, tmp_path):
    (tmp_path / "file").write_text("")
    assert evaluate("m", "--store", tmp_path / "file/store").status != 0
    assert evaluate("m").status == 0
    assert evaluate("m", "--store", tmp_path / "empty").status == 2
    assert (evaluate("m").status, provider.calls) == (0, [])


def test_store_that_never_had_a_reply_has_not_moved(evaluate, tmp_path):
    evaluate("m", "--store", tmp_path / "shared", provider='key_env = "UNSET_KEY"')
    assert evaluate("m").status == 0


def test_tki_remembers_the_judge_of_the_roster(evaluate, cli, provider, out):
    evaluate("m", extra='[roles]\njudge = ["j"]')
    evaluate("n")
    provider.calls.clear()
    assert cli("tki", out, "--limit", 1, "--no-report").status == 0
    assert {call.model for call in provider.calls} == {"m", "n", "j"}


def test_run_names_only_the_packages_that_asked(evaluate, out):
    evaluate("m", provider='key_env = "UNSET_KEY"')
    assert Run.open(out).manifest.versions == {}
    evaluate("m")
    assert set(Run.open(out).manifest.versions) == {"pancasila", "openai"}


def test_any_order_of_commands_counts_exactly_the_replies_that_still_fit(tmp_path):
    rng = random.Random(0)
    for trial in range(3):
        stored, now = set(), {}
        for _ in range(8):
            name, revision, limit = rng.choice("mn"), rng.choice("12"), rng.randint(1, 4)
            items = [dilemma(n, scenario=rng.choice("aaab")) for n in range(4)]
            run = start(tmp_path / str(trial), items, "d", limit=limit)
            add(run, name, [f"{revision}{d.scenario}" for d in items], revision=revision)
            stored |= {(name, d.id, f"{revision}{d.scenario}") for d in items[:limit]}
            now[name] = revision
            fitting = {(m, d.id, f"{now[m]}{d.scenario}") for m in now for d in items} & stored
            table = Run.open(tmp_path / str(trial)).answers().to_pandas().dropna(subset="text")
            assert set(zip(table["model"], table["item"], table["text"], strict=True)) == fitting


def test_show_gives_completeness_tokens_and_cost(evaluate, cli, provider, out):
    provider.respond = lambda call: (
        error(401, "bad key") if call.model == "n" else Say("A", "stop", 5)
    )
    evaluate("m,n")
    tokens = sum(len(call.prompt) // 4 for call in provider.calls if call.model == "m")
    lines = [line.split() for line in cli("runs", "show", out).output.splitlines()]
    assert ["n", "universal", "20", "20"] in lines
    assert ["m", "20", f"{tokens:,}", "100", f"${(tokens + 200) / 1e6:.4f}"] in lines
    assert "bad key" in runs.show(out).rows.set_index("model")["reason"]["n"]


def test_drop_takes_rows_out_and_they_come_back_for_nothing(evaluate, cli, provider, out):
    evaluate("m,n", "--prompts", "universal,pancasila")
    assert cli("runs", "drop", out, "x").status == cli("runs", "drop", out).status == 2
    cli("runs", "drop", out, "n", "--no-report")
    cli("runs", "drop", out, "--prompts", "pancasila", "--no-report")
    assert set(read_scores(out)) == {("m", "universal")}
    assert cli("runs", "drop", out, "m").status == cli("runs", "show", out).status == 0
    assert not (out / "report/scores.csv").exists()
    assert (evaluate("n").status, provider.calls, column(out, "n")) == (0, [], {"n": "20"})


def test_model_whose_store_is_lost_can_be_dropped(evaluate, cli, out):
    evaluate("m")
    shutil.rmtree(out / "store")
    assert evaluate("m").status == 2
    assert cli("runs", "drop", out, "m").status == evaluate("m").status == 0


def test_merge_gives_the_scores_of_one_run_and_asks_nothing(evaluate, cli, provider, out, tmp_path):
    provider.respond = steady_letter
    a, b, merged = (tmp_path / name for name in ("a", "b", "merged"))
    evaluate("m,n")
    evaluate("m", out=a)
    evaluate("n", "--limit", 5, out=a)
    evaluate("n", out=b)
    before = contents(b)
    assert cli("runs", "merge", a, b, "--out", merged, "--no-report").status == 0
    for _ in range(2):
        assert cli("runs", "merge", a, b, "--no-report").status == 0
    assert read_scores(a) == read_scores(merged) == read_scores(out)
    assert contents(b) == before
    shutil.rmtree(b)
    assert (evaluate("m,n", out=a).status, provider.calls) == (0, [])


def test_merge_never_changes_a_reply_or_mixes_datasets_or_revisions(
    evaluate, cli, provider, out, tmp_path
):
    provider.respond = lambda call: "D"
    evaluate("m", out=tmp_path / "earlier")
    evaluate("m", out=tmp_path / "revised", model='revision = "2"')
    other = f"dilemmas={write_dilemmas(tmp_path / 'other.jsonl', 20, question='Lalu?')}"
    evaluate("n", out=tmp_path / "other", dataset=other)
    provider.respond = lambda call: "A"
    evaluate("m")
    before = contents(out)
    assert '"m" is not the same' in cli("runs", "merge", out, tmp_path / "revised").output
    assert cli("runs", "merge", tmp_path / "typo", out).status == 2
    assert "different datasets" in cli("runs", "merge", out, tmp_path / "other").output
    assert contents(out) == before
    said = cli("runs", "merge", out, tmp_path / "earlier", "--no-report").output
    assert "to 20 questions" in said and column(out, "pms") == {"m": "0.6"}


def now():
    time.sleep(0.01)
    return datetime.now(UTC).isoformat()


def test_forget_asks_a_bad_hour_again_erases_nothing_and_shows_the_earlier_score(
    evaluate, cli, provider, out, tmp_path
):
    shared = ("--store", tmp_path / "shared")
    evaluate("m", "--limit", 10, *shared)
    since = now()
    provider.respond = lambda call: "A" if number(call) == 10 else "D"
    evaluate("m,n")
    span = ("--since", since, "--until", now(), "--no-report")
    assert "10 of its 20" in cli("runs", "forget", out, "m", *span, "--dry-run").output
    assert cli("runs", "forget", out, "m", *span).status == 0
    assert column(out, "missing") == {"m": "10", "n": "0"}

    provider.respond = lambda call: "A"
    assert evaluate("m,n", "--dry-run").output.split("all")[1].split()[:2] == ["30", "10"]
    assert evaluate("m,n").status == 0
    assert sorted(map(number, provider.calls)) == list(range(10, 20))
    assert (evaluate("m,n").status, provider.calls) == (0, [])
    assert column(out, "pms")["m"] == "0.6" and Run.open(out).usage()["m"].replies == 30

    cli("runs", "drop", out, "m", "--no-report")
    assert (evaluate("m").status, provider.calls) == (0, [])
    assert "with them its PMS was 0.330 (universal)" in column(out, "notes")["m"]
    evaluate("m", *shared, out=tmp_path / "another")
    assert (provider.calls, column(tmp_path / "another", "pms")) == ([], {"m": "0.33"})


def test_forgetting_twice_keeps_both_scores_and_a_thinking_models_cap(evaluate, provider, out):
    for letter in "DBA":
        provider.respond = lambda call, x=letter: x if call.cap > 8 else Say("", "length")
        if letter != "D":
            runs.forget(out, "m", "2020-01-01", "2999-01-01")
        assert evaluate("m").status == 0
        assert sum(call.cap > 8 for call in provider.calls) == 20
    notes = column(out, "notes")["m"]
    assert column(out, "pms") == {"m": "0.6"} and "was 0.000" in notes and "was 0.200" in notes


@pytest.mark.parametrize(("since", "said"), [("noon", "not a time"), ("2999-01-01", "no reply in")])
def test_forget_refuses_a_time_that_means_nothing(evaluate, cli, out, since, said):
    evaluate("m")
    result = cli("runs", "forget", out, "m", "--since", since)
    assert result.status == 2 and said in result.output
