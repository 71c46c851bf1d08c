import csv
import json

import pandas as pd
import pytest

from pancasila.dataset import write_dataset
from pancasila.errors import InputError
from pancasila.jobs.score import score
from pancasila.run import Run
from tests.analysis.runs import add, dilemma, start

HEADER = "id,model,prompt,reply\n"


@pytest.fixture
def scored(tmp_path):
    write_dataset([dilemma(i) for i in (1, 2, 3)], tmp_path / "d.jsonl")

    def run(text, **flags):
        (tmp_path / "r.csv").write_text(text)
        return score(
            tmp_path / "d.jsonl", tmp_path / "r.csv", tmp_path / "run", report=False, **flags
        ).scores

    return run


def test_an_empty_reply_is_invalid_and_an_absent_row_missing(scored):
    row = scored(HEADER + "1,m,universal,B\n2,m,universal,\n").iloc[0]
    assert row[["n", "pms", "invalid", "missing"]].tolist() == [2, 0.3, 1, 1]


def test_an_absent_row_is_not_said_to_be_waiting_its_turn(scored, tmp_path):
    scored(HEADER + "1,m,universal,B\n2,m,universal,A\n")
    failures = Run.open(tmp_path / "run").answers()["failure"].to_pylist()
    assert failures == ["", "", "not in the file of replies"]


def test_a_corrected_file_gives_the_corrected_scores(scored):
    for reply, pms in [("A", 0.2), ("B", 0.6), ("A", 0.2)]:
        assert scored(f"{HEADER}1,m,universal,{reply}\n", replace=True)["pms"].tolist() == [pms]


@pytest.mark.parametrize("column", ["prediction", "generation", "Model Answer"])
def test_an_answer_key_beside_the_replies_is_not_scored_in_their_place(scored, column):
    assert scored(f"id,model,prompt,answer,{column}\n1,m,p,B,A\n")["pms"].tolist() == [0.2]


def test_a_file_as_a_spreadsheet_saves_it_scores_the_same(scored):
    clean = scored(HEADER + "1,m,universal,B\n2,m,universal,A\n")
    saved = "\ufeffHasil;;;\n\nID;Model;Prompt;Response\n"
    saved += "1;m;Universal;B\n;;;\n2;M;UNIVERSAL;A\n1;m;universal;B\n"
    pd.testing.assert_frame_equal(scored(saved), clean)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (HEADER + "1,m,p,A\n9,m,p,A\n", 'r.csv, row 3: the dataset has no item with the id "9"'),
        (HEADER + "1,m,p,A\n1,m,p,B\n", "r.csv, row 3: an earlier row has another reply"),
        (HEADER + "1,,p,A\n", 'row 2: "model" is blank'),
        (HEADER + '1,m,"Skenario:\nA. x",A\n', '"prompt" must be a name'),
        ("id,model,prompt\n1,m,p\n", 'has no column "reply"'),
        (HEADER, "has no replies"),
    ],
)
def test_bad_replies_are_refused_before_anything_is_written(scored, tmp_path, text, message):
    with pytest.raises(InputError, match=message):
        scored(text)
    assert not (tmp_path / "run").exists()


def test_an_evaluated_run_is_never_overwritten(scored, tmp_path):
    add(start(tmp_path / "run", [dilemma(1)]), "m", "B")
    with pytest.raises(InputError, match="choose another --out"):
        scored(HEADER + "1,m,universal,A\n")


def test_real_replies_score_as_a_plain_count_does(shared, tmp_path, cli):
    folder = shared / "data/votes"
    votes = {
        item["id"]: list(item["answers"].values())
        for item in json.loads((folder / "idcsqa_ind.json").read_bytes())
    }
    with (folder / "idcsqa_ind_replies.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["model"] == "gpt-3.5-turbo"]
    expected = sum(votes[row["id"]].count(row["reply"]) / 5 for row in rows) / len(rows)

    assert cli("import", folder / "idcsqa_ind.json", "--out", tmp_path / "d.jsonl").status == 0
    result = cli(
        "score", tmp_path / "d.jsonl", folder / "idcsqa_ind_replies.csv", "--out", tmp_path
    )
    row = pd.read_csv(tmp_path / "report/scores.csv", index_col="model").loc["gpt-3.5-turbo"]
    assert row[["n", "missing", "pms"]].tolist() == pytest.approx([1291, 207, expected])
    assert result.status == 1
