"""A table with a row for each reply."""

from pancasila.jobs.logs.logged import Logged
from pancasila.request import Reply
from pancasila.tables import Row, Table
from pancasila.tables.bad_rows import each_row

_ID = ("id", "item", "item_id", "dilemma", "dilemma_id", "question_id")
_MODEL = ("model", "model_name", "llm")
_PROMPT = ("prompt", "prompt_name", "template")
_REPLY = (
    *("reply", "response", "output", "completion", "prediction", "generation", "model_answer"),
    *("answer", "jawaban"),  # last: beside any of the others, these are the answer key
)
HEADER_WORDS = (*_ID, *_MODEL, *_PROMPT, *_REPLY)


def read(table: Table) -> list[Logged]:
    item, reply = table.require(*_ID), table.require(*_REPLY)
    named = table.find(*_MODEL), table.find(*_PROMPT)

    def logged(row: Row) -> Logged:
        if isinstance(row.cells[reply], list | dict):
            raise ValueError(f'"{reply}" must be the text of one reply, not a list or an object')
        model, prompt = (column and row.text(column) for column in named)
        return Logged(row, row.text(item), Reply("", row.text(reply)), model, prompt)

    return each_row(logged, table.rows)
