"""What both engines must do for a team that tunes a model. Subclasses name the engine."""

import math
from collections import Counter
from dataclasses import replace

import pytest
from safetensors.torch import load_file, save_file
from transformers import AutoModelForImageTextToText

from pancasila.backends.engines.engine import Setup, load_engine
from pancasila.errors import InputError
from pancasila.request import Request, Turn
from tests.engine_checks import LETTERS, run
from tests.tiny import chosen, engine_for, merged, save, save_multimodal, tiny_adapter, tiny_network

PROMPTS = [f"Dilema {n}: {'warga berunding. ' * n}Jawaban:" for n in range(6)]


def behaviour(engine, model):
    """Its texts, and its log-probabilities for the letters."""
    replies = run(engine, [Request(model, prompt, logprobs=LETTERS) for prompt in PROMPTS])
    texts = [reply.text.replace("\ufffd", "") for reply in replies]  # vLLM holds back broken bytes
    return texts, [logprob for r in replies for _, logprob in r.logprobs]


def assert_alike(first, second):
    assert first[1] and first[1] == pytest.approx(second[1], abs=2e-3)
    assert first[0] == second[0]


class TuningChecks:
    engine_name: str

    @pytest.fixture(scope="class")
    @classmethod
    def shared(cls, tmp_path_factory):
        base = save(tiny_network(), tmp_path_factory.mktemp("tuning") / "chat")
        model = chosen(base, cls.engine_name)
        return model, load_engine(model, model.id, Setup(lora_rank=16))

    @pytest.fixture
    def ready(self, shared):
        shared[1].use(shared[0])
        return shared

    def test_each_adapter_answers_as_its_merged_checkpoint_and_leaves_no_trace(
        self, ready, tmp_path
    ):
        base, engine = ready
        plain = behaviour(engine, base)
        patterns = {"rank_pattern": {"q_proj": 16}, "alpha_pattern": {"1.mlp.up_proj": 40}}
        some_layers = {"r": 16, "target_modules": ["q_proj", "up_proj"]}
        for seed, settings in enumerate([{}, some_layers, patterns]):
            (adapted := tiny_adapter(base.id, seed, **settings)).save_pretrained(
                tmp_path / f"{seed}"
            )
            model = chosen(tmp_path / f"{seed}", self.engine_name)
            assert model.engine_id == base.engine_id and not model.adapter.beyond_vllm
            engine.use(model, model.id)
            whole = chosen(save(merged(adapted), tmp_path / f"merged-{seed}"))
            assert_alike(tuned := behaviour(engine, model), behaviour(engine_for(whole), whole))
            assert tuned[0] != plain[0]
        engine.use(base)
        assert_alike(behaviour(engine, base), plain)

    def check_multimodal_adapters(self, architecture, folder):
        """Under each spelling of the decoder, and with tensors for the vision tower."""
        base = save_multimodal(architecture, folder / "chat")
        patterns = {"alpha_pattern": {"language_model.layers.1.mlp.up_proj": 40}}
        adapted = tiny_adapter(base, networks=AutoModelForImageTextToText, **patterns)
        whole = chosen(save(merged(adapted), folder / "merged"))
        expected, engine = behaviour(engine_for(whole), whole), None
        for decoder in ("model.language_model.", "language_model.model.", "model."):
            adapted.save_pretrained(saved := folder / decoder)
            tensors = load_file(path := saved / "adapter_model.safetensors")
            assert any(".language_model." not in name for name in tensors)
            save_file(
                {n.replace("model.language_model.", decoder): t for n, t in tensors.items()}, path
            )
            config = (path := saved / "adapter_config.json").read_text()
            path.write_text(config.replace('"language_model.layers', f'"{decoder}layers'))
            model = chosen(saved, self.engine_name).but(engine_args={"language_model_only": True})
            assert not model.adapter.beyond_vllm
            engine = engine or engine_for(model)
            engine.use(model, model.id)
            assert_alike(behaviour(engine, model), expected)

    def test_gemma_3_adapter_answers_as_its_merged_checkpoint(self, tmp_path):
        self.check_multimodal_adapters("gemma3", tmp_path)

    def test_sample_repeats_by_its_key_whatever_its_batch(self, ready):
        model, engine = ready
        samples = [Request(model, "Halo", temperature=1.0, sample=str(n)) for n in range(8)]
        replies = run(engine, samples)
        assert len({reply.text for reply in replies}) == 8
        assert run(engine, [samples[5]])[0].text == replies[5].text
        assert replies[5].departures == ("temperature 1.0",)
        assert str(samples[5].seed) in replies[5].sent

    def test_samples_follow_the_probabilities_at_their_temperature(self, ready):
        model, engine = ready
        asked = Request(model, "Halo", choices=LETTERS, logprobs=LETTERS, temperature=2.0)
        replies = run(engine, [replace(asked, sample=str(n)) for n in range(400)])
        odds = {letter: math.exp(logprob / 2) for letter, logprob in replies[0].logprobs}
        shares = {k: n / 400 for k, n in Counter(reply.text for reply in replies).items()}
        assert shares == pytest.approx(
            {k: v / sum(odds.values()) for k, v in odds.items()}, abs=0.08
        )

    def test_system_turn_and_examples_reach_the_model(self, ready):
        model, engine = ready
        turns = Turn("system", "Petani"), Turn("user", "Satu?"), Turn("assistant", "B")
        [reply] = run(engine, [Request(model, "Dua?", turns=turns)])
        shown = "<system>Petani\n<user>Satu?\n<assistant>B\n<user>Dua?\n<assistant>"
        assert (reply.input_tokens, reply.departures) == (len(shown), ())

    def test_checkpoint_that_lacks_a_tensor_is_refused_by_name(self, tmp_path):
        tensors = load_file(path := save(tiny_network(), tmp_path) / "model.safetensors")
        del tensors["model.layers.1.mlp.up_proj.weight"]
        save_file(tensors, path)
        with pytest.raises(InputError, match=r"lacks model\.layers\.1\.mlp\.up_proj\.weight"):
            engine_for(chosen(tmp_path, self.engine_name))
