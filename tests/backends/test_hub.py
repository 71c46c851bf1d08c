import shutil
from pathlib import Path

import pytest
from huggingface_hub import constants, scan_cache_dir, try_to_load_from_cache

from pancasila.backends.apis import catalog
from pancasila.backends.apis.client import Listed
from pancasila.backends.weights import cache, download
from pancasila.backends.weights.hub import look_up
from pancasila.errors import InputError
from pancasila.models.roster import Watch, load_roster
from tests.samples import api_model
from tests.stand_ins.hub import SHA

FILES = {"config.json": "{}", "tokenizer.json": "{ }", "model.safetensors": "weights"}
CHAT = {"config": {"tokenizer_config": {"chat_template": "{{ messages }}"}}}


def found(name):
    return look_up(load_roster().select([str(name)])[0])


def test_hub_model_gets_its_revision_size_and_kind(hub):
    hub.repos.update({"lab/chat": CHAT | {"params_b": 7}, "lab/Chat-Base": CHAT, "lab/plain": {}})
    model = found("lab/chat")
    assert (model.revision, model.params_b, model.weight_bytes) == (SHA, 7, 14e9)
    assert [found(name).kind for name in hub.repos] == ["instruct", "base", "base"]


def test_gated_or_unknown_model_has_its_reason(hub):
    hub.repos["lab/closed"] = {"gated": "manual", "files": FILES}
    assert "gated" in found("lab/closed").lookup_error
    assert "no such model" in found("lab/absent").lookup_error


def test_checkpoint_overwritten_in_place_is_another_model(tmp_path):
    for name, text in FILES.items():
        (tmp_path / name).write_text(text)
    before = found(tmp_path)
    assert found(tmp_path).shelf == before.shelf
    (tmp_path / "model.safetensors").write_text("Weights")
    assert found(tmp_path).shelf != before.shelf


def test_only_one_format_is_downloaded_and_only_once(hub):
    hub.repos["lab/m"] = {
        "files": FILES | {"pytorch_model.bin": "the same again"},
        "params_b": 0.001,
    }
    model = found("lab/m")
    assert download.download_bytes(model) == 2e6
    first, second = download.fetch(model), download.fetch(model)
    assert {path.name for path in Path(first.path).iterdir()} == set(FILES)
    assert (first.downloaded, second.downloaded, download.download_bytes(model)) == (True, False, 0)
    download.remove(model.weights_id)
    assert not Path(first.path).exists()


@pytest.fixture(params=["offline", 503])
def lose_hub(request, hub, monkeypatch):
    hub.repos["lab/m"] = {"files": FILES, "params_b": 0.001}
    if request.param == "offline":
        return lambda: monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    return lambda: setattr(hub, "outage", request.param)


@pytest.mark.parametrize(("asked", "other"), [(None, "v1"), ("refs/pr/1", None)])
def test_download_is_found_without_the_hub_by_the_name_it_was_asked_by(lose_hub, asked, other):
    def found_as(revision):
        return look_up(load_roster().select(["lab/m"])[0].but(revision=revision))

    weights = download.fetch(before := found_as(asked))
    lose_hub()
    assert found_as(asked).identity == found_as(SHA).identity == before.identity
    assert download.fetch(found_as(asked)).path == weights.path
    assert "not downloaded" in found_as(other).lookup_error
    assert try_to_load_from_cache("lab/m", "config.json", revision=asked)
    assert not scan_cache_dir(cache.root()).warnings


def test_download_that_no_branch_names_is_taken_only_if_it_is_whole_and_alone(lose_hub):
    folder = Path(download.fetch(found("lab/m").but(branch=None)).path)
    lose_hub()
    assert found("lab/m").revision == SHA
    shutil.copytree(folder, second := cache.snapshot("lab/m", "b" * 40))
    assert "set revision" in found("lab/m").lookup_error
    (second / "model.safetensors").unlink()
    assert found("lab/m").revision == SHA


def test_download_larger_than_the_disk_is_refused(hub):
    hub.repos["lab/m"] = {"files": FILES, "params_b": 1e6}
    with pytest.raises(InputError, match="--remove-weights"):
        download.fetch(found("lab/m"))


@pytest.mark.parametrize("api", ["openai", "anthropic", "gemini"])
def test_listing_follows_every_page(provider, api):
    provider.listed[api] = ["a", "b", "c", "d", "e"]
    assert [each.id for each in catalog.list_provider(api_model(provider, api).provider)] == list(
        "abcde"
    )


def test_organisation_is_filtered_by_task_size_and_quantisation(hub):
    hub.repos.update(
        {
            "lab/huge": {"params_b": 400},
            "lab/vectors": {"pipeline_tag": "feature-extraction"},
            "lab/small": {"config": {"quantization_config": {"bits": 4}}},
            "lab/chat-8B-GGUF": {},
            "lab/draft": {},
            "lab/unfinished": {"safetensors": None},
            "lab/chat-8B": {},
            "other/chat": {},
        }
    )
    watch = Watch(exclude=["DRAFT*"])
    listed = catalog.list_organisation("lab", watch)
    assert len(listed) == 7
    assert [each.id for each in listed if catalog.is_wanted(each, watch)] == ["lab/chat-8B"]


@pytest.mark.parametrize(
    "name",
    [
        "text-embedding-4",
        "gpt-6-mini-tts",
        "gpt-realtime",
        "whisper-2",
        "gpt-6-latest",
        "ft:gpt:x",
        "a/m-AWQ",
        "a/m-FP8",
        "a/m-w4a16",
        "bad\x1b[2Jname",
    ],
)
def test_other_kinds_of_model_are_not_wanted(name):
    assert not catalog.is_wanted(Listed(name), Watch())


def test_no_roster_model_would_have_been_filtered_out():
    assert all(
        catalog.is_wanted(Listed(model.id), Watch()) for model in load_roster().models.values()
    )
