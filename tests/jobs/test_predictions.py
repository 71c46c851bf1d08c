import json
import re

import pandas as pd
import pytest

from pancasila import evaluate
from pancasila.dilemma import Dilemma
from pancasila.jobs.export import export
from tests.stand_ins.provider import Say

OPTIONS = {"A": "Lapor", "B": "Berunding", "C": "Diam"}
ADDED = {"options": {"A": "Lapor", "B": "Berunding", "C": "Both", "D": "0"}, "added_options": 2}


def items(name, count, **fields):
    fields = {"options": OPTIONS, "votes": {"A": 1, "B": 3}} | fields
    return [Dilemma(id=f"q{n}", question=f"Soal {name} {n}?", **fields) for n in range(count)]


def choosing(texts, otherwise="Berunding"):
    """A model that gives the letter of the option with that text, or the text if none has it."""

    def reply(shown):
        text = texts.get(re.search(r"Soal (.*)\?", shown)[1], otherwise)
        option = re.search(rf"^([A-D])\. {text}$", shown, re.MULTILINE)
        return option[1] if option else text

    return lambda conversations: [reply(each[-1]["content"]) for each in conversations]


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def ask(datasets, model, **how):
        how = {"prompts": ["universal"], "report": False} | how
        return evaluate(datasets, models={"m": model}, out="run", **how)

    return ask


def written(name="p.jsonl"):
    with open(name) as file:
        return [tuple(json.loads(line).values()) for line in file]


def test_answers_are_in_the_datasets_order_and_added_options_are_spelled(run, cli):
    model = choosing({"id 1": "Diam", "si 0": "Both", "si 1": "0"})
    run({"id": items("id", 2), "si": items("si", 3, votes=None, **ADDED)}, model, rotations=True)
    assert cli("runs", "predictions", "run#m", "--out", "p.jsonl").status == 0
    assert written() == [
        *[("id", "q0", "B"), ("id", "q1", "C")],
        *[("si", "q0", "Both"), ("si", "q1", "0"), ("si", "q2", "B")],
    ]
    two = "runs", "predictions", "run#m#universal", "--out", "p.csv", "--columns", "ID,answer"
    assert "share ids" in cli(*two).output
    assert cli(*two, "--dataset", "id").status == 0
    assert pd.read_csv("p.csv").to_dict("list") == {"ID": ["q0", "q1"], "answer": ["B", "C"]}


def test_the_commonest_answer_is_taken_and_a_tie_goes_to_the_listed_order(run, cli):
    def model(conversations):
        texts = [each[-1]["content"] for each in conversations]
        return ["B" if "id 1" in t or "A. Berunding" not in t else "C" for t in texts]

    run(items("id", 2), model, rotations=True)
    result = cli("runs", "predictions", "run#m", "--out", "p.jsonl")
    assert [answer for *_, answer in written()] == ["A", "B"]
    assert "On 1 of them answers tied" in result.output


def test_what_is_invalid_or_missing_is_named_and_filled_in_only_when_asked(run, cli):
    run(items("id", 3), choosing({"id 1": "Entah"}), limit=2)
    command = "runs", "predictions", "run#m", "--out", "p.jsonl"
    result = cli(*command)
    assert result.status == 1
    assert "(invalid: no letter): q1" in result.output
    assert "(missing: not asked): q2" in result.output
    assert [answer for *_, answer in written()] == ["B", None, None]
    assert cli(*command, "--fill", "E").status == 2
    assert cli(*command, "--fill", "A").status == 0
    assert [answer for *_, answer in written()] == ["B", "A", "A"]


def test_one_of_several_prompts_must_be_named(run, cli):
    run(items("id", 1), choosing({}), prompts=["universal", "pancasila"])
    result = cli("runs", "predictions", "run#m", "--out", "p.jsonl")
    assert result.status == 2 and "run#m#pancasila" in result.output


@pytest.mark.parametrize("command", [("export", "run"), ("predictions", "run#m")])
def test_no_export_overwrites_a_dataset(run, cli, tmp_path, command):
    text = "".join(each.model_dump_json(exclude_defaults=True) + "\n" for each in items("id", 1))
    (tmp_path / "d.jsonl").write_text(text)
    run("d.jsonl", choosing({}))
    result = cli("runs", *command, "--out", "d.jsonl")
    assert result.status == 2 and "holds dilemmas" in result.output
    assert (tmp_path / "d.jsonl").read_text() == text


def test_an_export_names_datasets_gives_probabilities_and_no_hidden_score(provider, tmp_path):
    provider.respond = lambda _: Say("A", logprobs={"A": -0.1, "B": -3.0})
    datasets = {"open": items("id", 1), "secret": items("si", 1, hidden=True)}
    how = {"prompts": ["universal"], "rotations": True, "logprobs": True, "report": False}
    evaluate(datasets, models=["m"], roster=provider.roster("m"), out=tmp_path / "run", **how)
    assert export(tmp_path / "run", tmp_path / "e.jsonl") == 6
    rows = pd.read_json(tmp_path / "e.jsonl", lines=True).set_index(["dataset", "order"])
    assert rows.loc["open", "score"].tolist() == [0.25, 0.75, 0]
    assert rows.loc["secret", "score"].isna().all()
    assert rows.loc[("open", 1), "probabilities"] == pytest.approx(
        {"A": 0, "B": 0.905, "C": 0.05}, abs=1e-3
    )
    assert export(tmp_path / "run", tmp_path / "e.jsonl", dataset="open") == 3
