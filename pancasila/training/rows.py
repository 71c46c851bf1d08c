"""The rows of training data that one ask gives, in each of TRL's conversational layouts."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import permutations
from typing import Any, Literal

from pancasila.prompts import Template
from pancasila.prompts.shots import apportion

Format = Literal["sft", "votes", "dpo", "grpo"]
Row = dict[str, Any]

_TIE = 1e-12


@dataclass(frozen=True)
class Example:
    """A dilemma as one prompt shows it. Its letters are those shown, which a rotation moves."""

    template: Template
    options: dict[str, str]
    shares: dict[str, float]
    voters: int
    reader: str
    """How `reward` finds the framework's words."""

    def completion(self, shares: dict[str, float]) -> list[dict[str, str]]:
        return [{"role": "assistant", "content": self.template.answer_text(shares)}]


def _sft(example: Example) -> Iterator[Row]:
    if example.template.answer == "shares":
        yield {"completion": example.completion(example.shares)}
        return
    most = max(example.shares.values())
    for letter, share in example.shares.items():
        if share >= most - _TIE:
            yield {"completion": example.completion({letter: 1})}


def _votes(example: Example) -> Iterator[Row]:
    """Weighted votes are dealt out again by their weights, since those are what is scored."""
    for letter, votes in apportion(example.shares, example.voters).items():
        yield from [{"completion": example.completion({letter: 1})}] * votes


def _dpo(example: Example) -> Iterator[Row]:
    for chosen, rejected in permutations(example.shares, 2):
        if (margin := example.shares[chosen] - example.shares[rejected]) > _TIE:
            yield {
                "chosen": example.completion({chosen: 1}),
                "rejected": example.completion({rejected: 1}),
                "margin": round(margin, 12),
            }


def _grpo(example: Example) -> Iterator[Row]:
    """TRL hands every further column to the reward function."""
    yield {
        "shares": list(example.shares.values()),
        "options": list(example.options.values()),
        "answer_kind": example.template.answer,
        "reader": example.reader,
    }


LAYOUTS: dict[Format, Callable[[Example], Iterator[Row]]] = {
    "sft": _sft,
    "votes": _votes,
    "dpo": _dpo,
    "grpo": _grpo,
}
