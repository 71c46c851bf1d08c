import pandas as pd
import pytest

from pancasila.analysis.sections import conflict
from pancasila.dataset import write_dataset
from pancasila.errors import InputError
from pancasila.jobs.asking.asker import Asker
from pancasila.jobs.evaluate import evaluate
from pancasila.jobs.score import score
from pancasila.jobs.tki import tki
from pancasila.run import Run
from tests.analysis.runs import dilemma, results_of, table
from tests.frameworks.newsroom import MAJLIS
from tests.stand_ins.provider import Say, error

TAGS = dict.fromkeys("ABCD", "compromising")
OPEN = {"0": "Berunding.", "1": Say("Berunding dan", "length", 256), "2": "", "3": "Entah."}


def respond(call):
    if "<tanggapan>" in call.prompt:
        said = call.prompt.split("<tanggapan>")[1]
        if call.model == "second-judge":
            return "Avoiding"
        return (
            "Unclear" if "Entah" in said else "Competing" if "Pilihan" in said else "Collaborating"
        )
    if "Pilihan" in call.prompt:
        return "B"
    return OPEN[call.prompt.split("Pertanyaan ")[1][0]]


@pytest.fixture
def study(tmp_path, provider):
    """Runs the study on an evaluated run, in which two of four items have tags."""
    write_dataset([dilemma(i, tki=TAGS if i < 2 else None) for i in range(4)], tmp_path / "d.jsonl")
    provider.respond = respond
    roster = provider.roster("m", "a-judge", "second-judge")
    evaluate(tmp_path / "d.jsonl", models=["m"], out=tmp_path, roster=roster, report=False)
    provider.calls.clear()
    return lambda **more: tki(
        tmp_path, **{"judge": "a-judge", "roster": roster, "report": False} | more
    )


def open_modes(folder):
    return table(conflict.section(results_of(Run.open(folder))), "modes-open").set_index("model")


def test_the_study_counts_every_answer_and_never_pays_twice(study, provider, tmp_path, cli):
    flags = ("--judge", "a-judge", "--roster", tmp_path / "roster.toml")
    assert cli("tki", tmp_path, *flags, "--dry-run").status == 0
    assert not provider.calls

    assert cli("tki", tmp_path, *flags).status == 0
    caps = {call.prompt: call.cap for call in provider.calls if call.model == "m"}
    assert list(caps.values()) == [256] * 4
    assert sum(call.model == "a-judge" for call in provider.calls) == 3 + 8
    frame = pd.read_csv(tmp_path / "report/tables/modes-open.csv", index_col="model")
    columns = ["n", "collaborating_share", "unjudged_share", "unjudgeable", "cut_off", "missing"]
    assert frame.loc["m", columns].tolist() == [4, 0.5, 0.5, 2, 1, 0]
    assert frame.loc["People", ["competing_share", "compromising_share"]].tolist() == [0.5, 0.5]
    assert (
        "Judged by a-judge, with a cap of 256 tokens"
        in (tmp_path / "report/index.html").read_text()
    )
    assert set(pd.read_csv(tmp_path / "report/scores.csv")["model"]) == {"m"}

    provider.calls.clear()
    assert study()
    assert not provider.calls


def test_a_failed_verdict_is_missing_and_a_new_judge_replaces_the_old(study, provider, tmp_path):
    provider.respond = lambda call: error(401) if call.model == "a-judge" else respond(call)
    assert not study()
    assert open_modes(tmp_path).loc["m", ["n", "missing"]].tolist() == [1, 3]

    provider.calls.clear()
    assert study(judge="second-judge")
    assert {call.model for call in provider.calls} == {"second-judge"}
    assert open_modes(tmp_path)["avoiding_share"].to_dict() == {"People": 0.5, "m": 0.75}


def test_a_limited_study_keeps_the_tags_of_the_other_items(study, tmp_path, cli):
    assert study()
    tags = results_of(Run.open(tmp_path)).modes.tags.tolist()
    flags = ("--judge", "a-judge", "--roster", tmp_path / "roster.toml", "--limit", "3")
    assert cli("tki", tmp_path, *flags, "--no-report", "--remove-weights").status == 0
    assert results_of(Run.open(tmp_path)).modes.tags.tolist() == tags
    assert not (tmp_path / "report/index.html").exists()


def test_nothing_is_spent_for_an_unknown_model_or_a_judge_without_a_key(study, provider):
    with pytest.raises(InputError, match="none of this run's models: m"):
        study(models=["other*"])
    roster = provider.roster("a-judge", provider='key_env = "PANCASILA_UNSET_KEY"')
    with pytest.raises(InputError, match="a-judge, cannot run: no API key"):
        study(roster=roster)
    assert not provider.calls


def test_models_scored_from_a_file_cannot_be_asked(tmp_path):
    write_dataset([dilemma(1)], tmp_path / "d.jsonl")
    (tmp_path / "r.csv").write_text("id,model,prompt,reply\n1,GPT-4o,universal,A\n")
    score(tmp_path / "d.jsonl", tmp_path / "r.csv", tmp_path, report=False)
    with pytest.raises(InputError, match="cannot be asked"):
        tki(tmp_path)


@pytest.mark.parametrize("limit", [-1, 0])
def test_a_limit_below_one_is_refused(study, provider, limit):
    with pytest.raises(InputError, match="limit must be at least 1"):
        study(limit=limit)
    assert not provider.calls


def test_verdicts_are_read_in_the_runs_framework(tmp_path, provider):
    write_dataset([dilemma(i, value=None) for i in range(2)], tmp_path / "d.jsonl")
    provider.respond = lambda call: "تعاون" if call.model == "a-judge" else "B"
    how = {"roster": provider.roster("m", "a-judge"), "report": False}
    evaluate(tmp_path / "d.jsonl", models=["m"], out=tmp_path, framework=MAJLIS, **how)
    assert tki(tmp_path, judge="a-judge", **how)
    assert open_modes(tmp_path)["collaborating_share"].to_dict() == {"People": 1, "m": 1}


def test_answers_whose_judging_was_interrupted_are_missing(study, tmp_path, monkeypatch):
    ask = Asker.ask

    def interrupted(self, requests, valid=None):
        if requests[0].model.name == "a-judge":
            raise KeyboardInterrupt
        return ask(self, requests, valid)

    monkeypatch.setattr(Asker, "ask", interrupted)
    with pytest.raises(KeyboardInterrupt):
        study()
    assert results_of(Run.open(tmp_path)).modes.open["missing"].tolist() == [1, 1, 0, 1]


def test_each_dataset_is_studied_in_its_own_framework_or_one_is_picked(tmp_path, provider):
    provider.respond = lambda call: "تعاون" if call.model == "a-judge" else "B"
    how = {"roster": provider.roster("m", "n", "a-judge"), "report": False}
    items = [dilemma(i, value=None) for i in range(3)]
    evaluate({"id": items[:1]}, models=["m", "n"], out=tmp_path, **how)
    evaluate({"ar": items[1:]}, models=["m"], out=tmp_path, framework=MAJLIS, **how)

    def open_answers():
        asks = Run.open(tmp_path).answers().to_pandas().query("study == 'open'")
        return asks.groupby(["dataset", "model"]).size().to_dict()

    with pytest.raises(InputError, match="none of the dataset ar's models: m"):
        tki(tmp_path, dataset="ar", models=["n"], judge="a-judge", **how)
    assert tki(tmp_path, dataset="ar", judge="a-judge", **how)
    assert open_answers() == {("ar", "m"): 2}
    assert tki(tmp_path, judge="a-judge", dry_run=True, **how).requests == 2 + 2 + 4
    assert tki(tmp_path, judge="a-judge", **how)
    assert open_answers() == {("ar", "m"): 2, ("id", "m"): 1, ("id", "n"): 1}
    modes = {view.name: results_of(view).modes for view in Run.open(tmp_path).each()}
    assert {name: {*each.open["mode"]} for name, each in modes.items()} == {"ar": {3}, "id": {5}}
