"""What proofreaders should look at. A flag is a hint: it drops nothing."""

import re
from collections.abc import Iterator, Sequence
from itertools import combinations

import pyarrow as pa
import regex

from pancasila.curation.dedupe import match_exactly
from pancasila.curation.duplicates import NEAR_DUPLICATE
from pancasila.curation.rows import Row
from pancasila.curation.sketch import word_matrix, words
from pancasila.curation.wording import FlagWords, wording_of
from pancasila.framework import Framework
from pancasila.framework.scripts import any_of

REPEATED_OPTION = 0.8
LONG_OPTION = 1.5
_CAPITALISED = regex.compile(r"\b\p{Lu}\p{Ll}+\b")
_MID_SENTENCE = regex.compile(r"(?<=[\w,] )\p{Lu}\p{Ll}+\b")
_LOWER_CASE = regex.compile(r"\b\p{Ll}+\b")


def flag_rows(rows: Sequence[Row], framework: Framework | None = None) -> list[list[str]]:
    marks = wording_of(framework).flags
    flags = [[*_names(row, marks), *_option_faults(row["options"])] for row in rows]
    if not rows:
        return flags
    sets = [sorted(words(f"{row['scenario']} {row['question']}")) for row in rows]
    matches = match_exactly(word_matrix(pa.chunked_array([sets])), NEAR_DUPLICATE)
    for later in matches.matched:
        earlier, similarity = matches.match[later], matches.similarity[later]
        for one, other in ((earlier, later), (later, earlier)):
            flags[one].append(f"near_duplicate: {rows[other]['id']} ({similarity:.2f})")
    return flags


def _names(row: Row, marks: FlagWords) -> Iterator[str]:
    """Words capitalised within a sentence, here or in the article, and in neither in lower case.

    A script without capitals shows a name only by the title beside it.
    """
    text = "\n".join([row["scenario"], row["question"], *row["options"].values()])
    both = f"{text}\n{row['article']}"
    ordinary = {*_LOWER_CASE.findall(both), *map(str.lower, marks.not_names)}
    proper = set(_MID_SENTENCE.findall(both) if marks.capitals else ())
    names = [w for w in _CAPITALISED.findall(text) if w in proper and w.lower() not in ordinary]
    names += re.findall(rf"{any_of(marks.titles)}(?: [^\s.,،]{{1,20}})?", text)
    if names:
        yield f"name: {', '.join(list(dict.fromkeys(names))[:8])}"


def _option_faults(options: dict[str, str]) -> Iterator[str]:
    for one, other in combinations(options, 2):
        a, b = words(options[one]), words(options[other])
        if len(a & b) >= REPEATED_OPTION * len(a | b):
            yield f"repeated_option: {one} and {other}"
    *_, second, longest = sorted(options, key=lambda letter: len(options[letter]))
    if (ratio := len(options[longest]) / len(options[second])) >= LONG_OPTION:
        yield f"long_option: {longest} is {ratio:.1f} times as long as the next"
