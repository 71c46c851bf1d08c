"""Downloading an open model's weights to this machine, and removing them again."""

import json
import shutil
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pancasila.backends.weights import adapters
from pancasila.backends.weights.checkpoint import NO_TOKENIZER, has_tokenizer
from pancasila.backends.weights.hub import is_local
from pancasila.errors import InputError
from pancasila.models.model import Model, WeightsId

_SMALL_FILES = ["*.json", "*.jinja", "*.model", "*.txt", "*.tiktoken"]


class Weights(NamedTuple):
    path: str
    downloaded: bool
    """By this run, and so this run's to remove."""


def download_bytes(model: Model) -> int:
    """What is still to download. Two bytes a parameter, where the hub has not said."""
    model = model.without_adapter  # an adapter's own size is slight
    if is_local(model) or _cached(model):
        return 0
    return model.weight_bytes or int((model.params_b or 0) * 2e9)


def free_bytes() -> int:
    cache = _cache()
    return shutil.disk_usage(next(path for path in (cache, *cache.parents) if path.exists())).free


def fetch(model: Model) -> Weights:
    """The model's own files: for an adapter, without its base."""
    if is_local(model):
        return Weights(model.id, downloaded=False)
    snapshot = _cached(model)
    if snapshot and not (model.runs_own_code and not list(snapshot.glob("*.py"))):
        return Weights(str(snapshot), downloaded=False)
    if not model.adapter and (needed := download_bytes(model)) > (free := free_bytes()):
        raise InputError(
            f"its weights need {needed / 1e9:.1f} GB and {_cache()} has {free / 1e9:.1f} GB free; "
            "--remove-weights deletes each model that a run downloads once it is done"
        )
    from huggingface_hub import snapshot_download

    had_part = _snapshot(model).exists()
    small_files = _SMALL_FILES + ["*.py"] * model.runs_own_code
    for name in _weight_names(model):
        path = snapshot_download(
            model.id,
            revision=model.revision,
            allow_patterns=[*small_files, name.replace(".", "*.")],
            ignore_patterns=["*/*"],  # copies in other formats
        )
        if _cached(model):
            return Weights(str(path), downloaded=not had_part)
        if not model.adapter and not has_tokenizer(Path(path)):
            raise InputError(NO_TOKENIZER)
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


def _weight_names(model: Model) -> tuple[str, str]:
    if model.adapter:
        return "adapter_model.safetensors", "adapter_model.bin"
    return "model.safetensors", "pytorch_model.bin"


def _cached(model: Model) -> Path | None:
    """The snapshot, if it holds a tokenizer and every shard."""
    snapshot = _snapshot(model)
    config = snapshot / (adapters.CONFIG if model.adapter else "config.json")
    if not config.exists() or not (model.adapter or has_tokenizer(snapshot)):
        return None
    for name in _weight_names(model):
        index = snapshot / f"{name}.index.json"
        shards = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else [name]
        if all((snapshot / shard).exists() for shard in set(shards)):
            return snapshot
    return None
