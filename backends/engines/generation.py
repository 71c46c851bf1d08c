"""Batches of requests on a transformers network, which is left as it was found."""

import random
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
import transformers

from pancasila.backends.engines.prefixes import SharedPrefixes, left_padded
from pancasila.backends.engines.tokens import Encoder, context_length
from pancasila.models.model import Model, canonical_json
from pancasila.request import Failure, Outcome, Reply, Request

_BATCH_TOKENS = 16_384
_CACHE_BYTES_ON_CPU, _CACHE_BYTES_ON_GPU = 2**30, 2**31
_in_use = threading.Lock()  # two names may stand for one network

_Batch = list[tuple[Request, list[int]]]


class Generator:
    def __init__(self, model: Model, network: Any, tokenizer: Any) -> None:
        self._network, self._tokenizer = network, tokenizer
        self._context = context_length(model, network.config.to_dict())
        self._encoder = Encoder(model, tokenizer, self._context)
        self._stops = stop_tokens(network, tokenizer)
        on_cpu = network.device.type == "cpu"
        cache_bytes = _CACHE_BYTES_ON_CPU if on_cpu else _CACHE_BYTES_ON_GPU
        self._batch_tokens = min(_BATCH_TOKENS, cache_bytes // _cache_bytes_a_token(network))
        self._prefixes = SharedPrefixes(network, one_at_a_time=on_cpu)
        self._waiting: _Batch = []

    def step(self, new: Sequence[Request]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        for request in new:
            if isinstance(ids := self._encoder.encode(request), Failure):
                outcomes.append(ids)
            else:
                self._waiting.append((request, ids))
        if self._waiting:
            with _in_use, torch.no_grad(), _for_evaluation(self._network, self._stops):
                outcomes += self._generate(self._next_batch())
        return outcomes

    def _next_batch(self) -> _Batch:
        """The oldest that share their settings. Neighbours share the most tokens."""
        batch: _Batch = []
        rest: _Batch = []
        width, settings = 0, self._settings(*self._waiting[0])
        for request, ids in self._waiting:
            size = (len(batch) + 1) * (max(width, len(ids)) + settings[0])
            if not batch or (
                size <= self._batch_tokens and self._settings(request, ids) == settings
            ):
                batch.append((request, ids))
                width = max(width, len(ids))
            else:
                rest.append((request, ids))
        self._waiting = rest
        return batch

    def _settings(self, request: Request, ids: list[int]) -> tuple[int, tuple[str, ...]]:
        one_step = request.choices and self._encoder.forcing_tokens(request.choices)
        return 1 if one_step else min(request.max_tokens, self._context - len(ids)), request.choices

    def _generate(self, batch: _Batch) -> list[Outcome]:
        cap, choices = self._settings(*batch[0])
        prompts = [ids for _, ids in batch]
        padded, mask = left_padded(prompts, self._network.device)
        paths = [
            (*ids, *self._stops[:1])
            for ids in self._encoder.spellings(choices)
            if len(ids) == 1 or cap > 1
        ]
        chooser = _Chooser([request for request, _ in batch], padded.shape[1], paths)
        sequences = self._network.generate(
            input_ids=padded,
            attention_mask=mask,
            max_new_tokens=cap,
            logits_processor=transformers.LogitsProcessorList([chooser]),
            **self._prefixes.cache_for(prompts, cap),
        )
        said = sequences[:, padded.shape[1] :].tolist()
        return [
            self._reply(request, len(ids), said[row], cap, chooser.first_logprobs[row])
            for row, (request, ids) in enumerate(batch)
        ]

    def _reply(
        self, request: Request, input_tokens: int, ids: list[int], cap: int, logprobs: torch.Tensor
    ) -> Reply:
        end = next((at for at, token in enumerate(ids) if token in self._stops), None)
        tokens = self._encoder.single_tokens(request.logprobs)
        settings: dict[str, Any] = {"do_sample": False, "max_new_tokens": cap}
        if temperature := request.sampling_temperature:
            settings |= {"do_sample": True, "temperature": temperature, "seed": request.seed}
        return Reply(
            key=request.key,
            text=self._encoder.reply_text(request, self._tokenizer.decode(ids[:end])),
            finish="length" if end is None and not request.choices else "stop",
            finish_reason="length" if end is None else "stop",
            input_tokens=input_tokens,
            output_tokens=len(ids) if end is None else end + 1,
            served_model=request.model.id,
            sent=canonical_json(self._encoder.sent(settings)),
            departures=self._encoder.departures(request)
            + (("JSON schema not enforced",) if request.schema else ()),
            logprobs=tuple((word, float(logprobs[token])) for token, word in tokens.items()),
        )


def stop_tokens(network: Any, tokenizer: Any) -> list[int]:
    own = network.generation_config.eos_token_id
    stops = [*(own if isinstance(own, list) else [own]), tokenizer.eos_token_id]
    return [token for token in stops if token is not None]


def _cache_bytes_a_token(network: Any) -> int:
    config = network.config.get_text_config(decoder=True)
    heads = getattr(config, "num_attention_heads", 1)
    features = config.hidden_size * (getattr(config, "num_key_value_heads", None) or heads) // heads
    return int(2 * config.num_hidden_layers * features * network.dtype.itemsize)


class _Chooser:
    """Forces and samples each row. A row's own seed makes it blind to its batch, and spares
    the random state of a training loop."""

    def __init__(self, requests: list[Request], width: int, paths: list[tuple[int, ...]]) -> None:
        self._width, self._paths = width, paths
        self._sampled = [
            (row, float(request.sampling_temperature), random.Random(request.seed))
            for row, request in enumerate(requests)
            if request.sampling_temperature
        ]
        self.first_logprobs: torch.Tensor

    def __call__(self, sequences: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        if (step := sequences.shape[1] - self._width) == 0:
            self.first_logprobs = scores.log_softmax(-1)
            if self.first_logprobs.isnan().any():
                raise FloatingPointError(
                    "its outputs are NaN; training diverged, or dtype overflows"
                )
        if self._paths:
            allowed = torch.zeros_like(scores, dtype=torch.bool)
            for row, said in enumerate(sequences[:, self._width :].tolist()):
                onward = [p[step] for p in self._paths if len(p) > step and list(p[:step]) == said]
                allowed[row, onward or self._paths[0][-1]] = True
            scores = scores.masked_fill(~allowed, -torch.inf)
        for row, temperature, draws in self._sampled:
            cumulative = (scores[row] / temperature).softmax(-1).cumsum(-1)
            point = cumulative[-1:] * min(draws.random(), 1 - 1e-6)
            scores[row, torch.searchsorted(cumulative, point, right=True)] = torch.inf
        return scores


@contextmanager
def _for_evaluation(network: Any, stops: list[int]) -> Iterator[None]:
    """`generate` fills anything unset from the network's own config, a repetition penalty too."""
    modes = [(module, module.training) for module in network.modules()]
    configs = [(m, m.generation_config) for m, _ in modes if "generation_config" in vars(m)]
    greedy = transformers.GenerationConfig(
        do_sample=False, use_cache=True, eos_token_id=stops or None, pad_token_id=(*stops, 0)[0]
    )
    try:
        for module, _ in modes:
            module.training = False
        for module, _ in configs:
            module.generation_config = greedy
        yield
    finally:
        for module, training in modes:
            module.training = training
        for module, config in configs:
            module.generation_config = config
