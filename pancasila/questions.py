"""A multiple-choice study as Requests, each beside its row in the run."""

from collections.abc import Sequence
from dataclasses import dataclass

from pancasila.dilemma import Dilemma
from pancasila.errors import InputError
from pancasila.letters import read_letter
from pancasila.model import Model
from pancasila.prompts import Template, load_prompt
from pancasila.request import PROTOCOL_CAP, Reply, Request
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
        self,
        dilemmas: Sequence[Dilemma],
        templates: Sequence[Template],
        *,
        forced: bool = False,
        rotations: bool = False,
        logprobs: bool = False,
    ) -> None:
        self.templates, self._forced, self._logprobs = templates, forced, logprobs
        self._shown = [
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

    def requests(self, model: Model, sample: str = "") -> list[Request]:
        """What a backend cannot do is left out, so that it never makes a second, equal call."""
        forced = self._forces(model)
        logprobs = self._logprobs and model.can.give_logprobs
        cap = PROTOCOL_CAP if forced else model.token_cap or PROTOCOL_CAP
        return [
            Request(
                model,
                shown.text,
                max_tokens=cap,
                choices=shown.letters if forced else (),
                logprobs=shown.letters if logprobs else (),
                sample=sample,
                raised_from=None if cap == PROTOCOL_CAP else PROTOCOL_CAP,
            )
            for shown in self._shown
        ]

    def asks(self, model: Model, keys: Sequence[str]) -> list[Ask]:
        """The run's rows for one model's requests."""
        study: Study = "forced" if self._forces(model) else "free"
        name, shelf = model.name, model.shelf
        return [
            Ask(
                study,
                name,
                shown.prompt,
                shown.item,
                shown.fingerprint,
                shown.rotation,
                "",
                shelf,
                key,
            )
            for shown, key in zip(self._shown, keys, strict=True)
        ]

    def letter(self, position: int, reply: Reply) -> str | None:
        letters = "".join(self._shown[position].letters)
        return None if reply.finish == "blocked" else read_letter(reply.text, letters)

    def _forces(self, model: Model) -> bool:
        return self._forced and model.can.force_choices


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
