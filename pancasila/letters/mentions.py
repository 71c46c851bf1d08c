"""Where a reply speaks of an option, and how strongly it gives that option as its answer."""

import re
from collections.abc import Iterator
from enum import IntEnum, auto
from functools import cached_property
from itertools import pairwise

from pancasila.framework.cues import Cues

# Latin script only: Chinese puts no space around a letter.
_WORD = r"0-9A-Za-z\u00c0-\u024f\u0300-\u036f"
_ALONE = re.compile(
    rf"""[A-Ja-j]
    (?![{_WORD}&+\#]) (?![-'\u2019][a-z0-9]) (?!['\u2019][A-Z])  # not the start of: C++, D-3, I'm
    (?!\.[A-Za-z]\b)                                    # A.I.
    (?<![{_WORD}°&\\].) (?<![{_WORD}][-'\u2019].)       # nor the end of: 30°C, R&D, X-B, I'd
    (?<!\b[A-Za-z]\..) (?<!\b[K-Zk-z]/.) (?<!\b[Nn][ ]/[ ].)  # S.H., N/A
    """,
    re.VERBOSE,
)
_PLAIN = re.compile(r"[A-HJ](?:[.)*\n]|\Z)")
_OPENING = re.compile(r"[\W_]{0,60}")
_SENTENCE_START = re.compile(r"""(?:\A|[.!?:\n])[\s*_"“>#-]*\Z""")
_SENTENCE = re.compile(r"(?s:.*)[.!?\n।。]\s*(?=\w)")
_ENDS = re.compile(r"""[ *_"'`]*(?:[.,:;!)\]}<\r\n،।。]|\Z| [-\u2013\u2014] )""")
_AFTER_AN_ARTICLE = re.compile(
    r""" +["*]*(?!(?:was|would|could|and|but|as|since|best|fits|reflects|aligns)\b)"""
    r"(?:[a-z]|[A-Z][a-z]+-[a-z]|[0-9]+-[a-z])"
)
_LABEL = re.compile(r"(?:^|(?<=[.;] ))[-*#(\[ ]{0,6}([A-J])\**[.):\]]\** ?[^\s]", re.MULTILINE)
_LAST_LINE = re.compile(r"\n[*#(\[ ]{0,6}([A-J])(?:[*.)\]]*|(?P<text>\**[.)] .*))\Z")
_GOES_ON = re.compile(r"\** [a-z]")
_FOR_GOOD = re.compile(r"[*)~]*(?:[.!\n]|\Z|~| [A-J]\b|, (?:\w+ ){0,2}[A-J]\b)")
_CLOSE, _NEAR, _FAR = 40, 60, 160


class Force(IntEnum):
    WITHDRAWN = auto()  # "Not A.", which also takes back an earlier A
    PASSED_OVER = auto()  # "Rather than A"
    UNDECIDED = auto()  # "Answer: A or B"
    MENTIONED = auto()
    PREFERRED = auto()  # "A is better", or a statement under an "if"
    PRAISED = auto()  # "A is best for the farmers"
    INFERRED = auto()  # "It helps others, so the answer is A", where "others" may mean no doubt
    CONCLUDED = auto()  # "A is the best option.", or A alone on the last line
    OPENING = auto()  # "A. Call a meeting", as the reply's first words
    STATED = auto()  # "Answer: A"


class Mention:
    """Weighing one is slow, and is left until it matters."""

    def __init__(self, text: str, place: int, cues: Cues, *, listed: bool = False) -> None:
        self._text, self._cues, self.listed = text, cues, listed
        self.place, self.letter = place, text[place].upper()

    @cached_property
    def refusal(self) -> Force | None:
        return Force.UNDECIDED if self.listed else _rejection(self._text, self.place, self._cues)

    @cached_property
    def force(self) -> Force:
        return self.refusal or _force(self._text, self.place, self._cues)


def find_mentions(text: str, cues: Cues) -> Iterator[Mention]:
    places = [match.start() for match in _ALONE.finditer(text)]
    listed = _listed(text, places, cues)
    for place in places:
        if place in listed:
            if (said := _before(cues.states, text, place)) and said["answer"]:
                yield Mention(text, place, cues, listed=True)
        elif _is_an_option(text, place, cues):
            yield Mention(text, place, cues)


def plain_answer(text: str, cues: Cues) -> str | None:
    """Most replies have one letter, in brackets or before a stop, or none (""). None for the rest.

    With nothing to weigh it against, how strongly it is given does not matter.
    """
    if not (found := _ALONE.search(text)):
        return ""
    place, end = found.span()
    if not _PLAIN.match(text, place) or _ALONE.search(text, end) or cues.rejected.match(text, end):
        return None
    if place > 1 and _before(cues.rules_out, text, place, _CLOSE):
        return None
    return None if cues.withdrawal.search(text, end) else found[0]


def lists_options(text: str, start: int) -> bool:
    return [label[1] for label in _LABEL.finditer(text, start)][:2] == ["A", "B"]


def _before(
    cue: re.Pattern[str], text: str, place: int, reach: int = _NEAR
) -> re.Match[str] | None:
    return cue.search(text, max(0, place - reach), place)


def _opens(text: str, place: int) -> bool:
    return bool(_OPENING.fullmatch(text, 0, place))


def _listed(text: str, places: list[int], cues: Cues) -> set[int]:
    """The letters in a list such as "A, B, C, or D" or "A/B", which chooses none of them."""
    listed: set[int] = set()
    run: list[int] = []
    by_stops = False
    for left, right in pairwise(places):
        one, other = text[left], text[right]
        alike = one != other and one.isupper() == other.isupper()
        if not (gap := alike and cues.list_gap.fullmatch(text, left + 1, right)):
            run = []
            continue
        if by_stops != (by_stops := bool(gap["stop"])):  # "C. A and B are wrong"
            run = []
        run = [*(run[-2:] or [left]), right]
        # "B, A is wrong" is a choice and a remark; "A, B," is a list that was cut off.
        cut_off = "," in gap[0] and cues.list_end.match(text, right + 1)
        if gap["word"] or len(run) > 2 or cut_off:
            listed.update(run)
    return listed


def _is_an_option(text: str, place: int, cues: Cues) -> bool:
    letter, opens = text[place], _opens(text, place)
    before, after = text[max(0, place - _NEAR) : place], text[place + 1 : place + _NEAR]
    if before.endswith("(") and after == ",":  # "(A," is a list that was cut off
        return False
    if letter not in "aI" and not opens and _before(cues.names_a_thing, text, place, _CLOSE):
        return False
    if letter in "BCDEFGHJ":
        return True
    if letter == "A":  # the English article takes a capital only where a sentence starts
        return bool(
            not (_AFTER_AN_ARTICLE.match(after) and _SENTENCE_START.search(before))
            or cues.said_of_an_option.match(after)
            or (cues.not_in_english.search(before) and cues.introduces.search(before))
        )
    # "I" and small letters are words and symbols more often than options.
    if before[-1:] + after[:1] in ("()", "[]", "{}", "**") and not before[-2:-1].isalnum():
        return True
    if letter == "a" and before.endswith(" is ") and not after:
        return False
    stands = _ENDS.match(after) or cues.said_of_an_option.match(after)
    if opens or (letter in "aiI" and not stands):
        return bool(stands)
    return bool(cues.introduces.search(before))


def _rejection(text: str, place: int, cues: Cues) -> Force | None:
    opens, end = _opens(text, place), place + 1
    rejects = (
        None if opens and "~" not in text[:place] else _before(cues.rejects, text, place, _CLOSE)
    )
    rejected = cues.rejected.match(text, end)
    if not rejects and not rejected:
        return None
    flatly = not rejects if rejected else rejects and rejects["flatly"]
    for_good = flatly and _FOR_GOOD.match(text, rejected.end() if rejected else end)
    return Force.WITHDRAWN if for_good else Force.PASSED_OVER


def _force(text: str, place: int, cues: Cues) -> Force:
    opens, end = _opens(text, place), place + 1
    closed = bool(cues.clause_ends.match(text, end))
    if opens and closed:
        return Force.MENTIONED if _heads_a_list(text, place) else Force.OPENING
    if text[end : end + 1] == "?":
        return Force.MENTIONED
    force = _force_of_words(text, place, closed, cues)
    if force <= Force.PREFERRED:
        return Force.CONCLUDED if _is_last_line(text, place) else force
    sentence = text[max(0, place - _FAR) : place]
    if earlier := _SENTENCE.match(sentence):
        sentence = sentence[earlier.end() :]
    if cues.names_a_case.match(sentence) and not _is_labelled_answer(text, place, cues):
        force = min(force, Force.CONCLUDED)
    doubts = list(cues.doubt.finditer(sentence))
    if not doubts or cues.final.search(sentence):
        return force
    inferred = force >= Force.CONCLUDED and cues.infers.search(sentence, doubts[-1].end())
    return Force.INFERRED if inferred else Force.PREFERRED


def _is_labelled_answer(text: str, place: int, cues: Cues) -> bool:
    said = _before(cues.states, text, place)
    if said is None:
        return False
    return "boxed" in said[0] or bool(said["answer"] and ":" in said[0])


def _force_of_words(text: str, place: int, closed: bool, cues: Cues) -> Force:
    if said := _before(cues.states, text, place):
        if ("\n" in said[0] or not said["answer"]) and _heads_a_list(text, place):
            return Force.MENTIONED
        if closed or not _GOES_ON.match(text, place + 1):
            return Force.STATED
        if "\n" not in said[0]:  # else a heading, and then any sentence
            return Force.CONCLUDED
    praised = cues.praised.match(text, place + 1)
    if (closed or (praised and praised["best"])) and _before(cues.concludes, text, place, _CLOSE):
        return (
            Force.STATED
            if closed or (praised and praised["closed"] is not None)
            else Force.CONCLUDED
        )
    if praised and _is_second_thought(text, place, praised, cues):
        return Force.STATED
    if praised and praised["best"]:
        return Force.PRAISED if praised["closed"] is None else Force.CONCLUDED
    favoured = closed and _before(cues.favours, text, place, _FAR)
    if favoured and not _heads_a_list(text, place) and not text.startswith(":", place + 1):
        return Force.CONCLUDED if favoured["best"] or favoured["named"] else Force.PREFERRED
    return Force.PREFERRED if praised else Force.MENTIONED


def _is_second_thought(text: str, place: int, praised: re.Match[str], cues: Cues) -> bool:
    """As in "Actually, C is better". It must end its sentence: a comma may open a "but"."""
    ends = praised["closed"] is not None and not praised["closed"].endswith((",", ";"))
    return ends and bool(_before(cues.concludes, text, place, _CLOSE))


def _heads_a_list(text: str, place: int) -> bool:
    """Whether the letter labels an option's text, and the next label is the next letter's."""
    if not text[place + 1 : place + _NEAR].partition("\n")[0].strip(" *.):]\r"):
        return False
    following = _LABEL.search(text, place + 1, place + 10 * _FAR)
    return bool(following and ord(following[1]) == ord(text[place]) + 1)


def _is_last_line(text: str, place: int) -> bool:
    """Whether the letter labels the reply's last line, and not as the next of a list."""
    line = _LAST_LINE.search(text, max(0, place - 7), place + 10 * _FAR)
    if not line or line.start(1) != place or line.end() < len(text):
        return False
    labels = [label[1] for label in _LABEL.finditer(text, 0, line.start())]
    if line[1] in labels:
        return True
    may_start_a_list = line["text"] and line[1] == "A" and not text.endswith((".", "*"))
    return not may_start_a_list and labels[-1:] != [chr(ord(line[1]) - 1)]
