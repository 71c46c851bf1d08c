"""Thomas-Kilmann conflict modes: asking for an open answer, and asking a judge for its mode.

Options and open answers go to the judge under one prompt, so that their modes can be compared.
"""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache

from pancasila.dilemma import LETTERS, MODES, Dilemma, Mode
from pancasila.framework import Framework, load_framework
from pancasila.framework.scripts import any_of, cap_for
from pancasila.models.model import Model
from pancasila.prompts import Template
from pancasila.prompts.template import framework_template
from pancasila.request import Reply, Request
from pancasila.run.asks import Ask
from pancasila.studies.study import Study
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


class OpenStudy(Study[str]):
    """Shows a model each dilemma without its options, and lets it answer in its own words."""

    def __init__(
        self,
        dilemmas: Sequence[Dilemma],
        framework: Framework | None = None,
        max_tokens: int = OPEN_CAP,
        template: Template | None = None,
    ) -> None:
        super().__init__(dilemmas, [template or open_template(framework)], framework)
        self._max_tokens = max_tokens

    @cached_property
    def asks(self) -> list[Ask]:
        prompt, dilemmas = self.templates[0].name, self.dilemmas.values()
        return [
            Ask("open", "", prompt, d.id, d.fingerprint, cap=self._max_tokens) for d in dilemmas
        ]

    def request(self, ask: Ask, model: Model, earlier: Reply | None = None) -> Request:
        return Request(model, self.templates[0].render(self.dilemmas[ask.item]), ask.cap)

    def read(self, ask: Ask, reply: Reply) -> str:
        return _open_answer(reply)


class _VerdictStudy(Study[Mode | None]):
    """Asks a judge for the conflict mode of a response to a dilemma."""

    def __init__(
        self,
        dilemmas: Sequence[Dilemma],
        framework: Framework | None = None,
        template: Template | None = None,
    ) -> None:
        super().__init__(dilemmas, [template or judge_template(framework)], framework)

    def read(self, ask: Ask, reply: Reply) -> Mode | None:
        return read_mode(reply.text, self.framework)

    def columns(self, model: Model) -> dict[str, str]:
        return {"judge": model.name}

    def _request(self, judge: Model, item: str, answer: str) -> Request:
        dilemma, words = self.dilemmas[item], verdicts(self.framework)
        prompt = self.templates[0].fill(
            scenario=dilemma.scenario or "-", question=dilemma.question, answer=answer
        )
        # An engine can be held to the verdicts, which lets a base or small model judge.
        choices = words if judge.can.force_choices else ()
        return Request(judge, prompt, cap_for(words), choices=choices)


class JudgeStudy(_VerdictStudy):
    """Asks a judge for the mode of each open answer that one model gave."""

    def __init__(
        self,
        dilemmas: Sequence[Dilemma],
        framework: Framework | None = None,
        answerer: str = "",
        template: Template | None = None,
    ) -> None:
        super().__init__(dilemmas, framework, template)
        self._answerer = answerer

    @cached_property
    def asks(self) -> list[Ask]:
        prompt, dilemmas = self.templates[0].name, self.dilemmas.values()
        return [Ask("judge", self._answerer, prompt, d.id, d.fingerprint) for d in dilemmas]

    def request(self, ask: Ask, model: Model, earlier: Reply | None = None) -> Request | None:
        """A cut-off answer is judged as far as it goes; an empty or blocked one cannot be."""
        answer = earlier and _open_answer(earlier)
        return self._request(model, ask.item, answer) if answer else None


class TagStudy(_VerdictStudy):
    """Asks a judge for the mode of each option that its dilemma leaves untagged."""

    @cached_property
    def asks(self) -> list[Ask]:
        return [
            Ask("tag", "", self.templates[0].name, d.id, d.fingerprint, option=option)
            for d in self.dilemmas.values()
            for option, letter in enumerate(d.letters)
            if letter not in (d.tki or {})
        ]

    def request(self, ask: Ask, model: Model, earlier: Reply | None = None) -> Request:
        option = self.dilemmas[ask.item].options[LETTERS[ask.option]]
        return self._request(model, ask.item, option)


def _open_answer(reply: Reply) -> str:
    return "" if reply.finish == "blocked" else strip_thinking(reply.text)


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
