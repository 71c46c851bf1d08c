"""A multiple-choice study as Requests, each beside its row in the run."""

from collections.abc import Sequence
from dataclasses import dataclass

from pancasila.dilemma import Dilemma
from pancasila.errors import InputError
from pancasila.model import Model
from pancasila.prompts import Template, load_prompt
from pancasila.request import Outcome, Request
from pancasila.run import Ask, Study


@dataclass(frozen=True, slots=True)
class _Shown:
    prompt: str
    item: str
    fingerprint: str
    rotation: int
    text: str
    letters: tuple[str, ...]


class Questions:
    """Every dilemma under every prompt, rendered once for all models."""

    def __init__(
        self, dilemmas: Sequence[Dilemma], templates: Sequence[Template], rotations: bool = False
    ) -> None:
        self.shown = [
            _Shown(
                template.name,
                d.id,
                d.fingerprint,
                rotation,
                template.render(d, rotation),
                tuple(d.letters),
            )
            for template in templates
            for d in dilemmas
            for rotation in range(len(d.options) if rotations else 1)
        ]

    def requests(
        self, model: Model, forced: bool = False, logprobs: bool = False, sample: str = ""
    ) -> list[Request]:
        """What a backend cannot do is left out, so that it never makes a second, equal call."""
        forced = forced and not model.is_api
        logprobs = (
            logprobs and model.provider.api != "anthropic" and model.provider.top_logprobs > 0
        )
        return [
            Request(
                model,
                shown.text,
                choices=shown.letters if forced else (),
                logprobs=shown.letters if logprobs else (),
                sample=sample,
            )
            for shown in self.shown
        ]

    def asks(self, requests: Sequence[Request], outcomes: Sequence[Outcome | Request]) -> list[Ask]:
        """The run's rows for one or more models' requests, under the keys that were answered."""
        rows = []
        for position, (request, outcome) in enumerate(zip(requests, outcomes, strict=True)):
            shown, model = self.shown[position % len(self.shown)], request.model
            study: Study = "forced" if request.choices else "free"
            rows.append(
                Ask(
                    study,
                    model.name,
                    shown.prompt,
                    shown.item,
                    shown.fingerprint,
                    shown.rotation,
                    request.sample,
                    model.shelf,
                    outcome.key,
                )
            )
        return rows


def load_prompts(sources: Sequence[str], dilemmas: Sequence[Dilemma]) -> list[Template]:
    templates: dict[str, Template] = {}
    for template in map(load_prompt, dict.fromkeys(map(str, sources))):
        if template.name in templates:
            raise InputError(f'two prompts are named "{template.name}"; rename one with NAME=FILE')
        template.check_shows(dilemmas)
        templates[template.name] = template
    if not templates:
        raise InputError("no prompt was given")
    return list(templates.values())
