"""The stand-in provider, with the three batch APIs."""

import asyncio
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime

from aiohttp import web

from tests.stand_ins.provider import _SHAPES, DROP, Call, Provider, Say, error


@dataclass
class Batch:
    api: str
    id: str
    tag: str | None
    lines: dict
    """Each key's body."""
    model: str = ""
    headers: dict = field(default_factory=dict)
    ending: str | None = None
    fault: str = "token_limit_exceeded"
    """Why it failed, if it did."""
    results: dict = field(default_factory=dict)


class BatchProvider(Provider):
    """`at(step, api)` may return a response, DROP, or "hang". A batch ends when first polled,
    unless `running`; `batched` then has the calls that were billed."""

    def __init__(self, folder):
        super().__init__(folder)
        self.at = lambda step, api: None
        self.running = False
        self.most_queued = None
        self.file_of = lambda lines: lines
        """From the lines of a file of results, those that are really sent."""
        self.names_its_files = True
        self.batches, self.files, self.batched = {}, {}, []

    def end(self, batch, ending="completed", lines=None):
        batch.ending = ending
        for key, body in list(batch.lines.items())[:lines]:
            if batch.api == "gemini":
                model, prompt = batch.model, body["contents"][-1]["parts"][0]["text"]
            else:
                model, prompt = body["model"], body["messages"][-1]["content"]
            said = self.respond(call := Call(batch.api, model, prompt, body, batch.headers))
            said = Say(said) if isinstance(said, str) else said
            if isinstance(said, Say):
                self.batched.append(call)
                shaped = _SHAPES[batch.api](said, said.served_model or model, len(prompt) // 4)
                batch.results[key] = 200, shaped
            else:
                batch.results[key] = said.status, json.loads(said.text)

    def add(self, api, tag, lines, **more):
        batch = Batch(api, f"b{len(self.batches)}", tag, lines, **more)
        if self._overflows(lines):
            batch.ending = "failed"
        self.batches[batch.id] = batch
        return batch

    def _overflows(self, lines):
        queued = sum(len(b.lines) for b in self.batches.values() if not b.ending) + len(lines)
        return self.most_queued and queued > self.most_queued

    async def _start(self):
        app = web.Application(client_max_size=2**28)
        gemini, anthropic = "/{api:gemini}/v1beta", "/{api:anthropic}/v1/messages"
        for path in (anthropic, "/{api:openai}/v1/chat/completions"):
            app.router.add_post(path, self._complete)
        app.router.add_post(gemini + "/models/{model}:generateContent", self._complete)
        routes = [
            ("POST", "/{api:openai}/v1/files", "upload"),
            ("POST", "/{api:gemini}/upload/v1beta/files", "start_upload"),
            ("POST", "/{api:gemini}/uploading", "upload"),
            ("POST", gemini + "/models/{model}:batchGenerateContent", "create"),
            ("GET", gemini + "/files/{id}:download", "download"),
            ("POST", gemini + "/batches/{id}:cancel", "cancel"),
            ("GET", "/{api:openai}/v1/files/{id}/content", "download"),
            ("GET", anthropic + "/batches/{id}/results", "download"),
        ]
        for base in ("/{api:openai}/v1/batches", anthropic + "/batches", gemini + "/batches"):
            routes += [("POST", base, "create"), ("GET", base, "list_batches")]
            routes += [("GET", base + "/{id}", "poll"), ("POST", base + "/{id}/cancel", "cancel")]
        for method, path, step in routes:
            app.router.add_route(method, path, self._handler(step))
        self._runner = web.AppRunner(
            app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True
        )
        await self._runner.setup()
        await web.SockSite(self._runner, self._socket).start()

    def _handler(self, step):
        async def interfere(request, name):
            fault = self.at(name, request.match_info["api"])
            if fault == "hang":
                await asyncio.Event().wait()
            if fault is DROP:
                request.transport.abort()
                return web.Response()
            return fault

        async def handle(request):
            if (fault := await interfere(request, step)) is not None:
                return fault
            done = await getattr(self, f"_{step}")(request, request.match_info["api"])
            if (fault := await interfere(request, f"after {step}")) is not None:
                return fault
            return web.json_response(done) if isinstance(done, dict) else done

        return handle

    async def _start_upload(self, request, api):
        return web.json_response({}, headers={"x-goog-upload-url": f"{self.url}/gemini/uploading"})

    async def _upload(self, request, api):
        content = (
            (await request.post())["file"].file.read() if api == "openai" else await request.read()
        )
        self.files[name := f"in{len(self.files)}"] = list(map(json.loads, content.splitlines()))
        described = {"id": name, "file": {"name": f"files/{name}"}}
        return web.json_response(described, headers={"x-goog-upload-status": "final"})

    async def _create(self, request, api):
        body = await request.json()
        if api == "openai":
            tag = body["metadata"]["pancasila"]
            lines = {line["custom_id"]: line["body"] for line in self.files[body["input_file_id"]]}
        elif api == "anthropic":
            tag, lines = None, {line["custom_id"]: line["params"] for line in body["requests"]}
        else:
            tag, file = body["batch"]["displayName"], body["batch"]["inputConfig"]["fileName"]
            lines = {
                line["key"]: line["request"] for line in self.files[file.removeprefix("files/")]
            }
        model = request.match_info.get("model", "")
        if api == "gemini" and self._overflows(lines):
            return error(429, "You exceeded your current quota")
        return self._described(self.add(api, tag, lines, model=model, headers=request.headers))

    async def _list_batches(self, request, api):
        own = [self._described(b) for b in reversed(self.batches.values()) if b.api == api]
        return {"operations": own} if api == "gemini" else {"data": own, "has_more": False}

    async def _poll(self, request, api):
        if not (batch := self.batches.get(request.match_info["id"])):
            return error(404, "no such batch")
        if not (self.running or batch.ending):
            self.end(batch)
        return self._described(batch)

    async def _cancel(self, request, api):
        self.end(batch := self.batches[request.match_info["id"]], "cancelled", lines=5)
        return self._described(batch)

    async def _download(self, request, api):
        name, _, kind = request.match_info["id"].partition("-")
        batch, lines = self.batches[name], []
        for key in reversed(batch.lines):
            status, body = batch.results.get(key, (None, None))
            if api == "anthropic":
                result = {"type": "succeeded", "message": body}
                failed = {"type": "errored", "error": body} if status else {"type": "expired"}
                lines.append({"custom_id": key, "result": result if status == 200 else failed})
            elif api == "gemini" and status:
                lines.append({"key": key} | ({"response": body} if status == 200 else body))
            elif api == "openai" and (status == 200) == (kind == "out"):
                response = status and {"status_code": status, "body": body}
                unrun = None if status else {"code": "batch_expired", "message": "not in time"}
                lines.append({"custom_id": key, "response": response, "error": unrun})
        return web.Response(text="".join(self.file_of([json.dumps(line) + "\n" for line in lines])))

    def _described(self, batch):
        ending, name = batch.ending, batch.id
        has_files = ending and self.names_its_files
        if batch.api == "anthropic":
            return {
                "id": name,
                "created_at": datetime.now(UTC).isoformat(),
                "processing_status": "ended" if ending else "in_progress",
                "request_counts": {"processing": len(batch.lines), "succeeded": 0},
                "results_url": has_files
                and f"{self.url}/anthropic/v1/messages/batches/{name}/results",
            }
        if batch.api == "gemini":
            state = {None: "running", "completed": "succeeded"}.get(ending, ending).upper()
            facts = {"displayName": batch.tag, "state": f"BATCH_STATE_{state}"}
            output = (
                {"output": {"responsesFile": f"files/{name}"}}
                if has_files and batch.results
                else {}
            )
            return {"name": f"batches/{name}", "metadata": facts | output}
        facts = {
            "id": name,
            "status": ending or "in_progress",
            "metadata": {"pancasila": batch.tag},
            "request_counts": {
                "total": len(batch.lines),
                "completed": sum(status == 200 for status, _ in batch.results.values()),
                "failed": sum(status != 200 for status, _ in batch.results.values()),
            },
        }
        if ending == "failed":
            return facts | {"errors": {"data": [{"code": batch.fault, "message": "refused"}]}}
        files = {"output_file_id": f"{name}-out", "error_file_id": f"{name}-err"}
        return facts | (files if has_files else {})
