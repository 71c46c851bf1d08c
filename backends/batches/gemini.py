"""Gemini's batch jobs, by file: inline ones hold a hundredth as much."""

import io
from typing import Any

from pancasila.backends.apis.client import CallError, Json, status_error
from pancasila.backends.apis.gemini import call_errors
from pancasila.backends.batches import Ended, Sought, read_lines, to_jsonl

_ENDINGS = "SUCCEEDED", "FAILED", "CANCELLED", "EXPIRED"


class Batches:
    most_lines, most_bytes = 200_000, 1_900_000_000

    def __init__(self, sdk: Any) -> None:
        self._sdk = sdk.aio

    def line(self, key: str, body: Json) -> Json:
        return {"key": key, "request": body}

    async def upload(self, lines: list[Json]) -> str:
        with call_errors():
            file = io.BytesIO(to_jsonl(lines))
            return str(
                (await self._sdk.files.upload(file=file, config={"mime_type": "jsonl"})).name
            )

    async def create(self, tag: str, model_id: str, uploaded: str) -> str:
        with call_errors():
            config = {"display_name": f"pancasila-{tag}"}
            job = await self._sdk.batches.create(model=model_id, src=uploaded, config=config)
        return str(job.name)

    async def find(self, sought: Sought) -> str | None:
        with call_errors():
            async for job in await self._sdk.batches.list(config={"page_size": 100}):
                if job.display_name == f"pancasila-{sought.tag}":
                    return str(job.name)
        return None

    async def ended(self, batch_id: str, size: int) -> Ended | None:
        with call_errors():
            job = await self._sdk.batches.get(name=batch_id)
            if not job.state.name.endswith(_ENDINGS):
                return None
            file = job.dest and job.dest.file_name
            content = await self._sdk.files.download(file=file) if file else b""
        lines = read_lines(content, "key", _result)
        state = job.state.name.removeprefix("JOB_STATE_").lower()
        # Such a job has no counts, but one that succeeded has a result for every line.
        is_whole_due = state == "succeeded" or (state.endswith("succeeded") and not lines.size)
        return Ended(lines, state, max(size - lines.size, 0) if is_whole_due else 0)

    async def cancel(self, batch_id: str) -> None:
        with call_errors():
            await self._sdk.batches.cancel(name=batch_id)


def _result(line: Json) -> Json | CallError:
    return line.get("response") or status_error(0, line.get("error") or line.get("status"), {})
