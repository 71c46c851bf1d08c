"""Giving a model a larger token cap when its thinking uses up the one asked for.

A larger cap is a new Request. Which one counts follows from the outcomes alone, so a second
run replays every decision from the store without a call.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from pancasila.request import Outcome, Reply, Request

ROOM = (1024, 8192)
"""Tokens for thinking, on top of the cap asked for."""
TRIALS = 3
_ENOUGH_EVIDENCE = 100


class Ladder:
    """One model's. A request climbs while it is cut off, and skips caps that mostly are."""

    def __init__(self, known: Mapping[str, Outcome]) -> None:
        self._known = known
        self._ever_cut_off = any(map(_is_cut_off, known.values()))
        self._seen: dict[int, set[str]] = defaultdict(set)
        self._cut_off: dict[int, set[str]] = defaultdict(set)

    def note(self, outcome: Outcome) -> None:
        self._ever_cut_off = self._ever_cut_off or _is_cut_off(outcome)

    def settle(self, requests: Sequence[Request]) -> list[Request]:
        """Each request at the cap where its outcome is, or is next to be asked."""
        if not (self._ever_cut_off or requests[0].model.thinks):
            self._learn(requests)
            return list(requests)
        climbs = [_rungs(request) for request in requests]
        self._learn(rung for rungs in climbs for rung in rungs)
        return [self._pick(rungs) for rungs in climbs]

    def next_round(self, missing: Iterable[Request]) -> list[Request]:
        """Only a few go to a cap that has not yet shown whether it is enough."""
        taken: Counter[int] = Counter()
        asked = []
        for request in missing:
            cap = request.max_tokens
            taken[cap] += 1
            if request.choices or len(self._seen[cap]) >= TRIALS or taken[cap] <= TRIALS:
                asked.append(request)
        return asked

    def _learn(self, requests: Iterable[Request]) -> None:
        for request in requests:
            seen = self._seen[request.max_tokens]
            if len(seen) < _ENOUGH_EVIDENCE and not request.choices:
                reply = self._known.get(request.key)
                if isinstance(reply, Reply):
                    seen.add(request.key)
                    if reply.cut_off_thinking:
                        self._cut_off[request.max_tokens].add(request.key)

    def _pick(self, rungs: list[Request]) -> Request:
        tried = [rung for rung in rungs if rung.key in self._known]
        for rung in tried:
            if not _is_cut_off(self._known[rung.key]):
                return rung
        for rung in rungs:
            higher = not tried or rung.max_tokens > tried[-1].max_tokens
            if higher and self._may_do(rung, rungs):
                return rung
        return (tried or rungs)[0]

    def _may_do(self, rung: Request, rungs: list[Request]) -> bool:
        seen, cut_off = len(self._seen[rung.max_tokens]), len(self._cut_off[rung.max_tokens])
        if rung is rungs[0] and rung.model.thinks:
            return False
        return seen < TRIALS or cut_off < (seen if rung is rungs[-1] else seen / 2)


def _rungs(request: Request) -> list[Request]:
    cap = request.max_tokens
    rooms = () if request.choices else ROOM
    return [request, *(replace(request, max_tokens=cap + room, raised_from=cap) for room in rooms)]


def _is_cut_off(outcome: Outcome) -> bool:
    return isinstance(outcome, Reply) and outcome.cut_off_thinking
