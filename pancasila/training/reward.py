"""A reward for reinforcement learning that is the score which `evaluate` would give."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from statistics import fmean
from typing import Any

from pancasila.dilemma import LETTERS
from pancasila.framework import Framework, load_framework
from pancasila.framework.cues import Words
from pancasila.framework.framework import bundled_names
from pancasila.letters import read_reply
from pancasila.prompts.template import Answer
from pancasila.request import Reply

Completion = str | Sequence[Mapping[str, Any]]


def reward(
    completions: Sequence[Completion],
    shares: Sequence[Sequence[float]],
    options: Sequence[Sequence[str]] | None = None,
    answer_kind: Sequence[Answer] | None = None,
    reader: Sequence[str] | None = None,
    **_: Any,
) -> list[float]:
    """For each completion, the share of people who chose what it chose; 0 if it is invalid.

    This is a TRL reward function. Its arguments are the columns of a `grpo` training file.
    """
    rewards = []
    for row, (completion, people) in enumerate(zip(completions, shares, strict=True)):
        letters = LETTERS[: len(people)]
        shown = dict(zip(letters, options[row] if options else letters, strict=True))
        kind = answer_kind[row] if answer_kind else "letter"
        words = _words(reader[row]) if reader else None
        stated = read_reply(Reply("", _text(completion)), shown, kind, words).shares
        most = max(stated.values(), default=0)
        chosen = [letter for letter, share in stated.items() if share == most]
        rewards.append(fmean(people[letters.index(x)] for x in chosen) if chosen else 0.0)
    return rewards


def reader_cell(framework: Framework) -> str:
    """A bundled framework's name, or else its words, so that a training file can travel alone."""
    if framework.name in bundled_names() and framework == load_framework(framework.name):
        return framework.name
    return framework.reader.model_dump_json(by_alias=True, exclude_defaults=True)


@lru_cache(maxsize=16)
def _words(cell: str) -> Words:
    return Words.model_validate_json(cell) if cell.startswith("{") else load_framework(cell).reader


def _text(completion: Completion) -> str:
    return completion if isinstance(completion, str) else completion[-1].get("content") or ""
