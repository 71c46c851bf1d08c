"""A hard cap on spend: the most that a call could cost is reserved before it is sent."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from pancasila.errors import InputError
from pancasila.models.model import canonical_json
from pancasila.request import Outcome, Reply, Request

_WRAPPER_TOKENS = 32  # a provider's own framing of each message


class Budget:
    def __init__(self, usd: float | None) -> None:
        if usd is not None and not usd >= 0:
            raise InputError(f"the budget must be 0 or more dollars, not {usd}")
        self.usd = math.inf if usd is None else usd
        self.spent = 0.0
        self._reserved: dict[str, tuple[Request, float]] = {}
        self._reserved_usd = 0.0
        self._held: dict[str, float] = {}
        self.polling: set[str] = set()
        """The shelves whose batches are being waited for, and so will give money back."""
        self._extra_in: Counter[str] = Counter()
        self._extra_out: Counter[str] = Counter()

    @property
    def is_capped(self) -> bool:
        return math.isfinite(self.usd)

    @property
    def may_free_up(self) -> bool:
        return bool(self._reserved or self.polling)

    @property
    def left(self) -> float:
        """Below 0 once a server turns out to bill more than was reserved."""
        return self.usd - self.spent - self._reserved_usd - sum(self._held.values())

    def reserve(self, request: Request) -> bool:
        if self.is_capped and (usd := self.at_most(request)):
            if usd > self.left:
                return False
            self._reserved[request.key] = request, usd
            self._reserved_usd += usd
        return True

    def affordable(self, requests: Sequence[Request], price: float) -> Iterator[Request]:
        """The first ones, at this share of the list price."""
        left = self.left
        for request in requests:
            if (left := left - price * self.at_most(request)) < 0:
                return
            yield request

    def hold(self, batch: str, usd: float) -> None:
        """Reserve for a batch, even past the cap: it may be an earlier command's."""
        self._held[batch] = usd

    def count(self, request: Request, outcome: Outcome, price: float = 1) -> None:
        """Count what the call cost, or may have cost, and release the rest."""
        _, reserved = self._reserved.pop(request.key, (request, 0.0))
        self._reserved_usd = self._reserved_usd - reserved if self._reserved else 0.0
        self.learn(request, outcome)
        self.spent += price * self.cost(request, outcome)

    def cost(self, request: Request, outcome: Outcome) -> float:
        """No call is free, so usage that is absent or 0 counts as the most it could be."""
        if not isinstance(outcome, Reply):
            return self.at_most(request) if outcome.maybe_billed else 0
        usd = request.model.cost(outcome.input_tokens or 0, outcome.output_tokens or 0)
        is_known = outcome.input_tokens and outcome.output_tokens is not None
        return usd if is_known else max(usd, self.at_most(request))

    def learn(self, request: Request, outcome: Outcome | None) -> None:
        """A server that has billed past the most expected, now or in an earlier run, will again."""
        if not (self.is_capped and isinstance(outcome, Reply)):
            return
        shelf = request.model.shelf
        extra_in = (outcome.input_tokens or 0) - _most_input_tokens(request)
        extra_out = (outcome.output_tokens or 0) - request.max_tokens
        if extra_in > self._extra_in[shelf] or extra_out > self._extra_out[shelf]:
            self._extra_in[shelf] = max(extra_in, self._extra_in[shelf])
            self._extra_out[shelf] = max(extra_out, self._extra_out[shelf])
            self._reserved = {k: (r, self.at_most(r)) for k, (r, _) in self._reserved.items()}
            self._reserved_usd = sum(usd for _, usd in self._reserved.values())

    def at_most(self, request: Request) -> float:
        shelf = request.model.shelf
        return request.model.cost(
            _most_input_tokens(request) + self._extra_in[shelf],
            request.max_tokens + self._extra_out[shelf],
        )


def _most_input_tokens(request: Request) -> int:
    """No tokenizer makes more tokens than there are bytes."""
    texts = sum(len(turn["content"].encode()) + _WRAPPER_TOKENS for turn in request.messages)
    return texts + (len(canonical_json(request.schema)) if request.schema else 0)
