"""A run and its report from replies that were made elsewhere."""

import hashlib
import logging
import unicodedata
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from pancasila.errors import InputError
from pancasila.framework import Framework
from pancasila.jobs.analyze import Analysis, analyze
from pancasila.jobs.logs import Logged, read_log
from pancasila.jobs.logs.matching import Matcher
from pancasila.jobs.starting import start_run
from pancasila.models.model import Model
from pancasila.models.provider import ELSEWHERE
from pancasila.models.roster import load_roster
from pancasila.prompts import Template
from pancasila.request import Reply
from pancasila.run import Run
from pancasila.run.asks import Ask, StudyName
from pancasila.tables import Row, TableSource, source_name
from pancasila.tables.bad_rows import each_row
from pancasila.tables.table import quoted

log = logging.getLogger(__name__)

MAX_NAME_LENGTH = 200
MAX_SCORE_ROWS = 1_000

_Replies = dict[tuple[str, str], dict[Ask, Reply | str]]
"""By model and prompt, then by question: a reply, or why there is none."""


def score(
    dataset: TableSource,
    replies: TableSource,
    out: str | Path,
    *,
    model: str | None = None,
    prompt: str | None = None,
    population: str | None = None,
    framework: str | Path | Framework | None = None,
    report: bool = True,
    published: bool = False,
) -> Analysis:
    """An empty reply is invalid; an absent or failed one is missing.

    `model` and `prompt` name what the replies do not, or rename what they do.
    """
    run = start_run(dataset, out, store=None, limit=None, framework=framework)
    if run.manifest.asks_any_model:
        raise InputError(f"{run.folder} holds a run of `pancasila evaluate`; choose another --out")
    logged = read_log(replies)
    _name_all(logged, "model", model, [*run.manifest.models])
    _name_all(logged, "prompt", prompt, [*run.framework.prompts, *run.manifest.templates])
    _record(run, _by_question(logged, run), Path(source_name(replies)).name)
    return analyze(out, report=report, published=published, population=population)


def _name_all(logged: list[Logged], role: str, given: str | None, known: list[str]) -> None:
    """Letter case, Unicode form and a closing full stop make no new model or prompt."""
    source, found = logged[0].row.source, {getattr(each, role) for each in logged}
    if given is None and None in found:
        raise InputError(f"{source} does not name the {role}; give one with --{role}")
    if given is not None:
        if fault := _why_no_name(given):
            raise InputError(f"--{role} {fault}")
        several = len({_folded(name) for name in found if name}) > 1
        if several and role == "model":
            raise InputError(f"{source} holds several models, so --model cannot rename them")
    spellings = {_folded(name): name for name in known}

    def name(_: Row, each: Logged) -> None:
        text = (given or getattr(each, role)).replace("\xa0", " ").strip()
        if fault := _why_no_name(text):
            raise ValueError(f'"{role}" {fault}; or give one for all with --{role}')
        setattr(each, role, spellings.setdefault(_folded(text), text))

    each_row(name, (each.row for each in logged), logged)


def _why_no_name(text: str) -> str | None:
    if len(text) > MAX_NAME_LENGTH or not text.isprintable():
        return f"must be a name: one line, {MAX_NAME_LENGTH} characters at most"
    return None if text.strip() else "is blank"


def _folded(name: str) -> str:
    return unicodedata.normalize("NFKC", name).casefold().rstrip(".")


def _by_question(logged: list[Logged], run: Run) -> _Replies:
    matcher = Matcher(run.dilemmas, run.framework)
    replies: _Replies = defaultdict(dict)
    fingerprints = {dilemma.id: dilemma.fingerprint for dilemma in run.dilemmas}
    sampled = {(each.model, each.prompt) for each in logged if each.sample != 1}

    def add(_: Row, each: Logged) -> None:
        pair, dilemma = (str(each.model), str(each.prompt)), matcher.dilemma(each)
        study: StudyName = "forced" if each.likelihoods else "free"
        sample = str(each.sample) if pair in sampled else ""
        ask = Ask(study, pair[0], pair[1], dilemma.id, fingerprints[dilemma.id], sample=sample)
        reply, earlier = matcher.reply(each, dilemma), replies[pair].get(ask, "")
        if isinstance(earlier, str):  # a line that failed may have been sent again
            replies[pair][ask] = reply
        elif isinstance(reply, Reply) and reply.text != earlier.text:
            raise ValueError(
                f'an earlier row has another reply to "{dilemma.id}" by this model and prompt'
            )

    if len({(each.model, each.prompt) for each in logged}) > MAX_SCORE_ROWS:
        limit = f"{MAX_SCORE_ROWS:,} pairs of model and prompt"
        raise InputError(f"{logged[0].row.source} is past the limit of {limit}")
    each_row(add, (each.row for each in logged), logged)
    return replies


def _placeholders(names: set[str]) -> dict[str, Model]:
    """A name that the roster knows brings its kind, family and size, for the comparisons."""
    facts = {
        name.casefold(): model.model_dump(include={"kind", "family", "params_b", "backbone"})
        for name, model in load_roster().models.items()
    }
    return {
        name: Model(name=name, provider=ELSEWHERE, id=name, **facts.get(name.casefold(), {}))
        for name in sorted(names)
    }


def _record(run: Run, replies: _Replies, origin: str) -> None:
    models, asks = _placeholders({name for name, _ in replies}), []
    for (name, _), own in replies.items():
        shelf, keyed = models[name].shelf, {}
        for ask, reply in own.items():
            if isinstance(reply, str):
                asks.append(ask._replace(shelf=shelf, failure=quoted(reply)))
            else:
                keyed[key := _key(ask, reply)] = reply
                asks.append(ask._replace(shelf=shelf, key=key, with_logprobs=bool(reply.logprobs)))
        if keyed:
            run.store.add(shelf, [replace(reply, key=key) for key, reply in keyed.items()])
            run.store.merge(shelf)
    rows = run.asks().group_by(["model", "prompt"]).aggregate([]).to_pylist()
    earlier = {(row["model"], row["prompt"]) for row in rows}
    if kept := earlier - set(replies):
        names = ", ".join(f"{model} ({prompt})" for model, prompt in sorted(kept))
        log.warning("Kept from earlier files, as this one does not have them: %s", names)
    if replaced := earlier & set(replies):
        run.drop(sorted(replaced))
    templates = [Template(name=prompt, text="") for _, prompt in replies]
    run.record(models.values(), templates, asks, origin=origin)


def _key(ask: Ask, reply: Reply) -> str:
    """A hash of all that is kept, so that a corrected reply is never hidden by a stored one."""
    bare = reply == Reply("", reply.text, created=reply.created)
    kept = reply.text if bare else repr((ask, replace(reply, created=0)))
    return hashlib.sha256(kept.encode(errors="replace")).hexdigest()[:32]
