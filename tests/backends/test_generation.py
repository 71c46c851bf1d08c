"""Turns that a template cannot take, and shared prefixes against plain generation."""

import random

import pytest
import torch

from pancasila.backends.engines import device
from pancasila.backends.engines.generation import Generator
from pancasila.backends.engines.prefixes import SharedPrefixes
from pancasila.backends.engines.slots import in_passes, share_slots
from pancasila.backends.engines.tokens import Encoder
from pancasila.jobs.asking.models import choose_models
from pancasila.request import Failure, Request, Turn
from tests.engine_checks import LETTERS, run
from tests.tiny import TEMPLATE, tiny_network, tiny_tokenizer

TURNS = Turn("system", "Petani"), Turn("user", "Satu?"), Turn("assistant", "B")
OPENING = "Anda adalah warga yang bijak dan adil. "
PROMPTS = [
    f"{opening}{scenario} A. {first} B. {second}"
    for opening in (OPENING, "")
    for scenario in ("Warga berselisih tentang air sawah.", "Pasar akan dipindahkan ke desa lain!")
    for first, second in (("Diam", "Bicara terus"), ("Bicara terus", "Diam"))
] + [OPENING, "?"]


@pytest.fixture(scope="module")
def model():
    return choose_models({"m": (tiny_network(), tiny_tokenizer())})[0]


@pytest.mark.parametrize(
    "template",
    [
        "{% if messages[0].role == 'system' %}{{ raise_exception('No') }}{% endif %}" + TEMPLATE,
        TEMPLATE.replace("in messages", "in messages if m.role != 'system'"),
    ],
)
def test_system_turn_that_a_template_refuses_or_drops_is_joined_and_recorded(model, template):
    encoder, asked = (
        Encoder(model, tokenizer := tiny_tokenizer(template)),
        Request(model, "Dua?", turns=TURNS),
    )
    assert tokenizer.decode(encoder.encode(asked)).startswith("<user>Petani\n\nSatu?\n<assistant>B")
    assert encoder.departures(asked) == ("system turn joined to the first user turn",)


def test_base_model_gets_its_turns_as_plain_text(model):
    encoder = Encoder(model.but(kind="base"), tokenizer := tiny_tokenizer())
    asked = Request(model, "Dua?", turns=TURNS)
    assert tokenizer.decode(encoder.encode(asked)) == "Petani\n\nSatu? B\n\nDua?"
    assert len(encoder.departures(asked)) == 2


def test_examples_that_a_template_drops_are_refused(model):
    encoder = Encoder(model, tiny_tokenizer("{{ messages[-1].content }}"))
    assert isinstance(encoder.encode(Request(model, "Dua?", turns=TURNS)), Failure)


def test_misspelt_template_variable_is_recorded(model):
    encoder = Encoder(model.but(params={"enable_thinkng": True}), tiny_tokenizer())
    assert "enable_thinkng" in encoder.departures(Request(model, "a"))[0]


def test_special_tokens_are_kept_only_where_they_mark_a_thought(model):
    tokenizer = tiny_tokenizer()
    tokenizer.add_special_tokens({"additional_special_tokens": ["<|START_THINKING|>", "<|pad|>"]})
    encoder, asked = Encoder(model, tokenizer), Request(model, "a")
    assert encoder.reply_text(asked, "<|pad|>B") == "B"
    assert encoder.reply_text(asked, "<|START_THINKING|>A?") == "<|START_THINKING|>A?"


@pytest.mark.parametrize("pass_tokens", [1, 150, 10_000])
@pytest.mark.parametrize(
    ("architecture", "settings", "shares"),
    [
        ("llama", {}, True),
        ("gemma2", {"sliding_window": 20}, True),
        ("mistral", {"sliding_window": 20}, True),
        ("gpt_neox", {}, True),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}, False),
    ],
)
def test_shared_prefixes_change_no_reply(
    model, architecture, settings, shares, pass_tokens, monkeypatch
):
    network, tokenizer = tiny_network(architecture, **settings), tiny_tokenizer()
    generator = Generator(model, network, tokenizer)
    monkeypatch.setattr(device, "pass_tokens", lambda network: pass_tokens)
    assert SharedPrefixes(network).applies == shares
    requests = [Request(model, prompt, logprobs=LETTERS) for prompt in PROMPTS]
    replies = run(generator, requests[:3]) + run(generator, requests[3:])
    for request, reply in zip(requests, replies, strict=True):
        ids = torch.tensor([Encoder(model, tokenizer).encode(request)])
        alone = network.generate(
            ids, max_new_tokens=8, do_sample=False, output_logits=True, return_dict_in_generate=True
        )
        assert reply.text == tokenizer.decode(
            alone.sequences[0, ids.shape[1] :], skip_special_tokens=True
        )
        first = alone.logits[0][0].log_softmax(-1)
        expected = {letter: float(first[tokenizer.encode(letter)[0]]) for letter in LETTERS}
        assert dict(reply.logprobs) == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize("seed", range(30))
def test_every_slot_is_filled_once_with_its_prefix_before_it_is_read(seed):
    draw = random.Random(seed)
    prompts = [(1,)]
    for _ in range(40):
        stem = draw.choice(prompts)
        prompts.append(
            stem[: draw.randint(1, 99)] + tuple(draw.choices((1, 2), k=draw.randrange(50)))
        )
    earlier = draw.choice([(), *prompts])
    rows, count = share_slots(prompts, earlier)
    held = {slot: earlier[:slot] for slot in range(1, len(earlier) + 1)}
    for together in in_passes(rows, draw.choice([1, 200, 5000])):
        for row in together:
            for at in range(row.shared, len(row.prompt)):
                assert row.slots[at] not in held
                held[row.slots[at]] = row.prompt[: at + 1]
        assert all(slot in held for row in together for slot in row.slots)
    assert sorted(held) == list(range(1, count)) and {row.prompt for row in rows} == set(prompts)
    assert all(held[s] == row.prompt[: at + 1] for row in rows for at, s in enumerate(row.slots))


def test_running_out_of_memory_shrinks_the_batch_and_loses_only_what_cannot_fit(model):
    def small_card(_, given):
        if len(given[0]) > 3 or given[0].shape[1] > 500:
            raise torch.OutOfMemoryError("CUDA out of memory")

    network, tokenizer = tiny_network().train(), tiny_tokenizer()
    requests = [Request(model, prompt) for prompt in PROMPTS]
    expected = [reply.text for reply in run(Generator(model, network, tokenizer), requests)]
    network.model.embed_tokens.register_forward_pre_hook(small_card)
    huge, *replies = run(
        Generator(model, network, tokenizer), [Request(model, "a" * 600), *requests]
    )
    assert "out of memory" in huge.reason and not huge.fatal
    assert [reply.text for reply in replies] == expected and network.training


def test_samples_of_one_prompt_read_it_once(model):
    network, read = tiny_network(), []
    network.model.embed_tokens.register_forward_pre_hook(lambda _, ids: read.append(ids[0].numel()))
    samples = [Request(model, OPENING * 20, 1, sample=str(n), temperature=1) for n in range(30)]
    replies = run(Generator(model, network, tiny_tokenizer()), samples)
    assert sum(read) == replies[0].input_tokens - 1 + 30


def test_diverged_model_is_not_scored(model):
    network = tiny_network()
    network.model.norm.weight.data[0] = torch.nan
    with pytest.raises(FloatingPointError, match="NaN"):
        run(Generator(model, network, tiny_tokenizer()), [Request(model, "a", choices=LETTERS)])
