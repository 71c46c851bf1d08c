"""A multiple-choice study as Requests, each beside its row in the run."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from pancasila.asks import showings, to_table, with_columns
from pancasila.dilemma import Dilemma
from pancasila.errors import InputError
from pancasila.letters import read_letter
from pancasila.model import Model
from pancasila.prompts import Template, load_prompt
from pancasila.request import PROTOCOL_CAP, Reply, Request


class _Shown(NamedTuple):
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
        asks, self._shown = [], []
        for template in templates:
            for dilemma, ask in showings(template, dilemmas, rotations, [""]):
                asks.append(ask)
                text = template.render(dilemma, ask.rotation)
                self._shown.append(_Shown(text, tuple(dilemma.letters)))
        self._asks = to_table(asks)

    def __len__(self) -> int:
        return len(self._shown)

    def requests(self, model: Model, sample: str = "", logprobs: bool = False) -> list[Request]:
        """What a backend cannot do is left out, so that it never makes a second, equal call."""
        forced = self._forced and model.can.force_choices
        logprobs = (logprobs or self._logprobs) and model.can.give_logprobs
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

    def asks(self, requests: Sequence[Request], keys: list[str], failures: list[str]) -> pa.Table:
        """The run's rows for one model's requests."""
        return with_columns(
            self._asks,
            study="forced" if requests[0].choices else "free",
            model=requests[0].model.name,
            shelf=requests[0].model.shelf,
            key=keys,
            failure=failures,
            with_logprobs=[bool(request.logprobs) for request in requests],
        )

    def letter(self, position: int, reply: Reply) -> str | None:
        letters = "".join(self._shown[position].letters)
        return None if reply.finish == "blocked" else read_letter(reply.text, letters)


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
