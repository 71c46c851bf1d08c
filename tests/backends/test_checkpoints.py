"""Checkpoint folders that must not be scored, and what their revision depends on."""

import hashlib
import json

import pytest
from safetensors.torch import load_file, save_file
from transformers import dynamic_module_utils

from pancasila.errors import InputError
from pancasila.jobs.asking.models import choose_models
from pancasila.models.model import Model
from pancasila.request import Request
from tests.engine_checks import run
from tests.tiny import chosen, engine_for, save, tiny_network


@pytest.fixture
def folder(tmp_path):
    return save(tiny_network(), tmp_path / "chat")


def rewrite(folder, change):
    save_file(change(load_file(folder / "model.safetensors")), folder / "model.safetensors")


def add(folder, name, text="{}"):
    (folder / name).write_text(text)


def test_tensors_saved_from_a_compiled_model_are_named(folder):
    rewrite(folder, lambda tensors: {f"_orig_mod.{name}": t for name, t in tensors.items()})
    assert "_orig_mod.lm_head.weight" in chosen(folder).lookup_error


def test_checkpoint_without_its_head_is_refused_unless_the_head_is_tied(tmp_path):
    assert "lacks lm_head.weight" in chosen(save(tiny_network().model, tmp_path / "a")).lookup_error
    assert engine_for(chosen(save(tiny_network(tie_word_embeddings=True).model, tmp_path / "b")))


def test_tensor_of_another_shape_is_named(folder):
    rewrite(
        folder, lambda tensors: tensors | {"model.norm.weight": tensors["model.norm.weight"][:3]}
    )
    with pytest.raises(InputError, match=r"model\.norm\.weight of shape \[64\]"):
        engine_for(chosen(folder))


def test_missing_tokenizer_gets_words(tmp_path):
    tiny_network().save_pretrained(tmp_path)
    assert "no tokenizer" in chosen(tmp_path).lookup_error


def test_half_written_checkpoint_gets_words(folder):
    (path := folder / "model.safetensors").write_bytes(path.read_bytes()[:50])
    assert "is cut short" in chosen(folder).lookup_error


def test_results_do_not_change_the_revision_but_the_template_does(folder):
    before = chosen(folder)
    for name in ("results.json", "eval_config.json", "notes.txt", "optimizer.bin"):
        add(folder, name)
    assert chosen(folder).shelf == before.shelf
    add(folder, "chat_template.jinja", "{{ messages[0].content }}")
    assert chosen(folder, pinned={before.name: before}).shelf != before.shelf


def test_revision_is_the_stored_hash_and_reads_no_trainer_state(folder, monkeypatch):
    digest = hashlib.sha256()
    for path in sorted(folder.iterdir()):
        digest.update(path.name.encode() + hashlib.sha256(path.read_bytes()).digest())
    add(folder, "optimizer.bin")
    read, file_digest = [], hashlib.file_digest
    monkeypatch.setattr(
        hashlib, "file_digest", lambda f, n: read.append(f.name) or file_digest(f, n)
    )
    assert chosen(folder).revision == digest.hexdigest()[:40]
    assert read and str(folder / "optimizer.bin") not in read


def test_stored_checkpoint_keeps_its_shelf_whatever_its_revision_was(folder):
    older = chosen(folder).but(revision="0" * 40)
    stored = older.model_dump(mode="json") | {"content": chosen(folder).revision}
    assert Model.model_validate(stored).shelf == older.shelf


def test_trusted_code_is_part_of_the_revision(folder, tmp_path):
    entry = (
        '[models.m]\nprovider = "transformers"\nid = "chat"\nengine_args.trust_remote_code = true'
    )
    (roster := tmp_path / "roster.toml").write_text(entry)
    [before] = choose_models(["m"], roster)
    add(folder, "modeling_mine.py", "pass")
    assert choose_models(["m"], roster)[0].revision != before.revision


def test_own_code_runs_only_when_trusted(folder, tmp_path, monkeypatch):
    monkeypatch.setattr(dynamic_module_utils, "HF_MODULES_CACHE", str(tmp_path / "modules"))
    (folder / "mine.py").write_text(
        "from transformers import LlamaConfig, LlamaForCausalLM\n"
        "class Config(LlamaConfig): model_type = 'mine'\n"
        "class Network(LlamaForCausalLM): config_class = Config\n"
    )
    classes = {"AutoConfig": "mine.Config", "AutoModelForCausalLM": "mine.Network"}
    config = json.loads((folder / "config.json").read_text())
    add(folder, "config.json", json.dumps(config | {"model_type": "mine", "auto_map": classes}))
    with pytest.raises(ValueError, match="trust_remote_code"):
        engine_for(model := chosen(folder))
    trusted = model.but(engine_args={"trust_remote_code": True})
    assert run(engine_for(trusted), [Request(trusted, "Halo")])[0].text


@pytest.mark.parametrize("param", ["messages = []", "temperature = 1", "n = 5", 'system = "x"'])
def test_params_that_an_open_model_would_ignore_are_refused(folder, tmp_path, param):
    entry = f'[models.m]\nprovider = "transformers"\nid = "chat"\nparams.{param}'
    (roster := tmp_path / "roster.toml").write_text(entry)
    with pytest.raises(InputError, match=f"m: params.{param.split()[0]}"):
        choose_models(["m"], roster)
