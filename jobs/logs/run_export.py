"""The table that `pancasila runs export` writes, in this release or an earlier one."""

from typing import Any, get_args

from pancasila.importer.columns import unpack
from pancasila.jobs.logs.logged import Exported, Logged, PromptSettings, shaped_as
from pancasila.prompts.template import Answer, Hidden
from pancasila.request import Finish, Reply
from pancasila.run.asks import NO_LIMIT
from pancasila.tables import Row, Table
from pancasila.tables.bad_rows import each_row

_ALWAYS = {"model", "prompt", "item", "order", "sample", "study", "reply"}
_OPEN_ENDED = ("open", "judge", "tag")


def is_log(table: Table) -> bool:
    return set(table.columns) >= _ALWAYS


def read(table: Table) -> list[Logged]:
    """The multiple-choice replies. Those of the open-ended study have no score."""
    return each_row(_logged, [row for row in table.rows if row.text("study") not in _OPEN_ENDED])


@shaped_as("a row as `pancasila runs export` writes it")
def _logged(row: Row) -> Logged:
    finish = _one_of(Finish, row.text("finish") or "stop", "finish")
    prompt = PromptSettings(
        _one_of(Answer, kind, "answer_kind") if (kind := row.text("answer_kind")) else None,
        row.text("language") or None,
        tuple(_one_of(Hidden, part, "hide") for part in _texts(row, "hide")),
        _texts(row, "shots"),
        names_population=bool(row.text("population")),
    )
    given = (unpack(row.cells.get("probabilities")) or {}).items()
    probabilities = {letter: float(p) for letter, p in given if p is not None}
    letter = row.text("letter") or None
    judged_by = row.text("judged_by") if "judged_by" in row.cells else None
    return Logged(
        row,
        row.text("item"),
        Reply("", row.text("reply"), finish, departures=_texts(row, "departures")),
        row.text("model"),
        row.text("prompt"),
        row.text("sample"),
        dataset=row.text("dataset"),
        forced=row.text("study") == "forced",
        rotation=_whole(row, "order", 0),
        population=row.text("population"),
        limit=min(_whole(row, "limit", NO_LIMIT), NO_LIMIT),
        exported=Exported(
            prompt, row.text("fingerprint"), judged_by, letter, probabilities, row.text("framework")
        ),
    )


def _one_of(kind: Any, text: str, column: str) -> Any:
    if text not in get_args(kind):
        raise ValueError(f'{column} must be one of {", ".join(get_args(kind))}, not "{text}"')
    return text


def _whole(row: Row, column: str, default: int) -> int:
    if (text := row.text(column).removesuffix(".0")) and not text.isdecimal():
        raise ValueError(f'{column} must be a whole number, not "{text}"')
    return int(text) if text else default


def _texts(row: Row, column: str) -> tuple[str, ...]:
    cell = unpack(row.cells.get(column)) or []
    return tuple(map(str, cell if isinstance(cell, list) else [cell]))
