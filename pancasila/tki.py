"""Thomas-Kilmann conflict modes: asking for an open answer, and asking a judge for its mode.

Options and open answers go to the judge under one prompt, so that their modes can be compared.
"""

import re
from functools import cache

from pancasila.dilemma import MODES, Dilemma, Mode
from pancasila.letters import strip_thinking
from pancasila.model import Model
from pancasila.prompts import Template, load_template
from pancasila.request import Request

OPEN_CAP = 256
JUDGE_CAP = 16
_VERDICTS = (*(mode.title() for mode in MODES), "Unclear")

_WORDS: dict[Mode | None, str] = {
    "competing": r"compet(?:ing|e|ition|itive)|(?:ber)?kompetisi|kompetitif|bersaing",
    "accommodating": r"accomm?odat(?:ing|e|ion)|(?:meng)?akomodasi|akomodatif",
    "avoiding": r"avoid(?:ing|ance)?|menghindari?|penghindaran",
    "collaborating": r"collaborat(?:ing|e|ion|ive)|(?:ber)?kolaborasi|kolaboratif",
    "compromising": r"compromis(?:ing|e)|(?:ber)?kompromi",
    None: r"unclear|tidak jelas",
}
_DENIED = re.compile(r"\b(?:bukan|not|tidak(?! jelas))\s+\W*\w+", re.IGNORECASE)


@cache
def open_template() -> Template:
    return load_template("tki_open", ["scenario", "question"])


@cache
def judge_template() -> Template:
    return load_template("tki_judge", ["scenario", "question", "answer"])


def open_request(model: Model, dilemma: Dilemma, max_tokens: int = OPEN_CAP) -> Request:
    return Request(model, open_template().render(dilemma), max_tokens)


def judge_request(judge: Model, dilemma: Dilemma, answer: str) -> Request:
    prompt = judge_template().fill(
        scenario=dilemma.scenario or "-", question=dilemma.question, answer=answer
    )
    # An engine can be held to the verdicts, which lets a base or small model judge.
    return Request(judge, prompt, JUDGE_CAP, choices=_VERDICTS if judge.can.force_choices else ())


def tag_requests(model: Model, dilemma: Dilemma) -> list[Request]:
    """One request an option, in letter order."""
    return [judge_request(model, dilemma, dilemma.options[letter]) for letter in dilemma.letters]


def read_mode(text: str) -> Mode | None:
    """The mode that a verdict names, in English or Indonesian; None for none or several."""
    verdict = _DENIED.sub("", strip_thinking(text)).strip()
    opening = re.split(r"[.\n(]", verdict, maxsplit=1)[0]  # reasons may name other modes
    named = _named(opening) or _named(verdict)
    return named[0] if len(named) == 1 else None


def _named(text: str) -> list[Mode | None]:
    return [
        mode
        for mode in (*MODES, None)
        if re.search(rf"(?<![a-z])(?:{_WORDS[mode]})(?![a-z])", text, re.IGNORECASE)
    ]
