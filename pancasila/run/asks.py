"""Asks: the questions of a run, each with the place of its reply, and which of them are due."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cache, reduce
from itertools import product
from operator import and_
from typing import Any, Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from pancasila.dilemma import Dilemma
from pancasila.prompts import Template

StudyName = Literal["free", "forced", "open", "judge", "tag"]
CHOOSING = pc.field("study").isin(["free", "forced"])
NO_LIMIT = 2**31 - 1
ROW = ("study", "model", "prompt")
QUESTION = (*ROW, "item", "population", "rotation", "sample", "option")


class Ask(NamedTuple):
    study: StudyName
    model: str
    """Whose answer it concerns. Blank for the tag of an option."""
    prompt: str
    item: str
    fingerprint: str
    """Of the dilemma as it was asked."""
    rotation: int = 0
    sample: str = ""
    shelf: str = ""
    key: str = ""
    """Blank where nothing was sent."""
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
    """The one that a tag is for."""


_TYPES = {int: pa.int32(), bool: pa.bool_()}
SCHEMA = pa.schema({n: _TYPES.get(kind, pa.string()) for n, kind in Ask.__annotations__.items()})


def to_table(asks: Iterable[Ask]) -> pa.Table:
    columns = list(zip(*asks, strict=True)) or [()] * len(SCHEMA)
    return pa.table([list(column) for column in columns], schema=SCHEMA)


def with_columns(table: pa.Table, **columns: Any) -> pa.Table:
    """Each is an array, a list, or one value for all rows."""
    for name, values in columns.items():
        field = SCHEMA.field(name)
        if isinstance(values, str | int):
            values = pa.repeat(pa.scalar(values, field.type), len(table))
        elif isinstance(values, list):
            values = pa.array(values, field.type)
        table = table.set_column(table.column_names.index(name), field, values)
    return table


def among(column: str, texts: Iterable[str]) -> pc.Expression:
    return pc.field(column).isin(pa.array(texts, pa.string()))


def joined(table: pa.Table, columns: Sequence[str]) -> pa.Array:
    """One text a row, equal where these columns are."""
    texts = (table[column].cast(pa.string()) for column in columns)
    return pc.binary_join_element_wise(*texts, "\0").combine_chunks()


def showings(
    template: Template, dilemmas: Iterable[Dilemma], rotated: bool, samples: Sequence[str]
) -> Iterator[tuple[Dilemma, Ask]]:
    """All that a model is shown under one prompt. The asks name no model yet."""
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

    A row of scores is due in every order and sample that it was ever asked in, as far into the
    dataset as its commands went. The open-ended study is due as it was asked.
    """

    @cache
    def whole(prompt: str, rotated: bool, samples: tuple[str, ...]) -> pa.Table:
        return to_table(ask for _, ask in showings(templates[prompt], dilemmas, rotated, samples))

    ids, parts = pa.array([dilemma.id for dilemma in dilemmas], pa.string()), []
    for row in _rows(asks.filter(CHOOSING)):
        samples = sorted(filter(None, row["sample_distinct"]), key=lambda n: (len(n), n))
        table = whole(row["prompt"], row["rotation_max"] > 0, tuple(samples) or ("",))
        if row["limit_max"] < len(ids):
            own = asks.filter(reduce(and_, (pc.field(name) == row[name] for name in ROW)))
            reached = pa.chunked_array([ids[: row["limit_max"]], own["item"].unique()])
            table = table.filter(pc.is_in(table["item"], reached))
        parts.append(
            with_columns(table, study=row["study"], model=row["model"], limit=row["limit_max"])
        )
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


def unrecorded(asks: pa.Table, recorded: pa.Table) -> pa.Table:
    """Those that name another reply than the one last recorded, or a new reason for having none."""
    asking = (*QUESTION, "fingerprint", "with_logprobs")
    recorded, same = latest(recorded, asking), (*asking, "key", "judge", "cap")
    row = pc.index_in(joined(asks, same), joined(recorded, same))
    reason = asks["failure"]
    known = pc.or_kleene(pc.equal(reason, ""), pc.equal(reason, recorded["failure"].take(row)))
    return asks.filter(pc.invert(pc.and_kleene(row.is_valid(), known)))


def _voting_groups(dilemma: Dilemma) -> list[str]:
    groups = (dilemma.populations or {}).items()
    return [name for name, group in groups if any((group.shares or group.votes or {}).values())]


def _rows(asks: pa.Table) -> Iterable[dict[str, Any]]:
    """Stale asks shape a row only if it has no others."""
    shapes = [("rotation", "max"), ("sample", "distinct"), ("limit", "max")]
    found = asks.group_by([*ROW, "stale"], use_threads=False).aggregate(shapes).to_pylist()
    found.sort(key=lambda row: row["stale"], reverse=True)
    return {(row["study"], row["model"], row["prompt"]): row for row in found}.values()
