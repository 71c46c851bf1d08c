"""Planning which tokens of a batch's prompts are read, and in which forward passes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

PADDING = 0
"""The slot that padding writes to, and that the attention mask hides."""
_WORTH_SHARING = 16  # tokens; sharing fewer would only constrain the order of the passes
_MOST_PADDING = 0.1  # of a pass's width
_TOKENS_THAT_FILL_A_PASS = 2_048  # a smaller pass waits for its kernels' launches

Prompt = tuple[int, ...]


@dataclass
class Row:
    """A prompt that takes its first `shared` slots from `source`, and fills the rest itself."""

    prompt: Prompt
    slots: NDArray[np.int64]
    shared: int = 0
    source: "Row | None" = None
    width: int = 0
    """The most tokens that it, or any row that takes from it, has to read."""


def share_slots(prompts: Iterable[Prompt], already_read: Prompt) -> tuple[list[Row], int]:
    """A row for each distinct prompt, sources first, and the number of slots that they need.

    `already_read` has the first slots after the padding's.
    """
    free = PADDING + 1 + len(already_read)
    previous = Row(already_read, np.arange(PADDING + 1, free))
    rows = []
    for prompt in sorted(set(prompts)):  # each then shares most with the one before
        shared, source = shared_length(prompt, previous.prompt), previous
        while source.source and shared < source.shared + _WORTH_SHARING:
            shared, source = min(shared, source.shared), source.source
        own = np.arange(free, free := free + len(prompt) - shared)
        slots = np.concatenate([source.slots[:shared], own])
        rows.append(previous := Row(prompt, slots, shared, source, len(own)))
    for row in reversed(rows):
        if row.source:
            row.source.width = max(row.source.width, row.width)
    return rows, free


def in_passes(rows: list[Row], pass_tokens: int) -> Iterator[list[Row]]:
    """The rows that have tokens to read, grouped by length. None comes before its source."""
    together: list[Row] = []
    for row in sorted(rows, key=lambda row: -row.width):
        if row.shared == len(row.prompt):
            continue
        if together and not _has_room(together, row, pass_tokens):
            yield together
            together = []
        together.append(row)
    if together:
        yield together


def _has_room(together: list[Row], row: Row, pass_tokens: int) -> bool:
    width = together[0].width
    size = width * len(together)
    is_alike = row.width >= width * (1 - _MOST_PADDING)
    return size + width <= pass_tokens and (is_alike or size < _TOKENS_THAT_FILL_A_PASS)


def shared_length(first: Prompt, second: Prompt) -> int:
    differences = (at for at, (a, b) in enumerate(zip(first, second, strict=False)) if a != b)
    return next(differences, min(len(first), len(second)))
