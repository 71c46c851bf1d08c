"""Whether a job's API calls need more than one core, from their number and the stated limits."""

import os
from collections import defaultdict
from collections.abc import Sequence

from pancasila.backends.apis.limits import least_seconds
from pancasila.jobs.asking.queue import ModelQueue
from pancasila.models.provider import Served

WORTH_STARTING_RAY_S = 20
"""The work for one core from which more cores repay the start of Ray and its actors."""
_CPU_S_AN_SDK_CALL = 0.001
_FULL_CORE = 0.8


def needs_more_cores(queues: Sequence[ModelQueue]) -> bool:
    """Whether one core, and not the limits, would set the pace for long enough to matter.

    Only calls through an SDK count: the thin transport's cost about as much as handing them to an
    actor would. Each model is asked by one process, so a single model gains nothing.
    """
    by_sdk = [queue for queue in queues if not queue.model.provider.is_own_server]
    if len(by_sdk) < 2 or (os.cpu_count() or 1) < 2:
        return False
    cpu_s = _CPU_S_AN_SDK_CALL * sum(queue.expected for queue in by_sdk)
    return cpu_s > max(WORTH_STARTING_RAY_S, _FULL_CORE * _seconds_under_limits(queues))


def _seconds_under_limits(queues: Sequence[ModelQueue]) -> float:
    """The least time that the slowest limit allows. A first guess counts where none is stated."""
    by_provider = defaultdict(list)
    for queue in queues:
        by_provider[queue.model.provider.name].append(queue)
    times = [_seconds_under(queue.model, [queue]) for queue in queues]
    for own in by_provider.values():
        provider = own[0].model.provider
        times.append(_seconds_under(provider, own))
        if provider.first_rpm and not provider.rpm:
            times.append(60 * sum(q.expected for q in own if not q.model.rpm) / provider.first_rpm)
    return max(times)


def _seconds_under(limits: Served, queues: Sequence[ModelQueue]) -> float:
    requests, tokens = sum(q.expected for q in queues), sum(q.expected_tokens for q in queues)
    return least_seconds(limits, requests, tokens)
