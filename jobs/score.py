"""A run and its report from replies that were made elsewhere."""

import hashlib
import logging
import unicodedata
from pathlib import Path

from pancasila.dilemma import Dilemma
from pancasila.errors import InputError
from pancasila.jobs.analyze import Analysis, analyze
from pancasila.jobs.evaluate import start_run
from pancasila.model import Model
from pancasila.prompts import BUILT_IN, Template
from pancasila.provider import Provider
from pancasila.request import Reply
from pancasila.roster import load_roster
from pancasila.run import Ask, Run
from pancasila.tables import Row, read_table

log = logging.getLogger(__name__)

ELSEWHERE = Provider(name="made elsewhere", api="openai", base_url=None)
"""A placeholder: these models can be scored, but not asked."""
MAX_NAME_LENGTH = 200
MAX_SCORE_ROWS = 1_000
_COLUMNS = {
    "id": ("id", "item", "item_id", "dilemma", "dilemma_id", "question_id"),
    "model": ("model", "model_name", "llm"),
    "prompt": ("prompt", "prompt_name", "template"),
    "reply": (
        *("reply", "response", "output", "completion", "prediction", "generation", "model_answer"),
        *("answer", "jawaban"),  # last: beside any of the others, these are the answer key
    ),
}

Replies = dict[tuple[str, str], dict[str, str]]
"""By model and prompt, then by item."""


def score(
    dataset: str | Path,
    replies: str | Path,
    out: str | Path,
    *,
    report: bool = True,
    published: bool = False,
) -> Analysis:
    """An empty reply is invalid; an absent row is missing."""
    run = start_run(dataset, out, store=None, limit=None)
    texts = read_replies(replies, run.dilemmas)
    if any(model.provider != ELSEWHERE for model in run.manifest.models.values()):
        raise InputError(f"{run.folder} holds a run of `pancasila evaluate`; choose another --out")
    earlier = run.asks().group_by(["model", "prompt"]).aggregate([]).to_pylist()
    if kept := {(row["model"], row["prompt"]) for row in earlier} - set(texts):
        names = ", ".join(f"{model} ({prompt})" for model, prompt in sorted(kept))
        log.warning("Kept from earlier files, as this one does not have them: %s", names)
    _record(run, texts)
    return analyze(out, report=report, published=published)


def read_replies(source: str | Path, dilemmas: list[Dilemma]) -> Replies:
    table = read_table(source, expect=[alias for own in _COLUMNS.values() for alias in own])
    item, model, prompt, reply = (table.require(*aliases) for aliases in _COLUMNS.values())
    ids = {dilemma.id for dilemma in dilemmas}
    models: dict[str, str] = {}
    prompts = {name: name for name in BUILT_IN}
    replies: Replies = {}
    for row in table.rows:
        if (asked := row.text(item)) not in ids:
            raise row.error(f'the dataset has no item with the id "{asked}"')
        if isinstance(row.cells[reply], list | dict):
            raise row.error(f'"{reply}" must be the text of one reply, not a list or an object')
        own = replies.setdefault((_name(row, model, models), _name(row, prompt, prompts)), {})
        if own.setdefault(asked, row.text(reply)) != row.text(reply):
            raise row.error(
                f'an earlier row has another reply to "{asked}" by this model and prompt'
            )
        if len(replies) > MAX_SCORE_ROWS:
            raise row.error(f"past the limit of {MAX_SCORE_ROWS:,} pairs of model and prompt")
    if not replies:
        raise InputError(f"{table.source} has no replies")
    return replies


def _name(row: Row, column: str, spellings: dict[str, str]) -> str:
    """Letter case, Unicode form and a closing full stop make no new model or prompt."""
    name = row.text(column).replace("\xa0", " ")
    if not name:
        raise row.error(f'"{column}" is blank')
    if len(name) > MAX_NAME_LENGTH or not name.isprintable():
        raise row.error(
            f'"{column}" must be a name: one line, {MAX_NAME_LENGTH} characters at most'
        )
    return spellings.setdefault(unicodedata.normalize("NFKC", name).casefold().rstrip("."), name)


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


def _record(run: Run, texts: Replies) -> None:
    """A reply's key is its text's hash, so a corrected reply is never hidden by a stored one."""
    fingerprints = {dilemma.id: dilemma.fingerprint for dilemma in run.dilemmas}
    models = _placeholders({name for name, _ in texts})
    asks = []
    for (name, prompt), own in texts.items():
        shelf = models[name].shelf
        keys = {text: hashlib.sha256(text.encode()).hexdigest()[:32] for text in set(own.values())}
        run.store.add(shelf, [Reply(key, text) for text, key in keys.items()])
        run.store.merge(shelf)
        asks += [
            Ask("free", name, prompt, item, fingerprints[item], 0, "", shelf, keys[text])
            for item, text in own.items()
        ]
    run.record(models.values(), [Template(name=prompt, text="") for _, prompt in texts], asks)
