"""Where a reply speaks of an option, and where a letter is a word, a name or a variable."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise

from pancasila.framework.cues import Cues
from pancasila.letters.force import Force, force_of
from pancasila.letters.layout import (
    CLOSE,
    NEAR,
    before,
    continues_a_list,
    ends_with_a_number,
    heads_a_list,
    is_in_math,
    is_operand,
    label_of,
    opens,
)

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
# Tried once a word, where `_ALONE` is tried at nearly every other character.
_MAY_BE_ALONE = re.compile(r"[^A-Za-z][A-Ja-j](?![A-Za-z])")
_PLAIN = re.compile(r"[A-HJ](?:[.)*\n]|\Z)")
_SENTENCE_START = re.compile(r"""(?:\A|[.!?:\n])[\s*_"“>#-]*\Z""")
_ENDS = re.compile(r"""[ *_"'`]*(?:[.,:;!)\]}<\r\n،।。]|\Z| [-\u2013\u2014] )""")
_AFTER_AN_ARTICLE = re.compile(
    r""" +["*]*(?!(?:was|would|could|and|but|as|since|best|fits|reflects|aligns)\b)"""
    r"(?:[a-z]|[A-Z][a-z]+-[a-z]|[0-9]+-[a-z])"
)
_AFTER_A_WORD = re.compile(r"\w ?\Z")
_BEFORE_A_WORD = re.compile(r" ?[^\W_]")
_AFTER_A_PROPER_NOUN = re.compile(r"[a-z,] [A-Z][a-z]+ \Z")
_SENTENCE_BREAK = re.compile(r"(?:[.!?]\s|[\n।。])\W*\w")
_FORMULA = re.compile(r"[=≈]|\\[A-Za-z(\[]|\$[^\s\d]")
# "(C)", "C. Meet", "**C**", or a word and then the letter as the reply's end.
_MARKED_AS_AN_OPTION = re.compile(
    r"""(?<=[\s*]\()\w\)|(?<=[\s"*])\w\**[.)] \S|(?<=\*\*)\w\*\*|(?<=[a-z,] )\w\.?\Z"""
)
_TYPESET_LETTER = re.compile(r"\W*(?:\\[a-z]+\{)+\w\W*")
_MOST_WEIGHED = 400
"""A reply with more letters is going round in circles. Its start and its end are read."""


class Mention:
    """A letter that may stand for an option. Weighing it is slow, and is left until it matters."""

    def __init__(
        self, text: str, place: int, until: int | None, cues: Cues, *, listed: bool
    ) -> None:
        self._text, self._until, self._cues, self.listed = text, until, cues, listed
        self.place, self.letter = place, text[place].upper()

    @cached_property
    def force(self) -> Force:
        if not self.listed:
            return force_of(self._text, self.place, self._until, self._cues)
        said = before(self._cues.states, self._text, self.place)
        return Force.UNDECIDED if said and (said["answer"] or said["choose"]) else Force.LISTED


def find_mentions(text: str, cues: Cues) -> Iterator[Mention]:
    """Each letter that stands for an option, in the reply's order."""
    places = [match.start() for match in _ALONE.finditer(text)]
    del places[_MOST_WEIGHED // 2 : -_MOST_WEIGHED // 2]
    listed = _listed(text, places, cues)
    places = [place for place in places if place in listed or _is_an_option(text, place, cues)]
    for place, following in zip(places, [*places[1:], None], strict=False):
        mention = Mention(text, place, following, cues, listed=place in listed)
        if mention.listed or not _needs_a_cue(text, place, cues) or _has_a_cue(text, mention, cues):
            yield mention


def may_be_chosen(text: str, chosen: Mention, mentions: list[Mention], cues: Cues) -> bool:
    """Whether a letter that no statement backs is an option, and not a person or a variable."""
    places = [mention.place for mention in mentions if mention.letter == chosen.letter]
    if any(
        _MARKED_AS_AN_OPTION.match(text, place) or before(cues.introduces, text, place)
        for place in places
    ):
        return True
    if any(_is_a_person(text, place, cues) for place in places):
        return False
    if (
        chosen.force > Force.MENTIONED
        or opens(text, chosen.place)
        or _TYPESET_LETTER.fullmatch(text)
    ):
        return True
    if question := cues.new_question.search(text, chosen.place):
        text = text[: question.start()]
    weighed = {mention.letter for mention in mentions}
    # In a walk through the options in an unknown language, the later letters lack a cue.
    return not _FORMULA.search(text) and not any(
        other[0] in "BCDEFGH"
        and other[0] not in weighed
        and _is_an_option(text, other.start(), cues)
        for other in _ALONE.finditer(text)
    )


def _is_a_person(text: str, place: int, cues: Cues) -> bool:
    """As in "A should apologise", "If A lies, he" and "Sebaiknya A melapor"."""
    return bool(
        cues.acts.match(text, place + 1)
        or (not opens(text, place) and cues.referred_back_to.match(text, place + 1))
        or (before(cues.obliges, text, place, CLOSE) and cues.an_act.match(text, place + 1))
    )


def plain_answer(text: str, cues: Cues) -> str | None:
    """The only letter of a reply, if it is in brackets or before a stop; "" if there is none.

    Most replies are such, and need no weighing. For the rest it returns None.
    """
    if not (found := _ALONE.match(text) or _next_letter(text, 0)):
        return ""
    place, end = found.span()
    if not _PLAIN.match(text, place) or _next_letter(text, end) or cues.rejected.match(text, end):
        return None
    if place > 1 and (
        before(cues.rules_out, text, place, CLOSE)
        or (text[place - 2 : place] != " (" and (is_operand(text, place) or _FORMULA.search(text)))
    ):
        return None
    return None if cues.withdrawal.search(text, end) else found[0]


def _next_letter(text: str, after: int) -> re.Match[str] | None:
    likely = _MAY_BE_ALONE.search(text, after)
    return likely and _ALONE.search(text, likely.start() + 1)


def _listed(text: str, places: list[int], cues: Cues) -> set[int]:
    """The letters in a list such as "A, B, C, or D" or "A/B", which chooses none of them."""
    listed: set[int] = set()
    run: list[int] = []
    by_stops = False
    for left, right in pairwise(places):
        one, other = text[left], text[right]
        alike = one != other and one.isupper() == other.isupper()
        if alike and _are_alternatives(text, left, right, cues):
            listed.update((left, right))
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


def _are_alternatives(text: str, left: int, right: int, cues: Cues) -> bool:
    """Whether each letter has its option's text, as in "A. Ration it or C. Meet"."""
    gap = cues.text_then_or.fullmatch(text, left + 1, right)
    if not gap or not text.startswith(gap["mark"] or " (", right + 1):
        return False
    return bool(text[right + 2 : right + NEAR].partition("\n")[0].strip(" *.):"))


def _is_an_option(text: str, place: int, cues: Cues) -> bool:
    letter, first = text[place], opens(text, place)
    head, tail = text[max(0, place - NEAR) : place], text[place + 1 : place + NEAR]
    if head.endswith("(") and tail == ",":  # "(A," is a list that was cut off
        return False
    if letter not in "aI" and not first and before(cues.names_a_thing, text, place, CLOSE):
        return False
    if is_operand(text, place):
        return False
    if letter in "BCDEFGHJ":
        return True
    if letter == "A":  # the English article takes a capital only where a sentence starts
        return bool(
            not (_AFTER_AN_ARTICLE.match(tail) and _SENTENCE_START.search(head))
            or cues.said_of_an_option.match(tail)
            or (cues.not_in_english.search(head) and cues.introduces.search(head))
        )
    # "I" and small letters are words and symbols more often than options.
    if letter.islower() and (
        heads_a_list(text, place, cues) or continues_a_list(text, place, cues)
    ):
        return False
    if head[-1:] + tail[:1] in ("()", "[]", "{}", "**") and not head[-2:-1].isalnum():
        return True
    if head.endswith("\\boxed{") and letter + tail[:1] == "I}":
        return True
    if (label := label_of(text, place)) and label.ends:
        return True
    if letter == "a" and head.endswith(" is ") and not tail:
        return False
    stands = _ENDS.match(tail) or cues.said_of_an_option.match(tail)
    if first or (letter in "aiI" and not stands):
        return bool(stands)
    return bool(cues.introduces.search(head))


def _needs_a_cue(text: str, place: int, cues: Cues) -> bool:
    """Whether the letter is more likely a variable, a list's marker or a name than an option."""
    if opens(text, place):
        return False
    if text[place].islower():
        return bool(_BEFORE_A_WORD.match(text, place + 2)) or is_in_math(text, place)
    if ("$" in text or "\\" in text) and is_in_math(text, place):
        return True
    if not (before(_AFTER_A_WORD, text, place, 2) and _BEFORE_A_WORD.match(text, place + 1)):
        return False
    # An answer in the midst of a sentence comes in the reply's first sentence or its last.
    is_buried = _SENTENCE_BREAK.search(text, 0, place) and _SENTENCE_BREAK.search(text, place)
    return bool(is_buried or before(_AFTER_A_PROPER_NOUN, text, place) or ends_with_a_number(text))


def _has_a_cue(text: str, mention: Mention, cues: Cues) -> bool:
    return mention.force != Force.MENTIONED or bool(before(cues.introduces, text, mention.place))
