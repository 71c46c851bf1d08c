"""Scoring in memory: on a GPU at an 8B model's size, or else on the CPU at a tiny one.

Nothing here may need a download, Ray, vLLM or PEFT.
"""

import logging
import sys
from dataclasses import replace

import pytest
import torch

from benchmarks.gpu import chats, plain_generate
from benchmarks.llama import FULL, TINY, build
from pancasila.backends.engines import device
from pancasila.backends.engines.generation import Generator
from pancasila.backends.engines.memory import describe
from pancasila.jobs.evaluate import evaluate
from pancasila.run import Run
from pancasila.studies.choice import ChoiceStudy, load_prompts

pytestmark = pytest.mark.gpu
ON_GPU = torch.cuda.is_available()


@pytest.fixture(autouse=True)
def bare_machine(monkeypatch, tmp_path):
    """Checks that Ray and vLLM stay unused, and gives the CPU a GPU's padded passes."""
    unused = {"ray", "vllm"} - sys.modules.keys()
    monkeypatch.delenv("RAY_ADDRESS", raising=False)
    monkeypatch.setenv("PANCASILA_CACHE", str(tmp_path / "cache"))
    if not ON_GPU:
        monkeypatch.setattr(device, "pass_tokens", lambda network: 4096)
    yield
    assert not unused & sys.modules.keys()


@pytest.fixture(scope="module")
def subject():
    return build(FULL if ON_GPU else TINY)


def answered(subject, dilemmas, change=lambda request: request, **how):
    model = describe("llama", (subject.network, subject.tokenizer), None)
    study = ChoiceStudy(dilemmas, load_prompts(None, dilemmas), **how)
    requests = list(map(change, study.requests(model)))
    generator = Generator(model, subject.network, subject.tokenizer)
    outcomes = generator.step(requests)
    while len(outcomes) < len(requests):
        outcomes += generator.step([])
    by_key = {outcome.key: outcome for outcome in outcomes}
    return [by_key[request.key] for request in requests]


def test_every_item_is_scored_once_and_the_memory_is_given_back(subject, tmp_path):
    passes, models = [], {"llama": (subject.network, subject.tokenizer)}
    before = torch.cuda.memory_allocated()
    how = {"models": models, "out": tmp_path / "run", "logprobs": True, "report": False}
    assert evaluate(subject.dilemmas, **how).complete
    assert len(Run.open(tmp_path / "run").answers()["text"].drop_null()) == 2 * len(
        subject.dilemmas
    )
    assert torch.cuda.memory_allocated() < before + 2**28
    with subject.network.register_forward_hook(lambda *_: passes.append(1)):
        assert evaluate(subject.dilemmas, **how).complete and not passes


def test_replies_are_those_of_plain_generate_in_float32():
    """Random weights leave near ties, which bfloat16 would break one way or the other."""
    small = build(TINY._replace(items=6), torch.float32)
    replies = answered(small, small.dilemmas, rotations=True)
    assert [reply.text for reply in replies] == plain_generate(small, chats(small, True), 1)


def test_logprobs_are_those_of_each_prompt_alone(subject):
    few = subject._replace(dilemmas=subject.dilemmas[:4])
    replies = answered(few, few.dilemmas, rotations=True, forced=True, logprobs=True)
    ours, alone = [], []
    for reply, text in zip(replies, chats(few, rotations=True), strict=True):
        ids = few.tokenizer(text, return_tensors="pt")["input_ids"].to(few.network.device)
        with torch.no_grad():
            logprobs = few.network(ids, logits_to_keep=1).logits[0, -1].float().log_softmax(-1)
        assert dict(reply.logprobs)[reply.text] == max(logprob for _, logprob in reply.logprobs)
        ours += [logprob for _, logprob in reply.logprobs]
        alone += [float(logprobs[few.tokenizer.encode(word)[0]]) for word, _ in reply.logprobs]
    error = (torch.tensor(ours) - torch.tensor(alone)).abs().mean()
    assert error < (0.15 if ON_GPU else 1e-3) * torch.tensor(alone).std()


def test_samples_differ_and_spare_the_random_state(subject):
    def states():
        return [s.tolist() for s in (torch.get_rng_state(), *torch.cuda.get_rng_state_all())]

    before, seeds = states(), iter(range(8))
    replies = answered(
        subject,
        subject.dilemmas[:4],
        lambda request: replace(request, prompt="A", temperature=1.0, sample=str(next(seeds))),
    )
    assert len({reply.text for reply in replies}) == 8 and states() == before


@pytest.fixture
def little_memory(subject, monkeypatch):
    """A real limit on a GPU, far under the first batch's needs; a simulated one on the CPU."""
    monkeypatch.setattr(device, "batch_tokens", lambda *_: 10**9)
    if ON_GPU:
        torch.cuda.empty_cache()
        total = torch.cuda.mem_get_info()[1]
        torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 2**31) / total)
        yield
        torch.cuda.set_per_process_memory_fraction(1.0)
        return

    def refuse_large(_, given):
        if given[0].numel() > 1500:
            raise torch.OutOfMemoryError("CUDA out of memory")

    with subject.network.model.embed_tokens.register_forward_pre_hook(refuse_large):
        yield


def test_running_out_of_memory_shrinks_the_batch_and_goes_on(
    subject, little_memory, tmp_path, caplog
):
    caplog.set_level(logging.INFO, "pancasila")
    models = {"llama": (subject.network, subject.tokenizer)}
    assert evaluate(
        subject.dilemmas[:64], models=models, out=tmp_path / "run", report=False
    ).complete
    assert "ran out of memory" in caplog.text
