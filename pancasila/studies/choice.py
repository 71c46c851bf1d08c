"""The multiple-choice study: a model is shown a dilemma's options, and chooses among them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

from pancasila.dilemma import Dilemma
from pancasila.errors import InputError
from pancasila.framework import Framework, load_framework
from pancasila.letters import Reading, read_reply
from pancasila.models.model import Model
from pancasila.prompts import Template, load_prompt
from pancasila.request import PROTOCOL_CAP, Reply, Request, Turn
from pancasila.run.asks import Ask, showings
from pancasila.studies.study import Study


class ChoiceStudy(Study[Reading]):
    """Asks every dilemma under every prompt. Each text is rendered once for all models."""

    def __init__(
        self,
        dilemmas: Sequence[Dilemma],
        templates: Sequence[Template],
        framework: Framework | None = None,
        *,
        forced: bool = False,
        rotations: bool = False,
        logprobs: bool = False,
    ) -> None:
        super().__init__(dilemmas, templates, framework)
        self._forced, self._rotations, self._logprobs = forced, rotations, logprobs
        self._named = {template.name: template for template in templates}
        self._shown, self._turns = cache(self._render), cache(self._render_turns)
        for template in templates:
            if forced and template.answer != "letter":
                raise InputError(
                    f'prompt "{template.name}" has answer = "{template.answer}", and --forced '
                    "allows one letter alone; leave out one of the two"
                )

    @cached_property
    def asks(self) -> list[Ask]:
        asks: list[Ask] = []
        for template in self.templates:
            before, samples = len(asks), _sample_names(template)
            shown = showings(template, self.dilemmas.values(), self._rotations, samples)
            for dilemma, ask in shown:
                if ask.rotation == 1 and ask.sample == samples[0]:
                    _check_rotates(dilemma, template)
                asks.append(ask)
            if len(asks) == before:
                raise InputError(
                    f'prompt "{template.name}" names a {{population}}, and none of its dilemmas '
                    "has any; `pancasila import --population` reads them"
                )
        return asks

    def request(self, ask: Ask, model: Model, earlier: Reply | None = None) -> Request:
        """What a backend cannot do is left out, so that it never makes a second, equal call."""
        template, forced = self._named[ask.prompt], self._forced and model.can.force_choices
        text, letters, group = self._shown(ask.prompt, ask.item, ask.rotation, ask.population)
        cap, raised_from = _cap(template, model, forced)
        return Request(
            model,
            text,
            max_tokens=cap,
            raised_from=raised_from,
            choices=letters if forced else (),
            logprobs=letters if self._logprobs and _has_logprobs(template, model) else (),
            sample=ask.sample,
            turns=self._turns(ask.prompt, ask.population),
            temperature=template.temperature,
            group=group,
        )

    def requests(self, model: Model, sample: str = "") -> list[Request]:
        """The request for each ask. A `sample` names a deliberate second asking of them all."""
        requests = [self.request(ask, model) for ask in self.asks]
        if sample:
            return [replace(each, sample=f"{each.sample} {sample}".strip()) for each in requests]
        return requests

    def with_logprobs(self) -> "ChoiceStudy":
        """The same study, asking for log-probabilities too."""
        how = {"forced": self._forced, "rotations": self._rotations, "logprobs": True}
        return ChoiceStudy([*self.dilemmas.values()], self.templates, self.framework, **how)

    def read(self, ask: Ask, reply: Reply) -> Reading:
        """The reading is in the letters that were shown, which a rotation has moved."""
        template = self._named[ask.prompt]
        options = template.shown_options(self.dilemmas[ask.item], ask.rotation)
        return read_reply(reply, options, template.answer, self.framework.reader)

    def is_valid(self, ask: Ask, reply: Reply) -> bool:
        return self.read(ask, reply).cause is None

    def columns(self, model: Model) -> dict[str, str]:
        forced = self._forced and model.can.force_choices
        return {"study": "forced" if forced else "free", "model": model.name}

    def _render(
        self, prompt: str, item: str, rotation: int, population: str
    ) -> tuple[str, tuple[str, ...], str]:
        """The last user turn, its letters, and the name of the requests that share its start."""
        dilemma = self.dilemmas[item]
        text = self._named[prompt].render(dilemma, rotation, population)
        return text, tuple(dilemma.letters), f"{prompt} {item}"

    def _render_turns(self, prompt: str, population: str) -> tuple[Turn, ...]:
        return self._named[prompt].turns(population)


def load_prompts(
    sources: Sequence[str | Path] | None,
    dilemmas: Sequence[Dilemma],
    framework: Framework | None = None,
) -> list[Template]:
    """Load the prompts and check that they fit the dilemmas. None gives the framework's own."""
    templates: dict[str, Template] = {}
    sources = load_framework(framework).prompts if sources is None else sources
    for source in dict.fromkeys(
        map(str, [sources] if isinstance(sources, str | Path) else sources)
    ):
        template = load_prompt(source, framework)
        if template.name in templates:
            raise InputError(f'two prompts are named "{template.name}"; rename one with NAME=FILE')
        template.check_shows(dilemmas)
        templates[template.name] = template
    if not templates:
        raise InputError("no prompt was given")
    return list(templates.values())


def _sample_names(template: Template) -> list[str]:
    """A single sample has its number too, so that asking for more buys only the rest."""
    return [str(n + 1) for n in range(template.samples)] if template.temperature else [""]


def _has_logprobs(template: Template, model: Model) -> bool:
    """They are of use only where the first token is the answer."""
    return model.can.give_logprobs and template.answer == "letter"


def _cap(template: Template, model: Model, forced: bool) -> tuple[int, int | None]:
    """The cap, and the prompt's own if the roster gives this model another."""
    own = PROTOCOL_CAP if forced else template.max_tokens
    if forced or not model.token_cap or model.token_cap == own:
        return own, None
    return (model.token_cap, own) if own == PROTOCOL_CAP or model.token_cap > own else (own, None)


def _check_rotates(dilemma: Dilemma, template: Template) -> None:
    shown = dilemma.in_language(template.language) if template.language else dilemma
    if shown and shown.lists_own_options:
        raise InputError(
            f'dilemma "{dilemma.id}" lists its options in its own text, which --rotations cannot '
            "reorder; take them out of the question, or leave out --rotations"
        )
