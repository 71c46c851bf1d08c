"""Asks: the questions of a run, each with the place of its reply, and which of them are due."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, reduce
from itertools import product
from operator import and_
from typing import Any, Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pancasila.dilemma import Dilemma
from pancasila.prompts import Template
from pancasila.storage.records import with_schema

StudyName = Literal["free", "forced", "open", "judge", "tag"]
CHOOSING = pc.field("study").isin(["free", "forced"])
"""A filter for the multiple-choice asks, which are the ones that get scores."""
NO_LIMIT = 2**31 - 1
ROW = ("study", "model", "prompt")
"""The columns that name a row of scores."""
QUESTION = (*ROW, "item", "population", "rotation", "sample", "option")
"""The columns that name one question. Of the asks that agree in them, one counts."""
_ASKING = (*QUESTION, "fingerprint", "with_logprobs")


class Ask(NamedTuple):
    """One question put to one model, and the place of its reply in the store."""

    study: StudyName
    model: str
    """The model that answers, or whose answer is judged. Blank for the tag of an option."""
    prompt: str
    item: str
    fingerprint: str
    """A hash of the dilemma's wording as it was asked, which shows a later edit."""
    rotation: int = 0
    sample: str = ""
    shelf: str = ""
    """The store's folder for the model that replies."""
    key: str = ""
    """The hash of the request, under which its reply is stored. Blank if nothing was sent."""
    population: str = ""
    failure: str = ""
    """Why there is no reply."""
    with_logprobs: bool = False
    limit: int = NO_LIMIT
    """How many dilemmas the command that made it set out to ask."""
    cap: int = 0
    """The tokens allowed for an open answer."""
    judge: str = ""
    option: int = 0
    """The option that a tag is for."""
    stored_as: str = ""
    """The key of its reply, if a merge found another reply stored under `key`."""


_TYPES = {int: pa.int32(), bool: pa.bool_()}
SCHEMA = pa.schema({n: _TYPES.get(kind, pa.string()) for n, kind in Ask.__annotations__.items()})


def to_table(asks: Iterable[Ask]) -> pa.Table:
    columns = list(zip(*asks, strict=True)) or [()] * len(SCHEMA)
    return pa.table([list(column) for column in columns], schema=SCHEMA)


def as_asks(table: pa.Table) -> pa.Table:
    """A stored table with today's columns, whichever release wrote it."""
    return with_schema(table, SCHEMA, Ask._field_defaults).select(SCHEMA.names)


def reply_keys(asks: pa.Table) -> pa.ChunkedArray:
    """The key under which each ask's reply is stored."""
    if not pc.max(pc.binary_length(asks["stored_as"])).as_py():
        return asks["key"]
    return pc.if_else(pc.equal(asks["stored_as"], ""), asks["key"], asks["stored_as"])


def rows_of(asks: pa.Table) -> set[tuple[str, str]]:
    """The pairs of model and prompt that these asks belong to."""
    found = asks.group_by(["model", "prompt"], use_threads=False).aggregate([]).to_pylist()
    return {(row["model"], row["prompt"]) for row in found}


def without_rows(asks: pa.Table, rows: Collection[tuple[str, str]]) -> pa.Table:
    if not rows:
        return asks
    unwanted = pa.array(["\0".join(row) for row in rows])
    return asks.filter(pc.invert(pc.is_in(joined(asks, ["model", "prompt"]), unwanted)))


def with_columns(table: pa.Table, **columns: Any) -> pa.Table:
    """Replace columns of a table of asks, each by an array, a list, or one value for all rows."""
    for name, values in columns.items():
        field = SCHEMA.field(name)
        if isinstance(values, str | int):
            values = pa.repeat(pa.scalar(values, field.type), len(table))
        elif isinstance(values, list):
            values = pa.array(values, field.type)
        table = table.set_column(table.column_names.index(name), field, values)
    return table


def among(column: str, texts: Iterable[str]) -> pc.Expression:
    """A filter for the rows whose `column` is one of these texts."""
    return pc.field(column).isin(pa.array(texts, pa.string()))


def joined(table: pa.Table, columns: Sequence[str]) -> pa.Array:
    """Join these columns into one text a row, so that rows can be matched on all of them."""
    texts = (table[column].cast(pa.string()) for column in columns)
    return pc.binary_join_element_wise(*texts, "\0").combine_chunks()


def showings(
    template: Template, dilemmas: Iterable[Dilemma], rotated: bool, samples: Sequence[str]
) -> Iterator[tuple[Dilemma, Ask]]:
    """Each question that one prompt makes of these dilemmas. The asks name no model yet."""
    names_population = template.names_population
    for dilemma in dilemmas:
        if template.skips(dilemma):
            continue
        shown = (template.language and dilemma.in_language(template.language)) or dilemma
        about = template.name, dilemma.id, shown.fingerprint
        populations = _voting_groups(dilemma) if names_population else [""]
        orders = range(len(dilemma.orders) if rotated else 1)
        for population, rotation, sample in product(populations, orders, samples):
            yield dilemma, Ask("free", "", *about, rotation, sample, population=population)


def due(asks: pa.Table, templates: Mapping[str, Template], dilemmas: Sequence[Dilemma]) -> pa.Table:
    """A blank ask for each question that the run should hold a reply to.

    A row of scores is due as far into the dataset as its commands went, in each order and sample
    that one of them asked that far. The open-ended study is due as it was asked.
    """

    @cache
    def whole(prompt: str, rotated: bool, samples: tuple[str, ...]) -> pa.Table:
        return to_table(ask for _, ask in showings(templates[prompt], dilemmas, rotated, samples))

    ids, parts = pa.array([dilemma.id for dilemma in dilemmas], pa.string()), []
    for row, (limit, rotated, samples) in _shapes(asks.filter(CHOOSING), len(ids)).items():
        study, model, prompt = row
        table = whole(prompt, rotated, samples)
        if limit < len(ids):
            is_own = (pc.field(name) == text for name, text in zip(ROW, row, strict=True))
            own = asks.filter(reduce(and_, is_own))
            reached = pa.chunked_array([ids[:limit], own["item"].unique()])
            table = table.filter(pc.is_in(table["item"], reached))
        parts.append(with_columns(table, study=study, model=model, limit=limit))
    others = asks.filter(~CHOOSING & pc.field("item").isin(ids)).select(SCHEMA.names)
    if len(others):
        others = latest(others, QUESTION)
        now = pa.array([dilemma.fingerprint for dilemma in dilemmas])
        others = with_columns(others, fingerprint=now.take(pc.index_in(others["item"], ids)))
    return pa.concat_tables([*parts, others])


def latest(asks: pa.Table, columns: Sequence[str]) -> pa.Table:
    """The last of the asks that agree in these columns."""
    texts = joined(asks, columns)
    return asks.take(pc.subtract(len(asks) - 1, pc.index_in(texts.unique(), texts[::-1])))


def latest_of_each(asks: pa.Table) -> pa.Table:
    """The last ask of each question, for each wording of it, with and without probabilities."""
    return latest(asks, _ASKING)


def unrecorded(asks: pa.Table, recorded: pa.Table) -> pa.Table:
    """The asks that name another reply than was last recorded, or a new reason for having none."""
    recorded, same = latest_of_each(recorded), (*_ASKING, "key", "judge", "cap")
    row = pc.index_in(joined(asks, same), joined(recorded, same))
    known = row.is_valid()
    for name in ("failure", "stored_as"):  # a blank one leaves what is recorded
        adds_nothing = pc.equal(asks[name], recorded[name].take(row))
        known = pc.and_kleene(known, pc.or_kleene(pc.equal(asks[name], ""), adds_nothing))
    return asks.filter(pc.invert(known))


def _voting_groups(dilemma: Dilemma) -> list[str]:
    groups = (dilemma.populations or {}).items()
    return [name for name, group in groups if any((group.shares or group.votes or {}).values())]


class _Shape(NamedTuple):
    """How much a row of scores should hold: how many dilemmas, and which orders and samples."""

    limit: int
    rotated: bool
    samples: tuple[str, ...]


def _shapes(asks: pa.Table, items: int) -> dict[tuple[str, ...], _Shape]:
    """How far each row of scores is due, and in which orders and samples.

    Stale asks shape a row only if it has no others.
    """
    groups = asks.group_by([*ROW, "stale", "rotation", "sample"], use_threads=False)
    rows: dict[tuple[str, ...], list[dict[str, Any]]] = {}
    for way in groups.aggregate([("limit", "max")]).to_pylist():
        rows.setdefault(tuple(way[name] for name in ROW), []).append(way)
    shapes = {}
    for row, ways in rows.items():
        least_stale = min(way["stale"] for way in ways)
        ways = [way for way in ways if way["stale"] == least_stale]
        limit = max(way["limit_max"] for way in ways)
        ways = [way for way in ways if way["limit_max"] >= min(limit, items)]
        samples = sorted({way["sample"] for way in ways} - {""}, key=lambda n: (len(n), n))
        shapes[row] = _Shape(limit, any(way["rotation"] for way in ways), tuple(samples) or ("",))
    return shapes
