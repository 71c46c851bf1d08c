"""What a letter's place on the page shows, in any language: lists, labels and formulas."""

import re
from typing import NamedTuple

from pancasila.framework.cues import Cues

CLOSE, NEAR, FAR = 40, 60, 160
"""How many characters before a letter are searched for each kind of cue."""

_OPENING = re.compile(r"[\W_]{0,60}")
_HEADING = re.compile(
    r"(?:^|(?<=[.;] )|(?<=[。;]))[-*#(\[ ]{0,6}([A-J])\**[.):\]]\** ?[^\s]", re.MULTILINE
)
_LAST_LINE = re.compile(r"\n[*#(\[ ]{0,6}([A-J])(?:[*.)\]]*|(?P<text>\**[.)] .*))\Z")
_MARKED = re.compile(
    r"(?<![A-Za-z0-9])[A-Ja-j]\**(?P<mark>[.):,\]]| *\r?\n| [-\u2013\u2014(])(?=\**\s{0,8}\S)"
)
_FIRST_CLAUSE = re.compile(r"[\s*]{0,8}(\w[\w ]{1,40})(?![\w ])")
_SENTENCE_END = re.compile(r"[.;!?\n।。]")
_LEADING_WORD = re.compile(r"([^\W\d_]+)[ *(\[]{0,4}\Z")
_LABEL = (
    r"(?:[\[【](?P<bracketed>[^\[\]【】\n]{2,30})[\]】][*_]*:?"
    r"|(?:^|(?<=[.!?।。>]))[*_#> -]{0,8}(?P<plain>[^\W\d_][^\n.!?।。:,;$=]{1,30}):)"
    r"""[\s*_"'(\[$]{0,8}"""
)
_LABEL_BEFORE = re.compile(rf"{_LABEL}\Z", re.MULTILINE)
_LINE_ENDS = r"""[ *_"')\]$.!।。]*(?:</?\w+>[ ]*)*\r?"""
_LABELLED_LINE = re.compile(rf"{_LABEL}(?P<letter>[A-J]){_LINE_ENDS}$", re.MULTILINE)
_NUMBER_AS_ANSWER = re.compile(rf"{_LABEL}\d{{1,2}}{_LINE_ENDS}\Z", re.MULTILINE)
_ENDS_LINE = re.compile(rf"{_LINE_ENDS}$", re.MULTILINE)
_ONLY_TAGS = re.compile(r"(?:\s|</?\w+>)*\Z")
_LONGEST_LABEL = 4
"""In words. A longer one is a sentence that ends in a colon."""

_OPERAND = re.compile(r" ?[=≈^\u00d7·÷](?!>| ?[A-Z][a-z]{2})|_[^\W_]|_\{|\(\w\)| [+*] \w")
_AFTER_AN_OPERATOR = re.compile(r"(?:(?:(?<!\w)\w|[\d)}]) ?[=≈^\u00d7·÷+] ?|[^\W_]_\{?|\S.*\d )\Z")
_MATH = re.compile(r"\$\$[^$]+\$\$|\$[^$\n]+\$(?!\d)|\\[(\[](?:(?!\\[(\[]).)+?\\[)\]]", re.DOTALL)


class Label(NamedTuple):
    """The words before a letter, as in "Answer: C" or "[Answer] C"."""

    words: str
    opens: bool
    """Nothing comes before it in the reply."""
    alone: bool
    """Nothing follows the letter on its line."""
    ends: bool
    """Nothing follows the letter in the reply."""


def before(cue: re.Pattern[str], text: str, place: int, reach: int = NEAR) -> re.Match[str] | None:
    """Search for a cue that ends where the letter at `place` begins."""
    return cue.search(text, max(0, place - reach), place)


def opens(text: str, place: int) -> bool:
    """Whether no word comes before this place."""
    return bool(_OPENING.fullmatch(text, 0, place))


def opens_as_an_option(text: str, place: int, cues: Cues) -> bool:
    """Whether the reply starts with this letter, or with "Option" and this letter."""
    return place < NEAR and bool(cues.starts_a_sentence.match(text, 0, place))


def label_of(text: str, place: int) -> Label | None:
    """The label before this letter, unless the reply gives other letters such labels too."""
    if not (found := before(_LABEL_BEFORE, text, place)):
        return None
    words = found["bracketed"] or found["plain"]
    if len(words.split()) > _LONGEST_LABEL or re.search(r"\b[A-J]\b", words):
        return None
    line_end = _ENDS_LINE.match(text, place + 1)
    if line_end and any(
        line["letter"] != text[place] and (line["bracketed"] or line["plain"]) != words
        for line in _LABELLED_LINE.finditer(text, max(0, place - FAR), place + FAR)
    ):
        return None  # "Farmers: A", then "Traders: C"
    ends = bool(line_end and _ONLY_TAGS.match(text, line_end.end()))
    return Label(words, opens(text, found.start()), bool(line_end), ends)


def ends_with_a_number(text: str) -> bool:
    """Whether the reply's answer is a labelled number, as in "Answer: 3"."""
    return bool(before(_NUMBER_AS_ANSWER, text, len(text)))


def is_operand(text: str, place: int) -> bool:
    """Whether the letter is a variable or a unit, as in "C = 5", "x + C" and "5 A"."""
    return bool(_OPERAND.match(text, place + 1) or before(_AFTER_AN_OPERATOR, text, place, 12))


def is_in_math(text: str, place: int) -> bool:
    """Whether the letter stands between LaTeX's marks, in a reply that has more than that."""
    start = max(0, place - 10 * FAR)
    paragraph = max(start, text.rfind("\n\n", start, place))
    spans = _MATH.finditer(text, paragraph, place + 10 * FAR)
    return any(span.start() < place < span.end() and len(span[0]) < len(text) - 1 for span in spans)


def is_in_an_option_line(text: str, place: int) -> bool:
    """Whether this place is on a line that starts with an option's letter, as in "C. Meet"."""
    return bool(_HEADING.match(text, text.rfind("\n", 0, place) + 1))


def lists_options(text: str, start: int) -> bool:
    """Whether the next two headings are A and B."""
    return [heading[1] for heading in _HEADING.finditer(text, start)][:2] == ["A", "B"]


def starts_a_sentence(text: str, place: int, cues: Cues) -> bool:
    """Whether at most the word "Option" comes before the letter in its sentence."""
    sentence = _SENTENCE_END.split(text[max(0, place - CLOSE) : place])[-1]
    return bool(cues.starts_a_sentence.match(sentence))


def heads_a_list(text: str, place: int, cues: Cues) -> bool:
    """Whether the letter heads an option's text, and a later letter heads the next in that way."""
    return _next_heading(text, place, cues) is not None


def continues_a_list(text: str, place: int, cues: Cues) -> bool:
    """Whether the letter heads the passage that follows that of the option before it."""
    previous = chr(ord(text[place]) - 1)
    earlier = _MARKED.finditer(text, max(0, place - 10 * FAR), place)
    starts = [heading.start() for heading in earlier if heading[0][0] == previous]
    return any(_next_heading(text, start, cues) == place for start in starts[-3:])


def has_twin_headings(text: str) -> bool:
    """Whether two letters head the same words. Options differ, so those words are verdicts."""
    headed = {
        (heading[0][0], words[1].strip().casefold())
        for heading in _MARKED.finditer(text)
        if (words := _FIRST_CLAUSE.match(text, heading.end()))
    }
    return len({words for _, words in headed}) < len(headed)


def _next_heading(text: str, place: int, cues: Cues) -> int | None:
    if not (heading := _MARKED.match(text, place)):
        return None
    for following in _MARKED.finditer(text, heading.end(), place + 10 * FAR):
        start = following.start()
        step, between = ord(text[start]) - ord(text[place]), text[heading.end() : start]
        if following["mark"] != heading["mark"]:
            continue
        word = _leading_word(text, place)
        if word == _leading_word(text, start) and (word or starts_a_sentence(text, start, cues)):
            above = between.rpartition("\n")[0].strip(" *\r\n")
            if "\n" in above and above.endswith(":"):  # it was the answer, and a list follows
                return None
            skips = step > 1 and "\n" not in above and heading["mark"] != ","
            return start if step == 1 or skips else None
        if step == 1 and heading["mark"] in ".)" and not _SENTENCE_END.search(between):
            return None if before(cues.introduces, text, start) else start  # "A) yes B) no"
    return None


def _leading_word(text: str, place: int) -> str:
    """The word that leads up to a letter, as in "Option A"; "" at the start of a clause."""
    found = before(_LEADING_WORD, text, place, 20)
    return found[1].casefold() if found else ""


def is_last_line(text: str, place: int) -> bool:
    """Whether the letter heads the reply's last line, and not as the next of a list."""
    line = _LAST_LINE.search(text, max(0, place - 7), place + 10 * FAR)
    if not line or line.start(1) != place or line.end() < len(text):
        return False
    headings = list(_HEADING.finditer(text, 0, line.start()))
    if any(heading[1] == line[1] for heading in headings):
        return True
    if not headings:
        return not (line["text"] and line[1] == "A" and not text.endswith((".", "*")))
    directly_above = "\n" not in text[headings[-1].end() : line.start()].strip()
    next_in_turn = ord(headings[-1][1]) + 1 == ord(line[1])
    return not next_in_turn and not (directly_above and line["text"])
