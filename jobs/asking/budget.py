"""A hard cap on spend: the most that a call could cost is reserved before it is sent."""

import math

from pancasila.errors import InputError
from pancasila.model import canonical_json
from pancasila.request import Outcome, Reply, Request

OVER_BUDGET = "the budget cannot cover another call"
_WRAPPER_TOKENS = 32  # a provider's own framing of the message


class Budget:
    def __init__(self, usd: float | None) -> None:
        if usd is not None and not usd >= 0:
            raise InputError(f"the budget must be 0 or more dollars, not {usd}")
        self.usd = math.inf if usd is None else usd
        self.spent = 0.0
        self._reserved: dict[str, float] = {}
        self._reserved_usd = 0.0
        self._overrun: dict[str, int] = {}

    @property
    def is_capped(self) -> bool:
        return math.isfinite(self.usd)

    @property
    def may_free_up(self) -> bool:
        return bool(self._reserved)

    def reserve(self, request: Request) -> bool:
        usd = self._at_most(request)
        if usd == 0:
            return True
        if self.spent + self._reserved_usd + usd > self.usd:
            return False
        self._reserved[request.key] = usd
        self._reserved_usd += usd
        return True

    def settle(self, request: Request, outcome: Outcome) -> None:
        """Count what the call cost, or may have cost, and release the rest."""
        reserved = self._reserved.pop(request.key, 0.0)
        self._reserved_usd = self._reserved_usd - reserved if self._reserved else 0.0
        if not isinstance(outcome, Reply):
            self.spent += reserved if outcome.maybe_billed else 0
        elif outcome.input_tokens is None or outcome.output_tokens is None:
            self.spent += reserved
        else:
            self.spent += request.model.cost(outcome.input_tokens, outcome.output_tokens)
            self.learn(request, outcome)

    def learn(self, request: Request, outcome: Outcome | None) -> None:
        """A server that has billed past the cap, in this run or an earlier one, will again."""
        if (
            isinstance(outcome, Reply)
            and (overrun := (outcome.output_tokens or 0) - request.max_tokens) > 0
        ):
            shelf = request.model.shelf
            self._overrun[shelf] = max(overrun, self._overrun.get(shelf, 0))

    def _at_most(self, request: Request) -> float:
        """No tokenizer makes more tokens than there are bytes."""
        sent = request.prompt + (canonical_json(request.schema) if request.schema else "")
        output_tokens = request.max_tokens + self._overrun.get(request.model.shelf, 0)
        return request.model.cost(len(sent.encode()) + _WRAPPER_TOKENS, output_tokens)
