"""`score` on logs that Inspect and lm-evaluation-harness wrote (see tests/logs/make.py).

The batch lines are model-written, and checked against the SDKs' types where those have one.
"""

import json
from pathlib import Path

import pandas as pd
import pytest

from pancasila.dataset import read_dataset
from pancasila.errors import InputError
from pancasila.jobs.logs.matching import REORDERED, UNSEEN
from pancasila.jobs.score import score
from pancasila.run import Run

LOGS = Path(__file__).parents[1] / "logs"
DILEMMAS = read_dataset(LOGS / "dilemmas.jsonl")


@pytest.fixture
def scored(tmp_path):
    def run(replies, dilemmas=DILEMMAS, **names):
        scores = score(dilemmas, replies, tmp_path / "run", report=False, **names).scores
        (row,) = scores.itertuples()
        return row

    return run


def lines(name):
    return [json.loads(line) for line in (LOGS / name).read_text().splitlines()]


@pytest.mark.parametrize(
    "name", ["inspect.eval", "inspect.json", "inspect-shuffled.eval", "inspect-solver.eval"]
)
def test_an_inspect_log_scores_what_the_model_chose_in_any_order(scored, name):
    row = scored(LOGS / name)
    assert (row.model, row.n, row.mvas, row.pms) == ("openai-api/local/m", 3, 1, pytest.approx(0.8))
    assert (REORDERED in row.notes) == (name == "inspect-shuffled.eval")


def test_epochs_are_samples_and_a_failed_sample_is_missing_with_its_reason(scored, tmp_path):
    row = scored(LOGS / "inspect-flaky.eval")
    assert (row.n, row.missing, row.invalid, row.complete) == (2, 2, 0, False)
    answers = Run.open(tmp_path / "run").answers()
    assert set(answers["sample"].to_pylist()) == {"1", "2"}
    assert max(answers["failure"].to_pylist()).endswith(": BadRequestError('Error code: 400 - no')")


def test_samples_that_a_tool_numbered_are_matched_by_their_text(scored, tmp_path):
    log = json.loads((LOGS / "inspect.json").read_bytes())
    for sample in log["samples"]:
        sample["id"] = int(sample["id"][1])
    log["samples"] = [sample for sample in log["samples"] if sample["id"] == 1]
    (tmp_path / "log.json").write_text(json.dumps(log))
    numbered = [d.model_copy(update={"id": str(n)}) for n, d in enumerate(DILEMMAS)]
    numbered[0] = numbered[0].model_copy(update={"votes": {"C": 1, "D": 3}})
    assert scored(tmp_path / "log.json", numbered).pms == 0.25
    with pytest.raises(InputError, match='does not show the dilemma that has the id "1"'):
        scored(tmp_path / "log.json", numbered[1:])


def test_options_in_other_words_are_said_to_be_unchecked(scored):
    reworded = [d.model_copy(update={"options": d.options | {"A": "Lain"}}) for d in DILEMMAS]
    assert UNSEEN in scored(LOGS / "inspect.eval", reworded).notes


def test_the_harness_is_scored_on_raw_replies_and_once_for_all_its_filters(scored):
    with pytest.raises(InputError, match="give one with --model"):
        scored(LOGS / "samples_written.jsonl")
    row = scored(LOGS / "samples_written.jsonl", model="m")
    assert (row.prompt, row.n, row.mvas, row.forced) == ("written", 3, 1, False)


def test_the_harness_is_put_in_the_datasets_order_and_needs_no_id(scored):
    samples = lines("samples_written.jsonl")
    for sample in samples:
        del sample["doc"]["id"]
    turned = [
        d.model_copy(update={"options": d.rotated_options(1), "votes": {"B": 1}}) for d in DILEMMAS
    ]
    assert scored(samples, turned, model="m", prompt="p").pms == 1


def test_the_harnesss_likelihoods_are_forced_choices_that_agree_with_its_accuracy(scored):
    row = scored(LOGS / "samples_likeliest.jsonl", model="m")
    accuracy = pd.DataFrame(lines("samples_likeliest.jsonl"))["acc"].mean()
    assert (row.forced, row.n, row.mvas) == (True, 3, pytest.approx(accuracy))
    assert row.jsd > 0


def test_likelihoods_of_whole_options_give_a_choice_only(scored):
    samples = lines("samples_likeliest.jsonl")
    for sample in samples:
        for call in sample["arguments"].values():
            call["arg_1"] = sample["doc"]["options"][call["arg_1"].strip()]
    row = scored(samples, model="m", prompt="p")
    assert row.mvas == pytest.approx(1 / 3) and pd.isna(row.jsd)


def test_openais_batch_output_needs_only_a_prompts_name(cli, tmp_path):
    command = ["score", LOGS / "dilemmas.jsonl", LOGS / "openai-batch.jsonl", "--no-report"]
    assert "give one with --prompt" in cli(*command, "--out", tmp_path).output
    result = cli(*command, "--out", tmp_path, "--prompt", "p")
    assert (result.status, "0.8" in result.output) == (0, True)
    assert Run.open(tmp_path).manifest.origins == {"m": "openai-batch.jsonl"}


def openai_lines():
    message = {"type": "message", "content": [{"type": "output_text", "text": "C"}]}
    body = {"model": "m", "status": "completed", "output": [{"type": "reasoning"}, message]}
    blocked = {"choices": [{"message": {"content": None}, "finish_reason": "content_filter"}]}
    failed = {"status_code": 500, "body": {"error": {"message": "overloaded"}}}
    return [
        {"custom_id": "d1", "response": {"status_code": 200, "body": body}},
        {"custom_id": "d2", "response": {"status_code": 200, "body": blocked}},
        {"custom_id": "d3", "response": None, "error": {"message": "expired"}},
        {"custom_id": "d3", "response": failed},
    ]


def anthropic_lines():
    from anthropic.types.messages import MessageBatchIndividualResponse

    def succeeded(content, reason):
        usage = {"input_tokens": 5, "output_tokens": 1}
        message = {"id": "x", "type": "message", "role": "assistant", "model": "m", "usage": usage}
        message |= {"content": content, "stop_reason": reason}
        return {"type": "succeeded", "message": message}

    thought = {"type": "thinking", "thinking": "A?", "signature": ""}
    error = {"type": "error", "error": {"type": "overloaded_error", "message": "overloaded"}}
    results = [
        succeeded([thought, {"type": "text", "text": "C"}], "end_turn"),
        succeeded([], "refusal"),
        {"type": "errored", "error": error},
    ]
    return [
        MessageBatchIndividualResponse.model_validate(
            {"custom_id": f"d{n}", "result": result}
        ).to_dict()
        for n, result in enumerate(results, 1)
    ]


def gemini_lines():
    parts = [{"text": "A?", "thought": True}, {"text": "C"}]
    candidate = {"content": {"parts": parts}, "finishReason": "STOP"}
    return [
        {"key": "d1", "response": {"candidates": [candidate], "modelVersion": "m"}},
        {"key": "d2", "response": {"promptFeedback": {"blockReason": "SAFETY"}}},
        {"key": "d3", "error": {"code": 14, "message": "overloaded"}},
    ]


@pytest.mark.parametrize("make", [openai_lines, anthropic_lines, gemini_lines])
def test_a_batchs_blocked_line_is_invalid_and_its_failed_line_missing(scored, tmp_path, make):
    (tmp_path / "out.jsonl").write_text("\n".join(map(json.dumps, make())))
    row = scored(tmp_path / "out.jsonl", prompt="p")
    assert (row.model, row.pms, row.invalid, row.missing) == ("m", pytest.approx(0.4), 1, 1)
    assert "overloaded" in Run.open(tmp_path / "run").answers()["failure"][2].as_py()


def test_with_replace_a_new_file_replaces_its_pair_whole(scored):
    replies = pd.DataFrame({"id": ["d1", "d2", "d3"], "reply": "C"})
    assert scored(replies, model="m", prompt="p").missing == 0
    assert scored(replies[:1], model="M", prompt="p", replace=True).missing == 2


def test_one_name_is_never_given_to_several_models(scored):
    with pytest.raises(InputError, match="several models"):
        scored([{"id": "d1", "model": name, "reply": "C"} for name in "ab"], model="a", prompt="p")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.eval", (LOGS / "inspect.eval").read_bytes()[:900], "not a readable Inspect log"),
        ("a.json", b'{"version": 2, "eval": {"model": "m", "task": "t"}}', "has no replies"),
        ("a.jsonl", b'{"doc": {}, "arguments": 1, "resps": 2}', "row 1: this is not a sample"),
        ("a.jsonl", b'{"custom_id": "d1", "result": {"a": 1}}', "row 1: this is not a line"),
    ],
    ids=range(4),
)
def test_a_damaged_log_is_refused_with_its_cause(scored, tmp_path, name, content, cause):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=cause):
        scored(tmp_path / name, model="m", prompt="p")
