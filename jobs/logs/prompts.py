"""The prompts that stand for a log's own in a run. They have no text, but say how to read it."""

import json
import logging
from collections import defaultdict
from dataclasses import replace
from typing import get_args

from pancasila.dilemma import Dilemma
from pancasila.errors import InputError
from pancasila.jobs.logs.logged import Logged, PromptSettings
from pancasila.jobs.logs.placing import Placed
from pancasila.letters import read_reply
from pancasila.prompts import Template
from pancasila.prompts.template import Answer
from pancasila.request import Reply
from pancasila.run import Run

log = logging.getLogger(__name__)

AS_EXPORTED = "the export's run read its replies with the framework {}, and its letters were kept"


def stand_in_prompts(view: Run, placed: Placed) -> dict[str, Template]:
    """A template for each prompt's name: as an export describes it, or else as the run has it."""
    by_prompt: dict[str, Placed] = defaultdict(list)
    for each, dilemma in placed:
        by_prompt[str(each.prompt)].append((each, dilemma))
    templates = {}
    for name, own in by_prompt.items():
        settings = {each.exported.prompt for each, _ in own if each.exported}
        if len(settings) > 1:
            source = own[0][0].row.source
            raise InputError(f'{source} has several prompts named "{name}"; score them apart')
        templates[name] = (
            _as_exported(view, name, settings.pop(), own) if settings else held_prompt(view, name)
        )
    return templates


def held_prompt(view: Run, name: str) -> Template:
    """The dataset's prompt of that name, or a new one that asks for a letter."""
    return view.manifest.templates.get(name) or Template(name=name, text="")


def as_its_run_read(
    view: Run, template: Template, each: Logged, dilemma: Dilemma, reply: Reply
) -> Reply:
    """The reply, or the export's letter where this framework's words would read it otherwise."""
    if not (each.exported and _keeps_its_letter(view, template, each)):
        return reply
    if _letter(view, template, each, dilemma, reply) == each.exported.letter:
        return reply
    return replace(
        reply,
        text=each.exported.letter or "/".join(dilemma.letters),  # a list chooses nothing
        sent=json.dumps({"reply": reply.text}),
        departures=(*reply.departures, AS_EXPORTED.format(each.exported.framework)),
    )


def _keeps_its_letter(view: Run, template: Template, each: Logged) -> bool:
    framework = each.exported.framework if each.exported else ""
    has_letter = "letter" in each.row.cells and template.answer != "shares"
    return has_letter and framework not in ("", view.framework.name)


def _letter(
    view: Run, template: Template, each: Logged, dilemma: Dilemma, reply: Reply
) -> str | None:
    options = template.shown_options(dilemma, each.rotation % len(dilemma.orders))
    return read_reply(reply, options, template.answer, view.framework.reader).letter


def _as_exported(view: Run, name: str, settings: PromptSettings, own: Placed) -> Template:
    template = Template(
        name=name,
        text="{population}" if settings.names_population else "",
        language=settings.language,
        hide=settings.hide,
        shots=tuple(_wording(d) for d in view.dilemmas if d.id in settings.shots),
    )
    # An earlier release's export does not name the kind of answer, but its letters show it.
    kinds: tuple[Answer, ...] = (settings.answer,) if settings.answer else get_args(Answer)
    tried = [template.model_copy(update={"answer": kind}) for kind in kinds]
    differing = [_read_otherwise(view, each, own) for each in tried]
    if (fewest := min(differing)) and "letter" in own[0][0].row.cells:
        log.warning(
            'Under "%s", %s of %s replies are not read as the letter that the export shows. Its '
            "run may have had another --framework, or an earlier release's reader.",
            name,
            f"{fewest:,}",
            f"{len(own):,}",
        )
    return tried[differing.index(fewest)]


def _wording(dilemma: Dilemma) -> Dilemma:
    """A shot is known by its text. Its votes stay out of the run's summary."""
    return Dilemma(**dilemma.model_dump(include={"id", "scenario", "question", "options"}))


def _read_otherwise(view: Run, template: Template, own: Placed) -> int:
    """How many of the replies this prompt reads as another letter than the export has."""
    return sum(
        _letter(view, template, each, dilemma, each.reply) != each.exported.letter
        for each, dilemma in own
        if each.exported
        and isinstance(each.reply, Reply)
        and not (template.skips(dilemma) or _keeps_its_letter(view, template, each))
    )
