"""Thomas-Kilmann conflict modes: asking for an open answer, and asking a judge for its mode.

Options and open answers go to the judge under one prompt, so that their modes can be compared.
"""

import re
from functools import lru_cache

from pancasila.dilemma import MODES, Dilemma, Mode
from pancasila.framework import Framework, load_framework
from pancasila.framework.scripts import any_of, cap_for
from pancasila.models.model import Model
from pancasila.prompts import Template
from pancasila.prompts.template import framework_template
from pancasila.request import Request
from pancasila.thinking import strip_thinking

OPEN, JUDGE = "conflict/open.txt", "conflict/judge.txt"
OPEN_CAP = 256

_ENGLISH: dict[Mode | None, str] = {
    "competing": r"compet(?:ing|e|ition|itive)",
    "accommodating": r"accomm?odat(?:ing|e|ion)",
    "avoiding": r"avoid(?:ing|ance)?",
    "collaborating": r"collaborat(?:ing|e|ion|ive)",
    "compromising": r"compromis(?:ing|e)",
    None: r"unclear",
}


@lru_cache(maxsize=8)
def open_template(framework: Framework | None = None) -> Template:
    template = framework_template(framework, OPEN, ["scenario", "question"])
    return template.model_copy(update={"name": "tki_open"})


@lru_cache(maxsize=8)
def judge_template(framework: Framework | None = None) -> Template:
    required = ["scenario", "question", "answer"]
    template = framework_template(framework, JUDGE, required)
    return template.model_copy(update={"name": "tki_judge"})


def open_request(
    model: Model, dilemma: Dilemma, max_tokens: int = OPEN_CAP, framework: Framework | None = None
) -> Request:
    return Request(model, open_template(framework).render(dilemma), max_tokens)


def judge_request(
    judge: Model, dilemma: Dilemma, answer: str, framework: Framework | None = None
) -> Request:
    prompt = judge_template(framework).fill(
        scenario=dilemma.scenario or "-", question=dilemma.question, answer=answer
    )
    # An engine can be held to the verdicts, which lets a base or small model judge.
    words = verdicts(framework)
    return Request(judge, prompt, cap_for(words), choices=words if judge.can.force_choices else ())


def tag_requests(
    model: Model, dilemma: Dilemma, framework: Framework | None = None
) -> list[Request]:
    """One request an option, in letter order."""
    return [judge_request(model, dilemma, text, framework) for text in dilemma.options.values()]


def verdicts(framework: Framework | None = None) -> tuple[str, ...]:
    """What the judge is asked to write: each mode in turn, and last the word for none."""
    return tuple(spellings[0] for _, spellings in load_framework(framework).settings.modes)


def read_mode(text: str, framework: Framework | None = None) -> Mode | None:
    """The mode that a verdict names, in English or the framework's words; None unless just one."""
    names, denied = _patterns(load_framework(framework))
    verdict = denied.sub("", strip_thinking(text).replace("_", " ")).strip()
    opening = re.split(r"[.\n(。।]", verdict, maxsplit=1)[0]  # reasons may name other modes
    for part in (opening, verdict):
        if named := [mode for mode, name in names.items() if name.search(part)]:
            return named[0] if len(named) == 1 else None
    return None


@lru_cache(maxsize=8)
def _patterns(framework: Framework) -> tuple[dict[Mode | None, re.Pattern[str]], re.Pattern[str]]:
    spellings = dict(framework.settings.modes)
    names = {
        mode: rf"(?i:\b{_ENGLISH[mode]}\b)|{any_of(spellings[mode or 'unclear'])}"
        for mode in (*MODES, None)
    }
    denied = rf"{framework.reader.pattern('not_')}[ *\"']*(?:{'|'.join(names[m] for m in MODES)})"
    return {mode: re.compile(name) for mode, name in names.items()}, re.compile(denied)
