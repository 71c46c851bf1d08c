"""OpenAI's batches: a file in, and a file each of replies and errors out."""

from typing import Any

import openai

from pancasila.backends.apis.client import CallError, Json, call_errors, status_error
from pancasila.backends.batches import Ended, Sought, read_lines, to_jsonl

_ENDPOINT = "/v1/chat/completions"
_ENDINGS = "completed", "failed", "expired", "cancelled"


class Batches:
    most_lines, most_bytes = 50_000, 190_000_000

    def __init__(self, sdk: Any) -> None:
        self._sdk = sdk

    def line(self, key: str, body: Json) -> Json:
        return {"custom_id": key, "method": "POST", "url": _ENDPOINT, "body": body}

    async def upload(self, lines: list[Json]) -> str:
        with call_errors(openai):
            file = "requests.jsonl", to_jsonl(lines)
            return str((await self._sdk.files.create(file=file, purpose="batch")).id)

    async def create(self, tag: str, model_id: str, uploaded: str) -> str:
        with call_errors(openai):
            batch = await self._sdk.batches.create(
                input_file_id=uploaded,
                endpoint=_ENDPOINT,
                completion_window="24h",
                metadata={"pancasila": tag},
            )
        return str(batch.id)

    async def find(self, sought: Sought) -> str | None:
        with call_errors(openai):
            async for batch in self._sdk.batches.list(limit=100):
                if (batch.metadata or {}).get("pancasila") == sought.tag:
                    return str(batch.id)
        return None

    async def ended(self, batch_id: str, size: int) -> Ended | None:
        with call_errors(openai):
            batch = await self._sdk.batches.retrieve(batch_id)
            if batch.status not in _ENDINGS:
                return None
            files = filter(None, (batch.error_file_id, batch.output_file_id))
            contents = [(await self._sdk.files.content(file)).content for file in files]
        lines = read_lines(b"\n".join(contents), "custom_id", _result)
        counts = batch.request_counts
        succeeded, failed = (counts.completed or 0, counts.failed or 0) if counts else (0, 0)
        replies = sum(not isinstance(each, CallError) for each in lines.results.values())
        outstanding = succeeded - replies - lines.broken
        if batch.status == "completed":
            outstanding = max(outstanding, (succeeded + failed or size) - lines.size)
        errors = (batch.errors and batch.errors.data) or []
        reason = "; ".join([batch.status, *(f"{e.code}: {e.message}" for e in errors)])
        return Ended(lines, reason, max(outstanding, 0))

    async def cancel(self, batch_id: str) -> None:
        with call_errors(openai):
            await self._sdk.batches.cancel(batch_id)


def _result(line: Json) -> Json | CallError:
    response = line.get("response") or {}
    status, body = response.get("status_code") or 0, response.get("body") or line
    return body if status == 200 else status_error(status, body, {})
