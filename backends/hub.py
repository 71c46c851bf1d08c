"""Looking up an open model: its exact revision, its size, and whether it is base or instruct."""

import hashlib
import json
import os
import re
from pathlib import Path
from typing import Any

from pancasila.model import Kind, Model

_TIMEOUT_S = 20
_WEIGHTS = (".safetensors", ".bin")
_MODEL_FILES = (*_WEIGHTS, ".json", ".jinja", ".model", ".txt")
_BYTES = {"F64": 8, "F32": 4, "I32": 4, "U32": 4, "BF16": 2, "F16": 2}


def is_local(model: Model) -> bool:
    return os.path.isabs(model.id)


def look_up(model: Model) -> Model:
    """The model with its revision pinned, or else with an `obstacle`."""
    try:
        found = _in_folder(Path(model.id)) if is_local(model) else _on_hub(model)
    except (OSError, ValueError) as error:
        return model.but(kind=model.kind or "instruct", obstacle=str(error))
    stated = {name: getattr(model, name) for name in ("kind", "params_b") if getattr(model, name)}
    return model.but(**found | stated)


def _in_folder(folder: Path) -> dict[str, Any]:
    files = sorted(p for p in folder.iterdir() if p.is_file() and p.suffix in _MODEL_FILES)
    weights = [p for p in files if p.suffix == ".safetensors"] or [
        p for p in files if p.suffix == ".bin"
    ]
    if not weights or not (folder / "config.json").exists():
        raise ValueError(f"{folder} is not a checkpoint: it needs config.json and weights")
    digest = hashlib.sha256()
    for path in files:  # by content, since size and time can survive an overwrite
        with path.open("rb") as file:
            digest.update(path.name.encode() + hashlib.file_digest(file, "sha256").digest())
    tokenizer = folder / "tokenizer_config.json"
    has_template = any(p.name.startswith("chat_template") for p in files) or (
        tokenizer.exists() and bool(json.loads(tokenizer.read_bytes()).get("chat_template"))
    )
    return {
        "revision": digest.hexdigest()[:40],
        "kind": _kind(folder.name, has_template),
        "weight_bytes": sum(path.stat().st_size for path in weights),
    }


def _on_hub(model: Model) -> dict[str, Any]:
    import httpx2
    import huggingface_hub as hub
    from huggingface_hub import errors

    try:
        info = hub.model_info(model.id, revision=model.revision, timeout=_TIMEOUT_S)
        if info.gated:  # a gated model's description is public, but not its files
            url = hub.hf_hub_url(model.id, "config.json", revision=info.sha)
            hub.get_hf_file_metadata(url, timeout=_TIMEOUT_S)
    except errors.GatedRepoError:
        raise ValueError(
            f"its weights are gated; accept the terms at huggingface.co/{model.id} and set HF_TOKEN"
        ) from None
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError):
        raise ValueError(
            f"Hugging Face has no such model or revision, or it is private: {model.id}"
        ) from None
    except errors.HfHubHTTPError as error:
        raise ValueError(
            f"Hugging Face answered HTTP {error.response.status_code} for {model.id}"
        ) from None
    except (httpx2.HTTPError, errors.OfflineModeIsEnabled) as error:
        return _in_cache(model, error)
    counts = info.safetensors.parameters if info.safetensors else {}
    has_template = bool(
        (info.config or {}).get("tokenizer_config", {}).get("chat_template")
    ) or any(file.rfilename.startswith("chat_template") for file in info.siblings or ())
    return {
        "revision": info.sha,
        "kind": _kind(model.id, has_template),
        "gated": bool(info.gated),
        "params_b": round(sum(counts.values()) / 1e9, 3) or None,
        "weight_bytes": sum(_BYTES.get(dtype, 1) * n for dtype, n in counts.items()) or None,
    }


def _in_cache(model: Model, error: Exception) -> dict[str, Any]:
    from huggingface_hub import try_to_load_from_cache

    config = try_to_load_from_cache(model.id, "config.json", revision=model.revision)
    if not isinstance(config, str):
        raise ValueError(f"it is not downloaded, and Hugging Face cannot be reached: {error}")
    snapshot = Path(config).parent
    found = _in_folder(snapshot)
    return found | {"revision": snapshot.name, "kind": _kind(model.id, found["kind"] == "instruct")}


def _kind(name: str, has_template: bool) -> Kind:
    """Some base checkpoints ship a chat template, so a name that says "base" wins."""
    says_base = re.search(r"[-_.](base|pt)($|[-_.])", name, re.I)
    return "instruct" if has_template and not says_base else "base"
