"""What depends on a network's device: how much a batch may hold, and running out of memory."""

import gc
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

_TOKENS_A_PASS = 16_384
_CACHE_BYTES_ON_CPU, _CACHE_BYTES_ELSEWHERE = 2**30, 2**31
_SHARE_OF_FREE_MEMORY = 0.5
_OUT_OF_MEMORY = re.compile(r"out of memory|can't allocate memory|ALLOC_FAILED")
# cuDNN's attention compiles again for each new length, and has corrupted generation on a B200.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def batch_tokens(network: Any, reads_in_passes: bool) -> int:
    """The tokens that a batch may cache, padding included.

    On a GPU a step of decoding takes about as long for 500 prompts as for 50, so batches are as
    large as memory allows, unless the network must read a whole batch in one pass.
    """
    a_token = _cache_bytes_a_token(network)
    if gpus := {weight.device for weight in network.parameters() if weight.is_cuda}:
        fitting = int(min(map(_free_bytes, gpus)) * _SHARE_OF_FREE_MEMORY) // a_token
        return fitting if reads_in_passes else min(fitting, _TOKENS_A_PASS)
    cache_bytes = _CACHE_BYTES_ON_CPU if network.device.type == "cpu" else _CACHE_BYTES_ELSEWHERE
    return min(cache_bytes // a_token, _TOKENS_A_PASS)


def pass_tokens(network: Any) -> int:
    """The tokens to read in one pass. A CPU is as quick with one prompt, which needs no padding."""
    return 1 if network.device.type == "cpu" else _TOKENS_A_PASS


@contextmanager
def running_on(device: torch.device) -> Iterator[None]:
    """Makes a GPU this thread's current one. A new thread starts on the first GPU."""
    if device.type != "cuda":
        yield
        return
    with torch.cuda.device(device), sdpa_kernel(_ATTENTION):
        yield


def is_out_of_memory(error: Exception) -> bool:
    known = isinstance(error, torch.OutOfMemoryError | MemoryError)
    return known or bool(_OUT_OF_MEMORY.search(str(error)))


def release_memory() -> None:
    gc.collect()
    torch.cuda.empty_cache()


def _free_bytes(gpu: torch.device) -> int:
    """What the driver has free, and what torch holds without using it."""
    unused = torch.cuda.memory_reserved(gpu) - torch.cuda.memory_allocated(gpu)
    return int(torch.cuda.mem_get_info(gpu)[0] + unused)


def _cache_bytes_a_token(network: Any) -> int:
    config = network.config.get_text_config(decoder=True)
    heads = getattr(config, "num_attention_heads", 1)
    head_size = getattr(config, "head_dim", None) or config.hidden_size // heads
    features = head_size * (getattr(config, "num_key_value_heads", None) or heads)
    return int(2 * config.num_hidden_layers * features * network.dtype.itemsize)
