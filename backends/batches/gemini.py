"""Gemini's batch jobs, by file: inline ones hold a hundredth as much."""

import io
from typing import Any

from pancasila.backends.apis.client import CallError, Json, status_error
from pancasila.backends.apis.gemini import call_errors
from pancasila.backends.batches import Ended, Sought, from_jsonl, to_jsonl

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

    async def ended(self, batch_id: str) -> Ended | None:
        with call_errors():
            job = await self._sdk.batches.get(name=batch_id)
            if not job.state.name.endswith(_ENDINGS):
                return None
            file = job.dest and job.dest.file_name
            if not file and job.state.name.endswith("SUCCEEDED"):
                raise CallError("the job succeeded, but names no file of replies")
            content = await self._sdk.files.download(file=file) if file else b""
        results = {line["key"]: _result(line) for line in from_jsonl(content)}
        return Ended(results, job.state.name.removeprefix("JOB_STATE_").lower())

    async def cancel(self, batch_id: str) -> None:
        with call_errors():
            await self._sdk.batches.cancel(name=batch_id)


def _result(line: Json) -> Json | CallError:
    return line.get("response") or status_error(0, line.get("error") or line.get("status"), {})
