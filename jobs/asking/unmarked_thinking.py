"""Telling a model whose server hides the start of its thinking from one that writes junk.

A chat template may itself open a thought. A server without a reasoning parser, as vLLM's is by
default, then returns the thinking as plain text, and only a closing tag shows what it was.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence

from pancasila.request import Failure, Outcome, Reply, Request
from pancasila.thinking import closes_unopened_thought, strip_thinking

_OPENS_WITH_A_CHOICE = re.compile(r"\W*[A-Z](?:[.:)*\n]|$)")


def may_be_cut_off_thinking(outcome: Outcome | None) -> bool:
    """Whether the cap cut off a text that has neither a thinking tag nor an answer in front."""
    return (
        isinstance(outcome, Reply)
        and outcome.finish == "length"
        and bool(outcome.text)
        and strip_thinking(outcome.text) == outcome.text.strip()
        and not _OPENS_WITH_A_CHOICE.match(outcome.text)
    )


def suspects(requests: Sequence[Request], outcomes: Mapping[str, Outcome]) -> list[Request]:
    """The requests to one model whose replies may be unmarked thinking that was cut off."""
    if not (requests and _may_lack_a_parser(requests[0])):
        return []
    return [r for r in requests if may_be_cut_off_thinking(outcomes.get(r.key)) and not r.choices]


def shows_thinking(requests: Iterable[Request], outcomes: Mapping[str, Outcome]) -> bool:
    """Whether the reply to any of these ends a thought that it never began."""
    replies = (outcomes.get(request.key) for request in requests if _may_lack_a_parser(request))
    return any(isinstance(each, Reply) and closes_unopened_thought(each.text) for each in replies)


def trial(
    requests: Sequence[Request],
    outcomes: Mapping[str, Outcome],
    raised: Callable[[Request], list[Request]],
) -> dict[str, Request]:
    """One request at a larger cap, by its original's key, if every reply so far is suspect.

    Empty once a larger cap has let a reply end, or the largest has not, or the server refuses it.
    """
    cut_off = suspects(requests, outcomes)
    replies = (outcomes.get(request.key) for request in requests)
    if not cut_off or any(isinstance(each, Reply) and each.finish == "stop" for each in replies):
        return {}
    if not all(_next_cap(raised(request), outcomes) for request in cut_off):
        return {}
    larger = _next_cap(raised(cut_off[0]), outcomes)
    return {cut_off[0].key: larger} if larger else {}


def _next_cap(by_cap: list[Request], outcomes: Mapping[str, Outcome]) -> Request | None:
    """The first of these that has no reply yet, while the smaller ones were cut off."""
    for request in by_cap:
        outcome = outcomes.get(request.key)
        if not isinstance(outcome, Reply):
            return None if isinstance(outcome, Failure) and outcome.rejected else request
        if outcome.finish != "length":
            break
    return None


def _may_lack_a_parser(request: Request) -> bool:
    provider = request.model.provider
    return provider.api == "openai" and provider.self_hosted is not False
