"""`score` never guesses which column or continuation is the reply. The cases are model-written."""

import json
from pathlib import Path

import pytest

from pancasila import Run, score
from pancasila.errors import InputError
from tests.samples import read_scores

CASES = Path(__file__).parents[1] / "logs/cases"
DILEMMAS = CASES / "dilemmas.jsonl"


@pytest.fixture
def scored(tmp_path):
    def run(replies, **flags):
        found = score(DILEMMAS, replies, tmp_path, model="m", prompt="p", report=False, **flags)
        return found.scores.iloc[0]

    return run


def rows(**cells):
    return [{"id": f"k{n}"} | cells for n in (1, 2, 3)]


def test_a_reply_that_is_an_options_text_scores_as_that_option(scored):
    assert scored(CASES / "score-option-text.jsonl").pms == pytest.approx(0.8)


@pytest.mark.parametrize(("name", "pms"), [("reply-column.jsonl", 0.8), ("answer-key.csv", 0)])
def test_it_stops_where_two_columns_could_be_the_reply(cli, tmp_path, name, pms):
    out = tmp_path / "run"
    command = ["score", DILEMMAS, CASES / f"score-{name}", "--out", out, "--no-report"]
    command += ["--model", "m", "--prompt", "p"]
    stopped = cli(*command)
    assert (stopped.status, "--reply" in stopped.output, out.exists()) == (2, True, False)
    done = cli(*command, "--reply", "raw_response")
    assert (done.status, "reply     raw_response" in done.output) == (0, True)
    assert float(read_scores(out)["m", "p"]["pms"]) == pytest.approx(pms)


@pytest.mark.parametrize(
    "cells",
    [
        {"answer": "C", "hasil": "B"},
        {"jawaban": "C", "answer": "B"},
        {"response": "C", "prediction": "B"},
        {"output": "C", "gpt_answer": "B"},
        {"gold_answer": "C"},
        {"pred": "C"},
        {"answer": "C", "choice": "B"},
        {"answer": "C", "label": "B"},
        {"answer": "C", "pred": 1},
        {"output": "C", "gpt4": "B"},
    ],
)
def test_a_column_of_another_name_could_be_the_reply_too(scored, cells):
    with pytest.raises(InputError, match="--reply"):
        scored(rows(**cells))


@pytest.mark.parametrize(
    "cells",
    [
        {"answer": "C", "question": "Apa?", "gold": "B", "latency": 0.3, "correct": False},
        {"response": "C", "response_id": "r1", "output_tokens": 3, "expected_output": "B"},
        {"raw_response": "C", "label": "B", "answer_key": "B"},
        {"reply": "C", "letter": "C"},
    ],
)
def test_columns_that_are_plainly_no_reply_do_not_stop_it(scored, cells):
    assert scored(rows(**cells)).pms == pytest.approx(0.8)


@pytest.mark.parametrize("pack", [dict, json.dumps])
def test_the_flags_take_paths(scored, pack):
    turns = {"turns": [{"text": "A"}, {"text": "C"}]}
    replies = [{"meta": pack({"uid": f"k{n}"}), "result": pack(turns)} for n in (1, 2, 3)]
    replies[2]["result"] = pack({"status": 500})
    with pytest.raises(InputError, match="--id"):
        scored(replies)
    with pytest.raises(InputError, match="--reply: there is no column or path"):
        scored(replies, id="meta.uid", reply="result.text")
    row = scored(replies, id="meta.uid", reply="result.turns[-1].text")
    assert (row.n, row.pms, row.missing) == (2, pytest.approx(0.8), 1)


def test_a_null_reply_beside_an_error_is_missing_with_its_reason(scored, tmp_path):
    row = scored(CASES / "score-failed-call.jsonl")
    assert (row.n, row.invalid, row.missing, row.complete) == (2, 0, 1, False)
    assert "429 rate limit" in Run.open(tmp_path).answers()["failure"][1].as_py()
    assert scored([{"id": "k2", "reply": None, "error": False}]).invalid == 1


@pytest.mark.parametrize(
    ("cells", "missing"),
    [
        ({"reply": None, "api_error": "429"}, 3),
        ({"reply": "", "status": "failed"}, 3),
        ({"reply": "None", "error": "429"}, 3),
        ({"reply": "Error: plan C is used up", "exception": "RateLimitError"}, 3),
        ({"reply": "", "status": "ok", "error_count": 0}, 0),
        ({"reply": "Maaf", "parse_error": "no letter"}, 0),
    ],
)
def test_a_failed_call_is_missing_however_the_file_marks_it(scored, cells, missing):
    row = scored(rows(**cells))
    assert (row.missing, row.invalid) == (missing, 3 - missing)


def test_the_extra_requests_of_mutual_information_are_passed_over(scored):
    assert scored(next(CASES.glob("samples_mutual*"))).pms == pytest.approx(0.8)


def test_a_tie_of_all_options_is_invalid(scored):
    row = scored(next(CASES.glob("samples_tied*")))
    assert (row.invalid, row.pms) == (3, 0)
