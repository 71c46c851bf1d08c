"""What a PEFT LoRA adapter needs of an engine, from its settings and its tensors' names."""

import re
from collections.abc import Collection
from typing import Any

from pancasila.models.model import Adapter

CONFIG = "adapter_config.json"
VLLM_RANKS = (8, 16, 32, 64, 128, 256, 320, 512)
PEFT_PREFIX = "base_model.model."
_PLAIN_TENSOR = re.compile(r"base_model\.model\.(.+)\.lora_[AB]\.weight")
# A multimodal model's decoder, as transformers names it today, as it once did, and on its own.
_DECODERS = "model.language_model.", "language_model.model.", "model."
_IN_DECODER = re.compile(
    rf"(?<=^{re.escape(PEFT_PREFIX)})({'|'.join(map(re.escape, _DECODERS))})"
    r"(?=(layers|embed_tokens|norm)\.)"
)
_FOR_IMAGES_OR_SOUND = re.compile(
    r"\.(visual|(vision|audio)_(tower|model)|multi_modal_projector|embed_(vision|audio))\."
)
_SKIPPED_BY_VLLM = re.compile(r"embed|lm_head|\bwte\b")
_PLAIN_STARTS = ("gaussian", "eva", "orthogonal")
_CHANGE_THE_BASE = ("modules_to_save", "layer_replication", "trainable_token_indices")
_ONLY_IN_PEFT = (
    *_CHANGE_THE_BASE,
    "use_dora",
    "lora_bias",
    "alora_invocation_tokens",
    "use_qalora",
    "use_bdlora",
    "target_parameters",
    "fan_in_fan_out",
)


def base_named_in(config: dict[str, Any]) -> str:
    if not (base := config.get("base_model_name_or_path")):
        raise ValueError(f"its {CONFIG} names no base model; set base in a roster")
    return str(base)


def names_on_base(tensors: Collection[str], base_names: Collection[str]) -> dict[str, str]:
    """Each adapter tensor that acts on text, with its name as the base spells its decoder.

    A multimodal adapter's names depend on the class and the release that it was trained with.
    """
    own = (d for d in _DECODERS if any(name.startswith(f"{d}layers.") for name in base_names))
    decoder = next(own, None)
    return {
        name: _IN_DECODER.sub(decoder, name) if decoder else name
        for name in tensors
        if not _FOR_IMAGES_OR_SOUND.search(name)
    }


def describe(
    config: dict[str, Any],
    tensors: Collection[str],
    base_tensors: Collection[str],
    base_revision: str,
) -> Adapter:
    """The adapter's rank, and whether vLLM can take it. Raises ValueError if no engine can.

    vLLM skips in silence what it cannot place, so it gets only what is known to fit. It applies
    `rank_pattern` and `alpha_pattern` as PEFT does, from 0.32 at the latest.
    """
    if (method := config.get("peft_type")) != "LORA":
        raise ValueError(f"it is a {method} adapter, not LoRA; merge it into its base first")
    if (task := config.get("task_type")) not in (None, "CAUSAL_LM"):
        raise ValueError(f"it is an adapter for {task}, not for generating text")
    if tensors and not (tensors := names_on_base(tensors, base_tensors).values()):
        raise ValueError("it adapts only the reading of images or sound, which changes no reply")
    rank = max([int(config.get("r") or 8), *(config.get("rank_pattern") or {}).values()])
    start = config.get("init_lora_weights")
    odd_start = isinstance(start, str) and start.lower() not in _PLAIN_STARTS
    trains_bias = config.get("bias", "none") != "none"
    modules = {name.rpartition(".")[0] for name in base_tensors}
    adapted = {name: found[1] for name in tensors if (found := _PLAIN_TENSOR.fullmatch(name))}
    unplaced = [
        name
        for name in sorted(tensors)
        if adapted.get(name) not in modules or _SKIPPED_BY_VLLM.search(name)
    ]
    beyond_vllm = {
        **{setting: config.get(setting) for setting in _ONLY_IN_PEFT},
        f"init_lora_weights = {start}": odd_start,
        "bias": trains_bias,
        f"a rank of {rank}": rank > VLLM_RANKS[-1],
        "tensors that are not in safetensors files": not tensors or not base_tensors,
        **dict.fromkeys(unplaced[:1], True),
    }
    own_weights = not tensors or any(".lora_" not in name for name in tensors)
    return Adapter(
        base_revision=base_revision,
        rank=rank,
        beyond_vllm=next((what for what, holds in beyond_vllm.items() if holds), None),
        changes_base=own_weights or odd_start or any(map(config.get, _CHANGE_THE_BASE)),
    )
