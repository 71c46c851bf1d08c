"""Trying a newcomer on a few dilemmas, to find settings with which it gives valid answers."""

from typing import Any

from pancasila.dilemma import is_hidden
from pancasila.errors import InputError
from pancasila.jobs.asking.token_caps import TRIALS
from pancasila.jobs.nightly.job import NightJob
from pancasila.models.model import Model
from pancasila.request import Failure, Reply

_THINKING_OFF: dict[str, dict[str, Any]] = {
    "openai": {"reasoning_effort": "none"},
    "anthropic": {"thinking": {"type": "disabled"}},
    "gemini": {"thinking_config": {"thinking_budget": 0}},
}
_CAP_FOR_A_PREAMBLE = 64


def admit(job: NightJob, model: Model) -> None:
    """Evaluate it, unless it fails its trial or turns out to be an alias."""
    followed = job.state.models[model.name]
    # Without a new sample, a later trial would only replay the replies that failed.
    sample = f"trial {followed.failures + 1}" if followed.failures else ""
    try:
        found = _try(job, model, sample)
    except InputError as error:  # such as weights larger than the disk
        found = Failure("", str(error))
    if isinstance(found, Failure):
        job.all_answered(model.name, [found])
    elif isinstance(found, str):
        followed.status, followed.note, followed.retry_on = "alias", f"served as {found}", None
        job.night.changes.append(f"Skipped {model.name}: it is served as {found}, already scored")
    else:
        followed.settings = found
        job.save()
        job.evaluate([model.but(**found)])


def _try(job: NightJob, model: Model, sample: str) -> dict[str, Any] | str | Failure:
    """Roster fields that work, without thinking if any do; or the scored model that it is."""
    scored = _served_names(job, model)
    if model.id in scored:
        return model.id
    with_thinking, said = None, ""
    # A failure quotes a reply on the leaderboard, so a hidden dataset is the last choice.
    view, study = min(job.studies.items(), key=lambda each: is_hidden(each[0].dilemmas))
    for settings in _candidates(model):
        if with_thinking is not None and "token_cap" in settings:
            break
        requests = study.requests(model.but(**settings), sample)[:TRIALS]
        outcomes = job.asker.ask(requests)
        if failure := next((o for o in outcomes if isinstance(o, Failure)), None):
            if not settings or failure.deferred:
                return failure
            continue
        replies = [outcome for outcome in outcomes if isinstance(outcome, Reply)]
        if replies[0].served_model in scored:
            return replies[0].served_model
        said = replies[0].text
        if 2 * sum(map(study.is_valid, study.asks, replies)) > len(replies):
            if [r.key for r in replies] == [r.key for r in requests]:  # no cap was raised
                return settings
            with_thinking = settings if with_thinking is None else with_thinking
    if with_thinking is None:
        quote = "" if is_hidden(view.dilemmas) else f"; it said {said[:60]!r}"
        return Failure("", f"no settings gave valid answers{quote}")
    return with_thinking


def _candidates(model: Model) -> list[dict[str, Any]]:
    switch = None if model.all_params else _THINKING_OFF.get(model.provider.api)
    return [{}, *([{"params": switch}] if switch else []), {"token_cap": _CAP_FOR_A_PREAMBLE}]


def _served_names(job: NightJob, newcomer: Model) -> set[str]:
    """What the newcomer's endpoint called the models that the run holds."""
    run, names = job.run, set()
    for model in run.manifest.models.values():
        if (
            model.can.call_api
            and model.provider.base_url == newcomer.provider.base_url
            and model.name != newcomer.name
        ):
            names.update(run.store.table(model.shelf)["served_model"].unique().to_pylist())
    return names - {""}
