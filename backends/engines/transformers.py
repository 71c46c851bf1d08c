"""Hugging Face transformers, for machines without vLLM and adapters that it cannot take."""

from collections.abc import Sequence
from typing import Any

import transformers

from pancasila.backends.engines.engine import Setup
from pancasila.backends.engines.fitted_adapter import fitted_adapter
from pancasila.backends.engines.generation import Generator
from pancasila.backends.engines.tokens import adapter_tokenizer, load_tokenizer
from pancasila.backends.weights.checkpoint import why_tensors_fail
from pancasila.errors import InputError
from pancasila.models.model import Model
from pancasila.request import Outcome, Request

_ADAPTER = "asked"


class Engine:
    def __init__(self, model: Model, weights: str, setup: Setup) -> None:
        self._tokenizer = load_tokenizer(model, weights)
        networks: Any = transformers.AutoModelForCausalLM
        self._base, loading = networks.from_pretrained(
            weights,
            dtype=model.dtype,
            device_map="auto" if setup.gpus else "cpu",
            trust_remote_code=model.runs_own_code,
            output_loading_info=True,
            ignore_mismatched_sizes=True,  # so that they are named below
        )
        misshapen = [
            f"{name} of shape {list(size)}" for name, _, size in loading["mismatched_keys"]
        ]
        if missing := [*loading["missing_keys"], *misshapen]:
            raise InputError(why_tensors_fail(missing, loading["unexpected_keys"]))
        self._adapted: Any = None
        self._generator: Generator

    def use(self, model: Model, adapter: str | None = None) -> None:
        if self._adapted is not None:
            self._base, self._adapted = self._adapted.unload(), None
        own = adapter_tokenizer(model, adapter)
        tokenizer = self._tokenizer if own is None else own
        if adapter:
            with fitted_adapter(adapter, self._base.state_dict().keys()) as folder:
                self._adapted = _with_adapter(self._base, folder)
        self._generator = Generator(model, self._adapted if adapter else self._base, tokenizer)

    def step(self, new: Sequence[Request]) -> list[Outcome]:
        return self._generator.step(new)


def _with_adapter(base: Any, folder: str) -> Any:
    """The base with this adapter. Raises for tensors with no place, of which PEFT only warns."""
    import peft

    tensors = peft.load_peft_weights(folder, device="cpu")
    embeddings = [t for n, t in tensors.items() if "embed" in n and ".lora_" not in n]
    if rows := max((len(tensor) for tensor in embeddings if tensor.ndim == 2), default=0):
        base.resize_token_embeddings(rows, mean_resizing=False)  # tuning may have added tokens
    config: Any = peft.PeftConfig.from_pretrained(folder)
    config.inference_mode, config.task_type = True, "CAUSAL_LM"
    adapted = peft.PeftModelForCausalLM(base, config, _ADAPTER)
    loading = adapted.load_adapter(folder, _ADAPTER, torch_device="cpu")
    unplaced = [  # PEFT saves resized embeddings twice
        name
        for name in loading.unexpected_keys
        if ".modules_to_save." not in name or name.replace(".modules_to_save.", ".") not in tensors
    ]
    if loading.missing_keys or unplaced:
        raise InputError(why_tensors_fail(loading.missing_keys, unplaced))
    return adapted
