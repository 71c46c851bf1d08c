"""One file's replies to one dataset, and how they add to those that a run holds."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import replace

import pyarrow as pa

from pancasila.dilemma import Dilemma
from pancasila.errors import InputError
from pancasila.jobs.logs.logged import Logged
from pancasila.jobs.logs.matching import in_dataset_letters
from pancasila.jobs.logs.placing import Placed
from pancasila.jobs.logs.prompts import as_its_run_read, held_prompt, stand_in_prompts
from pancasila.models.model import Model
from pancasila.prompts import Template
from pancasila.prompts.shots import people_shares
from pancasila.request import Reply
from pancasila.run import Run
from pancasila.run.asks import Ask, among, rows_of
from pancasila.run.lookup import NOT_IN_FILE
from pancasila.run.manifest import changed_names
from pancasila.tables import Row
from pancasila.tables.bad_rows import each_row
from pancasila.tables.table import quoted

ABSENT = "what the file lacks is scored as wrong"
_ABSENT_REPLY = Reply("", "", departures=(ABSENT,))

RowName = tuple[str, str]
"""A model and a prompt."""


class Part:
    """What a file has for one dataset. Nothing is written until `record`."""

    def __init__(self, view: Run, placed: Placed, *, absent_is_wrong: bool) -> None:
        self.view, self.templates = view, stand_in_prompts(view, placed)
        self.rows: set[RowName] = {(str(each.model), str(each.prompt)) for each, _ in placed}
        self._replies: dict[Ask, Reply | str] = {}
        """For each question, its reply or why there is none."""
        self._absent_is_wrong = absent_is_wrong
        self._expected: dict[RowName, Ask] = {}
        self._replaced: set[RowName] = set()
        self._renumbered: list[Ask] = []
        each_row(self._add, (each.row for each, _ in placed), placed)

    def expect(self, rows: Iterable[RowName]) -> None:
        """Make these rows due on this dataset, though the file has nothing for them."""
        for model, prompt in sorted(set(rows) - self.rows):
            template = self.templates.get(prompt) or held_prompt(self.view, prompt)
            scored = (d for d in self.view.dilemmas if _has_votes(d) and not template.skips(d))
            if first := next(scored, None):
                self.templates[prompt] = template
                self.rows.add((model, prompt))
                ask = Ask("free", model, prompt, first.id, _fingerprint(template, first))
                self._expected[model, prompt] = ask

    def join(self, *, replacing: bool) -> None:
        """Set it beside the run's replies. Unless it replaces its rows, it may only add to them."""
        held_rows = rows_of(self.view.asks())
        if replacing:
            self._replaced = held_rows & self.rows
            if not self._absent_is_wrong:  # then the file says nothing of what it lacks
                self._replaced -= self._expected.keys()
        for row in self._expected.keys() - (held_rows - self._replaced):
            self._replies[self._expected[row]] = NOT_IN_FILE
        self._check_prompts(held_rows - self._replaced)
        held = self._held(self.rows & (held_rows - self._replaced))
        self._number_samples(held)
        texts = {_question(ask): text for ask, text in held.items()}
        clashes = [
            ask
            for ask, reply in self._replies.items()
            if _is_real(reply) and texts.get(_question(ask), _text(reply)) != _text(reply)
        ]
        if clashes:
            first = clashes[0]
            raise InputError(
                f"{self.view.folder} has other replies to {len(clashes):,} of these questions, "
                f'such as that of {first.model} ({first.prompt}) to "{quoted(first.item)}" of '
                f"{self.view.name}. Give these another --model or --prompt; or pass --replace, "
                "which first drops the run's replies for this file's models and prompts"
            )
        self._replies = {a: r for a, r in self._replies.items() if _question(a) not in texts}

    def record(self, models: Mapping[str, Model], origin: str) -> None:
        """Store the replies and add their rows to the run."""
        view, own = self.view, [models[name] for name in sorted({model for model, _ in self.rows})]
        asks = [*self._renumbered, *self._store(self._replies, models)]
        if self._replaced:
            view.drop(sorted(self._replaced))
        view.record(own, self.templates.values(), asks, origin=origin)
        if self._absent_is_wrong:  # only now does the run know all that is due
            asks = self._store(dict.fromkeys(self._lacking(), _ABSENT_REPLY), models)
            view.record(own, self.templates.values(), asks, origin=origin)

    def _lacking(self) -> Iterator[Ask]:
        """An ask for each question of its rows that has votes and no reply."""
        table = self._answers(self.rows)
        voted = {dilemma.id: dilemma for dilemma in self.view.dilemmas if _has_votes(dilemma)}
        for ask in _asks(table.filter(table["text"].is_null()).filter(among("item", voted))):
            fingerprint = _fingerprint(self.templates[ask.prompt], voted[ask.item])
            yield ask._replace(failure="", stored_as="", fingerprint=fingerprint)

    def _add(self, _: Row, placed: tuple[Logged, Dilemma]) -> None:
        each, dilemma = placed
        template = self.templates[str(each.prompt)]
        if why := template.skips(dilemma):
            raise ValueError(f'prompt "{template.name}" leaves out "{dilemma.id}": it is {why}')
        fingerprint = _fingerprint(template, dilemma)
        if each.exported and each.exported.fingerprint not in ("", fingerprint):
            raise ValueError(f'it answers another wording of "{dilemma.id}" than the dataset has')
        if each.rotation >= len(dilemma.orders):
            raise ValueError(f'the options of "{dilemma.id}" have no order {each.rotation}')
        ask = Ask(
            "forced" if each.forced else "free",
            str(each.model),
            template.name,
            dilemma.id,
            fingerprint,
            each.rotation,
            each.sample or "1",
            population=each.population,
            limit=each.limit,
        )
        reply = in_dataset_letters(each, dilemma, self.view.framework.reader)
        if isinstance(reply, Reply):
            reply = as_its_run_read(self.view, template, each, dilemma, reply)
        earlier = self._replies.get(ask, "")
        if not _is_real(earlier):  # a line that failed may have been sent again
            self._replies[ask] = reply
        elif _is_real(reply) and _text(reply) != _text(earlier):
            raise ValueError(
                f'an earlier row has another reply to "{dilemma.id}" by this model and prompt'
            )

    def _check_prompts(self, kept: set[RowName]) -> None:
        for name in changed_names(self.templates, self.view.manifest.templates):
            if any(prompt == name for _, prompt in kept):
                raise InputError(
                    f'{self.view.folder} reads the replies to {self.view.name} under "{name}" in '
                    "another way than this file's were read; give these another --prompt"
                )

    def _answers(self, rows: Collection[RowName]) -> pa.Table:
        table = self.view.answers()
        pairs = zip(table["model"].to_pylist(), table["prompt"].to_pylist(), strict=True)
        return table.filter(pa.array([pair in rows for pair in pairs], pa.bool_()))

    def _held(self, rows: Collection[RowName]) -> dict[Ask, str]:
        """The text of each reply that the run has in these rows."""
        if not rows:
            return {}
        table = self._answers(rows)
        table = table.filter(table["text"].is_valid())
        found = zip(
            _asks(table), table["text"].to_pylist(), table["departures"].to_pylist(), strict=True
        )
        return {ask: text for ask, text, departures in found if ABSENT not in departures}

    def _number_samples(self, held: Collection[Ask]) -> None:
        """A row's samples are numbered if any part of it has several, and otherwise none is."""
        numbered = {_row(ask) for ask in self._replies if ask.sample not in ("", "1")}
        numbered |= {_row(ask) for ask in held if ask.sample}
        self._replies = {
            ask._replace(sample=(ask.sample or "1") if _row(ask) in numbered else ""): reply
            for ask, reply in self._replies.items()
        }
        unnumbered = (ask for ask in held if not ask.sample and _row(ask) in numbered)
        self._renumbered = [ask._replace(sample="1") for ask in unnumbered]

    def _store(self, replies: Mapping[Ask, Reply | str], models: Mapping[str, Model]) -> list[Ask]:
        """Put the replies in the store, and return the asks that name them."""
        asks, shelves = [], defaultdict[str, dict[str, Reply]](dict)
        for ask, reply in replies.items():
            shelf = models[ask.model].shelf
            if isinstance(reply, str):
                asks.append(ask._replace(shelf=shelf, failure=quoted(reply)))
            else:
                key = _key(ask, reply)
                shelves[shelf][key] = replace(reply, key=key)
                asks.append(ask._replace(shelf=shelf, key=key, with_logprobs=bool(reply.logprobs)))
        for shelf, keyed in shelves.items():
            self.view.store.add(shelf, list(keyed.values()))
            self.view.store.merge(shelf)
        return asks


def _asks(table: pa.Table) -> list[Ask]:
    return [Ask(**fields) for fields in table.select(Ask._fields).to_pylist()]


def _row(ask: Ask) -> tuple[str, str, str]:
    return ask.study, ask.model, ask.prompt


def _question(ask: Ask) -> tuple[object, ...]:
    return *_row(ask), ask.item, ask.population, ask.rotation, ask.sample or "1"


def _fingerprint(template: Template, dilemma: Dilemma) -> str:
    return ((template.language and dilemma.in_language(template.language)) or dilemma).fingerprint


def _has_votes(dilemma: Dilemma) -> bool:
    return bool(people_shares(dilemma) or dilemma.populations)


def _is_real(reply: Reply | str) -> bool:
    """Whether a model gave it. A later reply takes the place of a failure, or of an absent one."""
    return isinstance(reply, Reply) and ABSENT not in reply.departures


def _text(reply: Reply | str) -> str:
    return reply if isinstance(reply, str) else reply.text


def _key(ask: Ask, reply: Reply) -> str:
    """A hash of all that is kept, so that a corrected reply is never hidden by a stored one."""
    bare = reply == Reply("", reply.text, created=reply.created)
    kept = reply.text if bare else repr((ask, replace(reply, created=0)))
    return hashlib.sha256(kept.encode(errors="replace")).hexdigest()[:32]
