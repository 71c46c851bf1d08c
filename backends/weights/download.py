"""Downloading an open model's weights to this machine, and removing them again."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from pancasila.backends.weights import cache
from pancasila.backends.weights.checkpoint import NO_TOKENIZER, has_tokenizer
from pancasila.backends.weights.hub import is_local
from pancasila.errors import InputError
from pancasila.models.model import Model, WeightsId

_SMALL_FILES = ["*.json", "*.jinja", "*.model", "*.txt", "*.tiktoken"]


class Weights(NamedTuple):
    path: str
    downloaded: bool
    """Whether this run downloaded it, and so may remove it."""


def download_bytes(model: Model) -> int:
    """The bytes still to download. Two bytes a parameter, where the hub has not said."""
    model = model.without_adapter  # an adapter's own size is slight
    if is_local(model) or _is_downloaded(model):
        return 0
    return model.weight_bytes or int((model.params_b or 0) * 2e9)


def free_bytes() -> int:
    root = cache.root()
    return shutil.disk_usage(next(path for path in (root, *root.parents) if path.exists())).free


def fetch(model: Model) -> Weights:
    """The folder of the model's own files, downloaded if need be. An adapter's lacks its base."""
    if is_local(model):
        return Weights(model.id, downloaded=False)
    snapshot = _snapshot(model)
    is_new = not snapshot.exists()
    if not _is_downloaded(model) or (model.runs_own_code and not list(snapshot.glob("*.py"))):
        _download(model)
    if model.branch:
        cache.note_branch(model.id, model.branch, snapshot.name)
    return Weights(str(snapshot), downloaded=is_new)


def _download(model: Model) -> None:
    from huggingface_hub import snapshot_download

    if not model.adapter and (needed := download_bytes(model)) > (free := free_bytes()):
        raise InputError(
            f"its weights need {needed / 1e9:.1f} GB and {cache.root()} has {free / 1e9:.1f} GB "
            "free; --remove-weights deletes each model that a run downloads once it is done"
        )
    small_files = [*_SMALL_FILES, "*.py"] if model.runs_own_code else _SMALL_FILES
    for name in cache.ADAPTER_WEIGHTS if model.adapter else cache.MODEL_WEIGHTS:
        path = snapshot_download(
            model.id,
            revision=model.revision,
            allow_patterns=[*small_files, name.replace(".", "*.")],
            ignore_patterns=["*/*"],  # copies in other formats
        )
        if _is_downloaded(model):
            return
        if not model.adapter and not has_tokenizer(Path(path)):
            raise InputError(NO_TOKENIZER)
    raise InputError(f"{model.id} has no weights in the transformers format")


def remove(weights_id: WeightsId) -> None:
    from huggingface_hub import scan_cache_dir

    scanned, (name, revision) = scan_cache_dir(cache.root()), weights_id
    own = frozenset(repo for repo in scanned.repos if repo.repo_id == name)  # forks share hashes
    replace(scanned, repos=own).delete_revisions(str(revision)).execute()


def _snapshot(model: Model) -> Path:
    return cache.snapshot(model.id, str(model.revision))


def _is_downloaded(model: Model) -> bool:
    return (cache.has_adapter if model.adapter else cache.has_model)(_snapshot(model))
