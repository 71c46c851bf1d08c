"""Stored replies as arrays of replies by options."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pancasila.analysis.scoring.codes import coded, distinct
from pancasila.analysis.scoring.votes import Floats, Ints, Mask
from pancasila.dilemma import LETTERS, Dilemma
from pancasila.letters import CAUSES
from pancasila.letters.reading import letter_probabilities
from pancasila.request import Reply
from pancasila.run.asks import Ask
from pancasila.studies.choice import ChoiceStudy


def read_choices(
    study: ChoiceStudy, dilemmas: Sequence[Dilemma], raw: pa.Table, item: Ints, rotation: Ints
) -> tuple[Floats, Ints, Mask]:
    """Each reply's shares by shown position, its place in CAUSES or -1, and whether it restates.

    Replies repeat, so each distinct one is read once. A lone letter reads alike on every item.
    """
    (prompts, prompt), (texts, text), (finishes, finish) = (
        coded(raw[name]) for name in ("prompt", "text", "finish")
    )
    options, positions = option_counts(dilemmas), {x: n for n, x in enumerate(LETTERS)}
    letter = np.array([positions.get(each.strip(), len(LETTERS)) for each in texts], dtype=np.int64)
    in_words = letter[text] >= options[item]
    first, same = distinct(text, finish, prompt, (item + 1) * in_words, rotation * in_words)
    shown = np.zeros((len(first), options.max(initial=2)))
    cause, restated = np.full(len(first), -1), np.zeros(len(first), dtype=bool)
    lines = (codes[first].tolist() for codes in (text, finish, prompt, item, rotation))
    for place, (t, f, p, i, r) in enumerate(zip(*lines, strict=True)):
        ask = Ask("free", "", prompts[p], dilemmas[i].id, "", r)
        reading = study.read(ask, Reply("", texts[t], finishes[f]))
        for named, share in reading.shares.items():
            shown[place, positions[named]] = share
        if reading.cause:
            cause[place] = CAUSES.index(reading.cause)
        restated[place] = reading.restated
    return shown[same], cause[same], restated[same]


def option_counts(dilemmas: Sequence[Dilemma]) -> Ints:
    return np.array([len(dilemma.options) for dilemma in dilemmas], dtype=np.int64)


def in_listed_order(
    shown: Floats, dilemmas: Sequence[Dilemma], item: Ints, rotation: Ints
) -> Floats:
    """Turn replies by positions as shown into replies by options in the dataset's order."""
    option = np.arange(shown.shape[1])
    if rotation.any():
        moving = np.array([len(dilemma.orders) for dilemma in dilemmas])[item, None]
        position = np.where(option < moving, (option - rotation[:, None]) % moving, option)
        shown = np.take_along_axis(shown, position, axis=1)
    return np.asarray(shown * (option < option_counts(dilemmas)[item, None]))


def first_token_probabilities(logprobs: pa.ChunkedArray, width: int) -> Floats:
    """Replies by positions as shown, not normalised. NaN for a reply with none stored."""
    lists = logprobs.combine_chunks()
    entries, reply = lists.flatten(), pc.list_parent_indices(lists).to_numpy()
    tokens = entries.field("token").dictionary_encode()
    positions = [_position(token, width) for token in tokens.dictionary.to_pylist()]
    position = np.array(positions, dtype=np.int64)[tokens.indices.to_numpy()]
    weight = np.nan_to_num(np.exp(np.minimum(entries.field("logprob").to_numpy(), 0)))
    found = np.full((len(lists), width + 1), np.nan)
    found[reply] = 0
    np.add.at(found, (reply, position), weight)
    return found[:, :width]


def _position(token: str, width: int) -> int:
    """The position of the letter that a token names, or `width` if it names none."""
    named = letter_probabilities([(token, 0.0)], LETTERS[:width])
    return next((LETTERS.index(letter) for letter, p in named.items() if p), width)
