"""What both engines must do, with real models. Subclasses name the engine."""

import math
import shutil
from dataclasses import replace

import pytest

from pancasila.backends.engines.engine import Setup, load_engine
from pancasila.backends.weights import download
from pancasila.jobs.asking.models import choose_models
from pancasila.letters.reading import letter_probabilities
from pancasila.request import Failure, Request

CHAT, BASE = "HuggingFaceTB/SmolLM2-135M-Instruct", "distilbert/distilgpt2"
LETTERS = tuple("ABCD")
QUESTION = "Which is a fruit?\nA. car\nB. apple\nC. stone\nD. rain\nAnswer:"


def downloaded(name, engine):
    [model] = choose_models([name], engine=engine)
    assert not model.lookup_error
    return model, download.fetch(model).path


def run(engine, requests):
    outcomes = engine.step(requests)
    while len(outcomes) < len(requests):
        outcomes += engine.step([])
    by_key = {outcome.key: outcome for outcome in outcomes}
    return [by_key[request.key] for request in requests]


class EngineChecks:
    engine_name: str

    @pytest.fixture(scope="class")
    @classmethod
    def loaded(cls, tmp_path_factory):
        """A copy of the chat model whose generation config asks for wild sampling."""
        model, path = downloaded(CHAT, cls.engine_name)
        shutil.copytree(path, copy := tmp_path_factory.mktemp("weights") / "chat")
        wild = '{"do_sample": true, "temperature": 5, "repetition_penalty": 9, "eos_token_id": 2}'
        (copy / "generation_config.json").write_text(wild)
        engine = load_engine(model, str(copy), Setup())
        engine.use(model)
        yield model, engine
        shutil.rmtree(copy)

    def test_decoding_is_greedy_capped_and_blind_to_the_batch(self, loaded):
        model, engine = loaded
        asked = Request(model, "What is the capital of France?")
        [alone] = run(engine, [asked])
        batched = run(engine, [replace(asked, sample="2"), Request(model, QUESTION * 2)])[0]
        assert alone.text == batched.text == "The capital of France is Paris."
        assert (alone.output_tokens, alone.departures) == (8, ())
        [cut] = run(engine, [replace(asked, max_tokens=3)])
        assert (cut.text, cut.finish) == ("The capital of", "length")

    def test_forced_reply_is_the_likeliest_letter(self, loaded):
        model, engine = loaded
        [reply] = run(engine, [Request(model, QUESTION, choices=LETTERS, logprobs=LETTERS)])
        assert reply.text == max(reply.logprobs, key=lambda pair: pair[1])[0]
        assert (reply.finish, reply.departures, len(reply.logprobs)) == (
            "stop",
            ("forced choice",),
            8,
        )
        total = sum(letter_probabilities(reply.logprobs, "ABCD").values())
        assert total == pytest.approx(sum(math.exp(logprob) for _, logprob in reply.logprobs))
        assert 0 < total < 1

    def test_choices_may_take_several_tokens(self, loaded):
        model, engine = loaded
        [reply] = run(engine, [Request(model, "Setuju?", choices=("kemanusiaan", "persatuan"))])
        assert reply.text.strip() in ("kemanusiaan", "persatuan")

    def test_prompt_too_long_fails_alone(self, loaded):
        model, engine = loaded
        long, short = run(engine, [Request(model, "kata " * 9000), Request(model, "Hi")])
        assert isinstance(long, Failure) and not long.fatal and short.text
