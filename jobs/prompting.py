"""Which prompts a command asks a dataset under, and what it says before anything is paid for."""

import logging
import os
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from itertools import permutations
from pathlib import Path

from pancasila.errors import InputError
from pancasila.framework import Framework
from pancasila.jobs.starting import has_values_of
from pancasila.models.model import Model
from pancasila.prompts import Template, load_prompt
from pancasila.prompts.loading import built_in_prompts
from pancasila.run import Run
from pancasila.run.asks import CHOOSING, rows_of
from pancasila.run.copies import DamagedCopy
from pancasila.run.manifest import changed_names
from pancasila.studies.choice import load_prompts

log = logging.getLogger(__name__)


def choose_prompts(
    view: Run, prompts: Sequence[str | Path] | None, framework_given: bool
) -> list[Template]:
    """The prompts that are named, or else those that the run has for this dataset.

    A new dataset gets its framework's, unless nobody chose that framework and it does not fit.
    """
    own = _own_prompts(view)
    if prompts is None and not own and not framework_given:
        _check_framework_fits(view)
    if prompts is None:
        names = _default_names(view, own)
        reused = [name for name in names if name in own]
    else:
        names = list(map(str, [prompts] if isinstance(prompts, str | Path) else prompts))
        taken = built_in_prompts(view.framework)
        reused = [n for n in names if n in own and n not in taken and not os.path.isfile(n)]
    templates = [own[name] for name in dict.fromkeys(reused)]
    for template in templates:
        template.check_shows(view.dilemmas)
    if (others := [name for name in names if name not in reused]) or not names:
        templates += load_prompts(others, view.dilemmas, view.framework)
    if len({template.name for template in templates}) < len(templates):
        raise InputError("two prompts have one name; rename one with NAME=FILE")
    _check_scored_files_keep_their_prompts(view, templates)
    _warn_of_unshown_scenarios(view, templates)
    return templates


def check_prompts_stay_apart(chosen: Mapping[Run, Sequence[Template]]) -> None:
    """Stop one wording from replacing a prompt that these datasets each have in their own."""
    for view, other in permutations(chosen, 2):
        held, given = view.manifest.templates, {each.name: each for each in chosen[view]}
        own_wording = changed_names(held, other.manifest.templates)
        for template in chosen[other]:
            name = template.name
            if (
                name in own_wording
                and name in changed_names(held, given)
                and template == given[name]
            ):
                raise InputError(
                    f'the prompt "{name}" has one wording on {view.name} and another on '
                    f"{other.name}, and this command would give both the same. Write --prompts "
                    f"{name} to ask each in its own, or reword one with --dataset {view.name}"
                )


def warn_of_paying_without_votes(view: Run, models: Sequence[Model]) -> None:
    paid = [model.name for model in models if model.prices != (0, 0)]
    if paid and not any(dilemma.has_votes for dilemma in view.dilemmas):
        log.warning(
            "The dataset %s has no votes, so the replies of %s will cost money and get no score.",
            *(view.name, ", ".join(paid)),
        )


def _default_names(view: Run, own: Collection[str]) -> list[str]:
    """The prompts to ask when none is named: the dataset's `own` in the run, or its framework's.

    A command that names the file of a dataset which has the framework's prompts gets only those,
    so that prompts that were tried beside them are not bought for every later model.
    """
    has_defaults = own and {*_earlier_framework(view).prompts} <= {*own}
    if not own or (has_defaults and view.copies.is_brought(view.version)):
        return list(view.framework.prompts)
    return list(own)


def _earlier_framework(view: Run) -> Framework:
    """The framework that the run has for the dataset, which this command may bring an edit of."""
    if view.version.framework_folder != view.datasets[view.name].framework_folder:
        with suppress(DamagedCopy):
            return view.of(view.name).framework
    return view.framework


def _own_prompts(view: Run) -> dict[str, Template]:
    """The prompts that the dataset has rows under. Those of scored files have no text to ask."""
    asked = {prompt for _, prompt in rows_of(view.asks().filter(CHOOSING))}
    own = {n: each for n, each in view.manifest.templates.items() if n in asked and each.text}
    if own and (before := _earlier_framework(view)) != view.framework:  # it may be reworded
        for name in own.keys() & built_in_prompts(before) & built_in_prompts(view.framework).keys():
            if own[name] == load_prompt(name, before):
                own[name] = load_prompt(name, view.framework)
    return own


def _check_framework_fits(view: Run) -> None:
    framework, dilemmas = view.framework, view.whole_dataset()
    if not has_values_of(framework, dilemmas):
        foreign = next(d.value for d in dilemmas if d.value and not framework.parse_value(d.value))
        raise InputError(
            f'most values of the dataset "{view.name}", such as "{foreign}", are not those of '
            f"{framework.title}, whose prompts ({', '.join(framework.prompts)}) it would be asked "
            "under. Give its own framework with --framework, or its own prompts with --prompts. "
            f"To ask it so all the same, give --framework {framework.name}"
        )


def _check_scored_files_keep_their_prompts(view: Run, templates: Sequence[Template]) -> None:
    """Replies that were made elsewhere cannot be asked again, so their rows must not go stale."""
    run = view.manifest
    if not run.from_files:
        return
    reworded = changed_names({each.name: each for each in templates}, run.templates)
    for model, prompt in sorted(rows_of(view.asks())):
        if model in run.from_files and prompt in reworded:
            raise InputError(
                f'the replies of {model} were scored from a file under the prompt "{prompt}", and '
                "would no longer count if that name stood for yours. Name yours otherwise with "
                "--prompts NAME=FILE, or choose another --out and `pancasila compare` the two"
            )


def _warn_of_unshown_scenarios(view: Run, templates: Sequence[Template]) -> None:
    for template in templates:
        if "scenario" in template.placeholders or "scenario" in template.hide:
            continue
        if count := sum(bool(d.scenario) and not template.skips(d) for d in view.dilemmas):
            log.warning(
                'The prompt "%s" has no {scenario}, so models will not see the scenario of %s of '
                "the %s items of %s.",
                *(template.name, f"{count:,}", f"{len(view.dilemmas):,}", view.name),
            )
