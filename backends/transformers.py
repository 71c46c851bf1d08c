"""Hugging Face transformers, in batches, for machines without vLLM."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import transformers

from pancasila.backends.tokens import Encoder, context_length, too_long
from pancasila.model import Model, canonical_json
from pancasila.request import Outcome, Reply, Request

_BATCH_TOKENS_ON_CPU = 2_048
_BATCH_TOKENS_ON_GPU = 16_384


class Engine:
    def __init__(self, model: Model, weights: str, gpus: int) -> None:
        self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(weights)
        self._encoder = Encoder(model, self._tokenizer)
        self._network: Any = transformers.AutoModelForCausalLM.from_pretrained(
            weights, dtype=model.dtype, device_map="auto" if gpus else "cpu"
        )
        stops = self._network.generation_config.eos_token_id
        stops = [*(stops if isinstance(stops, list) else [stops]), self._tokenizer.eos_token_id]
        self._stops = [token for token in stops if token is not None]
        # Replaced whole: `generate` fills anything unset from it, a repetition penalty included.
        self._network.generation_config = transformers.GenerationConfig(
            do_sample=False, eos_token_id=self._stops, pad_token_id=self._stops[0]
        )
        self._context = context_length(model, weights)
        self._batch_tokens = _BATCH_TOKENS_ON_GPU if gpus else _BATCH_TOKENS_ON_CPU
        self._waiting: list[tuple[Request, list[int]]] = []

    def step(self, new: Sequence[Request]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        for request in new:
            ids = self._encoder.encode(request.prompt)
            if failure := too_long(request, ids, self._context):
                outcomes.append(failure)
            else:
                self._waiting.append((request, ids))
        return outcomes + (self._generate(self._next_batch()) if self._waiting else [])

    def _next_batch(self) -> list[tuple[Request, list[int]]]:
        """The longest prompts that share their settings, so that little is padding."""
        self._waiting.sort(key=lambda waiting: -len(waiting[1]))
        first, longest = self._waiting[0]
        size = max(1, self._batch_tokens // (len(longest) + first.max_tokens))
        settings = first.max_tokens, first.choices
        batch = [w for w in self._waiting if (w[0].max_tokens, w[0].choices) == settings][:size]
        taken = {request.key for request, _ in batch}
        self._waiting = [w for w in self._waiting if w[0].key not in taken]
        return batch

    def _generate(self, batch: list[tuple[Request, list[int]]]) -> list[Outcome]:
        first, width = batch[0][0], len(batch[0][1])
        padded = [[self._stops[0]] * (width - len(ids)) + ids for _, ids in batch]
        mask = [[0] * (width - len(ids)) + [1] * len(ids) for _, ids in batch]
        one_step = bool(first.choices and self._encoder.forcing_tokens(first.choices))
        cap = 1 if one_step else min(first.max_tokens, self._context - width)
        output = self._network.generate(
            torch.tensor(padded, device=self._network.device),
            attention_mask=torch.tensor(mask, device=self._network.device),
            max_new_tokens=cap,
            prefix_allowed_tokens_fn=self._forcing(first.choices, width, one_step),
            output_logits=any(request.logprobs for request, _ in batch),
            return_dict_in_generate=True,
        )
        logprobs = output.logits[0].float().log_softmax(-1) if output.logits else None
        return [
            self._reply(
                request,
                len(ids),
                output.sequences[row, width:].tolist(),
                cap,
                None if logprobs is None else logprobs[row],
            )
            for row, (request, ids) in enumerate(batch)
        ]

    def _forcing(
        self, choices: tuple[str, ...], width: int, one_step: bool
    ) -> Callable[[int, torch.Tensor], list[int]] | None:
        if not choices:
            return None
        paths = [
            (*ids, self._stops[0])
            for ids in self._encoder.spellings(choices)
            if len(ids) == 1 or not one_step
        ]

        def allowed(_row: int, sequence: torch.Tensor) -> list[int]:
            said = tuple(sequence[width:].tolist())
            onward = {path[len(said)] for path in paths if path[:-1][: len(said)] == said}
            return list(onward) or self._stops

        return allowed

    def _reply(
        self, request: Request, input_tokens: int, ids: list[int], cap: int, logprobs: Any
    ) -> Reply:
        end = next((at for at, token in enumerate(ids) if token in self._stops), None)
        text = self._tokenizer.decode(ids[:end], skip_special_tokens=True)
        tokens = self._encoder.single_tokens(request.logprobs)
        return Reply(
            key=request.key,
            text=text if request.choices else self._encoder.reply_prefix + text,
            finish="length" if end is None and not request.choices else "stop",
            finish_reason="length" if end is None else "stop",
            input_tokens=input_tokens,
            output_tokens=len(ids) if end is None else end + 1,
            served_model=request.model.id,
            sent=canonical_json({"do_sample": False, "max_new_tokens": cap}),
            departures=request.departures
            + (("JSON schema not enforced",) if request.schema else ()),
            logprobs=tuple((word, float(logprobs[token])) for token, word in tokens.items()),
        )
