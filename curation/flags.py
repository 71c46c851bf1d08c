"""What proofreaders should look at. A flag is a hint: it drops nothing."""

import re
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import combinations

import pyarrow as pa
import regex

from pancasila.curation.dedupe import match_exactly
from pancasila.curation.duplicates import NEAR_DUPLICATE
from pancasila.curation.rows import Row
from pancasila.curation.sketch import word_matrix, words
from pancasila.curation.wording import FILE, FlagWords, wording_of
from pancasila.dilemma import Dilemma
from pancasila.framework import Framework, load_framework
from pancasila.framework.scripts import any_of

REPEATED_OPTION = 0.8
LONG_OPTION = 1.5
_CAPITALISED = regex.compile(r"\b\p{Lu}\p{Ll}+\b")
_MID_SENTENCE = regex.compile(r"(?<=[\w,] )\p{Lu}\p{Ll}+\b")
_LOWER_CASE = regex.compile(r"\b\p{Ll}+\b")

_Flag = tuple[str, str]
"""A kind, and the detail."""


def flag_rows(rows: Sequence[Row], framework: Framework | None = None) -> list[list[str]]:
    """The flags of each candidate that a model wrote, as "kind: detail"."""
    marks = wording_of(framework).flags
    flags = []
    for row in rows:
        texts = row["scenario"], row["question"], *row["options"].values()
        found = *_names(texts, row["article"], marks), *_option_faults(row["options"])
        flags.append([f"{kind}: {detail}" for kind, detail in found])
    if not rows:
        return flags
    sets = [sorted(words(f"{row['scenario']} {row['question']}")) for row in rows]
    matches = match_exactly(word_matrix(pa.chunked_array([sets])), NEAR_DUPLICATE)
    for later in matches.matched:
        earlier, similarity = matches.match[later], matches.similarity[later]
        for one, other in ((earlier, later), (later, earlier)):
            flags[one].append(f"near_duplicate: {rows[other]['id']} ({similarity:.2f})")
    return flags


def flag_dilemmas(
    dilemmas: Sequence[Dilemma], framework: Framework | None = None
) -> list[dict[str, str]]:
    """The same flags on a finished dataset, by kind, but for near-duplicates.

    Added options are left out, and so are those that every item shares, such as "yes" and "no".
    """
    marks = wording_of(framework).flags if FILE in load_framework(framework).files else FlagWords()
    is_fixed = len(dilemmas) > 1 and len({frozenset(d.options.values()) for d in dilemmas}) == 1

    def flags(d: Dilemma) -> Iterator[_Flag]:
        options = {} if is_fixed else dict(list(d.options.items())[: len(d.orders)])
        yield from _names((d.scenario or "", d.question, *options.values()), "", marks)
        if len(options) > 1:
            yield from _option_faults(options)
        if d.lists_own_options:
            yield "lists_options", "in its own text"

    return [dict(flags(dilemma)) for dilemma in dilemmas]


def _names(texts: Sequence[str], article: str, marks: FlagWords) -> Iterator[_Flag]:
    """Find words capitalised within a sentence, here or in the article, and never in lower case.

    A script without capitals shows a name only by the title beside it.
    """
    text = "\n".join(texts)
    both = f"{text}\n{article}"
    names = []
    if proper := set(_MID_SENTENCE.findall(both) if marks.capitals else ()):
        ordinary = {*_LOWER_CASE.findall(both), *map(str.lower, marks.not_names)}
        names = [w for w in _CAPITALISED.findall(text) if w in proper and w.lower() not in ordinary]
    names += _after_title(tuple(marks.titles)).findall(text)
    if names:
        yield "name", ", ".join(list(dict.fromkeys(names))[:8])


@cache
def _after_title(titles: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile(rf"{any_of(titles)}(?: [^\s.,،]{{1,20}})?")


def _option_faults(options: dict[str, str]) -> Iterator[_Flag]:
    worded = {letter: words(text) or {text} for letter, text in options.items()}
    for (one, a), (other, b) in combinations(worded.items(), 2):
        if len(a & b) >= REPEATED_OPTION * len(a | b):
            yield "repeated_option", f"{one} and {other}"
    *_, second, longest = sorted(options, key=lambda letter: len(options[letter]))
    if (ratio := len(options[longest]) / len(options[second])) >= LONG_OPTION:
        yield "long_option", f"{longest} is {ratio:.1f} times as long as the next"
