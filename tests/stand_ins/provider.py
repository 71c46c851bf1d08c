"""A loopback server that speaks the OpenAI, Anthropic and Gemini APIs."""

import asyncio
import inspect
import json
import socket
import threading
import time
from dataclasses import dataclass, field

from aiohttp import web

DROP = object()
"""Close the connection without a response."""


@dataclass
class Call:
    api: str
    model: str
    prompt: str
    body: dict
    headers: dict
    path: str = ""
    time: float = field(default_factory=time.monotonic)

    @property
    def settings(self):
        return self.body | self.body.get("generationConfig", {})

    @property
    def turns(self):
        """(role, text) for each turn, the system's included, whichever the API."""
        if self.api != "gemini":
            system = [("system", self.body["system"])] if "system" in self.body else []
            return system + [(turn["role"], turn["content"]) for turn in self.body["messages"]]
        system = self.body.get("systemInstruction")
        turns = ([system | {"role": "system"}] if system else []) + self.body["contents"]
        roles = {"system": "system", "user": "user", "model": "assistant"}
        return [(roles[turn["role"]], turn["parts"][0]["text"]) for turn in turns]

    @property
    def cap(self):
        body = self.settings
        names = ("max_tokens", "max_completion_tokens", "maxOutputTokens")
        return next(body[name] for name in names if name in body)


@dataclass
class Say:
    """A completion, put into each API's own shape."""

    text: str | None
    finish: str = "stop"
    output_tokens: int = 1
    served_model: str | None = None
    logprobs: dict | None = None
    headers: dict | None = None


def error(status, message="failed", headers=None, **fields):
    return web.json_response(
        {"error": {"message": message, **fields}}, status=status, headers=headers
    )


class Provider:
    """`respond(call)` returns text, a Say, a raw body as a dict, a response or DROP."""

    def __init__(self, folder):
        self.respond = lambda call: "A"
        self.calls = []
        self.listed = {"openai": [], "anthropic": [], "gemini": []}
        self.listings = 0
        self._folder = folder
        self._socket = socket.create_server(("127.0.0.1", 0), backlog=2048)
        self.url = f"http://127.0.0.1:{self._socket.getsockname()[1]}"
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def __enter__(self):
        self._thread.start()
        asyncio.run_coroutine_threadsafe(self._start(), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def base_url(self, api):
        return f"{self.url}/{api}" + ("/v1" if api == "openai" else "")

    def roster(self, *models, provider="", model="", extra=""):
        """A roster file. A model whose name starts with claude or gemini uses that API."""
        text = ""
        for api in self.listed:
            text += f'[providers.local-{api}]\napi = "{api}"\n'
            text += f'base_url = "{self.base_url(api)}"\n{provider}\n'
        for name in models:
            api = {"claude": "anthropic", "gemini": "gemini"}.get(name[:6], "openai")
            text += f'[models."{name}"]\nprovider = "local-{api}"\nid = "{name}"\n'
            text += f"usd_per_mtok_in = 1\nusd_per_mtok_out = 2\n{model}\n"
        path = self._folder / "roster.toml"
        path.write_text(text + extra)
        return path

    async def _start(self):
        app = web.Application()
        app.router.add_post("/{api:openai}/{route:.*}/chat/completions", self._complete)
        app.router.add_post("/{api:anthropic}/v1/messages", self._complete)
        app.router.add_post(
            "/{api:gemini}/{route:.*}/models/{model}:generateContent", self._complete
        )
        app.router.add_get("/{api}/{version}/models", self._list)
        app.router.add_get("/{api:gemini}/{version}/{vertex:publishers}/google/models", self._list)
        self._runner = web.AppRunner(
            app, access_log=None, shutdown_timeout=0.1, handler_cancellation=True
        )
        await self._runner.setup()
        await web.SockSite(self._runner, self._socket, backlog=2048).start()

    async def _complete(self, request):
        api, body = request.match_info["api"], json.loads(await request.read())
        if api == "gemini":
            model, prompt = request.match_info["model"], body["contents"][-1]["parts"][0]["text"]
        else:
            model, prompt = body["model"], body["messages"][-1]["content"]
        self.calls.append(call := Call(api, model, prompt, body, request.headers, request.path_qs))
        said = self.respond(call)
        said = await said if inspect.isawaitable(said) else said
        if said is DROP:
            request.transport.abort()
            return web.Response()
        if isinstance(said, str):
            said = Say(said)
        if isinstance(said, Say):
            shaped = _SHAPES[api](said, said.served_model or model, len(prompt) // 4)
            return web.json_response(shaped, headers=said.headers)
        return web.json_response(said) if isinstance(said, dict) else said

    async def _list(self, request):
        """Two models a page, where the API pages."""
        api, self.listings = request.match_info["api"], self.listings + 1
        ids = self.listed[api]
        if isinstance(ids, int):
            return error(ids)
        if api == "openai":
            return web.json_response(
                {"object": "list", "data": [{"id": i, "created": 1} for i in ids]}
            )
        after = request.query.get("after_id") or request.query.get("pageToken")
        rest = ids[ids.index(after) + 1 :] if after else ids
        page, last = rest[:2], rest[1] if len(rest) > 2 else None
        if api == "anthropic":
            data = [{"id": i, "created_at": "2026-01-01T00:00:00Z"} for i in page]
            return web.json_response({"data": data, "has_more": bool(last), "last_id": last})
        if "vertex" in request.match_info:
            models = [{"name": f"publishers/google/models/{i}"} for i in page]
            return web.json_response({"publisherModels": models, "nextPageToken": last})
        models = [
            {
                "name": f"models/{i}",
                "supportedGenerationMethods": ["predict" if "predict" in i else "generateContent"],
            }
            for i in page
        ]
        return web.json_response({"models": models, "nextPageToken": last})


def _openai(said, model, input_tokens):
    choice = {"index": 0, "message": {"role": "assistant", "content": said.text}}
    choice["finish_reason"] = {"blocked": "content_filter"}.get(said.finish, said.finish)
    if said.logprobs:
        tops = [{"token": token, "logprob": logprob} for token, logprob in said.logprobs.items()]
        choice["logprobs"] = {"content": [tops[0] | {"top_logprobs": tops}]}
    usage = {"prompt_tokens": input_tokens, "completion_tokens": said.output_tokens}
    usage["total_tokens"] = input_tokens + said.output_tokens
    return {
        "id": "c",
        "object": "chat.completion",
        "created": 1,
        "model": model,
        "choices": [choice],
        "usage": usage,
    }


def _anthropic(said, model, input_tokens):
    return {
        "type": "message",
        "model": model,
        "content": [{"type": "text", "text": said.text}] if said.text else [],
        "stop_reason": {"stop": "end_turn", "length": "max_tokens", "blocked": "refusal"}[
            said.finish
        ],
        "usage": {"input_tokens": input_tokens, "output_tokens": said.output_tokens},
    }


def _gemini(said, model, input_tokens):
    candidate = {
        "finishReason": {"stop": "STOP", "length": "MAX_TOKENS", "blocked": "SAFETY"}[said.finish]
    }
    if said.text:
        candidate["content"] = {"role": "model", "parts": [{"text": said.text}]}
    if said.logprobs:
        tops = [{"token": t, "logProbability": logprob} for t, logprob in said.logprobs.items()]
        candidate["logprobsResult"] = {"topCandidates": [{"candidates": tops}]}
    usage = {"promptTokenCount": input_tokens, "candidatesTokenCount": said.output_tokens}
    return {"candidates": [candidate], "usageMetadata": usage, "modelVersion": model}


_SHAPES = {"openai": _openai, "anthropic": _anthropic, "gemini": _gemini}
