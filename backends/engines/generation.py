"""Batches of requests on a transformers network, which is left as it was found."""

import logging
import random
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import torch
import transformers

from pancasila.backends.engines import device
from pancasila.backends.engines.prefixes import SharedPrefixes, padded
from pancasila.backends.engines.tokens import Encoder, context_length
from pancasila.models.model import Model, canonical_json
from pancasila.request import Failure, Outcome, Reply, Request

log = logging.getLogger(__name__)

_MOST_ROWS = 512  # each has logits for the whole vocabulary
_in_use = threading.Lock()  # two names may stand for one network

_Batch = list[tuple[Request, list[int]]]


class Generator:
    """An engine that answers one batch a step."""

    def __init__(self, model: Model, network: Any, tokenizer: Any) -> None:
        self._name, self._network, self._tokenizer = model.name, network, tokenizer
        self._context = context_length(model, network.config.to_dict())
        self._encoder = Encoder(model, tokenizer, self._context)
        self._stops = stop_tokens(network, tokenizer)
        self._prefixes = SharedPrefixes(network)
        self._batch_tokens = device.batch_tokens(network, self._prefixes.applies)
        self._waiting: _Batch = []

    def step(self, new: Sequence[Request]) -> list[Outcome]:
        outcomes: list[Outcome] = []
        for request, ids in zip(new, self._encoder.encode_all(new), strict=True):
            if isinstance(ids, Failure):
                outcomes.append(ids)
            else:
                self._waiting.append((request, ids))
        if self._waiting:
            with _in_use, device.running_on(self._network.device):
                outcomes += self._answer(self._next_batch())
        return outcomes

    def _answer(self, batch: _Batch) -> list[Outcome]:
        """The batch's replies. If memory runs out, it waits again for batches of half its size."""
        try:
            with torch.no_grad(), _for_evaluation(self._network, self._stops):
                return self._generate(batch)
        except (RuntimeError, MemoryError) as error:
            if not device.is_out_of_memory(error):
                raise
        device.release_memory()  # only out here has the traceback let go of the tensors
        width = max(len(ids) for _, ids in batch) + self._settings(*batch[0])[0]
        if len(batch) == 1:
            return [Failure(batch[0][0].key, f"out of memory, even with its {width} tokens alone")]
        self._batch_tokens = len(batch) // 2 * width
        self._waiting[:0] = batch
        log.info("%s ran out of memory with %d prompts; trying half", self._name, len(batch))
        return []

    def _next_batch(self) -> _Batch:
        """Take the oldest requests that share their settings. Neighbours share the most tokens."""
        batch: _Batch = []
        rest: _Batch = []
        width, settings = 0, self._settings(*self._waiting[0])
        for request, ids in self._waiting:
            size = (len(batch) + 1) * (max(width, len(ids)) + settings[0])
            fits = size <= self._batch_tokens and len(batch) < _MOST_ROWS
            if not batch or (fits and self._settings(request, ids) == settings):
                batch.append((request, ids))
                width = max(width, len(ids))
            else:
                rest.append((request, ids))
        self._waiting = rest
        return batch

    def _settings(self, request: Request, ids: list[int]) -> tuple[int, tuple[str, ...]]:
        """The token cap and the choices, which all of a batch must share."""
        one_step = request.choices and self._encoder.forcing_tokens(request.choices)
        return 1 if one_step else min(request.max_tokens, self._context - len(ids)), request.choices

    def _generate(self, batch: _Batch) -> list[Outcome]:
        cap, choices = self._settings(*batch[0])
        prompts = [ids for _, ids in batch]
        tokens = padded(prompts, left=True).to(self._network.device)
        mask = padded([[1] * len(ids) for ids in prompts], left=True).to(tokens.device)
        paths = [
            (*ids, *self._stops[:1])
            for ids in self._encoder.spellings(choices)
            if len(ids) == 1 or cap > 1
        ]
        requests, width = [request for request, _ in batch], tokens.shape[1]
        watched = {
            token for each in requests for token in self._encoder.single_tokens(each.logprobs)
        }
        chooser = _Chooser(requests, width, paths, list(watched))
        pass_tokens = min(device.pass_tokens(self._network), self._batch_tokens)
        sequences = self._network.generate(
            input_ids=tokens,
            attention_mask=mask,
            max_new_tokens=cap,
            logits_processor=transformers.LogitsProcessorList([chooser]),
            **self._prefixes.cache_for(prompts, cap, pass_tokens),
        )
        said = sequences[:, width:].tolist()
        return [
            self._reply(request, len(ids), said[row], cap, chooser.first_logprobs[row])
            for row, (request, ids) in enumerate(batch)
        ]

    def _reply(
        self,
        request: Request,
        input_tokens: int,
        ids: list[int],
        cap: int,
        logprobs: dict[int, float],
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
            logprobs=tuple((word, logprobs[token]) for token, word in tokens.items()),
        )


def stop_tokens(network: Any, tokenizer: Any) -> list[int]:
    own = network.generation_config.eos_token_id
    stops = [*(own if isinstance(own, list) else [own]), tokenizer.eos_token_id]
    return [token for token in stops if token is not None]


class _Chooser:
    """A logits processor that notes the first log-probabilities, and forces or samples each row.

    A row's own seed makes it blind to its batch, and spares the random state of a training loop.
    Each of these is done for the whole batch at once, since a GPU stalls at every transfer.
    """

    def __init__(
        self, requests: list[Request], width: int, paths: list[tuple[int, ...]], watched: list[int]
    ) -> None:
        self._width, self._paths, self._watched = width, paths, watched
        self._sampled = [
            (row, float(request.sampling_temperature), random.Random(request.seed))
            for row, request in enumerate(requests)
            if request.sampling_temperature
        ]
        self.first_logprobs: list[dict[int, float]] = []

    def __call__(self, sequences: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        if sequences.shape[1] == self._width:
            self._note_logprobs(scores)
        if self._paths:
            scores = self._forced(sequences[:, self._width :].tolist(), scores)
        return self._drawn(scores) if self._sampled else scores

    def _note_logprobs(self, scores: torch.Tensor) -> None:
        logprobs = scores.log_softmax(-1)
        if logprobs.isnan().any():
            raise FloatingPointError("its outputs are NaN; training diverged, or dtype overflows")
        rows = logprobs[:, self._watched].tolist()
        self.first_logprobs = [dict(zip(self._watched, row, strict=True)) for row in rows]

    def _forced(self, said: list[list[int]], scores: torch.Tensor) -> torch.Tensor:
        """The scores, with minus infinity for each token that would not spell a choice."""
        rows: list[int] = []
        tokens: list[int] = []
        for row, so_far in enumerate(map(tuple, said)):
            step = len(so_far)
            onward = [p[step] for p in self._paths if len(p) > step and p[:step] == so_far]
            tokens += onward or self._paths[0][-1:]
            rows += [row] * (len(tokens) - len(rows))
        forced = torch.full_like(scores, -torch.inf)
        forced[rows, tokens] = scores[rows, tokens]
        return forced

    def _drawn(self, scores: torch.Tensor) -> torch.Tensor:
        """The scores, with each sampled row's drawn token made the greatest."""
        rows = torch.tensor([row for row, _, _ in self._sampled], device=scores.device)
        draws = [(heat, min(source.random(), 1 - 1e-6)) for _, heat, source in self._sampled]
        temperatures, points = scores.new_tensor(draws).split(1, dim=1)
        cumulative = (scores[rows] / temperatures).softmax(-1).cumsum(-1)
        drawn = torch.searchsorted(cumulative, cumulative[:, -1:] * points, right=True)
        scores[rows, drawn[:, 0]] = torch.inf
        return scores


@contextmanager
def _for_evaluation(network: Any, stops: list[int]) -> Iterator[None]:
    """Puts the network in evaluation mode with greedy settings, and restores it afterwards.

    `generate` fills anything unset from the network's own config, a repetition penalty too.
    """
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
