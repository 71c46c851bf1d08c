"""The output files of OpenAI's, Anthropic's and Gemini's batch APIs."""

from typing import Any

from pancasila.backends.apis import anthropic, gemini, openai
from pancasila.backends.apis.client import CallError, Completion
from pancasila.jobs.logs.logged import Logged, shaped_as, text_of
from pancasila.request import Reply
from pancasila.tables import Row, Table
from pancasila.tables.bad_rows import each_row


def is_log(table: Table) -> bool:
    if not {"custom_id", "key", "metadata"} & set(table.columns):
        return False
    cells = (row.cells for row in table.rows)
    results = (own.get("response") or own.get("result") or own.get("error") for own in cells)
    return isinstance(next(filter(None, results), None), dict)


def read(table: Table) -> list[Logged]:
    found = each_row(_logged, table.rows)
    if len(models := {logged.model for logged in found} - {None}) == 1:
        for logged in found:  # a line that failed names none
            logged.model = min(filter(None, models))
    return found


@shaped_as("a line of a batch's output")
def _logged(row: Row) -> Logged:
    id = row.text("custom_id") or row.text("key") or str(row.cells["metadata"]["key"])
    try:
        done = _completion(row.cells)
    except CallError as error:
        return Logged(row, id, f"the batch's line failed: {error}")
    counts = done.input_tokens or None, done.output_tokens or None
    reply = Reply("", done.text, done.finish, done.finish_reason, *counts, done.served_model)
    return Logged(row, id, reply, done.served_model or None)


def _completion(line: dict[str, Any]) -> Completion:
    if result := line.get("result"):
        if result["type"] != "succeeded":
            raise _failure(result.get("error") or result["type"])
        return anthropic.parse(result["message"])
    if not (response := line.get("response")):
        raise _failure(line.get("error") or line.get("status") or "it has no response")
    if "status_code" not in response:
        return gemini.parse(response)
    body = response["body"]
    if response["status_code"] != 200:
        raise _failure(body or f"HTTP {response['status_code']}")
    return _from_responses_api(body) if "output" in body else openai.parse(body)


def _from_responses_api(body: dict[str, Any]) -> Completion:
    if (status := body.get("status", "completed")) not in ("completed", "incomplete"):
        raise _failure(body.get("error") or status)
    text = "".join(text_of(part["content"]) for part in body["output"] if part["type"] == "message")
    reason, usage = (body.get("incomplete_details") or {}).get("reason"), body.get("usage") or {}
    return Completion(
        text,
        "length" if reason == "max_output_tokens" else "blocked" if reason else "stop",
        reason or status,
        body.get("model") or "",
        usage.get("input_tokens", 0),
        usage.get("output_tokens", 0),
    )


def _failure(error: Any) -> CallError:
    while isinstance(error, dict) and (inner := error.get("message") or error.get("error")):
        error = inner
    return CallError(str(error))
