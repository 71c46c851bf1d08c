"""The manual's three-country page, on the released files."""

import json
import re

import pandas as pd
import pytest

from tests.manual import DOCS, blocks, commands

PAGE = "shared-task.md"
SAYS = {"GPT-5.4": "C", "Claude-Haiku-4-5": "A"}
DEV = {"id": "indonesian", "zh": "chinese", "si": "sri_lankan"}


def records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def accuracy(path, letter):
    """By the task's rule: right if no other answer has more votes."""
    answer = {"C": "Both", "D": "0"}.get(letter, letter) if "sri_lankan" in path.name else letter
    golds = [re.findall(r"\w+", row["Gold_Answer"]) for row in records(path)]
    return sum(gold.count(answer) == max(map(gold.count, gold)) for gold in golds) / len(golds)


@pytest.fixture
def data(shared, tmp_path, monkeypatch):
    """The folder of the released files, which the working directory then holds too."""
    data = shared / "data/pancasila"
    for file in [*data.glob("*.jsonl"), data / "replies"]:
        (tmp_path / file.name).symlink_to(file)
    monkeypatch.chdir(tmp_path)
    return data


def test_the_page_runs_from_import_to_predictions(data, provider, cli, tmp_path):
    (tmp_path / "plain.txt").write_text(blocks(PAGE, "text")[0])
    provider.respond = lambda call: SAYS[call.model]
    roster = provider.roster(*SAYS)
    for block in blocks(PAGE, "sh")[:-1]:
        for program, *words in commands(block):
            result = cli(*words, *(["--roster", roster] if words[0] == "evaluate" else []))
            assert (program, result.status) == ("pancasila", 0), result.output

    macro = pd.read_csv("runs/task/report/tables/macro.csv").set_index("model")["mvas"]
    for model, letter in SAYS.items():
        each = [accuracy(data / f"{name}_dev.jsonl", letter) for name in DEV.values()]
        assert macro[model] == pytest.approx(sum(each) / 3, abs=1e-4)
    handed_in = pd.DataFrame(records(tmp_path / "predictions.jsonl"))
    assert handed_in.groupby(["dataset", "LLM_Output"])["id"].nunique().to_dict() == {
        ("id-test", "C"): 1468,
        ("si-test", "Both"): 797,
    }


def test_the_real_replies_give_the_teams_own_accuracies(data, cli):
    imports, *_, scoring = blocks(PAGE, "sh")
    for _, *words in commands(imports):
        assert cli(*words).status == 0
    theirs = {}
    for _, *words in commands(scoring):
        result = cli(*words)
        assert result.status == 1, result.output
        _, dataset, file, _, model, _, prompt, *_ = words
        correct = [row["correct"] for row in records(data / file)]
        theirs[dataset.removesuffix(".jsonl"), model, prompt] = sum(correct) / len(correct)
    assert len(theirs) == len(list((data / "replies").iterdir()))

    scores = pd.read_csv("runs/team/report/scores.csv", index_col=["dataset", "model", "prompt"])
    assert scores["mvas"].to_dict() == pytest.approx(theirs)
    assert not scores["invalid"].any()
    for model, prompt in {key[1:] for key in theirs}:
        own = (theirs.get((name, model, prompt)) for name in DEV)
        cells = "".join(" |" if figure is None else f" {figure:.3f} |" for figure in own)
        assert f"| {model} | {prompt} |{cells}\n" in (DOCS / PAGE).read_text()
