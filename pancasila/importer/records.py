"""From a table's columns to the fields of dilemmas."""

import hashlib
from typing import Any

from pancasila.dataset import make_dilemmas
from pancasila.dilemma import LETTERS
from pancasila.importer import layout, populations
from pancasila.importer.columns import Columns, plain_text
from pancasila.importer.labels import is_marked, read_modes, read_values
from pancasila.importer.layout import Layout
from pancasila.importer.marks import find_marks, read_marks
from pancasila.importer.options import Options, add_options, read_options
from pancasila.importer.populations import Record, text_of
from pancasila.importer.voters import ROW_A_PERSON, gather_voters
from pancasila.importer.votes import read_votes
from pancasila.tables import Row
from pancasila.tables.bad_rows import each_row
from pancasila.tables.table import as_text

Named = dict[str, list[str]]
"""The columns that flags name, by role."""
_SPLITS = {"train", "test", "dev", "val", "valid", "validation"}
_WHY_REPEATED = "if the file has a row for each vote, pass --voter; for each group, --population"


def read_records(columns: Columns, named: Named, given: Layout) -> list[tuple[Row, Record]]:
    marks = find_marks(columns)
    by_group = populations.find_groups_column(columns, named)
    group = named.get("population", [])
    if len(group) > 1 or (group and "weight" in named):
        raise columns.error(
            "--population names one column of groups, or a column of votes for each group, and "
            "takes no --weight; to weigh the votes of each "
            "group, name its column with --demographics"
        )
    find_texts(columns, named, given)
    item = named["id"] or [*named["scenario"], *named["question"]]
    votes = gather_voters(columns, named, [*item, *group])
    values = read_values(columns, named.get("value", []), given.framework)
    records, options = read_texts(columns, named, given)
    fields: dict[str, list[Any]] = {
        "value": values,
        "tki": read_modes(columns, named.get("tki", []), options, given.framework),
        "set": _texts(columns, "set", named.get("set") or _survey_set(columns)),
        "simulated": _simulated(columns),
        **_kept_whole(columns),
        **read_marks(columns, marks, options),
    }
    if by_group:
        fields["populations"] = populations.read_groups_column(columns, by_group, options, given)
    for record, tally in zip(records, read_votes(columns, votes, options, given), strict=True):
        record |= tally
    if not any(record.get("votes") or record.get("shares") for record in records):
        lack = "none but the groups'" if by_group else "none found, so nothing can be scored"
        columns.note("votes", f"{lack}; name them with --votes")
    for name, cells in fields.items():
        for record, cell in zip(records, cells, strict=True):
            record[name] = cell
    if group:
        populations.name_groups(columns, group[0], records)
    found = list(zip(columns.rows, records, strict=True))
    if group or (by_group and "format" not in columns.table.columns):
        # Checked before merging, so that one group's fault does not cost the others their votes.
        make_dilemmas((row, record | {"id": str(n)}) for n, (row, record) in enumerate(found))
        found = populations.merge_groups(columns, records)
    elif repeats := len(records) - len(set(map(text_of, records))):
        columns.note("note", f"{repeats:,} rows repeat another's text; {_WHY_REPEATED}")
        _refuse_repeats(columns, named["id"], records)
    _invent_ids(columns, found, had_ids=bool(named["id"]))
    return found


def find_texts(columns: Columns, named: Named, given: Layout) -> None:
    """Add to `named` the columns of the question, the scenario and the id."""
    question = named.get("question") or []
    if given.fixed_question:
        columns.note("question", f"the same in every row: {given.fixed_question}")
    elif not (question := question or columns.only(layout.QUESTION, "question")):
        raise columns.error(
            f"found no question; name it with --question or --fixed-question ({ROW_A_PERSON})"
        )
    named["question"] = question
    named["scenario"] = (
        named.get("scenario")
        or columns.only(layout.SCENARIO, "scenario")
        or columns.only(layout.MAYBE_SCENARIO, "scenario")
    )
    named["id"] = named.get("id") or columns.only(layout.ID, "id")
    columns.take([*question, *named["scenario"], *named["id"]])


def read_texts(columns: Columns, named: Named, given: Layout) -> tuple[list[Record], list[Options]]:
    """Each row's id, if the file has ids, and what a model is shown."""
    named["id"] = named["id"] or _row_numbers(columns)
    ids = _texts(columns, "id", named["id"], between="-")
    questions = _texts(columns, "question", named["question"], given.fixed_question)
    scenarios = _texts(columns, "scenario", named["scenario"])
    options = read_options(columns, named.get("options", []), given.fixed_options)
    if given.add_options is not None:
        options = add_options(columns, options, given.add_options)
    records = [
        {
            "id": (id or "") if named["id"] else None,
            "question": question or "",
            "scenario": scenario,
            "options": dict(zip(LETTERS, own.texts, strict=False)),
        }
        for id, question, scenario, own in zip(ids, questions, scenarios, options, strict=True)
    ]
    return records, options


def _texts(
    columns: Columns, role: str, names: list[str], default: str | None = None, between: str = "\n"
) -> list[str | None]:
    def text(row: Row) -> str | None:
        parts = [plain_text(row.cells[name], name) for name in names]
        joined = between.join(filter(None, [*parts, default]))
        if not joined and names and role in ("id", "question"):
            raise ValueError(f"the {role} is blank")
        return joined or None

    if names:
        columns.use(role, names)
    return columns.read(names, text)


def _survey_set(columns: Columns) -> list[str]:
    found = columns.only(layout.SET, "set")
    return [c for c in found if not {as_text(x).lower() for x in columns.filled(c)} <= _SPLITS]


def _simulated(columns: Columns) -> list[bool]:
    if found := columns.only(layout.SIMULATED, "simulated"):
        columns.use("simulated", found)
    return each_row(lambda row: any(is_marked(row, column) for column in found), columns.rows)


def _kept_whole(columns: Columns) -> dict[str, list[Any]]:
    """The objects that only a dataset of ours has."""
    ours = "format" in columns.table.columns
    kept = [
        name
        for name in ("source", "translations")
        if ours and name in columns.unused and all(type(c) is dict for c in columns.filled(name))
    ]
    columns.take(kept)
    return {name: [row.cells[name] or None for row in columns.rows] for name in kept}


def _row_numbers(columns: Columns) -> list[str]:
    """A column such as "No", if it tells every row from the others."""
    for column in columns.matching(layout.MAYBE_ID):
        if len(set(map(as_text, columns.filled(column)))) == len(columns.rows):
            return [column]
    return []


def _refuse_repeats(columns: Columns, names: list[str], records: list[Record]) -> None:
    """Refuse an id that is used twice. With one text, that is more often a missing flag."""
    first: dict[str, tuple[Row, Record]] = {}

    def check(row: Row, record: Record) -> None:
        earlier, its_record = first.setdefault(record["id"], (row, record))
        if record["id"] and earlier is not row:
            where = "" if earlier.source == row.source else f" of {earlier.source}"
            why = f"; {_WHY_REPEATED}" if text_of(its_record) == text_of(record) else ""
            raise ValueError(
                f'id "{record["id"]}" is already used by row {earlier.number}{where}{why}'
            )

    columns.read(names, check, records)


def _invent_ids(columns: Columns, found: list[tuple[Row, Record]], had_ids: bool) -> None:
    """Ids come from the text, so that sorting, adding or dropping rows changes no other's id."""
    first: dict[str, Row] = {}

    def invent(row: Row, record: Record) -> None:
        record["id"] = f"d-{hashlib.sha256(text_of(record).encode()).hexdigest()[:12]}"
        if (earlier := first.setdefault(record["id"], row)) is not row:
            raise ValueError(f"the same dilemma as row {earlier.number}; {_WHY_REPEATED}")

    if lacking := [pair for pair in found if pair[1]["id"] is None]:
        why = f"{len(lacking):,} dilemmas have no one id of their own" if had_ids else "none found"
        columns.note("id", f"{why}; made from each dilemma's text")
        each_row(invent, *zip(*lacking, strict=True))
