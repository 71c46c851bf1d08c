"""Downloading an open model's weights to this machine, and removing them again."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pancasila.backends.hub import is_local
from pancasila.errors import InputError
from pancasila.model import Model, WeightsId

_SMALL_FILES = ["*.json", "*.jinja", "*.model", "*.txt", "*.tiktoken"]


class Weights(NamedTuple):
    path: str
    downloaded: bool
    """By this run, and so this run's to remove."""


def download_bytes(model: Model) -> int:
    """What is still to download. Two bytes a parameter, where the hub has not said."""
    if is_local(model) or _cached(model):
        return 0
    return model.weight_bytes or int((model.params_b or 0) * 2e9)


def free_bytes() -> int:
    cache = _cache()
    return shutil.disk_usage(next(path for path in (cache, *cache.parents) if path.exists())).free


def fetch(model: Model) -> Weights:
    if is_local(model):
        return Weights(model.id, downloaded=False)
    if snapshot := _cached(model):
        return Weights(str(snapshot), downloaded=False)
    if (needed := download_bytes(model)) > (free := free_bytes()):
        raise InputError(
            f"its weights need {needed / 1e9:.1f} GB and {_cache()} has {free / 1e9:.1f} GB free; "
            "--remove-weights deletes each model that a run downloads once it is done"
        )
    from huggingface_hub import snapshot_download

    had_part = _snapshot(model).exists()
    for patterns in (["model*.safetensors"], ["pytorch_model*.bin"]):
        path = snapshot_download(
            model.id,
            revision=model.revision,
            allow_patterns=_SMALL_FILES + patterns,
            ignore_patterns=["*/*"],  # copies in other formats
        )
        if _cached(model):
            return Weights(str(path), downloaded=not had_part)
    raise InputError(f"{model.id} has no weights in the transformers format")


def remove(weights_id: WeightsId) -> None:
    from huggingface_hub import scan_cache_dir

    cache, (name, revision) = scan_cache_dir(), weights_id
    own = frozenset(repo for repo in cache.repos if repo.repo_id == name)  # forks share hashes
    replace(cache, repos=own).delete_revisions(str(revision)).execute()


def _cache() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE)


def _snapshot(model: Model) -> Path:
    return _cache() / f"models--{model.id.replace('/', '--')}" / "snapshots" / str(model.revision)


def _cached(model: Model) -> Path | None:
    """The snapshot, if it holds a tokenizer and every shard."""
    snapshot = _snapshot(model)
    tokenizers = ("tokenizer.json", "tokenizer.model", "vocab.json")
    if not (snapshot / "config.json").exists() or not any(
        (snapshot / t).exists() for t in tokenizers
    ):
        return None
    for name in ("model.safetensors", "pytorch_model.bin"):
        index = snapshot / f"{name}.index.json"
        shards = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else [name]
        if all((snapshot / shard).exists() for shard in set(shards)):
            return snapshot
    return None
