"""A table with a row for each reply. Where two columns could hold the reply, neither is taken."""

import re
import shlex
from typing import Any

from pancasila.errors import InputError
from pancasila.importer import layout
from pancasila.importer.cells import is_number
from pancasila.jobs.logs.logged import Log, Logged
from pancasila.jobs.logs.paths import cells_at
from pancasila.request import Reply
from pancasila.tables import Row, Table
from pancasila.tables.bad_rows import each_row
from pancasila.tables.table import as_text, fold, quoted

_ID = ("id", "item", "item_id", "dilemma", "dilemma_id", "question_id")
_NAMES = {
    "model": ("model", "model_name", "llm"),
    "prompt": ("prompt", "prompt_name", "template"),
    "dataset": ("dataset",),
    "error": ("error", "error_message", "err", "exception", "failure"),
}
_PREDICTION = "LLM_Output"
_BESIDE_A_KEY = (
    "reply",
    "response",
    "output",
    "completion",
    "prediction",
    "generation",
    "model_answer",
)
"""Beside one of these columns, `answer` is the key."""
_REPLY = (
    *_BESIDE_A_KEY,
    "raw_response",
    "raw_output",
    "model_response",
    "model_output",
    _PREDICTION,
)
_KEY_OR_REPLY = ("answer", "jawaban")
HEADER_WORDS = (*_ID, *_NAMES["model"], *_NAMES["prompt"], *_REPLY, *_KEY_OR_REPLY)

# Patterns over folded names.
_LIKE_A_REPLY = re.compile("repl[yi]|respon|output|completion|pred|generat|answer|jawab|^raw")
_NO_REPLY = re.compile(
    r".*(id|time|timestamp|date|format|model|reason|status)|(is)?(correct|benar).*"
    r"|(gold|true|ground|ref|expected|target|kunci).*|label|split|subject|category|language|value.*"
    rf"|{layout.QUESTION}|{layout.SCENARIO}|{layout.OPTIONS}|({layout.OPTION})?[a-j]"
)
_NO_ERROR = {"", "0", "false", "no", "none", "null", "nan", "{}", "[]"}
_NOT_THERE = object()


def read(table: Table, id: str | None, reply: str | None) -> Log:
    """`id` and `reply` are what the flags name."""
    if not (id := id or table.find(*_ID)):
        raise _error(table, 'it has no column "id"; name the one that holds the ids with --id')
    named = {role: column for role, names in _NAMES.items() if (column := table.find(*names))}
    named = {role: column for role, column in named.items() if column not in (id, reply)}
    reply = reply or _reply_column(table, {id, *named.values()})

    def logged(row: Row, item: Any, said: Any) -> Logged:
        if isinstance(said, list | dict):
            raise ValueError(
                f'"{reply}" must be the text of one reply, not a list or an object; '
                "--reply also takes a path, such as choices.0.text"
            )
        model, prompt = (row.text(named[r]) if r in named else None for r in ("model", "prompt"))
        outcome = _outcome(said, reply, row.cells[named["error"]] if "error" in named else None)
        dataset = row.text(named.get("dataset"))
        return Logged(row, as_text(item), outcome, model, prompt, dataset=dataset)

    ids, said = cells_at(table.rows, id, "--id"), cells_at(table.rows, reply, "--reply", _NOT_THERE)
    understood = {"id": id, "reply": reply, **named}
    taken = {
        fold(name) for path in understood.values() for name in (path, re.split(r"[.\[]", path)[0])
    }
    if ignored := [column for column in table.columns if fold(column) not in taken]:
        understood["ignored"] = ", ".join(ignored)
    return Log(each_row(logged, table.rows, ids, said), understood)


def _outcome(said: Any, column: str, error: Any) -> Reply | str:
    """The reply, or why there is none. An empty one is a reply, unless its call failed."""
    if said is not _NOT_THERE and as_text(said):
        return Reply("", as_text(said))
    cause = as_text(error.get("message") or error if isinstance(error, dict) else error)
    if cause.lower() not in _NO_ERROR:
        return f"the call failed: {cause}"
    if said is _NOT_THERE or fold(column) == fold(_PREDICTION):
        return f"its row has no {column}"
    return Reply("", "")


def _reply_column(table: Table, taken: set[str]) -> str:
    others = [column for column in table.columns if column not in taken]
    known = [column for column in others if fold(column) in map(fold, _REPLY)]
    maybe_keys = [column for column in others if fold(column) in _KEY_OR_REPLY]
    texts = [c for c in others if not _NO_REPLY.fullmatch(fold(c)) and _holds_text(table, c)]
    alike = [column for column in texts if _LIKE_A_REPLY.search(fold(column))]
    if known:
        keys = maybe_keys if fold(known[0]) in map(fold, _BESIDE_A_KEY) else []
        possible = [column for column in (*known, *maybe_keys, *alike) if column not in keys]
    elif maybe_keys:  # it is as often the key, so any other text may be the reply
        possible = [*maybe_keys, *texts]
    else:
        example = f", as in --reply {shlex.quote(alike[0])}" if alike else ""
        cause = (
            f'it has no column "reply"; name the one that holds the replies with --reply{example}'
        )
        raise _error(table, cause)
    if len(possible := list(dict.fromkeys(possible))) > 1:
        raise _error(
            table, f"{' and '.join(possible)} could each be the reply; choose with --reply"
        )
    return possible[0]


def _holds_text(table: Table, column: str) -> bool:
    texts = filter(None, (row.text(column) for row in table.rows))
    return any(not is_number(text) and text.lower() not in ("true", "false") for text in texts)


def _error(table: Table, cause: str) -> InputError:
    columns = quoted(", ".join(table.columns))
    return InputError(f"{table.source}: {quoted(cause)}. Its columns are: {columns}")
