"""A run holds any number of datasets, and a later command leaves its rows as they were."""

import json
import shutil

import pytest

import pancasila
from pancasila import Run, analyze, read_dataset
from pancasila.errors import InputError
from pancasila.framework.framework import BUNDLED
from pancasila.jobs import runs
from pancasila.jobs.asking.asker import Asker
from pancasila.storage.folder import Folder
from tests.runs.reading import column, contents
from tests.samples import steady_letter
from tests.stand_ins.provider import error

GROUPS = {"Bali": {"votes": {"A": 9, "B": 1}}, "Jawa": {"votes": {"A": 1, "B": 9}}}
PLAIN = "{scenario}\n{question}\n{options}"


def always_a(conversations):
    return ["A"] * len(conversations)


def names(out):
    return list(Run.open(out).datasets)


@pytest.fixture
def prompt(tmp_path):
    def write(name, text=PLAIN):
        (path := tmp_path / name).write_text(text)
        return path

    return write


def test_second_dataset_and_a_trial_file_leave_the_first_ones_rows(evaluate, file, provider, out):
    evaluate(file("first", 8))
    assert evaluate(file("second"), models="n").status == 0
    assert (evaluate(file("trial", 3, "first")).status, provider.calls) == (0, [])
    assert column(out, "n") == {"first m": "8", "second n": "6", "trial m": "3"}
    assert set(column(out, "ranked").values()) == {"True"}


def test_file_that_shares_most_items_is_a_new_version_unless_it_is_named(evaluate, file, out):
    evaluate(file("voted"))
    revoted = file("voted-v2", 7, "voted", votes={"A": 1, "B": 3})
    assert "The dataset voted changes: 1 added, 6 with other" in evaluate(revoted).output
    assert column(out, "pms") == {"voted m": "0.25"}
    evaluate(f"earlier={file('voted')}")
    assert column(out, "pms") == {"voted m": "0.25", "earlier m": "0.6"}
    result = evaluate(file("voted-v3", 7, "voted"))
    assert result.status == 2 and "new version of voted or of earlier" in result.output


def test_another_order_names_the_limited_rows_that_it_leaves_incomplete(evaluate, file, out):
    evaluate(dataset := file("one"), "--limit", 2)
    evaluate(dataset, models="n")
    dataset.write_text("".join(dataset.read_text().splitlines(keepends=True)[::-1]))
    said = " ".join(evaluate(dataset, models="j").output.split())
    assert "6 moved. Stale until they are evaluated again: m (universal)." in said
    assert column(out, "missing") == {"one m": "2", "one n": "0", "one j": "0"}


def test_rows_scored_from_a_file_keep_their_prompt(evaluate, file, provider, out):
    replies = [{"id": f"d{n}", "reply": "A"} for n in range(6)]
    pancasila.score(file("one"), replies, out, model="team", prompt="universal", report=False)
    result = evaluate()
    assert (result.status, provider.calls) == (2, []) and "--prompts NAME=FILE" in result.output
    assert evaluate(prompts="pancasila").status == 0
    assert column(out, "pms") == {"one team": "0.6", "one m pancasila": "0.6"}


def test_dataset_can_be_dropped_after_its_last_model(evaluate, cli, file, out):
    evaluate(file("one"))
    runs.drop(out, ["m"])
    assert (cli("runs", "drop", out, "--dataset", "one").status, names(out)) == (0, [])


def test_paid_model_is_not_asked_the_sample_unless_it_is_named(evaluate, file, provider, out):
    evaluate("sample", "--limit", 2)
    evaluate(file("one"))
    assert "sample is left out" in evaluate("--metric", "mvas", models="n").output
    assert (len(provider.calls), Run.open(out).metric) == (6, "mvas")
    assert evaluate("--dataset", "sample", "--limit", 2, models="n").status == 0
    assert column(out, "n")["sample n"] == "2"


def test_half_of_the_items_is_not_most(evaluate, file, out):
    evaluate(file("whole"))
    evaluate(file("half", 3, "whole"))
    assert names(out) == ["whole", "half"]


def test_taken_name_with_no_item_in_common_stops_and_asks_for_a_name(evaluate, file, provider, out):
    evaluate(file("id/dev"))
    before, chinese = contents(out), file("zh/dev")  # its ids are the same
    result = evaluate(chinese)
    assert (result.status, provider.calls, contents(out)) == (2, [], before)
    assert f"NAME={chinese}" in result.output
    assert evaluate(f"zh={chinese}").status == evaluate(chinese).status == 0
    assert names(out) == ["dev", "zh"]
    assert "name each with NAME=FILE" in evaluate(file("a/x"), file("b/x")).output


@pytest.mark.parametrize("name", ["", "a,b", "a#b", " a", "x" * 101])
def test_name_that_no_flag_could_give_is_refused(evaluate, file, name):
    assert "cannot name a dataset" in evaluate(f"{name}={file('one')}").output


def test_file_with_an_equals_sign_in_its_path_is_a_file(evaluate, file, out, monkeypatch, tmp_path):
    file("year=2026/lang=id")
    monkeypatch.chdir(tmp_path)
    assert evaluate("year=2026/lang=id.jsonl").status == 0
    assert names(out) == ["lang-id"]


def test_python_names_a_dataset_by_a_mapping_or_else_data(file, out):
    first, second = read_dataset(file("first")), read_dataset(file("second"))
    given = {"models": {"f": always_a}, "revision": "1", "out": out, "report": False}
    pancasila.evaluate(iter(first), **given)
    with pytest.raises(InputError, match="name this one with a mapping"):
        pancasila.evaluate(second, **given)
    scores = pancasila.evaluate({"zh": second, "si": file("third")}, **given).scores
    assert set(scores["dataset"]) == {"data", "zh", "si"}
    run = Run.open(out)
    assert run.of("zh").dilemmas == second and len(run.answers()) == 3 * 2 * 6
    with pytest.raises(InputError, match="several datasets: data, zh, si"):
        _ = run.dilemmas


def test_another_model_under_one_name_leaves_other_datasets_rows_and_flags_the_macro(file, out):
    def ask(*datasets, **models):  # without a revision, a function is another model at each call
        return pancasila.evaluate(datasets, models=models, out=out, report=False)

    ask(file("one"), file("two"), f=always_a, g=always_a)
    analysis = ask(file("two"), f=lambda conversations: ["D"] * len(conversations))
    assert column(out, "pms").items() >= {"one f": "0.6", "two f": "0"}.items()
    flagged = analysis.macro[analysis.macro["caveats"].str.contains("mixed models")]
    assert (set(analysis.macro["model"]), set(flagged["model"])) == ({"f", "g"}, {"f"})


def test_several_datasets_are_asked_in_one_pass_with_four_listings(evaluate, file, monkeypatch):
    passes, listings, ask, list_names = [], [], Asker.ask, Folder.names
    monkeypatch.setattr(Asker, "ask", lambda s, r, *a: passes.append(len(r)) or ask(s, r, *a))
    monkeypatch.setattr(Folder, "names", lambda s: listings.append(s.location) or list_names(s))
    for models, most in ("m", 4), ("n", 4), ("n", 2):
        listings.clear()
        assert evaluate(file("one"), file("two"), file("three"), models=models).status == 0
        assert 0 < sum(each.endswith("/journal") for each in listings) <= most
    assert passes == [18, 18]


def test_picking_a_dataset_and_building_the_report_list_no_more(
    evaluate, cli, file, provider, out, monkeypatch
):
    evaluate(file("one"), file("two"))
    listings, list_names = [], Folder.names
    monkeypatch.setattr(Folder, "names", lambda s: listings.append(s.location) or list_names(s))
    flags = ("--models", "n", "--roster", provider.roster("m", "n"), "--out", out)
    assert cli("evaluate", "--dataset", "two", *flags).status == 0
    assert 0 < sum(each.endswith("/journal") for each in listings) <= 4
    assert set(column(out, "n")) == {"one m", "two m", "two n"}


def test_one_file_does_not_replace_a_prompt_that_each_dataset_has_in_its_own_words(
    evaluate, file, prompt, provider, out
):
    plain = prompt("plain.txt")
    evaluate(file("id"), file("zh"), prompts=plain)
    evaluate(file("si"), prompts=f"plain={prompt('si.txt', f'Lanka {PLAIN}')}")
    result = evaluate(models="n", prompts=plain)
    assert (result.status, provider.calls) == (2, []) and "--prompts plain to ask" in result.output
    assert evaluate(models="n", prompts="plain").status == 0
    assert set(column(out, "missing").values()) == {"0"}
    assert evaluate("id", "zh", prompts=prompt("plain.txt", f"Baru {PLAIN}")).status == 0


def test_shortcut_is_said_under_the_dataset_that_has_it(evaluate, file):
    even = file("even", 40, votes=dict.fromkeys("ABCD", 1))
    said = " ".join(evaluate(even, file("biased", 40)).output.split())
    ahead, behind = said.split("biased: universal prompt")
    assert "above chance" not in ahead and "Always answering A scores a PMS of 0.600" in behind
    assert "well above chance" in behind and "`pancasila audit`" in behind


def test_each_dataset_keeps_its_framework_and_prompts_when_none_is_named(
    evaluate, file, prompt, provider, out
):
    indonesian, sri_lankan = file("id"), file("si")
    evaluate(indonesian, prompts=prompt("plain.txt", f"Indonesia {PLAIN}"))
    own = f"plain={prompt('si.txt', f'Lanka {PLAIN}')}"
    result = evaluate(sri_lankan, "--framework", "moral-foundations", prompts=own)
    assert "Stale" not in result.output
    indonesian.unlink()
    assert evaluate(models="n", prompts=None).status == 0
    assert sorted(call.prompt.split()[0] for call in provider.calls) == 6 * ["Indonesia"] + 6 * [
        "Lanka"
    ]
    assert column(out, "missing") == {f"{d} {m} plain": "0" for d in ("id", "si") for m in "mn"}
    assert [view.framework.name for view in Run.open(out).each()] == [
        "pancasila",
        "moral-foundations",
    ]
    assert (evaluate(sri_lankan, prompts=None).status, provider.calls) == (0, [])
    assert evaluate("--dataset", "si", models="j", prompts="plain").status == 0
    assert [call.prompt.split()[0] for call in provider.calls] == 6 * ["Lanka"]
    assert 'no dataset "zh"; it has id, si' in evaluate("--dataset", "zh").output


def test_named_file_is_not_asked_under_trial_prompts_beside_the_defaults(
    evaluate, file, prompt, out
):
    evaluate(file("one"), prompts=f"pancasila,universal,{prompt('trial.txt')}")
    evaluate(file("one"), models="n", prompts=None)
    assert {row for row in column(out, "n") if " n" in row} == {"one n", "one n pancasila"}


def test_another_framework_needs_another_name_and_an_edit_reads_afresh(
    evaluate, file, provider, out, tmp_path
):
    provider.respond = lambda call: "Bukan A, jawabannya C"
    evaluate(dataset := file("one"), prompts=None)
    before = column(out, "pms")
    result = evaluate(dataset, "--framework", "moral-foundations", models="n")
    assert (result.status, provider.calls) == (2, []) and "NAME=one.jsonl" in result.output
    evaluate(f"other={dataset}", "--framework", "moral-foundations", models="n")
    assert before.items() < column(out, "pms").items() and before["one m"] == "0.2"

    edited = shutil.copytree(BUNDLED / "pancasila", tmp_path / "edited")
    (edited / "prompts/universal.txt").write_text(f"Baru {PLAIN}")
    assert "now read by its words" in evaluate("one", "--framework", edited, prompts=None).output
    assert [call.prompt.split()[0] for call in provider.calls] == 6 * ["Baru"]


def test_new_dataset_takes_the_runs_framework_only_if_it_has_its_values(evaluate, file, out):
    evaluate(file("fold1", value="Care"), "--framework", "moral-foundations")
    evaluate(file("fold2", value="Fairness"), file("id", value="Persatuan"))
    found = [(view.framework.name, view.dilemmas[0].value) for view in Run.open(out).each()]
    assert found[1:] == [("moral-foundations", "fairness"), ("pancasila", "unity")]


def test_population_is_remembered_and_analyze_gives_a_view(evaluate, cli, file, out, tmp_path):
    evaluate(dataset := file("one", populations=GROUPS), "--population", "Bali", models="m,n")
    flags = ("--judge", "j", "--roster", tmp_path / "roster.toml", "--limit", 1)
    for command in ("tki", out, *flags), ("runs", "drop", out, "n"):
        assert cli(*command, "--no-report").status == 0
        assert column(out, "pms")["one m"] == "0.9"
    analyze(out, population="Jawa", report=False)
    assert column(out, "pms") == {"one m": "0.1"}
    evaluate(dataset, models="n")
    assert column(out, "pms") == {"one m": "0.9", "one n": "0.9"}
    assert "against the votes of Bali" in cli("runs", "show", out).output


def test_another_population_never_rescores_a_row_that_is_not_named(evaluate, file, provider, out):
    evaluate(dataset := file("one", populations=GROUPS), "--population", "Bali")
    result = evaluate(dataset, "--population", "Jawa", models="n")
    assert (result.status, provider.calls) == (2, []) and "NAME=one.jsonl" in result.output
    assert (evaluate(f"jawa={dataset}", "--population", "Jawa").status, provider.calls) == (0, [])
    assert column(out, "pms") == {"one m": "0.9", "jawa m": "0.1"}
    assert '--population "" clears it' in evaluate(file("one")).output
    evaluate("one", "--population", "")
    assert column(out, "pms") == {"one m": "0.6", "jawa m": "0.1"}


def test_metric_and_macro_are_remembered_and_checked_before_paying(evaluate, file, provider, out):
    datasets = file("one"), file("two"), file("three")
    assert (evaluate(*datasets, "--macro", "one,four").status, provider.calls) == (2, [])
    evaluate(*datasets, "--metric", "mvas", "--macro", "one,two", "--dry-run")
    assert not out.exists()
    evaluate(*datasets, "--metric", "mvas", "--macro", "one,two")
    evaluate(models="n")
    assert (Run.open(out).metric, Run.open(out).macro) == ("mvas", ["one", "two"])
    evaluate("--metric", "pms", "--macro", "", models="n")
    assert (Run.open(out).metric, Run.open(out).macro) == ("pms", [])


@pytest.mark.parametrize("more", ["rotations", "samples"])
def test_trial_of_more_orders_or_samples_leaves_a_finished_row_its_score_and_rank(
    evaluate, file, prompt, provider, out, more
):
    def ask(*flags, samples=1):
        settings = f'extends = "universal"\ntemperature = 1\nsamples = {samples}'
        return evaluate(file("one"), *flags, prompts=prompt("own.toml", settings))

    provider.respond = steady_letter
    ask()
    before = (out / "report/scores.csv").read_text()
    flags, samples = (["--rotations"], 1) if more == "rotations" else ([], 4)
    assert (ask(*flags, "--limit", 2, samples=samples).status, len(provider.calls)) == (0, 6)
    assert (out / "report/scores.csv").read_text() == before
    assert (ask(*flags, samples=samples).status, len(provider.calls)) == (0, 12)
    assert column(out, "replies") == {"one m own": "24"}


@pytest.mark.parametrize("models", ["m", "m,n"])
def test_model_dropped_while_it_is_asked_is_said_and_comes_back_for_nothing(
    evaluate, file, provider, out, models
):
    def respond(call):
        while waiting:
            runs.drop(out, [waiting.pop()])
        return "A"

    waiting, provider.respond = ["m"], respond
    result = evaluate(file("one"), models=models)
    assert result.status == 1 and "`runs drop` took m (universal) out" in result.output
    assert (evaluate(file("one")).status, provider.calls) == (0, [])
    assert column(out, "n")["one m"] == "6"


def test_failures_do_not_bring_back_a_row_that_was_dropped_meanwhile(evaluate, file, provider, out):
    def respond(call):
        while waiting:
            runs.drop(out, ["m"], prompts=[waiting.pop()])
        return error(400)

    evaluate(file("one"), models="m,n")
    evaluate(file("one"), models="n", prompts="pancasila")
    waiting, provider.respond = ["pancasila"], respond
    evaluate(file("one"), prompts="pancasila")
    assert "one m pancasila" not in column(out, "n")


def test_dilemmas_of_other_values_stop_until_a_framework_or_prompts_are_given(
    evaluate, cli, file, prompt, provider, out, tmp_path
):
    chinese = file("zh", value="孝道/家庭")
    night = ("nightly", chinese, "--out", out, "--models", "m", "--no-report")
    for result in (
        evaluate(chinese, prompts=None),
        evaluate(chinese, "--dry-run", prompts=None),
        cli(*night, "--roster", tmp_path / "roster.toml"),
    ):
        assert result.status == 2 and "--framework" in result.output
        assert "--prompts" in result.output
    assert not provider.calls
    flag = ("--framework", "pancasila")
    assert evaluate(chinese, *flag, prompts=None, out=tmp_path / "other").status == 0
    assert evaluate(chinese, prompts=prompt("plain.txt")).status == 0
    assert evaluate(chinese, models="n", prompts=None).status == 0
    assert set(column(out, "n")) == {"zh m plain", "zh n plain"}


def test_a_few_foreign_values_stop_nothing(evaluate, file):
    dataset = file("one", value="Persatuan")
    dataset.write_text(dataset.read_text().replace("Persatuan", "Lainnya", 2))
    assert evaluate(dataset, "--dry-run", prompts=None).status == 0


@pytest.mark.parametrize("flags", [[], ["--dry-run"]])
def test_unshown_scenarios_and_paying_without_votes_are_said_first(
    evaluate, file, prompt, provider, flags
):
    bare = prompt("bare.txt", "{question}\n{options}")
    said = evaluate(file("test", votes=None), *flags, prompts=bare).output
    ahead = said[: said.index("Nothing was asked" if flags else "Replies:")]
    assert 'The prompt "bare" has no {scenario}' in ahead and "test has no votes" in ahead
    hidden = prompt("blind.toml", 'extends = "universal"\nhide = ["scenario"]')
    said = evaluate(file("dev"), "--dry-run", prompts=hidden).output
    said += evaluate(file("short", scenario=None), "--dry-run", prompts=bare).output
    assert "{scenario}" not in said and "no votes" not in said


def test_invalid_replies_are_counted_in_the_terminal_without_votes(evaluate, file, provider):
    provider.respond = lambda call: "Entahlah"
    lines = [line.split() for line in evaluate(file("test", votes=None)).output.splitlines()]
    assert next(line for line in lines if "Invalid" in line)[-2:] == ["Invalid", "Missing"]
    assert any(line[:1] == ["m"] and line[-2:] == ["6", "0"] for line in lines)


def test_dry_run_returns_its_plan_and_prints_nothing(file, provider, out, capsys):
    given = {"models": ["m"], "roster": provider.roster("m"), "out": out, "dry_run": True}
    plan = pancasila.evaluate([file("one"), file("two")], **given)
    assert plan.requests == 24 and plan.usd > 0 and plan.estimates[0].model.name == "m"
    assert (capsys.readouterr().out, provider.calls, out.exists()) == ("", [], False)


def test_export_judges_by_a_population_the_datasets_that_have_it(evaluate, cli, file, out):
    evaluate(file("one", populations=GROUPS), file("two"))
    table = out.with_name("replies.jsonl")
    assert cli("runs", "export", out, "--out", table, "--population", "Bali").status == 0
    rows = map(json.loads, table.read_text().splitlines())
    found = {(row["dataset"], row["score"], row["judged_by"]) for row in rows}
    assert found == {("one", 0.9, "Bali"), ("two", 0.6, None)}


def test_show_adds_what_dropped_rows_cost(evaluate, cli, file, out):
    evaluate(file("one"), file("trial", 3, "one"), models="m,n")
    bill = runs.show(out).models["usd"].sum()
    runs.drop(out, dataset="trial")  # its replies still serve the other dataset
    assert runs.show(out).dropped_usd == 0
    runs.drop(out, ["n"])
    shown = runs.show(out)
    assert shown.dropped_usd == pytest.approx(bill / 2) == shown.models["usd"].sum()
    assert "cost a further $" in cli("runs", "show", out).output


def test_runs_commands_pick_a_dataset(evaluate, cli, file, provider, out):
    evaluate(file("one"), file("two", 4), models="m,n")
    shown = cli("runs", "show", out, "--dataset", "two").output
    assert "4 dilemmas of two.jsonl" in shown and "one.jsonl" not in shown
    assert runs.show(out, dataset="two").models["replies"].tolist() == [4, 4]

    runs.forget(out, "n", 0, dataset="two")
    cli("runs", "drop", out, "m", "--dataset", "one", "--no-report")
    assert column(out, "missing") == {"one n": "0", "two m": "0", "two n": "4"}
    assert [row for row, notes in column(out, "notes").items() if "forgotten" in notes] == ["two n"]
    assert cli("runs", "drop", out, "m", "--dataset", "one").status == 2
    assert (evaluate(models="n").status, len(provider.calls)) == (0, 4)

    cli("runs", "drop", out, "--dataset", "two", "--no-report")
    assert (names(out), column(out, "n")) == (["one"], {"one n": "6"})
    assert list(json.loads((out / "run.json").read_text())["models"]) == ["n"]
