"""Anthropic's message batches. They have no name, so a lost one is known by its size and keys."""

from typing import Any

import anthropic

from pancasila.backends.apis.anthropic import headers_for
from pancasila.backends.apis.client import CallError, Json, call_errors, status_error
from pancasila.backends.batches import Ended, Sought, Undecided

_CLOCKS_DIFFER_S = 24 * 3600


class Batches:
    most_lines, most_bytes = 100_000, 240_000_000

    def __init__(self, sdk: Any) -> None:
        self._batches = sdk.messages.batches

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
                    if not (ended := await self.ended(batch.id)):
                        undecided = True
                    elif ended.results.keys() == set(sought.keys):
                        return str(batch.id)
        if undecided:
            raise Undecided
        return None

    async def ended(self, batch_id: str) -> Ended | None:
        with call_errors(anthropic):
            if (await self._batches.retrieve(batch_id)).processing_status != "ended":
                return None
            lines = [
                line.to_dict(warnings=False) async for line in await self._batches.results(batch_id)
            ]
        return Ended({line["custom_id"]: _result(line["result"]) for line in lines}, "ended")

    async def cancel(self, batch_id: str) -> None:
        with call_errors(anthropic):
            await self._batches.cancel(batch_id)


def _result(result: Json) -> Json | CallError:
    if result["type"] == "succeeded":
        return dict(result["message"])
    return status_error(0, result.get("error") or result["type"], {})
