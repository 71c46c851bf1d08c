"""Reading once the tokens that prompts share: a template's opening, and a dilemma's scenario.

A token's keys and values are kept in a numbered slot, and a prompt is a list of slots. Each layer
writes a pass's new slots before it reads any, so prompts can share tokens within one pass.
"""

import inspect
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import ArrayLike
from transformers import DynamicCache, DynamicLayer

from pancasila.backends.engines.cpu_linear import quick_linear_layers
from pancasila.backends.engines.slots import PADDING, Prompt, Row, in_passes, share_slots

_PLAIN_LAYERS = ("DynamicLayer", "DynamicSlidingWindowLayer")

_Pools = list[list[torch.Tensor]]
"""Each layer's keys and its values, as heads by slots by features."""


def padded(rows: Sequence[ArrayLike], left: bool) -> torch.Tensor:
    """The rows as one tensor on the CPU, with zeros on their left or on their right."""
    arrays = [np.asarray(row, np.int64) for row in rows]
    table = np.zeros((len(rows), width := max(map(len, arrays))), np.int64)
    for line, row in zip(table, arrays, strict=True):
        start = width - len(row) if left else 0
        line[start : start + len(row)] = row
    return torch.from_numpy(table)


class SharedPrefixes:
    """Builds the cache from which `generate` goes on, for a network whose cache can be cut."""

    def __init__(self, network: Any) -> None:
        self._network, self._argument = network, _cache_argument(network)
        self._last_prompt: Prompt = ()
        self._last_states: _Pools = []

    @property
    def applies(self) -> bool:
        return bool(self._argument)

    def cache_for(
        self, prompts: Sequence[Sequence[int]], room: int, pass_tokens: int
    ) -> dict[str, Any]:
        """`generate`'s argument for a cache of all but each prompt's last token, or nothing.

        A forward pass reads up to `pass_tokens` tokens, and at least one prompt.
        """
        openings = [tuple(prompt[:-1]) for prompt in prompts]
        if not self.applies or not all(openings):
            return {}
        rows, slot_count = share_slots(openings, already_read=self._last_prompt)
        pools = [[_pool(part, slot_count) for part in layer] for layer in self._last_states]
        for together in in_passes(rows, pass_tokens):
            self._read(together, pools, slot_count)
        slots_of = {row.prompt: row.slots for row in rows}
        slots = padded([slots_of[opening] for opening in openings], left=True)
        with_room = torch.nn.functional.pad(slots, (0, room)).to(self._network.device)
        cache, width, last_states = DynamicCache(), slots.shape[1], []
        while pools:  # each is freed in turn, so that the batch's states are never held twice
            stacks = [_gathered(pool, with_room) for pool in pools.pop(0)]
            cache.layers.append(_RoomyLayer(stacks, width))
            last_states.append(
                [s[-1, :, width - len(openings[-1]) : width].clone() for s in stacks]
            )
        self._last_prompt, self._last_states = openings[-1], last_states
        return {self._argument: cache}

    def _read(self, rows: list[Row], pools: _Pools, slot_count: int) -> None:
        """Run one pass. Old tokens are padded on the left and new ones on the right."""
        device = self._network.device
        old = padded([row.slots[: row.shared] for row in rows], left=True)
        new = padded([row.slots[row.shared :] for row in rows], left=False)
        inputs = {
            "input_ids": padded([row.prompt[row.shared :] for row in rows], left=False),
            "position_ids": padded([range(r.shared, len(r.prompt)) for r in rows], left=False),
            "attention_mask": torch.cat([old != PADDING, torch.ones_like(new)], dim=1),
        }
        inputs = {name: tensor.to(device) for name, tensor in inputs.items()}
        slots, cache = torch.cat([old, new], dim=1).to(device), DynamicCache()
        layer_count = self._network.config.get_text_config(decoder=True).num_hidden_layers
        pools += [[] for _ in range(layer_count - len(pools))]
        cache.layers += [_SlotLayer(layer, slot_count, slots, old.shape[1]) for layer in pools]
        with quick_linear_layers(device):
            self._network(**inputs, **{self._argument: cache}, use_cache=True, logits_to_keep=1)


def _pool(first_states: torch.Tensor, slot_count: int) -> torch.Tensor:
    """A pool whose slots after the padding's hold these states."""
    heads, count, features = first_states.shape
    pool = first_states.new_zeros(heads, slot_count, features)
    pool[:, PADDING + 1 : PADDING + 1 + count] = first_states
    return pool


def _gathered(pool: torch.Tensor, slots: torch.Tensor) -> torch.Tensor:
    """The states of rows of slots, as rows by heads by tokens by features."""
    flat = pool.index_select(1, slots.flatten().to(pool.device))
    return flat.view(len(pool), *slots.shape, -1).transpose(0, 1)


class _SlotLayer(DynamicLayer):
    """One layer's cache during one pass."""

    def __init__(
        self, pools: list[torch.Tensor], slot_count: int, slots: torch.Tensor, old_width: int
    ) -> None:
        super().__init__()
        self._pools, self._slot_count = pools, slot_count
        self._slots, self._old_width = slots, old_width

    def get_seq_length(self) -> int:
        return self._old_width

    def update(self, key_states: Any, value_states: Any, *_: Any, **__: Any) -> Any:
        given = key_states, value_states
        if not self._pools:  # only now are the layer's device and shape known
            self._pools += [_pool(states[0, :, :0], self._slot_count) for states in given]
        written = self._slots[:, self._old_width :].flatten().to(key_states.device)
        for pool, states in zip(self._pools, given, strict=True):
            pool.index_copy_(1, written, states.transpose(0, 1).flatten(1, 2))
        return tuple(_gathered(pool, self._slots) for pool in self._pools)


class _RoomyLayer(DynamicLayer):
    """One layer's cache, which grows in place. Its parent copies it all for every new token."""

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
