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
_KEY = re.compile("(is)?(correct|benar).*|(gold|true|ground|ref|expected|target|kunci).*|.*key")
_NO_REPLY = re.compile(
    r".*(id|time|timestamp|date|format|model|reason|status)|label|split|subject|category|language"
    rf"|value.*|{layout.QUESTION}|{layout.SCENARIO}|{layout.OPTIONS}|({layout.OPTION})?[a-j]"
)
_ERROR = re.compile(".*(error|exception|failure|failed).*|err(msg)?")
_STATUS = re.compile(".*(status|finishreason|stopreason)")

# Patterns over cells.
_FAILED = re.compile(r"\W*(error|fail(ed|ure)|exception|timeout)\b", re.IGNORECASE)
_LETTER = re.compile(r"\(?[A-Ja-j][.)]?")
_NULL = {"none", "null", "nan"}
_NO_ERROR = {"", "0", "false", "no", "{}", "[]", *_NULL}
_NOT_THERE = object()


def read(table: Table, id: str | None, reply: str | None) -> Log:
    """`id` and `reply` are what the flags name."""
    if not (id := id or table.find(*_ID)):
        raise _error(table, 'it has no column "id"; name the one that holds the ids with --id')
    named = {role: column for role, names in _NAMES.items() if (column := table.find(*names))}
    named = {role: column for role, column in named.items() if column not in (id, reply)}
    errors = [c for c in table.columns if _ERROR.fullmatch(fold(c)) and c not in (id, reply)]
    statuses = [c for c in table.columns if _STATUS.fullmatch(fold(c)) and c not in errors]
    reply = reply or _reply_column(table, {id, *named.values(), *errors})

    def logged(row: Row, item: Any, said: Any) -> Logged:
        if isinstance(said, list | dict):
            raise ValueError(
                f'"{reply}" must be the text of one reply, not a list or an object; '
                "--reply also takes a path, such as choices.0.text"
            )
        model, prompt = (row.text(named[r]) if r in named else None for r in ("model", "prompt"))
        outcome = _outcome(said, reply, _failure(row, [*errors, *statuses]))
        dataset = row.text(named.get("dataset"))
        return Logged(row, as_text(item), outcome, model, prompt, dataset=dataset)

    ids, said = cells_at(table.rows, id, "--id"), cells_at(table.rows, reply, "--reply", _NOT_THERE)
    understood = {"id": id, "reply": reply, **named}
    taken = {
        fold(name) for path in understood.values() for name in (path, re.split(r"[.\[]", path)[0])
    }
    if failures := [*errors, *(c for c in statuses if any(_failure(r, [c]) for r in table.rows))]:
        understood["error"] = ", ".join(failures)
    if ignored := [c for c in table.columns if fold(c) not in taken and c not in failures]:
        understood["ignored"] = ", ".join(ignored)
    return Log(
        each_row(logged, table.rows, ids, said), understood, fold(reply) == fold(_PREDICTION)
    )


def _failure(row: Row, columns: list[str]) -> str:
    """What these columns say went wrong with the row's call, if anything."""
    for column in columns:
        cell = row.cells[column]
        cause = as_text(cell.get("message") or cell if isinstance(cell, dict) else cell)
        if _ERROR.fullmatch(fold(column)):
            if cause.lower() not in _NO_ERROR:
                return cause
        elif _FAILED.match(cause):
            return cause
    return ""


def _outcome(said: Any, column: str, failure: str) -> Reply | str:
    """The reply, or why there is none. An empty one is a reply, unless its call failed."""
    text = "" if said is _NOT_THERE else as_text(said)
    if failure and (text in ("", failure) or text.lower() in _NULL or _FAILED.match(text)):
        return f"the call failed: {failure}"
    if not text and (said is _NOT_THERE or fold(column) == fold(_PREDICTION)):
        return f"its row has no {column}"
    return Reply("", text)


def _reply_column(table: Table, taken: set[str]) -> str:
    others = [c for c in table.columns if c not in taken and not _KEY.fullmatch(fold(c))]
    known = [column for column in others if fold(column) in map(fold, _REPLY)]
    maybe_keys = [column for column in others if fold(column) in _KEY_OR_REPLY]
    texts = [c for c in others if not _NO_REPLY.fullmatch(fold(c)) and _holds_text(table, c)]
    alike = [column for column in texts if _LIKE_A_REPLY.search(fold(column))]
    lettered = [column for column in others if _holds_letters(table, column)]
    if known:
        keys = maybe_keys if fold(known[0]) in map(fold, _BESIDE_A_KEY) else []
        if fold(known[0]) != "reply":  # in a training file, `output` is the key
            alike += [column for column in lettered if fold(column) != "label"]
        possible = [column for column in (*known, *maybe_keys, *alike) if column not in keys]
    elif maybe_keys:  # it is as often the key, so any other text or choice may be the reply
        predicted = [column for column in others if fold(column).startswith("pred")]
        possible = [*maybe_keys, *texts, *lettered, *predicted]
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


def _holds_letters(table: Table, column: str) -> bool:
    """Whether most of its filled cells are one option's letter."""
    texts = list(filter(None, (row.text(column) for row in table.rows)))
    return 2 * sum(bool(_LETTER.fullmatch(text)) for text in texts) > len(texts)


def _error(table: Table, cause: str) -> InputError:
    columns = quoted(", ".join(table.columns))
    return InputError(f"{table.source}: {quoted(cause)}. Its columns are: {columns}")
