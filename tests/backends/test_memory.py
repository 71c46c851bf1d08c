"""Models that the caller holds."""

import asyncio
from collections import Counter

import peft
import pytest
import torch

from pancasila.backends.engines.function import FAILURES_IN_A_ROW
from pancasila.backends.engines.memory import open_backend
from pancasila.errors import InputError
from pancasila.jobs.asking.models import choose_models
from pancasila.jobs.asking.runnable import why_not_runnable
from pancasila.models.model import Model
from pancasila.request import Request, Turn
from tests.engine_checks import run
from tests.tiny import chosen, engine_for, save, tiny_adapter, tiny_network, tiny_tokenizer
from tests.tuning_checks import PROMPTS


def held(given, **options):
    return choose_models({"step-500": given}, **options)[0]


def ask(requests):
    async def asking():
        backend = await open_backend(requests[0].model)
        outcomes = {outcome.key: outcome async for outcome in backend.answer(requests)}
        await backend.close()
        return [outcomes[request.key] for request in requests]

    return asyncio.run(asking())


def test_model_in_training_answers_as_its_saved_adapter_and_is_left_as_it_was(tmp_path):
    network = tiny_adapter(save(tiny_network(), tmp_path / "chat"), lora_dropout=0.5)
    network.save_pretrained(tmp_path / "adapter")
    network.train().get_base_model().lm_head.eval()
    (config := network.generation_config).update(do_sample=True, repetition_penalty=9.0)

    def state():
        modes = [module.training for module in network.modules()]
        frozen = [parameter.requires_grad for parameter in network.parameters()]
        return modes, frozen, network.generation_config.to_dict(), torch.get_rng_state().tolist()

    before, model = state(), held((network, tiny_tokenizer()))
    replies = ask([Request(model, p) for p in PROMPTS] + [Request(model, "a", temperature=1)])
    assert state() == before and network.generation_config is config
    assert (model.series, model.step) == ("step", 500)
    saved = chosen(tmp_path / "adapter")
    expected = run(engine_for(saved), [Request(saved, prompt) for prompt in PROMPTS])
    assert [reply.text for reply in replies[:-1]] == [reply.text for reply in expected]


def test_key_covers_what_changes_a_reply_and_nothing_else(tmp_path):
    network, tokenizer = tiny_adapter(save(tiny_network(), tmp_path)), tiny_tokenizer()
    network.add_adapter("other", peft.LoraConfig(target_modules=["q_proj"]))
    seen = []

    def is_new():
        seen.append(held((network, tokenizer)).identity)
        return seen[-1] not in seen[:-1]

    assert is_new()
    network.train().config.use_cache, tokenizer.pad_token = False, tokenizer.eos_token
    tokenizer(["a", "bc"], padding=True, truncation=True, max_length=9)
    assert not is_new()
    assert held((torch.nn.DataParallel(network), tokenizer)).identity == seen[0]
    next(network.parameters()).data[0, 0] += 1e-3
    assert is_new()
    with network.disable_adapter():
        assert is_new()
    network.set_adapter("other")
    assert is_new()
    network.to(torch.bfloat16)
    assert is_new()
    tokenizer.add_tokens(["warga"])
    assert is_new()
    tokenizer.chat_template += " "
    assert is_new()


def test_function_gets_conversations_and_is_reused_only_under_a_revision():
    def echo(conversations):
        return ["|".join(turn["content"] for turn in each) for each in conversations]

    [reply] = ask([Request(held(echo), "Dua?", turns=(Turn("system", "Petani"),))])
    assert reply.text == "Petani|Dua?" and reply.departures
    assert held(echo).shelf != held(echo).shelf
    assert held(echo, revision="1").shelf == held(echo, revision="1").shelf
    assert held(echo, revision="1").shelf != held(echo, revision="2").shelf


@pytest.mark.parametrize("returned", ["AB", ["A", "B", "C"], [3, None], None, ZeroDivisionError])
def test_function_that_breaks_its_contract_gives_no_reply(returned):
    model = held(lambda _: 1 / 0 if returned is ZeroDivisionError else returned)
    for failure in ask([Request(model, "a"), Request(model, "b")]):
        assert failure.reason.startswith("the function")


@pytest.mark.parametrize(
    ("function", "most_calls"),
    [
        (lambda answer, prompts: [answer(p) if p != "7" else None for p in prompts], 1),
        (lambda answer, prompts: [answer(p) if p != "7" else 1 / 0 for p in prompts], 2),
        (lambda answer, prompts: (answer(p) if p != "7" else 1 / 0 for p in prompts), 1),
        (lambda answer, prompts: [answer(p) for p in prompts if p != "7"], 2),
        (lambda answer, prompts: None if "7" in prompts else map(answer, prompts), 1),
    ],
)
def test_function_that_fails_at_one_conversation_loses_only_that_one(function, most_calls):
    calls = Counter()

    def answer(prompt):
        calls[prompt] += 1
        return f"said {prompt}"

    model = held(lambda turns: function(answer, [each[-1]["content"] for each in turns]))
    outcomes = ask([Request(model, str(n)) for n in range(128)])
    assert not outcomes.pop(7).fatal
    assert [reply.text for reply in outcomes] == [f"said {n}" for n in range(128) if n != 7]
    assert max(calls.values()) == most_calls


def test_function_that_always_fails_is_stopped():
    calls = []
    model = held(lambda turns: calls.append(turns) or 1 / 0)
    failures = ask([Request(model, str(n)) for n in range(128)])
    assert len(calls) == 1 + FAILURES_IN_A_ROW and any(failure.fatal for failure in failures)
    assert all("ZeroDivisionError" in failure.reason for failure in failures)


def test_stored_record_holds_no_object_and_cannot_be_asked():
    stored = Model.model_validate_json(held(print).model_dump_json())
    assert "in memory" in why_not_runnable(stored, None)


def test_anything_else_is_told_what_to_pass():
    network = tiny_network()
    for models in ({"m": network}, {"m": (tiny_tokenizer(), network)}, [network], network):
        with pytest.raises(InputError, match=r"\(model, tokenizer\)"):
            choose_models(models)
