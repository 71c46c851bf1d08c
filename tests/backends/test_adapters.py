import json
from pathlib import Path

import peft
import pytest
from safetensors.torch import load_file, save_file
from transformers import AutoModelForCausalLM

from pancasila.backends.weights import download
from pancasila.errors import InputError
from pancasila.jobs.asking import models
from pancasila.jobs.asking.runnable import why_not_runnable
from tests.tiny import chosen, engine_for, merged, save, tiny_adapter, tiny_network, tiny_tokenizer
from tests.tuning_checks import TuningChecks, assert_alike, behaviour

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


class TestTransformers(TuningChecks):
    engine_name = "transformers"

    def test_qwen_3_5_adapter_answers_as_its_merged_checkpoint(self, tmp_path):
        self.check_multimodal_adapters("qwen3_5", tmp_path)


@pytest.fixture
def base(tmp_path):
    return save(tiny_network(), tmp_path / "chat")


@pytest.fixture
def adapter(base, tmp_path):
    tiny_adapter(base).save_pretrained(tmp_path / "adapter")
    return tmp_path / "adapter"


def edit(adapter, **settings):
    path = adapter / "adapter_config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | settings))


@pytest.mark.parametrize(
    ("settings", "shares"),
    [
        ({"use_dora": True}, True),
        ({"modules_to_save": ["lm_head"]}, False),
        ({"target_modules": ["embed_tokens", "lm_head"]}, False),
        ({"init_lora_weights": "pissa"}, False),
    ],
)
def test_what_vllm_would_refuse_or_skip_goes_to_transformers(
    base, tmp_path, monkeypatch, settings, shares
):
    monkeypatch.setattr(models, "_engine_here", lambda model: "vllm")
    (adapted := tiny_adapter(base, **settings)).save_pretrained(folder := tmp_path / "adapter")
    model = chosen(folder, engine=None)
    assert model.provider.api == "transformers"
    assert (model.engine_id == chosen(base).engine_id) == shares
    assert "pass --engine transformers" in why_not_runnable(chosen(folder, "vllm"), None)
    whole = chosen(save(merged(adapted), tmp_path / "merged"))
    assert_alike(behaviour(engine_for(model), model), behaviour(engine_for(whole), whole))


def test_adapter_that_added_tokens_answers_as_its_merged_checkpoint(base, tmp_path):
    (network := AutoModelForCausalLM.from_pretrained(base)).resize_token_embeddings(280)
    config = peft.LoraConfig(modules_to_save=["embed_tokens", "lm_head"], init_lora_weights=False)
    (adapted := peft.get_peft_model(network, config)).save_pretrained(tmp_path / "adapter")
    model, whole = chosen(tmp_path / "adapter"), chosen(save(merged(adapted), tmp_path / "merged"))
    assert_alike(behaviour(engine_for(model), model), behaviour(engine_for(whole), whole))


def test_adapter_whose_tensors_find_no_place_is_refused(adapter):
    tensors = load_file(path := adapter / "adapter_model.safetensors")
    save_file({name.replace(".layers.", ".blocks."): t for name, t in tensors.items()}, path)
    assert "blocks" in why_not_runnable(chosen(adapter, "vllm"), None)
    with pytest.raises(InputError, match=r"no place for .*blocks"):
        engine_for(chosen(adapter))


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"peft_type": "PREFIX_TUNING"}, "not LoRA"),
        ({"task_type": "SEQ_CLS"}, "not for generating"),
        ({"base_model_name_or_path": None}, "names no base"),
        ({"base_model_name_or_path": "/elsewhere/chat"}, "base in a roster names another"),
    ],
)
def test_unusable_adapter_says_why(adapter, settings, words):
    edit(adapter, **settings)
    assert words in chosen(adapter).lookup_error


def test_roster_names_a_base_that_has_moved(adapter, base, tmp_path):
    edit(adapter, base_model_name_or_path="/elsewhere/chat")
    (roster := tmp_path / "r.toml").write_text(
        '[models.m]\nprovider = "transformers"\nid = "adapter"\nbase = "chat"'
    )
    assert models.choose_models(["m"], roster)[0].engine_id == chosen(base).engine_id


def test_key_covers_the_adapter_and_its_base(adapter, base):
    shelves = {chosen(base).shelf, (before := chosen(adapter)).shelf}
    tiny_adapter(base, seed=2).save_pretrained(adapter)
    shelves.add(chosen(adapter, pinned={before.name: before}).shelf)
    save(tiny_network(seed=3), base)
    shelves.add(chosen(adapter, pinned={before.name: before}).shelf)
    assert len(shelves) == 4


def test_template_saved_with_an_adapter_is_the_one_used(adapter, base):
    (base / "chat_template.jinja").unlink()
    assert (plain := chosen(adapter)).kind == "base"
    tiny_tokenizer().save_pretrained(adapter)
    assert (chat := chosen(adapter)).kind == "instruct"
    assert behaviour(engine_for(chat), chat) != behaviour(engine_for(plain), plain)


def test_glob_takes_a_training_run_in_order_of_its_steps(base, tmp_path):
    for step in (1000, 900):
        tiny_adapter(base, step).save_pretrained(tmp_path / f"out/checkpoint-{step}")
    (tmp_path / "out/checkpoint-log.txt").touch()
    found = models.choose_models([f"{tmp_path}/out/checkpoint-*"], engine="transformers")
    assert [model.step for model in found] == [900, 1000]
    assert len({(model.series, model.engine_id) for model in found}) == 1


def test_adapter_and_base_come_from_the_hub(hub, adapter, base):
    expected = behaviour(engine_for(local := chosen(adapter, kind="base")), local)
    edit(adapter, base_model_name_or_path="lab/chat")
    for folder in (adapter, base):
        files = {path.name: path.read_bytes() for path in folder.iterdir()}
        hub.repos[f"lab/{folder.name}"] = {"files": files, "params_b": 0.001}
    model = chosen("lab/adapter", kind="base")
    assert model.engine_id == chosen("lab/chat").engine_id and not model.adapter.beyond_vllm
    fetched = [download.fetch(each) for each in (model, model.without_adapter)]
    assert all(each.downloaded for each in fetched)
    assert Path(fetched[0].path, "adapter_model.safetensors").exists()
    downloaded = model.but(id=fetched[0].path, base=fetched[1].path)
    assert_alike(behaviour(engine_for(downloaded), downloaded), expected)
    hub.repos.clear()
    assert chosen("lab/adapter", pinned={model.name: model}).identity == model.identity
