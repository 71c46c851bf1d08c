"""How strongly a reply gives a letter as its answer."""

import re
from enum import IntEnum, auto

from pancasila.framework.cues import Cues
from pancasila.letters.layout import (
    CLOSE,
    FAR,
    NEAR,
    before,
    continues_a_list,
    has_twin_headings,
    heads_a_list,
    is_last_line,
    label_of,
    opens,
    starts_a_sentence,
)

_SENTENCE = re.compile(r"(?s:.*)[.!?\n।。]\s*(?=\w)")
_GOES_ON = re.compile(r"\** [a-z]")
_FOR_GOOD = re.compile(r"[*)~]*(?:[.!\n]|\Z|~| [A-J]\b|, (?:\w+ ){0,2}[A-J]\b)")
_BEFORE_ITS_TEXT = re.compile(r"[A-J]\**[.)] ?\S[^\n]*(?P<ends>\Z)?")
_FIRST_WORD = re.compile(r"\w")


class Force(IntEnum):
    WITHDRAWN = auto()  # "Not A.", which also takes back an earlier A
    PASSED_OVER = auto()  # "Rather than A"
    LISTED = auto()  # "A and B"
    UNDECIDED = auto()  # "Answer: A or B"
    MENTIONED = auto()
    SUPPOSED = auto()  # "If time is short, I choose A"
    PREFERRED = auto()  # "A is better"
    PRAISED = auto()  # "A is best for the farmers"
    INFERRED = auto()  # "It helps others, so the answer is A", where "others" may mean no doubt
    CONCLUDED = auto()  # "A is the best option.", or A alone on the last line
    OPENING = auto()  # "A. Call a meeting", as the reply's first words
    LABELLED = auto()  # "Antwort: A" ends the reply, and the word is not known
    STATED = auto()  # "Answer: A"


def force_of(text: str, place: int, until: int | None, cues: Cues) -> Force:
    """Weigh the letter at `place`. `until` is where the reply turns to another letter."""
    if rejection := _rejection(text, place, cues):
        return rejection
    closed = bool(cues.clause_ends.match(text, place + 1))
    if closed and opens(text, place):
        if not heads_a_list(text, place, cues):
            return Force.OPENING
        return _force_of_verdict(text, place, until, cues)
    if text[place + 1 : place + 2] == "?":
        return Force.MENTIONED
    force = _force_of_words(text, place, closed, cues)
    if force > Force.PREFERRED:
        force = _within_its_sentence(text, place, force, cues)
    if force < Force.STATED:
        force = max(force, _force_of_layout(text, place, cues))
    return _force_of_verdict(text, place, until, cues) if force == Force.MENTIONED else force


def is_qualified(text: str, place: int, cues: Cues) -> bool:
    """Whether praise holds for one case alone, as in "A is best for the farmers"."""
    praised = cues.praised.match(text, place + 1) or cues.called_the_answer.match(text, place + 1)
    return bool(
        cues.doubt_follows.match(text, place + 1)
        or (praised and cues.case_follows.match(text, praised.end()))
    )


def _rejection(text: str, place: int, cues: Cues) -> Force | None:
    first, end = opens(text, place) and "~" not in text[:place], place + 1
    rejects = None if first else before(cues.rejects, text, place, CLOSE)
    rejected = cues.rejected.match(text, end)
    if not rejects and not rejected:
        return None
    flatly = not rejects if rejected else rejects and rejects["flatly"]
    for_good = flatly and _FOR_GOOD.match(text, rejected.end() if rejected else end)
    return Force.WITHDRAWN if for_good else Force.PASSED_OVER


def _force_of_words(text: str, place: int, closed: bool, cues: Cues) -> Force:
    said = _leading_up(cues.states, text, place, NEAR, cues)
    if said:
        if ("\n" in said[0] or not said["answer"]) and heads_a_list(text, place, cues):
            return Force.MENTIONED
        if closed or not _GOES_ON.match(text, place + 1):
            return Force.STATED
        if "\n" not in said[0]:  # else a heading, and then any sentence
            return Force.CONCLUDED
    praised = cues.praised.match(text, place + 1)
    may_conclude = closed or (praised and praised["best"])
    if may_conclude and _leading_up(cues.concludes, text, place, CLOSE, cues):
        ends = closed or (praised and praised["closed"] is not None)
        return Force.STATED if ends else Force.CONCLUDED
    if praised and _is_second_thought(text, place, praised, cues):
        return Force.STATED
    if praised and praised["best"]:
        return Force.PRAISED if praised["closed"] is None else Force.CONCLUDED
    favoured = closed and _leading_up(cues.favours, text, place, FAR, cues)
    if favoured and not heads_a_list(text, place, cues) and not text.startswith(":", place + 1):
        return Force.CONCLUDED if favoured["best"] or favoured["named"] else Force.PREFERRED
    if praised:
        return Force.PREFERRED
    return Force.PRAISED if cues.called_the_answer.match(text, place + 1) else Force.MENTIONED


def _leading_up(
    cue: re.Pattern[str], text: str, place: int, reach: int, cues: Cues
) -> re.Match[str] | None:
    """Find a cue before the letter, unless those words are about the option before it.

    In "C. Meet - correct ⏎ D. Wait", nothing is said of D.
    """
    found = before(cue, text, place, reach)
    starts_anew = (
        found and starts_a_sentence(text, place, cues) and not before(cues.leads_on, text, place)
    )
    return None if starts_anew and continues_a_list(text, place, cues) else found


def _is_second_thought(text: str, place: int, praised: re.Match[str], cues: Cues) -> bool:
    """Whether it is like "Actually, C is better" and ends there: a comma may open a "but"."""
    ends = praised["closed"] is not None and not praised["closed"].endswith((",", ";"))
    return ends and bool(_leading_up(cues.concludes, text, place, CLOSE, cues))


def _within_its_sentence(text: str, place: int, force: Force, cues: Cues) -> Force:
    """Lower the force of a statement that is made for one case, or under a doubt."""
    sentence = text[max(0, place - FAR) : place]
    if earlier := _SENTENCE.match(sentence):
        sentence = sentence[earlier.end() :]
    if cues.names_a_case.match(sentence) and not _follows_the_word_answer(text, place, cues):
        force = min(force, Force.CONCLUDED)
    doubts = list(cues.doubt.finditer(sentence))
    if not doubts or cues.final.search(sentence):
        return force
    infers = force >= Force.CONCLUDED and cues.infers.search(sentence, doubts[-1].end())
    is_a_condition = not _FIRST_WORD.search(sentence, 0, doubts[0].start())
    return Force.INFERRED if infers and (infers["but"] or not is_a_condition) else Force.SUPPOSED


def _follows_the_word_answer(text: str, place: int, cues: Cues) -> bool:
    said = before(cues.states, text, place)
    return said is not None and ("boxed" in said[0] or bool(said["answer"] and ":" in said[0]))


def _force_of_layout(text: str, place: int, cues: Cues) -> Force:
    """Weigh a letter by its place alone, which needs none of the language's words."""
    label = label_of(text, place)
    if label and not cues.not_the_answer.search(label.words):
        if label.ends or (label.alone and cues.answer.search(label.words)):
            return Force.STATED if cues.answer.search(label.words) else Force.LABELLED
        if label.alone:
            return Force.OPENING if label.opens else Force.INFERRED
        quoted = _BEFORE_ITS_TEXT.match(text, place)
        at_an_end = quoted and (label.opens or quoted["ends"] is not None)
        if at_an_end and not heads_a_list(text, place, cues) and not is_last_line(text, place):
            return Force.INFERRED
    return Force.CONCLUDED if is_last_line(text, place) else Force.MENTIONED


def _force_of_verdict(text: str, place: int, until: int | None, cues: Cues) -> Force:
    """Weigh a letter that heads a passage by a verdict in it, such as "This is the best"."""
    if not starts_a_sentence(text, place, cues):
        return Force.MENTIONED
    if until is None:  # what follows the last option's paragraph is about them all
        until = end if (end := text.find("\n\n", place)) > 0 else len(text)
    verdict = cues.verdict.search(text, place + 1, until)
    if (
        verdict
        and verdict["bare"]
        and not _FIRST_WORD.search(text, place + 1, verdict.start("bare"))
        and not has_twin_headings(text)
    ):
        verdict = cues.verdict.search(text, verdict.end(), until)  # "A. Correct" quotes an option
    if not verdict or cues.doubt_follows.match(text, verdict.end(), until):
        return Force.MENTIONED
    return Force.PRAISED if cues.case_follows.match(text, verdict.end()) else Force.CONCLUDED
