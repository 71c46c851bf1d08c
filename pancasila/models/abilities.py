"""What each backend can do. Code asks this, never a backend's name."""

from typing import NamedTuple


class Abilities(NamedTuple):
    call_api: bool = False
    """Over HTTP, with a key, rate limits and a price."""
    load_weights: bool = False
    """Into a process of its own, on the GPUs that it is given."""
    in_memory: bool = False
    """The caller holds the model, so it is asked in the caller's process."""
    force_choices: bool = False
    give_logprobs: bool = False


_ENGINE = Abilities(load_weights=True, force_choices=True, give_logprobs=True)
ABILITIES = {
    "openai": Abilities(call_api=True, give_logprobs=True),
    "anthropic": Abilities(call_api=True),
    "gemini": Abilities(call_api=True, give_logprobs=True),
    "vllm": _ENGINE,
    "transformers": _ENGINE,
    "memory": Abilities(in_memory=True, force_choices=True, give_logprobs=True),
    "function": Abilities(in_memory=True),
}
