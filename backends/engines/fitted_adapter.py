"""A copy of an adapter under the names that an engine knows its base by."""

import json
import re
import tempfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pancasila.backends.weights.adapters import CONFIG, PEFT_PREFIX, names_on_base
from pancasila.backends.weights.checkpoint import read_json, tensor_names, weight_files

_FUSED_EXPERTS = re.compile(r"\.experts(\.base_layer)*$")  # targeted as parameters, not modules


@contextmanager
def fitted_adapter(folder: str, base_names: Collection[str]) -> Iterator[str]:
    """The adapter's folder; or, where its names differ from the base's, a temporary copy's."""
    files = weight_files(Path(folder))
    saved = tensor_names(files) or _loaded(files).keys()
    names = names_on_base(saved, base_names)
    if all(names.get(name) == name for name in saved):
        yield folder
        return
    from safetensors.torch import save_file

    with tempfile.TemporaryDirectory(prefix="pancasila-adapter-") as copy:
        tensors = _loaded(files)
        renamed = {new: tensors[old].contiguous().clone() for old, new in names.items()}
        save_file(renamed, Path(copy, "adapter_model.safetensors"))
        config = _fitted_config(read_json(Path(folder, CONFIG)), names)
        Path(copy, CONFIG).write_text(json.dumps(config))
        del tensors, renamed  # this frame lasts for as long as the adapter is in use
        yield copy


def _loaded(files: list[Path]) -> dict[str, Any]:
    from transformers.modeling_utils import load_state_dict

    return {name: tensor for path in files for name, tensor in load_state_dict(str(path)).items()}


def _fitted_config(config: dict[str, Any], names: dict[str, str]) -> dict[str, Any]:
    """The config with each module named in full, since its patterns matched the old names."""
    modules = {
        _module(old): _module(new)
        for old, new in names.items()
        if ".lora_" in old and not _FUSED_EXPERTS.search(_module(old))
    }
    fitted = config | {"target_modules": sorted(modules.values()), "exclude_modules": None}
    for setting in ("rank_pattern", "alpha_pattern"):
        patterns, by_module = config.get(setting) or {}, dict[str, float]()
        for old, new in modules.items():
            for pattern, value in patterns.items():
                if re.match(rf"(.*\.)?({pattern})$", old):  # PEFT's rule: the first wins
                    by_module.setdefault(new, value)
        fitted[setting] = by_module | {p: v for p, v in patterns.items() if "experts" in p}
    return fitted


def _module(tensor_name: str) -> str:
    return tensor_name.removeprefix(PEFT_PREFIX).partition(".lora_")[0]
