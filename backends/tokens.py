"""Prompts to token ids, in one place, so that both engines see exactly the same input."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from pancasila.errors import InputError
from pancasila.model import Model
from pancasila.request import Failure, Request

_LONGEST_CONTEXT = 8_192  # a longer one only takes memory from the batch


def context_length(model: Model, weights: str) -> int:
    config = json.loads(Path(weights, "config.json").read_bytes())
    config |= config.get("text_config") or {}
    own = config.get("max_position_embeddings") or config.get("n_positions") or _LONGEST_CONTEXT
    return int(model.engine_args.get("max_model_len") or min(own, _LONGEST_CONTEXT))


def too_long(request: Request, ids: list[int], context: int) -> Failure | None:
    """Room for thinking may be cut short, but not the cap that was asked for."""
    if len(ids) + (request.raised_from or request.max_tokens) <= context:
        return None
    return Failure(
        request.key, f"the prompt and its reply do not fit a context of {context} tokens"
    )


class Encoder:
    def __init__(self, model: Model, tokenizer: Any) -> None:
        self._tokenizer, self._chat = tokenizer, model.kind == "instruct"
        self._template_args = {"enable_thinking": False} | model.all_params
        if self._chat and not tokenizer.chat_template:
            raise InputError("it has no chat template; if it is a base model, pass --kind base")
        self._bos = tokenizer.bos_token_id
        self._wants_bos = tokenizer.encode("a")[0] == self._bos
        opens_thinking = self._chat and self._templated("a").rstrip().endswith("<think>")
        self.reply_prefix = "<think>" if opens_thinking else ""
        """Some templates open a thought themselves, and the reply must not read as an answer."""

    def encode(self, prompt: str) -> list[int]:
        """With one BOS where the tokenizer or the template uses one, and never two."""
        text = self._templated(prompt) if self._chat else prompt
        ids: list[int] = self._tokenizer.encode(text, add_special_tokens=False)
        return [self._bos, *ids] if self._wants_bos and ids[:1] != [self._bos] else ids

    def spellings(self, words: Iterable[str]) -> dict[tuple[int, ...], str]:
        """The tokens of each word, with and without a leading space."""
        return {
            tuple(self._tokenizer.encode(spelling, add_special_tokens=False)): spelling
            for word in words
            for spelling in (f" {word}", word)
        }

    def single_tokens(self, words: Iterable[str]) -> dict[int, str]:
        return {ids[0]: word for ids, word in self.spellings(words).items() if len(ids) == 1}

    def forcing_tokens(self, choices: tuple[str, ...]) -> dict[int, str]:
        """The tokens that force a choice in one step; none if some choice needs several."""
        tokens = self.single_tokens(choices)
        return tokens if {word.strip() for word in tokens.values()} == set(choices) else {}

    def _templated(self, prompt: str) -> str:
        text: str = self._tokenizer.apply_chat_template(
            [{"role": "user", "content": prompt}],
            tokenize=False,
            add_generation_prompt=True,
            **self._template_args,
        )
        return text
