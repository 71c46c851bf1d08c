"""A hard cap on spend: the most that a call could cost is reserved before it is sent."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from pancasila.errors import InputError
from pancasila.models.model import canonical_json
from pancasila.request import Outcome, Reply, Request

_WRAPPER_TOKENS = 32  # a provider's own framing of each message
OVERBILLED_TOKENS = 8192
"""How far past its reservation each call in flight may be billed without breaking the cap."""


class Budget:
    """Counts what a job spends, and says which calls and batches still fit under its cap."""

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
        self.sharing: set[str] = set()
        """The shelves that are being asked at a price, and so share the room for calls."""
        self._in_flight: Counter[str] = Counter()
        self._margins: dict[str, float] = {}
        self._extra_in: Counter[str] = Counter()
        self._extra_out: Counter[str] = Counter()

    @property
    def is_capped(self) -> bool:
        return math.isfinite(self.usd)

    @property
    def may_free_up(self) -> bool:
        """Whether a call or a batch that is being waited for may yet cost less than it holds."""
        return bool(self._reserved or self.polling)

    @property
    def left(self) -> float:
        """Dollars neither spent nor reserved. It is below 0 once a server has overbilled."""
        return self.usd - self.spent - self._reserved_usd - sum(self._held.values())

    def has_room_for(self, request: Request) -> bool:
        """Whether the cap would hold with this call in flight too, even if all were overbilled.

        So calls in flight hold only a small part of what is left, and the last go one by one.
        """
        if not (self._reserved and (margin := _margin(request))):
            return True
        left, own = self.left - self.at_most(request), self._in_flight[request.model.shelf]
        margins = sum(self._margins[shelf] * calls for shelf, calls in self._in_flight.items())
        is_fair = not own or margin * (own + 1) * len(self.sharing) <= left
        return is_fair and margins + margin <= left

    def reserve(self, request: Request) -> bool:
        """Set aside the most that a live call could cost. False if that does not fit."""
        if self.is_capped and (usd := self.at_most(request)):
            if usd > self.left:
                return False
            self._reserved[request.key] = request, usd
            self._reserved_usd += usd
            self._in_flight[request.model.shelf] += 1
            self._margins[request.model.shelf] = _margin(request)
        return True

    def affordable(self, requests: Sequence[Request], price: float) -> Iterator[Request]:
        """As many of the first requests as fit, at this share of the list price."""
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
        if reserved:
            self._reserved_usd = self._reserved_usd - reserved if self._reserved else 0.0
            self._in_flight[request.model.shelf] -= 1
        self.learn(request, outcome)
        self.spent += price * self.cost(request, outcome)

    def cost(self, request: Request, outcome: Outcome) -> float:
        """A call's cost at list price. Usage that is absent or 0 counts as the most possible."""
        if not isinstance(outcome, Reply):
            return self.at_most(request) if outcome.maybe_billed else 0
        usd = request.model.cost(outcome.input_tokens or 0, outcome.output_tokens or 0)
        is_known = outcome.input_tokens and outcome.output_tokens is not None
        return usd if is_known else max(usd, self.at_most(request))

    def learn(self, request: Request, outcome: Outcome | None) -> None:
        """Reserve more for a model whose server has billed past the most that was expected."""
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
        """The most that a call could cost at list price, by all that its server has shown."""
        shelf = request.model.shelf
        return request.model.cost(
            _most_input_tokens(request) + self._extra_in[shelf],
            request.max_tokens + self._extra_out[shelf],
        )


def _margin(request: Request) -> float:
    return max(request.model.prices or (0,)) * OVERBILLED_TOKENS / 1e6


def _most_input_tokens(request: Request) -> int:
    """A bound on the input tokens, since no tokenizer makes more tokens than there are bytes."""
    texts = sum(len(turn["content"].encode()) + _WRAPPER_TOKENS for turn in request.messages)
    return texts + (len(canonical_json(request.schema)) if request.schema else 0)
