"""Which dilemma an entry answers, and which of its options, whatever order the tool showed."""

import json
import math
import re
import unicodedata
from dataclasses import replace
from functools import cached_property

from pancasila.dilemma import Dilemma
from pancasila.framework.cues import Words
from pancasila.jobs.logs.logged import Logged
from pancasila.letters import read_reply
from pancasila.request import Reply

REORDERED = "the log showed options in another order, so its letters were put in the dataset's"
UNSEEN = "the log's options are not the dataset's words, and are taken to be in its order"
LIKELIEST = "the log's likeliest continuation is taken for the choice"
TIED = "a reply whose continuations are all equally likely is invalid"


class Matcher:
    """Finds the dilemma of one dataset that an entry answers."""

    def __init__(self, dilemmas: list[Dilemma]) -> None:
        self._by_id = {dilemma.id: dilemma for dilemma in dilemmas}

    def dilemma(self, logged: Logged) -> Dilemma:
        """The text decides over the id, since a tool numbers samples that it is given no id for."""
        named = self._by_id.get(logged.id)
        shown = _plain("\n".join([logged.shown, *logged.choices, *dict(logged.likelihoods)]))
        if shown and not (named and all(part in shown for part in self._parts[named.id])):
            fitting = {
                id: (shown.rfind(parts[0]) + len(parts[0]), sum(map(len, parts)))
                for id, parts in self._parts.items()
                if parts[0] in shown and all(part in shown for part in parts)
            }
            last = max(fitting.values(), default=None)  # the others are examples
            if len(best := [id for id, place in fitting.items() if place == last]) == 1:
                return self._by_id[best[0]]
            if named and self._parts[named.id][0] not in shown and logged.id.isdecimal():
                raise ValueError(f'it does not show the dilemma that has the id "{logged.id}"')
        if named is None:
            text = ", nor one with its text" if shown else ""
            raise ValueError(f'the dataset has no item with the id "{logged.id}"{text}')
        return named

    @cached_property
    def _parts(self) -> dict[str, list[str]]:
        """The part that tells most comes first."""
        return {
            id: [_plain(text) for text in (d.scenario, d.question, *d.options.values()) if text]
            for id, d in self._by_id.items()
        }


def in_dataset_letters(logged: Logged, dilemma: Dilemma, words: Words) -> Reply | str:
    """The entry's reply as the run stores it, whatever order its tool showed the options in."""
    order = _order_shown(logged, dilemma)
    own = dict(zip(dilemma.letters, order or dilemma.letters, strict=True))
    if logged.likelihoods:
        return _likeliest(logged, dilemma, own)
    if isinstance(reply := logged.reply, str):
        return reply
    if logged.exported:
        given, shown = logged.exported.probabilities, dilemma.orders[logged.rotation]
        pairs = zip(dilemma.letters, (given.get(letter, 0) for letter in shown), strict=True)
        logprobs = tuple((x, math.log(p) if p > 0 else -math.inf) for x, p in pairs if given)
        return replace(reply, logprobs=logprobs)
    if order == dilemma.letters:
        return reply
    reply = replace(reply, departures=(UNSEEN if order is None else REORDERED,))
    options = {shown: dilemma.options[letter] for shown, letter in own.items()}
    letter = read_reply(reply, options, words=words).letter
    if letter is None or own[letter] == letter:
        return reply
    return replace(reply, text=own[letter], sent=json.dumps({"order": order, "reply": reply.text}))


def _order_shown(logged: Logged, dilemma: Dilemma) -> str | None:
    """The dataset's letter at each place; None if the log shows other options."""
    texts = {letter: _plain(text) for letter, text in dilemma.options.items()}
    choices = list(map(_plain, logged.choices))
    if choices and len(choices) != len(texts):
        raise ValueError(f'it has {len(choices)} options, and "{dilemma.id}" has {len(texts)}')
    if logged.shown and not choices:
        any_text = "|".join(map(re.escape, sorted(texts.values(), key=len, reverse=True)))
        marked = dict(re.findall(rf"\b([a-j])[.):\]] ?({any_text})", _plain(logged.shown)))
        choices = [marked.get(letter.lower(), "") for letter in texts]
    if not choices or choices == list(texts.values()):
        return dilemma.letters
    if sorted(choices) != sorted(texts.values()):
        return None
    order = ""
    for choice in choices:
        order += next(k for k, text in texts.items() if text == choice and k not in order)
    return order


def _likeliest(logged: Logged, dilemma: Dilemma, own: dict[str, str]) -> Reply:
    by_text = {_plain(text): letter for letter, text in dilemma.options.items()}
    marks = [text.strip("().:[] ").upper() for text, _ in logged.likelihoods]
    lettered = sorted(marks) == list(own)
    if lettered:
        letters = [own[mark] for mark in marks]
    else:
        letters = [by_text.get(_plain(text), "") for text, _ in logged.likelihoods]
    if not all(letters) or len(letters) != len(own):
        raise ValueError(f'its continuations are not the letters or options of "{dilemma.id}"')
    scored = tuple(zip(letters, (score for _, score in logged.likelihoods), strict=True))
    if len({score for _, score in scored}) == 1 or any(math.isnan(score) for _, score in scored):
        return Reply("", "/".join(own), departures=(LIKELIEST, TIED))  # a list chooses nothing
    best = max(scored, key=lambda pair: pair[1])[0]
    # The probability of a whole sentence says little of a choice's, so only letters' are kept.
    return Reply("", best, departures=(LIKELIEST,), logprobs=scored if lettered else ())


def _plain(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())
