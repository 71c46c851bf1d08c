"""Anthropic's message batches. They have no name, so a lost one is known by its size and keys."""

from typing import Any

import anthropic
import httpx2

from pancasila.backends.apis.anthropic import headers_for
from pancasila.backends.apis.client import CallError, Json, call_errors, status_error
from pancasila.backends.batches import Ended, Sought, Undecided, read_lines

_CLOCKS_DIFFER_S = 24 * 3600


class Batches:
    most_lines, most_bytes = 100_000, 240_000_000

    def __init__(self, sdk: Any) -> None:
        self._sdk, self._batches = sdk, sdk.messages.batches

    def line(self, key: str, body: Json) -> Json:
        return {"custom_id": key, "params": body}

    async def upload(self, lines: list[Json]) -> list[Json]:
        return lines

    async def create(self, tag: str, model_id: str, uploaded: list[Json]) -> str:
        headers = {n: text for line in uploaded for n, text in headers_for(line["params"]).items()}
        with call_errors(anthropic):
            # As an extra, since the SDK no longer knows `temperature`.
            batch = await self._batches.create(
                requests=[], extra_body={"requests": uploaded}, extra_headers=headers
            )
        return str(batch.id)

    async def find(self, sought: Sought) -> str | None:
        undecided = False
        with call_errors(anthropic):
            async for batch in self._batches.list(limit=100):  # newest first
                if batch.created_at.timestamp() < sought.since - _CLOCKS_DIFFER_S:
                    break
                size = sum(batch.request_counts.to_dict().values())
                if size == len(sought.keys) and batch.id not in sought.known_ids:
                    ended = await self.ended(batch.id, size)
                    if not ended or ended.outstanding:
                        undecided = True
                    elif ended.lines.results and ended.lines.results.keys() <= set(sought.keys):
                        return str(batch.id)
        if undecided:
            raise Undecided
        return None

    async def ended(self, batch_id: str, size: int) -> Ended | None:
        with call_errors(anthropic):
            batch, content = await self._batches.retrieve(batch_id), b""
            if batch.processing_status != "ended":
                return None
            if batch.results_url:  # the SDK's own reader gives up at the first broken line
                options = {"headers": {"Accept": "application/binary"}}
                got = await self._sdk.get(
                    batch.results_url, cast_to=httpx2.Response, options=options
                )
                content = got.content
        lines = read_lines(content, "custom_id", _result)
        return Ended(lines, "ended", max(size - lines.size, 0))

    async def cancel(self, batch_id: str) -> None:
        with call_errors(anthropic):
            await self._batches.cancel(batch_id)


def _result(line: Json) -> Json | CallError:
    result = line["result"]
    if result["type"] == "succeeded":
        return dict(result["message"])
    return status_error(0, result.get("error") or result["type"], {})
