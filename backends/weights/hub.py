"""Looking up an open model: its exact revision, its size, and whether it is base or instruct."""

import os
import re
import tempfile
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from pancasila.backends.weights import adapters, cache, checkpoint
from pancasila.models.model import Kind, Model

_TIMEOUT_S = 20
_BYTES = {"F64": 8, "F32": 4, "I32": 4, "U32": 4, "BF16": 2, "F16": 2}
_ADAPTER_WEIGHTS = "adapter_model.safetensors"


class _Found(NamedTuple):
    facts: dict[str, Any]
    """Fields of a Model."""
    tensor_names: Callable[[], set[str]]
    adapter_config: dict[str, Any] | None = None


def is_local(model: Model) -> bool:
    return os.path.isabs(model.id)


class Lookups:
    """Looks up one job's models, and the base of many adapters only once."""

    def __init__(self) -> None:
        self._bases: dict[tuple[str, str | None], tuple[dict[str, Any], set[str]]] = {}
        self._lock = threading.Lock()

    def look_up(self, model: Model, before: Model | None = None) -> Model:
        """The model with its revision pinned, or else with a `lookup_error`.

        An adapter keeps the revision of its base that it had `before`.
        """
        try:
            found = _find(model.id, model.revision, model.runs_own_code)
            facts = found.facts
            if found.adapter_config is not None:
                facts = self._adapted(model, found, before)
            elif model.base:
                raise ValueError(f"base is set, but it is no adapter: it has no {adapters.CONFIG}")
        except (OSError, ValueError) as error:
            unknown = {"revision": None} if is_local(model) else {}
            return model.but(kind=model.kind or "instruct", lookup_error=str(error), **unknown)
        stated = {name: value for name in ("kind", "params_b") if (value := getattr(model, name))}
        return model.but(**facts | stated)

    def _adapted(self, model: Model, found: _Found, before: Model | None) -> dict[str, Any]:
        config = found.adapter_config or {}
        base = model.base or adapters.base_named_in(config)
        if is_local(model) and (folder := Path(base).expanduser()).is_dir():
            base = str(folder.resolve())
        revision = config.get("revision")
        if before and before.adapter and before.base == base:
            revision = before.adapter.base_revision
        facts, tensors = self._base(base, revision, model.runs_own_code)
        adapter = adapters.describe(config, found.tensor_names(), tensors, facts["revision"])
        own = {name: found.facts.get(name) for name in ("revision", "branch")}
        kind = "instruct" if found.facts["kind"] == "instruct" else facts["kind"]
        of_base = {"base": base, "base_branch": facts.get("branch")}
        return facts | own | of_base | {"adapter": adapter, "kind": kind}

    def _base(
        self, name: str, revision: str | None, with_code: bool
    ) -> tuple[dict[str, Any], set[str]]:
        with self._lock:
            if (name, revision) not in self._bases:
                try:
                    found = _find(name, revision, with_code)
                    if found.adapter_config is not None:
                        raise ValueError("it is an adapter itself")
                    self._bases[name, revision] = found.facts, found.tensor_names()
                except (OSError, ValueError) as error:
                    raise ValueError(
                        f"its base model {name} cannot be used: {error}; "
                        "base in a roster names another"
                    ) from None
            return self._bases[name, revision]


def look_up(model: Model) -> Model:
    return Lookups().look_up(model)


def kind_of(name: str, has_template: bool) -> Kind:
    """Instruct if it has a chat template, unless its name says "base": some of those ship one."""
    says_base = re.search(r"[-_.](base|pt)($|[-_.])", name, re.I)
    return "instruct" if has_template and not says_base else "base"


def _find(name: str, revision: str | None, with_code: bool) -> _Found:
    if not os.path.isabs(name):
        return _on_hub(name, revision)
    found = _in_folder(Path(name), Path(name).name)
    found.facts["revision"] = checkpoint.revision_of(Path(name), with_code)
    return found


def _in_folder(folder: Path, name: str) -> _Found:
    weights = checkpoint.weight_files(folder)
    facts: dict[str, Any] = {"kind": kind_of(name, checkpoint.has_template(folder))}
    only_adapter = weights and all(path.name.startswith("adapter_model") for path in weights)
    if only_adapter and (folder / adapters.CONFIG).exists():
        config = checkpoint.read_json(folder / adapters.CONFIG)
        return _Found(facts, lambda: checkpoint.tensor_names(weights), config)
    if not weights or not (folder / "config.json").exists():
        raise ValueError(
            f"{folder} is not a checkpoint: it needs weights, and config.json or {adapters.CONFIG}"
        )
    checkpoint.check_loadable(folder)
    facts |= _from_config(checkpoint.read_json(folder / "config.json"))
    facts["weight_bytes"] = sum(path.stat().st_size for path in weights)
    return _Found(facts, lambda: checkpoint.tensor_names(weights))


def _from_config(config: dict[str, Any]) -> dict[str, Any]:
    return {
        "architecture": config.get("model_type"),
        "quantised": bool(config.get("quantization_config")),
    }


def _on_hub(name: str, revision: str | None) -> _Found:
    import httpx2
    import huggingface_hub as hub
    from huggingface_hub import errors

    try:
        info = hub.model_info(name, revision=revision, files_metadata=True, timeout=_TIMEOUT_S)
        sizes = {file.rfilename: file.size or 0 for file in info.siblings or ()}
        shards = [file for file in sizes if re.fullmatch(r"model[^/]*\.safetensors", file)]
        whole = shards or any(file.startswith("pytorch_model") for file in sizes)
        config_file = adapters.CONFIG if adapters.CONFIG in sizes and not whole else "config.json"
        if info.gated:  # a gated model's description is public, but not its files
            url = hub.hf_hub_url(name, config_file, revision=info.sha)
            hub.get_hf_file_metadata(url, timeout=_TIMEOUT_S)
        adapter_config = None
        if config_file == adapters.CONFIG:
            adapter_config = _json_on_hub(name, config_file, info.sha)
    except errors.GatedRepoError:
        raise ValueError(
            f"its weights are gated; accept the terms at huggingface.co/{name} and set HF_TOKEN"
        ) from None
    except (errors.RepositoryNotFoundError, errors.RevisionNotFoundError):
        raise ValueError(
            f"Hugging Face has no such model or revision, or it is private: {name}"
        ) from None
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        if status >= 500 or status == 429:
            return _in_cache(name, revision, f"answered HTTP {status}")
        raise ValueError(f"Hugging Face answered HTTP {status} for {name}") from None
    except (httpx2.HTTPError, errors.OfflineModeIsEnabled) as error:
        return _in_cache(name, revision, f"cannot be reached: {error}")

    def tensor_names() -> set[str]:
        try:
            if (index := "model.safetensors.index.json") in sizes:
                return set(_json_on_hub(name, index, info.sha)["weight_map"])
            files = [file for file in sizes if file in ("model.safetensors", _ADAPTER_WEIGHTS)]
            read = hub.parse_safetensors_file_metadata
            return {n for file in files for n in read(name, file, revision=info.sha).tensors}
        except (httpx2.HTTPError, errors.SafetensorsParsingError) as error:
            raise ValueError(f"the tensors of {name} cannot be listed: {error}") from None

    config = info.config or {}
    counts = info.safetensors.parameters if info.safetensors else {}
    has_template = bool(config.get("tokenizer_config", {}).get("chat_template")) or any(
        file.startswith("chat_template") for file in sizes
    )
    counted_bytes = sum(_BYTES.get(dtype, 1) * count for dtype, count in counts.items())
    facts = _from_config(config) | {
        "revision": info.sha,
        "branch": None if revision and str(info.sha).startswith(revision) else revision or "main",
        "kind": kind_of(name, has_template),
        "gated": bool(info.gated),
        "params_b": round(sum(counts.values()) / 1e9, 3) or None,
        "weight_bytes": counted_bytes or None,
    }
    if facts["quantised"]:  # the hub counts such parameters unpacked
        facts["weight_bytes"] = sum(sizes[shard] for shard in shards) or facts["weight_bytes"]
    return _Found(facts, tensor_names, adapter_config)


def _json_on_hub(name: str, file: str, revision: str | None) -> dict[str, Any]:
    """Read a file without the cache, where it would make the snapshot look like the user's own."""
    from huggingface_hub import hf_hub_download

    with tempfile.TemporaryDirectory() as folder:
        path = hf_hub_download(name, file, revision=revision, cache_dir=folder)
        return checkpoint.read_json(Path(path))


def _in_cache(name: str, revision: str | None, hub_fault: str) -> _Found:
    if not (folder := cache.find(name, revision)):
        raise ValueError(f"it is not downloaded, and Hugging Face {hub_fault}")
    found = _in_folder(folder, name)
    found.facts["revision"] = folder.name
    return found
