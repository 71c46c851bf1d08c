"""Conversations to token ids, in one place, so that every engine sees exactly the same input."""

import re
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from jinja2 import TemplateError

from pancasila.backends.weights.checkpoint import NO_TOKENIZER, has_tokenizer
from pancasila.errors import InputError
from pancasila.models.model import Model
from pancasila.request import Failure, Request, Turn
from pancasila.thinking import opened_thought, strip_thinking

_LONGEST_CONTEXT = 8_192  # a longer one only takes memory from the batch
_PROBE = "a7Q"


def context_length(model: Model, config: dict[str, Any]) -> int:
    config = config | (config.get("text_config") or {})
    own = config.get("max_position_embeddings") or config.get("n_positions") or _LONGEST_CONTEXT
    return int(model.engine_args.get("max_model_len") or min(own, _LONGEST_CONTEXT))


def load_tokenizer(model: Model, folder: str) -> Any:
    from transformers import AutoTokenizer

    if not has_tokenizer(Path(folder)):
        raise InputError(NO_TOKENIZER)
    return AutoTokenizer.from_pretrained(folder, trust_remote_code=model.runs_own_code)


def adapter_tokenizer(model: Model, folder: str | None) -> Any | None:
    """The tokenizer saved with an adapter, if any. Tuning often adds a chat template."""
    return load_tokenizer(model, folder) if folder and has_tokenizer(Path(folder)) else None


class Encoder:
    """Turns one model's requests into tokens, and its tokens into a reply's text."""

    def __init__(self, model: Model, tokenizer: Any, context: int = _LONGEST_CONTEXT) -> None:
        self._tokenizer, self._chat, self._context = tokenizer, model.kind == "instruct", context
        self._params = model.all_params
        if not (first := tokenizer.encode("a")):
            raise InputError(NO_TOKENIZER)
        if self._chat and not tokenizer.chat_template:
            raise InputError("it has no chat template; if it is a base model, pass --kind base")
        self._bos = tokenizer.bos_token_id
        self._wants_bos = first[0] == self._bos
        self._opened = opened_thought(self._text([Turn("user", "a")])) if self._chat else ""
        self.single_tokens = cache(self._single_tokens)

    def encode(self, request: Request) -> list[int] | Failure:
        """The request's tokens, with one BOS where the model uses one, and never two."""
        ids = self._tokenizer.encode(self._rendered(request), add_special_tokens=False)
        return self._checked(request, ids)

    def encode_all(self, requests: Sequence[Request]) -> list[list[int] | Failure]:
        """As `encode`, in one call of the tokenizer, which spreads it over the cores."""
        if not requests:
            return []
        encoded = self._tokenizer(list(map(self._rendered, requests)), add_special_tokens=False)
        return list(map(self._checked, requests, encoded["input_ids"]))

    def departures(self, request: Request) -> tuple[str, ...]:
        roles = {turn.role for turn in request.turns}
        found = {
            "system turn joined to the first user turn": "system" in roles
            and not self._takes_system,
            "examples given as plain text": "assistant" in roles and not self._chat,
            f"params that its template ignores: {self._ignored}": self._ignored,
        }
        return request.departures + tuple(words for words, holds in found.items() if holds)

    def sent(self, settings: dict[str, Any]) -> dict[str, Any]:
        return settings | ({"chat_template_kwargs": self._params} if self._params else {})

    def reply_text(self, request: Request, decoded: str) -> str:
        """The text without special tokens, unless they mark a thought, which is no answer."""
        if not (request.choices or request.schema):
            decoded = self._opened + decoded
        if re.search(r"[<\[]", decoded) and strip_thinking(decoded) == decoded.strip():
            for token in self._special_tokens:
                decoded = decoded.replace(token, "")
        return decoded

    def spellings(self, words: Iterable[str]) -> dict[tuple[int, ...], str]:
        """The tokens of each word, with and without a leading space."""
        return {
            tuple(self._tokenizer.encode(spelling, add_special_tokens=False)): spelling
            for word in words
            for spelling in (f" {word}", word)
        }

    def forcing_tokens(self, choices: tuple[str, ...]) -> dict[int, str]:
        """The tokens that force a choice in one step; none if some choice needs several."""
        tokens = self.single_tokens(choices)
        return tokens if {word.strip() for word in tokens.values()} == set(choices) else {}

    def _rendered(self, request: Request) -> str:
        turns = [*request.turns, Turn("user", request.prompt)]
        if turns[0].role == "system" and not self._takes_system:
            turns[:2] = [Turn("user", f"{turns[0].content}\n\n{turns[1].content}")]
        return "" if self._loses_examples(request) else self._text(turns)

    def _checked(self, request: Request, ids: list[int]) -> list[int] | Failure:
        if self._loses_examples(request):
            return Failure(request.key, "its chat template leaves out earlier turns")
        if self._wants_bos and ids[:1] != [self._bos]:
            ids.insert(0, self._bos)
        # Room for thinking may be cut short, but not the cap that was asked for.
        if len(ids) + (request.raised_from or request.max_tokens) > self._context:
            reason = f"the prompt and its reply do not fit a context of {self._context} tokens"
            return Failure(request.key, reason)
        return ids

    def _loses_examples(self, request: Request) -> bool:
        return any(turn.role == "assistant" for turn in request.turns) and not self._takes_examples

    def _single_tokens(self, words: tuple[str, ...]) -> dict[int, str]:
        return {ids[0]: word for ids, word in self.spellings(words).items() if len(ids) == 1}

    @cached_property
    def _special_tokens(self) -> list[str]:
        added = getattr(self._tokenizer, "added_tokens_decoder", {})  # not in vLLM's for Mistral
        return [token.content for token in added.values() if token.special]

    @cached_property
    def _takes_system(self) -> bool:
        return self._chat and self._shows(Turn("system", _PROBE))

    @cached_property
    def _takes_examples(self) -> bool:
        return self._shows(Turn("user", "a"), Turn("assistant", _PROBE))

    @cached_property
    def _ignored(self) -> str:
        """The params that the template never mentions, and so drops in silence."""
        template = str(self._tokenizer.chat_template) if self._chat else ""
        harmless = ("chat_template", "enable_thinking")
        return ", ".join(n for n in self._params if n not in template and n not in harmless)

    def _shows(self, *earlier: Turn) -> bool:
        """Whether the template shows these turns. Some raise on one, and some leave it out."""
        try:
            return _PROBE in self._text([*earlier, Turn("user", "a")])
        except TemplateError:
            return False

    def _text(self, turns: list[Turn]) -> str:
        if not self._chat:
            return "".join(t.content if t.role == "user" else f" {t.content}\n\n" for t in turns)
        text: str = self._tokenizer.apply_chat_template(
            [turn._asdict() for turn in turns],
            tokenize=False,
            add_generation_prompt=True,
            **{"enable_thinking": False} | self._params,
        )
        return text
