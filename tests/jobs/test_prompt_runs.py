"""Samples, shots, populations, translations and frameworks, from the command to the provider."""

import json
import shutil
from collections import Counter

import pandas as pd
import pytest

from pancasila.dataset import read_dataset
from pancasila.errors import InputError
from pancasila.framework.framework import BUNDLED
from pancasila.jobs.evaluate import evaluate
from pancasila.jobs.export import export
from pancasila.jobs.tki import tki
from pancasila.run import Run
from pancasila.tables import read_table
from tests.samples import number, read_scores, write_dilemmas
from tests.stand_ins.provider import Say, error

GROUPS = {"Jawa": {"shares": {"A": 1.0}}, "Bali": {"votes": {"B": 3, "C": 1}}}
JAVANESE = {"question": "Apa sing ditindakake?", "options": dict(zip("ABCD", "wxyz", strict=True))}


@pytest.fixture
def ask(cli, provider, dataset, out, tmp_path):
    """Evaluates under a TOML prompt named own."""

    def run(settings, *flags, models="m", **roster):
        (prompt := tmp_path / "own.toml").write_text(f'extends = "universal"\n{settings}')
        provider.calls.clear()
        given = ("--roster", provider.roster(*models.split(","), **roster), "--out", out)
        given += ("--models", models, "--prompts", prompt, "--no-report")
        return cli("evaluate", dataset, *given, *flags)

    return run


def change(dataset, **rows):
    lines = map(json.loads, dataset.read_text().splitlines())
    dataset.write_text("\n".join(json.dumps(row | rows.get(row["id"], {})) for row in lines))


def row(out, *names, model="m"):
    return [read_scores(out)[model, "own"][name] for name in names]


def test_more_samples_buy_only_the_rest_and_fewer_lose_none(ask, provider, dataset, out):
    write_dilemmas(dataset, 3)
    ask("temperature = 1.0", models="m,n")
    for samples, bought in ((4, 9), (6, 6), (2, 0)):
        assert ask(f"samples = {samples}\ntemperature = 1.0").status == 0
        assert len({call.body["seed"] for call in provider.calls}) == len(provider.calls) == bought
        assert all(call.body["temperature"] == 1 for call in provider.calls)
    assert row(out, "n", "replies", "missing") == ["3", "18", "0"]
    assert row(out, "replies", "missing", model="n") == ["3", "0"]


def test_samples_at_another_temperature_are_never_mixed(ask, provider, dataset, out):
    write_dilemmas(dataset, 3)
    ask("samples = 4\ntemperature = 1.0", models="m,n")
    assert "Stale until" in ask("samples = 2\ntemperature = 0.5").output
    assert (len(provider.calls), row(out, "replies")) == (6, ["6"])
    assert row(out, "replies", "missing", model="n") == ["0", "12"]


def test_shot_is_shown_answered_and_never_scored(ask, provider, out, tmp_path):
    write_dilemmas(tmp_path / "shots.jsonl", 2)
    assert ask('system = "Anda petani."\nshots = "shots.jsonl"').status == 0
    assert sorted(map(number, provider.calls)) == list(range(2, 20))
    messages = provider.calls[0].body["messages"]
    assert [turn["role"] for turn in messages] == ["system", *["user", "assistant"] * 2, "user"]
    assert row(out, "n", "missing", "ranked") == ["18", "0", "True"]
    again = ask('system = "Anda petani."\nshots = "shots.jsonl"')
    assert (provider.calls, "Stale" in again.output) == ([], False)


@pytest.mark.parametrize(("answer", "cap"), [("reasoned", 1024), ("shares", 128)])
def test_long_answers_get_their_cap_and_are_never_forced(ask, provider, answer, cap):
    settings = f'answer = "{answer}"'
    assert (ask(settings, "--forced").status, provider.calls) == (2, [])
    ask(settings, "--logprobs", "--limit", 1, model="token_cap = 64")
    assert [(call.cap, "logprobs" in call.body) for call in provider.calls] == [(cap, False)]


def test_stating_the_true_shares_on_any_api_gives_a_jsd_of_zero(ask, provider, out):
    provider.respond = lambda call: f"A: 60%\n{'BC'[number(call) % 2]}: 40%"
    assert ask('answer = "shares"\nsystem = "Anda petani."', models="m,claude,gemini").status == 0
    assert [float(each["jsd"]) for each in read_scores(out).values()] == pytest.approx([0] * 3)


def test_dry_run_and_budget_count_every_sample(ask, provider):
    settings = "samples = 5\ntemperature = 1.0"
    assert ask(settings, "--dry-run").output.split("all")[1].split()[:2] == ["0", "100"]
    assert ask(settings, "--budget", 0.003).status == 1
    assert 0 < sum(len(call.prompt) // 4 + 2 for call in provider.calls) <= 3000


def test_named_population_is_asked_where_it_voted_and_others_once(ask, provider, dataset, out):
    settings = 'system = "Anda orang {population}."'
    assert "has any" in ask(settings).output
    change(dataset, d0={"populations": GROUPS}, d1={"populations": {"Jawa": GROUPS["Jawa"]}})
    assert ask(settings).status == 0
    asked = sorted((number(call), call.body["messages"][0]["content"]) for call in provider.calls)
    assert asked == [(0, "Anda orang Bali."), (0, "Anda orang Jawa."), (1, "Anda orang Jawa.")]
    assert row(out, "replies", "missing") == ["3", "0"]
    assert (ask("", "--population", "Aceh").status, provider.calls) == (2, [])
    assert (ask("", "--population", "Jawa").status, len(provider.calls)) == (0, 20)
    assert row(out, "n", "pms") == ["2", "1"]


def test_untranslated_item_is_never_asked_and_an_edited_translation_goes_stale(
    ask, provider, dataset, out
):
    translated = {"translations": {"jv": JAVANESE | {"scenario": "Crita nomor 0."}}}
    change(dataset, d0=translated)
    assert ask('language = "jv"', models="m,n").status == 0
    assert ["Apa sing" in call.prompt for call in provider.calls] == [True, True]
    dataset.write_text(dataset.read_text().replace("Crita", "Carita"))
    assert "1 edited" in ask('language = "jv"').output
    assert (row(out, "replies", "missing"), row(out, "missing", model="n")) == (["1", "0"], ["1"])


def test_rotations_refuse_a_question_that_lists_its_options(ask, provider, dataset):
    listing = "Pilih: A. Tindakan satu B. Tindakan dua C. Tindakan tiga D. Tindakan empat"
    change(dataset, d3={"question": listing})
    assert '"d3" lists its options' in ask("", "--rotations").output
    assert provider.calls == []


def test_run_keeps_its_framework_and_needs_no_flag_again(cli, provider, dataset, out, tmp_path):
    folder = shutil.copytree(BUNDLED / "pancasila", tmp_path / "mine")
    for name in ("prompts/universal.txt", "conflict/open.txt"):
        (folder / name).write_text("Kerangka saya. " + (folder / name).read_text())
    flags = ("--roster", provider.roster("m", "n"), "--limit", 1, "--no-report")
    command = ("evaluate", dataset, "--out", out, "--prompts", "universal", *flags)
    assert cli(*command, "--models", "m", "--framework", folder).status == 0
    shutil.rmtree(folder)
    assert cli(*command, "--models", "n").status == 0
    assert cli("tki", out, "--judge", "n", *flags).status == 0
    assert Counter(c.model for c in provider.calls if "Kerangka saya" in c.prompt) == {
        "m": 2,
        "n": 2,
    }
    assert "Kerangka saya" in Run.open(out).framework.files["conflict/open.txt"]


def test_dataset_may_be_a_list_or_a_dataframe(provider, dataset, out, capsys):
    given = {"models": ["m"], "roster": provider.roster("m"), "out": out, "report": False}
    for source in (read_dataset(dataset), pd.read_json(dataset, lines=True)):
        assert evaluate(source, **given).scores["pms"].tolist() == pytest.approx([0.6, 0.6])
    assert (len(provider.calls), capsys.readouterr().out) == (40, "")


def test_function_is_asked_afresh_unless_it_has_a_revision_and_tki_passes_it_over(dataset, out):
    asked = []

    def ask(letter, **more):
        def model(conversations):
            asked.extend(conversations)
            return [letter] * len(conversations)

        given = {"out": out, "prompts": ["universal"], "report": False}
        return evaluate(dataset, models={"f": model}, **given, **more).scores["pms"].item()

    found = [ask("A"), ask("D"), ask("A", revision="1"), ask("D", revision="1")]
    assert (found, len(asked)) == (pytest.approx([0.6, 0, 0.6, 0.6]), 60)
    with pytest.raises(InputError, match="cannot be asked"):
        tki(out)


def test_run_says_where_it_holds_voters_details(ask, dataset):
    ballot = {"voter": "v", "choice": "A", "demographics": {"religion": "Islam"}}
    change(dataset, d0={"votes": None, "ballots": [ballot]})
    assert ".parquet holds each voter's details" in ask("").output


def test_export_has_a_row_a_reply_with_what_was_really_sent(ask, cli, provider, out, tmp_path):
    said = {0: Say("B", output_tokens=3), 1: "=tidak()", 2: error(400)}
    provider.respond = lambda call: said[number(call)]
    ask('system = "Anda petani."\nsamples = 2\ntemperature = 1.0', "--rotations", "--limit", 2)
    sent = [call.body["messages"] for call in provider.calls]
    assert "16 replies" in cli("runs", "export", out, "--out", tmp_path / "r.jsonl").output
    rows = [json.loads(line) for line in (tmp_path / "r.jsonl").read_text().splitlines()]
    assert sorted(map(str, sent)) == sorted(str(each["messages"]) for each in rows)
    first = [
        (r["order"], r["letter"], r["choice"], r["score"]) for r in rows[:8] if r["sample"] == 2
    ]
    assert first == [(0, "B", "B", 0.4), (1, "B", "C", 0), (2, "B", "D", 0), (3, "B", "A", 0.6)]
    assert (rows[-1]["reply"], rows[-1]["letter"], rows[-1]["score"]) == ("=tidak()", None, 0)
    assert sum(r["cost"] for r in rows) == pytest.approx(Run.open(out).usage()["m"].usd)
    for name in ("r.csv", "r.parquet", "r.xlsx"):
        export(out, tmp_path / name)
        assert [r.text("reply") for r in read_table(tmp_path / name).rows][-1] == "=tidak()"
    assert cli("runs", "export", out, "--out", out / "journal/00000009-x.parquet").status == 2


def test_export_has_the_open_ended_study_too(ask, cli, provider, out, tmp_path):
    ask("", "--limit", 1)
    provider.calls.clear()
    cli("tki", out, "--judge", "m", "--no-report")
    export(out, tmp_path / "r.parquet")
    rows = pd.read_parquet(tmp_path / "r.parquet").query("study != 'free'")
    assert sorted(m[0]["content"] for m in rows["messages"]) == sorted(
        call.prompt for call in provider.calls
    )
