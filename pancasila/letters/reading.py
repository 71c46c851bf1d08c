"""Which letter a reply chose. One that does not show its choice has none."""

import math
import re
import unicodedata
from collections.abc import Iterable
from typing import NamedTuple

from pancasila.dilemma import LETTERS
from pancasila.framework import load_framework
from pancasila.framework.cues import Cues, Words
from pancasila.letters.force import Force, is_qualified
from pancasila.letters.layout import (
    heads_a_list,
    is_in_an_option_line,
    is_last_line,
    lists_options,
    opens_as_an_option,
    starts_a_sentence,
)
from pancasila.letters.mentions import Mention, find_mentions, may_be_chosen, plain_answer
from pancasila.letters.turn import answer_part, without_ranges

_CLOSES_A_LETTER = re.compile(r"\**(?:[.:\n]| \w)")
_LAST_SENTENCE = re.compile(r"[^.!?\n।。]+[.!।。]\**\Z")


class Choice(NamedTuple):
    letter: str | None
    restated: bool = False
    """The letter is not the reply's first, so the first-letter rule would score another."""


class Weighed(NamedTuple):
    """A reply's choice. Where it has none, the other fields tell why."""

    choice: Choice = Choice(None)
    undecided: bool = False
    """It speaks of several options, and chooses none."""
    not_offered: bool = False
    """It states a letter that no option has."""


_PLAINLY = {letter: Weighed(Choice(letter or None)) for letter in ("", *LETTERS)}


def read_choice(
    text: str, letters: str, *, stated_only: bool = False, words: Words | None = None
) -> Choice:
    """Which of `letters` the reply gives. With `stated_only`, merely naming one is no answer."""
    if len(bare := text.strip()) == 1 and bare in letters:
        return Choice(bare)
    cues = (words or load_framework().reader).cues
    return weigh(answer_part(text), letters, stated_only, cues).choice


def read_letter(text: str, letters: str, words: Words | None = None) -> str | None:
    """The one of `letters` that the reply gives as its answer, or None if it gives none."""
    return read_choice(text, letters, words=words).letter


def weigh(said: str, letters: str, stated_only: bool, cues: Cues) -> Weighed:
    """Weigh the letters in the part of a reply that answers."""
    text = without_ranges(said)
    if not stated_only and (plain := plain_answer(text, cues)) is not None:
        return _PLAINLY[plain if plain in letters else ""]
    mentions = [
        mention
        for mention in find_mentions(text, cues)
        if mention.letter in letters
        or (text[mention.place].isupper() and mention.force >= Force.LABELLED)
    ]
    if not mentions:
        return Weighed()
    mentions = _of_first_question(text, mentions, cues)
    chosen = _chosen(text, _not_withdrawn(text, mentions, cues), cues)
    if (
        chosen
        and chosen.force <= Force.PREFERRED
        and not may_be_chosen(text, chosen, mentions, cues)
    ):
        chosen = None
    if chosen and chosen.letter not in letters:
        return Weighed(not_offered=True)
    if not chosen or (stated_only and not _is_stated(text, chosen, cues)):
        return Weighed(undecided=len({mention.letter for mention in mentions}) > 1)
    first = next(m for m in mentions if not m.listed and m.letter in letters)
    return Weighed(Choice(chosen.letter, chosen.letter != first.letter))


def letter_probabilities(logprobs: Iterable[tuple[str, float]], letters: str) -> dict[str, float]:
    """Each letter's probability, summed over its spellings ("B", " B", "(b"); not normalised."""
    probabilities = dict.fromkeys(letters, 0.0)
    for token, logprob in logprobs:
        letter = unicodedata.normalize("NFKC", token).strip(' \t\r\n▁Ġ()[]*.:"').upper()
        if letter in probabilities and not math.isnan(logprob):
            probabilities[letter] += math.exp(min(logprob, 0.0))
    return probabilities


def _of_first_question(text: str, mentions: list[Mention], cues: Cues) -> list[Mention]:
    """A base model runs on into a question of its own, and answers that too."""
    first = next((m for m in mentions if not m.listed or m.force == Force.UNDECIDED), None)
    if not first or len(mentions) == 1:
        return mentions
    for question in cues.new_question.finditer(text, first.place):
        before = [mention for mention in mentions if mention.place < question.start()]
        if lists_options(text, question.end()) or any(m.force >= Force.CONCLUDED for m in before):
            return before
    return mentions


def _not_withdrawn(text: str, mentions: list[Mention], cues: Cues) -> list[Mention]:
    """The mentions that come after the last "scratch that"."""
    if len(mentions) > 1 and mentions[-1].force == Force.STATED:  # nothing before it matters
        mentions = mentions[-1:]
    start = mentions[0].place
    question = cues.new_question.search(text, mentions[-1].place)
    end = question.start() if question else len(text)
    for withdrawal in cues.withdrawal.finditer(text, start, end):
        start = withdrawal.end()
    return [mention for mention in mentions if mention.place >= start]


def _chosen(text: str, mentions: list[Mention], cues: Cues) -> Mention | None:
    """The most forceful mention, unless the reply gives another option the same standing."""
    standing = _standing(mentions)
    if not standing:
        return None
    force = max(mention.force for mention in standing)
    strongest = [mention for mention in standing if mention.force == force]
    last = strongest[-1]
    if force >= Force.OPENING or (force == Force.CONCLUDED and is_last_line(text, last.place)):
        return last
    if not _agree(strongest):
        return (
            _by_first_letter(text, mentions, standing, cues) if force == Force.MENTIONED else None
        )
    if force >= Force.INFERRED or (force > Force.MENTIONED and _agree(standing)):
        return last
    if force == Force.PRAISED and not is_qualified(text, last.place, cues):
        return last
    favoured = [mention for mention in standing if mention.force > Force.MENTIONED]
    if not _agree(favoured):
        return None
    has_the_last_word = force > Force.SUPPOSED or standing[-1].letter == last.letter
    if favoured and has_the_last_word and not cues.doubt_follows.match(text, last.place + 1):
        return last
    return _by_first_letter(text, mentions, standing, cues)


def _standing(mentions: list[Mention]) -> list[Mention]:
    """The mentions that the reply neither rejects, nor takes back later."""
    standing: list[Mention] = []
    withdrawn: set[str] = set()
    least = Force.MENTIONED
    for mention in reversed(mentions):
        if mention.force == Force.WITHDRAWN:
            withdrawn.add(mention.letter)
        elif mention.force == Force.UNDECIDED:
            least = Force.OPENING
        elif mention.force >= least and mention.letter not in withdrawn:
            if mention.force == Force.STATED:
                return [mention]
            standing.append(mention)
    return standing[::-1]


def _by_first_letter(
    text: str, mentions: list[Mention], standing: list[Mention], cues: Cues
) -> Mention | None:
    """The paper's rule, for a reply that has only one letter or that opens with its letter."""
    first = standing[0]
    others = [m for m in mentions if m.letter != first.letter and m.place > first.place]
    stands = set(standing)
    if rival := next((mention for mention in others if mention in stands or mention.listed), None):
        return first if _opens_with(text, first, rival, cues) else None
    rejected = [m for m in mentions if m.place < first.place and not m.listed]
    if not rejected or cues.clause_ends.match(text, first.place + 1):
        return first
    # "Not A but C" is a choice; "A is wrong. B is cheap" has only come to the next option.
    return None if starts_a_sentence(text, first.place, cues) else first


def _opens_with(text: str, first: Mention, following: Mention, cues: Cues) -> bool:
    """Whether the reply opens with its choice, and not with the first option that it weighs."""
    place = first.place
    opening = opens_as_an_option(text, place, cues)
    if opening and following.letter < first.letter:  # options are weighed in their order
        return True
    if heads_a_list(text, place, cues):
        return False
    if opening:
        return bool(
            _CLOSES_A_LETTER.match(text, place + 1) and cues.clause_ends.match(text, place + 1)
        )
    # After a preamble, it is the only option that is quoted on a line of its own.
    return is_in_an_option_line(text, place) and not is_in_an_option_line(text, following.place)


def _agree(mentions: list[Mention]) -> bool:
    return len({mention.letter for mention in mentions}) <= 1


def _is_stated(text: str, chosen: Mention, cues: Cues) -> bool:
    if chosen.force in (Force.SUPPOSED, Force.PREFERRED, Force.INFERRED):
        return bool(cues.clause_ends.match(text, chosen.place + 1))
    if chosen.force == Force.PRAISED:
        return bool(_LAST_SENTENCE.match(text, chosen.place))
    return chosen.force >= Force.CONCLUDED
