"""The hub client's cache on this machine: where a download lies, and finding it offline."""

import contextlib
import json
import logging
import uuid
from pathlib import Path

from pancasila.backends.weights import adapters
from pancasila.backends.weights.checkpoint import has_tokenizer

log = logging.getLogger(__name__)

MODEL_WEIGHTS = "model.safetensors", "pytorch_model.bin"
ADAPTER_WEIGHTS = "adapter_model.safetensors", "adapter_model.bin"


def root() -> Path:
    from huggingface_hub import constants

    return Path(constants.HF_HUB_CACHE)


def snapshot(repo: str, commit: str) -> Path:
    return _folder(repo) / "snapshots" / commit


def has_model(folder: Path) -> bool:
    """Whether the snapshot holds a config, a tokenizer and every shard."""
    described = (folder / "config.json").exists() and has_tokenizer(folder)
    return described and any(_has_shards(folder, name) for name in MODEL_WEIGHTS)


def has_adapter(folder: Path) -> bool:
    described = (folder / adapters.CONFIG).exists()
    return described and any(_has_shards(folder, name) for name in ADAPTER_WEIGHTS)


def note_branch(repo: str, branch: str, commit: str) -> None:
    """Record the commit of a branch or tag, which the hub's client omits when given a commit."""
    ref, partial = _folder(repo) / "refs" / branch, _folder(repo) / f"{uuid.uuid4().hex}.tmp"
    with contextlib.suppress(OSError):  # a shared cache may be read-only
        ref.parent.mkdir(parents=True, exist_ok=True)
        partial.write_text(commit)
        partial.replace(ref)


def find(repo: str, revision: str | None) -> Path | None:
    """The whole download of a branch, tag or commit, without asking the hub.

    With no revision and no record of `main`, a lone download that no other branch names will do.
    """
    refs = _folder(repo) / "refs"
    commits = {
        ref.relative_to(refs).as_posix(): ref.read_text().strip()
        for ref in refs.rglob("*")
        if ref.is_file()
    }
    whole = [f for f in sorted(_folder(repo).glob("snapshots/*")) if has_model(f) or has_adapter(f)]
    wanted = commits.get(revision or "main", revision or "main")
    found = next((folder for folder in whole if folder.name.startswith(wanted)), None)
    unnamed = [folder for folder in whole if folder.name not in commits.values()]
    if found or revision or not unnamed:
        return found
    if len(unnamed) > 1:
        raise ValueError(
            "Hugging Face cannot say which of its downloads is current; set revision in a roster "
            f"to one of {', '.join(folder.name for folder in unnamed)}"
        )
    log.warning("%s: taking its only download, of commit %s", repo, unnamed[0].name)
    return unnamed[0]


def _folder(repo: str) -> Path:
    return root() / f"models--{repo.replace('/', '--')}"


def _has_shards(folder: Path, name: str) -> bool:
    index = folder / f"{name}.index.json"
    shards = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else [name]
    return all((folder / shard).exists() for shard in set(shards))
