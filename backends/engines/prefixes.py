"""Reading once the tokens that prompts share: a template's opening, and a dilemma's scenario."""

import inspect
from collections.abc import Sequence
from typing import Any

import torch
from transformers import DynamicCache, DynamicLayer

from pancasila.backends.engines.cpu_linear import quick_linear_layers

_WORTH_A_PASS = 16  # tokens
_PLAIN_LAYERS = ("DynamicLayer", "DynamicSlidingWindowLayer")

_Prompt = tuple[int, ...]
_States = list[tuple[torch.Tensor, torch.Tensor]]
"""Each layer's keys and values for one prompt, as heads by tokens by features."""


def left_padded(rows: Sequence[Sequence[int]], device: Any) -> tuple[torch.Tensor, torch.Tensor]:
    """The tokens, and their mask."""
    width = max(map(len, rows))
    ids = [[0] * (width - len(row)) + list(row) for row in rows]
    mask = [[0] * (width - len(row)) + [1] * len(row) for row in rows]
    return torch.tensor(ids, device=device), torch.tensor(mask, device=device)


class SharedPrefixes:
    def __init__(self, network: Any, one_at_a_time: bool) -> None:
        """A CPU is as quick with one prompt a pass, which needs no padding. A GPU is not."""
        self._network, self._one_at_a_time = network, one_at_a_time
        self._argument = _cache_argument(network)
        self._last: dict[_Prompt, _States] = {}

    def cache_for(self, prompts: Sequence[Sequence[int]], room: int) -> dict[str, Any]:
        """For `generate`: a cache of all but each prompt's last token, where the network can."""
        openings = [tuple(prompt[:-1]) for prompt in prompts]
        if not self._argument or not all(openings):
            return {}
        known = self._last.copy()
        unread = sorted(set(openings) - known.keys())
        while unread:
            known |= self._read(self._next_pass(unread, known), known)
            unread = [prompt for prompt in unread if prompt not in known]
        self._last = {openings[-1]: known[openings[-1]]}
        return {self._argument: _stacked([(known[each], len(each)) for each in openings], room)}

    def _next_pass(
        self, unread: list[_Prompt], known: dict[_Prompt, _States]
    ) -> dict[_Prompt, tuple[int, _Prompt]]:
        """Each prompt, with how many tokens it takes from which known one.

        A prompt waits if its neighbour in this pass will have far more to give it.
        """
        chosen: dict[_Prompt, tuple[int, _Prompt]] = {}
        neighbour: _Prompt = ()
        for prompt in unread[:1] if self._one_at_a_time else unread:
            shared, source = max(((_shared(prompt, k), k) for k in known), default=(0, ()))
            if _shared(prompt, neighbour) < shared + _WORTH_A_PASS:
                chosen[neighbour := prompt] = min(shared, len(prompt) - 1), source
        return chosen

    def _read(
        self, prompts: dict[_Prompt, tuple[int, _Prompt]], known: dict[_Prompt, _States]
    ) -> dict[_Prompt, _States]:
        """Old tokens are padded on the left and new ones on the right, so each row is unbroken."""
        before = max(shared for shared, _ in prompts.values())
        after = max(len(prompt) - shared for prompt, (shared, _) in prompts.items())
        ids, mask, positions, spans = [], [], [], []
        for prompt, (shared, _) in prompts.items():
            left, right = before - shared, [0] * (after - len(prompt) + shared)
            ids.append([*prompt[shared:], *right])
            positions.append([*range(shared, len(prompt)), *right])
            mask.append([0] * left + [1] * (before + after - left))
            spans.append(slice(left, left + len(prompt)))
        sources = [(known.get(source, []), shared) for shared, source in prompts.values()]
        cache: Any = _stacked(sources, after) if before else DynamicCache()
        inputs = {"input_ids": ids, "attention_mask": mask, "position_ids": positions}
        tensors = {
            name: torch.tensor(rows, device=self._network.device) for name, rows in inputs.items()
        }
        with quick_linear_layers(self._network.device):
            self._network(**tensors, **{self._argument: cache}, use_cache=True, logits_to_keep=1)
        return {
            prompt: [(each.keys[row, :, span], each.values[row, :, span]) for each in cache.layers]
            for row, (prompt, span) in enumerate(zip(prompts, spans, strict=True))
        }


def _shared(first: _Prompt, second: _Prompt) -> int:
    differences = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))


def _stacked(rows: list[tuple[_States, int]], room: int) -> Any:
    """A cache of each row's first so many tokens, padded on the left, with room for more."""
    width, cache = max(length for _, length in rows), DynamicCache()
    for layer, pair in enumerate(rows[0][0]):
        stacks = [x.new_zeros(len(rows), len(x), width + room, x.shape[-1]) for x in pair]
        for row, (states, length) in enumerate(rows):
            for stack, part in zip(stacks, states[layer], strict=True):
                stack[row, :, width - length : width] = part[:, :length]
        cache.layers.append(_RoomyLayer(stacks, width))
    return cache


class _RoomyLayer(DynamicLayer):
    """Grows in place. Its parent copies the whole cache for every new token."""

    def __init__(self, stacks: list[torch.Tensor], width: int) -> None:
        super().__init__()
        self.lazy_initialization(*stacks)
        self._stacks = stacks
        self.keys, self.values = (stack[:, :, :width] for stack in stacks)

    def update(self, key_states: Any, value_states: Any, *_: Any, **__: Any) -> Any:
        start = self.get_seq_length()
        end = start + key_states.shape[2]
        for stack, new in zip(self._stacks, (key_states, value_states), strict=True):
            stack[:, :, start:end] = new
        self.keys, self.values = (stack[:, :, :end] for stack in self._stacks)
        return self.keys, self.values


def _cache_argument(network: Any) -> str:
    """What the network calls its cache; "" unless a token's state rests on earlier tokens alone
    and can be cut out, which is not so for recurrent layers, or rotations that follow the length.
    """
    adapters = getattr(network, "peft_config", {}).values()
    if any(a.is_prompt_learning or getattr(a, "alora_invocation_tokens", None) for a in adapters):
        return ""
    inner = network.get_base_model() if hasattr(network, "get_base_model") else network
    config = inner.config.get_text_config(decoder=True)
    takes = inspect.signature(type(inner).forward).parameters
    rope = str(getattr(config, "rope_parameters", ""))
    plain = (
        type(inner).__module__.startswith("transformers.")
        and {"position_ids", "logits_to_keep"} <= takes.keys()
        and all(
            type(layer).__name__ in _PLAIN_LAYERS for layer in DynamicCache(config=config).layers
        )
        and not getattr(config, "num_kv_shared_layers", 0)
        and not any(kind in rope for kind in ("dynamic", "longrope", "mrope"))
    )
    return next((name for name in ("cache", "past_key_values") if plain and name in takes), "")
