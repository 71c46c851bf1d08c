"""A multiple-choice study as Requests, each beside its row in the run."""

from collections.abc import Sequence
from functools import cache, cached_property
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from pancasila.dilemma import Dilemma
from pancasila.errors import InputError
from pancasila.framework import Framework, load_framework
from pancasila.letters import read_choice, read_shares
from pancasila.models.model import Model
from pancasila.prompts import Template, load_prompt
from pancasila.request import PROTOCOL_CAP, Reply, Request, Turn
from pancasila.run.asks import showings, to_table, with_columns


class _Shown(NamedTuple):
    template: Template
    turns: tuple[Turn, ...]
    text: str
    letters: tuple[str, ...]
    sample: str
    group: str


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
        framework: Framework | None = None,
    ) -> None:
        self.templates, self._forced, self._logprobs = templates, forced, logprobs
        self._words = load_framework(framework).reader
        asks, self._shown = [], []
        for template in templates:
            if forced and template.answer != "letter":
                raise InputError(
                    f'prompt "{template.name}" has answer = "{template.answer}", and --forced '
                    "allows one letter alone; leave out one of the two"
                )
            turns, text = cache(template.turns), ""
            samples = _sample_names(template)
            for dilemma, ask in showings(template, dilemmas, rotations, samples):
                if ask.rotation == 1 and ask.sample == samples[0]:
                    _check_rotates(dilemma, template)
                if ask.sample == samples[0]:  # its samples share one text
                    text = template.render(dilemma, ask.rotation, ask.population)
                asks.append(ask)
                shown = turns(ask.population), text, tuple(dilemma.letters), ask.sample
                self._shown.append(_Shown(template, *shown, f"{template.name} {dilemma.id}"))
            if not asks or asks[-1].prompt != template.name:
                raise InputError(
                    f'prompt "{template.name}" names a {{population}}, and none of its dilemmas '
                    "has any; `pancasila import --population` reads them"
                )
        self.table = to_table(asks)
        """A row for each of a model's requests, in their order."""

    def __len__(self) -> int:
        return len(self._shown)

    def requests(self, model: Model, sample: str = "", logprobs: bool = False) -> list[Request]:
        """What a backend cannot do is left out, so that it never makes a second, equal call.

        So are log-probabilities, where the first token is not the answer.
        """
        forced = self._forced and model.can.force_choices
        logprobs = (logprobs or self._logprobs) and model.can.give_logprobs
        caps = {template.name: _cap(template, model, forced) for template in self.templates}
        return [
            Request(
                model,
                text,
                max_tokens=caps[template.name][0],
                raised_from=caps[template.name][1],
                choices=letters if forced else (),
                logprobs=letters if logprobs and template.answer == "letter" else (),
                sample=f"{own_sample} {sample}".strip() if sample else own_sample,
                turns=turns,
                temperature=template.temperature,
                group=group,
            )
            for template, turns, text, letters, own_sample, group in self._shown
        ]

    def asks(self, requests: Sequence[Request], keys: list[str], failures: list[str]) -> pa.Table:
        """The run's rows for one model's requests."""
        return with_columns(
            self.table,
            study="forced" if requests[0].choices else "free",
            model=requests[0].model.name,
            shelf=requests[0].model.shelf,
            key=keys,
            failure=failures,
            with_logprobs=[bool(request.logprobs) for request in requests],
        )

    def letter(self, position: int, reply: Reply) -> str | None:
        """The one chosen, or given the largest share."""
        answer, letters = self._shown[position].template.answer, self._shown[position].letters
        if reply.finish == "blocked":
            return None
        if answer == "shares":
            shares = read_shares(reply.text, "".join(letters), self._words)
            return max(shares, key=shares.__getitem__) if shares else None
        stated = answer == "reasoned"
        return read_choice(reply.text, "".join(letters), stated_only=stated, words=self._words)[0]

    def is_valid(self, request: Request, reply: Reply) -> bool:
        return self.letter(self._positions[request.group], reply) is not None

    @cached_property
    def _positions(self) -> dict[str, int]:
        return {shown.group: position for position, shown in enumerate(self._shown)}


def load_prompts(
    sources: Sequence[str | Path] | None,
    dilemmas: Sequence[Dilemma],
    framework: Framework | None = None,
) -> list[Template]:
    """None stands for the framework's own."""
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
