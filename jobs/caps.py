"""Finding the token cap that a model needs, when its thinking uses up the one asked for.

A larger cap is a new Request, and the trials are stored like any other, so a second run
replays the decision without a call.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import islice

from pancasila.request import Outcome, Reply, Request

LADDER = (0, 1024, 8192)
"""Tokens of room for thinking, on top of the cap asked for."""
TRIALS = 3


def with_room(requests: Sequence[Request], room: int) -> Sequence[Request]:
    return [_raised(request, room) for request in requests]


def as_stored(requests: Sequence[Request], known: Mapping[str, Outcome]) -> Sequence[Request]:
    """The requests with the cap that the known outcomes point to."""
    return with_room(requests, choose_room(requests, known)[0])


def choose_room(requests: Sequence[Request], known: Mapping[str, Outcome]) -> tuple[int, bool]:
    """A rung, and whether it is settled. If not, ask its trials and choose again."""
    first = requests[0]
    rungs = LADDER[:1] if first.choices else LADDER[1:] if first.model.thinks else LADDER
    if known and len(requests) > 2 * TRIALS:
        for room in rungs:  # more replies than trials leave: an edited trial must not move the cap
            later = (_raised(request, room).key for request in islice(requests, TRIALS, None))
            answered = (key for key in later if isinstance(known.get(key), Reply))
            if next(islice(answered, TRIALS, None), None):
                return room, True
    cut_off = {}
    for room in rungs:
        trials = [known.get(request.key) for request in with_room(requests[:TRIALS], room)]
        if None in trials:
            return room, False
        replies = [outcome for outcome in trials if isinstance(outcome, Reply)]
        cut_off[room] = sum(reply.cut_off_thinking for reply in replies)
        # Three trials say little about the longest thought, so leave as much room again.
        longest = max((reply.output_tokens or 0 for reply in replies), default=0)
        if not cut_off[room] and (room == 0 or longest <= first.max_tokens + room / 2):
            return room, True
    helped = cut_off[rungs[-1]] < min(TRIALS, len(requests))
    return rungs[-1] if helped else rungs[0], True


def _raised(request: Request, room: int) -> Request:
    cap = request.max_tokens
    return replace(request, max_tokens=cap + room, raised_from=cap) if room else request
