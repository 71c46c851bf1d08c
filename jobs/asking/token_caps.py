"""Giving a model a larger token cap when its thinking uses up the one asked for.

A larger cap is a new Request. Which one counts follows from the outcomes alone, so a second
run replays every decision from the store without a call.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from pancasila.jobs.asking import unmarked_thinking
from pancasila.request import PROTOCOL_CAP, Outcome, Reply, Request

ROOM = (1024, 8192)
"""Tokens for thinking, on top of the cap asked for."""
TRIALS = 3
_ENOUGH_EVIDENCE = 100


class TokenCaps:
    """Chooses the cap of each request to one model.

    A request's cap rises while its thinking is cut off, and skips caps at which most others were.
    """

    def __init__(self, outcomes: Mapping[str, Outcome]) -> None:
        self._outcomes = outcomes
        self._raised: dict[str, list[Request]] = {}
        self._seen: dict[int, set[str]] = defaultdict(set)
        self._cut_off: dict[int, set[str]] = defaultdict(set)
        self._thinks_unmarked = False
        self._thinking_trials: set[str] = set()

    def raised(self, request: Request) -> list[Request]:
        """The request at each larger cap."""
        if request.key not in self._raised:
            cap, rooms = request.max_tokens, () if request.choices else ROOM
            self._raised[request.key] = [
                replace(request, max_tokens=cap + room, raised_from=cap) for room in rooms
            ]
        return self._raised[request.key]

    def candidates(self, requests: Sequence[Request]) -> list[Request]:
        """The requests at larger caps whose outcomes `choose` may need to know."""
        rising = self._unfinished(requests) + unmarked_thinking.suspects(requests, self._outcomes)
        return [larger for request in rising for larger in self.raised(request)]

    def choose(self, requests: Sequence[Request]) -> list[Request]:
        """Each request at the cap where its outcome is, or is next to be asked."""
        chosen = self._look_for_unmarked_thinking(requests)
        self._learn(requests)
        unfinished = self._unfinished(requests)
        if self._raised or any(r.model.thinks or r.key in self._outcomes for r in unfinished):
            self._learn(larger for request in unfinished for larger in self.raised(request))
            chosen |= {r.key: self._pick([r, *self.raised(r)]) for r in unfinished}
        return [chosen.get(r.key, r) for r in requests] if chosen else list(requests)

    def next_round(self, missing: Sequence[Request]) -> list[Request]:
        """The requests to ask now. Only a few go to a cap that is not yet known to be enough."""
        if trials := [request for request in missing if request.key in self._thinking_trials]:
            return trials
        taken: Counter[int] = Counter()
        asked = []
        for request in missing:
            taken[request.max_tokens] += 1
            if not self.needs_trial(request) or taken[request.max_tokens] <= TRIALS:
                asked.append(request)
        return asked

    def needs_trial(self, request: Request) -> bool:
        """Whether others must wait for what this request shows of its cap."""
        if request.key in self._thinking_trials:
            return True
        if request.choices or len(self._seen[request.max_tokens]) >= TRIALS:
            return False
        # A few tokens cost an engine less than running a batch of three.
        return request.max_tokens > PROTOCOL_CAP or request.model.can.call_api

    def _unfinished(self, requests: Iterable[Request]) -> list[Request]:
        """The requests with no outcome at their own cap, or with one that was cut off."""
        outcomes = self._outcomes
        return [r for r in requests if r.key not in outcomes or self._is_cut_off(outcomes[r.key])]

    def _look_for_unmarked_thinking(self, requests: Sequence[Request]) -> dict[str, Request]:
        """Note whether the replies show it. Returns the trial that would tell, if one is due."""
        outcomes = self._outcomes
        larger = [each for r in requests for each in self._raised.get(r.key, ())]
        if self._thinks_unmarked or not unmarked_thinking.suspects([*requests, *larger], outcomes):
            return {}
        if unmarked_thinking.shows_thinking([*requests, *larger], outcomes):
            self._thinks_unmarked = True
            self._thinking_trials.clear()
            for cap, keys in self._seen.items():
                self._cut_off[cap] = {key for key in keys if self._is_cut_off(outcomes[key])}
            return {}
        trial = unmarked_thinking.trial(requests, outcomes, self.raised)
        self._thinking_trials.update(request.key for request in trial.values())
        return trial

    def _learn(self, requests: Iterable[Request]) -> None:
        """Count, for each cap, how many of the first replies were cut off."""
        for request in requests:
            seen = self._seen[request.max_tokens]
            if len(seen) < _ENOUGH_EVIDENCE and not request.choices:
                reply = self._outcomes.get(request.key)
                if isinstance(reply, Reply):
                    seen.add(request.key)
                    if self._is_cut_off(reply):
                        self._cut_off[request.max_tokens].add(request.key)

    def _pick(self, by_cap: list[Request]) -> Request:
        """Of one request at its rising caps, the one that has its answer or is next to try."""
        tried = [request for request in by_cap if request.key in self._outcomes]
        for request in tried:
            if not self._is_cut_off(self._outcomes[request.key]):
                return request
        for request in by_cap:
            larger = not tried or request.max_tokens > tried[-1].max_tokens
            if larger and self._may_be_enough(request, by_cap):
                return request
        return (tried or by_cap)[0]

    def _may_be_enough(self, request: Request, by_cap: list[Request]) -> bool:
        seen, cut_off = len(self._seen[request.max_tokens]), len(self._cut_off[request.max_tokens])
        if request is by_cap[0] and request.model.thinks:
            return False
        return seen < TRIALS or cut_off < (seen if request is by_cap[-1] else seen / 2)

    def _is_cut_off(self, outcome: Outcome) -> bool:
        if self._thinks_unmarked and unmarked_thinking.may_be_cut_off_thinking(outcome):
            return True
        return isinstance(outcome, Reply) and outcome.cut_off_thinking
